#include "model/health.h"

#include "base/text.h"
#include "model/row.h"

#include <math.h>

const gs_health_name gs_health_names[] = {
    [GS_ECC_CORRECTED] = {"ecc_corrected", "corrected ECC error"},
    [GS_ECC_UNCORRECTED] = {"ecc_uncorrected", "uncorrectable ECC error"},
    [GS_RETIRED_PAGES] = {"retired_pages", "retired page"},
    [GS_REMAPPED_ROWS] = {"remapped_rows", "remapped row"},
    [GS_XID_ERRORS] = {"xid_errors", "Xid error"}};

gs_health gs_unknown_health(void) {
    return gs_read_health(NULL);
}

bool gs_is_health_known(const gs_health *health) {
    bool is_known = false;
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++)
        is_known |= !isnan(health->counts[i]);
    return is_known;
}

json_t *gs_health_json(const gs_health *health) {
    if (!gs_is_health_known(health)) return json_null();
    json_t *object = json_object();
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++)
        gs_set_count(object, gs_health_names[i].key, health->counts[i]);
    gs_set_count(object, "first_xid", health->first_xid);
    return object;
}

gs_health gs_read_health(const json_t *object) {
    gs_health health = {.first_xid = gs_get_number(object, "first_xid")};
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++)
        health.counts[i] = gs_get_number(object, gs_health_names[i].key);
    return health;
}

bool gs_add_new_errors(gs_string *text, const gs_health *before, const gs_health *after) {
    bool is_fault = false;
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++) {
        double added = after->counts[i] - before->counts[i];
        if (!(added > 0)) continue;
        gs_add_item(text, ", ", "%.0f %s%s", added, gs_health_names[i].noun, added == 1 ? "" : "s");
        if (i == GS_XID_ERRORS) gs_add(text, " (the first is Xid %.0f)", after->first_xid);
        is_fault |= i != GS_ECC_CORRECTED;
    }
    return is_fault;
}

void gs_add_health(gs_string *text, const gs_health *before, const gs_health *after) {
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++) {
        if (isnan(before->counts[i])) continue;
        gs_add_item(text, ", ", "%ss %.0f", gs_health_names[i].noun, before->counts[i]);
        if (isnan(after->counts[i]))
            gs_add(text, " before, unknown after");
        else if (after->counts[i] != before->counts[i])
            gs_add(text, " to %.0f", after->counts[i]);
    }
}
