/* The helpers of target cpu. The compiler's generic vectors serve every machine; an instruction set adds
 * only what they cannot express. */
#ifndef PLAIT_TARGET_CPU_HELPERS_H
#define PLAIT_TARGET_CPU_HELPERS_H

#include "target/cfamily/cfamily.h"

extern const HelperSet vector_helpers, vector_maths, scalar_maths, vector_angles, fused_angles, vector_powers;
extern const HelperSet x86_helpers, x86_narrowing_helpers, avx2_helpers, avx512_helpers,
    avx512_narrow_helpers, avx512_bf16_helpers, neon_helpers, fused_helpers, x86_streaming_helpers;

bool for_vectors(const Machine *machine, DType type, int lanes);
bool for_fused_vectors(const Machine *machine, DType type, int lanes);

#endif
