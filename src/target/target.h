/* A target says which machines it plans for and which passes turn a plan into its files. */
#ifndef PLAIT_TARGET_TARGET_H
#define PLAIT_TARGET_TARGET_H

#include "ir/pass.h"

typedef struct {
    const char *name, *summary;
    /* The machine to plan for unless the user names one; NULL in the interpreter, which takes graphs. */
    const Machine *(*default_machine)(void);
    bool (*plans_for)(const Machine *machine);
    bool (*runs_here)(const Machine *machine); /* NULL in a program's own target, which only writes files */
    const Pass *last_common;                   /* NULL if it takes them all */
    const Pass *const *passes;                 /* after the common ones, up to a NULL */
    const char *flags;      /* for the C compiler, beside the machine's; separated by spaces */
    bool takes_collectives; /* and no functions; it writes files that nothing here runs */
} Target;

const Target *target_named(const char *name); /* NULL if there is none */
const Target *target_at(int number);          /* NULL past the last */

#endif
