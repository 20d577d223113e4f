/* What plans have for state machines and code from outside: its text, its rules, and what it computes. */
#include "ir_support.h"

#include "ir/interpret.h"
#include "ir/plan.h"

typedef struct {
    const char *text, *error; /* NULL if it is legal */
} Case;

#define DECLARATIONS "plan f { input a: f64[N, M]; input h: f32[N]; inout y: f64[N]; input k: i32[]\n"

static void expect_cases(Context *ctx, const char *pattern_start, const Case *cases, int count) {
    for (int at = 0; at < count; at++) {
        const char *text = format(ctx, IR_PREAMBLE "%s\n%s\n}", pattern_start, cases[at].text);
        if (cases[at].error)
            ir_expect_error(ctx, ir_parse_error(ctx, text), cases[at].error, cases[at].text);
        else
            ir_expect_round_trip(ir_parse(ctx, text));
    }
}

IR_TEST(rules_of_jumps) {
    static const Case cases[] = {
        {"label top; if k[] > 0 { jump top } else { jump end }; label end", NULL},
        {"loop i = 0..N { while .true { jump out } }; label out", NULL},
        {"map (i < N) { jump end; y[i] = 1.0; label end }", NULL},
        {"let v = 1.0; jump end; label end; y[0] = v", NULL},
        {"jump end; let v = 1.0; label end; y[0] = v", "'v' is not in scope"},
        {"jump end; create t: f64[]; label end; t[] = 1.0", "has not been created"},
        {"jump nowhere", "no label 'nowhere'"},
        {"jump inner; if .true { label inner }", "no label 'inner'"},
        {"if .true { label inner }; jump inner", "no label 'inner'"},
        {"label twice; if .true { label twice }", "another label"},
        {"map (i < N) { jump out }; label out", "would leave"},
        {"kernel work { jump out }; label out", "would leave"},
        {"timed \"a \\\"state\\\"\" { jump out }; label out", "would leave"},
    };
    expect_cases(ctx, DECLARATIONS, cases, COUNT_OF(cases));
}

IR_TEST(rules_of_created_temporaries) {
    static const Case cases[] = {
        {"loop i = 0..N on one_thread { create t: f64[i, M] in heap; t[0, 0] = 1.0 }", NULL},
        {"map (i < N) on gpu_grid { create t: f64[] in register; t[] = 1.0; y[i] = t[] }", NULL},
        {"create t: f64[index(k[])]", "not 'k'"},
        {"let n = 1; set n = 2; create t: f64[n]", "since it is set"},
        {"let n = 1; create t: f64[n]; set n = 2", "since a shape uses it"},
        {"if .true { create t: f64[] }; t[] = 1.0", "has not been created"},
        {"create t: f64[] in attic", "a kind of memory"},
    };
    expect_cases(ctx, DECLARATIONS, cases, COUNT_OF(cases));
}

#define PRODUCT(c, a, alpha) \
    "gemm " c "[0] strides [1, 1] = " a \
    "[0] strides [M, 1], a[0] strides [1, 1] extents [N, 1, M] factors [" alpha ", 0.0_f64]"

IR_TEST(rules_of_outside_code) {
    static const Case cases[] = {
        {PRODUCT("y", "a", "2.0_f64"), NULL},
        {PRODUCT("a", "a", "2.0_f64"), "cannot be written"},
        {PRODUCT("y", "h", "2.0_f64"), "the type of the product"},
        {PRODUCT("y", "a", "2.0"), "factor must be of type f64"},
        {"foreign (value n = N, element out = y[1], read_pointer in = a[M]) \"out = in[n];\\n\"", NULL},
        {"foreign (pointer p = a[0]) \"\"", "cannot be written"},
        {"foreign (value n = N, value n = M) \"\"", "two names 'n'"},
    };
    expect_cases(ctx, DECLARATIONS, cases, COUNT_OF(cases));
}

IR_TEST(rules_of_the_interface) {
    static const Case cases[] = {
        {"symbol M: i32; symbol N: i64 unused; symbol P: i32 = 7_i32; array x: f64[N, M] strides [1, N] "
         "position 1\n"
         "foreign global \"#include <cmath>\"",
         NULL},
        {"symbol M: i32; symbol N: i32", "every size and argument"},
        {"symbol N: i32; symbol M: i32; array x: f64", "not sorted"},
        {"symbol M: f32; symbol N: i32; array x: f64", "'M' matches no"},
        {"symbol M: i32; symbol N: i32; kept x: f64", "'x' matches no"},
        {"symbol M: i32; symbol N: i32; array x: f64[N, M] strides [1]", "a stride for each axis"},
    };
    expect_cases(
        ctx,
        "unguarded\nsource 1 \"a.sdfg\" part \"state 's'\"\nplan f @0:0 { input x: f64[N * M] }\ninterface {",
        cases, COUNT_OF(cases));
}

static void run(Context *ctx, const char *body, double *y) {
    double a[] = {1, 2, 3, 4, 5, 6};
    float h[2] = {0};
    int32_t k = 3;
    const Module *module = ir_module(ctx, format(ctx, DECLARATIONS "%s\n}", body));
    interpret(ctx, module->functions.at[0], (void *[]){a, h, y, &k}, (int64_t[]){2, 3}, 1);
}

IR_TEST(jumps_leave_loops_and_repeat) {
    double y[2] = {0};
    run(ctx,
        "label again\n"
        "loop i = 0..9 { while .true { y[0] += 1.0; if i == 1 { jump out }; jump next }; label next }\n"
        "y[0] = 99.0\nlabel out\ny[1] += 1.0\nif y[1] < f64(k[]) { jump again }",
        y);
    assert_true(y[0] == 6 && y[1] == 3);
}

IR_TEST(a_created_temporary_starts_anew) {
    double y[2] = {0};
    run(ctx,
        "loop i = 0..3 { create t: f64[i - 1]; fill t = 1.0; map (j < i - 1) { y[0] += t[j] } }\n"
        "loop i = 0..2 { create u: f64[]; y[1] = u[]; u[] = 1.0 }",
        y);
    assert_true(y[0] == 1 && y[1] != y[1]);
}

IR_TEST(a_gemm_follows_its_strides) {
    double y[2] = {10, 20};
    run(ctx,
        "gemm y[0] strides [1, 1] = a[1] strides [1, 3], a[0] strides [2, 1] extents [2, 1, 2] "
        "factors [2.0_f64, 0.5_f64]",
        y);
    assert_true(y[0] == 5 + 2 * (2 * 1 + 5 * 3) && y[1] == 10 + 2 * (3 * 1 + 6 * 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_of_jumps),
        cmocka_unit_test(rules_of_created_temporaries),
        cmocka_unit_test(rules_of_outside_code),
        cmocka_unit_test(rules_of_the_interface),
        cmocka_unit_test(jumps_leave_loops_and_repeat),
        cmocka_unit_test(a_created_temporary_starts_anew),
        cmocka_unit_test(a_gemm_follows_its_strides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
