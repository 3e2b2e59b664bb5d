/* A command is a row that lists its options. This parses a command line by that row. */
#pragma once

#include "formats/options.h"
#include "io/row_writer.h"

enum { GS_MAX_OUTPUTS = 8, GS_MAX_OPTIONS = 128 };

typedef struct gs_command gs_command;

/* What every command has. It is the first member of each command's struct of options. */
typedef struct gs_io_options {
    const gs_command *command;
    gs_string command_line; /* As a shell would take it. */
    bool help, version, overwrite;
    gs_row_format format;
    json_t *inputs;                      /* The arguments that are not options, or NULL. */
    const char *outputs[GS_MAX_OUTPUTS]; /* Files of rows. */
    const char *pages[GS_MAX_OUTPUTS];   /* Files for people. */
    int output_count, page_count;
    json_t *output_names; /* Owns the names that were made for this rank. */
    json_t *given;        /* For each flag that was given, a list of its values. */
    json_t *files_read;   /* For each flag that names an input, a list of paths. */
} gs_io_options;

/* The key in files_read for the arguments that are not options. */
#define GS_PLAIN_ARGUMENTS "the command"

/* Options whose members are in one struct. */
typedef struct gs_option_set {
    const char *heading; /* In the help. NULL goes on under the heading before. */
    const gs_option *options;
    void (*set_defaults)(void *target); /* Optional. The struct starts zeroed. */
    /* Optional. Once all is parsed, refuses options that do not go together. */
    gs_status (*finish)(void *target, const gs_io_options *io, gs_error *err);
} gs_option_set;

struct gs_command {
    const char *name, *arguments, *summary;
    size_t size; /* Of its struct of options. */
    struct gs_set_use {
        const gs_option_set *set;
        size_t offset;      /* Of the set's struct within the command's. */
        const char *except; /* Flags that the command does not take, separated by spaces. */
    } sets[12];
    /* Flags that have another default or meaning in this command, and their help. */
    const char *own_help[10][2];
    const char *argument_flag; /* The option that a plain argument stands for, or NULL. */
    size_t most_inputs;        /* Otherwise, how many plain arguments it takes. */
    const char *extensions;    /* Those of the files that --output can name. */
    bool measures;             /* Each rank of a job then gets output files of its own. */
    bool takes_many_devices;
    const char *group;       /* In the list of commands. NULL goes on with the group before. */
    const char *examples[5]; /* Each is the arguments after the command's name. */
    int (*run)(const void *options); /* Gives the exit status. */
};

/* For a command's sets: GS_USE(set, the command's struct, its member[, .except = "--flag"]). */
#define GS_USE(option_set, type, ...)                                                              \
    { .set = &(option_set), GS_OFFSET_IN(type, __VA_ARGS__, ) }
#define GS_OFFSET_IN(type, member, ...) .offset = offsetof(type, member), __VA_ARGS__

/* The first is the default. Ends with NULL. */
extern const gs_command *const gs_commands[];

/* Lists the command's options in the order of its help, with offsets into its struct, and gives
 * their count. headings gets the heading that comes before each, or NULL. */
size_t gs_list_options(const gs_command *command, gs_option *out, const char **headings);

/* Pairs of a short flag and the flag that it stands for. Ends with NULL. */
extern const char *const gs_short_flags[][2];

/* Whether a value must follow an equals sign, because the flag can also stand alone. */
bool gs_needs_equals(const gs_option *option);

/* argv[0] is skipped. Whatever the status, pass *options to gs_free_options afterwards. */
gs_status gs_parse_options(const gs_command *command, int argc, char **argv,
                           gs_io_options **options, gs_error *err);
void gs_free_options(gs_io_options *io);

/* Keeps every output from replacing the file at path. reader is a flag, or GS_PLAIN_ARGUMENTS. */
void gs_note_input(const gs_io_options *io, const char *reader, const char *path);

/* Whether word is one of the words in list, which are separated by spaces. list may be NULL. */
bool gs_is_listed(const char *word, const char *list);

/* The first flag on the command line that is among those listed, or NULL. */
const char *gs_given_among(const gs_io_options *io, const char *flags);
