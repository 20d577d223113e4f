/* Scalar operations in portable C, with the meanings of ir/ops.h. Integers wrap by way of uint64_t. */
#include "target/cfamily/cfamily.h"

#define BINARY(result, body) result " @@($V a, $V b) { return " body "; }"
#define UNARY(body) "$V @@($V a) { return " body "; }"
#define WRAPPING(symbol) BINARY("$V", "($V)((uint64_t)a " symbol " (uint64_t)b)")

/* clang-format off */
static const Helper helpers[] = {
    {"select", FOR_ALL, 0, "$V @@(bool condition, $V a, $V b) { return condition ? a : b; }"},
    {"min", FOR_REALS, 0, BINARY("$V", "a < b || a != a ? a : b")},
    {"max", FOR_REALS, 0, BINARY("$V", "a > b || a != a ? a : b")},
    {"min", FOR_ALL, 0, BINARY("$V", "a < b ? a : b")},
    {"max", FOR_ALL, 0, BINARY("$V", "a > b ? a : b")},
    {"eq", FOR_ALL, 0, BINARY("bool", "a == b")},
    {"ne", FOR_ALL, 0, BINARY("bool", "a != b")},
    {"lt", FOR_ALL, 0, BINARY("bool", "a < b")},
    {"le", FOR_ALL, 0, BINARY("bool", "a <= b")},
    {"not", FOR_BOOL, 0, UNARY("!a")},
    {"not", FOR_INTEGERS, 0, UNARY("($V)~a")},
    {"and", FOR_ALL, 0, BINARY("$V", "a & b")},
    {"or", FOR_ALL, 0, BINARY("$V", "a | b")},
    {"xor", FOR_ALL, 0, BINARY("$V", "a ^ b")},
    {"add", FOR_INTEGERS, 0, WRAPPING("+")},
    {"sub", FOR_INTEGERS, 0, WRAPPING("-")},
    {"mul", FOR_INTEGERS, 0, WRAPPING("*")},
    {"neg", FOR_INTEGERS, 0, UNARY("($V)(0 - (uint64_t)a)")},
    {"abs", FOR_SIGNED, 0, UNARY("a < 0 ? @neg(a) : a")},
    {"abs", FOR_UNSIGNED, 0, UNARY("a")},
    {"shl", FOR_INTEGERS, 0, BINARY("$V", "($V)((uint64_t)a << (b & ($(bits) - 1)))")},
    {"shr", FOR_INTEGERS, 0, BINARY("$V", "($V)(a >> (b & ($(bits) - 1)))")},
    {"floordiv", FOR_UNSIGNED, 0, BINARY("$V", "b ? ($V)(a / b) : 0")},
    {"mod", FOR_UNSIGNED, 0, BINARY("$V", "b ? ($V)(a % b) : 0")},
    {"floordiv", FOR_SIGNED, 0,
     "$V @@($V a, $V b) {\n"
     "    if (b == 0 || b == -1) return @mul(a, b);\n"
     "    return ($V)(a / b - (a % b != 0 && (a < 0) != (b < 0)));\n"
     "}"},
    {"mod", FOR_SIGNED, 0,
     "$V @@($V a, $V b) {\n"
     "    if (b == 0 || b == -1) return 0;\n"
     "    return ($V)(a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0));\n"
     "}"},
    {"mod", FOR_REALS, 0,
     "$V @@($V a, $V b) {\n"
     "    const $V rest = fmod$(f)(a, b);\n"
     "    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;\n"
     "}"},
    {"cast", FOR_BOOL, FOR_ALL, "bool @@($F a) { return a != 0; }"},
    {"cast", FOR_INTEGERS, FOR_REALS,
     "$V @@($F a) {\n"
     "    if (a != a) return 0;\n"
     "    return a >= 0x1p$(value_bits)f ? $(highest) : a <= ($F)$(lowest) ? $(lowest) : ($V)a;\n"
     "}"},
    {"cast", FOR_F32, TYPE_BIT(TYPE_BF16),
     "float @@(uint16_t a) {\n"
     "    const uint32_t bits = (uint32_t)a << 16;\n"
     "    float value;\n"
     "    memcpy(&value, &bits, sizeof value);\n"
     "    return value;\n"
     "}"},
    {"cast", TYPE_BIT(TYPE_BF16), FOR_F32,
     "uint16_t @@(float a) {\n"
     "    uint32_t bits;\n"
     "    memcpy(&bits, &a, sizeof bits);\n"
     "    return (uint16_t)(a != a ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);\n"
     "}"},
    {"cast", FOR_F32, TYPE_BIT(TYPE_F16),
     "float @@(uint16_t a) {\n"
     "    const uint32_t size = a & 0x7fffu, bits = (size << 13) + (size >= 0x7c00 ? 0x70000000 : 0x38000000);\n"
     "    float value = (float)size * 0x1p-24f;\n"
     "    if (size >= 0x400) memcpy(&value, &bits, sizeof value);\n"
     "    return a & 0x8000 ? -value : value;\n"
     "}"},
    {"cast", TYPE_BIT(TYPE_F16), FOR_F32,
     "uint16_t @@(float a) {\n"
     "    uint32_t bits;\n"
     "    memcpy(&bits, &a, sizeof bits);\n"
     "    const uint32_t sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;\n"
     "    if (size >= 0x477ff000) return (uint16_t)(sign | (a != a ? 0x7e00 : 0x7c00));\n"
     "    if (size < 0x38800000) return (uint16_t)(sign | (uint32_t)nearbyintf(fabsf(a) * 0x1p24f));\n"
     "    return (uint16_t)(sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13);\n"
     "}"},
    {0},
};
/* clang-format on */

static bool for_scalars(const Machine *machine, DType type, int lanes) {
    (void)machine, (void)type;
    return lanes == 1;
}

const HelperSet scalar_helpers = {helpers, for_scalars, NULL};
