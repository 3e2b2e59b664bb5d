/* What makes the acceptance report a record: its limits, its commands and its evidence. */
#include "analysis/fleet/summary.h"
#include "report/fleet_page.h"

#include <math.h>
#include <sha2.h>
#include <sys/stat.h>

enum { MOST_COMMANDS = 8, MOST_COUNTER_LINES = 16384 };

static bool has_counters(const gs_test_result *r) {
    return gs_is_current(r) && gs_is_health_known(&r->health_before);
}

static size_t count_devices(const gs_fleet *fleet, bool (*has)(const gs_test_result *)) {
    size_t count = 0;
    for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++) {
        bool is_counted = false;
        for (size_t i = 0; i < e->result_count; i++)
            is_counted |= has(&e->results[i]);
        count += is_counted;
    }
    return count;
}

static bool has_soaked(const gs_test_result *r) {
    return gs_is_current(r) && r->task && r->task->test == GS_TEST_SOAK &&
           r->status != GS_OUTCOME_SKIPPED;
}

static void add_tested_types(gs_string *text, const gs_fleet *fleet) {
    bool is_tested[GS_DTYPE_COUNT] = {false};
    for (const gs_test_result *r = fleet->results; r < fleet->results + fleet->result_count; r++)
        if (gs_is_current(r) && r->task && r->status != GS_OUTCOME_SKIPPED)
            is_tested[r->task->dtype] = true;
    for (int type = 0; type < GS_DTYPE_COUNT; type++)
        if (is_tested[type]) gs_add_item(text, ", ", "%s", gs_dtype_name(type));
}

void gs_write_untested(gs_page *page, const gs_fleet *fleet) {
    size_t unsoaked = fleet->entry_count - count_devices(fleet, has_soaked);
    size_t uncounted = fleet->entry_count - count_devices(fleet, has_counters);
    GS_STRING(types);
    add_tested_types(&types, fleet);
    gs_heading(page, "What was not tested");
    gs_begin_list(page);
    gs_list_item(page, GS_NEUTRAL, "Links and network",
                 "The speed and the errors of NVLink, PCIe, InfiniBand and Ethernet, and all "
                 "communication between devices or hosts.",
                 NULL);
    gs_list_item(page, GS_NEUTRAL, "The rest of each host",
                 "Storage, firmware, power and cooling beyond these tests, and any memory that the "
                 "tests did not use.",
                 NULL);
    if (types.length)
        gs_list_item(
            page, GS_NEUTRAL, "Other work",
            gs_fleet_text(fleet, "Anything but matrix multiplication in %s.", gs_text(&types)),
            NULL);
    if (unsoaked)
        gs_list_item(
            page, GS_NEUTRAL, "Sustained load",
            gs_fleet_text(fleet, "%zu of %zu devices have no soak.", unsoaked, fleet->entry_count),
            NULL);
    if (uncounted)
        gs_list_item(
            page, GS_NEUTRAL, "Error counters",
            gs_fleet_text(fleet,
                          "%zu of %zu devices have no counts of ECC errors, retired pages or Xid "
                          "errors. Only a soak or a peak on an NVIDIA GPU reads them.",
                          uncounted, fleet->entry_count),
            NULL);
    gs_end_list(page);
}

static void write_counter_line(gs_page *page, const gs_fleet_entry *entry,
                               const gs_test_result *r) {
    gs_cell(page, "%s", entry->host);
    gs_cell(page, "%s", gs_text_or(entry->device_id, "-"));
    gs_cell(page, "%s", r->task ? gs_test_names[r->task->test] : "");
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++) {
        double before = r->health_before.counts[i], after = r->health_after.counts[i];
        if (isnan(before))
            gs_cell(page, "-");
        else
            gs_cell(page, isnan(after) ? "%.0f / ?" : "%.0f / %.0f", before, after);
    }
}

static bool has_new_errors(const gs_test_result *r) {
    GS_STRING(errors);
    gs_add_new_errors(&errors, &r->health_before, &r->health_after);
    return has_counters(r) && errors.length > 0;
}

