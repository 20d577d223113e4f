/* exp, expm1, log, log1p, tanh and erf on vectors, to within a few units in the last place.
 *
 * exp splits x into k * ln 2 + r and sums Taylor's series for r. log splits x into 2^k * m and sums the
 * series of 2 * atanh((m - 1) / (m + 1)). erf has two least-squares fits:
 * erf(x) / x in x^2 below 0.9, and erfc(x) * exp(x^2) in 2 / (2 + x) above. Scalars go through the same code,
 * so that a value has the same bits whether or not the loop that computes it was vectorised. */
#include "target/cpu/helpers.h"

#define STEP(coefficient) "    sum = @muladd(sum, r, @splat(" coefficient "));\n"
#define F32_OR_F64(single, wide) "($(bits) == 32 ? ($T)" single " : ($T)" wide ")"
#define BY_VECTOR(name) "$V @@($V a) { return @" name "<full>(@splat<full>(a))[0]; }"

/* clang-format off */
static const Helper vectors[] = {
    {"muladd", FOR_REALS, 0, "$V @@($V a, $V b, $V c) { return a * b + c; }"},
    /* These two keep a NaN. */
    {"at_least", FOR_REALS, 0, "$V @@($V a, $T low) { return @select(@lt(a, @splat(low)), @splat(low), a); }"},
    {"at_most", FOR_REALS, 0, "$V @@($V a, $T high) { return @select(@lt(@splat(high), a), @splat(high), a); }"},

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
     "$V @@($V a, $<int> *k) { /* a = k * ln 2 + the result */\n"
     "    const $V shift = @splat(0x1.8p$(fraction_bits)$(f));\n"
     "    const $V shifted = @muladd(a, @splat(1.4426950408889634$(f)), shift), whole = shifted - shift;\n"
     "    *k = ($<int>)(($<uint>)shifted - ($<uint>)shift);\n"
     "    a = @muladd(whole, @splat(-" F32_OR_F64("0.693359375", "0x1.62e42fefp-1") "), a);\n"
     "    return @muladd(whole, @splat(" F32_OR_F64("2.1219444005469058e-4", "-7.440617110012397e-11") "), a);\n"
     "}"},
    {"two_to", FOR_REALS, 0, "$V @@($<int> k) { return ($V)((($<uint>)k + $(bias)) << $(fraction_bits)); }"},
    {"exp", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    $<int> k;\n"
     "    a = @at_most(@at_least(a, -" F32_OR_F64("104", "746") "), " F32_OR_F64("89", "710") ");\n"
     "    const $V r = @exp_split(a, &k);\n"
     "    /* In two steps, so that the extremes overflow and underflow as they should. */\n"
     "    return @muladd(@exp_series(r), r, @splat(1)) * @two_to(k >> 1) * @two_to(k - (k >> 1));\n"
     "}"},
    {"expm1_near", FOR_REALS, 0,
     "$V @@($V a) { /* for a within 40 of zero */\n"
     "    $<int> k;\n"
     "    const $V r = @exp_split(a, &k), scale = @two_to(k);\n"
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
     "    return ($V)(($<uint>)(grown / (grown + 2)) | (($<uint>)a ^ ($<uint>)size));\n"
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
    {"log", FOR_REALS, 0,
     "$V @@($V a) {\n"
     "    const $<bool> tiny = @lt(a, @splat(0x1p-100$(f))); /* perhaps subnormal */\n"
     "    const $<uint> bits = ($<uint>)@select(tiny, a * 0x1p60$(f), a);\n"
     "    const $<int> k = ($<int>)(bits - ($<uint>)@splat(0.7071067811865476$(f))) >> $(fraction_bits);\n"
     "    const $V m = ($V)(bits - (($<uint>)k << $(fraction_bits))), s = (m - 1) / (m + 1);\n"
     "    const $V power = __builtin_convertvector(k, $V) - @select(tiny, @splat(60), @splat(0));\n"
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
    {"erf", FOR_F32, 0,
     "$V @@($V a) {\n"
     "    const $V size = @at_most(@abs(a), 4), square = size * size;\n"
     "    $V r = square, sum = @splat(8.64299996e-05f);\n"
     STEP("-0.000820553225f") STEP("0.00520642691f") STEP("-0.0268615196f") STEP("0.112837329f")
     STEP("-0.376126361f") STEP("1.12837917f")
     "    const $V near = sum * size;\n"
     "    r = 2 / (2 + size), sum = @splat(-0.229485296f);\n"
     STEP("0.632877162f") STEP("-0.0600818346f") STEP("0.394290365f") STEP("0.260418247f") STEP("0.00174078791f")
     "    const $V result = @select(size < 0.9f, near, 1 - @exp(-square) * sum);\n"
     "    return ($V)(($<uint>)result | (($<uint>)a & 0x80000000));\n"
     "}"},
    {0},
};

static const Helper scalars[] = {
    {"exp", FOR_REALS, 0, BY_VECTOR("exp")},
    {"expm1", FOR_REALS, 0, BY_VECTOR("expm1")},
    {"tanh", FOR_REALS, 0, BY_VECTOR("tanh")},
    {"log", FOR_REALS, 0, BY_VECTOR("log")},
    {"log1p", FOR_REALS, 0, BY_VECTOR("log1p")},
    {"erf", FOR_F32, 0, BY_VECTOR("erf")},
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

static bool for_vectors(const Machine *machine, DType type, int lanes) {
    return vector_helpers.applies(machine, type, lanes);
}

static bool for_scalars(const Machine *machine, DType type, int lanes) {
    return scalar_helpers.applies(machine, type, lanes);
}

const HelperSet vector_maths = {vectors, for_vectors, NULL};
const HelperSet scalar_maths = {scalars, for_scalars, NULL};
