/* Target cpu: C with OpenMP and explicit vectors, for GCC and Clang. */
#include "target/target.h"

#include "target/cpu/helpers.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

static void emit_cpu(Module *module, const PassOptions *options) {
    static const HelperSet *const sets[] = {&avx512_bf16_helpers,
                                            &avx512_narrow_helpers,
                                            &avx512_helpers,
                                            &avx2_helpers,
                                            &x86_helpers,
                                            &x86_narrowing_helpers,
                                            &x86_streaming_helpers,
                                            &neon_helpers,
                                            &fused_helpers,
                                            &fused_angles,
                                            &vector_angles,
                                            &vector_powers,
                                            &vector_maths,
                                            &vector_helpers,
                                            &scalar_maths,
                                            &scalar_helpers,
                                            NULL};
    static const Dialect dialect = {.name = "cpu", .sets = sets, .has_vectors = true, .has_openmp = true};
    emit_code(module, options, &dialect);
}

static const Pass pass_emit_cpu = {.name = "emit-cpu",
                                   .summary = "print C with OpenMP and vectors",
                                   .level = LEVEL_PLAN,
                                   .needs = ANALYSIS_BIT(ANALYSIS_METADATA) | ANALYSIS_BIT(ANALYSIS_USES),
                                   .on_module = emit_cpu};

static bool has_vectors(const Machine *machine) {
    return machine->vector_bytes > 0;
}

static bool host_runs(const Machine *machine) {
#if defined(__x86_64__)
    if (machine->isa == ISA_X86) {
        const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
               (machine->vector_bytes < 64 || avx512) &&
               (!machine->has_bf16_dot || __builtin_cpu_supports("avx512bf16"));
    }
#elif defined(__aarch64__) && defined(HWCAP2_BF16)
    if (machine->isa == ISA_ARM) return !machine->has_bf16_dot || getauxval(AT_HWCAP2) & HWCAP2_BF16;
#elif defined(__aarch64__)
    if (machine->isa == ISA_ARM) return !machine->has_bf16_dot;
#endif
    return machine->isa == ISA_PORTABLE;
}

/* The table lists each family from its plainest machine up. */
static const Machine *host_machine(void) {
    const Machine *best = NULL;
    for (int number = 0; machine_at(number); number++)
        if (host_runs(machine_at(number))) best = machine_at(number);
    return best;
}

static const Pass *const passes[] = {&pass_state_struct, &pass_emit_cpu, &pass_emit_headers, NULL};

const Target target_cpu = {.name = "cpu",
                           .summary = "C with OpenMP and explicit vectors",
                           .default_machine = host_machine,
                           .plans_for = has_vectors,
                           .runs_here = host_runs,
                           .passes = passes,
                           .flags = CFAMILY_FLAGS " -fopenmp -Wno-psabi"};
