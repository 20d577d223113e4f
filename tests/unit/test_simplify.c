/* The simplify pass, followed by dead-values to clear away what it leaves unread. */
#include "graphs.h"

static void expect(Context *ctx, const char *graph, const char *nodes) {
    assert_string_equal(
        nodes_text(after_passes(graph_of(ctx, graph), &pass_simplify, &pass_dead_values, NULL), 0, false),
        nodes);
}

static void expect_unchanged(Context *ctx, const char *graph) {
    expect(ctx, graph, nodes_text(graph_of(ctx, graph), 0, false));
}

static void decides_what_ranges_decide(Context *ctx) {
    expect(ctx,
           "input x: f32[8]\n"
           "output y: f32[8]\n"
           "for (i < 8) y[i] = select(i < 8, exp(x[min(i, 7) % 8]), 0.0)\n",
           "for (i < 8) y[i] = exp(x[i])\n");
}

static void looks_through_transposes_broadcasts_and_constants(Context *ctx) {
    expect(ctx,
           "input x: f32[B, 4]\n"
           "output y: f32[B]\n"
           "temp turned: f32[4, B]\n"
           "temp spread: f32[3, 4, B]\n"
           "temp third: bf16[3]\n"
           "for (i < 4, j < B) turned[i, j] = x[j, i]\n"
           "for (j < 3, k < 4, i < B) spread[j, k, i] = turned[k, i]\n"
           "for (i < 3) third[i] = 0.333\n"
           "for (b < B, i < 3, j < 4) y[b] += spread[i, j, b] * f32(third[i])\n",
           "for (b < B, i < 3, j < 4) y[b] += x[b, j] * 0.33203125\n");
}

static void keeps_gathers_roundings_and_detach(Context *ctx) {
    expect_unchanged(ctx, "input x: f32[4]\n"
                          "input at: u8[4]\n"
                          "output y: f32[4]\n"
                          "temp picked: f32[4]\n"
                          "temp rounded: bf16[4]\n"
                          "temp held: f32[4]\n"
                          "for (i < 4) picked[i] = x[index(at[i]) % 4]\n"
                          "for (i < 4) rounded[i] = picked[index(at[i]) % 4]\n"
                          "for (i < 4) held[i] = detach(x[i])\n"
                          "for (i < 4) y[i] = f32(rounded[i]) + held[i] + 0.0\n");
}

static void defines_an_output_in_place_of_a_temporary(Context *ctx) {
    expect(ctx,
           "input x: f32[4]\n"
           "output y: f32[4]\n"
           "output z: f32[4]\n"
           "output w: f32[4]\n"
           "temp t: f32[4]\n"
           "for (i < 4) t[i] = exp(x[i])\n"
           "for (i < 4) y[i] = t[i]\n"
           "for (i < 4) z[i] = t[i]\n"
           "for (i < 4) w[i] = x[i]\n",
           "for (i < 4) y[i] = exp(x[i])\n"
           "for (i < 4) z[i] = y[i]\n"
           "for (i < 4) w[i] = x[i]\n");
}

static void drops_reducers_that_combine_nothing(Context *ctx) {
    expect(ctx,
           "input x: f32[4, 1, 3]\n"
           "output y: f32[3, 4]\n"
           "output padded: f32[5]\n"
           "for (i < 4, k < 1, j < 3) y[j, i] max= x[i, k, j]\n"
           "for (i < 4) padded[i] += x[i, 0, 0]\n",
           "for (j < 3, i < 4) y[j, i] = x[i, 0, j]\n"
           "for (i < 4) padded[i] += x[i, 0, 0]\n");
}

static void drops_checks_that_hold(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "temp n: i64[]\n"
           "n[] = 3_i64\n"
           "check n[] < 4_i64, n[], \"small\"\n"
           "check B < 4, B, \"few\"\n"
           "y[] = exp(x[])\n",
           "check B < 4, B, \"few\"\n"
           "y[] = exp(x[])\n");
}

static void drops_a_loop_that_never_runs(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "temp now: f32[]\n"
           "temp then: f32[]\n"
           "temp end: f32[]\n"
           "repeat (k < 0) {\n"
           "carry now = x next then final end\n"
           "then[] = exp(now[])\n"
           "}\n"
           "y[] = log(end[])\n",
           "y[] = log(x[])\n");
}

static void takes_constant_carries_and_invariants_out_of_nested_loops(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "input w: f32[]\n"
           "output y: f32[]\n"
           "temp a: f32[]\n"
           "temp a_next: f32[]\n"
           "temp a_end: f32[]\n"
           "temp b: f32[]\n"
           "temp b_next: f32[]\n"
           "temp b_end: f32[]\n"
           "temp same: f32[]\n"
           "temp same_next: f32[]\n"
           "temp same_end: f32[]\n"
           "temp scale: f32[]\n"
           "temp step: f32[]\n"
           "temp scaled: f32[]\n"
           "repeat (k < 3) {\n"
           "carry a = x next a_next final a_end\n"
           "repeat (m < T) {\n"
           "carry b = a next b_next final b_end\n"
           "carry same = w next same_next final same_end\n"
           "scale[] = exp(same[])\n"
           "step[] = f32(k)\n"
           "scaled[] = b[] * scale[] + step[]\n"
           "b_next[] = scaled[]\n"
           "same_next[] = same[]\n"
           "}\n"
           "a_next[] = b_end[]\n"
           "}\n"
           "y[] = a_end[]\n",
           "scale[] = exp(w[])\n"
           "repeat (k < 3) {\n"
           "carry a = x next a_next final y\n"
           "step[] = f32(k)\n"
           "repeat (m < T) {\n"
           "carry b = a next b_next final a_next\n"
           "b_next[] = b[] * scale[] + step[]\n"
           "}\n"
           "}\n");
}

static void leaves_a_load_in_the_loop_that_puts_it_in_range(Context *ctx) {
    expect_unchanged(ctx, "input x: f32[]\n"
                          "input w: f32[T]\n"
                          "output y: f32[]\n"
                          "temp now: f32[]\n"
                          "temp then: f32[]\n"
                          "temp first: f32[]\n"
                          "repeat (k < T) {\n"
                          "carry now = x next then final y\n"
                          "first[] = exp(w[0])\n"
                          "then[] = now[] * first[]\n"
                          "}\n");
}

static void keeps_carries_that_swap(Context *ctx) {
    expect_unchanged(ctx, "input x: f32[]\n"
                          "input w: f32[]\n"
                          "output y: f32[]\n"
                          "temp a: f32[]\n"
                          "temp a_next: f32[]\n"
                          "temp b: f32[]\n"
                          "temp b_next: f32[]\n"
                          "temp b_end: f32[]\n"
                          "repeat (k < 3) {\n"
                          "carry a = x next a_next final y\n"
                          "carry b = w next b_next final b_end\n"
                          "a_next[] = b[]\n"
                          "b_next[] = a[]\n"
                          "}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(decides_what_ranges_decide),
        GRAPH_TEST(looks_through_transposes_broadcasts_and_constants),
        GRAPH_TEST(keeps_gathers_roundings_and_detach),
        GRAPH_TEST(defines_an_output_in_place_of_a_temporary),
        GRAPH_TEST(drops_reducers_that_combine_nothing),
        GRAPH_TEST(drops_checks_that_hold),
        GRAPH_TEST(drops_a_loop_that_never_runs),
        GRAPH_TEST(takes_constant_carries_and_invariants_out_of_nested_loops),
        GRAPH_TEST(leaves_a_load_in_the_loop_that_puts_it_in_range),
        GRAPH_TEST(keeps_carries_that_swap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
