/* Finds and opens vendors' libraries at run time. A library is never unloaded, because its threads
 * outlive any call. */
#pragma once

#include "base/base.h"
#include "base/error.h"

#include <limits.h>

typedef struct gs_symbol {
    const char *name;
    size_t offset; /* Of the function pointer in the caller's table. */
    bool optional;
} gs_symbol;

/* Opens the first of names (ending with NULL) that the loader finds. */
gs_status gs_open_library(const char *const *names, void **library, gs_error *err);

/* Sets the function pointer that `pointer` points to. False if the library lacks the function. */
bool gs_find_function(void *library, const char *name, void *pointer);

gs_status gs_load_symbols(void *library, const gs_symbol *symbols, size_t count, void *table,
                          gs_error *err);

/* Finds the last file that matches prefix followed by the glob pattern; among versions, the last is
 * the newest. prefix is literal text. A NULL prefix matches nothing. */
bool gs_find_file(const char *prefix, const char *pattern, char *path, size_t size);

/* Tries gs_find_file in each folder that a variable such as PATH lists, in order. */
bool gs_find_on_path(const char *variable, const char *pattern, char *path, size_t size);

/* Tries gs_find_file in the folder of this program, after following links to it. */
bool gs_find_beside_program(const char *pattern, char *path, size_t size);

/* Tries gs_find_file in the site-packages of the interpreter that GEMMSCOPE_PYTHON names, and then
 * in those that pip installed this program in. */
bool gs_find_in_own_python(const char *pattern, char *path, size_t size);

/* Tries gs_find_in_own_python, and then other site-packages: the active environment's, the user's
 * and the system's. */
bool gs_find_in_python(const char *pattern, char *path, size_t size);

/* For NAME@PATH, whose library must come from that path alone. Gives the library's absolute name.
 * path is the library itself, a folder that holds one of names (which ends with NULL), or the
 * prefix of an installation. GS_ABSENT if it is not there. */
gs_status gs_find_library_at(const char *path, const char *const *names, char file[PATH_MAX],
                             gs_error *err);

/* GS_ABSENT if this process has loaded a part of the library in `file` from another folder. The
 * parts are the files whose names begin with prefix, and an OpenMP runtime if the folder has it. */
gs_status gs_check_library_parts(const char *file, const char *prefix, gs_error *err);

/* The environment in which a worker starts. The loader, and any runtime that is preloaded, read it
 * before the worker's own code runs, so the supervisor has to prepare it.
 *
 * It is this process's, without the variables that would distort a measurement. keep_logs keeps the
 * variables that turn on a library's log. Unless library_folder is "", the loader searches it
 * first. Release the result with free. */
char **gs_worker_environment(const char *library_folder, bool keep_logs);
