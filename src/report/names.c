#include "report/names.h"

#include "core/keys.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define ADD(name, ...) gs_append((name).text, sizeof(name).text, ", ", __VA_ARGS__)

gs_name gs_machine_name(const gs_result *r) {
    gs_name name = {""};
    gs_short_text share = gs_chip_share(r->part);
    double threads = gs_get_number(r->settings, "threads");
    double shards = gs_get_number(r->settings, "shards");
    ADD(name, "%.200s", gs_text_or(r->device, "an unnamed device"));
    if (share.text[0]) ADD(name, "%s%s", share.text, shards > 1 ? " each" : "");
    if (threads > 0) ADD(name, "%g thread%s", threads, threads == 1 ? "" : "s");
    if (shards > 1) ADD(name, "%g devices", shards);
    return name;
}

/* Those before HOST change what a figure means, and are named wherever they vary. The rest are
 * named only to tell set-ups apart. */
typedef enum trait {
    MACHINE,
    PROVIDER,
    TIMER,
    CACHE,
    HOST,
    DEVICE_ID,
    SETTINGS,
    LIBRARY,
    DRIVER,
    FILE_NAME,
    TRAITS
} trait;

static gs_name text_of(const gs_result *r, trait which, const json_t *common_settings) {
    const char *const plain[TRAITS] = {
        [PROVIDER] = r->provider, [HOST] = r->host,     [DEVICE_ID] = r->device_id,
        [LIBRARY] = r->library,   [DRIVER] = r->driver, [FILE_NAME] = r->file};
    gs_name name = {""};
    if (which == MACHINE) return gs_machine_name(r);
    if (which == TIMER) ADD(name, "%s timer", gs_text_or(r->timer, "no recorded"));
    if (which == CACHE && r->cache) ADD(name, "%s cache", r->cache);
    if (which == SETTINGS)
        gs_describe_settings(r->settings, common_settings, name.text, sizeof name.text);
    if (plain[which]) ADD(name, "%s", plain[which]);
    return name;
}

static json_t *common_settings_of(const gs_setup *setups, size_t count) {
    json_t *common = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(setups[0].first->settings, key, value) {
        size_t agree = 1;
        while (agree < count &&
               json_equal(value, json_object_get(setups[agree].first->settings, key)))
            agree++;
        if (agree == count) json_object_set(common, key, value);
    }
    return common;
}

static gs_name longer_name(const gs_setup *setup, const gs_name *part) {
    gs_name name = setup->name;
    if (part->text[0]) ADD(name, "%s", part->text);
    return name;
}

static gs_status add_trait(gs_setup *setups, size_t count, trait which, const json_t *common,
                           uint32_t *distinct, gs_error *err) {
    gs_keys parts = {0}, names = {0};
    gs_status status = GS_OK;
    for (gs_setup *s = setups; s < setups + count && status == GS_OK; s++) {
        gs_name part = text_of(s->first, which, common);
        gs_name name = longer_name(s, &part);
        uint32_t id = 0;
        status = gs_add_key(&parts, part.text, strlen(part.text) + 1,
                            which == MACHINE ? &s->machine : &id, err);
        if (status == GS_OK)
            status = gs_add_key(&names, name.text, strlen(name.text) + 1, &id, err);
    }
    bool named = which < HOST ? parts.count > 1 : names.count > *distinct;
    for (gs_setup *s = setups; named && s < setups + count; s++) {
        gs_name part = text_of(s->first, which, common);
        s->name = longer_name(s, &part);
    }
    if (named) *distinct = names.count;
    gs_keys_free(&parts);
    gs_keys_free(&names);
    return status;
}

gs_status gs_name_setups(gs_setup *setups, size_t count, gs_error *err) {
    json_t *common = common_settings_of(setups, count);
    uint32_t distinct = 1;
    gs_status status = GS_OK;
    for (trait which = 0; which < TRAITS && status == GS_OK; which++)
        status = add_trait(setups, count, which, common, &distinct, err);
    json_decref(common);
    for (size_t i = 0; i < count && count > 1; i++) {
        gs_name bare = setups[i].name;
        GS_FORMAT(setups[i].name.text, "S%zu%s%s", i + 1, bare.text[0] ? " " : "", bare.text);
    }
    return status;
}

gs_name gs_arithmetic_name(const gs_result *r) {
    gs_name name;
    bool other = gs_has_other_math(r);
    GS_FORMAT(name.text, "%s%s%.40s", gs_case_types_text(&r->problem).text, other ? " as " : "",
              other ? r->math : "");
    return name;
}

gs_name gs_case_name(const gs_result *r) {
    gs_name name;
    GS_FORMAT(name.text, "%s %s", gs_arithmetic_name(r).text, gs_shape_text(&r->problem).text);
    return name;
}

gs_short_text gs_curve_name(gs_span curve) {
    const gs_case *c = &curve.rows[0]->problem;
    gs_short_text name = {"cubes"};
    if (!gs_is_of_cubes(curve)) GS_FORMAT(name.text, "N=%" PRId64 " K=%" PRId64, c->n, c->k);
    if (c->layout != GS_NN)
        gs_append(name.text, sizeof name.text, " ", "%s", gs_layout_name(c->layout));
    if (c->batch > 1) gs_append(name.text, sizeof name.text, " ", "batch %" PRId64, c->batch);
    return name;
}

gs_name gs_where(const gs_study *study, const gs_result *r) {
    gs_name name = {""};
    if (study->setup_count > 1) GS_FORMAT(name.text, " (%.380s)", gs_setup_of(study, r)->name.text);
    return name;
}

gs_details gs_details_of(const gs_study *study, const gs_result *r) {
    gs_details d;
    GS_FORMAT(d.text, "%s%s: %s µs", gs_case_name(r).text, gs_where(study, r).text,
              gs_figure(r->time_us).text);
    if (!isnan(gs_spread_of(r)))
        gs_append(d.text, sizeof d.text, " ", "(%s to %s)", gs_figure(r->ci_low_us).text,
                  gs_figure(r->ci_high_us).text);
    if (r->tflops > 0) ADD(d, "%s TFLOPS", gs_figure(r->tflops).text);
    if (r->mfu_percent > 0) ADD(d, "MFU %s", gs_percent(r->mfu_percent).text);
    if (r->gbps > 0) ADD(d, "%s GB/s", gs_figure(r->gbps).text);
    if (r->bound) ADD(d, "%s-bound", r->bound);
    if (r->kernel) ADD(d, "kernel %.100s", r->kernel);
    if (r->problem.label) ADD(d, "%.200s", r->problem.label);
    return d;
}
