/* exp, expm1, log, log1p, tanh and erf on vectors, to within a few units in the last place.
 *
 * exp splits x into k * ln 2 + r and sums Taylor's series for r. log splits x into 2^k * m and sums the
 * series of 2 * atanh((m - 1) / (m + 1)). erf has least-squares fits: of erf(x) / x in x^2 below 0.9, and
 * above that of log2(erfc(x)) in x for f32, and of erfc(x) * exp(x^2) in 2 / (2 + x) for f64. Scalars go
 * through the vector code of every function, so that a value has the same bits whether or not its loop was
 * vectorised. */
#include "target/cpu/maths_patterns.h"

#define BINARY_BY_VECTOR(name) \
    "$V @@($V a, $V b) { return @" name "<full>(@splat<full>(a), @splat<full>(b))[0]; }"
#define BY_VECTOR(name) "$V @@($V a) { return @" name "<full>(@splat<full>(a))[0]; }"

/* clang-format off */
static const Helper vectors[] = {
    {"muladd", FOR_REALS, 0, "$V @@($V a, $V b, $V c) { return a * b + c; }"},
    /* These two keep a NaN. */
    {"at_least", FOR_REALS, 0, "$V @@($V a, $T low) { return @select(@lt(a, @splat(low)), @splat(low), a); }"},
    {"at_most", FOR_REALS, 0, "$V @@($V a, $T high) { return @select(@lt(@splat(high), a), @splat(high), a); }"},
    {"flip", FOR_REALS, 0,
     "$V @@($V a, $V b) { /* a, negated where b has its sign bit set */\n"
     "    return ($V)(($<uint>)a ^ (($<uint>)b & ($<uint>)@splat(-0.0$(f))));\n"
     "}"},

    {"exp_series", FOR_F32, 0,
     "$V @@($V r) { /* (exp(r) - 1) / r */\n"
     "    $V sum = @splat(1.0f / 5040);\n"
     STEP("1.0f / 720") STEP("1.0f / 120") STEP("1.0f / 24") STEP("1.0f / 6") STEP("0.5f") STEP("1.0f")
     "    return sum;\n"
     "}"},
    {"exp_series", FOR_REALS, 0,
     "$V @@($V r) { /* (exp(r) - 1) / r */\n"
     "    $V sum = @splat(1.0 / 6227020800);\n"
     STEP("1.0 / 479001600") STEP("1.0 / 39916800") STEP("1.0 / 3628800") STEP("1.0 / 362880") STEP("1.0 / 40320")
     STEP("1.0 / 5040") STEP("1.0 / 720") STEP("1.0 / 120") STEP("1.0 / 24") STEP("1.0 / 6") STEP("0.5") STEP("1.0")
     "    return sum;\n"
     "}"},
    {"exp_split", FOR_REALS, 0,
     "$V @@($V a, $V *k) { /* a = k * ln 2 + the result */\n"
     "    *k = @muladd(a, @splat(1.4426950408889634$(f)), " ROUNDER ") - " ROUNDER ";\n"
     "    return @muladd(*k, @splat(-" LN2_LOW "), @muladd(*k, @splat(-" LN2_HIGH "), a));\n"
     "}"},
    {"exponent", FOR_REALS, 0, "$<int> @@($V k) { return ($<int>)(($<uint>)(k + " ROUNDER ") - ($<uint>)" ROUNDER "); }"},
    {"two_to", FOR_REALS, 0, "$V @@($<int> k) { return ($V)((($<uint>)k + $(bias)) << $(fraction_bits)); }"},
    {"scale_near", FOR_REALS, 0, "$V @@($V a, $V k) { return a * @two_to(@exponent(k)); }"},
    {"scale", FOR_REALS, 0,
     "$V @@($V a, $V k) { /* a * 2^k, in two steps so that the extremes overflow and underflow as they should */\n"
     "    const $<int> whole = @exponent(k);\n"
     "    return a * @two_to(whole >> 1) * @two_to(whole - (whole >> 1));\n"
     "}"},
    {"exp_clamp", FOR_REALS, 0,
     "$V @@($V a) { return @at_most(@at_least(a, -" F32_OR_F64("104", "746") "), " F32_OR_F64("89", "710") "); }"},
    {"exp", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V k;\n"
     "    const $V r = @exp_split(@exp_clamp(a), &k);\n"
     "    return @scale(@muladd(@exp_series(r), r, @splat(1)), k);\n"
     "}"},
    {"expm1_near", FOR_REALS, 0,
     "$V @@($V a) { /* for a within 40 of zero */\n"
     "    $V k;\n"
     "    const $V r = @exp_split(a, &k), scale = @scale_near(@splat(1), k);\n"
     "    return @muladd(@exp_series(r) * r, scale, scale - 1);\n"
     "}"},
    {"expm1", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $V near = @select(@eq(a, @splat(0)), a, @expm1_near(@at_most(@at_least(a, -40), 40)));\n"
     "    return @select(@lt(a, @splat(40)), near, @exp(a));\n"
     "}"},
    {"tanh", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $V size = @abs(a), grown = @expm1_near(@at_most(size + size, 40));\n"
     "    return @flip(grown / (grown + 2), a);\n"
     "}"},

    {"log_series", FOR_F32, 0,
     "$V @@($V r) { /* (atanh(s) / s - 1) / r, where r = s * s */\n"
     "    $V sum = @splat(1.0f / 9);\n"
     STEP("1.0f / 7") STEP("1.0f / 5") STEP("1.0f / 3")
     "    return sum;\n"
     "}"},
    {"log_series", FOR_REALS, 0,
     "$V @@($V r) { /* (atanh(s) / s - 1) / r, where r = s * s */\n"
     "    $V sum = @splat(1.0 / 21);\n"
     STEP("1.0 / 19") STEP("1.0 / 17") STEP("1.0 / 15") STEP("1.0 / 13") STEP("1.0 / 11") STEP("1.0 / 9")
     STEP("1.0 / 7") STEP("1.0 / 5") STEP("1.0 / 3")
     "    return sum;\n"
     "}"},
    {"log_split", FOR_REALS, 0,
     "$V @@($V a, $V *k) { /* a normal a = 2^k * the result, which is within a factor of sqrt(2) of 1 */\n"
     "    const $<int> whole = ($<int>)(($<uint>)a - ($<uint>)@splat(0.7071067811865476$(f))) >> $(fraction_bits);\n"
     "    *k = __builtin_convertvector(whole, $V);\n"
     "    return ($V)(($<uint>)a - (($<uint>)whole << $(fraction_bits)));\n"
     "}"},
    {"log", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V k;\n"
     "    const $<bool> tiny = @lt(a, @splat(0x1p-100$(f))); /* perhaps subnormal */\n"
     "    const $V m = @log_split(@select(tiny, a * 0x1p60$(f), a), &k), s = (m - 1) / (m + 1);\n"
     "    const $V power = k - @select(tiny, @splat(60), @splat(0));\n"
     "    const $V of_m = @muladd(@log_series(s * s) * (s * s), s + s, s + s);\n"
     "    const $V result = @muladd(power, @splat(0.6931471805599453$(f)), of_m);\n"
     "    const $V special = @select(@eq(a, @splat(0)), @splat(-INFINITY), @select(@lt(a, @splat(0)), @splat(NAN), a));\n"
     "    return @select(@lt(@splat(0), a) & @lt(a, @splat(INFINITY)), result, special);\n"
     "}"},
    {"log1p", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $V grown = a + 1; /* the last factor undoes this sum's rounding */\n"
     "    return @select(@eq(grown, @splat(1)) | @eq(a, @splat(INFINITY)), a, @log(grown) * (a / (grown - 1)));\n"
     "}"},

    {"erf_series", FOR_F32, 0,
     "$V @@($V r) {\n"
     "    $V sum = @splat(-0.00061110892f);\n"
     STEP("0.00501618739f") STEP("-0.0267819279f") STEP("0.112822291f") STEP("-0.376125324f")
     STEP("1.12837916f")
     "    return sum;\n"
     "}"},
    {"erf_series", FOR_REALS, 0,
     "$V @@($V r) {\n"
     "    $V sum = @splat(-8.4958918194367108e-10);\n"
     STEP("1.4052326623653629e-08") STEP("-1.6276689169188713e-07") STEP("1.6455346420859345e-06")
     STEP("-1.4925308729433059e-05") STEP("0.00012055321434297255") STEP("-0.00085483267659108462")
     STEP("0.0052239776217954722") STEP("-0.026866170644826277") STEP("0.11283791670953808")
     STEP("-0.37612638903183732") STEP("1.1283791670955126")
     "    return sum;\n"
     "}"},
    {"erfc_far", FOR_F32, 0,
     "$V @@($V r) {\n"
     "    $V sum = @splat(-0.00180630783f);\n"
     STEP("0.0224806206f") STEP("-0.131455888f") STEP("-0.938823886f") STEP("-1.61610519f")
     STEP("-0.00270593925f")
     "    const $V k = sum + " ROUNDER " - " ROUNDER ";\n"
     "    r = sum - k, sum = @splat(0.00134095495f); /* a fit of 2^r */\n"
     STEP("0.00967603663f") STEP("0.0555029872f") STEP("0.240221074f") STEP("0.693147225f") STEP("1.00000008f")
     "    return @scale_near(sum, k);\n"
     "}"},
    {"erfc_far", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $V r = 2 / (2 + a) - 0.5, sum = @splat(0.019751919884905503);\n"
     STEP("-0.06372939290492817") STEP("0.056642045273990693") STEP("0.028353963998342949")
     STEP("-0.089297987006886653") STEP("0.011150279227404259") STEP("0.12569331655468619")
     STEP("-0.054217184250747556") STEP("-0.2239187761571283") STEP("0.059726278541177555")
     STEP("0.63182864812490813") STEP("0.96663277696980077") STEP("0.85437169482791808")
     STEP("0.25539567631050575")
     "    return @exp(-(a * a)) * sum;\n"
     "}"},
    {"erf", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $V size = @at_most(@abs(a), " F32_OR_F64("4", "6") "), near = @erf_series(size * size) * size;\n"
     "    return @flip(@select(@lt(size, @splat(0.9$(f))), near, 1 - @erfc_far(size)), a);\n"
     "}"},
    {0},
};

