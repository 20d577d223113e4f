/* Pieces of the patterns of the maths functions. */
#ifndef PLAIT_TARGET_CPU_MATHS_PATTERNS_H
#define PLAIT_TARGET_CPU_MATHS_PATTERNS_H

#include "target/cpu/helpers.h"

/* One step of Horner's rule. */
#define STEP(coefficient) "    sum = @muladd(sum, r, @splat(" coefficient "));\n"
#define F32_OR_F64(single, wide) "($(bits) == 32 ? ($T)" single " : ($T)" wide ")"

/* ln 2 in two parts. The first is so short that its product with any exponent is exact. */
#define LN2_HIGH F32_OR_F64("0.693359375", "0x1.62e42fefp-1")
#define LN2_LOW F32_OR_F64("-2.1219444005469058e-4", "7.440617110012397e-11")

/* Adding this rounds a number to a whole one, which is then in the low bits of the sum. */
#define ROUNDER "@splat(0x1.8p$(fraction_bits)$(f))"

/* NAME_of_rare(), which replaces the results of some lanes by libm's. Only a lane's own operands decide
 * that, so its result does not depend on the others. */
#define OF_RARE(parameters, call) \
    OUT_OF_LINE "$V @@($V result, $<bool> usual, " parameters ") {\n" \
                "    for (int lane = 0; lane < $N; lane++)\n" \
                "        if (!usual[lane]) result[lane] = " call ";\n" \
                "    return result;\n" \
                "}"
#define UNARY_OF_RARE(name) OF_RARE("$V a", name "$(f)(a[lane])")
#define BINARY_OF_RARE(name) OF_RARE("$V a, $V b", name "$(f)(a[lane], b[lane])")
#define RETURN_WITH_RARE(name, operands) \
    "    return __builtin_expect(@all<bool>(usual), 1) ? result : @" name \
    "_of_rare(result, usual, " operands ");\n"

#endif
