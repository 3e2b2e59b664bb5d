#include "gpu/context.h"

#include <stddef.h>

typedef struct error {
    CUresult code;
    const char *name, *text;
} error;

#define ROW(name, text)                                                                            \
    { CUDA_##name, "CUDA_" #name, text }

static const error errors[] = {
    ROW(SUCCESS, "no error"),
    ROW(ERROR_INVALID_VALUE, "invalid argument"),
    ROW(ERROR_OUT_OF_MEMORY, "out of memory"),
    ROW(ERROR_NOT_INITIALIZED, "initialization error"),
    ROW(ERROR_NO_DEVICE, "no CUDA-capable device is detected"),
    ROW(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ROW(ERROR_INVALID_IMAGE, "device kernel image is invalid"),
    ROW(ERROR_INVALID_CONTEXT, "invalid device context"),
    ROW(ERROR_NO_BINARY_FOR_GPU, "no kernel image for this device"),
    ROW(ERROR_INVALID_PTX, "PTX compilation failed"),
    ROW(ERROR_UNSUPPORTED_PTX_VERSION, "unsupported PTX version"),
    ROW(ERROR_FILE_NOT_FOUND, "file not found"),
    ROW(ERROR_INVALID_HANDLE, "invalid resource handle"),
    ROW(ERROR_ILLEGAL_STATE, "not allowed in the present state"),
    ROW(ERROR_NOT_FOUND, "named symbol not found"),
    ROW(ERROR_NOT_READY, "device not ready"),
    ROW(ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    ROW(ERROR_CONTEXT_IS_DESTROYED, "context is destroyed"),
    ROW(ERROR_LAUNCH_FAILED, "unspecified launch failure"),
    ROW(ERROR_NOT_SUPPORTED, "operation not supported"),
    ROW(ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    ROW(ERROR_STREAM_CAPTURE_INVALIDATED, "the capture failed earlier"),
    ROW(ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    ROW(ERROR_UNKNOWN, "unknown error"),
};

static const error *error_with(CUresult code) {
    static const error unlisted = {0};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].code == code) return &errors[i];
    return &unlisted;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    *pStr = call_fails(__func__) ? NULL : error_with(error)->name;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    *pStr = call_fails(__func__) ? NULL : error_with(error)->text;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
