/* The interpreter, on graphs and plans whose results are worked out by hand. */
#include "ir_support.h"

#include <math.h>

#include "ir/interpret.h"

enum { COUNT = 6, THREADS = 3, UNTOUCHED = -7 };

typedef struct {
    const Function *fn;
    int64_t sizes[2];
    float y[COUNT];
} Trial;

/* Every function gets x = 1 ... 6, the same as a 2 x 3 matrix w, and k = 2, 0, 2. */
static Trial trial_of(Context *ctx, const char *level, const char *body, int64_t n) {
    const char *text =
        format(ctx, "%s f { input x: f32[6]; input w: f32[2, 3]; input k: i32[3]; output y: f32[6]\n%s\n}",
               level, body);
    Trial trial = {ir_module(ctx, text)->functions.at[0], {n, 0}, {0}};
    for (int at = 0; at < COUNT; at++) trial.y[at] = UNTOUCHED;
    return trial;
}

static void run_trial(Context *ctx, void *data) {
    Trial *trial = data;
    float x[COUNT] = {1, 2, 3, 4, 5, 6};
    int32_t k[] = {2, 0, 2};
    interpret(ctx, trial->fn, (void *[]){x, x, k, trial->y}, trial->sizes, THREADS);
}

/* `wanted` lists y up to its last element that was written. */
static void expect_y(Context *ctx, const char *level, const char *body, int64_t n, const char *wanted) {
    Trial trial = trial_of(ctx, level, body, n);
    run_trial(ctx, &trial);
    int count = COUNT;
    while (count && trial.y[count - 1] == UNTOUCHED) count--;
    Text got = {.ctx = ctx};
    for (int at = 0; at < count; at++)
        text_printf(&got, "%s%.9g", at ? " " : "", isnan(trial.y[at]) ? NAN : trial.y[at]);
    assert_string_equal(text_string(&got), wanted);
}

static const Diagnostic *expect_failure(Context *ctx, const char *level, const char *body, int64_t n,
                                        const char *fragment) {
    Trial trial = trial_of(ctx, level, body, n);
    ir_expect_error(ctx, context_try(ctx, run_trial, &trial) ? NULL : context_error(ctx), fragment, body);
    return context_error(ctx);
}

IR_TEST(graphs_map_reduce_gather_and_scatter) {
    expect_y(ctx, "graph", "for (i < 6) y[i] = select(i < N, x[5 - i], detach(-x[i]))", 2, "6 5 -3 -4 -5 -6");
    expect_y(ctx, "graph", "for (i < 2, j < 2, c < 3) y[2 * i + j] += w[i, c] * w[j, c]", 0,
             "14 32 32 77 0 0");
    expect_y(ctx, "graph", "for (i < 3) y[index(k[i])] += x[index(k[i]) + i]", 0, "2 0 8 0 0 0");
    expect_y(ctx, "graph", "for (i < 2, c < 3) y[c] *= w[i, c]", 0, "4 10 18 1 1 1");
    expect_y(ctx, "graph", "for (i < N - 3) y[i] max= x[i]", 1, "-inf -inf -inf -inf -inf -inf");
    expect_y(ctx, "graph", "for (i < 4000000000000000000, j < N) y[0] += 1.0", 0, "0 0 0 0 0 0");
    expect_y(ctx, "graph", "temp t: u8[]; for (i < 300) t[] += 1_u8; for (i < 6) y[i] = f32(t[])", 0,
             "44 44 44 44 44 44");
}

IR_TEST(whole_sums_are_rounded_once) {
    expect_y(ctx, "graph", "for (i < 101) y[0] += select(i == 0, 16777216.0, 1.0)", 0, "16777316 0 0 0 0 0");
    expect_y(ctx, "graph", "temp h: bf16[]; for (i < 70000) h[] += 1.0_bf16; y[0] += f32(h[])", 0,
             "70144 0 0 0 0 0");
    expect_y(ctx, "plan", "temp h: bf16[]; map (i < 70000) { h[] += 1.0 fresh }; y[0] = h[]", 0, "70144");
    expect_y(ctx, "plan", "temp h: bf16[]; h[] = 0.0; map (i < 1000) { h[] += 1.0 }; y[0] = h[]", 0, "256");
}

IR_TEST(repeats_carry_values_and_keep_their_history) {
    static const char fibonacci[] =
        "temp one: f32[]; temp a: f32[]; temp b: f32[]; temp a2: f32[]; temp b2: f32[]\n"
        "temp a3: f32[]; temp b3: f32[]; temp tape: f32[N]\n"
        "one[] = 1.0\n"
        "repeat (t < N) {\n"
        "  carry a = one next a2 final a3 history tape; carry b = one next b2 final b3\n"
        "  a2[] = b[]; for (i < 2) b2[] += select(i == 0, a[], b[])\n"
        "}\n"
        "for (i < N) y[i] += tape[i] + 100.0 * b3[]";
    expect_y(ctx, "graph", fibonacci, 5, "1301 1301 1302 1303 1305 0");
    expect_y(ctx, "graph",
             "temp a: f32[6]; temp b: f32[6]\nrepeat (t < N) { carry a = x next b final y\n"
             "for (i < 6) b[i] = a[i] + t }",
             0, "1 2 3 4 5 6");
}

