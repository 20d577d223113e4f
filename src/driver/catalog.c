/* The targets, machines and passes of this version, and what this computer can run. */
#include "driver/catalog.h"

#include <string.h>

#include "driver/error.h"
#include "driver/native.h"
#include "driver/pipeline.h"

#define DEFAULT_TARGET "cpu"

const char *plait_version(void) {
    return PLAIT_VERSION;
}

const char *plait_target_name(int number) {
    return number >= 0 && target_at(number) ? target_at(number)->name : NULL;
}

const char *plait_target_summary(int number) {
    return plait_target_name(number) ? target_at(number)->summary : NULL;
}

const char *plait_target_machine(int number) {
    if (!plait_target_name(number) || !target_at(number)->default_machine) return NULL;
    return target_at(number)->default_machine()->name;
}

const char *plait_machine_name(int number) {
    return machine_at(number) ? machine_at(number)->name : NULL;
}

const char *plait_pass_name(int number) {
    return number >= 0 && pipeline_pass_at(number) ? pipeline_pass_at(number)->name : NULL;
}

const char *plait_pass_summary(int number) {
    return plait_pass_name(number) ? pipeline_pass_at(number)->summary : NULL;
}

static const char *target_name_at(const void *unused, int number) {
    (void)unused;
    return plait_target_name(number);
}

static bool accepts(const Target *target, const Machine *machine) {
    return !target->default_machine || target->plans_for(machine);
}

static const char *accepted_machine_at(const void *target, int number) {
    for (int at = 0; machine_at(at); at++)
        if (accepts(target, machine_at(at)) && !number--) return machine_at(at)->name;
    return NULL;
}

const Target *catalog_target(Context *ctx, const char *name) {
    if (!name) name = DEFAULT_TARGET;
    const Target *target = target_named(name);
    if (!target)
        fail(ctx, STATUS_USAGE, NOWHERE, "there is no target '%s'; the targets are %s", name,
             name_list(ctx, target_name_at, NULL));
    return target;
}

const Pass *catalog_pass(Context *ctx, const char *name) {
    const Pass *pass = pipeline_pass_named(name);
    if (!pass)
        fail(ctx, STATUS_USAGE, NOWHERE, "there is no pass '%s'; `plait opt --list-passes` names them", name);
    return pass;
}

const Machine *catalog_machine(Context *ctx, const Target *target, const char *name) {
    if (!name) return target->default_machine ? target->default_machine() : NULL;
    const Machine *machine = machine_named(name);
    if (!machine || !accepts(target, machine))
        fail(ctx, STATUS_USAGE, NOWHERE, "target '%s' has no machine '%s'; it plans for %s", target->name,
             name, name_list(ctx, accepted_machine_at, target));
    return machine;
}

void require_runs_here(Context *ctx, const Target *target, const Machine *machine) {
    if (target->default_machine && !target->runs_here)
        fail(ctx, STATUS_USAGE, NOWHERE, "target '%s' only writes files; plait_generate() gives them",
             target->name);
    if (target->default_machine && !target->runs_here(machine))
        fail(ctx, STATUS_MACHINE, NOWHERE, "this processor cannot run code for machine '%s'", machine->name);
}

typedef struct {
    const char *target, *machine;
} Probe;

static void probe(Context *ctx, void *data) {
    const Probe *names = data;
    const Target *target = catalog_target(ctx, names->target);
    require_runs_here(ctx, target, catalog_machine(ctx, target, names->machine));
    if (target->takes_collectives)
        fail(ctx, STATUS_MACHINE, NOWHERE, "Plait only writes it; %s",
             strcmp(target->name, "mpi") ? "MSCCL or RCCL runs it on GPUs"
                                         : "build it with CMake, and start it with mpiexec");
    if (target->default_machine && !native_compiler(ctx))
        fail(ctx, STATUS_MACHINE, NOWHERE, "there is no C compiler: install one, or name it in CC");
}

const PlaitError *plait_target_probe(const char *target, const char *machine) {
    return attempt_alone(probe, &(Probe){target, machine});
}
