/* How a checkpoint is quantised, as its config and the files beside it say. */
#pragma once

#include "formats/workload/models/module_rules.h"

/* Starts zeroed, which is a checkpoint that is not quantised. */
typedef struct gs_quantisation {
    gs_module_rules rules;
    gs_scheme usual, of_experts; /* For the modules that no rule fits. */
    bool has_compute_type;       /* The scheme has a type of its own for the activations. */
    gs_dtype compute_type;
    const char *replayed_as; /* For the step's name, where the cases stand in for another type. */
} gs_quantisation;

/* The config's dtype, or GS_UNSPECIFIED. */
gs_status gs_read_plain_type(json_t *config, int *dtype, gs_error *err);

/* file is the path of config. Call gs_module_rules_free on the rules whatever the status. */
gs_status gs_read_quantisation(const char *file, json_t *config, gs_quantisation *out,
                               gs_recording *notes, gs_error *err);

/* The scheme of a matrix whose module goes by any of these names, which are between spaces. */
gs_scheme gs_scheme_of(gs_quantisation *quantisation, const gs_linear *linear, const char *names);

/* Gives each matrix of a model from a config its scheme. */
gs_status gs_quantise_model(gs_quantisation *quantisation, gs_naming naming, gs_model *model,
                            gs_recording *notes, gs_error *err);

/* The pattern to which the model's weights are pruned, such as "2:4", or NULL. It points into
 * config. */
const char *gs_model_sparsity(json_t *config);
