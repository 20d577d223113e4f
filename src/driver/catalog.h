/* Finding targets, machines and passes by the names that users give. A wrong name is a usage error. */
#ifndef PLAIT_DRIVER_CATALOG_H
#define PLAIT_DRIVER_CATALOG_H

#include "target/target.h"

const Target *catalog_target(Context *ctx, const char *name); /* NULL gives the default */
const Pass *catalog_pass(Context *ctx, const char *name);

/* One that the target plans for. NULL gives its default, which for the interpreter is NULL. */
const Machine *catalog_machine(Context *ctx, const Target *target, const char *name);

/* Fails unless this computer can run the target's code for the machine. */
void require_runs_here(Context *ctx, const Target *target, const Machine *machine);

#endif