IR_TEST(fresh_stores_reset_what_their_axes_address) {
    expect_y(ctx, "plan", "map (i < 2, j < 3) { y[i] += w[i, j] fresh }", 0, "6 15");
    expect_y(ctx, "plan", "map (j < N, i < 2) { y[2 * i] min= x[j] fresh }", 0, "inf -7 inf");
    expect_y(ctx, "plan", "loop r = 0..2 { map (j < 3) { y[0] += w[r, j] fresh } }", 0, "15");
    expect_y(ctx, "plan", "map (j < 3) { y[0] += x[j] fresh; y[0] += 10.0; y[1] = y[0] }", 0, "36 36");
    expect_y(ctx, "plan", "masked 3 { map (j < 2) { y[lane(4)] += x[j + lane(4)] fresh } }", 0, "3 5 7");
}

IR_TEST(plans_loop_branch_and_convert) {
    expect_y(ctx, "plan", "loop i = 1..N step 2 { y[i // 2] = x[i] }", 6, "2 4 6");
    expect_y(ctx, "plan",
             "let n = N; let steps = 0_i32\n"
             "while n != 1 { if n % 2 == 0 { set n = n // 2 } else { set n = 3 * n + 1 }; set steps = steps "
             "+ 1 }\n"
             "y[0] = steps",
             27, "111");
    expect_y(ctx, "plan", "temp t: i8[]; t[] = 300.5; y[0] = t[0]; y[1] = w[4]; y[2] = _threads", 0,
             "127 5 3");
    expect_y(ctx, "plan", "kernel a { prefetch x[1000]; y[0] = 1.0 }; check N < 1, N, \"\"", 0, "1");
}

IR_TEST(vectors_go_lane_by_lane) {
    expect_y(ctx, "plan", "copy y = x; y[lane(4) + 1] = y[lane(4)]", 0, "1 1 2 3 4 6");
    expect_y(ctx, "plan", "fill y = 0; y[lane(4) // 2] += x[lane(4)] * 2.0", 0, "6 14 0 0 0 0");
    expect_y(ctx, "plan",
             "let v = x[lane(4) + 1]; y[0] = lane_add(v); y[1] = lane_mul(v)\n"
             "y[2] = lane_min(v); y[3] = lane_max(v)",
             0, "14 120 2 5");
}

IR_TEST(masks_leave_inactive_lanes_alone) {
    expect_y(ctx, "plan", "masked N { y[lane(8)] = x[lane(8)] }", 5, "1 2 3 4 5");
    expect_y(ctx, "plan", "masked N - 9 { y[lane(8) + 100] = x[lane(8) - 100]; y[0] = x[5] }", 0, "6");
    expect_y(ctx, "plan", "masked N { y[lane(2)] = 1.0 }", INT64_MAX, "1 1");
    expect_y(ctx, "plan", "let v: f32x4 = 9.0; masked 2 { set v = x[lane(4)] }; y[lane(4)] = v", 0,
             "1 2 9 9");
    expect_y(ctx, "plan",
             "temp h: bf16[6]; copy h = x; let v: f32x4 = 0.5\n"
             "masked 5 { set v = dot_pairs(h[lane(8)], h[lane(8)], v) }; y[lane(4)] = v",
             0, "5.5 25.5 25.5 0.5");
}

IR_TEST(copies_and_library_nodes) {
    expect_y(ctx, "plan", "temp t: f16[2, 3]; fill t = 0.5; copy t[1] = k; y[lane(6)] = t[lane(6)]", 0,
             "0.5 0.5 0.5 2 0 2");
    expect_y(ctx, "plan",
             "temp p: f32[2, 2]; temp q: f32[3, 2]; matmul p = w, w transposed\n"
             "matmul q = w transposed, p; y[lane(6)] = q[lane(6)]",
             0, "142 340 188 449 234 558");
    expect_y(ctx, "plan",
             "temp a: f32[2]; temp b: i32[3]; temp c: f32[]\n"
             "reduce a = add w over (1); reduce b = max w over (0); reduce c = mul w over (0, 1)\n"
             "y[lane(2)] = a[lane(2)]; y[lane(3) + 2] = b[lane(3)]; y[5] = c[]",
             0, "6 15 4 5 6 720");
}

