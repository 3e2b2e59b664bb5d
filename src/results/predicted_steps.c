#include "results/predicted_steps.h"

#include "core/keys.h"

#include <math.h>
#include <stdlib.h>

gs_status gs_keep_prediction(gs_predicted_steps *steps, const gs_part *part, const gs_case *problem,
                             const json_t *row, gs_error *err) {
    char name[300];
    double shards = gs_get_number(row, "shards");
    GS_FORMAT(name, "%.150s", part->short_name);
    if (gs_chip_share(part).text[0])
        gs_append(name, sizeof name, " ", "(%s)", gs_chip_share(part).text);
    if (shards > 1)
        gs_append(name, sizeof name, ", ", "%s over %.0f, plus collectives",
                  gs_get_text(row, "shard"), shards);
    if (!steps->texts) steps->texts = json_object();
    double time_us = gs_get_number(row, shards > 1 ? "total_us" : "floor_us");
    const gs_result r = {.problem = *problem,
                         .status = time_us > 0 ? GS_OUTCOME_OK : GS_OUTCOME_SKIPPED,
                         .order = steps->count,
                         .provider = gs_intern(steps->texts, name),
                         .math = gs_intern(steps->texts, gs_get_text(row, "math")),
                         .bound = gs_intern(steps->texts, gs_get_text(row, "bound")),
                         .time_us = time_us,
                         .ci_low_us = NAN,
                         .ci_high_us = NAN};
    if (!r.provider) return gs_out_of_memory(err);
    GS_TRY(GS_RESERVE(steps->rows, steps->capacity, steps->count + 1, err));
    steps->rows[steps->count++] = r;
    return GS_OK;
}

void gs_predicted_steps_free(gs_predicted_steps *steps) {
    free(steps->rows);
    json_decref(steps->texts);
    *steps = (gs_predicted_steps){0};
}
