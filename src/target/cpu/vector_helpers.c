/* Memory, masks, casts and arithmetic on the generic vectors of GCC and Clang. An operation that has no
 * pattern here or for the instruction set runs lane by lane. */
#include "target/cpu/helpers.h"

#define BINARY(body) "$V @@($V a, $V b) { return " body "; }"
#define WRAPPING(symbol) BINARY("($V)(($<uint>)a " symbol " ($<uint>)b)")
#define COMPARISON(symbol) \
    "$<bool> @@($V a, $V b) { return __builtin_convertvector(a " symbol " b, $<bool>); }"
#define ACROSS(op) \
    "$T @@($V a) {\n" \
    "    $<half> halves[2];\n" \
    "    memcpy(halves, &a, sizeof a);\n" \
    "    return @lane_" op "<half>(@" op "<half>(halves[0], halves[1]));\n" \
    "}"
#define BY_WAY_OF_I16(value, type) \
    "__builtin_convertvector(__builtin_convertvector(" value ", $<i16>), " type ")"
#define EACH_ACTIVE "    for (int lane = 0; lane < $N && lane < count; lane++) "

enum {
    FOR_BYTES = TYPE_BIT(TYPE_I8) | TYPE_BIT(TYPE_U8),
    FOR_WORDS = TYPE_BIT(TYPE_I32) | TYPE_BIT(TYPE_U32),
    FOR_WIDE = TYPE_BIT(TYPE_I64) | TYPE_BIT(TYPE_U64) | TYPE_BIT(TYPE_F64)
};

