#include "analysis/fleet/summary.h"

#include "analysis/fleet/stages.h"
#include "engine/rules/soak.h"
#include "results/summary.h"

#include <math.h>
#include <string.h>

gs_short_text gs_duration_text(double seconds) {
    gs_short_text out;
    if (fmod(seconds, 3600) == 0)
        GS_FORMAT(out.text, "%gh", seconds / 3600);
    else if (fmod(seconds, 60) == 0)
        GS_FORMAT(out.text, "%gm", seconds / 60);
    else
        GS_FORMAT(out.text, "%gs", seconds);
    return out;
}

const char *gs_task_name(const gs_fleet *fleet, const gs_task *task, double duration_s) {
    GS_STRING(name);
    if (duration_s > 0) gs_add(&name, "%s ", gs_duration_text(duration_s).text);
    if (task->test != GS_TEST_RUN) gs_add(&name, "%s of ", gs_test_names[task->test]);
    return gs_fleet_text(fleet, "%s%s", gs_text(&name), task->name);
}

const char *gs_result_name(const gs_fleet *fleet, const gs_test_result *result) {
    const gs_task *task = result->task;
    const char *provider = gs_text_or(task->provider, "an unknown method");
    return gs_fleet_text(fleet, "%s (%s)", gs_task_name(fleet, task, result->duration_s),
                         gs_provider_with_handicap(provider, gs_text_or(task->handicap, "")).text);
}

const char *gs_entry_name(const gs_fleet *fleet, const gs_fleet_entry *entry) {
    GS_STRING(device);
    if (entry->device_id) gs_add(&device, " %s", entry->device_id);
    if (!isnan(entry->rank)) gs_add(&device, ", rank %.0f", entry->rank);
    if (entry->uuid) gs_add(&device, ", %s", entry->uuid);
    return gs_fleet_text(fleet, "%s%s", entry->host, gs_text(&device));
}

bool gs_next_suspect(const gs_fleet *fleet, gs_suspect *s) {
    const gs_fleet_entry *end = fleet->entries + fleet->entry_count;
    const gs_fleet_entry *entry = s->entry ? s->entry + s->count : fleet->entries;
    for (gs_fleet_verdict verdict = s->entry ? s->entry->verdict : GS_FLEET_WRONG;
         verdict > GS_FLEET_OK; verdict--, entry = fleet->entries) {
        while (entry < end && entry->verdict != verdict)
            entry++;
        if (entry == end) continue;
        *s = (gs_suspect){entry, 1};
        while (entry->kind == GS_ENTRY_ABSENT && entry + s->count < end &&
               entry[s->count].kind == GS_ENTRY_ABSENT && entry[s->count].host == entry->host)
            s->count++;
        return true;
    }
    return false;
}

const char *gs_suspect_name(const gs_fleet *fleet, gs_suspect s) {
    return s.count > 1 ? gs_fleet_text(fleet, "%s, %zu devices", s.entry->host, s.count)
                       : gs_entry_name(fleet, s.entry);
}

gs_short_text gs_ratio_text(double ratio) {
    gs_short_text out = {"-"};
    if (!isnan(ratio)) GS_FORMAT(out.text, "%.1f%%", floor(1000 * ratio + 1e-9) / 10);
    return out;
}

double gs_entry_tflops(const gs_fleet_entry *entry) {
    return entry->shown ? gs_tflops_of(entry->shown->task, entry->shown->rate) : NAN;
}

double gs_entry_peer_tflops(const gs_fleet_entry *entry) {
    if (!entry->shown || isnan(gs_ratio_of(entry->shown))) return NAN;
    return gs_tflops_of(entry->shown->task, entry->shown->peers->reference);
}

