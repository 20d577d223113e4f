/* Target c: sequential ISO C that needs only libm. */
#include "target/target.h"
#include "target/cfamily/cfamily.h"

static void emit_c(Module *module, const PassOptions *options) {
    static const HelperSet *const sets[] = {&scalar_helpers, NULL};
    static const Dialect dialect = {.name = "c", .sets = sets};
    emit_code(module, options, &dialect);
}

static const Pass pass_emit_c = {.name = "emit-c",
                                 .summary = "print portable C",
                                 .level = LEVEL_PLAN,
                                 .needs = ANALYSIS_BIT(ANALYSIS_METADATA) | ANALYSIS_BIT(ANALYSIS_USES),
                                 .on_module = emit_c};

static const Machine *scalar_machine(void) {
    return machine_named("scalar");
}

static bool is_scalar(const Machine *machine) {
    return machine == scalar_machine();
}

static const Pass *const passes[] = {&pass_state_struct, &pass_emit_c, &pass_emit_headers, NULL};

const Target target_c = {.name = "c",
                         .summary = "portable, sequential C",
                         .default_machine = scalar_machine,
                         .plans_for = is_scalar,
                         .runs_here = is_scalar,
                         .passes = passes,
                         .flags = CFAMILY_FLAGS};
