/* What both writers need: their limit, and the source lines that the steps come from. */
#ifndef PLAIT_TARGET_TIMELINE_LINES_H
#define PLAIT_TARGET_TIMELINE_LINES_H

#include "ir/schedule.h"

enum { NO_LINE = -1 };

typedef struct {
    int file, line;
    const char *text; /* without its indent, and cut if it is long; empty if it is not known */
} SourceLine;

/* Each file and line is listed once. */
typedef struct {
    VEC(const char *) files;
    VEC(SourceLine) lines;
    int *of_site; /* a number in `lines`, or NO_LINE */
} SourceLines;

SourceLines source_lines(Context *ctx, const Schedule *schedule);

void require_steps(Context *ctx, const Schedule *schedule, int limit, const char *what);

#endif
