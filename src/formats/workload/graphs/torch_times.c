#include "formats/workload/graphs/torch_times.h"

#include "base/words.h"

#include <math.h>

/* The call within which an event of the host ran, or NULL. */
static gs_torch_call *call_around(gs_torch_call *calls, size_t count, const gs_host_event *event) {
    if (!event) return NULL;
    const gs_host_interval *when = &event->when;
    size_t earlier = 0; /* The calls that start no later than the event. */
    for (size_t end = count; earlier < end;) {
        size_t middle = (earlier + end) / 2;
        const gs_host_interval *at = &calls[middle].when;
        if (at->thread != when->thread ? at->thread < when->thread : at->start_us <= when->start_us)
            earlier = middle + 1;
        else
            end = middle;
    }
    gs_torch_call *call = earlier ? &calls[earlier - 1] : NULL;
    return call && gs_interval_encloses(&call->when, when) ? call : NULL;
}

/* What one call has launched. */
typedef struct launched {
    double times_us[2];
    int64_t gemm_kernels;
} launched;

typedef struct gpu_pass {
    const gs_torch_timeline *timeline;
    gs_torch_call *calls;
    size_t count;
    launched *launched; /* For each call. */
    gs_recording *out;
    gs_activity activity;
    double device; /* Of the last kernel. */
    bool has_several_devices;
} gpu_pass;

/* A kernel's name tells its library, and whether float32 went through the tensor cores. */
static void read_kernel_name(const char *name, gs_torch_call *call, gs_profile *profile) {
    static const char *const of_cublas[] = {"nvjet",   "xmma",    "cutlass::Kernel",
                                            "cublas",  "ampere_", "volta_",
                                            "turing_", "gemv2",   NULL};
    if (gs_after(call->name, "aten::") && gs_mentions_any(name, of_cublas))
        profile->libraries |= 1U << GS_LIBRARY_CUBLASLT;
    if (strstr(name, "Cijk_"))
        profile->possible_libraries |= 1U << GS_LIBRARY_HIPBLASLT | 1U << GS_LIBRARY_ROCBLAS;
    call->is_tfloat32 |= strstr(name, "tf32") || strstr(name, "tensorop_s1688gemm");
}

/* Fused experts launch their two GEMMs in turn, once for each chunk of the tokens. Their other
 * kernels sort the tokens, apply the activation and add up the results. */
static bool add_to_call(gpu_pass *pass, gs_torch_call *call, const gs_gpu_event *event) {
    launched *so_far = &pass->launched[call - pass->calls];
    if (call->cases != 1 && !event->is_gemm) return false;
    if (call->cases > 0)
        read_kernel_name(gs_key(&pass->timeline->names, event->name), call, &pass->out->profile);
    so_far->times_us[call->cases == 2 ? so_far->gemm_kernels % 2 : 0] += event->duration_us;
    so_far->gemm_kernels += event->is_gemm;
    call->has_kernels = true;
    return true;
}

static void take_gpu_event(gpu_pass *pass, const gs_gpu_event *event) {
    const gs_torch_timeline *timeline = pass->timeline;
    const gs_host_event *op = gs_op_of(timeline, event), *launch = gs_launch_of(timeline, event);
    const gs_host_interval on_gpu = {.start_us = event->start_us, .end_us = event->start_us};
    int64_t window = gs_window_of(timeline, launch ? &launch->when : op ? &op->when : &on_gpu);
    gs_torch_call *call = call_around(pass->calls, pass->count, launch);
    if (!call) call = call_around(pass->calls, pass->count, op);
    if (window < 0 || (call && !call->name)) return;
    gs_add_activity(&pass->activity, (size_t)window, event->start_us,
                    event->start_us + event->duration_us);
    pass->has_several_devices |= fabs(event->device - pass->device) > 0;
    if (!isnan(event->device)) pass->device = event->device;
    if (call && add_to_call(pass, call, event)) return;
    const char *op_name = op ? gs_key(&timeline->names, op->name) : "";
    if (!op_name[0]) op = NULL, op_name = "kernels outside any op";
    if (event->is_template) op_name = "a Triton template of torch.compile";
    if (event->is_gemm) {
        gs_record_unsupported(pass->out, 1, "%s", op_name);
        gs_record_other_gemm(pass->out, op_name, 1, event->duration_us);
    } else {
        bool has_op = op && !op->is_annotation;
        gs_record_other_op(pass->out, has_op ? op_name : gs_key(&timeline->names, event->name), 1,
                           event->duration_us);
    }
}

