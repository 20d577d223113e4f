/* Reads the choices of build_setup.h. */
#include "driver/build_setup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "target/cfamily/gemm.h"

static const char *chosen(const char *choice, const char *variable, const char *fallback) {
    if (!choice) choice = getenv(variable);
    return choice && choice[0] ? choice : fallback;
}

static int unit_operations(Context *ctx, const char *choice) {
    if (!strcmp(choice, "auto")) return 0;
    if (!strcmp(choice, "kernel")) return 1;
    if (!strcmp(choice, "one")) return INT_MAX;
    const long long size = choice[strspn(choice, "0123456789")] ? 0 : strtoll(choice, NULL, 10);
    if (size < 1)
        fail(ctx, STATUS_USAGE, NOWHERE,
             "--units and PLAIT_UNITS take auto, one, kernel or a positive number of operations, not '%s'",
             choice);
    return size < INT_MAX ? (int)size : INT_MAX;
}

static const Builder *builder_named(Context *ctx, const char *name) {
    static const Builder *const builders[] = {&builder_direct, &builder_cmake};
    for (int each = 0; each < COUNT_OF(builders); each++)
        if (!strcmp(builders[each]->name, name)) return builders[each];
    fail(ctx, STATUS_USAGE, NOWHERE, "--builder and PLAIT_BUILDER take direct or cmake, not '%s'", name);
}

/* The code of tensor programs, and that of target c, is promised to need no library but libm and OpenMP. */
BuildSetup build_setup(Context *ctx, BuildChoices choices, const Module *module) {
    BuildSetup setup = {.unit_operations =
                            unit_operations(ctx, chosen(choices.units, "PLAIT_UNITS", "auto"))};
    setup.builder = builder_named(ctx, chosen(choices.builder, "PLAIT_BUILDER", builder_direct.name));
    const bool wants_blas =
        (module->interface && module->machine->parallel) || foreign_code_calls_blas(module);
    setup.blas = blas_choose(ctx, choices.blas, wants_blas);
    return setup;
}
