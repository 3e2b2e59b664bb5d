#include "analysis/profile/lost_time.h"

#include "base/intern_table.h"
#include "model/devices/roofline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

gs_compared_device gs_device_of_spec(const gs_catalog *catalog, const gs_device_spec *spec,
                                     int precision) {
    bool is_built_in = spec < catalog->parts + catalog->built_in;
    gs_device_kind kind = spec->tpu_gen ? GS_KIND_TPU : is_built_in ? GS_KIND_GPU : GS_UNKNOWN_KIND;
    return (gs_compared_device){spec->name, spec, kind, NULL, precision};
}

/* One of the two may have its domain after it. */
static bool is_same_host(const char *a, const char *b) {
    size_t length = strcspn(a, ".");
    return length == strcspn(b, ".") && strncasecmp(a, b, length) == 0;
}

gs_device_match gs_match_device(const gs_profile *profile, const gs_catalog *catalog,
                                const gs_compared_device *device) {
    if (profile->kind && device->kind && profile->kind != device->kind) return GS_OTHER_DEVICE;
    if (profile->device[0]) {
        bool is_same = strcasecmp(profile->device, device->name) == 0 ||
                       (device->spec && gs_catalog_find(catalog, profile->device) == device->spec);
        return is_same ? GS_SAME_DEVICE : GS_OTHER_DEVICE;
    }
    if (!profile->host[0] || !device->host || !device->kind) return GS_ASSUMED_DEVICE;
    return is_same_host(profile->host, device->host) ? GS_SAME_DEVICE : GS_OTHER_DEVICE;
}

bool gs_has_recorded_times(const gs_sweep *sweep) {
    for (size_t i = 0; i < sweep->count; i++)
        if (sweep->cases[i].recorded_total_us > 0) return true;
    return false;
}

static void take_roof_from_spec(const gs_compared_device *device, gs_case_loss *loss) {
    if (!gs_takes_its_scaling(loss->problem)) return;
    gs_prediction p = gs_predict(device->spec, loss->problem, device->precision);
    loss->peak_tflops = p.peak_tflops;
    loss->peak_gbps = p.peak_gbps;
    loss->floor_us = p.roof.floor_us;
    loss->bound = p.roof.bound;
}

/* Providers may multiply in different types, and the device can do what the best of those allows.
 */
static void take_roof_from_row(const gs_result *r, gs_case_loss *loss) {
    if (isnan(r->floor_us) || r->floor_us >= loss->floor_us) return;
    loss->peak_tflops = r->peak_tflops;
    loss->peak_gbps = r->peak_gbps;
    loss->launch_floor_us = r->launch_floor_us;
    loss->floor_us = r->floor_us;
    loss->bound = r->bound;
}

/* -1 if there is no room for another. */
static int find_provider(gs_lost_time *lost, const char *name) {
    for (int i = 0; i < lost->provider_count; i++)
        if (lost->providers[i] == name) return i;
    if (lost->provider_count == GS_MOST_REPLAYS) return -1;
    lost->providers[lost->provider_count] = name;
    return lost->provider_count++;
}

/* Of several devices, the first one's rows are used. */
static void add_replays(gs_lost_time *lost, const gs_collection *replays) {
    gs_map rows = {0};
    const gs_result *first = NULL;
    for (const gs_result *r = replays->rows; r < replays->rows + replays->count; r++) {
        if (!(r->time_us > 0) || (first && r->device_id != first->device_id)) continue;
        if (!first) first = r;
        int provider = find_provider(lost, r->contender);
        gs_case_key key = gs_key_of_case(&r->problem);
        const gs_result **of_case =
            gs_map_value(&rows, &key, sizeof key, sizeof lost->cases->replays);
        if (provider >= 0) of_case[provider] = r;
    }
    for (gs_case_loss *loss = lost->cases; loss < lost->cases + lost->count; loss++) {
        gs_case_key key = gs_key_of_case(loss->problem);
        const void *of_case = gs_map_find(&rows, &key, sizeof key, sizeof loss->replays);
        if (of_case) memcpy(loss->replays, of_case, sizeof loss->replays);
        for (int i = 0; i < lost->provider_count; i++)
            if (loss->replays[i]) take_roof_from_row(loss->replays[i], loss);
    }
    gs_map_free(&rows);
}

/* A path or a handicap may follow the name. */
static bool has_name(const char *provider, const char *name) {
    size_t length = strlen(name);
    return strcspn(provider, "@ ") == length && strncmp(provider, name, length) == 0;
}

