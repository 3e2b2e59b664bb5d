/* The terms of a verdict and its limits, for whoever is to sign or to dispute it. */
#include "fleet/stages.h"
#include "fleet/words.h"

#include <math.h>

#define STATE(out, heading, ...)                                                                   \
    ((out)->list[(out)->count].lead = (heading),                                                   \
     GS_FORMAT((out)->list[(out)->count++].text, __VA_ARGS__))

static gs_short_text time_text(double seconds) {
    gs_short_text out = {""};
    struct tm utc;
    time_t whole = (time_t)seconds;
    if (gmtime_r(&whole, &utc)) strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M", &utc);
    return out;
}

static void state_evidence(const gs_fleet *fleet, gs_statements *out) {
    double began = NAN, ended = NAN;
    size_t counted = 0, files = json_array_size(fleet->files);
    for (const gs_attempt *t = fleet->attempts; t < fleet->attempts + fleet->attempt_count; t++) {
        began = fmin(began, t->began);
        ended = fmax(ended, t->ended);
        counted += gs_counts(t);
    }
    char when[256] = "at unknown times";
    if (!isnan(began))
        GS_FORMAT(when, "from %s to %s UTC", time_text(began).text, time_text(ended).text);
    STATE(out, "Evidence", "%zu measurement%s in %zu file%s, made %s.", fleet->attempt_count,
          gs_plural((int64_t)fleet->attempt_count), files, gs_plural((int64_t)files), when);
    if (counted < fleet->attempt_count)
        gs_append(out->list[out->count - 1].text, sizeof out->list[0].text, " ",
                  "Later runs take the place of %zu of them.", fleet->attempt_count - counted);
}

void gs_state_terms(const gs_fleet *fleet, gs_statements *out) {
    const gs_terms *terms = &fleet->terms;
    out->count = 0;
    STATE(
        out, "Slow",
        "More than %g%% below the median of its peers, the devices of its model that ran the same "
        "test in the same way: in a soak, in a peak, in over half of its cases, or in one case "
        "beyond both its own 95%% interval and %d standard deviations of the peers.",
        100 * terms->threshold, GS_NOISE_SIGMAS);
    if (terms->min_tflops > 0)
        STATE(out, "Floor",
              "%s is also slow under %g TFLOPS in %s: sustained in a soak, else in a peak, else in "
              "its fastest case.",
              fleet->has_accelerators ? "An accelerator" : "A device", terms->min_tflops,
              terms->has_floor_dtype ? gs_dtype_name(terms->floor_dtype) : "a GEMM");
    STATE(out, "Wrong",
          "Any checked product was wrong or any figure impossible, even if a later run was right.");
    STATE(
        out, "Failed",
        "It would not open, crashed, hung, measured nothing or did not finish its soak; or a file "
        "of its host cannot be read.");
    char expected[500] = "";
    size_t hosts = json_object_size(fleet->expected);
    if (terms->host_list)
        GS_FORMAT(expected, ", or is on one of the %zu host%s in %.300s that has no results", hosts,
                  gs_plural((int64_t)hosts), terms->host_list);
    if (terms->devices)
        gs_append(expected, sizeof expected, "", ", or its host has fewer than %zu device%s",
                  (size_t)terms->devices, gs_plural(terms->devices));
    if (terms->soak_s > 0)
        gs_append(expected, sizeof expected, "", ", or it has not finished a soak of %s",
                  gs_duration_text(terms->soak_s).text);
    STATE(out, "Missing", "It has left its host, or lacks a test that most of its model ran%s.",
          expected);
    state_evidence(fleet, out);
}

static void caution_of_hosts(const gs_fleet *fleet, gs_statements *out) {
    const gs_terms *terms = &fleet->terms;
    size_t strangers = json_object_size(fleet->strangers);
    if (!terms->host_list)
        STATE(out, "No list of hosts",
              "A host that wrote no file is not noticed without --expect-hosts.");
    if (strangers)
        STATE(out, "Unlisted hosts", "%zu with results %s not in the list, such as %.200s.",
              strangers, strangers == 1 ? "is" : "are",
              json_object_iter_key(json_object_iter(fleet->strangers)));
    if (!terms->devices && fleet->fewest_devices < fleet->most_devices)
        STATE(out, "Uneven hosts",
              "%.200s has results for %zu device%s, and another host for %zu. With "
              "--expect-devices the rest count as missing.",
              fleet->fewest_on, fleet->fewest_devices, gs_plural((int64_t)fleet->fewest_devices),
              fleet->most_devices);
    if (terms->devices && fleet->most_devices > (size_t)terms->devices)
        STATE(out, "Extra devices", "A host has results for %zu devices, where %zu are expected.",
              fleet->most_devices, (size_t)terms->devices);
}

static void caution_of_models(const gs_fleet *fleet, gs_statements *out) {
    const gs_unit *first = NULL;
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        if (!m->model || !gs_is_under_terms(fleet, m)) continue;
        if (!first) first = m;
        if (m->model == first->model) continue;
        STATE(out, "Several models",
              "Each is compared only with its own kind: %.100s has %.150s, and %.100s has %.150s.",
              first->host, first->model, m->host, m->model);
        return;
    }
}

void gs_state_cautions(const gs_fleet *fleet, gs_statements *out) {
    size_t compared = 0, alone = 0, paired = 0, ahead = 0, retested = 0, unsoaked = 0;
    for (const gs_unit *m = fleet->units; m < fleet->units + fleet->unit_count; m++) {
        if (!m->shown) continue;
        bool soaked = false, again = false;
        for (size_t i = 0; i < m->attempt_count; i++) {
            soaked |= gs_is_rated(&m->attempts[i]) && m->attempts[i].task->test == GS_TEST_SOAK;
            again |= !gs_counts(&m->attempts[i]);
        }
        compared += m->compared > 0;
        alone += !m->compared && gs_is_under_terms(fleet, m);
        paired += m->shown->peers->devices == 2;
        ahead += 1 / gs_ratio_of(m->shown) < 1 - fleet->terms.threshold;
        retested += again;
        unsoaked += !soaked && gs_is_under_terms(fleet, m);
    }
    out->count = 0;
    if (alone)
        STATE(
            out, "No peers",
            "%zu device%s ran nothing that another of the same model ran in the same way, so only "
            "--min-tflops can find %s slow.",
            alone, gs_plural((int64_t)alone), alone == 1 ? "it" : "them");
    if (paired)
        STATE(out, "Pairs", "%zu device%s only one peer. The faster of two stands for the median.",
              paired, paired == 1 ? " has" : "s have");
    if (ahead > 0 && 10 * ahead >= compared)
        STATE(out, "The median may be slow",
              "It is more than the threshold below %zu of the %zu devices compared. If those are "
              "the healthy ones, only --min-tflops finds the rest.",
              ahead, compared);
    if (retested)
        STATE(out, "Re-tests", "%zu device%s judged on a later run than the first; see the notes.",
              retested, retested == 1 ? " is" : "s are");
    if (unsoaked)
        STATE(out, "No soak",
              "%zu device%s no finished soak, so heat and faults that come with time are untested.",
              unsoaked, unsoaked == 1 ? " has" : "s have");
    caution_of_models(fleet, out);
    caution_of_hosts(fleet, out);
}
