#include "ops/gemm/wrong_elements.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The multiplications to spend on a survey, which takes some tenths of a second. */
enum { BUDGET = 1 << 27, FEWEST_ELEMENTS = 1 << 12, MOST_ELEMENTS = 1 << 20 };

/* The rows or the columns that are examined. */
typedef struct lines {
    const char *noun;
    int64_t total, count;
    int64_t *numbers; /* Rising. */
    int64_t *wrong;   /* The wrong elements in each. */
    bool *chosen;     /* Those that are being described. */
} lines;

typedef struct survey {
    gs_mark_wrong_fn *mark;
    void *context;
    int64_t item, wrong_count;
    lines rows, cols;
    bool *wrong; /* Row by row. */
} survey;

/* A third each at the start, around the known one, and at the end. */
static lines choose_lines(const char *noun, int64_t total, int64_t count, int64_t known) {
    lines l = {noun,
               total,
               count,
               gs_allocate((size_t)count, sizeof(int64_t)),
               gs_allocate((size_t)count, sizeof(int64_t)),
               gs_allocate((size_t)count, sizeof(bool))};
    int64_t edge = count / 3, middle = count - 2 * edge;
    int64_t start = gs_clamp(known - middle / 2, edge, total - edge - middle);
    for (int64_t i = 0; i < count; i++)
        l.numbers[i] = i < edge ? i : i < edge + middle ? start + i - edge : total - count + i;
    return l;
}

static void free_lines(lines *l) {
    free(l->numbers);
    free(l->wrong);
    free(l->chosen);
}

static bool examine(survey *s) {
    int64_t count = s->rows.count * s->cols.count;
    gs_position *places = gs_allocate((size_t)count, sizeof *places);
    s->wrong = gs_allocate((size_t)count, sizeof *s->wrong);
    for (int64_t i = 0; i < count; i++)
        places[i] = (gs_position){s->item, s->rows.numbers[i / s->cols.count],
                                  s->cols.numbers[i % s->cols.count]};
    bool is_known = s->mark(s->context, places, count, s->wrong);
    free(places);
    for (int64_t i = 0; i < count; i++) {
        s->wrong_count += s->wrong[i];
        s->rows.wrong[i / s->cols.count] += s->wrong[i];
        s->cols.wrong[i % s->cols.count] += s->wrong[i];
    }
    return is_known && s->wrong_count > 0;
}

static void free_survey(survey *s) {
    free_lines(&s->rows);
    free_lines(&s->cols);
    free(s->wrong);
}

/* Chooses the lines with over that many wrong elements, and gives their count. */
static int64_t choose_with_over(lines *l, int64_t elements) {
    int64_t count = 0;
    for (int64_t i = 0; i < l->count; i++)
        count += l->chosen[i] = l->wrong[i] > elements;
    return count;
}

static const char *ordinal_suffix(int64_t number) {
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    return number % 100 / 10 == 1 || number % 10 > 3 ? "th" : suffixes[number % 10];
}

/* Whether the chosen lines are `run` out of every `period`, from the first of them on. */
static bool is_periodic(const lines *l, int64_t first, int64_t run, int64_t period) {
    for (int64_t i = 0; i < l->count; i++) {
        int64_t offset = l->numbers[i] - l->numbers[first];
        if (l->chosen[i] != (offset >= 0 && offset % period < run)) return false;
    }
    return true;
}

/* "" if the chosen lines are most of the lines, and have no pattern. */
static gs_short_text describe(const lines *l, int64_t count) {
    enum { MOST_LISTED = 4 };
    gs_short_text out = {""};
    int64_t first = 0, last = l->count - 1, run = 0;
    while (!l->chosen[first])
        first++;
    while (!l->chosen[last])
        last--;
    while (first + run < l->count && l->chosen[first + run])
        run++;
    int64_t next = first + run, from = l->numbers[first], to = l->numbers[last];
    while (next < last && !l->chosen[next])
        next++;
    const char *edge = to == l->total - 1 ? "last" : from == 0 ? "first" : NULL;
    if (count == l->count) return out;
    if (count == run && edge && count == 1) {
        GS_FORMAT(out.text, "the %s %s", edge, l->noun);
    } else if (count == run && edge) {
        GS_FORMAT(out.text, "the %s %" PRId64 " %ss", edge, to - from + 1, l->noun);
    } else if (count == run && count > 2) {
        GS_FORMAT(out.text, "%ss %" PRId64 " to %" PRId64, l->noun, from, to);
    } else if (count > 2 * run && is_periodic(l, first, run, l->numbers[next] - from)) {
        int64_t period = l->numbers[next] - from;
        if (run == 1)
            GS_FORMAT(out.text, "every %" PRId64 "%s %s", period, ordinal_suffix(period), l->noun);
        else
            GS_FORMAT(out.text, "%" PRId64 " of every %" PRId64 " %ss", run, period, l->noun);
        gs_append(out.text, sizeof out.text, " ", "(from %s %" PRId64 ")", l->noun, from);
    } else if (count <= MOST_LISTED) {
        GS_FORMAT(out.text, "%s%s", l->noun, gs_plural(count));
        for (int64_t i = first; i <= last; i++)
            if (l->chosen[i])
                gs_append(out.text, sizeof out.text,
                          i == first  ? " "
                          : i == last ? " and "
                                      : ", ",
                          "%" PRId64, l->numbers[i]);
    } else if (2 * count <= l->count) {
        GS_FORMAT(out.text, "some %ss between %" PRId64 " and %" PRId64, l->noun, from, to);
    }
    return out;
}

