/* Reads a result file into a collection. Also follows its soaks, tells its cards apart, and checks
 * that it is whole. */
#include "results/collection.h"
#include "results/output.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_of_kind(const json_t *row, const char *kind) {
    return strcmp(GS_GET(row, kind), kind) == 0;
}

static gs_status check_header(const json_t *present, gs_error *err) {
    static const char *const old[] = {"dtype", "m", "n", "k", "time_us", "device"};
    static const char *const ours[] = {"schema",  "status",    "provider", "math",  "timer",
                                       "cache",   "settings",  "op",       "batch", "layout",
                                       "b_dtype", "out_dtype", "scaling"};
    if (json_object_get(present, "kind") && !json_object_get(present, "time_us"))
        return gs_fail(err, GS_INVALID, "these are predictions, not measurements");
    for (size_t i = 0; i < GS_COUNT(old); i++)
        if (!json_object_get(present, old[i]))
            return gs_fail(err, GS_INVALID, "expected a column `%s`", old[i]);
    /* With only some of our columns, rows that differ would be taken for the same. */
    for (size_t i = 0; i < GS_COUNT(ours); i++)
        for (size_t j = 0; j < GS_COUNT(ours); j++)
            if (json_object_get(present, ours[i]) && !json_object_get(present, ours[j]))
                return gs_fail(err, GS_INVALID, "expected a column `%s`, as there is one `%s`",
                               ours[j], ours[i]);
    return GS_OK;
}

static gs_status check_row(const json_t *row, gs_error *err) {
    if (is_of_kind(row, "prediction"))
        return gs_fail(err, GS_INVALID, "this is a prediction, not a measurement");
    if (is_of_kind(row, "fleet"))
        return gs_fail(err, GS_INVALID, "this is a verdict of `fleet`, not a measurement");
    bool ours = json_object_get(row, "schema") || json_object_get(row, "status") ||
                json_object_get(row, "provider");
    if (!ours && !json_object_get(row, "device"))
        return gs_fail(err, GS_INVALID, "expected a result, with a `device`");
    return ours ? gs_check_result(row, err) : GS_OK;
}

typedef struct loading {
    gs_collection *all;
    const char *path;
    gs_file_end end;
    bool has_results;
    int64_t odd_rates, first_odd_line;
    json_t *soaks; /* By run and device: the soak's most informative row. */
} loading;

static gs_status collect(loading *l, json_t *row, gs_error *err) {
    GS_TRY(gs_collect_row(l->all, row, err));
    l->all->rows[l->all->count - 1].file = l->path;
    return GS_OK;
}

static bool is_wrong(const json_t *row) {
    return strcmp(GS_GET(row, status), "wrong") == 0;
}

static int weight_in_soak(const json_t *row) {
    return 2 * is_wrong(row) + is_of_kind(row, "summary");
}

static void follow_soak(loading *l, json_t *row) {
    char key[512];
    GS_FORMAT(key, "%s %s %s", GS_GET(row, run_id), GS_GET(row, device_id), GS_GET(row, host));
    const json_t *kept = json_object_get(l->soaks, key);
    if (!kept || weight_in_soak(row) > weight_in_soak(kept))
        json_object_set_nocheck(l->soaks, key, row);
}

/* Without this, a device that was killed under load would not be seen at all. */
static gs_status keep_soaks_without_summary(loading *l, gs_error *err) {
    const char *key = NULL;
    json_t *row = NULL;
    json_object_foreach(l->soaks, key, row) {
        if (is_of_kind(row, "summary")) continue;
        if (!is_wrong(row)) {
            GS_SET(row, status, "failed");
            GS_SET(row, reason, "the soak has no summary, so it was killed or still runs");
        }
        GS_TRY(collect(l, row, err));
    }
    return GS_OK;
}

/* Allows for a figure that a spreadsheet has rounded. */
static bool disagree(double stated, double worked_out) {
    for (int scale = 1; scale <= 1000; scale *= 10)
        if (round(worked_out * scale) / scale == stated) return false;
    return fabs(stated - worked_out) > 0.01 * worked_out;
}

