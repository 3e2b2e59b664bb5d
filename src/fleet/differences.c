/* What sets a device apart from its peers. What either side does not know is no difference. */
#include "fleet/hearing.h"

#include <math.h>

/* Healthy devices differ by less than the share of their peers' value, or the amount. */
static const struct gauge {
    const char *name, *unit;
    double share, amount;
} gauges[GS_GAUGES] = {
    [GS_POWER_LIMIT] = {"power limit", " W", 0, 1},
    [GS_CLOCK] = {"clock", " MHz", 0.03, 0},
    [GS_POWER] = {"power", " W", 0.05, 0},
    [GS_TEMPERATURE] = {"temperature", " C", 0, 8},
    [GS_THROTTLED] = {"throttled", "%", 0, 20},
    [GS_LOADED] = {"devices loaded together", "", 0, 1},
};

static const char *const labels[GS_LABELS] = {[GS_THROTTLING] = "throttling",
                                              [GS_DRIVER] = "driver",
                                              [GS_LIBRARY] = "library",
                                              [GS_KERNEL_NAME] = "kernel",
                                              [GS_PROGRAM] = "gemmscope"};

void gs_describe_differences(const gs_attempt *t, char *text, size_t size) {
    if (!t->peers || t->peers->devices <= (size_t)gs_is_rated(t)) return;
    const gs_circumstances *usual = &t->peers->usual;
    for (int i = 0; i < GS_GAUGES; i++) {
        double own = t->seen.gauges[i], theirs = usual->gauges[i];
        if (own != theirs && fabs(own - theirs) >= gauges[i].share * theirs + gauges[i].amount)
            gs_append(text, size, "; ", "%s %.0f%s (peers %.0f%s)", gauges[i].name, own,
                      gauges[i].unit, theirs, gauges[i].unit);
    }
    for (int i = 0; i < GS_LABELS; i++) {
        /* Each device's own winning shape has its own kernel. */
        if (i == GS_KERNEL_NAME && t->task->test == GS_TEST_PEAK) continue;
        if (t->seen.labels[i] && usual->labels[i] && t->seen.labels[i] != usual->labels[i])
            gs_append(text, size, "; ", "%s %.90s (peers %.90s)", labels[i], t->seen.labels[i],
                      usual->labels[i]);
    }
}
