/* Providers that are Python functions. The worker of such a provider is the user's own interpreter,
 * which loads the engine as a library, so any build of Python will do. python/gemmscope_worker is
 * the other half, and docs/python-contenders.md describes both to users. */
#pragma once

#include "backend/backend.h"

extern const gs_provider gs_torch_provider, gs_jax_provider, gs_numpy_provider,
    gs_function_provider;

/* For the table of a back end that has `python` slots. */
#define GS_PYTHON_PROVIDERS                                                                        \
    {"torch", NULL, true, &gs_torch_provider, {NULL}},                                             \
        {"jax", NULL, true, &gs_jax_provider, {NULL}}, {                                           \
        "python", "FILE.py:FUNCTION", true, &gs_function_provider, {                               \
            NULL                                                                                   \
        }                                                                                          \
    }

/* entry may be NULL. */
bool gs_runs_in_python(const gs_provider_entry *entry);

/* For the supervisor: the interpreter, and the script that makes it a worker. */
gs_status gs_find_python_worker(const char **interpreter, char script[PATH_MAX], gs_error *err);

/* The interpreter's two entry points. */
typedef struct gs_interpreter {
    /* Takes a request in JSON, and gives an answer that is valid until the next. Never timed. */
    char *(*ask)(const char *request);
    /* Calls the function on the operands that have this B. If it gives false, ask for the error. */
    bool (*launch)(const void *b);
} gs_interpreter;

/* Set before the worker starts. */
extern gs_interpreter gs_python;

/* Whether the framework queues its work on a stream that events on ours cannot see. */
bool gs_python_has_own_stream(const void *state);

/* Of the Python source of a user's function, and of all that it imports. */
uint32_t gs_python_checksum(const void *state);

/* Whether the function returns a C of its own, and leaves the engine's alone. */
bool gs_python_returns_c(const void *plan);

/* Every set of operands becomes arrays before timing, so there must not be too many. */
enum { GS_MOST_PYTHON_SETS = 4096 };

/* Makes arrays of each set, and calls the function on the first, in which it compiles and tunes.
 * Also measures a call of a function that does nothing. */
gs_status gs_python_bind(void *plan, const gs_operands *sets, int64_t count, double *empty_call_us,
                         gs_error *err);

/* Copies what the latest launch returned, if anything, into that launch's C. */
gs_status gs_python_collect(void *handle, gs_error *err);
