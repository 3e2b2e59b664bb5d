#include "cli/command.h"

#include "base/spelling.h"
#include "cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool gs_is_listed(const char *word, const char *list) {
    for (size_t length = 0; list && *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0) return true;
    }
    return false;
}

const char *gs_given_among(const gs_io_options *io, const char *flags) {
    for (void *at = json_object_iter(io->given); at; at = json_object_iter_next(io->given, at))
        if (gs_is_listed(json_object_iter_key(at), flags)) return json_object_iter_key(at);
    return NULL;
}

size_t gs_list_options(const gs_command *command, gs_option *out, const char **headings) {
    gs_gather_options();
    size_t count = 0;
    const char *heading = NULL, *shown = NULL;
    for (const struct gs_set_use *use = command->sets; use->set; use++) {
        heading = gs_text_or(use->set->heading, heading);
        for (const gs_option *option = use->set->options; option->flag; option++) {
            heading = gs_text_or(option->heading, heading);
            if (gs_is_listed(option->flag, use->except)) continue;
            out[count] = *option;
            out[count].offset += use->offset;
            for (size_t i = 0; command->own_help[i][0]; i++)
                if (strcmp(command->own_help[i][0], option->flag) == 0)
                    out[count].help = command->own_help[i][1];
            if (headings) headings[count] = gs_order_texts(heading, shown) != 0 ? heading : NULL;
            shown = heading;
            count++;
        }
    }
    return count;
}

const char *const gs_short_flags[][2] = {
    {"-h", "--help"}, {"-V", "--version"}, {"-o", "--output"}, {NULL}};

bool gs_needs_equals(const gs_option *option) {
    return option->argument && strncmp(option->argument, "[=", 2) == 0;
}

/* getopt_long takes any unique prefix of a flag, which a later option could make ambiguous. */
static const gs_option *find_option(const gs_option *options, size_t count, const char *word) {
    for (size_t i = 0; gs_short_flags[i][0]; i++)
        if (strncmp(word, gs_short_flags[i][0], 2) == 0) word = gs_short_flags[i][1];
    size_t length = strcspn(word, "=");
    for (const gs_option *option = options; option < options + count; option++)
        if (length == strlen(option->flag) && strncmp(word, option->flag, length) == 0)
            return option;
    return NULL;
}

static gs_status refuse_flag(const gs_command *command, const char *word, gs_error *err) {
    gs_option options[GS_MAX_OPTIONS];
    GS_STRING(takers);
    for (const gs_command *const *other = gs_commands; *other; other++)
        if (find_option(options, gs_list_options(*other, options, NULL), word))
            gs_add_item(&takers, ", ", "%s", (*other)->name);
    GS_STRING(flag);
    gs_add(&flag, "%.*s", (int)gs_min(100, (int64_t)strcspn(word, "=")), word);
    if (takers.length)
        return gs_fail(err, GS_INVALID, "%s does not apply to `%s`; it is an option of: %s",
                       gs_text(&flag), command->name, gs_text(&takers));
    gs_spelling closest = {.typed = gs_text(&flag)};
    for (size_t i = 0, count = gs_list_options(command, options, NULL); i < count; i++)
        gs_offer_spelling(&closest, options[i].flag);
    if (closest.best)
        return gs_fail(err, GS_INVALID, "unknown option %s; did you mean %s?", gs_text(&flag),
                       closest.best);
    return gs_fail(err, GS_INVALID, "unknown option %s; `gemmscope help %s` lists the options",
                   gs_text(&flag), command->name);
}

static void note_value(json_t *lists, const char *flag, const char *value) {
    if (!json_object_get(lists, flag)) json_object_set_new(lists, flag, json_array());
    json_array_append_new(json_object_get(lists, flag), json_string_nocheck(value));
}

void gs_note_input(const gs_io_options *io, const char *reader, const char *path) {
    note_value(io->files_read, reader, path);
}

static gs_status take_value(const gs_option *option, const char *value, gs_io_options *io,
                            gs_error *err) {
    note_value(io->given, option->flag, value);
    if (option->traits & GS_NAMES_INPUT) gs_note_input(io, option->flag, value);
    return option->parse(option, value, (char *)io + option->offset, err);
}

static bool names_results(const char *word) {
    return word && word[0] != '-' &&
           (gs_has_extension(word, "jsonl") || gs_has_extension(word, "csv"));
}

/* Whether the option can stand alone, and has no true and false among its own values. */
static bool is_switch(const gs_option *option) {
    return !option->argument || (option->argument[0] == '[' && !gs_needs_equals(option));
}

