/* Element types: rounding to the narrow floats, conversions, and common types. */
#include "ir_support.h"

#include <math.h>

typedef struct {
    DType type;
    int fraction_bits, bias;
    unsigned infinity;
} Format;

static const Format formats[] = {{TYPE_F16, 10, 15, 0x7C00}, {TYPE_BF16, 7, 127, 0x7F80}};

/* By the definition of the format. Infinity's bits give the power of two that would come next. */
static double magnitude(Format format, unsigned bits) {
    const int exponent = (int)(bits >> format.fraction_bits), one = 1 << format.fraction_bits;
    const int fraction = (int)bits % one + (exponent ? one : 0);
    return ldexp(fraction, (exponent ? exponent : 1) - format.bias - format.fraction_bits);
}

static double value_of(DType type, unsigned bits) {
    return scalar_load(&(uint16_t){(uint16_t)bits}, 0, type).real;
}

static void expect_rounds_to(DType type, float value, unsigned bits) {
    for (unsigned sign = 0; sign <= 0x8000; sign += 0x8000) {
        const Scalar given = {.real = sign ? -value : value};
        uint16_t stored = 0;
        scalar_store(&stored, 0, type, given);
        assert_int_equal(stored, bits | sign);
        assert_true(scalar_convert(given, TYPE_F32, type).real == value_of(type, bits | sign));
    }
}

static void every_narrow_float_has_its_value(void **state) {
    (void)state;
    for (int at = 0; at < COUNT_OF(formats); at++)
        for (unsigned bits = 0; bits < 65536; bits++) {
            const Format format = formats[at];
            const unsigned size = bits & 0x7FFF;
            const double value = value_of(format.type, bits);
            if (size > format.infinity) {
                assert_true(isnan(value));
                assert_true(isnan(scalar_convert((Scalar){.real = value}, TYPE_F32, format.type).real));
                continue;
            }
            assert_true(fabs(value) == (size == format.infinity ? INFINITY : magnitude(format, size)));
            assert_int_equal(signbit(value) != 0, bits >> 15);
        }
}

static void narrow_floats_round_to_nearest_even(void **state) {
    (void)state;
    for (int at = 0; at < COUNT_OF(formats); at++) {
        const Format format = formats[at];
        for (unsigned bits = 0; bits < format.infinity; bits++) {
            const float tie = (float)((magnitude(format, bits) + magnitude(format, bits + 1)) / 2);
            expect_rounds_to(format.type, (float)magnitude(format, bits), bits);
            expect_rounds_to(format.type, nextafterf(tie, 0), bits);
            expect_rounds_to(format.type, tie, bits + bits % 2);
            expect_rounds_to(format.type, nextafterf(tie, INFINITY), bits + 1);
        }
        expect_rounds_to(format.type, INFINITY, format.infinity);
    }
}

static int64_t from_real(double value, DType type) {
    return scalar_convert((Scalar){.real = value}, TYPE_F64, type).integer;
}

static void floats_saturate_and_integers_wrap(void **state) {
    (void)state;
    for (DType type = TYPE_I8; type <= TYPE_U64; type++) {
        assert_int_equal(from_real(1e30, type), scalar_highest(type).integer);
        assert_int_equal(from_real(-INFINITY, type), scalar_lowest(type).integer);
        assert_int_equal(from_real(NAN, type), 0);
        assert_int_equal(from_real(-1.9, type), dtype_is_signed(type) ? -1 : 0);
        const Scalar beyond = {.integer = (int64_t)((uint64_t)scalar_highest(type).integer + 1)};
        assert_int_equal(scalar_convert(beyond, TYPE_I64, type).integer, scalar_lowest(type).integer);
    }
    assert_int_equal(from_real(0x1p63, TYPE_I64), INT64_MAX);
    assert_int_equal(from_real(0x1p63, TYPE_U64), INT64_MIN);
    assert_int_equal(from_real(NAN, TYPE_BOOL), 1);
    assert_true(scalar_convert(scalar_highest(TYPE_U64), TYPE_U64, TYPE_F32).real == 0x1p64);
}

static bool survives(Scalar value, DType type, DType common) {
    return scalar_convert(scalar_convert(value, type, common), common, TYPE_F64).real ==
           scalar_convert(value, type, TYPE_F64).real;
}

static void a_common_integer_type_holds_both(void **state) {
    (void)state;
    for (DType a = 0; a < TYPE_COUNT; a++)
        for (DType b = 0; b < TYPE_COUNT; b++) {
            const DType common = dtype_common(a, b);
            assert_int_equal(common, dtype_common(b, a));
            if (!dtype_is_integer(common) || (a == TYPE_U64 && dtype_is_signed(b))) continue;
            assert_true(survives(scalar_lowest(a), a, common) && survives(scalar_highest(a), a, common));
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_narrow_float_has_its_value),
        cmocka_unit_test(narrow_floats_round_to_nearest_even),
        cmocka_unit_test(floats_saturate_and_integers_wrap),
        cmocka_unit_test(a_common_integer_type_holds_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
