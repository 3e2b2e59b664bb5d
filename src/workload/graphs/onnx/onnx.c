/* A model in ONNX's protobuf. */
#include "trace/source.h"
#include "workload/graphs/graphs.h"
#include "workload/graphs/onnx/walk.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Mapped, so that the weights in it are never read. Zeroed if it cannot be. */
static gs_bytes map_file(const char *path) {
    struct stat about;
    int file =
        stat(path, &about) == 0 && S_ISREG(about.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return (gs_bytes){0};
    void *data = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return data == MAP_FAILED ? (gs_bytes){0} : (gs_bytes){data, (size_t)about.st_size};
}

/* Other sizes make another workload. The file's order is kept, whatever that of the flags. */
static void name_graph(const char *path, const gs_dims *dims, gs_recording *out) {
    if (!dims->given) return;
    GS_FORMAT(out->name, "%.100s", basename(path));
    for (uint32_t i = 0; i < dims->seen.count; i++) {
        const char *name = gs_key(&dims->seen, i);
        const json_t *size = json_object_get(dims->given, name);
        if (size)
            gs_append(out->name, sizeof out->name, ", ", "%s=%lld", name, json_integer_value(size));
    }
}

static const char lfs_pointer[] = "version https://git-lfs";

static gs_status read_source(const gs_workload_request *request, gs_source *source,
                             gs_recording *out, gs_error *err) {
    if (memcmp(source->buffer, lfs_pointer, strlen(lfs_pointer)) == 0)
        return gs_fail(err, GS_INVALID, "this is only Git LFS's pointer to it; run `git lfs pull`");
    gs_bytes mapped = gzdirect(source->file) ? map_file(request->path) : (gs_bytes){0};
    if (!mapped.data) GS_TRY(gs_cut_rest(source, err));
    gs_dims dims = {.given = request->dims};
    gs_status status = gs_walk_onnx(
        mapped.data ? mapped : (gs_bytes){(const uint8_t *)source->value, source->value_size},
        &dims, out, err);
    name_graph(request->path, &dims, out);
    gs_keys_free(&dims.seen);
    if (mapped.data) munmap((void *)mapped.data, mapped.size);
    return status;
}

static gs_status read_onnx(const gs_workload_request *request, gs_recording *out, gs_error *err) {
    gs_source *source = NULL;
    gs_status status = gs_open_source(request->path, &source, err);
    if (status == GS_OK) status = read_source(request, source, out, err);
    gs_close_source(source);
    return status;
}

/* A ModelProto begins with its small ir_version, and goes on with another of its fields. */
static bool recognises(const gs_glimpse *glimpse) {
    const char *head = glimpse->head;
    if (gs_after(head, lfs_pointer)) return gs_has_extension(glimpse->path, "onnx");
    return glimpse->size > 3 && head[0] == '\x08' && head[1] > 0 && head[1] < 64 && head[2] &&
           strchr("\x12\x1A\x22\x28\x32\x3A\x42", head[2]);
}

const gs_workload_reader gs_onnx_reader = {
    .name = "onnx",
    .sought = "MatMul, Gemm, MatMulInteger, QLinearMatMul and Einsum in an ONNX model",
    .takes = GS_TAKES_DIMS,
    .recognises = recognises,
    .read = read_onnx};
