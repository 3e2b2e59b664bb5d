#include "formats/config/config.h"

#include "formats/config/profile_json.h"
#include "formats/config/sweep.h"
#include "formats/config/values.h"
#include "model/row.h"

#include <stdlib.h>

/* Counts the cases into total, and if out is not NULL makes them too. */
static gs_status walk_entries(json_t *entries, const gs_overrides *overrides, json_t *unknown,
                              double *total, gs_sweep *out, gs_error *err) {
    *total = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        gs_sweep_axes axes;
        gs_status status = gs_read_axes(json_array_get(entries, i), overrides, unknown, &axes, err);
        if (status == GS_OK && out) status = gs_expand_axes(&axes, out, err);
        if (status != GS_OK && unknown) gs_add_context(err, "cases[%zu]", i);
        GS_TRY(status);
        *total += gs_count_cases(&axes);
    }
    return GS_OK;
}

/* unknown is NULL for entries that we made ourselves. */
static gs_status read_entries(json_t *entries, const gs_overrides *overrides, json_t *unknown,
                              gs_sweep *out, gs_error *err) {
    /* Counted first, so that too large a sweep is refused before it takes time or memory. */
    double total = 0;
    GS_TRY(walk_entries(entries, overrides, unknown, &total, NULL, err));
    if (total > GS_MAX_CASES)
        return gs_fail(err, GS_INVALID, "the sweep has %.0f cases, and the limit is %d", total,
                       GS_MAX_CASES);
    out->cases = gs_allocate((size_t)total + 1, sizeof *out->cases);
    out->labels = json_array();
    return walk_entries(entries, overrides, unknown, &total, out, err);
}

/* Finds the members of object that names lists, in any letter case. */
static gs_status find_members(json_t *object, const char *const *names, size_t count,
                              json_t **members, json_t *unknown, gs_error *err) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value) {
        char name[96];
        GS_FORMAT(name, "%s", key);
        int index = gs_find_name(gs_trim(name), names, count);
        if (index >= 0 && members[index])
            return gs_fail(err, GS_INVALID, "\"%s\" is given twice", names[index]);
        if (index >= 0)
            members[index] = value;
        else if (!gs_is_ignored_key(key))
            json_object_set_new_nocheck(unknown, name, json_null());
    }
    return GS_OK;
}

static gs_status read_settings(json_t *settings, json_t *unknown, gs_sweep *out, gs_error *err) {
    static const char *const names[] = {"warmup_iter", "prof_iter", "cache"};
    int64_t *const counts[] = {&out->warmup, &out->prof_iter};
    const int64_t least[] = {0, 1};
    json_t *members[GS_COUNT(names)] = {NULL};
    if (!json_is_object(settings)) return gs_unexpected(settings, "an object", err);
    GS_TRY(find_members(settings, names, GS_COUNT(names), members, unknown, err));
    const json_t *cache = members[GS_COUNT(counts)];
    if (json_is_string(cache))
        out->cache = gs_find_name(json_string_value(cache), gs_cache_names, GS_CACHE_COUNT);
    if (cache && !json_is_null(cache) && out->cache < 0)
        return gs_unexpected(cache, "a \"cache\" of cold, warm or weights", err);
    for (size_t i = 0; i < GS_COUNT(counts); i++) {
        if (!members[i] || json_is_null(members[i]) ||
            gs_read_integer(members[i], least[i], GS_MAX_ITERATIONS, counts[i], err) == GS_OK)
            continue;
        gs_add_context(err, "\"%s\"", names[i]);
        return GS_INVALID;
    }
    return GS_OK;
}

static gs_status read_root(json_t *root, const gs_overrides *overrides, json_t *unknown,
                           gs_sweep *out, gs_error *err) {
    static const char *const names[] = {"cases", "benchmark_settings", "model_weights",
                                        "recording"};
    json_t *members[GS_COUNT(names)] = {NULL};
    if (!json_is_object(root)) return gs_unexpected(root, "an object with \"cases\"", err);
    GS_TRY(find_members(root, names, GS_COUNT(names), members, unknown, err));
    if (members[1] && !json_is_null(members[1]) &&
        read_settings(members[1], unknown, out, err) != GS_OK) {
        gs_add_context(err, "%s", names[1]);
        return GS_INVALID;
    }
    if (members[2] && gs_read_weights(members[2], &out->weights, err) != GS_OK) {
        gs_add_context(err, "%s", names[2]);
        return GS_INVALID;
    }
    if (members[3] && gs_read_profile_json(members[3], &out->profile, err) != GS_OK) {
        gs_add_context(err, "%s", names[3]);
        return GS_INVALID;
    }
    if (!members[0])
        return gs_fail(err, GS_INVALID,
                       "no GEMM found: expected \"cases\", a list of at least one object, or else "
                       "a model's config.json or a PyTorch or XLA profile");
    if (json_array_size(members[0]) == 0)
        return gs_fail(err, GS_INVALID, "expected \"cases\", a list of at least one object");
    return read_entries(members[0], overrides, unknown, out, err);
}