IR_TEST(temporaries_are_poisoned) {
    expect_y(ctx, "plan",
             "temp a: f16[]; temp b: bf16[]; temp c: f32[]; temp d: f64[]; temp e: i16[]\n"
             "y[0] = a[]; y[1] = b[]; y[2] = c[]; y[3] = d[]; y[4] = e[]",
             0, "nan nan nan nan -11");
    expect_y(ctx, "plan",
             "temp a: f32[] shared; temp b: f32[]\n"
             "map (i < 2) cores { if i == 0 { a[] = 1.0; b[] = 2.0 }; y[i] = a[]; y[i + 2] = b[] }",
             0, "1 nan 2 2");
}

IR_TEST(the_workspace_honours_offsets) {
    static const char body[] =
        "temp a: f32[2]; temp b: f32[2]; workspace 16; allocate a at 0; allocate b at N\n"
        "fill a = 1; b[0] = 2.0; y[lane(2)] = a[lane(2)]; y[2] = b[1]";
    expect_y(ctx, "plan", body, 8, "1 1 nan");
    expect_y(ctx, "plan", body, 4, "1 2 nan");
    expect_failure(ctx, "plan", body, 12, "'b' needs 8 bytes at offset 12, but the workspace has 16");
    expect_failure(ctx, "plan", body, 2, "not aligned");
}

IR_TEST(accesses_are_checked) {
    const Diagnostic *error = expect_failure(ctx, "plan", "map (i < 1) {\n  y[0] = w[i, N]\n}", 3,
                                             "subscript 3 is out of range: axis 1 of 'w' has size 3");
    assert_true(error->pos.line == 6 && error->pos.column == 3);
    expect_failure(ctx, "plan", "y[0] = w[N]", 6, "offset 6 is out of range: 'w' has 6 elements");
    expect_failure(ctx, "plan", "y[lane(4) - 1] = 0.0", 0, "subscript -1");
    expect_failure(ctx, "plan", "temp s: f32[]; copy y[N] = s", 6, "slot 6 is out of range");
    expect_failure(ctx, "graph", "for (i < 6) y[i] = select(i < 1, x[i + N], 0.0)", 1, "subscript 6");
}

IR_TEST(bad_runs_are_clear_errors) {
    expect_failure(ctx, "graph", "check N < 3, N + 1, \"100% of {} rows\"; y[0] += 1.0", 4, "100% of 5 rows");
    expect_failure(ctx, "plan", "check N < 3, N, \"plain\"; y[0] = 1.0", 4, "plain");
    expect_failure(ctx, "plan", "temp t: auto[]; t[] = 1.0; y[0] = t[]", 0, "'t' is of type auto");
    expect_failure(ctx, "plan", "let v: auto = 1.0; y[0] = v", 0, "'v' is of type auto");
    expect_failure(ctx, "plan", "y[0] = 1.0", -1, "size 'N' is -1");
    expect_failure(ctx, "plan", "temp t: f32[N - 2]; y[0] = t[0]", 1, "axis 0 of 't' has size 0");
    expect_failure(ctx, "plan", "output z: f32[N - 2]; y[0] = 0.0; z[0] = 0.0", 1, "negative size -1");
    expect_failure(ctx, "plan", "temp t: f32[N, N]; y[0] = t[0]", INT64_C(1) << 31,
                   "does not fit in 64 bits");
    expect_failure(ctx, "plan", "map (i < N * N) { y[0] = 1.0 }", INT64_C(1) << 32,
                   "does not fit in 64 bits");
}

IR_TEST(sizes_are_evaluated_without_a_run) {
    const Module *module = ir_module(ctx, "plan f { workspace select(N < M, N, (M + 7) // 8) * _threads }");
    const Expr *workspace = module->functions.at[0]->workspace;
    assert_int_equal(interpret_size(ctx, module, workspace, (int64_t[]){5, 9}, 3), 15);
    assert_int_equal(interpret_size(ctx, module, workspace, (int64_t[]){50, 9}, 3), 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graphs_map_reduce_gather_and_scatter),
        cmocka_unit_test(whole_sums_are_rounded_once),
        cmocka_unit_test(repeats_carry_values_and_keep_their_history),
        cmocka_unit_test(fresh_stores_reset_what_their_axes_address),
        cmocka_unit_test(plans_loop_branch_and_convert),
        cmocka_unit_test(vectors_go_lane_by_lane),
        cmocka_unit_test(masks_leave_inactive_lanes_alone),
        cmocka_unit_test(copies_and_library_nodes),
        cmocka_unit_test(temporaries_are_poisoned),
        cmocka_unit_test(the_workspace_honours_offsets),
        cmocka_unit_test(accesses_are_checked),
        cmocka_unit_test(bad_runs_are_clear_errors),
        cmocka_unit_test(sizes_are_evaluated_without_a_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
