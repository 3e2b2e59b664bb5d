#include "fleet/tasks.h"

#include "fleet/stages.h"
#include "results/likeness.h"

#include <stdlib.h>
#include <string.h>

static const char *name_of(gs_fleet *fleet, const gs_case *c, gs_test test) {
    char name[256];
    GS_FORMAT(name, "%s", c->op == GS_OP_EMPTY ? "" : gs_case_types_text(c).text);
    /* Each device finds a shape of its own. */
    gs_append(name, sizeof name, " ", "%s",
              test == GS_TEST_PEAK ? gs_layout_name(c->layout) : gs_shape_text(c).text);
    if (c->fast_accum && !strstr(name, "fast")) gs_append(name, sizeof name, ", ", "fast sums");
    return gs_fleet_text(fleet, "%s", name);
}

static const char *method_of(gs_fleet *fleet, const json_t *identity, json_t *settings) {
    char method[1024], described[800];
    GS_FORMAT(method, "%s", gs_get_text(identity, "provider"));
    static const char *const keys[] = {"timer", "cache"};
    for (size_t i = 0; i < GS_COUNT(keys); i++)
        if (gs_get_text(identity, keys[i])[0])
            gs_append(method, sizeof method, ", ", "%s %s", gs_get_text(identity, keys[i]),
                      keys[i]);
    gs_describe_settings(settings, NULL, described, sizeof described);
    if (described[0]) gs_append(method, sizeof method, ", ", "%s", described);
    return gs_text_or(gs_fleet_text(fleet, "%s", method), "an unknown method");
}

/* The identity as it is once read, since other tools rewrite numbers and reorder keys. */
static char *key_of(const json_t *identity, const gs_case *c, gs_test test, json_t *settings) {
    json_int_t shaped = test != GS_TEST_PEAK;
    json_t *list = json_pack("[iiiiiiiiiIIIIsssO]", test, c->op, c->dtype, c->b_dtype, c->out_dtype,
                             c->scaling, c->layout, c->fast_accum, c->renormalize, shaped * c->m,
                             shaped * c->n, shaped * c->k, (json_int_t)c->batch,
                             gs_get_text(identity, "provider"), gs_get_text(identity, "timer"),
                             gs_get_text(identity, "cache"), settings);
    char *key = json_dumps(list, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(list);
    return key;
}

static gs_status add_task(gs_fleet *fleet, gs_task task, gs_error *err) {
    GS_TRY(gs_reserve(&fleet->tasks, &fleet->task_capacity, fleet->task_count + 1,
                      sizeof(gs_task *), err));
    gs_task *kept = malloc(sizeof *kept);
    if (!kept) return gs_out_of_memory(err);
    *kept = task;
    fleet->tasks[fleet->task_count++] = kept;
    return GS_OK;
}

static gs_status look_up(gs_fleet *fleet, gs_task_index *index, const json_t *identity,
                         gs_test test, gs_error *err) {
    gs_case c;
    GS_TRY(gs_read_case(fleet->texts, identity, &c, err));
    json_t *settings = gs_method_settings(identity);
    json_object_del(settings, gs_test_names[test]);
    char *key = key_of(identity, &c, test, settings);
    uint32_t id = 0;
    gs_status status =
        key ? gs_add_key(&index->names, key, strlen(key), &id, err) : gs_out_of_memory(err);
    if (status == GS_OK && id == fleet->task_count)
        status = add_task(fleet,
                          (gs_task){.test = test,
                                    .number = id,
                                    .op = c.op,
                                    .dtype = c.dtype,
                                    .name = name_of(fleet, &c, test),
                                    .method = method_of(fleet, identity, settings),
                                    .operations = (double)gs_case_operations(&c)},
                          err);
    if (status == GS_OK) index->last = fleet->tasks[id];
    free(key);
    json_decref(settings);
    return status;
}

static bool has_identity(const json_t *row, json_t *identity) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(identity, key, value) {
        const json_t *own = json_object_get(row, key);
        if (own ? !json_equal(own, value) : !json_is_null(value)) return false;
    }
    return true;
}

gs_status gs_find_task(gs_fleet *fleet, gs_task_index *index, const json_t *row, gs_test test,
                       const gs_task **task, gs_error *err) {
    if (!index->last || index->last->test != test || !has_identity(row, index->identity)) {
        json_decref(index->identity);
        index->identity = gs_row_identity(row);
        index->last = NULL;
        GS_TRY(look_up(fleet, index, index->identity, test, err));
    }
    *task = index->last;
    return GS_OK;
}

void gs_task_index_free(gs_task_index *index) {
    gs_keys_free(&index->names);
    json_decref(index->identity);
}
