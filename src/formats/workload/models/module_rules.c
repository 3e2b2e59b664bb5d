#include "formats/workload/models/module_rules.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Every pattern is tried on every module, and a config is not trusted. */
enum { MOST_PATTERNS = 2048, MOST_LENGTH = 4000, MOST_WILDCARDS = 6 };

/* What checkpoints put before their layers. It depends on the class that saved them, which the
 * config does not always tell, so names are compared without it. */
static const char *const prefixes[] = {"model.language_model.",
                                       "language_model.model.",
                                       "language_model.",
                                       "backbone.",
                                       "transformer.",
                                       "gpt_neox.",
                                       "bert.",
                                       "roberta.",
                                       "distilbert.transformer.",
                                       "distilbert.",
                                       "mpnet.",
                                       "vit.",
                                       "dinov2.",
                                       "model."};

static const char *without_prefix(const char *name) {
    for (size_t i = 0; i < GS_COUNT(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return name + strlen(prefixes[i]);
    return name;
}

/* Writes Python's syntax as POSIX's. False for what POSIX lacks, such as a lookahead, and for
 * counted repeats and back references, with which a short text can take any time or memory. */
static bool translate_regex(const char *python, gs_string *posix) {
    bool in_brackets = false;
    for (const char *c = python; *c; c++) {
        if (*c == '\\' && c[1]) {
            const char *class = c[1] == 'd' ? "0-9" : c[1] == 'w' ? "[:alnum:]_" : NULL;
            if (!class && gs_fits_any("[[:alnum:]]", (char[]){c[1], '\0'})) return false;
            if (class)
                gs_add(posix, in_brackets ? "%s" : "[%s]", class);
            else
                gs_add(posix, in_brackets ? "%c" : "\\%c", c[1]);
            c++;
            continue;
        }
        gs_add(posix, "%c", *c);
        in_brackets = *c == '[' || (in_brackets && *c != ']');
        if (in_brackets) continue;
        if (strncmp(c, "(?:", 3) == 0)
            c += 2;
        else if (strchr("*+?", *c) && c[1] == '?')
            c++; /* Laziness does not change what fits. */
        else if (*c == '{' || (strchr("(*+?", *c) && c[1] && strchr("*+?", c[1])) ||
                 (*c == ')' && c[1] == '+'))
            return false;
    }
    return true;
}

/* An unmarked expression ends where a part of the name does, as in transformers. */
static gs_status compile(gs_module_rule *rule, const char *python, bool is_marked, gs_error *err) {
    GS_STRING(posix);
    gs_add(&posix, "^(");
    bool is_translated = translate_regex(python, &posix);
    gs_add(&posix, is_marked ? ")" : ")(\\.|$)");
    rule->regex = gs_allocate(1, sizeof *rule->regex);
    if (is_translated && regcomp(rule->regex, gs_text(&posix), REG_EXTENDED | REG_NOSUB) == 0)
        return GS_OK;
    free(rule->regex);
    rule->regex = NULL;
    return gs_fail(err, GS_INVALID,
                   "the regular expression \"%.100s\" is not read: it may have no lookaround, "
                   "repeated group, {count} or back reference" GS_GIVE_DTYPE,
                   python);
}

static int count_wildcards(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += *text == '*';
    return count;
}

gs_status gs_add_module_rule(gs_module_rules *rules, const char *text, bool is_regex,
                             gs_scheme scheme, gs_error *err) {
    bool has_mark = strncmp(text, "re:", strlen("re:")) == 0, is_marked = has_mark || is_regex;
    is_regex = is_marked || strpbrk(text, "\\(^$|+") || strncmp(text, ".*", 2) == 0;
    const char *name = without_prefix(text);
    if (strlen(text) > MOST_LENGTH || (!is_regex && count_wildcards(text) > MOST_WILDCARDS))
        return gs_fail(err, GS_INVALID,
                       "the name \"%.60s...\" is too long or has too many wildcards", text);
    if (!name[0]) return GS_OK;
    uint32_t index = (uint32_t)rules->count;
    GS_PUSH(rules->list, rules->capacity, rules->count,
            (gs_module_rule){.text = gs_copy_of(text, strlen(text) + 1), .scheme = scheme});
    rules->names_experts |=
        gs_fits_any(is_regex ? "*experts*[0-9]*" : "*experts.*[0-9]*.* *experts.[0-9]*", text);
    if (!is_regex && !strpbrk(name, "*?[")) {
        uint32_t known = rules->by_name.keys.count;
        uint32_t *first = gs_map_value(&rules->by_name, name, strlen(name), sizeof *first);
        if (rules->by_name.keys.count > known)
            *first = index;
        else
            rules->list[index].is_used = true;
        return GS_OK;
    }
    if (rules->pattern_count == MOST_PATTERNS)
        return gs_fail(err, GS_INVALID, "the limit is %d patterns of modules", MOST_PATTERNS);
    GS_PUSH(rules->patterns, rules->pattern_capacity, rules->pattern_count, index);
    if (is_regex)
        return compile(&rules->list[index], text + (has_mark ? strlen("re:") : 0), is_marked, err);
    gs_string pattern = {0};
    gs_add(&pattern, "*.%s.*", name);
    rules->list[index].pattern = pattern.bytes;
    return GS_OK;
}

static bool fits_regex(const gs_module_rule *rule, const char *name) {
    gs_short_text whole;
    if (regexec(rule->regex, name, 0, NULL, 0) == 0) return true;
    for (size_t i = 0; i < GS_COUNT(prefixes); i++) {
        /* A longer prefix can matter only to an expression that spells out some of it. */
        gs_short_text word;
        GS_FORMAT(word.text, "%.4s", gs_text_or(strstr(prefixes[i], "language"), prefixes[i]));
        if (i + 1 < GS_COUNT(prefixes) && !strstr(rule->text, word.text)) continue;
        GS_FORMAT(whole.text, "%s%s", prefixes[i], name);
        if (regexec(rule->regex, whole.text, 0, NULL, 0) == 0) return true;
    }
    return false;
}

static void take(gs_module_rules *rules, uint32_t index, uint32_t *first) {
    rules->list[index].is_used = true;
    if (index < *first) *first = index;
}

const gs_module_rule *gs_find_module_rule(gs_module_rules *rules, const char *module) {
    const char *name = without_prefix(module);
    uint32_t first = GS_NO_KEY;
    for (const char *start = name; *start; start += strcspn(start, "."), start += *start == '.') {
        for (const char *end = start; *end;) {
            end += 1 + strcspn(end + 1, ".");
            const uint32_t *index =
                gs_map_find(&rules->by_name, start, (size_t)(end - start), sizeof *index);
            if (index) take(rules, *index, &first);
        }
    }
    gs_short_text dotted;
    GS_FORMAT(dotted.text, ".model.%s.", name);
    for (size_t i = 0; i < rules->pattern_count; i++) {
        const gs_module_rule *rule = &rules->list[rules->patterns[i]];
        if (rule->regex ? fits_regex(rule, name) : fnmatch(rule->pattern, dotted.text, 0) == 0)
            take(rules, rules->patterns[i], &first);
    }
    return first == GS_NO_KEY ? NULL : &rules->list[first];
}

void gs_module_rules_free(gs_module_rules *rules) {
    for (gs_module_rule *rule = rules->list; rule && rule < rules->list + rules->count; rule++) {
        if (rule->regex) regfree(rule->regex);
        free(rule->regex);
        free(rule->pattern);
        free(rule->text);
    }
    free(rules->list);
    free(rules->patterns);
    gs_map_free(&rules->by_name);
}