static int earliest_first(const void *a, const void *b) {
    return GS_ORDER(((const gs_gpu_event *)a)->start_us, ((const gs_gpu_event *)b)->start_us);
}

static void finish_call(gs_torch_call *call, const launched *all, gs_recording *out) {
    if (!call->has_kernels) return;
    if (call->cases == 1 || (call->cases == 2 && all->gemm_kernels % 2 == 0))
        memcpy(call->times_us, all->times_us, sizeof call->times_us);
    else
        gs_record_other_gemm(out, call->name, 1, all->times_us[0] + all->times_us[1]);
}

void gs_time_gpu_calls(gs_torch_timeline *timeline, gs_torch_call *calls, size_t count,
                       gs_recording *out) {
    gpu_pass pass = {timeline, calls,        count, gs_allocate(count, sizeof(launched)),
                     out,      .device = NAN};
    qsort(timeline->gpu, timeline->gpu_count, sizeof *timeline->gpu, earliest_first);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        take_gpu_event(&pass, &timeline->gpu[i]);
    for (size_t i = 0; i < count; i++)
        finish_call(&calls[i], &pass.launched[i], out);
    free(pass.launched);
    gs_finish_activity(&pass.activity, &out->profile.elapsed_us, &out->profile.idle_us);
    if (!pass.has_several_devices) return;
    out->profile.elapsed_us = out->profile.idle_us = 0;
    gs_record_note(out, "its kernels ran on several GPUs, and their counts and times are added up");
}

static int outer_first(const void *a, const void *b) {
    return gs_order_intervals(&((const gs_host_event *)a)->when, &((const gs_host_event *)b)->when);
}

typedef struct open_op {
    const gs_host_event *event;
    double self_us; /* Its time without that of the ops within it. */
} open_op;

/* The ops that are under way on a thread, outermost first. */
typedef struct op_stack {
    open_op *ops;
    size_t depth, capacity;
} op_stack;

/* Ends the ops that do not enclose `next`, which is NULL after the last. */
static void end_ops(op_stack *stack, const gs_host_interval *next,
                    const gs_torch_timeline *timeline, gs_recording *out) {
    for (; stack->depth > 0; stack->depth--) {
        open_op *top = &stack->ops[stack->depth - 1];
        if (next && gs_interval_encloses(&top->event->when, next)) {
            top->self_us -= next->duration_us;
            return;
        }
        gs_record_other_op(out, gs_key(&timeline->names, top->event->name), 1, top->self_us);
    }
}

/* Gives each op outside the calls its self time, as the profiler's own table does. */
static void add_up_other_ops(const gs_torch_timeline *timeline, const gs_torch_call *calls,
                             size_t count, gs_activity *activity, gs_recording *out) {
    op_stack stack = {0};
    const gs_torch_call *next = calls, *last = NULL;
    for (const gs_host_event *e = timeline->host; e < timeline->host + timeline->host_count; e++) {
        for (; next < calls + count && gs_order_intervals(&next->when, &e->when) <= 0; next++) {
            end_ops(&stack, &next->when, timeline, out);
            last = next;
        }
        int64_t window = gs_window_of(timeline, &e->when);
        if (e->is_annotation || window < 0) continue;
        bool is_in_call = last && gs_interval_encloses(&last->when, &e->when);
        if (is_in_call && !last->name) continue;
        gs_add_activity(activity, (size_t)window, e->when.start_us, e->when.end_us);
        if (is_in_call) continue;
        end_ops(&stack, &e->when, timeline, out);
        GS_PUSH(stack.ops, stack.capacity, stack.depth, (open_op){e, e->when.duration_us});
    }
    end_ops(&stack, NULL, timeline, out);
    free(stack.ops);
}

void gs_time_cpu_calls(gs_torch_timeline *timeline, gs_torch_call *calls, size_t count,
                       gs_recording *out) {
    for (gs_torch_call *call = calls; call < calls + count; call++) {
        double time_us = call->when.duration_us;
        if (call->cases == 1)
            call->times_us[0] = time_us;
        else if (call->name)
            gs_record_other_gemm(out, call->name, 1, time_us);
    }
    if (timeline->host_count == 0) return;
    gs_activity activity = {0};
    qsort(timeline->host, timeline->host_count, sizeof *timeline->host, outer_first);
    add_up_other_ops(timeline, calls, count, &activity, out);
    gs_finish_activity(&activity, &out->profile.elapsed_us, &out->profile.idle_us);
}
