#include "input/saved_config.h"

#include "input/values.h"
#include "results/row.h"

/* Defaults are left out, so that they follow a later --dtype. */
static json_t *entry_of(const gs_case *c) {
    bool gemm = c->op == GS_OP_GEMM;
    json_t *entry = json_object();
    if (c->label) json_object_set_new(entry, "label", json_string(c->label));
    if (!gemm) gs_set_text(entry, "op", gs_op_names[c->op]);
    json_object_set_new(entry, gemm ? "M.N.K" : "tokens.experts.topk",
                        json_pack("[III]", (json_int_t)c->m, (json_int_t)c->n, (json_int_t)c->k));
    if (c->batch > 1) gs_set_integer(entry, "batch", c->batch);
    if (c->layout_named) gs_set_text(entry, "layout", gs_layout_name(c->layout));
    gs_set_text(entry, "dtype", gs_dtype_name(c->dtype));
    if (gemm && c->b_dtype != c->dtype) gs_set_text(entry, "b_dtype", gs_dtype_name(c->b_dtype));
    if (gemm && c->out_dtype != gs_dtypes[c->dtype].output)
        gs_set_text(entry, "out_dtype", gs_dtype_name(c->out_dtype));
    if (gemm && c->scaling != gs_dtypes[c->dtype].scaling)
        gs_set_text(entry, "scaling", c->scaling ? gs_scaling_name(c->scaling) : "none");
    if (c->fast_accum) json_object_set_new(entry, "fast_accum", json_true());
    if (c->renormalize) json_object_set_new(entry, "renormalize", json_true());
    if (c->count > 1) gs_set_integer(entry, "count", c->count);
    if (!c->step.workload) return entry;
    gs_step step = c->step;
    step.cases = 0; /* They are counted when it is read. */
    json_object_set_new(entry, "workload", gs_step_json(&step));
    return entry;
}

void gs_write_config(FILE *out, const gs_sweep *sweep) {
    json_t *settings = json_object();
    if (sweep->warmup != GS_AUTOMATIC) gs_set_integer(settings, "warmup_iter", sweep->warmup);
    if (sweep->prof_iter != GS_AUTOMATIC) gs_set_integer(settings, "prof_iter", sweep->prof_iter);
    if (sweep->cache != GS_AUTOMATIC) gs_set_text(settings, "cache", gs_cache_names[sweep->cache]);
    fputs("{\n  \"benchmark_settings\": ", out);
    json_dumpf(settings, out, 0);
    json_decref(settings);
    fputs(",\n  \"cases\": [", out);
    for (size_t i = 0; i < sweep->count; i++) {
        json_t *entry = entry_of(&sweep->cases[i]);
        fputs(i ? ",\n    " : "\n    ", out);
        json_dumpf(entry, out, JSON_REAL_PRECISION(15));
        json_decref(entry);
    }
    fputs("\n  ]\n}\n", out);
}
