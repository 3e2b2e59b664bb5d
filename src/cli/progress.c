#include "cli/progress.h"

#include "cli/terminal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

gs_progress gs_progress_start(size_t total, double total_s) {
    return (gs_progress){
        .enabled = gs_takes_escapes(stderr),
        .start_ns = gs_now_ns(),
        .total = total,
        .total_s = total_s,
    };
}

void gs_progress_begin_case(gs_progress *progress, const gs_case *problem, double expected_s) {
    progress->case_start_ns = gs_now_ns();
    progress->case_s = expected_s;
    GS_FORMAT(progress->doing.text, "%s %s", gs_dtype_name(problem->dtype),
              gs_shape_text(problem).text);
    gs_progress_draw(progress);
}

void gs_progress_end_case(gs_progress *progress) {
    progress->done++;
    progress->done_s += progress->case_s;
    progress->case_s = 0;
}

static double seconds_left(const gs_progress *progress) {
    /* The estimates count as a few seconds of evidence, which steadies the figure at the start. */
    const double prior_s = 2;
    double spent_s = (double)(progress->case_start_ns - progress->start_ns) * 1e-9;
    double pace = (spent_s + prior_s) / (progress->done_s + prior_s);
    double later = progress->total_s - progress->done_s - progress->case_s;
    return fmax(0, pace * later) +
           fmax(0, pace * progress->case_s - gs_seconds_since(progress->case_start_ns));
}

static gs_short_text duration_text(double seconds) {
    gs_short_text out;
    seconds = ceil(seconds);
    if (seconds < 60)
        GS_FORMAT(out.text, "%.0fs", seconds);
    else if (seconds < 3600)
        GS_FORMAT(out.text, "%.0fm%02.0fs", floor(seconds / 60), fmod(seconds, 60));
    else
        GS_FORMAT(out.text, "%.0fh%02.0fm", floor(seconds / 3600), floor(fmod(seconds, 3600) / 60));
    return out;
}

void gs_progress_draw(gs_progress *progress) {
    enum { BAR = 24 };
    /* Drawing wakes the terminal, which takes a core from the measurement. */
    if (!progress->enabled || (progress->visible && gs_seconds_since(progress->drawn_ns) < 1))
        return;
    char bar[BAR + 1] = "";
    memset(bar, '#', BAR * progress->done / progress->total);
    char line[256];
    GS_FORMAT(line, "[%-*s] %zu/%zu, about %s left: %s", BAR, bar, progress->done, progress->total,
              duration_text(seconds_left(progress)).text, progress->doing.text);
    int screen = gs_window_width(stderr);
    fprintf(stderr, "\r%.*s\033[K", (screen ? screen : 80) - 1, line);
    progress->visible = true;
    progress->drawn_ns = gs_now_ns();
}

void gs_progress_erase(gs_progress *progress) {
    if (progress->visible) fputs("\r\033[K", stderr);
    progress->visible = false;
}