/* A switch that is false is as if it were not given. It cannot undo one that was. */
static gs_status take_false(const gs_option *option, const gs_io_options *io, gs_error *err) {
    if (!gs_given_among(io, option->flag)) return GS_OK;
    return gs_fail(err, GS_INVALID, "%s is given as both true and false", option->flag);
}

/* What getopt_long returns. */
enum { POSITIONAL = 1, LACKS_VALUE = ':', UNKNOWN = '?', WELL_FORMED = 256 };

static gs_status take_option(const gs_option *option, int code, char **argv, gs_io_options *io,
                             gs_error *err) {
    if (code == LACKS_VALUE)
        return gs_fail(err, GS_INVALID, "%s: expected %s", option->flag, option->argument);
    const char *value = optarg;
    /* Any other optional value is a result file, and so can be told from a config without an "=".
     */
    if (option->argument && !value && !gs_needs_equals(option) && names_results(argv[optind]))
        value = argv[optind++];
    if (value && is_switch(option)) {
        if (strcasecmp(value, "false") == 0) return take_false(option, io, err);
        if (strcasecmp(value, "true") == 0) value = NULL;
    }
    if (value && !option->argument)
        return gs_fail(err, GS_INVALID, "%s: expected no value, or true or false", option->flag);
    if (take_value(option, gs_text_or(value, ""), io, err) == GS_OK) return GS_OK;
    gs_add_context(err, "%s", option->flag);
    return err->status;
}

static gs_status take_argument(const gs_option *options, size_t count, const char *word,
                               gs_io_options *io, gs_error *err) {
    const char *flag = io->command->argument_flag;
    const gs_option *option = flag ? find_option(options, count, flag) : NULL;
    if (!option && json_array_size(io->inputs) == io->command->most_inputs)
        return gs_fail(err, GS_INVALID, "unexpected argument \"%.100s\"; see --help", word);
    gs_note_input(io, GS_PLAIN_ARGUMENTS, word);
    if (option) return option->parse(option, word, (char *)io + option->offset, err);
    gs_add_to_list(&io->inputs, json_string_nocheck(word));
    return GS_OK;
}

static gs_status take_words(int argc, char **argv, gs_io_options *io, gs_error *err) {
    gs_option options[GS_MAX_OPTIONS];
    struct option table[GS_MAX_OPTIONS + 1] = {0};
    size_t count = gs_list_options(io->command, options, NULL);
    for (size_t i = 0; i < count; i++) {
        table[i] = (struct option){options[i].flag + 2, optional_argument, NULL, WELL_FORMED};
        if (options[i].argument && options[i].argument[0] != '[')
            table[i].has_arg = required_argument;
    }
    opterr = 0;
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, "-:hVo:", table, NULL);
        if (code == -1) break;
        const gs_option *option = code == UNKNOWN ? NULL : find_option(options, count, word);
        if (code == POSITIONAL)
            GS_TRY(take_argument(options, count, word, io, err));
        else
            GS_TRY(option ? take_option(option, code, argv, io, err)
                          : refuse_flag(io->command, word, err));
    }
    for (; optind < argc; optind++)
        GS_TRY(take_argument(options, count, argv[optind], io, err));
    return GS_OK;
}

gs_status gs_parse_options(const gs_command *command, int argc, char **argv,
                           gs_io_options **options, gs_error *err) {
    gs_io_options *io = *options = gs_allocate(1, command->size);
    *io = (gs_io_options){.command = command, .given = json_object(), .files_read = json_object()};
    for (const struct gs_set_use *use = command->sets; use->set; use++)
        if (use->set->set_defaults) use->set->set_defaults((char *)io + use->offset);
    gs_add(&io->command_line, "gemmscope %s", command->name);
    for (int i = 1; i < argc; i++) {
        gs_add(&io->command_line, " ");
        gs_add_shell_word(&io->command_line, argv[i]);
    }
    GS_TRY(take_words(argc, argv, io, err));
    if (io->help || io->version) return GS_OK;
    for (const struct gs_set_use *use = command->sets; use->set; use++)
        if (use->set->finish) GS_TRY(use->set->finish((char *)io + use->offset, io, err));
    return GS_OK;
}

void gs_free_options(gs_io_options *io) {
    if (!io) return;
    gs_option options[GS_MAX_OPTIONS];
    for (size_t i = gs_list_options(io->command, options, NULL); i-- > 0;)
        if (options[i].traits & GS_HOLDS_JSON)
            json_decref(*(json_t **)((char *)io + options[i].offset));
    gs_string_free(&io->command_line);
    json_decref(io->inputs);
    json_decref(io->output_names);
    json_decref(io->given);
    json_decref(io->files_read);
    free(io);
}
