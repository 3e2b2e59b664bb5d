#include "gpu/switches.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const fault_names[FAULT_COUNT] = {"wrong_element",
                                                     "skip_last_k",
                                                     "overrun",
                                                     "modify_a",
                                                     "tf32",
                                                     "ignore_scales",
                                                     "no_output",
                                                     "illegal_address",
                                                     "hang",
                                                     "matmul_syncs",
                                                     "fast_clock",
                                                     "throttled",
                                                     "idle_kernels",
                                                     "cupti_drops",
                                                     "cupti_zeros",
                                                     "lost_copies",
                                                     "launches_block",
                                                     "split_k_drops_tail",
                                                     "split_k_undeclared",
                                                     "power_limited",
                                                     "forgets_scales",
                                                     "underrun",
                                                     "idles_unless_nan",
                                                     "remembers",
                                                     "ignore_beta",
                                                     "ignore_bias",
                                                     "ignore_lda",
                                                     "writes_padding",
                                                     "skip_last_group",
                                                     "corrected_ecc",
                                                     "uncorrected_ecc",
                                                     "xid"};

/* NAME, NAME:NTH or NAME:NTH+ */
typedef struct trigger {
    char name[64];
    int64_t first, last;
} trigger;

enum { MOST_FAILURES = 16 };
static trigger failures[MOST_FAILURES], faults[FAULT_COUNT];
static pthread_once_t parsed = PTHREAD_ONCE_INIT;

static bool next_trigger(const char **text, trigger *out) {
    if (!*text || !**text) return false;
    *out = (trigger){.first = 1, .last = INT64_MAX};
    int length = (int)strcspn(*text, ":,");
    snprintf(out->name, sizeof out->name, "%.*s", length, *text);
    if ((*text)[length] == ':') {
        char *end;
        out->first = strtoll(*text + length + 1, &end, 10);
        if (out->first < 1) give_up("calls count from 1 in", *text);
        if (*end != '+') out->last = out->first;
    }
    *text += strcspn(*text, ",");
    *text += **text == ',';
    return true;
}

static void parse_triggers(void) {
    const char *text = getenv("STANDIN_FAIL");
    for (int i = 0; i < MOST_FAILURES; i++)
        next_trigger(&text, &failures[i]);
    text = getenv("STANDIN_FAULT");
    for (trigger next; next_trigger(&text, &next);) {
        int which = 0;
        while (which < FAULT_COUNT && strcmp(fault_names[which], next.name) != 0)
            which++;
        if (which == FAULT_COUNT) give_up("unknown fault", next.name);
        faults[which] = next;
    }
}

static bool fires(const trigger *when, int64_t nth) {
    return when->first <= nth && nth <= when->last;
}

bool fault_is_on(fault which) {
    pthread_once(&parsed, parse_triggers);
    return faults[which].first > 0;
}

unsigned faults_of_product(int64_t nth, const char *kernel) {
    pthread_once(&parsed, parse_triggers);
    unsigned bits = 0;
    for (int which = 0; which < FAULT_COUNT; which++)
        if (fires(&faults[which], nth)) bits |= 1U << which;
    const char *only = bits ? getenv("STANDIN_FAULT_KERNEL") : NULL;
    return only && !strstr(kernel, only) ? 0 : bits;
}

bool call_should_fail(const char *function, int64_t nth) {
    pthread_once(&parsed, parse_triggers);
    for (int i = 0; i < MOST_FAILURES; i++) {
        if (!fires(&failures[i], nth)) continue;
        size_t length = strlen(failures[i].name);
        if (strncmp(function, failures[i].name, length) == 0 &&
            (!function[length] || strcmp(function + length, "_v2") == 0))
            return true;
    }
    return false;
}

double switch_number(const char *name, double fallback) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    double value = strtod(text, &end);
    if (*end) give_up("not a number", name);
    return value;
}

int switch_driver_version(void) {
    return (int)switch_number("STANDIN_DRIVER_VERSION", 13000);
}

static const char *_Atomic explanation = "";

const char *last_explanation(void) {
    return explanation;
}

int explain(int status, const char *reason) {
    explanation = reason;
    if (getenv("STANDIN_VERBOSE")) fprintf(stderr, "CUDA stand-in: %s\n", reason);
    return status;
}

void give_up(const char *problem, const char *subject) {
    fprintf(stderr, "CUDA stand-in: %s: %s\n", problem, subject);
    abort();
}

void *allocate_zeroed(uint64_t bytes) {
    void *block = calloc(1, bytes ? bytes : 1);
    if (!block) give_up("out of memory", "the host");
    return block;
}
