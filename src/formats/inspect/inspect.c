#include "formats/inspect/readers.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Removes the kernels from index `first` on, except those with this name, which may be NULL. */
static void keep_only(gs_kernel_list *list, size_t first, const char *name) {
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        gs_kernel_facts *facts = &list->kernels[i];
        if (name && strcmp(facts->kernel, name) == 0) {
            list->kernels[kept++] = *facts;
        } else {
            free(facts->file);
            free(facts->kernel);
        }
    }
    list->count = kept;
}

static void prefer_exact_name(gs_kernel_list *list, size_t first, const char *name) {
    for (size_t i = first; name && i < list->count; i++) {
        if (strcmp(list->kernels[i].kernel, name) != 0) continue;
        keep_only(list, first, name);
        return;
    }
}

static gs_status read_any(gs_code_lines *lines, gs_module *module) {
    gs_error *err = module->err;
    GS_TRY(gs_open_code_lines(lines));
    const gs_source *source = lines->reader.source;
    if (source->size == 0) return gs_fail(err, GS_INVALID, "the file is empty");
    gs_binary_kind kind = GS_NO_BINARY;
    GS_TRY(gs_binary_kind_of(source->buffer, source->size, &kind, err));
    if (kind != GS_NO_BINARY && gs_is_gzipped(source))
        return gs_fail(err, GS_INVALID,
                       "a disassembler cannot read a gzipped binary: unpack it with gunzip");
    if (kind != GS_NO_BINARY && lseek(lines->file, 0, SEEK_SET) != 0)
        return gs_fail(err, GS_INVALID, "a disassembler cannot read a pipe: save it as a file");
    GS_TRY(kind == GS_NO_BINARY ? gs_read_code(lines, module)
                                : gs_read_binary(lines->file, kind, module));
    bool was_filtered_by_tool = kind >= GS_FATBIN && (module->filter.kernel || module->filter.arch);
    if (module->kernels_seen > 0 || was_filtered_by_tool) return GS_OK;
    if (kind != GS_NO_BINARY)
        return gs_fail(
            err, GS_INVALID, "this binary holds no CUDA kernel%s",
            kind == GS_HOST_BINARY ? ", and no function that multiplies vectors or floats" : "");
    return gs_fail(err, GS_INVALID,
                   "no kernel found: expected PTX, SASS, a cubin, a library, TTIR, TTGIR, LLVM IR, "
                   "AMD assembly, StableHLO or HLO");
}

/* A negative `file` is a failed open, with the reason in errno. */
static gs_status inspect(int file, const char *name, gs_kernel_filter filter, gs_kernel_list *list,
                         gs_error *err) {
    if (file < 0) return gs_fail(err, GS_INVALID, "%s: cannot open: %s", name, strerror(errno));
    size_t first = list->count;
    gs_code_lines lines = {.file = file, .err = err};
    gs_module module = {.file = name, .filter = filter, .list = list, .err = err};
    gs_status status = read_any(&lines, &module);
    gs_code_lines_free(&lines);
    if (status == GS_OK) {
        prefer_exact_name(list, first, filter.kernel);
    } else {
        keep_only(list, first, NULL);
        gs_add_context(err, "%s", name);
    }
    return status;
}

gs_status gs_inspect_file(const char *path, gs_kernel_filter filter, gs_kernel_list *list,
                          gs_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    gs_status status = inspect(file, path, filter, list, err);
    if (file >= 0) close(file);
    return status;
}

gs_status gs_inspect_bytes(const void *bytes, size_t size, const char *name,
                           gs_kernel_filter filter, gs_kernel_list *list, gs_error *err) {
    gs_binary_kind kind = GS_NO_BINARY;
    if (gs_binary_kind_of(bytes, size, &kind, err) == GS_OK && kind == GS_NO_BINARY)
        while (size > 0 && ((const char *)bytes)[size - 1] == '\0')
            size--;
    int file = memfd_create("code", MFD_CLOEXEC);
    gs_status status = file >= 0 && pwrite(file, bytes, size, 0) != (ssize_t)size
                           ? gs_fail(err, GS_IO, "%s: cannot copy it into a file in memory", name)
                           : inspect(file, name, filter, list, err);
    if (file >= 0) close(file);
    return status;
}

void gs_kernel_list_free(gs_kernel_list *list) {
    keep_only(list, 0, NULL);
    free(list->kernels);
    *list = (gs_kernel_list){0};
}
