#include "cli/terminal.h"

#include "base/launcher.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST_SCREEN = 40, PARAGRAPH_WIDTH = 100, LONGEST_LABEL = 32 };

/* Empty unless this process is one rank among several. */
static char rank_prefix[300];

static int descriptor_of(FILE *out) {
    return out == stdout ? STDOUT_FILENO : STDERR_FILENO;
}

/* mpirun gives each rank a terminal, even if its own output goes to a file. */
static bool is_terminal(FILE *out) {
    return !rank_prefix[0] && isatty(descriptor_of(out));
}

int gs_window_width(FILE *out) {
    struct winsize window = {0};
    return is_terminal(out) && ioctl(descriptor_of(out), TIOCGWINSZ, &window) == 0 ? window.ws_col
                                                                                   : 0;
}

int gs_screen_width(FILE *out) {
    const char *given = getenv("COLUMNS");
    int64_t width = 0;
    /* Programs that read our messages expect each on one line. */
    if (out != stdout && !is_terminal(out)) return 0;
    if (!(given && gs_parse_integer(given, &width) && width > 0)) width = gs_window_width(out);
    return width > 0 ? (int)gs_clamp(width, NARROWEST_SCREEN, INT16_MAX) : 0;
}

int gs_text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += !gs_continues_character(*text);
    return width;
}

size_t gs_fitting_length(const char *text, int width) {
    size_t end = 0, last_word_end = 0;
    for (int used = 0; text[end]; end++) {
        if (text[end] == ' ' && end > 0 && text[end - 1] != ' ') last_word_end = end;
        used += !gs_continues_character(text[end]);
        if (used > width && last_word_end > 0) return last_word_end;
    }
    return end;
}

bool gs_takes_escapes(FILE *out) {
    return is_terminal(out) && gs_order_texts(getenv("TERM"), "dumb") != 0;
}

static bool has_colour(FILE *out) {
    return gs_takes_escapes(out) && !gs_text_or(getenv("NO_COLOR"), "")[0];
}

static void print_styled(FILE *out, gs_tone tone, bool bold, const char *text) {
    static const int colours[] = {
        [GS_NEUTRAL] = 39, [GS_GOOD] = 32, [GS_DOUBTFUL] = 33, [GS_BAD] = 31};
    bool styled = (tone != GS_NEUTRAL || bold) && has_colour(out);
    if (styled) fprintf(out, "\033[%s%dm", bold ? "1;" : "", colours[tone]);
    gs_print_plain(out, text);
    if (styled) fputs("\033[0m", out);
}

void gs_print_toned(FILE *out, gs_tone tone, const char *text) {
    print_styled(out, tone, false, text);
}

/* The column after the last gap of two spaces near the line's start. */
static int hanging_indent(const char *text, int width) {
    int indent = 0;
    for (int i = 0; text[i] && i <= LONGEST_LABEL && i <= width / 2; i++)
        if (i >= 2 && text[i] != ' ' && text[i - 1] == ' ' && text[i - 2] == ' ') indent = i;
    return indent;
}

static void print_broken(FILE *out, int width, gs_tone tone, bool bold, const char *text) {
    int hanging = hanging_indent(text, width), indent = 0;
    GS_STRING(line);
    do {
        /* A label stays with the first word after it. */
        size_t label = indent ? 0 : (size_t)hanging;
        size_t length =
            width ? label + gs_fitting_length(text + label, width - hanging) : strlen(text);
        gs_string_clear(&line);
        gs_add(&line, "%*s%.*s", indent, "", (int)length, text);
        print_styled(out, tone, bold, gs_text(&line));
        fputc('\n', out);
        text += length + strspn(text + length, " ");
        indent = hanging;
    } while (*text);
}

void gs_print_line(FILE *out, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    print_broken(out, gs_screen_width(out), GS_NEUTRAL, false, gs_text(&text));
}

void gs_print_conclusion(FILE *out, gs_tone tone, const char *format, ...) {
    GS_STRING(text);
    GS_ADD_ARGUMENTS(&text, format);
    print_broken(out, gs_screen_width(out), tone, true, gs_text(&text));
}

void gs_print_within(FILE *out, int width, const char *text) {
    print_broken(out, width, GS_NEUTRAL, false, text);
}

void gs_print_wrapped(FILE *out, int indent, const char *text) {
    int screen = gs_screen_width(out);
    GS_STRING(line);
    gs_add(&line, "%*s%s", indent, "", text);
    gs_print_within(out, screen && screen < PARAGRAPH_WIDTH ? screen : PARAGRAPH_WIDTH,
                    gs_text(&line));
}

typedef struct prefixed_stream {
    FILE *target;
    bool is_within_line;
} prefixed_stream;

/* The launcher merges the ranks' streams, so each line goes out in one write. */
static ssize_t write_prefixed(void *context, const char *bytes, size_t size) {
    prefixed_stream *stream = context;
    for (size_t i = 0; i < size; i++) {
        if (!stream->is_within_line && bytes[i] != '\n')
            gs_print_plain(stream->target, rank_prefix);
        fputc(bytes[i], stream->target);
        stream->is_within_line = bytes[i] != '\n';
    }
    return fflush(stream->target) == 0 ? (ssize_t)size : 0;
}

static FILE *with_prefix(FILE *target, prefixed_stream *stream) {
    stream->target = target;
    setvbuf(target, NULL, _IOFBF, BUFSIZ);
    FILE *out =
        gs_allocated(fopencookie(stream, "w", (cookie_io_functions_t){.write = write_prefixed}));
    setvbuf(out, NULL, _IOLBF, BUFSIZ);
    return out;
}

void gs_name_rank_in_lines(bool prints_rows) {
    static prefixed_stream output, errors;
    gs_rank rank = gs_own_rank();
    if (rank.rank < 0 || rank.size == 1) return;
    GS_FORMAT(rank_prefix, "%s rank %" PRId64 ": ", gs_own_host().text, rank.rank);
    stderr = with_prefix(stderr, &errors);
    if (!prints_rows) stdout = with_prefix(stdout, &output);
}
