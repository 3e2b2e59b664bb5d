/* What a report calls its set-ups, cases and curves. */
#include "report/report_model.h"

#include "base/intern_table.h"

#include <inttypes.h>
#include <math.h>

static void add_device(gs_string *name, const gs_result *r) {
    gs_short_text share = gs_chip_share(r->spec);
    gs_add_item(name, ", ", "%s", gs_text_or(r->device, "an unnamed device"));
    if (share.text[0])
        gs_add(name, ", %s%s", share.text, gs_get_number(r->settings, "shards") > 1 ? " each" : "");
}

static void add_size(gs_string *name, const gs_result *r) {
    double threads = gs_get_number(r->settings, "threads");
    double shards = gs_get_number(r->settings, "shards");
    if (threads > 0) gs_add_item(name, ", ", "%g thread%s", threads, threads == 1 ? "" : "s");
    if (shards > 1) gs_add_item(name, ", ", "%g devices", shards);
}

/* What set-ups can differ in. The traits before HOST change what a figure means, so they are named
 * whenever they vary. The rest are named only where that tells set-ups apart. */
typedef enum trait {
    DEVICE,
    PROVIDER,
    SIZE, /* Its threads, or its devices. */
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

/* What all the set-ups have in common, which their names leave out. */
typedef struct common_traits {
    json_t *settings;
    bool has_folder; /* Their files are in one folder. */
} common_traits;

/* Adds the set-up's value of the trait, if it has one, to a list. */
static void add_trait_text(gs_string *list, const gs_setup *setup, trait which,
                           const common_traits *common) {
    const gs_result *r = setup->first;
    GS_STRING(settings);
    if (which == SETTINGS) gs_add_settings(&settings, r->settings, common->settings);
    const char *const plain[TRAITS] = {[PROVIDER] = r->contender,
                                       [HOST] = r->host,
                                       [DEVICE_ID] = r->device_id,
                                       [SETTINGS] = gs_text(&settings),
                                       [LIBRARY] = r->library,
                                       [DRIVER] = r->driver,
                                       [FILE_NAME] =
                                           common->has_folder ? basename(r->file) : r->file};
    if (which == DEVICE) add_device(list, r);
    if (which == SIZE) add_size(list, r);
    if (which == TIMER) gs_add_item(list, ", ", "%s timer", gs_text_or(r->timer, "no recorded"));
    if (which == CACHE && r->cache) gs_add_item(list, ", ", "%s cache", r->cache);
    if (plain[which] && plain[which][0]) gs_add_item(list, ", ", "%s", plain[which]);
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

static bool share_a_folder(const gs_setup *setups, size_t count) {
    const char *first = setups[0].first->file;
    for (const gs_setup *s = setups; s < setups + count; s++) {
        const char *file = s->first->file;
        if (!file || !first) return false;
        size_t length = (size_t)(basename(file) - file);
        if (length != (size_t)(basename(first) - first) || strncmp(file, first, length) != 0)
            return false;
    }
    return true;
}

/* Adds the trait to every set-up's name, if it is worth naming. *distinct counts the names. */
static void add_trait(gs_setup *setups, size_t count, trait which, const common_traits *common,
                      uint32_t *distinct) {
    gs_intern_table parts = {0}, names = {0};
    bool has_handicap = false; /* A handicap is named even if all the set-ups share it. */
    for (gs_setup *s = setups; s < setups + count; s++) {
        has_handicap |= which == PROVIDER && s->first->handicap;
        GS_STRING(part);
        GS_STRING(name);
        add_trait_text(&part, s, which, common);
        gs_add(&name, "%s", gs_text(&s->name));
        add_trait_text(&name, s, which, common);
        gs_add_key(&parts, gs_text(&part), part.length);
        gs_add_key(&names, gs_text(&name), name.length);
    }
    bool named = has_handicap || (which < HOST ? parts.count > 1 : names.count > *distinct);
    for (gs_setup *s = setups; named && s < setups + count; s++)
        add_trait_text(&s->name, s, which, common);
    if (named) *distinct = names.count;
    gs_intern_table_free(&parts);
    gs_intern_table_free(&names);
}

static void finish_names(gs_setup *setup, bool is_alone) {
    const gs_result *r = setup->first;
    if (setup->name.length == 0)
        gs_add(&setup->name, "%s", gs_text_or(r->contender, gs_text(&setup->machine_name)));
    gs_add(&setup->title, "%s", gs_text(is_alone ? &setup->machine_name : &setup->name));
    if (is_alone && r->handicap) gs_add_item(&setup->title, ", ", "%s", r->contender);
    if (!is_alone || r->handicap) gs_add(&setup->suffix, " (%s)", gs_text(&setup->name));
}

void gs_name_setups(gs_setup *setups, size_t count) {
    const common_traits common = {common_settings_of(setups, count), share_a_folder(setups, count)};
    gs_intern_table machines = {0};
    uint32_t distinct = 1;
    for (gs_setup *s = setups; s < setups + count; s++) {
        add_device(&s->machine_name, s->first);
        add_size(&s->machine_name, s->first);
        s->machine = gs_add_key(&machines, gs_text(&s->machine_name), s->machine_name.length);
    }
    for (trait which = 0; which < TRAITS; which++)
        add_trait(setups, count, which, &common, &distinct);
    json_decref(common.settings);
    gs_intern_table_free(&machines);
    for (size_t i = 0; i < count; i++)
        finish_names(&setups[i], count == 1);
}

static gs_case_text with_math(gs_short_text types, const gs_result *r) {
    gs_case_text name;
    bool other = gs_has_other_math(r);
    /* "packed as int8" would read as a way of storing B. */
    const char *joint = r->problem.packed ? ", multiplied as " : " as ";
    GS_FORMAT(name.text, "%s%s%.40s", types.text, other ? joint : "", other ? r->math : "");
    return name;
}

gs_case_text gs_arithmetic_name(const gs_result *r) {
    return with_math(gs_case_types_text(&r->problem), r);
}

gs_case_text gs_series_name(const gs_result *r) {
    return with_math(gs_series_types_text(&r->problem), r);
}

gs_case_text gs_shape_as_run(const gs_result *r) {
    gs_case_text name;
    gs_short_text fallbacks = gs_fallbacks_text(r);
    GS_FORMAT(name.text, "%s", gs_shape_text(&r->problem).text);
    if (fallbacks.text[0]) gs_append(name.text, sizeof name.text, " ", "(%s)", fallbacks.text);
    return name;
}

gs_case_text gs_case_name(const gs_result *r) {
    gs_case_text name;
    GS_FORMAT(name.text, "%s %s", gs_arithmetic_name(r).text, gs_shape_as_run(r).text);
    return name;
}

gs_short_text gs_curve_details(const gs_case *c) {
    gs_case rest = *c;
    gs_short_text details = {""};
    /* The rows of a transposed A grow with M, and lda with them. */
    if (c->layout & 2 && c->padding[GS_A]) {
        GS_FORMAT(details.text, "lda M+%" PRId64, c->padding[GS_A]);
        rest.padding[GS_A] = 0;
    }
    gs_append_shape_details(&rest, &details);
    return details;
}

gs_short_text gs_curve_name(gs_result_list curve) {
    const gs_case *c = &curve.rows[0]->problem;
    gs_short_text name = {"cubes"};
    if (!gs_is_of_cubes(curve)) GS_FORMAT(name.text, "N=%" PRId64 " K=%" PRId64, c->n, c->k);
    if (c->layout != GS_NN)
        gs_append(name.text, sizeof name.text, " ", "%s", gs_layout_name(c->layout));
    gs_short_text details = gs_curve_details(c);
    if (details.text[0]) gs_append(name.text, sizeof name.text, " ", "%s", details.text);
    return name;
}

void gs_add_tooltip(gs_string *text, const gs_report_model *model, const gs_result *r) {
    gs_add(text, "%s%s: %s µs", gs_case_name(r).text, gs_setup_suffix(model, r),
           gs_figure(r->time_us).text);
    if (!isnan(gs_spread_of(r)))
        gs_add(text, " (%s to %s)", gs_figure(r->ci_low_us).text, gs_figure(r->ci_high_us).text);
    if (r->tflops > 0) gs_add(text, ", %s TFLOPS", gs_figure(r->tflops).text);
    if (r->mfu_percent > 0) gs_add(text, ", MFU %s", gs_percent(r->mfu_percent).text);
    if (r->gbps > 0) gs_add(text, ", %s GB/s", gs_figure(r->gbps).text);
    if (r->bound) gs_add(text, ", %s-bound", r->bound);
    if (r->problem.op == GS_OP_GROUPED_GEMM)
        gs_add(text, ", %" PRId64 " of the groups hit", gs_case_groups_hit(&r->problem));
    if (r->kernel) gs_add(text, ", kernel %s", r->kernel);
    if (r->problem.label) gs_add(text, ", %s", r->problem.label);
}
