#include "results/resume.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(GS_MAX_PROVIDERS <= 16, "gs_resumption.done has 16 bits for a case");

/* A config may hold the same case twice, so rows are tallied rather than ticked off. A tally is an
 * object from row keys to counts. */

/* Another machine's row is no substitute for this one's, nor another layer's of the same shape. */
static char *key_of(const json_t *row) {
    static const char *const extras[] = {"host",  "device", "device_id",
                                         "label", "count",  "workload"};
    json_t *identity = gs_row_identity(row);
    for (size_t i = 0; i < GS_COUNT(extras); i++) {
        json_t *value = json_object_get(row, extras[i]);
        json_object_set(identity, extras[i], value ? value : json_null());
    }
    /* Read back with every number a real, since other tools rewrite 2 as 2.0. */
    char *text = json_dumps(identity, JSON_COMPACT);
    json_decref(identity);
    identity = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    free(text);
    text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(identity);
    return text;
}

/* Memory may have been freed since, so such a case is tried again. */
static bool lacked_memory(const json_t *row) {
    return strcmp(gs_get_text(row, "status"), "skipped") == 0 &&
           strncmp(gs_get_text(row, "reason"), GS_MEMORY_REASON, strlen(GS_MEMORY_REASON)) == 0;
}

static int64_t count_of(const json_t *tally, const char *key) {
    return json_integer_value(json_object_get(tally, key));
}

static void add_one(json_t *tally, const char *key) {
    gs_set_integer(tally, key, count_of(tally, key) + 1);
}

typedef struct file_state {
    json_t *tally;
    gs_file_end end;
    int64_t rows;
} file_state;

typedef struct merge {
    gs_resumption *job;
    gs_output *outputs;
    file_state *files;
    int count;
    json_t *claimed; /* Rows that the sweep takes from the files. */
    json_t *taken;   /* Of those, the ones visited so far. */
    json_t *seen;    /* In the file being read. */
} merge;

static gs_status tally_row(void *context, json_t *row, gs_error *err) {
    file_state *file = context;
    if (lacked_memory(row)) return GS_OK;
    char *key = key_of(row);
    if (!key) return gs_out_of_memory(err);
    add_one(file->tally, key);
    file->rows++;
    free(key);
    return GS_OK;
}

static gs_status claim(merge *m, int run, size_t index, int slot, gs_error *err) {
    json_t *row = gs_pending_row(&m->job->runs[run], &m->job->sweep->cases[index], slot);
    char *key = key_of(row);
    json_decref(row);
    if (!key) return gs_out_of_memory(err);
    bool there = false;
    for (int i = 0; i < m->count; i++)
        there |= count_of(m->files[i].tally, key) > count_of(m->claimed, key);
    if (there) {
        add_one(m->claimed, key);
        m->job->done[(size_t)run * m->job->sweep->count + index] |= (uint16_t)(1U << slot);
        m->job->found++;
    }
    free(key);
    return GS_OK;
}

/* Whether a row that counts was nevertheless not made as it would be now. */
static bool is_unlike(const gs_run *run, const json_t *row) {
    if (strcmp(run->crew->device.id, gs_get_text(row, "device_id")) != 0) return false;
    const char *library = gs_get_text(json_object_get(row, "versions"), "library");
    int64_t samples = run->method->sampling.samples;
    bool unlike =
        gs_get_number(row, "seed") != (double)run->method->seed ||
        (samples != GS_AUTOMATIC && fabs(gs_get_number(row, "samples") - (double)samples) > 0);
    for (const gs_member *member = run->crew->members;
         member < run->crew->members + run->crew->listed_count; member++)
        unlike |= strcmp(member->name, gs_get_text(row, "provider")) == 0 &&
                  strcmp(member->info.version, library) != 0;
    return unlike;
}

static gs_status take_row(void *context, json_t *row, gs_error *err) {
    merge *m = context;
    if (lacked_memory(row)) return GS_OK;
    char *key = key_of(row);
    if (!key) return gs_out_of_memory(err);
    add_one(m->seen, key);
    int64_t nth = count_of(m->seen, key);
    gs_status status = GS_OK;
    if (nth > count_of(m->taken, key) && nth <= count_of(m->claimed, key)) {
        add_one(m->taken, key);
        for (int run = 0; run < m->job->run_count; run++)
            m->job->unlike += is_unlike(&m->job->runs[run], row);
        status = m->job->visit(m->job->context, row, err);
        for (int i = 0; i < m->count && status == GS_OK; i++)
            if (count_of(m->files[i].tally, key) < nth)
                status = gs_output_write(&m->outputs[i], row, err);
    }
    m->job->foreign += nth > count_of(m->claimed, key);
    free(key);
    return status;
}

static gs_status take_rows(merge *m, int file, gs_error *err) {
    gs_file_end end;
    int64_t foreign = m->job->foreign;
    m->job->foreign = 0;
    json_object_clear(m->seen);
    gs_status status = gs_read_results(m->outputs[file].path, take_row, m, &end, err);
    m->job->foreign = gs_max(foreign, m->job->foreign);
    json_decref(end.columns);
    return status;
}

static gs_status run_merge(merge *m, gs_error *err) {
    for (int i = 0; i < m->count; i++) {
        file_state *file = &m->files[i];
        file->tally = json_object();
        if (m->outputs[i].is_regular)
            GS_TRY(gs_read_results(m->outputs[i].path, tally_row, file, &file->end, err));
    }
    for (int run = 0; run < m->job->run_count; run++)
        for (size_t index = 0; index < m->job->sweep->count; index++)
            for (int slot = 0; slot < m->job->runs[run].crew->listed_count; slot++)
                GS_TRY(claim(m, run, index, slot, err));
    for (int i = 0; i < m->count; i++) {
        if (m->files[i].end.torn_line)
            m->job->warn("%s: line %" PRId64 " is torn, and is replaced", m->outputs[i].path,
                         m->files[i].end.torn_line);
        GS_TRY(gs_output_begin(&m->outputs[i], &m->files[i].end, err));
    }
    /* JSONL first, as only it has the samples. */
    for (gs_row_format format = GS_JSONL; format >= GS_CSV; format--)
        for (int i = 0; i < m->count; i++)
            if (m->outputs[i].format == format && m->files[i].rows > 0)
                GS_TRY(take_rows(m, i, err));
    return GS_OK;
}

gs_status gs_resume(gs_resumption *job, gs_output *outputs, int count, gs_error *err) {
    merge m = {job,          outputs,       calloc((size_t)count, sizeof(file_state)),
               count,        json_object(), json_object(),
               json_object()};
    gs_status status = m.files ? run_merge(&m, err) : gs_out_of_memory(err);
    for (int i = 0; m.files && i < count; i++) {
        json_decref(m.files[i].tally);
        json_decref(m.files[i].end.columns);
    }
    free(m.files);
    json_decref(m.claimed);
    json_decref(m.taken);
    json_decref(m.seen);
    return status;
}
