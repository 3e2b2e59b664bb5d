#include "driver/entry.h"
#include "driver/functions.h"
#include "gpu/handles.h"
#include "gpu/switches.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static CUmodule create_module(device_code code, char *file) {
    CUmodule module = handle_new("modules", sizeof *module);
    *module = (struct CUmod_st){context_current(), code, NULL};
    module->file = file;
    return module;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_CONTEXT(CUDA_ERROR_INVALID_IMAGE);
    if (!image) return CUDA_ERROR_INVALID_VALUE;
    device_code code;
    TRY(image_select(image, context_current()->model, &code));
    *module = create_module(code, NULL);
    return CUDA_SUCCESS;
}

/* Any file but a cubin will do, as other vendors' formats are their own. */
CUresult cuModuleLoad(CUmodule *module, const char *fname) {
    ENTER_CONTEXT(CUDA_ERROR_INVALID_IMAGE);
    struct stat about;
    if (stat(fname, &about) != 0 || !S_ISREG(about.st_mode)) return CUDA_ERROR_FILE_NOT_FOUND;
    device_code code = {0};
    char *bytes = allocate_zeroed((uint64_t)about.st_size + 64);
    FILE *file = fopen(fname, "re");
    if (!file || fread(bytes, 1, (size_t)about.st_size, file) < (size_t)about.st_size)
        give_up("cannot read", fname);
    fclose(file);
    CUresult status = strstr(fname, ".cubin") ? image_select(bytes, context_current()->model, &code)
                                              : CUDA_SUCCESS;
    if (status == CUDA_SUCCESS)
        *module = create_module(code, bytes);
    else
        free(bytes);
    return status;
}

CUresult cuModuleUnload(CUmodule hmod) {
    ENTER_CONTEXT(CUDA_ERROR_UNKNOWN);
    if (!handle_retire(hmod, "modules")) return CUDA_ERROR_INVALID_HANDLE;
    free(hmod->file);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    ENTER_CONTEXT(CUDA_ERROR_NOT_FOUND);
    if (!handle_is(hmod, "modules")) return CUDA_ERROR_INVALID_HANDLE;
    struct CUfunc_st found = {
        .module = hmod, .hopper = hopper_find(name), .most_shared_bytes = 48 << 10};
    for (int i = 0; i < own_kernel_count; i++)
        if (strcmp(own_kernels[i].name, name) == 0) found.code = &own_kernels[i];
    bool runs = found.code || found.hopper ? image_has_kernel(hmod->code, name)
                                           : image_parameters(hmod->code, name, &found.parameters);
    if (!runs) return CUDA_ERROR_NOT_FOUND;
    /* This is when a lazily loaded kernel arrives, which may wait for the whole context. */
    streams_drain(context_current());
    *hfunc = handle_new("functions", sizeof **hfunc + strlen(name) + 1);
    found.name = memcpy(*hfunc + 1, name, strlen(name) + 1);
    **hfunc = found;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
    ENTER_CONTEXT(CUDA_ERROR_INVALID_VALUE);
    if (!handle_is(hfunc, "functions")) return CUDA_ERROR_INVALID_HANDLE;
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
        value > gpu_block_shared_bytes(context_current()->model))
        return explain(CUDA_ERROR_INVALID_VALUE, "more shared memory than a block can have");
    hfunc->most_shared_bytes = (unsigned)value;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction func, size_t paramIndex, size_t *paramOffset,
                            size_t *paramSize) {
    ENTER_CONTEXT(CUDA_ERROR_UNKNOWN);
    if (!handle_is(func, "functions") || paramIndex >= (size_t)func->parameters.count)
        return CUDA_ERROR_INVALID_VALUE;
    *paramOffset = func->parameters.offsets[paramIndex];
    *paramSize = func->parameters.bytes[paramIndex];
    return CUDA_SUCCESS;
}
