#include "fleet/rows.h"

#include "fleet/words.h"

#include <math.h>

static void set_count(json_t *row, const char *key, double count) {
    json_object_set_new(row, key, isnan(count) ? json_null() : json_integer((json_int_t)count));
}

json_t *gs_unit_row(const gs_fleet *fleet, const gs_unit *m) {
    const gs_attempt *t = m->shown;
    json_t *row = json_object();
    gs_set_text(row, "host", m->host);
    gs_set_text(row, "device_id", m->device_id);
    gs_set_text(row, "verdict", gs_ruling_names[m->ruling]);
    gs_set_number(row, "ratio", gs_ratio_of(t));
    gs_set_number(row, "tflops", gs_unit_tflops(m));
    gs_set_number(row, "fleet_tflops", gs_unit_reference(m));
    set_count(row, "peers", t ? (double)t->peers->devices - 1 : NAN);
    gs_set_text(row, "reason", m->reason);
    gs_set_text(row, "differences", m->differences);
    gs_set_text(row, "note", m->note);
    gs_set_text(row, "device", m->model);
    gs_set_text(row, "device_uuid", m->uuid);
    set_count(row, "rank", m->rank);
    gs_set_text(row, "test", t ? gs_test_names[t->task->test] : NULL);
    gs_set_text(row, "case", t ? t->task->name : NULL);
    gs_set_text(row, "method", t ? t->task->method : NULL);
    gs_set_number(row, "duration_s", t ? t->duration_s : NAN);
    set_count(row, "tests", (double)m->rated);
    gs_set_number(row, "worst_ratio", t ? m->worst_ratio : NAN);
    gs_set_number(row, "threshold_percent", 100 * fleet->terms.threshold);
    gs_set_number(row, "min_tflops", fleet->terms.min_tflops > 0 ? fleet->terms.min_tflops : NAN);
    gs_set_text(row, "file", m->file);
    gs_set_text(row, "kind", "fleet");
    return row;
}
