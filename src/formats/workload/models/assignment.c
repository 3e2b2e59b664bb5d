/* Gives each matrix of a model the scheme that the checkpoint's lists of modules assign to it. */
#include "formats/workload/models/quantisation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A wide pattern such as "re:.*mlp.*" fits a router too, but only one that names it is meant for
 * it. */
static bool names_module(const gs_module_rule *rule, const char *module) {
    const char *dot = strrchr(module, '.');
    GS_STRING(pattern);
    gs_add(&pattern, "*%s *%s[$)|]* *%s[*] *%s.[*]", dot ? dot + 1 : module, dot ? dot + 1 : module,
           dot ? dot + 1 : module, dot ? dot + 1 : module);
    return gs_fits_any(gs_text(&pattern), rule->text);
}

gs_scheme gs_scheme_of(gs_quantisation *quantisation, const gs_linear *linear, const char *names) {
    const gs_module_rule *first = NULL;
    for (gs_short_text name; gs_next_word(&names, &name);) {
        const gs_module_rule *rule = gs_find_module_rule(&quantisation->rules, name.text);
        if (!rule || (linear->stays_wide && !names_module(rule, name.text))) continue;
        if (!first || rule < first) first = rule;
    }
    if (first) return first->scheme;
    if (linear->stays_wide) return (gs_scheme){0};
    return linear->experts && quantisation->of_experts.is_quantised ? quantisation->of_experts
                                                                    : quantisation->usual;
}

/* In a name, # is the expert; or in T5, the place of the block within its layer. */
static void list_names(const gs_model *model, gs_naming naming, const gs_linear *linear,
                       int64_t expert, gs_string *out) {
    const char *names = gs_module_names(naming, linear->projection);
    const char *stack = !model->encoder_layers ? "" : linear->in_encoder ? "encoder." : "decoder.";
    if (naming == GS_NAMES_T5 && model->has_no_decoder) stack = "encoder.";
    gs_projection p = linear->projection;
    bool follows_cross = p > GS_PROJ_CROSS_O && model->encoder_layers && !linear->in_encoder;
    int64_t number = linear->experts ? expert : (p > GS_PROJ_O) + follows_cross;
    gs_string_clear(out);
    for (gs_short_text name; gs_next_word(&names, &name);) {
        int length = (int)strcspn(name.text, "#");
        gs_add(out, " ");
        if (!(gs_projections[p].traits & GS_OUTSIDE_LAYERS))
            gs_add(out, "%s%s.%" PRId64 ".", stack, gs_layers_name(naming), linear->layer);
        gs_add(out, "%.*s", length, name.text);
        if (name.text[length]) gs_add(out, "%" PRId64 "%s", number, name.text + length + 1);
    }
}

static gs_status assign(gs_quantisation *quantisation, gs_naming naming, const gs_model *model,
                        gs_linear *linear, gs_error *err) {
    GS_STRING(names);
    int64_t experts = quantisation->rules.names_experts ? linear->experts : 0;
    for (int64_t expert = 0; expert == 0 || expert < experts; expert++) {
        list_names(model, naming, linear, expert, &names);
        gs_scheme scheme = gs_scheme_of(quantisation, linear, gs_text(&names));
        if (expert > 0 && !gs_is_same_scheme(&scheme, &linear->scheme))
            return gs_fail(err, GS_INVALID,
                           "experts 0 and %" PRId64 " of layer %" PRId64 " are quantised "
                           "differently, so they cannot run as one grouped GEMM" GS_GIVE_DTYPE,
                           expert, linear->layer);
        linear->scheme = scheme;
    }
    if (linear->scheme.is_quantised && quantisation->has_compute_type)
        linear->dtype = (int)quantisation->compute_type;
    return GS_OK;
}

/* Lists also name what is no GEMM, other towers, and the layers for multi-token prediction. */
static bool is_of_no_case(const char *text, const gs_model *model) {
    static const char *const words[] = {
        "norm",        "embed",   "conv",          "bias",   "vis",   "audio",
        "multi_modal", "mm_proj", "patch_",        "mtp",    "nextn", "router",
        "_head",       "gate$",   "indexers_proj", "rotary", NULL};
    const char *layer = strstr(text, "layers.");
    return gs_mentions_any(text, words) || gs_fits_any("*gate", text) ||
           (layer && strtoll(layer + strlen("layers."), NULL, 10) >= model->layers);
}

/* A rule that fits nothing may show that the checkpoint has other names than its family's. */
static gs_status check_unused(const gs_module_rules *rules, const gs_model *model,
                              gs_recording *notes, gs_error *err) {
    const char *example = NULL;
    int64_t count = 0;
    for (const gs_module_rule *rule = rules->list; rule && rule < rules->list + rules->count;
         rule++) {
        if (rule->is_used || is_of_no_case(rule->text, model)) continue;
        if (rule->scheme.is_quantised)
            return gs_fail(
                err, GS_INVALID,
                "it quantises \"%.100s\", which is not one of the model's matrices" GS_GIVE_DTYPE,
                rule->text);
        if (count++ == 0) example = rule->text;
    }
    if (count)
        gs_record_note(notes,
                       "%" PRId64 " of its exceptions name%s no matrix of the cases: \"%.80s\"%s",
                       count, count == 1 ? "s" : "", example, count == 1 ? "" : " and others");
    return GS_OK;
}

gs_status gs_quantise_model(gs_quantisation *quantisation, gs_naming naming, gs_model *model,
                            gs_recording *notes, gs_error *err) {
    /* A config is not trusted. Real ones need a few million. */
    enum { MOST_MATCHES = 50 << 20 };
    double modules = 0;
    GS_EACH_LINEAR(l, model) {
        modules += (double)(quantisation->rules.names_experts ? gs_max(l->experts, 1) : 1);
    }
    if (modules * (double)(quantisation->rules.pattern_count + 32) > MOST_MATCHES)
        return gs_fail(err, GS_INVALID,
                       "it has too many modules and patterns to match" GS_GIVE_DTYPE);
    GS_EACH_LINEAR(l, model) {
        if (l->projection != GS_PROJ_EMBEDDING) GS_TRY(assign(quantisation, naming, model, l, err));
    }
    return check_unused(&quantisation->rules, model, notes, err);
}
