/* pow on vectors, to within a few units in the last place.
 *
 * It is exp(b * log |a|). An error in that product is a relative error of the result, and the product may be
 * in the hundreds, so it is carried as the sum of a high and a low part. libm takes the lanes with a
 * subnormal base, an operand that is not finite, or an exponent too large to test for being odd. */
#include "target/cpu/maths_patterns.h"

/* clang-format off */
static const Helper vectors[] = {
    {"high_half", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $V spread = a * " F32_OR_F64("4097", "134217729") ";\n"
     "    return spread - (spread - a);\n"
     "}"},
    {"product_error", FOR_REALS, 0,
     "$V @@($V a, $V b) { /* what the rounding of a * b drops; products of halves are exact */\n"
     "    const $V a_high = @high_half(a), a_low = a - a_high, b_high = @high_half(b), b_low = b - b_high;\n"
     "    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low;\n"
     "}"},
    {"log_tail", FOR_F32, 0,
     "$V @@($V r) { /* (2 * atanh(s) - 2 * s - 2 * s^3 / 3) / s^5, where r = s * s */\n"
     "    $V sum = @splat(2.0f / 11);\n"
     STEP("2.0f / 9") STEP("2.0f / 7") STEP("2.0f / 5")
     "    return sum;\n"
     "}"},
    {"log_tail", FOR_REALS, 0,
     "$V @@($V r) { /* (2 * atanh(s) - 2 * s - 2 * s^3 / 3) / s^5, where r = s * s */\n"
     "    $V sum = @splat(2.0 / 23);\n"
     STEP("2.0 / 21") STEP("2.0 / 19") STEP("2.0 / 17") STEP("2.0 / 15") STEP("2.0 / 13") STEP("2.0 / 11")
     STEP("2.0 / 9") STEP("2.0 / 7") STEP("2.0 / 5")
     "    return sum;\n"
     "}"},
    {"grow", FOR_REALS, 0,
     "$V @@($V large, $V small, $V *low) { /* their sum; what its rounding drops is added to *low */\n"
     "    const $V sum = large + small;\n"
     "    *low += large - sum + small;\n"
     "    return sum;\n"
     "}"},
    {"log_in_parts", FOR_REALS, 0,
     "$V @@($V a, $V *rest) {\n"
     "    $V k;\n"
     "    const $V f = @log_split(a, &k) - 1, under = f + 2, inverse = 1 / under, s = f * inverse;\n"
     "    const $V s_low = (f - s * under - @product_error(s, under) - s * (f - (under - 2))) * inverse;\n"
     "    const $V r = s * s, cube = r * s, cube_low = @muladd(@product_error(s, s), s, @product_error(r, s));\n"
     "    const $V factor = @splat(($T)2 / 3), factor_low = @splat(" F32_OR_F64("-1.9868215e-8", "3.700743415417188e-17") ");\n"
     "    $V low = @muladd(cube_low, factor, @muladd(cube, factor_low, @product_error(cube, factor)));\n"
     "    low = @muladd(s_low + s_low, @muladd(r, r + 1, @splat(1)), low);\n"
     "    const $V high = @grow(k * " LN2_HIGH ", @grow(s + s, cube * factor, &low), &low);\n"
     "    low = @muladd(k, @splat(" LN2_LOW "), @muladd(cube * r, @log_tail(r), low));\n"
     "    *rest = @splat(0);\n"
     "    return @grow(high, low, rest);\n"
     "}"},
    {"pow_of_rare", FOR_REALS, 0, BINARY_OF_RARE("pow")},
    {"pow", FOR_REALS, 0,
     "$V @@($V a, $V b) {\n"
     "    $V low, k;\n"
     "    const $V size = @abs(a), zero = @splat(0), high = @log_in_parts(size, &low);\n"
     "    low = @muladd(b, low, @product_error(b, high)); /* large only where exp overflows or underflows */\n"
     "    const $V r = @exp_split(@exp_clamp(b * high), &k) + @at_most(@at_least(low, -0.01$(f)), 0.01$(f));\n"
     "    $V result = @scale(@muladd(@exp_series(r), r, @splat(1)), k);\n"
     "    result = @select(@eq(size, zero) & @ne(b, zero), @select(@lt(b, zero), @splat(INFINITY), zero), result);\n"
     "    const $V shifted = b + " ROUNDER ", if_odd = ($V)((($<uint>)shifted << ($(bits) - 1)) & ($<uint>)a);\n"
     "    result = @select(@eq(shifted - " ROUNDER ", b), @flip(result, if_odd), @select(@lt(a, zero), @splat(NAN), result));\n"
     "    const $<bool> normal = @le(@splat(" F32_OR_F64("0x1p-126", "0x1p-1022") "), size) & @lt(size, @splat(INFINITY));\n"
     "    const $<bool> usual = (normal | @eq(size, zero)) & @lt(@abs(b), @splat(0x0.8p$(fraction_bits)$(f)));\n"
     RETURN_WITH_RARE("pow", "a, b")
     "}"},
    {0},
};
/* clang-format on */

const HelperSet vector_powers = {vectors, for_vectors, NULL};
