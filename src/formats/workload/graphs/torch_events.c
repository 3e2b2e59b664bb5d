#include "formats/workload/graphs/torch_events.h"

#include "formats/workload/graphs/torch_inputs.h"
#include "io/json.h"

#include <inttypes.h>
#include <math.h>

int gs_order_intervals(const gs_host_interval *a, const gs_host_interval *b) {
    if (a->thread != b->thread) return GS_ORDER(a->thread, b->thread);
    return a->start_us != b->start_us ? GS_ORDER(a->start_us, b->start_us)
                                      : GS_ORDER(b->end_us, a->end_us);
}

/* By the names that cuBLAS, Tensile, CUTLASS, TensorRT-LLM, AITER, vLLM and SGLang give them. */
static bool is_gemm_kernel(const char *name) {
    static const char *const products[] = {
        "gemm",   "gemv",    "matmul", "nvjet",    "Cijk_",    "bmm_", "_bmm",      "_mm_",
        "marlin", "machete", "fmoe",   "mfma_moe", "wvSplitK", "xmma", "fused_moe", NULL};
    /* Exceptions. Attention has a note of its own. torch.compile names its elementwise and
     * reduction kernels after nearby ops, and its templates are known by their prefix. The rest
     * only prepare operands. */
    static const char *const others[] = {"flash_fwd",   "flash_bwd",  "fmha",       "attn",
                                         "attention",   "sdpa",       "triton_poi", "triton_per",
                                         "triton_red",  "triton_tem", "repack",     "prepack",
                                         "gemm_starts", NULL};
    return gs_mentions_any(name, products) && !gs_mentions_any(name, others);
}

static double op_id_in(const json_t *args) {
    double id = gs_torch_number(json_object_get(args, "External id"));
    return isnan(id) ? gs_torch_number(json_object_get(args, "external id"))
                     : id; /* As PyTorch 1 wrote it. */
}

static void add_linked(gs_map *events, double id, gs_host_event event) {
    if (isnan(id)) return;
    *(gs_host_event *)gs_map_value(events, &id, sizeof id, sizeof event) = event;
}

const gs_host_event *gs_op_of(const gs_torch_timeline *timeline, const gs_gpu_event *event) {
    return gs_map_find(&timeline->ops, &event->op_id, sizeof event->op_id, sizeof(gs_host_event));
}

const gs_host_event *gs_launch_of(const gs_torch_timeline *timeline, const gs_gpu_event *event) {
    return gs_map_find(&timeline->launches, &event->launch_id, sizeof event->launch_id,
                       sizeof(gs_host_event));
}

void gs_add_to_timeline(gs_torch_timeline *timeline, const json_t *event,
                        const gs_host_interval *when) {
    /* The categories of PyTorch 2, and then those of PyTorch 1. */
    static const char *const of_ops[] = {"cpu_op", "user_annotation", "Operator"};
    static const char *const of_launches[] = {"cuda_runtime", "cuda_driver", "Runtime"};
    static const char *const of_gpus[] = {"kernel", "gpu_memcpy", "gpu_memset", "Memcpy", "Memset"};
    const char *name = gs_get_text(event, "name"), *category = gs_get_text(event, "cat");
    const json_t *args = json_object_get(event, "args");
    int gpu_category = gs_find_name(category, of_gpus, GS_COUNT(of_gpus));
    if (gs_find_name(category, of_ops, GS_COUNT(of_ops)) >= 0) {
        const gs_host_event op = {*when, gs_add_key(&timeline->names, name, strlen(name)),
                                  strcmp(category, "user_annotation") == 0 ||
                                      gs_after(name, "ProfilerStep#")};
        GS_PUSH(timeline->host, timeline->host_capacity, timeline->host_count, op);
        add_linked(&timeline->ops, op_id_in(args), op);
    } else if (gs_find_name(category, of_launches, GS_COUNT(of_launches)) >= 0) {
        add_linked(&timeline->launches, gs_torch_number(json_object_get(args, "correlation")),
                   (gs_host_event){.when = *when});
    } else if (gpu_category >= 0) {
        gs_gpu_event found = {.op_id = op_id_in(args),
                              .launch_id = gs_torch_number(json_object_get(args, "correlation")),
                              .device = gs_torch_number(json_object_get(args, "device")),
                              .start_us = when->start_us,
                              .duration_us = when->duration_us,
                              .name = gs_add_key(&timeline->names, name, strlen(name))};
        bool is_linked = !isnan(found.op_id) || !isnan(found.launch_id);
        found.is_template = gs_after(name, "triton_tem_");
        found.is_gemm =
            found.is_template || (gpu_category == 0 && is_linked && is_gemm_kernel(name));
        if (found.duration_us >= 0)
            GS_PUSH(timeline->gpu, timeline->gpu_capacity, timeline->gpu_count, found);
    }
}