void gs_write_error_counters(gs_page *page, const gs_fleet *fleet) {
    size_t devices = count_devices(fleet, has_counters), lines = 0;
    if (devices == 0) return;
    gs_heading(page, "Error counters");
    gs_paragraph(page, "Under load, the counters rose on %zu of the %zu devices that have them.",
                 count_devices(fleet, has_new_errors), devices);
    gs_small_print(page, "Each cell is the count before and after the load. The driver keeps no "
                         "total of Xid errors, so those start at 0. "
                         "A dash is a counter that the device lacks, and a question mark is one "
                         "that could not be read afterwards.");
    GS_STRING(headings);
    gs_add(&headings, "<host|<device|<test");
    for (int i = 0; i < GS_HEALTH_COUNTERS; i++)
        gs_add(&headings, "|%ss", gs_health_names[i].noun);
    gs_begin_table(page, gs_text(&headings), devices > GS_FEW_LINES);
    for (int rose = 1; rose >= 0; rose--)
        for (const gs_fleet_entry *e = fleet->entries; e < fleet->entries + fleet->entry_count; e++)
            for (size_t i = 0; i < e->result_count; i++)
                if (has_counters(&e->results[i]) && has_new_errors(&e->results[i]) == rose &&
                    lines++ < MOST_COUNTER_LINES)
                    write_counter_line(page, e, &e->results[i]);
    gs_end_table(page);
    if (lines > MOST_COUNTER_LINES)
        gs_paragraph(page, "These are the first %d of %zu lines.", MOST_COUNTER_LINES, lines);
}

void gs_write_commands(gs_page *page, const gs_acceptance *acceptance) {
    const gs_fleet *fleet = acceptance->fleet;
    gs_intern_table commands = {0};
    bool lacks_some = false;
    gs_heading(page, "To repeat it");
    for (const gs_test_result *r = fleet->results; r < fleet->results + fleet->result_count; r++) {
        uint32_t known = commands.count;
        lacks_some |= gs_is_current(r) && !r->command;
        if (!gs_is_current(r) || !r->command ||
            gs_add_key(&commands, &r->command, sizeof r->command) != known)
            continue;
        if (known == 0) gs_paragraph(page, "The hosts ran:");
        if (known < MOST_COMMANDS) gs_command_block(page, r->command);
    }
    if (commands.count > MOST_COMMANDS)
        gs_paragraph(page,
                     "These are %d of %u commands. The rows have them all, in the field command.",
                     MOST_COMMANDS, commands.count);
    if (lacks_some)
        gs_paragraph(page,
                     "%s results do not record their command. The table of tests gives their cases "
                     "and methods.",
                     commands.count ? "Some" : "The");
    gs_paragraph(page, "This report comes from:");
    gs_command_block(page, acceptance->command);
    gs_intern_table_free(&commands);
}

/* A pipe cannot be read a second time. */
static void write_hash(gs_page *page, const gs_fleet *fleet, const char *path) {
    char hash[SHA256_DIGEST_STRING_LENGTH];
    struct stat status;
    bool is_hashed = stat(path, &status) == 0 && S_ISREG(status.st_mode) && SHA256File(path, hash);
    gs_cell(page, "%s", gs_text_or(gs_fleet_text(fleet, "%s", path), ""));
    gs_cell(page, "%s", is_hashed ? hash : "not a file that can be read again");
}

void gs_write_hashes(gs_page *page, const gs_fleet *fleet) {
    size_t count = json_array_size(fleet->files);
    gs_begin_fold(page, "Evidence", true);
    gs_small_print(page, "The verdicts rest on these files. Keep them with this report; sha256sum "
                         "shows whether one has changed.");
    gs_begin_table(page, "<file|<SHA-256", count > GS_FEW_LINES);
    for (size_t i = 0; i < count; i++)
        write_hash(page, fleet, json_string_value(json_array_get(fleet->files, i)));
    if (fleet->criteria.host_list) write_hash(page, fleet, fleet->criteria.host_list);
    gs_end_table(page);
    gs_end_fold(page);
}
