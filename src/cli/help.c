/* The help, printed from the tables of commands and options. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

enum { HELP_COLUMN = 31 };

static void print_flag(const Flag *flag) {
    int width =
        flag->letter ? printf("  -%c, --%s", flag->letter, flag->name) : printf("      --%s", flag->name);
    if (flag->value) width += printf(" %s", flag->value);
    printf("%*s%s\n", HELP_COLUMN + 1 - width, "", flag->help);
}

/* Gives the rest of the text. */
static const char *print_example(const char *lines) {
    const int length = (int)strcspn(lines, "\n");
    printf("  %.*s\n", length, lines);
    return lines + length + 1;
}

static void print_command_help(const Command *command) {
    printf("plait %s: %s\n\nUsage: plait %s %s%s[OPTIONS]\n\nOptions:\n", command->name, command->summary,
           command->name, command->usage, *command->usage ? " " : "");
    for (FlagId id = 0; id < FLAG_COUNT; id++)
        if (command->flags & FLAG_BIT(id)) print_flag(&flags[id]);
    puts("\nExamples:");
    for (const char *lines = command->examples; *lines;) lines = print_example(lines);
}

static void print_overview(void) {
    puts("Plait compiles tensor programs: it differentiates them, fuses them, and runs them or writes C.\n"
         "It also compiles collective algorithms: it proves them, predicts their time, runs them on several\n"
         "ranks, and writes MSCCL XML. DaCe's SDFGs (.sdfg, .sdfgz) are taken as functions are.\n\n"
         "Usage: plait COMMAND FILE [OPTIONS]\n"
         "       plait COMMAND --help\n"
         "       plait --version\n\n"
         "Commands:");
    for (int number = 0; command_at(number); number++)
        printf("  %-9s%s\n", command_at(number)->name, command_at(number)->summary);
    puts("\nCommon options:");
    for (FlagId id = FLAG_ENTRY; id <= FLAG_RANKS; id++) print_flag(&flags[id]);
    print_flag(&flags[FLAG_JSON]);
    puts("\nExamples:");
    for (int number = 0; command_at(number); number++) print_example(command_at(number)->examples);
    puts("\nExit status: 0 success, 1 wrong input, 2 wrong usage, 3 something is missing on this machine.\n"
         "Environment: PLAIT_CACHE_DIR, CC, OMP_NUM_THREADS, PLAIT_ALGORITHM, PLAIT_TUNING, PLAIT_TIMEOUT.");
}

void print_help(const Command *command) {
    if (command)
        print_command_help(command);
    else
        print_overview();
}