const char *gs_fleet_conclusion(const gs_fleet *fleet) {
    static const gs_fleet_verdict order[] = {GS_FLEET_OK, GS_FLEET_SLOW, GS_FLEET_WRONG,
                                             GS_FLEET_FAILED, GS_FLEET_MISSING};
    ptrdiff_t devices = 0, hosts = 0, files = 0, alone = 0;
    const char *last_host = NULL;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++) {
        files += e->kind == GS_ENTRY_BAD_FILE;
        alone += e->verdict == GS_FLEET_OK && !e->compared_count;
        if (e->kind != GS_ENTRY_DEVICE) continue;
        devices += !e->has_moved;
        hosts += e->host != last_host;
        last_host = e->host;
    }
    GS_STRING(counts);
    for (size_t i = 0; i < GS_COUNT(order); i++) {
        if (!fleet->counts[order[i]]) continue;
        gs_add_item(&counts, ", ", "%zu %s", fleet->counts[order[i]],
                    gs_fleet_verdict_names[order[i]]);
        if (order[i] == GS_FLEET_OK && alone) gs_add(&counts, " (%td with no peers)", alone);
        if (order[i] == GS_FLEET_FAILED && files)
            gs_add(&counts, " (%td for %s)", files,
                   files == 1 ? "an unreadable file" : "unreadable files");
    }
    return gs_fleet_text(fleet, "%s: %s. The results cover %td device%s on %td host%s.",
                         gs_fleet_has_passed(fleet) ? "Passed" : "Not passed", gs_text(&counts),
                         devices, gs_plural(devices), hosts, gs_plural(hosts));
}

const char *gs_entry_serial(const gs_fleet_entry *entry) {
    for (const gs_test_result *r = entry->results; r && r < entry->results + entry->result_count;
         r++)
        if (r->serial && r->uuid == entry->uuid) return r->serial;
    return NULL;
}

json_t *gs_entry_row(const gs_fleet *fleet, const gs_fleet_entry *entry) {
    const gs_test_result *result = entry->shown;
    json_t *row = json_object();
    gs_set_text(row, "host", entry->host);
    gs_set_text(row, "device_id", entry->device_id);
    gs_set_text(row, "verdict", gs_fleet_verdict_names[entry->verdict]);
    gs_set_number(row, "ratio", gs_ratio_of(result));
    gs_set_number(row, "tflops", gs_entry_tflops(entry));
    gs_set_number(row, "fleet_tflops", gs_entry_peer_tflops(entry));
    gs_set_count(row, "peers", result ? (double)result->peers->devices - 1 : NAN);
    gs_set_text(row, "reason", entry->reason);
    gs_set_text(row, "differences", entry->differences);
    gs_set_text(row, "note", entry->note);
    gs_set_text(row, "device", entry->model);
    gs_set_text(row, "device_uuid", entry->uuid);
    gs_set_count(row, "rank", entry->rank);
    gs_set_text(row, "test", result ? gs_test_names[result->task->test] : NULL);
    gs_set_text(row, "case", result ? result->task->name : NULL);
    gs_set_text(row, "method", result ? result->task->method : NULL);
    gs_set_number(row, "duration_s", result ? result->duration_s : NAN);
    gs_set_count(row, "tests", (double)entry->rate_count);
    gs_set_number(row, "worst_ratio", result ? entry->worst_ratio : NAN);
    gs_set_number(row, "threshold_percent", 100 * fleet->criteria.threshold);
    gs_set_number(row, "min_tflops",
                  fleet->criteria.min_tflops > 0 ? fleet->criteria.min_tflops : NAN);
    gs_set_text(row, "file", entry->file);
    gs_set_text(row, "kind", "fleet");
    gs_set_text(row, "device_serial", gs_entry_serial(entry));
    return row;
}

#define ADD_ITEM(heading, ...) gs_set_text(out, heading, gs_fleet_text(fleet, __VA_ARGS__))

static gs_short_text time_text(double seconds) {
    gs_short_text out = {""};
    struct tm utc;
    time_t whole = (time_t)seconds;
    if (gmtime_r(&whole, &utc)) strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M", &utc);
    return out;
}