static void report_unknown(const char *path, json_t *unknown, gs_warn_fn *warn) {
    enum { MOST_NAMED = 20 };
    size_t named = 0;
    const char *key = NULL;
    json_t *unused = NULL;
    json_object_foreach(unknown, key, unused) {
        if (named++ < MOST_NAMED) warn("%s: unknown key \"%s\" is ignored", path, key);
    }
    if (named > MOST_NAMED) warn("%s: so are %zu more", path, named - MOST_NAMED);
}

gs_status gs_read_config(const char *path, const gs_overrides *overrides, gs_warn_fn *warn,
                         gs_sweep *out, gs_error *err) {
    *out = gs_empty_sweep();
    json_t *root = NULL;
    json_t *unknown = json_object();
    gs_status status = gs_read_json_file(path, &root, err);
    if (status == GS_OK) status = read_root(root, overrides, unknown, out, err);
    /* After an error too: a misspelt key is often its cause. */
    report_unknown(path, unknown, warn);
    if (status != GS_OK) gs_add_context(err, "%.200s", path);
    json_decref(unknown);
    json_decref(root);
    return status;
}

/* Takes over entries. */
static gs_status sweep_of_entries(json_t *entries, const gs_overrides *overrides, gs_sweep *out,
                                  gs_error *err) {
    *out = gs_empty_sweep();
    gs_status status = read_entries(entries, overrides, NULL, out, err);
    json_decref(entries);
    return status;
}

gs_status gs_sweep_of_shapes(json_t *shapes, const gs_overrides *overrides, gs_sweep *out,
                             gs_error *err) {
    return sweep_of_entries(json_pack("[{s:s, s:O}]", "dtype", "float32", "M.N.K", shapes),
                            overrides, out, err);
}

gs_status gs_default_sweep(gs_op op, const gs_overrides *overrides, gs_sweep *out, gs_error *err) {
    return sweep_of_entries(json_pack("[o]", json_loads(gs_ops[op].default_sizes, 0, NULL)),
                            overrides, out, err);
}

gs_status gs_quick_sweep(int64_t size, const gs_overrides *overrides, gs_sweep *out,
                         gs_error *err) {
    json_t *shapes = json_array();
    const json_int_t cubes[] = {size / 8, size / 2, size};
    const json_int_t tokens[] = {1, 16, 128};
    for (size_t i = 0; i < GS_COUNT(cubes); i++)
        json_array_append_new(shapes, json_pack("[III]", cubes[i], cubes[i], cubes[i]));
    for (size_t i = 0; i < GS_COUNT(tokens); i++)
        json_array_append_new(shapes, json_pack("[III]", tokens[i], 2 * cubes[2], 2 * cubes[2]));
    json_t *types = json_pack("[sss]", "float32", "bfloat16", "int8");
    json_t *entries = json_pack("[{s:o, s:o}]", "dtype", types, "M.N.K", shapes);
    gs_status status = sweep_of_entries(json_incref(entries), overrides, out, err);
    /* Flags such as --b-dtype int4 and --activation gelu rule out an A in int8. */
    if (status != GS_OK) {
        gs_sweep_free(out);
        json_array_remove(types, 2);
        status = sweep_of_entries(json_incref(entries), overrides, out, err);
    }
    json_decref(entries);
    return status;
}