bool gs_is_pytorch(const char *provider) {
    return has_name(provider, "torch");
}

bool gs_is_among_libraries(const char *provider, unsigned libraries) {
    for (gs_library i = 0; i < GS_LIBRARIES; i++)
        if (libraries >> i & 1 && has_name(provider, gs_libraries[i].provider)) return true;
    return false;
}

/* How far a provider's times are from the recorded ones, as a share of those. */
static double distance_of(const gs_lost_time *lost, int provider) {
    double apart_us = 0, recorded_us = 0;
    for (const gs_case_loss *loss = lost->cases; loss < lost->cases + lost->count; loss++) {
        if (!loss->replays[provider]) continue;
        apart_us +=
            gs_calls_of(loss) * fabs(loss->replays[provider]->time_us - gs_typical_us(loss));
        recorded_us += gs_calls_of(loss) * gs_typical_us(loss);
    }
    return apart_us / recorded_us;
}

/* PyTorch itself stands best for its own profile. Otherwise, where the recording names no library,
 * the one whose replay comes closest stands for it. */
static void find_libraries(gs_lost_time *lost) {
    for (int i = 0; i < lost->provider_count; i++)
        if (lost->profile->is_pytorch && gs_is_pytorch(lost->providers[i]))
            lost->libraries[lost->library_count++] = i;
    bool has_pytorch = lost->library_count > 0;
    for (int i = 0; i < lost->provider_count; i++)
        if (gs_is_among_libraries(lost->providers[i], lost->profile->libraries))
            lost->libraries[lost->library_count++] = i;
    int named = lost->named_library_count = lost->library_count;
    for (int i = 0; i < lost->provider_count && lost->match != GS_OTHER_DEVICE && !has_pytorch;
         i++) {
        if (!gs_is_among_libraries(lost->providers[i],
                                   lost->profile->possible_libraries & ~lost->profile->libraries))
            continue;
        int place = lost->library_count++;
        for (;
             place > named && distance_of(lost, i) < distance_of(lost, lost->libraries[place - 1]);
             place--)
            lost->libraries[place] = lost->libraries[place - 1];
        lost->libraries[place] = i;
    }
}

/* Cases with no roof come last, by their recorded time. */
static int most_lost_first(const void *left, const void *right) {
    const gs_case_loss *a = left, *b = right;
    int order = GS_ORDER(isnan(a->lost_us) != 0, isnan(b->lost_us) != 0);
    if (!order && !isnan(a->lost_us)) order = GS_ORDER(b->lost_us, a->lost_us);
    if (!order) order = GS_ORDER(b->problem->recorded_total_us, a->problem->recorded_total_us);
    return order ? order : GS_ORDER(a->problem, b->problem);
}

void gs_find_lost_time(const gs_sweep *sweep, const gs_catalog *catalog,
                       const gs_compared_device *device, const gs_collection *replays,
                       gs_lost_time *out) {
    *out = (gs_lost_time){.profile = &sweep->profile,
                          .device = *device,
                          .match = gs_match_device(&sweep->profile, catalog, device),
                          .cases = gs_allocate(sweep->count, sizeof *out->cases)};
    for (const gs_case *c = sweep->cases; c < sweep->cases + sweep->count; c++)
        if (c->recorded_total_us > 0)
            out->cases[out->count++] = (gs_case_loss){.problem = c,
                                                      .peak_tflops = NAN,
                                                      .peak_gbps = NAN,
                                                      .launch_floor_us = NAN,
                                                      .floor_us = NAN};
    if (replays) add_replays(out, replays);
    for (gs_case_loss *loss = out->cases; loss < out->cases + out->count; loss++) {
        const gs_case *c = loss->problem;
        if (!replays && device->spec) take_roof_from_spec(device, loss);
        loss->lost_us = out->match == GS_OTHER_DEVICE
                            ? NAN
                            : c->recorded_total_us - (double)c->count * loss->floor_us;
    }
    qsort(out->cases, out->count, sizeof *out->cases, most_lost_first);
    find_libraries(out);
    gs_find_causes(out);
}

void gs_lost_time_free(gs_lost_time *lost) {
    for (int i = 0; i < lost->advice_count; i++) {
        gs_string_free(&lost->advice[i].evidence);
        gs_string_free(&lost->advice[i].action);
    }
    free(lost->cases);
    *lost = (gs_lost_time){0};
}
