/* The one path of every compile, and the goals at which it may end. */
#ifndef PLAIT_DRIVER_COMPILE_H
#define PLAIT_DRIVER_COMPILE_H

#include <plait/plait.h>

typedef enum { GOAL_RUN, GOAL_FILES, GOAL_PASSES, GOAL_UNTIL, GOAL_CHECK, GOAL_SIGNATURE } Goal;

typedef struct {
    Goal goal;
    const PlaitSource *source;
    const PlaitOptions *options;   /* may be NULL */
    const char *const *pass_names; /* those to run, or the one to stop after */
    int pass_count;
} CompileRequest;

const PlaitError *compile_for(CompileRequest request, PlaitModule **made); /* `made` may be NULL */

#endif
