/* The lists of modules in a quantisation config: exceptions, and targets of a scheme. */
#pragma once

#include "formats/workload/models/model.h"

#include <regex.h>

/* Ends the message about a quantisation that is not read. */
#define GS_GIVE_DTYPE "; give --quantize or --dtype to choose the types yourself"

typedef struct gs_module_rule {
    char *text;    /* As the config has it. */
    char *pattern; /* For fnmatch, or NULL. */
    regex_t *regex;
    gs_scheme scheme; /* Zeroed for an exception. */
    bool is_used;
} gs_module_rule;

/* Starts zeroed. Of the rules that fit a module, the first that was added counts. */
typedef struct gs_module_rules {
    gs_module_rule *list;
    size_t count, capacity;
    gs_map by_name;     /* The index of each rule that is a plain name. */
    uint32_t *patterns; /* The indices of the others. */
    size_t pattern_count, pattern_capacity;
    bool names_experts; /* Some rule may fit one expert and not the next. */
} gs_module_rules;

/* text is a module's name or a run of its parts, with or without wildcards, and then also fits all
 * that is inside that module. Or it is a regular expression, which must be marked with "re:" unless
 * is_regex, or its syntax shows it. */
gs_status gs_add_module_rule(gs_module_rules *rules, const char *text, bool is_regex,
                             gs_scheme scheme, gs_error *err);

/* The first rule that fits the module, or NULL. Marks all that fit as used. */
const gs_module_rule *gs_find_module_rule(gs_module_rules *rules, const char *module);

void gs_module_rules_free(gs_module_rules *rules);
