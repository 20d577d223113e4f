/* sin, cos, tan and atan2 on vectors, to within a few units in the last place, and exact remainders.
 *
 * The first three split |x| into k * pi / 2 + r, with pi in so many pieces that r is accurate however much
 * cancels, and sum Taylor's series for r. Past 2^20 that would need more pieces, and libm takes the lane.
 * atan2 folds the plane until the quotient is at most tan(pi / 8), and sums its series. */
#include "target/cpu/maths_patterns.h"

#define LESS_K_TIMES(piece) "    a = @muladd(k, @splat(-(" piece ")), a);\n"
#define COUNT_QUARTERS \
    "    const $V shifted = @muladd(a, @splat(0.6366197723675814$(f)), " ROUNDER "), k = shifted - " ROUNDER \
    ";\n" \
    "    *quarters = ($<uint>)shifted;\n"
#define OF_ANGLE(name, value) \
    "$V @@($V a) {\n" \
    "    $<uint> k;\n" \
    "    const $V size = @abs(a), r = @angle_split(size, &k), result = " value ";\n" \
    "    const $<bool> usual = @lt(size, @splat(0x1p20$(f)));\n" RETURN_WITH_RARE(name, "a") "}"

/* clang-format off */
static const Helper fused[] = {
    {"angle_split", FOR_F32, 0,
     "$V @@($V a, $<uint> *quarters) { /* a = k * pi / 2 + the result */\n"
     COUNT_QUARTERS
     LESS_K_TIMES("0x1.921fb6p0f") LESS_K_TIMES("-0x1.777a5cp-25f") LESS_K_TIMES("-0x1.ee59dap-50f")
     "    return a;\n"
     "}"},
    {"fmod_of_rare", FOR_REALS, 0, BINARY_OF_RARE("fmod")},
    {"fmod", FOR_REALS, 0,
     "$V @@($V a, $V b) { /* the quotient is at most one too high, and a fused remainder is exact */\n"
     "    const $V by = @abs(b), whole = @trunc(@abs(a) / by), rest = @fma(-whole, by, @abs(a));\n"
     "    const $<bool> usual = @lt(whole, @splat(0x1p$(fraction_bits)$(f))) & @lt(by, @splat(INFINITY));\n"
     "    const $V result = @copysign(@select(@lt(rest, @splat(0)), rest + by, rest), a);\n"
     RETURN_WITH_RARE("fmod", "a, b")
     "}"},
    {"mod", FOR_REALS, 0,
     "$V @@($V a, $V b) {\n"
     "    const $V rest = @fmod(a, b), zero = @splat(0);\n"
     "    return @select(@ne(rest, zero) & (@lt(rest, zero) ^ @lt(b, zero)), rest + b, rest);\n"
     "}"},
    {0},
};

