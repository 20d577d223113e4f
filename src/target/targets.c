/* The table of targets. */
#include <string.h>

#include "target/target.h"

extern const Target target_c, target_cpu;

static const Target target_interp = {.name = "interp",
                                     .summary = "the interpreter, which needs no C compiler"};

static const Target target_msccl = {
    .name = "msccl", .summary = "MSCCL XML, from a collective", .takes_collectives = true};

static const Target target_mpi = {.name = "mpi",
                                  .summary = "a C program that needs only MPI, from a collective",
                                  .takes_collectives = true};

static const Target *const targets[] = {&target_interp, &target_c, &target_cpu, &target_msccl, &target_mpi};

const Target *target_at(int number) {
    return number >= 0 && number < COUNT_OF(targets) ? targets[number] : NULL;
}

const Target *target_named(const char *name) {
    for (int number = 0; target_at(number); number++)
        if (!strcmp(targets[number]->name, name)) return targets[number];
    return NULL;
}
