/* The file of --expect-hosts: names, an MPI hostfile, or Slurm's ranges. */
#include "core/file.h"
#include "core/text.h"
#include "fleet/stages.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_HOSTS = 200000, LONGEST_NAME = 255, MOST_DIGITS = 9 };

static const char digits[] = "0123456789", separators[] = " \t,;\"'";

typedef struct listing {
    json_t *hosts;
    size_t names; /* With repeats. */
    bool begun;
    const char *column_ends; /* Of a table, whose first column has the hosts; else "". */
} listing;

static gs_status add_host(listing *l, const char *name, gs_error *err) {
    if (++l->names > MOST_HOSTS)
        return gs_fail(err, GS_INVALID, "the limit is %d hosts", MOST_HOSTS);
    bool sound = isalnum((unsigned char)name[0]) && strlen(name) <= LONGEST_NAME;
    for (const char *c = name; *c; c++)
        sound &= isalnum((unsigned char)*c) || strchr("._-", *c);
    if (!sound) return gs_fail(err, GS_INVALID, "\"%.80s\" is not a host's name", name);
    return json_object_set_new(l->hosts, name, json_false()) == 0 ? GS_OK : gs_out_of_memory(err);
}

/* Each name that "rack[1-2]n[01-04,08]" stands for. */
static gs_status expand(listing *l, const char *pattern, gs_error *err) {
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    if (!open || strlen(pattern) > 1 << 16) return add_host(l, pattern, err);
    for (const char *at = open; at != close;) {
        const char *first = at + 1;
        size_t width = strspn(first, digits);
        const char *last = first[width] == '-' ? first + width + 1 : first;
        size_t last_width = strspn(last, digits);
        at = last + last_width;
        long low = strtol(first, NULL, 10), high = strtol(last, NULL, 10);
        if (!close || !width || !last_width || width > MOST_DIGITS || last_width > MOST_DIGITS ||
            low > high || (at != close && *at != ','))
            break;
        for (long number = low; number <= high; number++) {
            char name[2 * LONGEST_NAME];
            GS_FORMAT(name, "%.*s%0*ld%s", (int)(open - pattern), pattern, (int)width, number,
                      close + 1);
            GS_TRY(expand(l, name, err));
        }
        if (at == close) return GS_OK;
    }
    return gs_fail(err, GS_INVALID, "\"%.80s\": expected ranges such as node[01-16,20]", pattern);
}

static gs_status take_word(listing *l, char *word, bool opens_line, gs_error *err) {
    static const char slurm_key[] = "NodeName=";
    if (strncasecmp(word, slurm_key, strlen(slurm_key)) == 0) word += strlen(slurm_key);
    /* Counts of slots, as in "node1 slots=8", "node1 8" and "node1:8". */
    if (!opens_line && (strchr(word, '=') || !word[strspn(word, digits)])) return GS_OK;
    char *colon = strrchr(word, ':');
    if (colon && !colon[1 + strspn(colon + 1, digits)]) *colon = '\0';
    return expand(l, strchr(word, '@') ? strchr(word, '@') + 1 : word, err);
}

/* As `sinfo -N`, `kubectl get nodes` and spreadsheets write one. */
static bool take_heading(listing *l, const char *line) {
    static const char *const headings[] = {"host",      "hosts",    "hostname",
                                           "hostnames", "nodelist", "name"};
    char word[16];
    line += strspn(line, separators);
    size_t length = strcspn(line, separators);
    GS_FORMAT(word, "%.*s", (int)length, line);
    if (gs_find_name(word, headings, GS_COUNT(headings)) < 0) return false;
    line += length + strspn(line + length, "\"' ");
    if (*line) l->column_ends = strchr(",;", *line) ? ",;" : " \t";
    return true;
}

static gs_status take_line(listing *l, char *line, gs_error *err) {
    line += strspn(line, " \t");
    line[strcspn(line, "#")] = '\0';
    if (!line[strspn(line, separators)]) return GS_OK;
    bool is_heading = !l->begun && take_heading(l, line);
    l->begun = true;
    if (is_heading) return GS_OK;
    /* A range in a spreadsheet's cell may have commas. */
    char *after_range = line + (line[0] == '"' ? 1 + strcspn(line + 1, "\"") : 0);
    after_range[strcspn(after_range, l->column_ends)] = '\0';
    for (bool opens_line = true; *(line += strspn(line, separators)); opens_line = false) {
        char *word = line;
        /* The commas of "Features=a,b" are its own, like those of a range. */
        for (bool in_range = false, in_value = false; *line; line++) {
            in_range = *line == '[' || (in_range && *line != ']');
            in_value |= *line == '=' && !opens_line;
            if (strchr(separators, *line) && !(*line == ',' && (in_range || in_value))) break;
        }
        if (*line) *line++ = '\0';
        GS_TRY(take_word(l, word, opens_line, err));
    }
    return GS_OK;
}

static gs_status take_text(listing *l, char *text, gs_error *err) {
    for (size_t number = 1; *text; number++) {
        char *line = text + (gs_skip_bom(text) - text), *end = line + strcspn(line, "\r\n");
        text = end + (*end != '\0') + (strncmp(end, "\r\n", 2) == 0);
        *end = '\0';
        if (take_line(l, line, err) == GS_OK) continue;
        gs_add_context(err, "line %zu", number);
        return err->status;
    }
    return l->names ? GS_OK : gs_fail(err, GS_INVALID, "it names no host");
}

gs_status gs_read_host_list(gs_fleet *fleet, gs_error *err) {
    listing l = {.hosts = fleet->expected, .column_ends = ""};
    char *text = NULL;
    gs_status status =
        gs_read_text(fleet->terms.host_list, 16 * GS_MIB, "a list of hosts", &text, err);
    if (status == GS_OK) status = take_text(&l, text, err);
    free(text);
    if (status != GS_OK) gs_add_context(err, "--expect-hosts: %.200s", fleet->terms.host_list);
    return status;
}
