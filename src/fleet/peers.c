/* Groups like attempts, and finds what is usual in each group. */
#include "core/stats.h"
#include "fleet/stages.h"
#include "results/likeness.h"

#include <math.h>
#include <stdlib.h>

static const gs_attempt *attempt_at(const void *element) {
    return *(const gs_attempt *const *)element;
}

static double duration_of(const gs_attempt *t) {
    return isnan(t->duration_s) ? 0 : t->duration_s;
}

/* Soaks come first. */
static int order_tasks(const gs_attempt *a, const gs_attempt *b) {
    int order = GS_ORDER(b->task->test, a->task->test);
    if (!order) order = gs_order_texts(a->model, b->model);
    return order ? order : GS_ORDER(a->task->number, b->task->number);
}

static int order_groups(const gs_attempt *a, const gs_attempt *b) {
    int order = order_tasks(a, b);
    if (!order) order = gs_order_texts(a->math, b->math);
    return order ? order : GS_ORDER(duration_of(a), duration_of(b));
}

static int by_group(const void *left, const void *right) {
    return order_groups(attempt_at(left), attempt_at(right));
}

static int by_text(const void *left, const void *right) {
    return gs_order_texts(*(const char *const *)left, *(const char *const *)right);
}

/* Each has room for all attempts. */
typedef struct workspace {
    gs_attempt **sorted;
    const gs_attempt **rated;
    double *numbers;
    const char **texts;
} workspace;

static double median_gauge(const workspace *w, size_t count, int gauge) {
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(w->rated[i]->seen.gauges[gauge]))
            w->numbers[known++] = w->rated[i]->seen.gauges[gauge];
    return gs_estimate_median(w->numbers, known).median;
}

static const char *commonest_label(const workspace *w, size_t count, int label) {
    for (size_t i = 0; i < count; i++)
        w->texts[i] = w->rated[i]->seen.labels[label];
    qsort(w->texts, count, sizeof(char *), by_text);
    const char *commonest = NULL;
    for (size_t first = 0, end = 0, most = 0; first < count; first = end) {
        while (end < count && w->texts[end] == w->texts[first])
            end++;
        if (end - first <= most) continue;
        most = end - first;
        commonest = w->texts[first];
    }
    return commonest;
}

static void find_norms(gs_peers *p, const workspace *w, size_t count) {
    const double sigmas_per_deviation = 1.4826;
    p->devices = count;
    p->low = p->high = p->least_checked_percent = NAN;
    for (size_t i = 0; i < count; i++) {
        w->numbers[i] = w->rated[i]->rate;
        p->least_checked_percent = fmin(p->least_checked_percent, w->rated[i]->checked_percent);
        p->low = fmin(p->low, w->numbers[i]);
        p->high = fmax(p->high, w->numbers[i]);
    }
    /* The median of two would hide half of what the slower one lacks. */
    bool has_median = count >= GS_FEWEST_FOR_MEDIAN;
    p->reference = has_median ? gs_estimate_median(w->numbers, count).median : p->high;
    for (size_t i = 0; i < count; i++)
        w->numbers[i] = fabs(w->numbers[i] / p->reference - 1);
    p->sigma = has_median ? sigmas_per_deviation * gs_estimate_median(w->numbers, count).median : 0;
    for (int i = 0; i < GS_GAUGES; i++)
        p->usual.gauges[i] = median_gauge(w, count, i);
    for (int i = 0; i < GS_LABELS; i++)
        p->usual.labels[i] = commonest_label(w, count, i);
    /* Of two, the one that sets the rate sets the rest. */
    for (size_t i = 0; i < count && !has_median; i++)
        if (w->rated[i]->rate == p->high) p->usual = w->rated[i]->seen;
}

/* attempts are all those of one task on one model. */
static void group_task(gs_fleet *fleet, const workspace *w, gs_attempt **attempts, size_t count) {
    const gs_peers *largest = NULL;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const gs_attempt *t = attempts[first];
        gs_peers *p = &fleet->peers[fleet->peers_count++];
        *p = (gs_peers){
            .task = t->task, .model = t->model, .math = t->math, .duration_s = t->duration_s};
        size_t rated = 0;
        for (; end < count && order_groups(t, attempts[end]) == 0; end++) {
            attempts[end]->peers = p;
            if (gs_is_rated(attempts[end])) w->rated[rated++] = attempts[end];
        }
        find_norms(p, w, rated);
        if (!largest || p->devices > largest->devices) largest = p;
    }
    /* One that broke off may not say its math or its length. It has no rate to compare, but its
     * curve and its sensors belong beside the others'. */
    for (size_t i = 0; i < count; i++)
        if (isnan(attempts[i]->rate) && attempts[i]->peers->devices == 0)
            attempts[i]->peers = largest;
}

static gs_status group_all(gs_fleet *fleet, const workspace *w, gs_error *err) {
    size_t count = 0, groups = 1;
    for (size_t i = 0; i < fleet->attempt_count; i++)
        if (fleet->attempts[i].task) w->sorted[count++] = &fleet->attempts[i];
    qsort(w->sorted, count, sizeof(gs_attempt *), by_group);
    for (size_t i = 1; i < count; i++)
        groups += order_groups(w->sorted[i - 1], w->sorted[i]) != 0;
    if (!(fleet->peers = calloc(groups, sizeof *fleet->peers))) return gs_out_of_memory(err);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && order_tasks(w->sorted[first], w->sorted[end]) == 0)
            end++;
        group_task(fleet, w, w->sorted + first, end - first);
    }
    return GS_OK;
}

gs_status gs_group_peers(gs_fleet *fleet, gs_error *err) {
    size_t room = fleet->attempt_count + 1;
    workspace w = {calloc(room, sizeof(gs_attempt *)), calloc(room, sizeof(gs_attempt *)),
                   calloc(room, sizeof(double)), calloc(room, sizeof(char *))};
    gs_status status = w.sorted && w.rated && w.numbers && w.texts ? group_all(fleet, &w, err)
                                                                   : gs_out_of_memory(err);
    free(w.sorted);
    free(w.rated);
    free(w.numbers);
    free(w.texts);
    return status;
}