static void describe_evidence(const gs_fleet *fleet, json_t *out) {
    double began = NAN, ended = NAN;
    size_t counted = 0, files = json_array_size(fleet->files);
    for (const gs_test_result *r = fleet->results; r < fleet->results + fleet->result_count; r++) {
        began = fmin(began, r->began);
        ended = fmax(ended, r->ended);
        counted += gs_is_current(r);
    }
    GS_STRING(when);
    if (isnan(began))
        gs_add(&when, "at unknown times.");
    else
        gs_add(&when, "from %s to %s UTC.", time_text(began).text, time_text(ended).text);
    if (counted < fleet->result_count)
        gs_add(&when, " Later runs supersede %zu of them.", fleet->result_count - counted);
    ADD_ITEM("Evidence", "%zu measurement%s in %zu file%s, made %s", fleet->result_count,
             gs_plural((int64_t)fleet->result_count), files, gs_plural((int64_t)files),
             gs_text(&when));
}

json_t *gs_describe_criteria(const gs_fleet *fleet) {
    const gs_fleet_criteria *criteria = &fleet->criteria;
    json_t *out = json_object();
    ADD_ITEM("Slow",
             "A device is slow if it is more than %g%% below the median of its peers, which are "
             "the devices of the same model that ran the same test in the same way. That may be in "
             "a soak, in a peak, or in over half of its cases. One case is enough if its whole "
             "95%% interval is that low and it is also over %d standard deviations below the "
             "peers' median. A device is also slow if, for part of a soak, its rate fell under "
             "%d%% of the rate in the soak's fastest tenth (%d%% in a soak shorter than %d s).",
             100 * criteria->threshold, GS_NOISE_SIGMAS, GS_LEAST_PERCENT,
             GS_LEAST_PERCENT_IF_SHORT, GS_SHORT_SOAK_S);
    if (criteria->min_tflops > 0)
        ADD_ITEM("Floor",
                 "%s is also slow if its rate is under %g TFLOPS in %s. The rate is the sustained "
                 "rate of its soak; without a soak, that of its peak; and without either, that of "
                 "its fastest case.",
                 fleet->has_accelerators ? "An accelerator" : "A device", criteria->min_tflops,
                 criteria->has_floor_dtype ? gs_dtype_name(criteria->floor_dtype) : "a GEMM");
    ADD_ITEM("Wrong", "A checked product was wrong, or a measured figure was impossible. A later "
                      "correct run does not clear this.");
    ADD_ITEM("Failed", "The device would not open, crashed, hung, measured nothing or did not "
                       "finish its soak; or a result file of its host cannot be read.");
    GS_STRING(expected);
    size_t hosts = json_object_size(fleet->expected_hosts);
    if (criteria->host_list)
        gs_add(&expected, ", or its host is one of the %zu host%s listed in %s and has no results",
               hosts, gs_plural((int64_t)hosts), criteria->host_list);
    if (criteria->devices)
        gs_add(&expected, ", or its host has fewer than %zu device%s", (size_t)criteria->devices,
               gs_plural(criteria->devices));
    if (criteria->soak_s > 0)
        gs_add(&expected, ", or it has not finished a soak of %s",
               gs_duration_text(criteria->soak_s).text);
    ADD_ITEM("Missing",
             "The device is no longer in its host, or it lacks a test that most devices of its "
             "model ran%s.",
             gs_text(&expected));
    describe_evidence(fleet, out);
    return out;
}

static void add_host_cautions(const gs_fleet *fleet, json_t *out) {
    const gs_fleet_criteria *criteria = &fleet->criteria;
    size_t unlisted_hosts = json_object_size(fleet->unlisted_hosts);
    if (!criteria->host_list)
        ADD_ITEM("No list of hosts",
                 "A host that wrote no file is not noticed without --expect-hosts.");
    if (unlisted_hosts)
        ADD_ITEM("Unlisted hosts",
                 "%zu host%s results but %s not in the list of --expect-hosts, such as %s.",
                 unlisted_hosts, unlisted_hosts == 1 ? " has" : "s have",
                 unlisted_hosts == 1 ? "is" : "are",
                 json_object_iter_key(json_object_iter(fleet->unlisted_hosts)));
    if (!criteria->devices && fleet->fewest_devices < fleet->most_devices)
        ADD_ITEM("Uneven hosts",
                 "%s has results for %zu device%s, while another host has results for %zu. Set "
                 "--expect-devices to have the absent devices reported as missing.",
                 fleet->fewest_on, fleet->fewest_devices, gs_plural((int64_t)fleet->fewest_devices),
                 fleet->most_devices);
    if (criteria->devices && fleet->most_devices > (size_t)criteria->devices)
        ADD_ITEM("Extra devices", "A host has results for %zu devices, where %zu are expected.",
                 fleet->most_devices, (size_t)criteria->devices);
}

