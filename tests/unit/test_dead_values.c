/* The dead-values pass. */
#include "graphs.h"

static void expect(Context *ctx, const char *graph, const char *nodes) {
    assert_string_equal(nodes_text(after_passes(graph_of(ctx, graph), &pass_dead_values, NULL), 0, false),
                        nodes);
}

static void expect_unchanged(Context *ctx, const char *graph) {
    expect(ctx, graph, nodes_text(graph_of(ctx, graph), 0, false));
}

static void removes_chains_that_nothing_reads(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "temp a: f32[]\n"
           "temp b: f32[]\n"
           "a[] = exp(x[])\n"
           "b[] = exp(a[])\n"
           "y[] = log(x[])\n",
           "y[] = log(x[])\n");
}

static void keeps_what_checks_and_subscripts_read(Context *ctx) {
    expect_unchanged(ctx, "input x: i64[4]\n"
                          "output y: i64[4]\n"
                          "temp top: i64[]\n"
                          "temp at: i64[4]\n"
                          "temp inner: i64[]\n"
                          "for (i < 4) top[] max= x[i]\n"
                          "check top[] < 4_i64, top[], \"too large\"\n"
                          "repeat (k < 4) {\n"
                          "inner[] = x[k] + 1_i64\n"
                          "check 0_i64 < inner[], inner[], \"too small\"\n"
                          "}\n"
                          "for (i < 4) at[i] = x[i] + 1_i64\n"
                          "for (i < 4) y[index(at[i]) % 4] += 1_i64\n");
}

static void removes_dead_carries_histories_and_loops(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "temp a: f32[]\n"
           "temp a_next: f32[]\n"
           "temp a_all: f32[3]\n"
           "temp feeds: f32[]\n"
           "temp feeds_next: f32[]\n"
           "temp feeds_end: f32[]\n"
           "temp idle: f32[]\n"
           "temp idle_next: f32[]\n"
           "temp idle_end: f32[]\n"
           "temp late: f32[]\n"
           "temp late_next: f32[]\n"
           "temp late_end: f32[]\n"
           "repeat (k < 3) {\n"
           "carry a = x next a_next final y history a_all\n"
           "carry feeds = x next feeds_next final feeds_end\n"
           "carry idle = x next idle_next final idle_end\n"
           "a_next[] = a[] * feeds[]\n"
           "feeds_next[] = exp(feeds[])\n"
           "idle_next[] = idle[] + a[]\n"
           "}\n"
           "repeat (k < 3) {\n"
           "carry late = y next late_next final late_end\n"
           "late_next[] = exp(late[])\n"
           "}\n",
           "repeat (k < 3) {\n"
           "carry a = x next a_next final y\n"
           "carry feeds = x next feeds_next final feeds_end\n"
           "a_next[] = a[] * feeds[]\n"
           "feeds_next[] = exp(feeds[])\n"
           "}\n");
}

static void keeps_a_carry_for_its_history_alone(Context *ctx) {
    expect_unchanged(ctx, "input x: f32[]\n"
                          "output all: f32[3]\n"
                          "temp a: f32[]\n"
                          "temp a_next: f32[]\n"
                          "temp a_end: f32[]\n"
                          "repeat (k < 3) {\n"
                          "carry a = x next a_next final a_end history all\n"
                          "a_next[] = exp(a[])\n"
                          "}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(removes_chains_that_nothing_reads),
        GRAPH_TEST(keeps_what_checks_and_subscripts_read),
        GRAPH_TEST(removes_dead_carries_histories_and_loops),
        GRAPH_TEST(keeps_a_carry_for_its_history_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