gs_status gs_calibration_sweep(int64_t size, const gs_overrides *overrides, gs_sweep *out,
                               gs_error *err) {
    /* M is as it stands, and N and K are in sixteenths of twice the size. Each range of M has a
     * small B, a short K, a narrow N and a large B. That tells the launch, the bandwidth and the
     * peak apart, and shows how one turns into the next. */
    /* clang-format off */
    static const int64_t shapes[][3] = {
        {1, 1, 1},    {2, 11, 2},   {3, 3, 9},    {1, 16, 8},
        {6, 2, 3},    {4, 9, 1},    {8, 2, 13},   {5, 7, 11},
        {16, 3, 2},   {12, 13, 3},  {24, 1, 7},   {16, 6, 16},
        {48, 2, 1},   {32, 16, 2},  {64, 3, 11},  {40, 9, 7},
        {200, 1, 2},  {100, 12, 1}, {256, 2, 8},  {128, 11, 6},
        {512, 3, 3},  {2048, 5, 1}, {1024, 1, 10}, {1536, 8, 8},
    };
    /* clang-format on */
    enum { LARGEST_BLOCK = 256 }; /* Of a GGUF type. */
    int64_t unit = gs_round_up(2 * size / 16, LARGEST_BLOCK);
    json_t *list = json_array();
    for (size_t i = 0; i < GS_COUNT(shapes); i++)
        json_array_append_new(list, json_pack("[III]", (json_int_t)shapes[i][0],
                                              (json_int_t)shapes[i][1] * unit,
                                              (json_int_t)shapes[i][2] * unit));
    return sweep_of_entries(json_pack("[{s:[ss], s:s, s:o}]", "dtype", "float32", "bfloat16",
                                      "layout", "NT", "M.N.K", list),
                            overrides, out, err);
}

/* Defaults are left out, so that they follow a later --dtype. */
static json_t *entry_of(const gs_case *c) {
    json_t *entry = json_object();
    if (c->label) json_object_set_new(entry, "label", json_string(c->label));
    if (c->op != GS_OP_GEMM) gs_set_text(entry, "op", gs_ops[c->op].name);
    json_object_set_new(entry, gs_ops[c->op].size_keys,
                        json_pack("[III]", (json_int_t)c->m, (json_int_t)c->n, (json_int_t)c->k));
    for (gs_axis field = GS_AXIS_K + 1; field < GS_AXES; field++) {
        const gs_axis_info *axis = &gs_case_axes[field];
        if (!axis->role || !(axis->ops >> c->op & 1)) continue;
        bool is_set = field == GS_AXIS_LAYOUT ? c->layout_named : gs_axis_is_set(c, field);
        if (field == GS_AXIS_ROUTING_SEED) is_set = c->seed_named && gs_row_shows_axis(c, field);
        if (is_set || field == GS_AXIS_DTYPE || field == GS_AXIS_GROUPS)
            json_object_set_new(entry, axis->key, gs_axis_config_value(c, field));
    }
    if (c->count > 1) gs_set_integer(entry, "count", c->count);
    gs_set_recorded_times(entry, c);
    if (!c->step.workload) return entry;
    gs_step step = c->step;
    step.cases = 0; /* They are counted when it is read. */
    json_object_set_new(entry, "workload", gs_step_json(&step));
    return entry;
}

void gs_write_config(FILE *out, const gs_sweep *sweep) {
    json_t *settings = json_object();
    if (sweep->warmup != GS_AUTOMATIC) gs_set_integer(settings, "warmup_iter", sweep->warmup);
    if (sweep->prof_iter != GS_AUTOMATIC) gs_set_integer(settings, "prof_iter", sweep->prof_iter);
    if (sweep->cache != GS_AUTOMATIC) gs_set_text(settings, "cache", gs_cache_names[sweep->cache]);
    fputs("{\n  \"benchmark_settings\": ", out);
    json_dumpf(settings, out, 0);
    json_decref(settings);
    if (sweep->weights.count) {
        json_t *weights = gs_weights_json(&sweep->weights);
        fputs(",\n  \"model_weights\": ", out);
        json_dumpf(weights, out, JSON_REAL_PRECISION(15));
        json_decref(weights);
    }
    json_t *profile = gs_profile_json(&sweep->profile);
    if (profile) {
        fputs(",\n  \"recording\": ", out);
        json_dumpf(profile, out, JSON_REAL_PRECISION(12));
        json_decref(profile);
    }
    fputs(",\n  \"cases\": [", out);
    for (size_t i = 0; i < sweep->count; i++) {
        json_t *entry = entry_of(&sweep->cases[i]);
        fputs(i ? ",\n    " : "\n    ", out);
        json_dumpf(entry, out, JSON_REAL_PRECISION(15));
        json_decref(entry);
    }
    fputs("\n  ]\n}\n", out);
}

void gs_seed_routing(gs_sweep *sweep, int64_t seed) {
    for (gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (gs_row_shows_axis(c, GS_AXIS_ROUTING_SEED) && !c->seed_named) c->routing.seed = seed;
}

void gs_sweep_free(gs_sweep *sweep) {
    free(sweep->cases);
    json_decref(sweep->labels);
    gs_weights_free(&sweep->weights);
    json_decref(sweep->step_names);
    json_decref(sweep->left_out);
    *sweep = (gs_sweep){0};
}