static void add_model_caution(const gs_fleet *fleet, json_t *out) {
    const gs_fleet_entry *first = NULL;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++) {
        if (!e->model || !gs_criteria_apply(fleet, e)) continue;
        if (!first) first = e;
        if (e->model == first->model) continue;
        ADD_ITEM(
            "Several models",
            "A device is compared only with devices of the same model: %s has %s, and %s has %s.",
            first->host, first->model, e->host, e->model);
        return;
    }
}

json_t *gs_list_cautions(const gs_fleet *fleet) {
    size_t compared = 0, alone = 0, paired = 0, above_median = 0, retested = 0, unsoaked = 0,
           warned = 0;
    const gs_fleet_entry *fastest = NULL;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++) {
        if (!e->shown) continue;
        bool soaked = false, again = false, warns = false;
        for (size_t i = 0; i < e->result_count; i++) {
            soaked |=
                gs_has_primary_rate(&e->results[i]) && e->results[i].task->test == GS_TEST_SOAK;
            warns |= gs_is_current(&e->results[i]) && e->results[i].warnings;
            again |= !gs_is_current(&e->results[i]);
        }
        compared += e->compared_count > 0;
        alone += !e->compared_count && gs_criteria_apply(fleet, e);
        paired += e->shown->peers->devices == 2;
        above_median += 1 / gs_ratio_of(e->shown) < 1 - fleet->criteria.threshold;
        if (gs_ratio_of(e->shown) > (fastest ? gs_ratio_of(fastest->shown) : 1)) fastest = e;
        retested += again;
        warned += warns;
        unsoaked += !soaked && gs_criteria_apply(fleet, e);
    }
    json_t *out = json_object();
    if (alone)
        ADD_ITEM("No peers",
                 "%zu device%s no peer: no other device of the same model ran the same test in the "
                 "same way. Only --min-tflops can show that %s slow.",
                 alone, alone == 1 ? " has" : "s have", alone == 1 ? "it is" : "they are");
    if (paired)
        ADD_ITEM("Pairs",
                 "%zu device%s only one peer. The faster device of a pair is used in place of the "
                 "median.",
                 paired, paired == 1 ? " has" : "s have");
    if (fastest && above_median > 0 && 10 * above_median >= compared)
        ADD_ITEM("The median may be slow",
                 "%s is %.1f%% faster than the median of its peers. In all, %zu of the %zu devices "
                 "compared beat the median by more than the threshold. If the faster devices "
                 "are the healthy ones, the rest are slow: set --min-tflops.",
                 gs_entry_name(fleet, fastest), 100 * (gs_ratio_of(fastest->shown) - 1),
                 above_median, compared);
    if (retested)
        ADD_ITEM("Re-tests",
                 "%zu device%s judged on a re-test in place of the first run; see the notes.",
                 retested, retested == 1 ? " is" : "s are");
    if (unsoaked)
        ADD_ITEM("No soak",
                 "%zu device%s no finished soak, so overheating and faults that appear only under "
                 "a long load were not tested.",
                 unsoaked, unsoaked == 1 ? " has" : "s have");
    if (warned)
        ADD_ITEM("Warnings", "%zu device%s results that carry a warning; see the notes.", warned,
                 warned == 1 ? " has" : "s have");
    size_t unread = json_object_size(fleet->passed_over);
    if (unread)
        ADD_ITEM("Files passed over", "%zu file%s not read, such as %s.", unread,
                 unread == 1 ? " was" : "s were",
                 json_object_iter_key(json_object_iter(fleet->passed_over)));
    add_model_caution(fleet, out);
    add_host_cautions(fleet, out);
    return out;
}
