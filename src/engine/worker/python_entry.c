/* The one export of libgemmscope-worker.so, which python/gemmscope_worker calls. */
#include "backend/python/python.h"
#include "engine/protocol.h"

__attribute__((visibility("default"))) int gs_serve_in_python(char *(*ask)(const char *),
                                                              bool (*launch)(const void *));

int gs_serve_in_python(char *(*ask)(const char *), bool (*launch)(const void *)) {
    gs_python = (gs_interpreter){ask, launch};
    return gs_worker_main();
}
