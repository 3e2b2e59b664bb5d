#include "cli/help.h"

#include "cli/terminal.h"

#include <ctype.h>
#include <string.h>

enum { WIDTH = 80, FLAG_WIDTH = 22 };

static void print_commands(void) {
    puts("gemmscope: how fast does a device multiply matrices, and what limits it?\n");
    for (const gs_command *const *c = gs_commands; *c; c++)
        printf("%-9s%-10s%s\n", gs_text_or((*c)->group, ""), (*c)->name, (*c)->summary);
    puts("\nExamples:\n"
         "  gemmscope                                  a short sweep on the best device\n"
         "  gemmscope run --shape 4096 -o report.html  one GEMM, and a page about it\n"
         "  gemmscope help run                         a command's options and examples");
}

static void print_option(const gs_option *option) {
    GS_STRING(usage);
    for (size_t i = 0; gs_short_flags[i][0]; i++)
        if (strcmp(gs_short_flags[i][1], option->flag) == 0)
            gs_add(&usage, "%s, ", gs_short_flags[i][0]);
    gs_add(&usage, "%s", option->flag);
    if (option->argument)
        gs_add(&usage, "%s%s", gs_needs_equals(option) ? "" : " ", option->argument);
    bool needs_own_line = usage.length > FLAG_WIDTH;
    if (needs_own_line) printf("  %s\n", gs_text(&usage));
    GS_STRING(line);
    gs_add(&line, "  %-*s  %s", FLAG_WIDTH, needs_own_line ? "" : gs_text(&usage), option->help);
    gs_print_within(stdout, WIDTH, gs_text(&line));
}

static void print_command(const gs_command *command) {
    printf("Usage: gemmscope %s [OPTIONS]%s%s\n%c%s.\n\nExamples:\n", command->name,
           command->arguments[0] ? " " : "", command->arguments,
           toupper((unsigned char)command->summary[0]), command->summary + 1);
    for (size_t i = 0; i < GS_COUNT(command->examples) && command->examples[i]; i++)
        printf("  gemmscope %s%s%s\n", command->name, command->examples[i][0] ? " " : "",
               command->examples[i]);
    gs_option options[GS_MAX_OPTIONS];
    const char *headings[GS_MAX_OPTIONS];
    bool takes_time = false;
    for (size_t i = 0, count = gs_list_options(command, options, headings); i < count; i++) {
        if (headings[i]) printf("\n%s:\n", headings[i]);
        print_option(&options[i]);
        takes_time |= gs_order_texts(options[i].argument, "TIME") == 0;
    }
    if (takes_time) puts("\nA TIME is written as 0.5, 10s, 30m or 2h.");
    puts("\nExit status:\n"
         "  0    success\n"
         "  1    a case or a device is slow or missing\n"
         "  2    bad usage, or a file that cannot be read or written\n"
         "  3    a wrong product or an impossible figure\n"
         "  4    a device or a provider is absent, crashed or hung\n"
         "  5    too noisy to decide\n"
         "  130  interrupted");
}

void gs_print_help(const gs_command *command) {
    if (command)
        print_command(command);
    else
        print_commands();
}