/* clang-format off */
static const Helper helpers[] = {
    {"splat", FOR_BOOL, 0, "$V @@(bool a) { return ($V){0} - (int32_t)a; }"},
    {"splat", FOR_ALL, 0, "$V @@($T a) { return ($V){$(each a)}; }"},
    {"lanes", FOR_ALL, 0, "$V @@(void) { return ($V){$(each #)}; }"},
    {"first", FOR_BOOL, 0,
     "$V @@(int64_t count) { return @lanes<i32>() < (int32_t)(count < 0 ? 0 : count < $N ? count : $N); }"},

    {"load", FOR_ALL, 0,
     "$V @@(const $T *from) {\n"
     "    $V a;\n"
     "    memcpy(&a, from, sizeof a);\n"
     "    return a;\n"
     "}"},
    {"store", FOR_ALL, 0, "void @@($T *to, $V a) { memcpy(to, &a, sizeof a); }"},
    {"load_first", FOR_ALL, 0,
     "$V @@(const $T *from, int64_t count) { return count >= $N ? @load(from) : @load_each(from, 1, count); }"},
    {"store_first", FOR_ALL, 0,
     "void @@($T *to, int64_t count, $V a) {\n"
     "    if (count >= $N) @store(to, a);\n"
     "    else @store_each(to, 1, count, a);\n"
     "}"},
    {"load_strided", FOR_ALL, 0,
     "$V @@(const $T *from, int64_t stride, int64_t count) {\n"
     "    if (count < $N) return @load_each(from, stride, count);\n"
     "    if (stride == -1) return @reversed(@load(from - ($N - 1)));\n"
     "    return stride == 2 ? @load_alternate(from) : ($V){$(each from[# * stride])};\n"
     "}"},
    {"reversed", FOR_ALL, 0,
     "$V @@($V a) {\n"
     "    enum { last = $N - 1 };\n"
     "    return ($V){$(each a[last - #])};\n"
     "}"},
    {"load_alternate", FOR_ALL, 0,
     "$V @@(const $T *from) { /* the second load starts early, so as to end with the last element */\n"
     "    const $V a = @load(from), b = @load(from + $N - 1);\n"
     "    enum { n = $N };\n"
     "    return ($V){$(each 2 * # < n ? a[2 * # % n] : b[2 * # % n + 1])};\n"
     "}"},
    {"load_each", FOR_ALL, 0,
     OUT_OF_LINE "$V @@(const $T *from, int64_t stride, int64_t count) {\n"
     "    $T elements[$N] = {0};\n"
     EACH_ACTIVE "elements[lane] = from[lane * stride];\n"
     "    return @load(elements);\n"
     "}"},
    {"store_strided", FOR_ALL, 0, "void @@($T *to, int64_t stride, int64_t count, $V a) { @store_apart(to, stride, count, a); }"},
    {"store_apart", FOR_WIDE, 0,
     "void @@($T *to, int64_t stride, int64_t count, $V a) { /* few enough lanes to write out */\n"
     "    if (count < $N) @store_each(to, stride, count, a);\n"
     "    else if (stride == -1) @store(to - ($N - 1), @reversed(a));\n"
     "    else $(each to[# * stride] = a[#]);\n"
     "}"},
    {"store_apart", FOR_ALL, 0,
     "void @@($T *to, int64_t stride, int64_t count, $V a) {\n"
     "    if (stride == -1 && count >= $N) @store(to - ($N - 1), @reversed(a));\n"
     "    else @store_each(to, stride, count, a);\n"
     "}"},
    {"store_each", FOR_ALL, 0,
     OUT_OF_LINE "void @@($T *to, int64_t stride, int64_t count, $V a) {\n"
     EACH_ACTIVE "to[lane * stride] = a[lane];\n"
     "}"},
    {"gather", FOR_ALL, 0,
     "$V @@(const $T *from, $<i64> offsets, int64_t count) {\n"
     "    return count >= $N ? ($V){$(each from[offsets[#]])} : @gather_each(from, offsets, count);\n"
     "}"},
    {"gather_each", FOR_ALL, 0,
     OUT_OF_LINE "$V @@(const $T *from, $<i64> offsets, int64_t count) {\n"
     "    $T elements[$N] = {0};\n"
     EACH_ACTIVE "elements[lane] = from[offsets[lane]];\n"
     "    return @load(elements);\n"
     "}"},
    {"scatter", FOR_ALL, 0,
     OUT_OF_LINE "void @@($T *to, $<i64> offsets, int64_t count, $V a) {\n"
     EACH_ACTIVE "to[offsets[lane]] = a[lane];\n"
     "}"},

    {"select", FOR_ALL, 0,
     "$V @@($<bool> condition, $V a, $V b) {\n"
     "    const $<int> mask = __builtin_convertvector(condition, $<int>);\n"
     "    return ($V)((mask & ($<int>)a) | (~mask & ($<int>)b));\n"
     "}"},
    {"eq", FOR_ALL, 0, COMPARISON("==")},
    {"ne", FOR_ALL, 0, COMPARISON("!=")},
    {"lt", FOR_ALL, 0, COMPARISON("<")},
    {"le", FOR_ALL, 0, COMPARISON("<=")},
    {"min", FOR_REALS, 0, BINARY("@select(@lt(a, b) | @ne(a, a), a, b)")},
    {"max", FOR_REALS, 0, BINARY("@select(@lt(b, a) | @ne(a, a), a, b)")},
    {"min", FOR_INTEGERS, 0, BINARY("@select(@lt(a, b), a, b)")},
    {"max", FOR_INTEGERS, 0, BINARY("@select(@lt(b, a), a, b)")},
    {"abs", FOR_REALS, 0, "$V @@($V a) { return ($V)(($<uint>)a << 1 >> 1); }"},
    {"copysign", FOR_REALS, 0, BINARY("($V)(($<uint>)@abs(a) | (($<uint>)b ^ ($<uint>)@abs(b)))")},
    {"add", FOR_INTEGERS, 0, WRAPPING("+")},
    {"sub", FOR_INTEGERS, 0, WRAPPING("-")},
    {"mul", FOR_INTEGERS, 0, WRAPPING("*")},
    {"neg", FOR_INTEGERS, 0, "$V @@($V a) { return ($V)-($<uint>)a; }"},
    {"abs", FOR_SIGNED, 0, "$V @@($V a) { return @max(a, @neg(a)); }"},
    {"shl", FOR_INTEGERS, 0, BINARY("($V)(($<uint>)a << (($<uint>)b & ($(bits) - 1)))")},
    {"shr", FOR_INTEGERS, 0, BINARY("a >> (b & ($(bits) - 1))")},
    {"all", FOR_BOOL, 0,
     "bool @@($V a) {\n"
     "    int32_t each = -1;\n"
     "    for (int lane = 0; lane < $N; lane++) each &= a[lane];\n"
     "    return each;\n"
     "}"},
    {"lane_add", FOR_INTEGERS | FOR_REALS, 0, ACROSS("add")},
    {"lane_mul", FOR_INTEGERS | FOR_REALS, 0, ACROSS("mul")},
    {"lane_min", FOR_INTEGERS | FOR_REALS, 0, ACROSS("min")},
    {"lane_max", FOR_INTEGERS | FOR_REALS, 0, ACROSS("max")},

    /* GCC converts lane by lane unless each step only doubles or halves the width. */
    {"cast", FOR_BOOL, FOR_BYTES, "$V @@($F a) { return " BY_WAY_OF_I16("a", "$V") " != 0; }"},
    {"cast", FOR_BYTES, FOR_BOOL, "$V @@($F a) { return " BY_WAY_OF_I16("-a", "$V") "; }"},
    {"cast", FOR_BYTES, FOR_WORDS, "$V @@($F a) { return " BY_WAY_OF_I16("a", "$V") "; }"},
    {"cast", FOR_WORDS | FOR_REALS, FOR_BYTES,
     "$V @@($F a) { return __builtin_convertvector(" BY_WAY_OF_I16("a", "$<i32>") ", $V); }"},
    {"cast", FOR_BYTES | TYPE_BIT(TYPE_I16) | TYPE_BIT(TYPE_U16), FOR_REALS,
     "$V @@($F a) {\n"
     "    a = @select<from>(@eq<from>(a, a), @at_most<from>(@at_least<from>(a, $(lowest)), $(highest)), ($F){0});\n"
     "    return " BY_WAY_OF_I16("__builtin_convertvector(a, $<i32>)", "$V") ";\n"
     "}"},
    {"cast", FOR_INTEGERS, FOR_REALS,
     "$V @@($F a) {\n"
     "    const $F end = @splat<from>(0x1p$(value_bits)f), above = @at_least<from>(a, $(lowest));\n"
     "    const $V inside = __builtin_convertvector(@select<from>(@lt<from>(a, end), above, ($F){0}), $V);\n"
     "    return @select(@le<from>(end, a), @splat($(highest)), inside);\n"
     "}"},
    {"cast", FOR_BOOL, FOR_ALL, "$V @@($F a) { return @ne<from>(a, ($F){0}); }"},
    {"cast", FOR_INTEGERS | FOR_REALS, FOR_BOOL, "$V @@($F a) { return __builtin_convertvector(-a, $V); }"},
    {"cast", FOR_INTEGERS | FOR_REALS, FOR_INTEGERS, "$V @@($F a) { return __builtin_convertvector(a, $V); }"},
    {"cast", FOR_REALS, FOR_REALS, "$V @@($F a) { return __builtin_convertvector(a, $V); }"},
    {"widen", TYPE_BIT(TYPE_BF16), 0, "$<u32> @@($V a) { return __builtin_convertvector(a, $<u32>); }"},
    {"narrow", TYPE_BIT(TYPE_BF16), 0, "$V @@($<u32> a) { return __builtin_convertvector(a, $V); }"},
    {"cast", FOR_F32, TYPE_BIT(TYPE_BF16), "$V @@($F a) { return ($V)(@widen<bf16>(a) << 16); }"},
    {"cast", TYPE_BIT(TYPE_BF16), FOR_F32, "$V @@($F a) { return @from_f32(a); }"},
    {"from_f32", TYPE_BIT(TYPE_BF16), 0,
     "$V @@($<f32> a) {\n"
     "    const $<u32> bits = ($<u32>)a, rounded = bits + 0x7fff + (bits >> 16 & 1);\n"
     "    return @narrow(@select<u32>(a != a, bits | 0x400000, rounded) >> 16);\n"
     "}"},
    {0},
};
/* clang-format on */

bool for_vectors(const Machine *machine, DType type, int lanes) {
    (void)machine, (void)type;
    return lanes > 1;
}

const HelperSet vector_helpers = {helpers, for_vectors, NULL};
