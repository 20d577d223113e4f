/* The machines that Plait can plan for. */
#include "ir/machine.h"

#include <stddef.h>
#include <string.h>

#define AVX2_FLAGS "-mavx2 -mfma -mf16c"
#define AVX512_FLAGS AVX2_FLAGS " -mavx512f -mavx512vl -mavx512bw -mavx512dq"

enum { NEAR = 32 * 1024, FAR = 32 * 1024 * 1024 };

static const Machine machines[] = {
    /* name, instructions, parallel, vector bytes, registers, fma, bf16 dot, caches, flags */
    {"scalar", ISA_PORTABLE, false, 0, 16, false, false, NEAR, 0, ""},
    {"generic", ISA_PORTABLE, true, 16, 16, false, false, NEAR, 0, ""},
    {"avx2", ISA_X86, true, 32, 16, true, false, NEAR, FAR, AVX2_FLAGS},
    {"avx512", ISA_X86, true, 64, 32, true, false, NEAR, FAR, AVX512_FLAGS},
    {"avx512bf16", ISA_X86, true, 64, 32, true, true, NEAR, FAR, AVX512_FLAGS " -mavx512bf16"},
    {"neon", ISA_ARM, true, 16, 32, true, false, 2 * NEAR, 0, ""},
    {"neonbf16", ISA_ARM, true, 16, 32, true, true, 2 * NEAR, 0, "-march=armv8.2-a+bf16"},
};

const Machine *machine_at(int number) {
    return number >= 0 && (size_t)number < sizeof machines / sizeof machines[0] ? &machines[number] : NULL;
}

const Machine *machine_named(const char *name) {
    for (int number = 0; machine_at(number); number++)
        if (!strcmp(machines[number].name, name)) return &machines[number];
    return NULL;
}