static const Helper scalars[] = {
    {"exp", FOR_REALS, 0, BY_VECTOR("exp")},
    {"expm1", FOR_REALS, 0, BY_VECTOR("expm1")},
    {"tanh", FOR_REALS, 0, BY_VECTOR("tanh")},
    {"log", FOR_REALS, 0, BY_VECTOR("log")},
    {"log1p", FOR_REALS, 0, BY_VECTOR("log1p")},
    {"erf", FOR_REALS, 0, BY_VECTOR("erf")},
    {"sin", FOR_REALS, 0, BY_VECTOR("sin")},
    {"cos", FOR_REALS, 0, BY_VECTOR("cos")},
    {"tan", FOR_REALS, 0, BY_VECTOR("tan")},
    {"atan2", FOR_REALS, 0, BINARY_BY_VECTOR("atan2")},
    {"pow", FOR_REALS, 0, BINARY_BY_VECTOR("pow")},
    {"lane_add", FOR_ALL, 0, "$V @@($V a) { return a; }"},
    {"lane_mul", FOR_ALL, 0, "$V @@($V a) { return a; }"},
    {"lane_min", FOR_ALL, 0, "$V @@($V a) { return a; }"},
    {"lane_max", FOR_ALL, 0, "$V @@($V a) { return a; }"},
    {"prefetch", FOR_ALL, 0,
     "void @@(const void *from, int64_t at) { /* perhaps past the end, where no pointer may go */\n"
     "    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)at * ($(bits) / 8)), 0, 2);\n"
     "}"},
    {0},
};
/* clang-format on */

static bool for_scalars(const Machine *machine, DType type, int lanes) {
    return scalar_helpers.applies(machine, type, lanes);
}

const HelperSet vector_maths = {vectors, for_vectors, NULL};
const HelperSet scalar_maths = {scalars, for_scalars, NULL};
