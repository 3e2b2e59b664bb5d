#include "model/weights.h"

#include "base/text.h"
#include "io/json.h"

#include <stdlib.h>
#include <string.h>

double gs_bytes_per_weight(const gs_case *c) {
    enum { COLUMNS = 256 };
    gs_case plain = gs_make_case(c->dtype, 1, COLUMNS, gs_min(c->k, INT32_MAX));
    plain.b_dtype = c->b_dtype;
    plain.scaling = c->scaling;
    plain.group_size = c->group_size;
    return (double)gs_operand_bytes(&plain, GS_B) / COLUMNS / (double)plain.k;
}

static bool has_quantised_b(const gs_case *c) {
    return gs_is_gemm(c) && gs_dtypes[c->b_dtype].bits <= 8;
}

static double weights_of(const gs_case *c) {
    return (double)c->n * (double)c->k * (double)c->count * (double)c->routing.groups;
}

const gs_case *gs_main_weights_case(const gs_case *first, const gs_case *end) {
    const gs_case *best = first;
    for (const gs_case *c = first; c < end && gs_is_same_step(&c->step, &first->step); c++)
        if (has_quantised_b(c) != has_quantised_b(best) ? has_quantised_b(c)
                                                        : weights_of(c) > weights_of(best))
            best = c;
    return best;
}

double gs_weight_bytes(const gs_weights *weights, int index, const gs_case *main_case) {
    const struct gs_weights_split *split = &weights->splits[index];
    double each = gs_bytes_per_weight(main_case);
    if (weights->retyped) return split->elements * each;
    if ((int)main_case->b_dtype != weights->quantised_type) return split->bytes;
    return split->bytes - split->quantised_bytes + split->quantised_elements * each;
}

void gs_add_weights(gs_weights *all, const gs_weights *one) {
    if (all->count == 0) *all = *one;
    while (strcmp(all->of_steps, one->of_steps) != 0) {
        if (!all->next) all->next = gs_copy_of(one, sizeof *one);
        all = all->next;
    }
}

const gs_weights *gs_weights_of(const gs_weights *all, const gs_step *step) {
    for (const gs_weights *own = all; own && all->next && step->workload; own = own->next) {
        const char *found = strstr(step->workload, own->of_steps);
        if (found && strchr(",", found[strlen(own->of_steps)])) return own;
    }
    return all;
}

void gs_weights_free(gs_weights *all) {
    for (gs_weights *own = all->next, *next = NULL; own; own = next) {
        next = own->next;
        free(own);
    }
    all->next = NULL;
}

static bool has_groups_along_k(const gs_case *c) {
    return gs_row_shows_axis(c, GS_AXIS_GROUP_SIZE) && c->group_size > 0;
}

int64_t gs_k_unit(const gs_case *c) {
    if (gs_is_gguf(c->b_dtype)) return gs_dtypes[c->b_dtype].block_size;
    return has_groups_along_k(c) && c->group_size < c->k ? c->group_size : 1;
}

gs_case gs_with_k(const gs_case *c, int64_t k) {
    gs_case resized = *c;
    resized.k = gs_round_up(k, gs_k_unit(c));
    if (has_groups_along_k(c) && c->group_size == c->k) resized.group_size = resized.k;
    return resized;
}

json_t *gs_weights_json(const gs_weights *weights) {
    json_t *splits = json_array();
    for (int i = 0; i < weights->count; i++) {
        const struct gs_weights_split *split = &weights->splits[i];
        json_t *entry =
            json_pack("{s:I, s:f}", "tp", (json_int_t)split->tp, "weights", split->elements);
        if (!weights->retyped) json_object_set_new(entry, "bytes", json_real(split->bytes));
        if (!weights->retyped && split->quantised_elements > 0) {
            gs_set_number(entry, "quantised_weights", split->quantised_elements);
            gs_set_number(entry, "quantised_bytes", split->quantised_bytes);
        }
        json_array_append_new(splits, entry);
    }
    json_t *model = json_pack("{s:I, s:o}", "tp", (json_int_t)weights->tp, "splits", splits);
    if (weights->of_steps[0]) gs_set_text(model, "of_steps", weights->of_steps);
    if (weights->next) json_object_set_new(model, "next", gs_weights_json(weights->next));
    if (!weights->retyped && weights->quantised_type >= 0)
        gs_set_text(model, "quantised_type", gs_dtype_name((gs_dtype)weights->quantised_type));
    return model;
}

gs_status gs_read_weights(const json_t *model, gs_weights *out, gs_error *err) {
    const json_t *splits = json_object_get(model, "splits");
    gs_dtype type = GS_BFLOAT16;
    *out = (gs_weights){.tp = json_integer_value(json_object_get(model, "tp")),
                        .quantised_type =
                            gs_parse_dtype(gs_get_text(model, "quantised_type"), &type) ? (int)type
                                                                                        : -1};
    GS_FORMAT(out->of_steps, "%s", gs_get_text(model, "of_steps"));
    bool has_own = false, is_sound = json_array_size(splits) <= GS_MOST_SPLITS;
    for (size_t i = 0; i < json_array_size(splits) && is_sound; i++) {
        const json_t *entry = json_array_get(splits, i);
        struct gs_weights_split *split = &out->splits[out->count++];
        *split = (struct gs_weights_split){
            json_integer_value(json_object_get(entry, "tp")),
            json_number_value(json_object_get(entry, "weights")),
            json_number_value(json_object_get(entry, "bytes")),
            json_number_value(json_object_get(entry, "quantised_weights")),
            json_number_value(json_object_get(entry, "quantised_bytes"))};
        is_sound = split->tp > (i ? split[-1].tp : 0) && split->tp <= INT32_MAX &&
                   split->elements > 0 && split->quantised_elements >= 0;
        out->retyped |= !(split->bytes > 0);
        has_own |= split->tp == out->tp;
    }
    const json_t *next = json_object_get(model, "next");
    if (is_sound && has_own && next)
        return gs_read_weights(next, out->next = gs_allocate(1, sizeof *out), err);
    if (is_sound && has_own) return GS_OK;
    return gs_unexpected(model, "a \"tp\" and its \"splits\", as `shapes` writes them", err);
}
