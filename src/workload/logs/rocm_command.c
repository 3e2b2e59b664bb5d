/* Command lines of hipblaslt-bench and rocblas-bench. They are only split into words. */
#include "workload/logs/rocm_fields.h"

enum { GROUP_FIELDS = GS_ROCM_BATCH, MOST_GROUPS = 1024 };

typedef struct command {
    gs_rocm_fields fields; /* The last value of each. */
    /* A grouped GEMM repeats its options. */
    const char *repeated[GROUP_FIELDS][MOST_GROUPS];
    int counts[GROUP_FIELDS], groups;
    bool has_arguments, reads_file;
} command;

/* NULL at the end of the command, which a shell's punctuation may mark. */
static char *next_word(char **rest) {
    char *word = *rest + strspn(*rest, " \t");
    char *end = word + strcspn(word, " \t|;&<>");
    bool last = *end != ' ' && *end != '\t';
    bool is_descriptor = *end == '>' && end == word + 1;
    *end = '\0';
    *rest = last ? end : end + 1;
    return end == word || *word == '#' || is_descriptor ? NULL : gs_unquote(word);
}

static bool is_option(const char *word) {
    return word && word[0] == '-' && (word[1] == '-' || isalpha((unsigned char)word[1]));
}

static void set_option(command *c, const char *name, const char *value) {
    gs_rocm_field field = gs_rocm_field_named(name);
    c->fields.values[field] = value;
    c->has_arguments |= field != GS_ROCM_OTHER;
    c->reads_file |= gs_is_word(name, "yaml") || gs_is_word(name, "data");
    if ((int)field >= GROUP_FIELDS) return;
    int index = c->counts[field]++;
    if (index < MOST_GROUPS) c->repeated[field][index] = value;
    if (index == c->groups) c->groups++;
}

/* False for text that only mentions the tool. */
static bool read_options(char *text, command *out) {
    /* repeated is large, and is read only as far as it is counted. */
    out->fields = (gs_rocm_fields){0};
    memset(out->counts, 0, sizeof out->counts);
    out->groups = 0;
    out->has_arguments = out->reads_file = false;
    gs_skip_word(&text, ".exe");
    text += *text == '"' || *text == '\'';
    if (*text != ' ' && *text != '\t') return false;
    char *word = next_word(&text);
    if (!is_option(word)) return false;
    while (word) {
        char *option = word;
        word = next_word(&text);
        if (!is_option(option)) continue;
        const char *name = gs_cut_at(&option, '=');
        set_option(out, name + strspn(name, "-"),
                   option                     ? option
                   : word && !is_option(word) ? word
                                              : "");
    }
    return out->has_arguments && !out->reads_file;
}

static gs_status log_command(gs_log *log, gs_log_level level, gs_rocm_fields fields,
                             gs_error *err) {
    const char **values = fields.values;
    if (!values[GS_ROCM_PRECISION])
        values[GS_ROCM_PRECISION] = level == GS_ROCBLAS_COMMANDS ? "f32_r" : "f16_r";
    for (int size = GS_ROCM_M; size <= GS_ROCM_K; size++) {
        if (values[size]) continue;
        if (log->may_be_cut) return gs_log_malformed(log, "it ends before its sizes do");
        gs_record_note(log->out, "a size that a command leaves out is 128, as in the bench tools");
        values[size] = "128";
    }
    gs_logged_call call;
    return gs_rocm_call(log, &fields, &call) ? gs_log_call(log, level, &call, err) : GS_OK;
}

gs_status gs_read_rocblas_command(gs_log *log, char *text, gs_error *err) {
    command c;
    if (!read_options(text, &c) || !gs_rocm_apply_function(&c.fields)) return GS_OK;
    return log_command(log, GS_ROCBLAS_COMMANDS, c.fields, err);
}

gs_status gs_read_hipblaslt_command(gs_log *log, char *text, gs_error *err) {
    command c;
    bool is_librarys =
        strncmp(text + strspn(text, " "), "--api_method", strlen("--api_method")) == 0;
    if (is_librarys && log->may_be_cut && !strstr(text, "--compute_type "))
        return gs_log_malformed(log, "it ends before its types do");
    if (!read_options(text, &c)) return GS_OK;
    int groups = gs_rocm_is_on(&c.fields, GS_ROCM_GROUPED) && c.groups > 1 ? c.groups : 1;
    if (groups > MOST_GROUPS) {
        gs_log_unsupported(log, groups, "too many groups in one call");
        return GS_OK;
    }
    if (groups > 1) gs_record_note(log->out, GS_GROUPS_NOTE);
    c.fields.values[GS_ROCM_GROUPED] = NULL;
    for (int group = 0; group < groups; group++) {
        /* As the tool does: an option that is given too few times has its last value in all. */
        for (int field = 0; field < GROUP_FIELDS; field++)
            if (c.counts[field] >= groups) c.fields.values[field] = c.repeated[field][group];
        GS_TRY(log_command(log, GS_HIPBLASLT_COMMANDS, c.fields, err));
    }
    return GS_OK;
}
