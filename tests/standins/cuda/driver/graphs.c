#include "driver/entry.h"
#include "driver/functions.h"
#include "gpu/capture.h"
#include "gpu/handles.h"
#include "gpu/switches.h"

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    ENTER_STREAM(hStream);
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_INVALID_VALUE;
    if (hStream == hStream->context->default_stream)
        return explain(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream is not captured");
    if (hStream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    hStream->capture = handle_new("graphs", sizeof *hStream->capture);
    *hStream->capture = (struct CUgraph_st){.mode = mode, .thread = pthread_self()};
    return CUDA_SUCCESS;
}

static void destroy(CUgraph graph) {
    for (CUgraphNode node = graph->first; node; node = node->next)
        handle_retire(node, "graph_nodes");
    handle_retire(graph, "graphs");
}

/* When it fails on request the capture ends too, as one that was spoiled does. */
CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    HOLD_LOCK();
    bool fails = call_fails(__func__);
    TRY(stream_resolve(&hStream));
    CUgraph graph = hStream->capture;
    if (!graph) return CUDA_ERROR_ILLEGAL_STATE;
    if (graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(graph->thread, pthread_self()))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    hStream->capture = NULL;
    *phGraph = graph->spoiled || fails ? NULL : graph;
    if (*phGraph) return CUDA_SUCCESS;
    destroy(graph);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!handle_is(hGraph, "graphs")) return CUDA_ERROR_INVALID_VALUE;
    destroy(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!handle_is(hGraph, "graphs") || (nodes && !*numNodes)) return CUDA_ERROR_INVALID_VALUE;
    size_t room = nodes ? *numNodes : SIZE_MAX;
    *numNodes = 0;
    for (CUgraphNode node = hGraph->first; node && *numNodes < room; node = node->next, ++*numNodes)
        if (nodes) nodes[*numNodes] = node;
    for (size_t i = *numNodes; nodes && i < room; i++)
        nodes[i] = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!handle_is(hNode, "graph_nodes")) return CUDA_ERROR_INVALID_VALUE;
    *type = hNode->work.type;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!handle_is(hNode, "graph_nodes") || !hNode->work.kernel)
        return explain(CUDA_ERROR_INVALID_VALUE, "not a kernel node");
    const work *kernel = &hNode->work;
    *nodeParams = (CUDA_KERNEL_NODE_PARAMS){.gridDimX = kernel->grid,
                                            .gridDimY = 1,
                                            .gridDimZ = 1,
                                            .blockDimX = kernel->block,
                                            .blockDimY = 1,
                                            .blockDimZ = 1,
                                            .sharedMemBytes = kernel->shared_bytes};
    if (kernel->contextless) {
        nodeParams->kern = handle_new("kernels", sizeof *nodeParams->kern);
        nodeParams->kern->name = kernel->kernel;
    } else {
        nodeParams->func = handle_new("functions", sizeof *nodeParams->func);
        nodeParams->func->name = kernel->kernel;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction hfunc) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!name || !handle_is(hfunc, "functions")) return CUDA_ERROR_INVALID_VALUE;
    *name = hfunc->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel hfunc) {
    ENTER(CUDA_ERROR_UNKNOWN);
    if (!name || !handle_is(hfunc, "kernels")) return CUDA_ERROR_INVALID_VALUE;
    *name = hfunc->name;
    return CUDA_SUCCESS;
}