/* A line that was cut within its last cell still reads, but its figures no longer agree. */
static bool was_cut(const loading *l, const json_t *row, const gs_result *r) {
    double mfu_percent = GS_GET(row, mfu_percent), tflops = GS_GET(row, tflops);
    if (!l->end.needs_newline || !l->end.is_csv) return false;
    if (l->odd_rates == 0 && disagree(tflops, r->tflops)) return true;
    return r->legacy && mfu_percent > 0 && !(r->peak_tflops > 20 * tflops / mfu_percent);
}

static gs_status take_row(void *context, json_t *row, gs_error *err) {
    loading *l = context;
    l->has_results = true;
    if (is_of_kind(row, "interval") || is_of_kind(row, "summary")) follow_soak(l, row);
    if (is_of_kind(row, "interval")) return GS_OK;
    GS_TRY(collect(l, row, err));
    const gs_result *r = &l->all->rows[l->all->count - 1];
    if (was_cut(l, row, r)) {
        l->end.torn_line = l->end.line;
        l->all->count--;
    } else if (disagree(GS_GET(row, tflops), r->tflops) && l->odd_rates++ == 0) {
        l->first_odd_line = l->end.line;
    }
    return GS_OK;
}

typedef struct place {
    char text[512];
} place;

static place place_of(const gs_result *r) {
    place p;
    GS_FORMAT(p.text, "%s %s", r->device_id, r->host ? r->host : "");
    return p;
}

/* Ranks that each see one GPU all call it cuda:0. Across files, a new UUID is only another card in
 * the same place. */
static void find_shared_ids(gs_collection *all, size_t first) {
    json_t *cards = json_object();
    if (!all->shared_ids) all->shared_ids = json_object();
    for (size_t i = first; i < all->count; i++) {
        const gs_result *r = &all->rows[i];
        if (!r->device_id || !r->device_uuid) continue;
        place p = place_of(r);
        const char *card = gs_get_text(cards, p.text);
        if (!card[0])
            json_object_set_new_nocheck(cards, p.text, json_string_nocheck(r->device_uuid));
        else if (strcmp(card, r->device_uuid) != 0)
            json_object_set_new_nocheck(all->shared_ids, p.text, json_null());
    }
    json_decref(cards);
}

static void tell_cards_apart(gs_collection *all) {
    if (json_object_size(all->shared_ids) == 0) return;
    for (gs_result *r = all->rows; r < all->rows + all->count; r++) {
        if (!r->device_id || !r->device_uuid || !json_object_get(all->shared_ids, place_of(r).text))
            continue;
        char id[256];
        GS_FORMAT(id, "%s %s", r->device_id, r->device_uuid);
        r->device_id = gs_intern(all->texts, id);
    }
}

gs_status gs_collect_file(gs_collection *all, const char *path, gs_warn_fn *warn, gs_error *err) {
    static const gs_file_kind kind = {"results from gemmscope or the Python tool, as JSONL or CSV",
                                      gs_find_read_back_column, check_header, check_row, false};
    size_t before = all->count;
    loading l = {.all = all, .path = path, .soaks = json_object()};
    gs_status status = gs_read_rows(path, &kind, take_row, &l, &l.end, err);
    if (status == GS_INVALID && !l.has_results && !l.end.columns)
        gs_append(err->text, sizeof err->text, "; ",
                  "it is no result file. If it lists shapes, `gemmscope run FILE --output "
                  "rows.jsonl` measures them");
    if (status == GS_OK && (status = keep_soaks_without_summary(&l, err)) != GS_OK)
        gs_add_context(err, "%.200s", path);
    json_decref(l.soaks);
    json_decref(l.end.columns);
    GS_TRY(status);
    find_shared_ids(all, before);
    tell_cards_apart(all);
    if (l.end.torn_line)
        warn("%s: line %" PRId64 " is torn, and is left out", path, l.end.torn_line);
    if (l.odd_rates)
        warn("%s: in %" PRId64 " row%s, from line %" PRId64 ", `tflops` does not follow from the "
             "shape and `time_us`; rates are worked out from those",
             path, l.odd_rates, gs_plural(l.odd_rates), l.first_odd_line);
    return all->count > before ? GS_OK : gs_fail(err, GS_INVALID, "%.300s: it has no rows", path);
}
