#include "workload/logs/onednn_tensor.h"

#include <stdlib.h>

bool gs_onednn_read_tensor(char *text, gs_onednn_tensor *out) {
    out->type = gs_cut_at(&text, ':');
    gs_cut_at(&text, ':');
    const char *kind = gs_cut_at(&text, ':'), *tag = gs_cut_at(&text, ':');
    if (!tag) return false;
    bool is_plain = gs_is_word(kind, "blocked") && !tag[strspn(tag, "abcdefghijkl")];
    out->tag = is_plain ? tag : NULL;
    out->is_sparse = gs_is_word(kind, "sparse");
    /* Strides are given only if they are not dense, and old versions go straight to the flags. */
    out->is_strided = is_plain && text && isdigit((unsigned char)*text);
    return true;
}

unsigned gs_onednn_read_scales(char *text, gs_onednn_tensor *source, gs_onednn_tensor *weights) {
    unsigned omissions = 0;
    while (text) {
        char *entry = gs_cut_at(&text, '+');
        if (gs_skip_word(&entry, "src:common")) continue; /* It is dnnl_sgemm's alpha. */
        if (gs_skip_word(&entry, "src:") || gs_skip_word(&entry, "src0:"))
            source->scales = entry;
        else if (gs_skip_word(&entry, "wei:"))
            weights->scales = entry;
        else
            omissions = GS_OMITS_SCALES;
    }
    return omissions;
}

static gs_logged_scales kind_of_scales(const char *scales, int line_axis) {
    static const struct {
        const char *type_and_groups;
        gs_logged_scales kind;
    } blocks[] = {{":e8m0:1x32", GS_MX_SCALES},       {":e8m0:32x1", GS_MX_SCALES},
                  {":f8_e4m3:1x16", GS_NVFP4_SCALES}, {":f8_e4m3:16x1", GS_NVFP4_SCALES},
                  {":f32:1x128", GS_SCALES_1X128},    {":f32:128x128", GS_SCALES_128X128}};
    if (!scales) return GS_UNSCALED;
    const char *rest = scales + strcspn(scales, ":");
    if (*scales == '0') return GS_ONE_SCALE;
    for (size_t i = 0; i < GS_COUNT(blocks); i++)
        if (gs_is_word(rest, blocks[i].type_and_groups)) return blocks[i].kind;
    /* The mask has a bit for each axis along which the scales vary. */
    return strtol(scales, NULL, 10) == 1L << line_axis && !strchr(rest, 'x') ? GS_ROW_SCALES
                                                                             : GS_OTHER_SCALES;
}

/* line_axis is the one that the product keeps. */
static void describe(const gs_onednn_tensor *t, int line_axis, gs_logged_matrix *out,
                     unsigned *omissions) {
    out->type = t->type;
    out->packed = !t->tag;
    out->scales = kind_of_scales(t->scales, line_axis);
    if (t->is_strided) *omissions |= GS_OMITS_STRIDES;
}

bool gs_onednn_as_batch(const gs_onednn_tensor *t, gs_logged_matrix *out, unsigned *omissions) {
    describe(t, t->rank - (t->is_weights ? 1 : 2), out, omissions);
    if (!t->tag) return true;
    const char *row = strchr(t->tag, 'a' + t->rank - 2), *col = strchr(t->tag, 'a' + t->rank - 1);
    if (!row || !col || strlen(t->tag) != (size_t)t->rank) return false;
    out->transposed = row > col;
    bool within_matrix = false;
    for (const char *axis = t->tag; *axis; axis++) {
        if (*axis - 'a' >= t->rank) return false;
        if (t->dims[*axis - 'a'] == 1) continue; /* It could stand anywhere. */
        if (axis == row || axis == col)
            within_matrix = true;
        else if (within_matrix)
            *omissions |= GS_OMITS_ORDER;
    }
    return true;
}

bool gs_onednn_as_rows(const gs_onednn_tensor *t, gs_logged_matrix *out, unsigned *omissions) {
    describe(t, 0, out, omissions);
    if (!t->tag) return true;
    const char *row = strchr(t->tag, 'a');
    if (!row) return false;
    out->transposed = row > t->tag;
    if (row > t->tag && row[1]) *omissions |= GS_OMITS_ORDER;
    return true;
}
