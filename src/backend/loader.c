#include "backend/loader.h"

#include "base/words.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

gs_status gs_open_library(const char *const *names, void **library, gs_error *err) {
    for (const char *const *name = names; *name; name++) {
        *library = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
        if (*library) return GS_OK;
        /* The first name is the usual one, so its error is the one to report. */
        if (name == names) gs_set_error(err, GS_ABSENT, "%s", dlerror());
    }
    return GS_ABSENT;
}

bool gs_find_function(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

gs_status gs_load_symbols(void *library, const gs_symbol *symbols, size_t count, void *table,
                          gs_error *err) {
    for (size_t i = 0; i < count; i++) {
        if (!gs_find_function(library, symbols[i].name, (char *)table + symbols[i].offset) &&
            !symbols[i].optional)
            return gs_fail(err, GS_ABSENT, "the library does not export %s", symbols[i].name);
    }
    return GS_OK;
}

bool gs_find_file(const char *prefix, const char *pattern, char *path, size_t size) {
    if (!prefix) return false;
    GS_STRING(whole);
    for (const char *c = prefix; *c; c++)
        gs_add(&whole, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    gs_add(&whole, "%s", pattern);
    glob_t matches = {0};
    bool found = glob(gs_text(&whole), 0, NULL, &matches) == 0;
    if (found) gs_format(path, size, "%s", matches.gl_pathv[matches.gl_pathc - 1]);
    globfree(&matches);
    return found;
}

static bool find_in_prefix(const char *prefix, const char *folder, const char *pattern, char *path,
                           size_t size) {
    char whole[PATH_MAX];
    GS_FORMAT(whole, "%s/lib/python3*/*-packages/%s", folder, pattern);
    return gs_find_file(prefix, whole, path, size);
}

bool gs_find_on_path(const char *variable, const char *pattern, char *path, size_t size) {
    const char *list = getenv(variable);
    char *folders = list ? strdup(list) : NULL;
    bool found = false;
    for (char *rest = folders; rest && !found;) {
        const char *folder = strsep(&rest, ":");
        found = folder[0] && gs_find_file(folder, pattern, path, size);
    }
    free(folders);
    return found;
}

bool gs_find_beside_program(const char *pattern, char *path, size_t size) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) return false;
    *strrchr(program, '/') = '\0';
    return gs_find_file(program, pattern, path, size);
}

/* Looks in the environment of an interpreter, which is a path or a command on PATH. Links are not
 * followed, because a virtual environment's interpreter is a link to the system's. */
static bool find_beside_python(const char *interpreter, const char *pattern, char *path,
                               size_t size) {
    char command[PATH_MAX];
    char python[PATH_MAX];
    GS_FORMAT(command, "/%s", interpreter);
    GS_FORMAT(python, "%s", interpreter);
    if (!strchr(python, '/') && !gs_find_on_path("PATH", command, python, sizeof python))
        return false;
    *strrchr(python, '/') = '\0';
    return find_in_prefix(python, "/..", pattern, path, size);
}

bool gs_find_in_own_python(const char *pattern, char *path, size_t size) {
    const char *interpreter = gs_text_or(getenv("GEMMSCOPE_PYTHON"), "");
    if (interpreter[0] && find_beside_python(interpreter, pattern, path, size)) return true;
    /* pip puts the program in gemmscope/bin, under a folder that --user or --target may choose. */
    char sibling[PATH_MAX];
    GS_FORMAT(sibling, "/../../%s", pattern);
    return gs_find_beside_program("/../__init__.py", (char[PATH_MAX]){0}, PATH_MAX) &&
           gs_find_beside_program(sibling, path, size);
}

bool gs_find_in_python(const char *pattern, char *path, size_t size) {
    return gs_find_in_own_python(pattern, path, size) ||
           find_in_prefix(getenv("VIRTUAL_ENV"), "", pattern, path, size) ||
           find_in_prefix(getenv("CONDA_PREFIX"), "", pattern, path, size) ||
           find_beside_python("python3", pattern, path, size) ||
           find_in_prefix(getenv("HOME"), "/.local", pattern, path, size) ||
           find_in_prefix("/usr/local", "", pattern, path, size);
}

gs_status gs_find_library_at(const char *path, const char *const *names, char file[PATH_MAX],
                             gs_error *err) {
    static const char *const folders[] = {"", "/lib", "/lib64", "/lib/intel64"};
    char root[PATH_MAX];
    struct stat status;
    if (!realpath(path, root) || stat(root, &status) != 0)
        return gs_fail(err, GS_ABSENT, "%s", strerror(errno));
    gs_format(file, PATH_MAX, "%s", root);
    if (!S_ISDIR(status.st_mode)) return GS_OK;
    for (size_t i = 0; i < GS_COUNT(folders); i++) {
        for (const char *const *name = names; *name; name++) {
            gs_format(file, PATH_MAX, "%s%s/%s", root, folders[i], *name);
            if (access(file, F_OK) == 0) return GS_OK;
        }
    }
    return gs_fail(err, GS_ABSENT, "there is no %s in that folder", names[0]);
}

typedef struct parts_check {
    const char *file, *prefix;
    gs_error *err;
} parts_check;

static bool is_openmp_runtime(const char *name) {
    return gs_after(name, "libgomp.") || gs_after(name, "libomp.") || gs_after(name, "libiomp5.");
}

/* Returns non-zero, which stops dl_iterate_phdr, for a part that came from another folder. */
static int is_from_another_folder(struct dl_phdr_info *loaded, size_t size, void *context) {
    (void)size;
    const parts_check *check = context;
    const char *name = basename(loaded->dlpi_name);
    bool is_own = gs_after(name, check->prefix);
    if (!is_own && !is_openmp_runtime(name)) return 0;
    char expected[PATH_MAX];
    GS_FORMAT(expected, "%.*s%s", (int)(basename(check->file) - check->file), check->file, name);
    struct stat wanted;
    struct stat got;
    if (stat(expected, &wanted) != 0) {
        if (!is_own) return 0;
        gs_set_error(check->err, GS_ABSENT,
                     "its folder has no %.100s, and %.300s may be of another version", name,
                     loaded->dlpi_name);
        return 1;
    }
    if (stat(loaded->dlpi_name, &got) == 0 && got.st_dev == wanted.st_dev &&
        got.st_ino == wanted.st_ino)
        return 0;
    gs_set_error(check->err, GS_ABSENT,
                 "%.300s was loaded in place of the one in its folder, because LD_PRELOAD or an "
                 "RPATH names it",
                 loaded->dlpi_name);
    return 1;
}

gs_status gs_check_library_parts(const char *file, const char *prefix, gs_error *err) {
    parts_check check = {file, prefix, err};
    return dl_iterate_phdr(is_from_another_folder, &check) ? GS_ABSENT : GS_OK;
}