/* The steps as one range, and then the first few other annotations. */
static void list_annotations(const gs_torch_timeline *timeline, gs_string *list, int64_t *steps) {
    enum { MOST_LISTED = 8 };
    gs_intern_table listed = {0};
    int64_t first = INT64_MAX, last = 0;
    GS_STRING(others);
    for (size_t i = 0; i < timeline->host_count; i++) {
        const gs_host_event *e = &timeline->host[i];
        if (!e->is_annotation) continue;
        const char *name = gs_key(&timeline->names, e->name);
        int64_t number = gs_number_at(gs_after(name, "ProfilerStep#"));
        uint32_t known = listed.count;
        if (number >= 0) {
            first = gs_min(first, number), last = gs_max(last, number);
            ++*steps;
        } else if (gs_add_key(&listed, &e->name, sizeof e->name) == known && known < MOST_LISTED) {
            gs_add_item(&others, ", ", "\"%.48s\"", name);
        }
    }
    if (*steps) gs_add(list, "%" PRId64, first);
    if (*steps && last > first) gs_add(list, " to %" PRId64, last);
    if (others.length) gs_add_item(list, ", ", "%s", gs_text(&others));
    if (listed.count > MOST_LISTED) gs_add(list, " and %u more", listed.count - MOST_LISTED);
    gs_intern_table_free(&listed);
}

static void describe_whole_profile(const gs_torch_timeline *timeline, const char *file,
                                   gs_recording *out) {
    GS_STRING(choices);
    int64_t steps = 0;
    list_annotations(timeline, &choices, &steps);
    GS_FORMAT(out->name, "%.150s", file);
    if (steps > 1) {
        gs_record_note(out, "the counts are of all %" PRId64 " profiled steps together", steps);
        GS_FORMAT(out->name, "%.150s (%" PRId64 " steps)", file, steps);
    }
    if (steps > 1 || strchr(gs_text(&choices), '"'))
        gs_record_note(out, "--step reads one part of it: %s", gs_text(&choices));
}

gs_status gs_choose_windows(gs_torch_timeline *timeline, const char *step, const char *file,
                            gs_recording *out, gs_error *err) {
    if (!step) {
        describe_whole_profile(timeline, file, out);
        return GS_OK;
    }
    /* PyTorch 1 files annotations among the ops, so an op's name can be chosen too. */
    bool *is_chosen = gs_allocate(timeline->names.count, sizeof *is_chosen);
    for (uint32_t i = 0; i < timeline->names.count; i++)
        is_chosen[i] = gs_is_chosen_step(step, gs_key(&timeline->names, i));
    for (size_t i = 0; i < timeline->host_count; i++) {
        const gs_host_event *e = &timeline->host[i];
        if (is_chosen[e->name]) gs_add_period(&timeline->windows, e->when.start_us, e->when.end_us);
    }
    free(is_chosen);
    gs_join_periods(&timeline->windows);
    timeline->is_partial = true;
    gs_name_after_step(out, file, step, timeline->windows.count);
    if (timeline->windows.count > 0) return GS_OK;
    GS_STRING(choices);
    list_annotations(timeline, &choices, &(int64_t){0});
    return gs_fail(
        err, GS_INVALID, "--step: it has no step or annotation \"%.60s\"; %s%.350s", step,
        choices.length ? "it has " : "mark its parts with torch.profiler.record_function",
        gs_text(&choices));
}

int64_t gs_window_of(const gs_torch_timeline *timeline, const gs_host_interval *when) {
    if (!timeline->is_partial) return 0;
    return gs_find_period(&timeline->windows, (when->start_us + when->end_us) / 2);
}

void gs_torch_timeline_free(gs_torch_timeline *timeline) {
    gs_intern_table_free(&timeline->names);
    gs_map_free(&timeline->ops);
    gs_map_free(&timeline->launches);
    free(timeline->host);
    free(timeline->gpu);
    free(timeline->windows.list);
}
