#include "formats/workload/reader.h"

#include "io/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { HEADER_BYTES = 256 << 10 };

const char *const gs_phase_names[GS_PHASES] = {"decode", "prefill", "train"};

/* In the order in which they are tried. A library's result file has a header too, so lists come
 * last.
 */
static const gs_workload_reader *const readers[] = {
    &gs_model_reader,     &gs_safetensors_reader, &gs_gguf_reader,      &gs_onnx_reader,
    &gs_torch_reader,     &gs_xla_reader,         &gs_hlo_reader,       &gs_stablehlo_reader,
    &gs_log_reader,       &gs_cublaslt_reader,    &gs_hipblaslt_reader, &gs_rocblas_reader,
    &gs_tunableop_reader, &gs_onednn_reader,      &gs_mkl_reader,       &gs_list_reader,
};

const char gs_all_workload_kinds[] =
    "a config with \"cases\", a Hugging Face config.json, GGUF, safetensors, ONNX, StableHLO, HLO, "
    "a PyTorch or XLA "
    "profile, a table with M, N and K, and the logs of cuBLASLt, hipBLASLt, rocBLAS, TunableOp, "
    "oneDNN and MKL";

static gs_status find_by_name(const char *kind, const gs_workload_reader **out, gs_error *err) {
    const char *names[1 + GS_COUNT(readers)] = {"config"};
    for (size_t i = 0; i < GS_COUNT(readers); i++)
        names[1 + i] = readers[i]->name;
    int found = gs_find_name(kind, names, GS_COUNT(names));
    *out = found > 0 ? readers[found - 1] : NULL;
    if (found >= 0) return GS_OK;
    return gs_fail(err, GS_INVALID, "--from: expected %s, not \"%.60s\"",
                   gs_choices(names, GS_COUNT(names)).text, kind);
}

static gs_status recognise(const gs_file_header *file_header, const gs_workload_reader **out,
                           gs_error *err) {
    if (file_header->is_json && strcasestr(file_header->head, "\"cases\"")) return GS_OK;
    for (size_t i = 0; i < GS_COUNT(readers) && !*out; i++)
        if (readers[i]->recognises && readers[i]->recognises(file_header)) *out = readers[i];
    if (*out) return GS_OK;
    if (file_header->is_folder)
        return gs_fail(
            err, GS_INVALID,
            "this folder has neither a model's config.json, nor its weights, nor a profile");
    if (file_header->is_json && strstr(file_header->head, "\"rocprofiler-sdk-tool\""))
        return gs_fail(err, GS_INVALID,
                       "no GEMM found: a trace from rocprofv3 names kernels, but not their "
                       "sizes; log the calls with HIPBLASLT_LOG_MASK=32 or ROCBLAS_LAYER=2");
    GS_TRY(gs_refuse_utf16(file_header->head, err));
    /* Other JSON goes to the config reader, which gives the best message for a broken config.
     * Anything else is tried as a log, since a log may begin with any text. */
    if (file_header->head[strspn(file_header->head, " \t\r\n")] == '{' ||
        gs_has_extension(file_header->path, "json"))
        return GS_OK;
    if (file_header->size == 0)
        return gs_fail(err, GS_INVALID, "the file is empty; looked for %s", gs_all_workload_kinds);
    return find_by_name("log", out, err);
}

static gs_status choose_by_content(const char *path, const gs_workload_reader **out,
                                   gs_error *err) {
    struct stat about;
    if (stat(path, &about) != 0) return gs_fail(err, GS_INVALID, "%s", strerror(errno));
    if (S_ISDIR(about.st_mode))
        return recognise(&(gs_file_header){.path = path, .is_folder = true, .head = ""}, out, err);
    if (!S_ISREG(about.st_mode)) return GS_OK; /* A pipe can be read only once. */
    gzFile file = gzopen(path, "rbe");
    if (!file) return gs_fail(err, GS_INVALID, "%s", strerror(errno));
    char *bytes = gs_allocate(HEADER_BYTES + 1, 1);
    int size = gzread(file, bytes, HEADER_BYTES);
    gzclose(file);
    const char *head = gs_skip_bom(bytes);
    const char *first = head + strspn(head, " \t\r\n");
    /* A log's line may begin with a time in brackets. */
    bool is_json =
        *first == '{' || (*first == '[' && strchr("{[]", first[1 + strspn(first + 1, " \t\r\n")]));
    const gs_file_header file_header = {path, false, is_json, head,
                                        (size_t)gs_max(0, size - (head - bytes))};
    gs_status status = size < 0 ? gs_fail(err, GS_INVALID, "the file cannot be read or unzipped")
                                : recognise(&file_header, out, err);
    free(bytes);
    return status;
}

gs_status gs_choose_reader(const char *path, const char *kind, const gs_workload_reader **out,
                           gs_error *err) {
    *out = NULL;
    if (kind) return find_by_name(kind, out, err);
    gs_status status = choose_by_content(path, out, err);
    if (status != GS_OK) gs_add_context(err, "%.200s", path);
    return status;
}

static gs_status visit_source(gs_source *source, gs_graph_line_fn *visit, void *context,
                              gs_error *err) {
    if (memcmp(source->buffer, "ML\xEFR", 4) == 0)
        return gs_fail(err, GS_INVALID, "this is MLIR's bytecode; save the module as text");
    for (gs_line_reader lines = {.source = source}; gs_has_line(&lines);) {
        GS_TRY(gs_read_line(&lines, err));
        char *line = gs_trim(lines.text);
        gs_status status = *line ? visit(context, line) : GS_OK;
        if (status != GS_OK) gs_add_context(err, "line %" PRId64, lines.number);
        GS_TRY(status);
    }
    return GS_OK;
}

gs_status gs_visit_lines(const char *path, gs_graph_line_fn *visit, void *context, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(path, &source, err);
    if (status == GS_OK) status = visit_source(source, visit, context, err);
    gs_close_source(source);
    return status;
}