/* Broken edges make whole rows wrong and whole columns too, so that every line has a wrong element.
 * A wrong value may be right by chance, so "whole" means over half. */
static bool is_rows_and_columns(survey *s, int64_t *rows, int64_t *cols) {
    *rows = choose_with_over(&s->rows, s->cols.count / 2);
    *cols = choose_with_over(&s->cols, s->rows.count / 2);
    if (*rows == 0 || *cols == 0 || 2 * *rows > s->rows.count || 2 * *cols > s->cols.count)
        return false;
    for (int64_t i = 0; i < s->rows.count * s->cols.count; i++)
        if (s->wrong[i] && !s->rows.chosen[i / s->cols.count] && !s->cols.chosen[i % s->cols.count])
            return false;
    return true;
}

static void add_place(gs_string *text, survey *s) {
    int64_t rows = 0, cols = 0;
    if (is_rows_and_columns(s, &rows, &cols)) {
        gs_add(text, ", in %s and in %s", describe(&s->rows, rows).text,
               describe(&s->cols, cols).text);
        return;
    }
    gs_short_text in_rows = describe(&s->rows, choose_with_over(&s->rows, 0));
    gs_short_text in_cols = describe(&s->cols, choose_with_over(&s->cols, 0));
    if (in_rows.text[0] || in_cols.text[0])
        gs_add(text, ", in %s%s%s", in_cols.text, in_rows.text[0] && in_cols.text[0] ? " of " : "",
               in_rows.text);
    else if (s->wrong_count < s->rows.count * s->cols.count)
        gs_add(text, ", all over C");
}

/* If a sample's wrong elements lie in a few rows or columns, counts them along the whole of those.
 * Gives 0 otherwise. */
static int64_t count_along_wrong_lines(survey *s, int64_t most_elements) {
    for (int by_rows = 0; by_rows < 2; by_rows++) {
        lines *few = by_rows ? &s->rows : &s->cols, *across = by_rows ? &s->cols : &s->rows;
        int64_t count = choose_with_over(few, 0);
        bool may_be_only_sampled = few->count < few->total && count > few->count / 32;
        if (may_be_only_sampled || count > most_elements / across->total) continue;
        lines wrong = choose_lines(few->noun, few->total, count, 0);
        lines all = choose_lines(across->noun, across->total, across->total, 0);
        for (int64_t i = 0, taken = 0; i < few->count; i++)
            if (few->chosen[i]) wrong.numbers[taken++] = few->numbers[i];
        survey whole = {s->mark, s->context, s->item, .rows = by_rows ? wrong : all,
                        .cols = by_rows ? all : wrong};
        int64_t found = examine(&whole) ? whole.wrong_count : 0;
        free_survey(&whole);
        return found;
    }
    return 0;
}

void gs_survey_wrong_elements(const gs_product *product, gs_position known, gs_mark_wrong_fn *mark,
                              void *context, gs_error *err) {
    const gs_matrix *c = &product->c;
    int64_t most = gs_clamp(BUDGET / product->a.cols, FEWEST_ELEMENTS, MOST_ELEMENTS);
    int64_t rows = gs_min(c->rows, gs_max((int64_t)sqrt((double)most), most / c->cols));
    survey s = {mark, context, known.item, .rows = choose_lines("row", c->rows, rows, known.row),
                .cols = choose_lines("column", c->cols, gs_min(c->cols, most / rows), known.col)};
    if (examine(&s)) {
        int64_t examined = s.rows.count * s.cols.count, total = c->rows * c->cols;
        int64_t least = examined < total ? count_along_wrong_lines(&s, most) : 0;
        int64_t count = least ? least : s.wrong_count;
        GS_STRING(text);
        gs_add(&text, "%s%" PRId64 " of %" PRId64 " %selement%s%s %s wrong",
               least ? "at least " : "", count, least ? total : examined,
               !least && examined < total ? "sampled " : "", gs_plural(examined),
               c->batch > 1 ? " of that item" : "", count == 1 ? "is" : "are");
        if (s.wrong_count > 1) add_place(&text, &s);
        gs_append(err->text, sizeof err->text, "; ", "%s", gs_text(&text));
    }
    free_survey(&s);
}
