#include "workload/readers.h"

#include "workload/graphs/graphs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <zlib.h>

enum { GLIMPSE_BYTES = 256 << 10 };

const char *const gs_phase_names[GS_PHASES] = {"decode", "prefill", "train"};

/* In the order that they are asked. A library's result file has a header too, so lists come last.
 */
static const gs_workload_reader *const readers[] = {
    &gs_onnx_reader,      &gs_torch_reader,     &gs_model_reader,     &gs_xla_reader,
    &gs_hlo_reader,       &gs_stablehlo_reader, &gs_log_reader,       &gs_cublaslt_reader,
    &gs_hipblaslt_reader, &gs_rocblas_reader,   &gs_tunableop_reader, &gs_onednn_reader,
    &gs_mkl_reader,       &gs_list_reader,
};

const char gs_all_that_is_sought[] =
    "a config with \"cases\", a Hugging Face config.json, ONNX, StableHLO, HLO, a PyTorch or XLA "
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

static gs_status recognise(const gs_glimpse *glimpse, const gs_workload_reader **out,
                           gs_error *err) {
    if (glimpse->is_json && strcasestr(glimpse->head, "\"cases\"")) return GS_OK;
    for (size_t i = 0; i < GS_COUNT(readers) && !*out; i++)
        if (readers[i]->recognises && readers[i]->recognises(glimpse)) *out = readers[i];
    if (*out) return GS_OK;
    if (glimpse->is_folder)
        return gs_fail(err, GS_INVALID,
                       "%.300s: this folder has neither a model's config.json nor a profile",
                       glimpse->path);
    if (strncmp(glimpse->head, "\xFF\xFE", 2) == 0 || strncmp(glimpse->head, "\xFE\xFF", 2) == 0)
        return gs_fail(err, GS_INVALID, "%.300s: expected UTF-8, but this is UTF-16",
                       glimpse->path);
    /* The reader of configs knows best what is wrong with one. A log may begin with anything. */
    if (glimpse->head[strspn(glimpse->head, " \t\r\n")] == '{' ||
        gs_has_extension(glimpse->path, "json"))
        return GS_OK;
    if (glimpse->size == 0)
        return gs_fail(err, GS_INVALID, "%.200s: the file is empty; looked for %s", glimpse->path,
                       gs_all_that_is_sought);
    return find_by_name("log", out, err);
}

gs_status gs_choose_reader(const char *path, const char *kind, const gs_workload_reader **out,
                           gs_error *err) {
    struct stat about;
    *out = NULL;
    if (kind) return find_by_name(kind, out, err);
    if (stat(path, &about) != 0)
        return gs_fail(err, GS_INVALID, "%.300s: %s", path, strerror(errno));
    if (S_ISDIR(about.st_mode))
        return recognise(&(gs_glimpse){.path = path, .is_folder = true, .head = ""}, out, err);
    if (!S_ISREG(about.st_mode)) return GS_OK; /* A pipe can be read only once. */
    gzFile file = gzopen(path, "rbe");
    if (!file) return gs_fail(err, GS_INVALID, "%.300s: %s", path, strerror(errno));
    char *bytes = calloc(GLIMPSE_BYTES + 1, 1);
    int size = bytes ? gzread(file, bytes, GLIMPSE_BYTES) : 0;
    gzclose(file);
    if (!bytes) return gs_out_of_memory(err);
    const char *head = gs_skip_bom(bytes);
    const char *first = head + strspn(head, " \t\r\n");
    /* A log's line may begin with a time in brackets. */
    bool is_json =
        *first == '{' || (*first == '[' && strchr("{[]", first[1 + strspn(first + 1, " \t\r\n")]));
    const gs_glimpse glimpse = {path, false, is_json, head,
                                (size_t)gs_max(0, size - (head - bytes))};
    gs_status status = size < 0
                           ? gs_fail(err, GS_INVALID, "%.300s: it cannot be read or unzipped", path)
                           : recognise(&glimpse, out, err);
    free(bytes);
    return status;
}
