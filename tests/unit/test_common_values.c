/* The common-values pass. */
#include "graphs.h"

static void expect(Context *ctx, const char *graph, const char *nodes) {
    assert_string_equal(nodes_text(after_passes(graph_of(ctx, graph), &pass_common_values, NULL), 0, false),
                        nodes);
}

static void expect_unchanged(Context *ctx, const char *graph) {
    expect(ctx, graph, nodes_text(graph_of(ctx, graph), 0, false));
}

static void merges_chains_whatever_their_axes_are_called(Context *ctx) {
    expect(ctx,
           "input x: f32[B, 12]\n"
           "output y: f32[B]\n"
           "temp s: f32[B]\n"
           "temp t: f32[B]\n"
           "temp u: f32[B]\n"
           "temp v: f32[B]\n"
           "for (b < B, i < 3, c < 4) s[b] += x[b, i * 4 + c]\n"
           "for (c < B, z < 3, a < 4) t[c] += x[c, z * 4 + a]\n"
           "for (b < B) u[b] = exp(s[b])\n"
           "for (r < B) v[r] = exp(t[r])\n"
           "for (b < B) y[b] = u[b] * v[b]\n",
           "for (b < B, i < 3, c < 4) s[b] += x[b, i * 4 + c]\n"
           "for (b < B) u[b] = exp(s[b])\n"
           "for (b < B) y[b] = u[b] * u[b]\n");
}

static void tells_apart_reducers_places_extents_shapes_and_types(Context *ctx) {
    expect_unchanged(ctx, "input x: f32[4, 4]\n"
                          "output rows: f32[4]\n"
                          "output tops: f32[4]\n"
                          "output columns: f32[4]\n"
                          "output partial: f32[4]\n"
                          "output longer: f32[5]\n"
                          "output narrow: bf16[4]\n"
                          "for (i < 4, j < 4) rows[i] += x[i, j]\n"
                          "for (i < 4, j < 4) tops[i] max= x[i, j]\n"
                          "for (i < 4, j < 4) columns[j] += x[i, j]\n"
                          "for (i < 4, j < 3) partial[i] += x[i, j]\n"
                          "for (i < 4, j < 4) longer[i] += x[i, j]\n"
                          "for (i < 4, j < 4) narrow[i] += x[i, j]\n");
}

static void keeps_every_output_defined(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "output z: f32[]\n"
           "temp t: f32[]\n"
           "t[] = exp(x[])\n"
           "y[] = exp(x[])\n"
           "z[] = exp(x[])\n",
           "y[] = exp(x[])\n"
           "z[] = y[]\n");
}

static void reuses_into_a_loop_but_not_out_of_it(Context *ctx) {
    expect(ctx,
           "input x: f32[]\n"
           "output y: f32[]\n"
           "temp before: f32[]\n"
           "temp again: f32[]\n"
           "temp inside: f32[]\n"
           "temp after: f32[]\n"
           "temp now: f32[]\n"
           "temp then: f32[]\n"
           "temp end: f32[]\n"
           "before[] = exp(x[])\n"
           "repeat (k < T) {\n"
           "carry now = before next then final end\n"
           "again[] = exp(x[])\n"
           "inside[] = log(x[])\n"
           "then[] = now[] * again[] + inside[]\n"
           "}\n"
           "after[] = log(x[])\n"
           "y[] = end[] + after[]\n",
           "before[] = exp(x[])\n"
           "repeat (k < T) {\n"
           "carry now = before next then final end\n"
           "inside[] = log(x[])\n"
           "then[] = now[] * before[] + inside[]\n"
           "}\n"
           "after[] = log(x[])\n"
           "y[] = end[] + after[]\n");
}

static void checks_a_condition_once(Context *ctx) {
    expect(ctx,
           "output y: f32[]\n"
           "check B < 4, B, \"first\"\n"
           "check B < 4, T, \"second\"\n"
           "y[] = 1.0\n",
           "check B < 4, B, \"first\"\n"
           "y[] = 1.0\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(merges_chains_whatever_their_axes_are_called),
        GRAPH_TEST(tells_apart_reducers_places_extents_shapes_and_types),
        GRAPH_TEST(keeps_every_output_defined),
        GRAPH_TEST(reuses_into_a_loop_but_not_out_of_it),
        GRAPH_TEST(checks_a_condition_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
