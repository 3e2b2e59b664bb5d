/* The loops that multiply weight panels by up to GS_DEQUANTISED_ROWS rows, reading them as
 * streams.h describes. The includer defines
 *
 *   LOCAL(slice)(code, rows, at, sums)  adds the products of one slice to the sums of one tile
 *   LOCAL(header)(args, a, header, k, blocks, sums)  decodes a superblock's header for LOCAL(slice)
 *   A_BYTES(k)                          what a slice of k values takes in a row of A
 */

SPECIALISED void LOCAL(streams)(const gs_weight_code code, const int rows,
                                const gs_ukernel_args *in) {
    const gs_ukernel_args args = *in;
    const gs_weight_format *format = args.weights;
    const int64_t panels = args.cols / WEIGHT_NR, length = gs_stream_length(panels);
    const int block_shift = __builtin_ctz((unsigned)format->block_k);
    const int64_t run_bytes = gs_run_words(code) * (int64_t)sizeof(row_sums);
    slice at = {.lda = args.lda, .k = gs_slice_k(format)};
    gs_prefetcher prefetcher = gs_start_prefetch(in->prefetch, panels * (args.steps / at.k));
    for (int64_t place = 0; place < length; place++) {
        gs_streams streams = gs_streams_at(place, args.b, panels, WEIGHT_NR * args.ldb);
        row_sums sums[GS_STREAMS][GS_WEIGHT_MR];
        for (int s = 0; s < streams.count; s++)
            start_sums(&args, (place + s * length) * WEIGHT_NR, rows, sums[s]);
        at.a = args.a;
        for (int64_t left = args.steps; left > 0; left -= GS_SUPERBLOCK_K) {
            block_scales blocks[GS_STREAMS][GS_SUPERBLOCK_K / GS_RUN_K + 1];
            const int64_t count = gs_min(left, GS_SUPERBLOCK_K);
            for (int s = 0; s < streams.count; s++) {
                gs_prefetch_next_turn(&streams, s, 2 * run_bytes);
                LOCAL(header)
                (rows, format, &at, (const words *)(streams.first + s * streams.stride), count,
                 blocks[s], sums[s]);
            }
            streams.first += format->header_words * sizeof(row_sums);
            for (int64_t k = 0; k < count; k += at.k) {
                ROLLED for (int s = 0; s < streams.count; s++) {
                    RELOAD(at.a);
                    if (prefetcher.rate) gs_prefetch_next(&prefetcher);
                    gs_prefetch_next_turn(&streams, s, 2 * run_bytes);
                    at.b = (const words *)(streams.first + s * streams.stride);
                    at.block = &blocks[s][k >> block_shift];
                    LOCAL(slice)(code, rows, &at, sums[s]);
                }
                at.a += A_BYTES(at.k);
                streams.first += at.k / GS_RUN_K * run_bytes;
            }
        }
        for (int s = 0; s < streams.count; s++)
            store_sums(&args, (place + s * length) * WEIGHT_NR, sums[s]);
    }
}

SPECIALISED void LOCAL(few_rows)(const gs_weight_code code, const gs_ukernel_args *args) {
    UNROLLED for (int rows = 1; rows <= GS_WEIGHT_MR; rows++) {
        if (rows == args->rows) LOCAL(streams)(code, rows, args);
    }
}
