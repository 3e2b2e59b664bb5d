/* gemmscope fleet */
#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/pages.h"
#include "fleet/rows.h"
#include "fleet/words.h"
#include "report/fleet_page.h"
#include "results/likeness.h"

static gs_status read_terms(const gs_options *options, gs_terms *terms, gs_error *err) {
    const gs_acceptance *given = &options->acceptance;
    *terms = (gs_terms){.threshold = options->threshold,
                        .min_tflops = given->min_tflops,
                        .soak_s = given->expected_soak_s,
                        .devices = given->expected_devices,
                        .host_list = given->expected_hosts};
    if (!options->inputs)
        return gs_fail(err, GS_INVALID, "fleet: expected result files, or a folder of them");
    const json_t *types = options->overrides.fields[GS_FIELD_DTYPE].values;
    if (!types) return GS_OK;
    if (!(given->min_tflops > 0)) return gs_fail(err, GS_INVALID, "--dtype needs --min-tflops");
    const char *name = json_string_value(json_array_get(types, 0));
    terms->has_floor_dtype =
        name && json_array_size(types) == 1 && gs_parse_dtype(name, &terms->floor_dtype);
    return terms->has_floor_dtype ? GS_OK : gs_fail(err, GS_INVALID, "--dtype: expected one type");
}

/* Where each rank sees one GPU all are cuda:0, and the start of the UUID tells them apart. */
static gs_short_text device_label(const gs_fleet *fleet, size_t index) {
    const gs_unit *m = &fleet->units[index];
    bool shared = false;
    for (size_t i = index - (index > 0); i <= index + 1 && i < fleet->unit_count; i++)
        shared |= i != index && fleet->units[i].host == m->host &&
                  fleet->units[i].device_id == m->device_id;
    gs_short_text label;
    GS_FORMAT(label.text, "%.40s", gs_text_or(m->device_id, "-"));
    if (shared && m->uuid) gs_append(label.text, sizeof label.text, " ", "%.12s", m->uuid);
    return label;
}

static gs_status print_table(const gs_fleet *fleet, gs_error *err) {
    gs_columns table =
        gs_start_columns("<host|<device_id|<verdict|of fleet|TFLOPS|fleet|<measured in|<note");
    for (size_t i = 0; i < fleet->unit_count; i++) {
        const gs_unit *m = &fleet->units[i];
        gs_short_text host, device = device_label(fleet, i);
        GS_FORMAT(host.text, "%s", m->host);
        gs_add_cell(&table, "%s", gs_mend_text(host.text));
        gs_add_cell(&table, "%s", gs_mend_text(device.text));
        gs_add_cell(&table, "%s", gs_ruling_names[m->ruling]);
        gs_add_cell(&table, "%s", gs_ratio_text(gs_ratio_of(m->shown)).text);
        gs_add_cell(&table, "%s", gs_figure(gs_unit_tflops(m)).text);
        gs_add_cell(&table, "%s", gs_figure(gs_unit_reference(m)).text);
        gs_add_cell(&table, "%s", m->shown ? gs_peers_name(m->shown->peers).text : "");
        gs_add_cell(&table, "%s", gs_text_or(m->note, ""));
    }
    gs_print_columns(stdout, &table);
    putchar('\n');
    return gs_end_columns(&table, err);
}

/* They come last, where the table has not scrolled them away. */
static void print_suspects(const gs_fleet *fleet) {
    for (gs_suspect s = {0}; gs_next_suspect(fleet, &s);) {
        gs_print_line(stdout, "%-8s%s", gs_ruling_names[s.unit->ruling], gs_suspect_name(s).text);
        gs_print_line(stdout, "        %s", gs_text_or(s.unit->reason, ""));
        if (s.unit->differences)
            gs_print_line(stdout, "        differs in %s", s.unit->differences);
    }
    if (fleet->counts[GS_RULED_OK] < fleet->unit_count) putchar('\n');
}

static gs_status write_rows(const gs_options *options, const gs_fleet *fleet, gs_output *outputs,
                            gs_error *err) {
    gs_status status = GS_OK;
    json_t *columns = NULL;
    for (size_t i = 0; i < fleet->unit_count && status == GS_OK; i++) {
        json_t *row = gs_unit_row(fleet, &fleet->units[i]);
        if (i == 0) gs_write_header(stdout, options->format, columns = gs_keys_of(row));
        if (options->format != GS_TABLE) gs_write_row(stdout, options->format, columns, row);
        for (int o = 0; o < options->output_count && status == GS_OK; o++) {
            if (i == 0) status = gs_output_begin_with(&outputs[o], columns, err);
            if (status == GS_OK) status = gs_output_write(&outputs[o], row, err);
        }
        json_decref(row);
    }
    json_decref(columns);
    return status;
}

static gs_status draw_fleet(gs_page *page, const void *fleet, gs_error *err) {
    return gs_write_fleet(page, fleet, err);
}

static gs_status publish(const gs_options *options, const gs_fleet *fleet, gs_pages *pages,
                         gs_output *outputs, gs_error *err) {
    /* The inputs to spare are the files that the folders held. */
    gs_options spared = *options;
    spared.inputs = fleet->files;
    spared.config = fleet->terms.host_list;
    GS_TRY(gs_open_pages(&spared, pages, err));
    for (int i = 0; i < options->output_count; i++)
        GS_TRY(gs_output_open(&outputs[i], options->outputs[i], err));
    GS_TRY(gs_write_pages(pages, draw_fleet, fleet, err));
    if (options->format != GS_TABLE || options->output_count > 0)
        GS_TRY(write_rows(options, fleet, outputs, err));
    if (options->format == GS_TABLE) {
        GS_TRY(print_table(fleet, err));
        print_suspects(fleet);
    }
    FILE *prose = options->format == GS_TABLE ? stdout : stderr;
    gs_statements cautions;
    gs_state_cautions(fleet, &cautions);
    for (int i = 0; i < cautions.count; i++)
        gs_print_line(prose, "%s. %s", cautions.list[i].lead, gs_mend_text(cautions.list[i].text));
    gs_print_line(prose, "%s", gs_fleet_conclusion(fleet).text);
    return gs_flush_output(err);
}

static int exit_status_of(const gs_fleet *fleet) {
    if (fleet->counts[GS_RULED_WRONG]) return GS_EXIT_WRONG;
    if (fleet->counts[GS_RULED_FAILED]) return GS_EXIT_DEVICE;
    return fleet->counts[GS_RULED_OK] < fleet->unit_count ? GS_EXIT_GATE : GS_EXIT_OK;
}

int gs_fleet_command(const gs_options *options) {
    gs_fleet fleet = {0};
    gs_pages pages = {0};
    gs_output outputs[GS_MAX_OUTPUTS] = {0};
    gs_error err;
    gs_status status = read_terms(options, &fleet.terms, &err);
    if (status == GS_OK) status = gs_merge_fleet(&fleet, options->inputs, &err);
    if (status == GS_OK) status = publish(options, &fleet, &pages, outputs, &err);
    int code = status == GS_OK ? exit_status_of(&fleet) : gs_report(status, &err);
    for (int i = 0; i < options->output_count; i++)
        gs_output_close(&outputs[i]);
    gs_close_pages(&pages);
    gs_fleet_free(&fleet);
    return code;
}
