/* A command-line option is a row that has its own parser, help and place in a struct. Commands and
 * back ends own their rows. The help, the manual and the completions are all made from them. */
#pragma once

#include "formats/config/values.h"

typedef struct gs_option gs_option;

/* Stores text, which is "" for a switch, in the option's member. text outlives the options. */
typedef gs_status gs_option_parser(const gs_option *option, const char *text, void *member,
                                   gs_error *err);

enum {
    GS_NAMES_INPUT = 1,   /* Its value is a path that no output may replace. */
    GS_HOLDS_JSON = 2,    /* Its member is a json_t *, which is released with the options. */
    GS_IMPLIES_DEVICE = 4 /* Giving it chooses the back end that owns it. */
};

/* A list of these ends with a NULL flag. */
struct gs_option {
    const char *flag;
    const char *argument; /* For the help. NULL for a switch, and in brackets if it is optional. */
    const char *help;
    gs_option_parser *parse;
    size_t offset, size; /* Of its member. A parser that needs the whole struct leaves them 0. */
    unsigned traits;
    int64_t least, most;        /* The range of an integer, or of the indices into choices. */
    const char *const *choices; /* The names that it takes, if they are few. */
    const char *expected;       /* For gs_text_option's message: "one file". */
    const char *heading;        /* Begins a group of options in the help. Optional. */
};

#define GS_MEMBER(type, member)                                                                    \
    .offset = offsetof(type, member), .size = sizeof(__typeof__(((type *)NULL)->member))
#define GS_CHOICES(names) .choices = (names), .most = (int64_t)GS_COUNT(names) - 1

/* The usual parsers, with the type of the member that each fills. */
gs_option_parser gs_switch_option;   /* bool */
gs_option_parser gs_integer_option;  /* int or int64_t */
gs_option_parser gs_choice_option;   /* int or an enum: the index of the name */
gs_option_parser gs_duration_option; /* double, in seconds */
gs_option_parser gs_percent_option;  /* double, as a share of 1 */
gs_option_parser gs_text_option;     /* const char *; the option cannot be repeated */
gs_option_parser gs_path_option;     /* char[PATH_MAX] */
gs_option_parser gs_names_option;    /* json_t *, a list of texts */

/* Fails with: expected <expectation>, not "<text>". */
gs_status gs_refuse_text(const char *text, const char *expectation, gs_error *err);

/* As gs_read_integer, so that flags and configs accept the same spellings. */
gs_status gs_read_integer_text(const char *text, int64_t least, int64_t most, int64_t *out,
                               gs_error *err);

/* Calls parse for each item between the commas of text. */
gs_status gs_parse_items(const gs_option *option, const char *text, gs_option_parser *parse,
                         void *member, gs_error *err);

/* The same where an item may be a range of whole numbers, and parse then gets each number.
 * "128..1024" doubles from the first, and ends with the last. "128..1024:64" goes in steps of 64.
 */
gs_status gs_parse_ranges(const gs_option *option, const char *text, gs_option_parser *parse,
                          void *member, gs_error *err);

/* Takes over value, and creates *list if it is NULL. A repeated option so gives a longer list. */
void gs_add_to_list(json_t **list, json_t *value);