static const Helper vectors[] = {
    {"angle_split", FOR_F32, 0,
     "$V @@($V a, $<uint> *quarters) { /* without fused multiply-adds, f32 has too few bits */\n"
     "    $<u64> k;\n"
     "    const $<f64> r = @angle_split<f64>(__builtin_convertvector(a, $<f64>), &k);\n"
     "    *quarters = __builtin_convertvector(k, $<uint>);\n"
     "    return __builtin_convertvector(r, $V);\n"
     "}"},
    {"angle_split", FOR_REALS, 0,
     "$V @@($V a, $<uint> *quarters) { /* a = k * pi / 2 + the result; the first three products are exact */\n"
     COUNT_QUARTERS
     LESS_K_TIMES("0x1.921fb544p0") LESS_K_TIMES("0x1.0b4611a6p-34") LESS_K_TIMES("0x1.3198a2ep-69")
     LESS_K_TIMES("0x1.b839a252049c1p-104")
     "    return a;\n"
     "}"},
    {"sin_near", FOR_F32, 0,
     "$V @@($V a) {\n"
     "    $V r = a * a, sum = @splat(1.0f / 362880);\n"
     STEP("-1.0f / 5040") STEP("1.0f / 120") STEP("-1.0f / 6")
     "    return @muladd(sum, r * a, a);\n"
     "}"},
    {"sin_near", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V r = a * a, sum = @splat(1.0 / 355687428096000);\n"
     STEP("-1.0 / 1307674368000") STEP("1.0 / 6227020800") STEP("-1.0 / 39916800") STEP("1.0 / 362880")
     STEP("-1.0 / 5040") STEP("1.0 / 120") STEP("-1.0 / 6")
     "    return @muladd(sum, r * a, a);\n"
     "}"},
    {"cos_near", FOR_F32, 0,
     "$V @@($V a) {\n"
     "    $V r = a * a, sum = @splat(-1.0f / 3628800);\n"
     STEP("1.0f / 40320") STEP("-1.0f / 720") STEP("1.0f / 24") STEP("-0.5f") STEP("1.0f")
     "    return sum;\n"
     "}"},
    {"cos_near", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V r = a * a, sum = @splat(1.0 / 20922789888000);\n"
     STEP("-1.0 / 87178291200") STEP("1.0 / 479001600") STEP("-1.0 / 3628800") STEP("1.0 / 40320")
     STEP("-1.0 / 720") STEP("1.0 / 24") STEP("-0.5") STEP("1.0")
     "    return sum;\n"
     "}"},
    {"by_parity", FOR_REALS, 0,
     "$V @@($<uint> k, $V odd, $V even) { return ($V)((($<uint>)odd & -(k & 1)) | (($<uint>)even & ((k & 1) - 1))); }"},
    {"sin_turned", FOR_REALS, 0,
     "$V @@($V r, $<uint> k) { /* sin(k * pi / 2 + r) */\n"
     "    return @flip(@by_parity(k, @cos_near(r), @sin_near(r)), ($V)(k << ($(bits) - 2)));\n"
     "}"},
    {"tan_turned", FOR_REALS, 0,
     "$V @@($V r, $<uint> k) { /* tan(k * pi / 2 + r) */\n"
     "    const $V sine = @sin_near(r), cosine = @cos_near(r);\n"
     "    return @by_parity(k, -cosine, sine) / @by_parity(k, sine, cosine);\n"
     "}"},
    {"sin_of_rare", FOR_REALS, 0, UNARY_OF_RARE("sin")},
    {"cos_of_rare", FOR_REALS, 0, UNARY_OF_RARE("cos")},
    {"tan_of_rare", FOR_REALS, 0, UNARY_OF_RARE("tan")},
    {"sin", FOR_REALS, 0, OF_ANGLE("sin", "@flip(@sin_turned(r, k), a)")},
    {"cos", FOR_REALS, 0, OF_ANGLE("cos", "@sin_turned(r, k + 1)")},
    {"tan", FOR_REALS, 0, OF_ANGLE("tan", "@flip(@tan_turned(r, k), a)")},

    {"atan_lead", FOR_F32, 0, "$V @@($V r) { return (void)r, @splat(1.0f / 17); }"},
    {"atan_lead", FOR_REALS, 0,
     "$V @@($V r) { /* the terms that only f64 needs */\n"
     "    $V sum = @splat(-1.0 / 39);\n"
     STEP("1.0 / 37") STEP("-1.0 / 35") STEP("1.0 / 33") STEP("-1.0 / 31") STEP("1.0 / 29") STEP("-1.0 / 27")
     STEP("1.0 / 25") STEP("-1.0 / 23") STEP("1.0 / 21") STEP("-1.0 / 19") STEP("1.0 / 17")
     "    return sum;\n"
     "}"},
    {"atan_near", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V r = a * a, sum = @atan_lead(r);\n"
     STEP("($T)-1 / 15") STEP("($T)1 / 13") STEP("($T)-1 / 11") STEP("($T)1 / 9") STEP("($T)-1 / 7")
     STEP("($T)1 / 5") STEP("($T)-1 / 3")
     "    return @muladd(sum, r * a, a);\n"
     "}"},
    {"atan2_of_rare", FOR_REALS, 0, BINARY_OF_RARE("atan2")},
    {"atan2", FOR_REALS, 0,
     "$V @@($V a, $V b) {\n"
     "    const $<bool> steep = @lt(@abs(b), @abs(a));\n"
     "    const $V low = @select(steep, @abs(b), @abs(a)), high = @select(steep, @abs(a), @abs(b));\n"
     "    const $<bool> turned = @lt(high, low * 2.414213562373095$(f)), usual = @lt(low + high, @splat(INFINITY));\n"
     "    const $V under = @select(turned, low + high, @select(@eq(high, @splat(0)), @splat(1), high));\n"
     "    const $V quarter = @splat(0.7853981633974483$(f));\n"
     "    $V angle = @atan_near(@select(turned, low - high, low) / under) + @select(turned, quarter, @splat(0));\n"
     "    angle = @select(steep, 2 * quarter - angle, angle);\n"
     "    const $V result = @flip(@select(@lt(@flip(quarter, b), @splat(0)), 4 * quarter - angle, angle), a);\n"
     RETURN_WITH_RARE("atan2", "a, b")
     "}"},
    {0},
};
/* clang-format on */

const HelperSet fused_angles = {fused, for_fused_vectors, NULL};
const HelperSet vector_angles = {vectors, for_vectors, NULL};
