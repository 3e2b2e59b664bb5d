#include "backend/checksum.h"

#include "backend/library.h"
#include "backend/python/python.h"
#include "io/file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* A vendor's library can be a gigabyte. The start of the file holds the linker's build id and the
 * symbols, which are enough to identify it. */
enum { MOST_BYTES_OF_A_DEPENDENCY = 8 << 20, FOLDER_DEPTH = 2 };

typedef struct checksum {
    uLong crc;
    size_t files;
    size_t libraries, skipped_libraries;
} checksum;

static void add_file(checksum *sum, const char *path, int64_t most_bytes) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    int64_t size = lseek(file, 0, SEEK_END);
    sum->crc = crc32(sum->crc, (const Bytef *)&size, sizeof size);
    Bytef bytes[1 << 16];
    ssize_t got = 0;
    for (int64_t at = 0; at < most_bytes && (got = pread(file, bytes, sizeof bytes, at)) > 0;
         at += got)
        sum->crc = crc32(sum->crc, bytes, (uInt)got);
    close(file);
    sum->files++;
}

/* In a folder only kernels and their manifest count, as results and logs may be written there. */
static bool add_named_file(void *sum, const char *path, const struct stat *file, int depth) {
    static const char *const kinds[] = {"cubin", "fatbin", "json", "mlir", "ptx", "so"};
    bool counts = depth == 0;
    for (size_t i = 0; i < GS_COUNT(kinds); i++)
        counts |= gs_has_extension(path, kinds[i]);
    if (counts) add_file(sum, path, file->st_size);
    return false;
}

/* The loader lists libraries in the order in which it loaded them. */
static int add_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    checksum *sum = context;
    if (sum->libraries++ >= sum->skipped_libraries)
        add_file(sum, library->dlpi_name, MOST_BYTES_OF_A_DEPENDENCY);
    return 0;
}

size_t gs_count_loaded_libraries(void) {
    checksum sum = {.skipped_libraries = SIZE_MAX};
    dl_iterate_phdr(add_library, &sum);
    return sum.libraries;
}

gs_library_checksum gs_provider_checksum(const gs_provider_entry *entry, const void *state,
                                         const char *argument, size_t loaded_before) {
    checksum sum = {.skipped_libraries = loaded_before};
    char path[PATH_MAX];
    gs_library_file_of(argument, path);
    if (gs_runs_in_python(entry)) {
        sum.crc = gs_python_checksum(state);
        sum.files++;
        path[0] = '\0';
    }
    /* A manifest stands for the kernels beside it. */
    if (gs_has_extension(path, "json")) gs_format(basename(path), sizeof ".", ".");
    /* The folder of NAME@PATH may hold many libraries that the provider never loads. */
    if (path[0] && !gs_has_library_path(entry, argument))
        gs_walk_files(path, FOLDER_DEPTH, add_named_file, &sum);
    /* A GPU vendor's providers share their libraries, so what each provider loads depends on the
     * order of opening. Those providers are left out here, and are told apart by their versions. */
    if (entry->own_worker || entry->provider == &gs_library_provider ||
        entry->provider == &gs_cutlass_provider)
        dl_iterate_phdr(add_library, &sum);
    gs_library_checksum out = {""};
    if (sum.files > 0) GS_FORMAT(out.text, "%08lx", sum.crc);
    return out;
}
