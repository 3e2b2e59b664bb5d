/* A kernel from someone else's cubin. Its arguments are read as its real parameter table has them,
 * and go to a twin: see STANDIN_TWIN_ in ../README.md. */
#include "driver/functions.h"
#include "driver/tensor_maps.h"
#include "gemm/formats.h"
#include "gemm/twin.h"
#include "gpu/context.h"
#include "gpu/stream.h"
#include "gpu/switches.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t integer_at(const launch_request *request, int index) {
    int64_t value = 0;
    size_t bytes = request->function->parameters.bytes[index];
    memcpy(&value, request->arguments[index], bytes < sizeof value ? bytes : sizeof value);
    return value;
}

static tensor_map map_at(const launch_request *request, int index) {
    tensor_map map = {0};
    if (request->function->parameters.bytes[index] == sizeof(CUtensorMap))
        memcpy(&map, request->arguments[index], sizeof map);
    return map;
}

static void log_launch(const launch_request *r) {
    const char *path = getenv("STANDIN_LAUNCHES");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (!log) return;
    fprintf(log,
            "{\"kernel\":\"%s\",\"grid\":[%u,%u,%u],\"threads\":%u,\"shared_bytes\":%u,\"cluster\":"
            "%u,\"arguments\":[",
            r->function->name, r->grid[0], r->grid[1], r->grid[2], r->threads, r->shared_bytes,
            r->cluster);
    for (int i = 0; i < r->function->parameters.count; i++) {
        tensor_map map = map_at(r, i);
        fputs(i ? "," : "", log);
        if (map.address)
            fprintf(log,
                    "{\"sizes\":[%" PRIu64 ",%" PRIu64 ",%" PRIu64
                    "],\"box\":[%u,%u,%u],\"swizzle\":%u}",
                    map.sizes[0], map.sizes[1], map.sizes[2], map.box[0], map.box[1], map.box[2],
                    map.swizzle_bytes);
        else
            fprintf(log, "%" PRId64, integer_at(r, i));
    }
    fputs("]}\n", log);
    fclose(log);
}

static void take_argument(const launch_request *request, int index, const char *name, twin *t) {
    const struct {
        const char *name;
        void *field;
    } fields[] = {{"a", &t->addresses[0]},
                  {"b", &t->addresses[1]},
                  {"c", &t->addresses[2]},
                  {"m", &t->m},
                  {"n", &t->n},
                  {"k", &t->k},
                  {"batch", &t->batch},
                  {"lda", &t->lds[0]},
                  {"ldb", &t->lds[1]},
                  {"ldc", &t->lds[2]},
                  {"stride_a", &t->strides[0]},
                  {"stride_b", &t->strides[1]},
                  {"stride_c", &t->strides[2]}};
    int64_t value = integer_at(request, index);
    tensor_map map = map_at(request, index);
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (strcmp(name, fields[i].name) != 0) continue;
        memcpy(fields[i].field, &value, sizeof value);
        if (i >= 3 || !map.address) return;
        t->lds[i] = (int64_t)(map.strides[1] / map.strides[0]);
        t->strides[i] = (int64_t)(map.strides[2] / map.strides[0]);
    }
}

static twin read_twin(const launch_request *request) {
    char text[512];
    snprintf(text, sizeof text, "STANDIN_TWIN_%s", request->function->name);
    const char *words = getenv(text);
    if (!words) give_up("not set", text);
    snprintf(text, sizeof text, "%s", words);
    char *rest = text;
    const char *type = strsep(&rest, " "), *layout = strsep(&rest, " ");
    twin t = {.type = strcmp(type, "bfloat16") == 0  ? CUDA_R_16BF
                      : strcmp(type, "float16") == 0 ? CUDA_R_16F
                                                     : CUDA_R_32F,
              .transposed = {layout[0] == 'T', layout[1] == 'T'},
              .batch = request->grid[1]};
    for (int i = 0; rest && i < request->function->parameters.count; i++)
        take_argument(request, i, strsep(&rest, " "), &t);
    return t;
}

CUresult foreign_launch(const launch_request *request) {
    unsigned threads = request->function->parameters.required_threads;
    if (threads && threads != request->threads)
        return explain(CUDA_ERROR_INVALID_VALUE, "the kernel requires another size of block");
    log_launch(request);
    twin product = read_twin(request);
    product_job job;
    double efficiency = request->threads > 128 ? 0.6 : 0.4;
    work kernel = twin_work(&product, efficiency, request->stream->context->model, &job);
    return launch_submit(request, &kernel);
}
