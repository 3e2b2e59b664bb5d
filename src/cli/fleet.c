/* gemmscope fleet */
#include "analysis/fleet/summary.h"
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/outputs.h"
#include "report/fleet_page.h"
#include "results/result_order.h"

typedef struct fleet_options {
    gs_io_options io;
    gs_fleet_criteria criteria;
    gs_acceptance acceptance;
} fleet_options;

/* Where each rank sees one GPU, every card is cuda:0, so the start of the UUID is added. */
static const char *device_label(const gs_fleet *fleet, size_t index) {
    const gs_fleet_entry *entry = &fleet->entries[index];
    bool shared = false;
    for (size_t i = index - (index > 0); i <= index + 1 && i < fleet->entry_count; i++)
        shared |= i != index && fleet->entries[i].host == entry->host &&
                  fleet->entries[i].device_id == entry->device_id;
    const char *id = gs_text_or(entry->device_id, "-");
    return shared && entry->uuid ? gs_fleet_text(fleet, "%s %.12s", id, entry->uuid) : id;
}

static void print_table(const gs_fleet *fleet) {
    gs_columns table = gs_start_columns(
        "<host|<device|<!verdict|of median|TFLOPS|?peers' TFLOPS|<?measured in|<note");
    for (size_t i = 0; i < fleet->entry_count; i++) {
        const gs_fleet_entry *entry = &fleet->entries[i];
        gs_add_cell(&table, "%s", entry->host);
        gs_add_cell(&table, "%s", device_label(fleet, i));
        gs_add_cell(&table, "%s", gs_fleet_verdict_names[entry->verdict]);
        gs_add_cell(&table, "%s", gs_ratio_text(gs_ratio_of(entry->shown)).text);
        gs_add_cell(&table, "%s", gs_figure(gs_entry_tflops(entry)).text);
        gs_add_cell(&table, "%s", gs_figure(gs_entry_peer_tflops(entry)).text);
        gs_add_cell(&table, "%s", entry->shown ? entry->shown->peers->name : "");
        gs_add_cell(&table, "%s", gs_text_or(entry->note, ""));
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
}

/* Suspects are printed after the table, so that a long table does not scroll them away. */
static void print_suspects(const gs_fleet *fleet) {
    for (gs_suspect s = {0}; gs_next_suspect(fleet, &s);) {
        gs_print_conclusion(stdout, GS_BAD, "%-7s  %s", gs_fleet_verdict_names[s.entry->verdict],
                            gs_suspect_name(fleet, s));
        gs_print_line(stdout, "         %s", gs_text_or(s.entry->reason, ""));
        if (s.entry->differences)
            gs_print_line(stdout, "         differs in %s", s.entry->differences);
    }
    if (!gs_fleet_has_passed(fleet)) putchar('\n');
}

static gs_status draw_fleet(gs_page *page, const void *acceptance, gs_error *err) {
    (void)err;
    gs_write_acceptance(page, acceptance);
    return GS_OK;
}

static void print_passed_over(const gs_fleet *fleet) {
    const char *path = NULL;
    json_t *why = NULL;
    json_object_foreach(fleet->passed_over, path, why) {
        gs_print_line(stderr, "passed over %s: %s", path, json_string_value(why));
    }
}

static gs_status publish(const fleet_options *options, const gs_fleet *fleet, gs_outputs *outputs,
                         gs_error *err) {
    /* No output may overwrite an input, and the inputs include the files found in folders. */
    json_object_set(options->io.files_read, GS_PLAIN_ARGUMENTS, fleet->files);
    GS_TRY(gs_open_outputs(&options->io, outputs, err));
    gs_acceptance acceptance = options->acceptance;
    acceptance.fleet = fleet;
    acceptance.command = gs_text(&options->io.command_line);
    GS_TRY(gs_write_pages(&outputs->pages, draw_fleet, &acceptance, err));
    bool needs_rows = options->io.format != GS_TABLE || options->io.output_count > 0;
    for (size_t i = 0; i < fleet->entry_count && needs_rows; i++)
        GS_TRY(gs_publish_row(outputs, options->io.format, i == 0,
                              gs_entry_row(fleet, &fleet->entries[i]), err));
    if (options->io.format == GS_TABLE) {
        print_table(fleet);
        print_suspects(fleet);
    }
    FILE *prose = options->io.format == GS_TABLE ? stdout : stderr;
    const char *heading = NULL;
    json_t *cautions = gs_list_cautions(fleet), *text = NULL;
    json_object_foreach(cautions, heading, text) {
        gs_print_line(prose, "%s. %s", heading, json_string_value(text));
    }
    json_decref(cautions);
    gs_print_conclusion(prose, gs_fleet_has_passed(fleet) ? GS_GOOD : GS_BAD, "%s",
                        gs_fleet_conclusion(fleet));
    return gs_flush_output(err);
}

static int exit_status_of(const gs_fleet *fleet) {
    if (fleet->counts[GS_FLEET_WRONG]) return GS_EXIT_WRONG;
    if (fleet->counts[GS_FLEET_FAILED]) return GS_EXIT_DEVICE;
    return gs_fleet_has_passed(fleet) ? GS_EXIT_OK : GS_EXIT_GATE;
}

static int fleet_main(const void *given) {
    const fleet_options *options = given;
    gs_fleet fleet = {0};
    gs_outputs outputs = {0};
    gs_error err;
    fleet.criteria = options->criteria;
    gs_status status =
        options->io.inputs
            ? gs_merge_fleet(&fleet, options->io.inputs, &err)
            : gs_fail(&err, GS_INVALID, "fleet: expected result files, or a folder of them");
    print_passed_over(&fleet);
    if (status == GS_OK) status = publish(options, &fleet, &outputs, &err);
    int code = status == GS_OK ? exit_status_of(&fleet) : gs_report(status, &err);
    gs_close_outputs(&outputs);
    gs_fleet_free(&fleet);
    return code;
}

static gs_status parse_dtype(const gs_option *option, const char *text, void *member,
                             gs_error *err) {
    (void)option;
    gs_fleet_criteria *criteria = member;
    if (criteria->has_floor_dtype || !gs_parse_dtype(text, &criteria->floor_dtype))
        return gs_refuse_text(text, "one type", err);
    criteria->has_floor_dtype = true;
    return GS_OK;
}

static void set_defaults(void *criteria) {
    ((gs_fleet_criteria *)criteria)->threshold = GS_DEFAULT_THRESHOLD;
}

static gs_status finish_criteria(void *target, const gs_io_options *io, gs_error *err) {
    (void)io;
    const gs_fleet_criteria *criteria = target;
    if (!criteria->has_floor_dtype || criteria->min_tflops > 0) return GS_OK;
    return gs_fail(err, GS_INVALID, "--dtype needs --min-tflops");
}

/* clang-format off */
#define OWN(member) GS_MEMBER(gs_fleet_criteria, member)
static const gs_option criteria_options[] = {
    {"--threshold", "PERCENT", "a device further below its peers' median is slow (default 5%)",
        gs_percent_option, OWN(threshold)},
    {"--min-tflops", "RATE", "a device under this rate in its soak, or else its peak, or else its "
        "fastest case, is slow", gs_rate_option, OWN(min_tflops)},
    {"--dtype", "TYPE", "the one type that --min-tflops is for, if the rows have several",
        .parse = parse_dtype},
    {"--expect-hosts", "FILE", "the hosts that must have results: names, an MPI hostfile, or Slurm "
        "ranges such as node[01-64]",
        gs_text_option, OWN(host_list), .traits = GS_NAMES_INPUT, .expected = "one file"},
    {"--expect-devices", "N", "the devices on each host; any that a host lacks are missing",
        gs_integer_option, OWN(devices), .least = 1, .most = GS_MOST_EXPECTED_DEVICES},
    {"--expect-soak", "TIME", "a device that has not finished a soak that long is missing",
        gs_duration_option, OWN(soak_s)},
    {0},
};

static const gs_option_set criteria_set = {"Criteria", criteria_options, set_defaults, finish_criteria};

#define PARTY(member) GS_MEMBER(gs_acceptance, member)
static const gs_option form_options[] = {
    {"--customer", "NAME", "who accepts the hardware (default: left blank, to fill in)", gs_text_option, PARTY(customer), .expected = "one name"},
    {"--supplier", "NAME", "who delivers it", gs_text_option, PARTY(supplier), .expected = "one name"},
    {"--order", "TEXT", "the order or contract that the test is for", gs_text_option, PARTY(order), .expected = "one order"},
    {0},
};

static const gs_option_set form_set = {.heading = "Acceptance report", .options = form_options};

const gs_command gs_fleet_command = {
    "fleet", "FILE...", "find the slow, wrong and missing among many devices", sizeof(fleet_options),
    {GS_USE(criteria_set, fleet_options, criteria), GS_USE(form_set, fleet_options, acceptance),
     {.set = &gs_output_set}},
    {{"--output", ".html, .md, .jsonl or .csv; repeatable"}},
    .most_inputs = SIZE_MAX, .extensions = "html md jsonl csv", .run = fleet_main,
    .examples = {"results/ --expect-hosts hosts.txt --expect-devices 8",
                 "results/ --min-tflops 600 -o acceptance.html"}};
/* clang-format on */
