/* The loops that multiply weight panels by one tile of rows, reading them as streams.h describes.
 * The includer defines
 *
 *   LAST_CODE, A_BYTES(k)  the last gs_weight_code that it takes; what k values take in a row of A
 *   LOCAL(begin)(...)      decodes the header of a superblock, as LOCAL(slice) needs it
 *   LOCAL(slice)(...)      adds the products of one slice to the sums of the tile
 */

/* The codes of one superblock of each stream. A turn is a slice. */
SPECIALISED void LOCAL(take_turns)(const int rows, const gs_weight_code code, const superblock *in,
                                   gs_streams streams, superblock_scales *scales,
                                   row_sums sums[][GS_WEIGHT_MR]) {
    const int64_t run_bytes = gs_run_words(code) * (int64_t)sizeof(row_sums);
    slice at = in->first;
    for (int64_t k = 0; k < in->k; k += at.k) {
        ROLLED for (int s = 0; s < streams.count; s++) {
            RELOAD(at.a);
            gs_prefetch_next_turn(&streams, s, 2 * run_bytes);
            at.b = (const words *)(streams.first + s * streams.stride);
            at.block = &scales[s][k >> in->block_shift];
            LOCAL(slice)(code, rows, &at, sums[s]);
        }
        at.a += A_BYTES(at.k);
        streams.first += at.k / GS_RUN_K * run_bytes;
    }
}

TARGET __attribute__((noinline)) static void
LOCAL(multiply_streams)(const gs_ukernel_args *args, const superblock *in,
                        const gs_streams *streams, superblock_scales *scales,
                        row_sums sums[][GS_WEIGHT_MR]) {
    UNROLLED for (gs_weight_code code = 0; code <= LAST_CODE; code++) {
        if (code == args->weights->code)
            WITH_WEIGHT_ROWS(args->rows, LOCAL(take_turns), code, in, *streams, scales, sums);
    }
}

TARGET static void LOCAL(few_rows)(const gs_ukernel_args *args) {
    const gs_weight_format *format = args->weights;
    const int64_t panels = args->cols / WEIGHT_NR, length = gs_stream_length(panels);
    const int64_t header_bytes = format->header_words * (int64_t)sizeof(row_sums);
    const int64_t whole_bytes = WEIGHT_NR * gs_weight_column_bytes(format, GS_SUPERBLOCK_K);
    for (int64_t place = 0; place < length; place++) {
        gs_streams streams = gs_streams_at(place, args->b, panels, WEIGHT_NR * args->ldb);
        row_sums sums[GS_STREAMS][GS_WEIGHT_MR];
        for (int s = 0; s < streams.count; s++)
            start_sums(args, (place + s * length) * WEIGHT_NR, sums[s]);
        superblock at = first_superblock(args);
        for (int64_t left = args->steps; left > 0; left -= GS_SUPERBLOCK_K) {
            superblock_scales scales[GS_STREAMS];
            at.k = gs_min(left, GS_SUPERBLOCK_K);
            for (int s = 0; s < streams.count; s++) {
                const words *header = (const words *)(streams.first + s * streams.stride);
                gs_prefetch_next_turn(&streams, s, 4 * sizeof(row_sums));
                LOCAL(begin)(args, &at, header, scales[s], sums[s]);
            }
            streams.first += header_bytes;
            LOCAL(multiply_streams)(args, &at, &streams, scales, sums);
            streams.first += whole_bytes - header_bytes;
            at.first.a += A_BYTES(at.first.k) * at.slices;
        }
        for (int s = 0; s < streams.count; s++)
            store_sums(args, (place + s * length) * WEIGHT_NR, sums[s]);
    }
}

#undef LAST_CODE
