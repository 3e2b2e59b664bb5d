/* oneMKL's verbose lines: SGEMM(T,N,80,24,56,...) 12.57us. Row-major calls are already converted.
 */
#include "formats/workload/logs/log.h"

static const struct routine {
    const char *name, *a, *b, *c;
} routines[] = {
    {"SGEMM", "f32", "f32", "f32"},
    {"DGEMM", "f64", "f64", "f64"},
    {"HGEMM", "f16", "f16", "f16"},
    {"GEMM_BF16BF16F32", "bf16", "bf16", "f32"},
    {"GEMM_F16F16F32", "f16", "f16", "f32"},
    {"GEMM_E4M3E4M3F32", "f8_e4m3", "f8_e4m3", "f32"},
    {"GEMM_E5M2E5M2F32", "f8_e5m2", "f8_e5m2", "f32"},
    {"GEMM_S8U8S32", "s8", "u8", "s32"},
    {"GEMM_S16S16S32", "s16", "s16", "s32"},
    {"CGEMM", "c", "c", "c"},
    {"ZGEMM", "z", "z", "z"},
    {"SCGEMM", "c", "c", "c"},
    {"DZGEMM", "z", "z", "z"},
};

/* A letter for each argument: t and u are the transposes, a to c the leading dimensions, A to C the
 * strides, g the number of groups and z the batch. A form is recognised by its suffix and its
 * number of arguments. */
static const struct form {
    const char *suffix, *arguments;
} forms[] = {
    {"", "tumnk..a.b..c"},
    {"", "tu.mnk..a..b...c."},
    {"_COMPUTE", "tumnk.a.b..c"},
    {"_COMPUTE", "tumnk..a.b..c"},
    {"_COMPUTE", "tu.mnk..a..b...c."},
    {"_BATCH", "tumnk..a.b..cgz"},
    {"_BATCH_STRIDED", "tumnk..aA.bB..cCz"},
};

enum { MOST_ARGUMENTS = 17 };

/* With several groups, an argument is a list in braces. Returns 0 unless the call is closed. */
static size_t split_arguments(char *text, char *arguments[MOST_ARGUMENTS]) {
    for (size_t count = 0; count < MOST_ARGUMENTS;) {
        arguments[count++] = text;
        if (*text == '{') text += strcspn(text, "}");
        gs_skip_word(&text, "(nil)");
        while (*text && *text != ',' && *text != ')')
            text++;
        char end = *text;
        *text++ = '\0';
        if (end != ',') return end ? count : 0;
    }
    return 0;
}

/* Takes the next group's value from a list. An opening brace is written after the value, so that
 * the rest is still a list. */
static const char *take_value(char **argument) {
    if (**argument != '{') return *argument;
    char *value = *argument + 1, *end = value + strcspn(value, ",}");
    memmove(value - 1, value, (size_t)(end - value));
    end[-1] = '\0';
    *end = *end == ',' ? '{' : '\0';
    *argument = end;
    return value - 1;
}

static bool read_argument(char letter, const char *value, gs_logged_call *call, int64_t *groups) {
    static const char letters[] = "mnkabcABCzg";
    int64_t *const numbers[] = {&call->m,        &call->n,     &call->k,        &call->a.ld,
                                &call->b.ld,     &call->c.ld,  &call->a.stride, &call->b.stride,
                                &call->c.stride, &call->batch, groups};
    if (letter != 't' && letter != 'u')
        return gs_parse_integer(value, numbers[strchr(letters, letter) - letters]);
    gs_logged_matrix *matrix = letter == 't' ? &call->a : &call->b;
    matrix->packed = gs_is_word(value, "P") || gs_is_word(value, "p");
    return matrix->packed || gs_parse_transposition(value, &matrix->transposed);
}

/* The time follows the arguments: ") 12.57us CNR:OFF". */
static double time_after(const char *arguments) {
    static const struct {
        const char *name;
        double us;
    } units[] = {{"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}};
    const char *close = arguments ? strstr(arguments, ") ") : NULL;
    char *unit = NULL;
    double time = close ? strtod(close + 1, &unit) : NAN;
    for (size_t i = 0; unit && i < GS_COUNT(units); i++)
        if (gs_skip_word(&unit, units[i].name)) return time * units[i].us;
    return NAN;
}

static gs_status read_groups(gs_log *log, const struct routine *routine, const char *letters,
                             char *arguments[], size_t count, double time_us, gs_error *err) {
    enum { MOST_PRINTED = 5 }; /* A longer list stops with "...". */
    gs_replay printed[MOST_PRINTED];
    gs_record_note(log->out, "MKL's log does not give alpha and beta, which replay as 1 and 0");
    int64_t groups = 1, read = 0;
    do {
        gs_logged_call call = gs_default_call();
        call.a.type = routine->a;
        call.b.type = routine->b;
        call.c.type = routine->c;
        for (size_t i = 0; i < count; i++)
            if (letters[i] != '.' &&
                !read_argument(letters[i], take_value(&arguments[i]), &call, &groups))
                return gs_log_malformed(log, "argument %zu of %s cannot be read", i + 1,
                                        routine->name);
        if (groups <= MOST_PRINTED) call.time_us = time_us;
        printed[read++] = gs_replay_of(&call, log->retyped, log->out);
    } while (read < MOST_PRINTED && *arguments[0] == '{' && arguments[0][1] != '.');
    GS_TRY(gs_log_groups(log, GS_SINGLE_LAYER, printed, (size_t)read, err));
    if (groups <= read) return GS_OK;
    return gs_log_unsupported(log, groups - read, "sizes that MKL does not print", err);
}

gs_status gs_read_mkl_line(gs_log *log, char *text, gs_error *err) {
    char *name = gs_cut_at(&text, '('), *arguments[MOST_ARGUMENTS];
    if (!strstr(name, "GEMM")) return GS_OK;
    if (strstr(name, "_COMPACT")) GS_TRY(gs_log_unsupported(log, 1, "a compact layout", err));
    if (strstr(name, "JIT_CREATE"))
        gs_record_note(log->out, "MKL does not log the calls of its JIT kernels");
    const struct routine *routine = routines;
    while (!gs_skip_word(&name, routine->name))
        if (++routine == routines + GS_COUNT(routines)) return GS_OK;
    gs_skip_word(&name, "3M");
    char *wide = strstr(name, "_64");
    if (wide) *wide = '\0';
    double time_us = time_after(text);
    size_t count = text ? split_arguments(text, arguments) : 0;
    bool is_gemm = false;
    for (const struct form *form = forms; form < forms + GS_COUNT(forms); form++) {
        if (!gs_is_word(name, form->suffix)) continue;
        if (count > 0 && strlen(form->arguments) == count)
            return read_groups(log, routine, form->arguments, arguments, count, time_us, err);
        is_gemm = true;
    }
    return is_gemm ? gs_log_malformed(log, "%s%s has too few arguments, or too many", routine->name,
                                      name)
                   : GS_OK;
}
