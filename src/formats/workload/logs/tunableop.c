/* PyTorch's TunableOp files: GemmTunableOp_Half_TN,tn_64_32_16_ld_16_16_64,solution,time */
#include "formats/workload/logs/log.h"

/* The op's name comes before the marker. */
static bool follows(const gs_log *log, const char *text, const char *word) {
    size_t length = strlen(word) + strlen("TunableOp_");
    return (size_t)(text - log->line->text) >= length &&
           strncmp(text - length, word, strlen(word)) == 0;
}

/* The names of FP8 and FP4 have underscores of their own. */
static const char *cut_type(char **rest) {
    char *name = *rest;
    if (!name) return NULL;
    if (!gs_skip_word(rest, "Float8_") && gs_skip_word(rest, "Float4_"))
        gs_skip_word(rest, "e2m1fn_");
    gs_cut_at(rest, '_');
    return name;
}

static bool read_types(char *text, bool scaled, gs_logged_call *call) {
    /* The types are in the order of torch._scaled_mm's operands: row-major, unlike the sizes. */
    call->b.type = cut_type(&text);
    call->a.type = scaled ? cut_type(&text) : call->b.type;
    call->c.type = scaled ? cut_type(&text) : call->b.type;
    return text && strlen(text) == 2;
}

static bool skip_numbers(char **text, int64_t *a, int64_t *b, int64_t *c) {
    return gs_skip_number(text, a) && gs_skip_word(text, "_") && gs_skip_number(text, b) &&
           gs_skip_word(text, "_") && gs_skip_number(text, c);
}

static bool read_parameters(char *text, bool batched, gs_logged_call *call) {
    const char *letters = gs_cut_at(&text, '_');
    if (!text || strlen(letters) != 2 ||
        !gs_parse_transposition((char[]){letters[0], '\0'}, &call->a.transposed) ||
        !gs_parse_transposition(letters + 1, &call->b.transposed) ||
        !skip_numbers(&text, &call->m, &call->n, &call->k))
        return false;
    if (batched && !(gs_skip_word(&text, "_B_") && gs_skip_number(&text, &call->batch)))
        return false;
    if (gs_skip_word(&text, "_ld_") && !skip_numbers(&text, &call->a.ld, &call->b.ld, &call->c.ld))
        return false;
    if (strstr(text, "_rw_1")) call->a.scales = call->b.scales = GS_ROW_SCALES;
    char *bias = strstr(text, "_bias_");
    if (bias && !gs_skip_word(&bias, "_bias_None")) {
        call->bias = GS_ADDS_COLUMN;
        call->bias_type = bias + strlen("_bias_");
    }
    return *text == '\0' || *text == '_';
}

/* The solution and its time in milliseconds follow the parameters. */
static double tuned_time_us(const char *parameters, char separator) {
    char row[512], *rest = row;
    if (!separator) return NAN;
    GS_FORMAT(row, "%s", parameters);
    gs_cut_at(&rest, separator);
    gs_cut_at(&rest, separator);
    char *cell = gs_cut_at(&rest, separator);
    return cell ? gs_cell_time_us(gs_unquote(cell), 1e3) : NAN;
}

gs_status gs_read_tunableop_row(gs_log *log, char *text, gs_error *err) {
    bool batched = follows(log, text, "GemmStridedBatched");
    bool biased = follows(log, text, "GemmAndBias");
    bool scaled = follows(log, text, "ScaledGemm");
    if (!batched && !biased && !follows(log, text, "Gemm")) return GS_OK;
    /* PYTORCH_TUNABLEOP_VERBOSE names ops too: "ResultEntry found for op,params", "op(params)". */
    char *end = text + strcspn(text, ",;\t (");
    if (*end == ' ' || *end == '(' || strstr(log->line->text, "ResultEntry")) return GS_OK;
    char *parameters = end + (*end != '\0');
    gs_logged_call call = gs_default_call();
    call.time_us = tuned_time_us(parameters, *end);
    *end = parameters[strcspn(parameters, ",;\t")] = '\0';
    if (biased) call.bias = GS_ADDS_COLUMN;
    if (!read_types(gs_unquote(text), scaled, &call))
        return gs_log_malformed(log, "expected an op such as GemmTunableOp_Half_TN");
    if (!read_parameters(gs_unquote(parameters), batched, &call))
        return gs_log_malformed(log, "expected sizes such as tn_64_32_16%s", batched ? "_B_8" : "");
    gs_record_note(log->out, "TunableOp lists a GEMM once, however often it ran, and without its "
                             "alpha, beta and activation");
    return gs_log_call(log, GS_SINGLE_LAYER, &call, err);
}
