/* The differentiate pass: backward's arguments, the form of its nodes, and what is saved for it.
 * tests/test_gradients.py checks the values. */
#include <string.h>

#include "base/text.h"
#include "graphs.h"
#include "ir/graph.h"

static Module *differentiated(Context *ctx, const char *graph) {
    return after_passes(graph_of(ctx, graph), &pass_differentiate, &pass_simplify, &pass_common_values,
                        &pass_dead_values, NULL);
}

static void expect_nodes(const Module *module, const char *nodes) {
    assert_string_equal(nodes_text(module, 1, false), nodes);
}

static void expect_arguments(const Module *module, const char *arguments) {
    assert_string_equal(arguments_text(module, 1), arguments);
}

static void expect_remarks(const Module *module, const char *remarks) {
    Text text = {.ctx = module->ctx};
    EACH (each, module->remarks)
        if (each->topic == TOPIC_GRADIENT) text_printf(&text, "%s %s\n", each->subject, each->text);
    assert_string_equal(text_string(&text), remarks);
}

static void takes_only_what_it_reads_and_gives_every_gradient(Context *ctx) {
    const char *graph = "input x: bf16[B]\n"
                        "input shift: f32[B]\n"
                        "input unused: f64[3]\n"
                        "input count: i32[B]\n"
                        "output y: f32[B]\n"
                        "output whole: i32[B]\n"
                        "for (b < B) y[b] = f32(x[b]) * f32(count[b]) + shift[b] + floor(shift[b])\n"
                        "for (b < B) whole[b] = i32(shift[b])\n";
    const Module *module = differentiated(ctx, graph);
    expect_arguments(module, "input count: i32[B]\n"
                             "input d_y: f32[B]\n"
                             "output d_x: bf16[B]\n"
                             "output d_shift: f32[B]\n"
                             "output d_unused: f64[3]\n");
    expect_nodes(module, "for (b < B) d_shift[b] = d_y[b]\n"
                         "for (b < B) d_x[b] = d_y[b] * f32(count[b])\n"
                         "for (i < B) d_x[i] = d_x[i]\n"
                         "for (i < 3) d_unused[i] = 0.0_f64\n");
}

static void keeps_contractions_plain(Context *ctx) {
    const char *graph = "input x: f32[B, 4, 16]\n"
                        "input phi: f32[24, 64]\n"
                        "output p: f32[B, 24]\n"
                        "for (b < B, h < 24, i < 4, c < 16) p[b, h] += x[b, i, c] * phi[h, i * 16 + c]\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module,
                 "for (h < 24, i < 4, c < 16, b < B) d_phi[h, i * 16 + c] += d_p[b, h] * x[b, i, c]\n"
                 "for (b < B, i < 4, c < 16, h < 24) d_x[b, i, c] += d_p[b, h] * phi[h, i * 16 + c]\n");
}

static void doubles_the_gradient_of_a_square_once_per_row(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "output s: f32[B]\n"
                        "for (b < B, c < 16) s[b] += x[b, c] * x[b, c]\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "for (b < B, c < 16) d_x[b, c] = d_s[b] * 2.0 * x[b, c]\n");
}

static void pulls_fixed_factors_out_of_sums(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "input s: f32[B]\n"
                        "output y: f32[B, 16]\n"
                        "for (b < B, c < 16) y[b, c] = x[b, c] / s[b]\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "for (b < B, c < 16) d_s[b] += d_y[b, c] * y[b, c]\n"
                         "for (b < B) d_s[b] = -(1.0 / s[b] * d_s[b])\n"
                         "for (b < B, c < 16) d_x[b, c] = 1.0 / s[b] * d_y[b, c]\n");
    expect_remarks(module, "y read from the result: recomputing it would read as much memory\n");
}

static void computes_a_costly_shared_adjoint_once(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "input w: f32[16]\n"
                        "output y: f32[B, 16]\n"
                        "for (b < B, c < 16) y[b, c] = sin(x[b, c] + w[c])\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "for (b < B, c < 16) d_x[b, c] = d_y[b, c] * cos(x[b, c] + w[c])\n"
                         "for (c < 16, b < B) d_w[c] += d_x[b, c]\n");
}

static void gives_no_adjoint_the_domain_of_a_contraction(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "input w: f32[24, 16]\n"
                        "output y: f32[B, 24]\n"
                        "for (b < B, h < 24, c < 16) y[b, h] += exp(x[b, c] + w[h, c])\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "for (h < 24, c < 16, b < B) d_w[h, c] += d_y[b, h] * exp(x[b, c] + w[h, c])\n"
                         "for (b < B, c < 16, h < 24) d_x[b, c] += d_y[b, h] * exp(x[b, c] + w[h, c])\n");
}

static void finds_an_extreme_anew_though_it_is_saved(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "output y: f32[B]\n"
                        "temp top: f32[B]\n"
                        "for (b < B, c < 16) top[b] max= x[b, c]\n"
                        "for (b < B) y[b] = log(top[b])\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(
        module,
        "for (b < B) d_top[b] = d_y[b] / saved_top[b]\n"
        "for (b < B, c < 16) top_extreme[b] max= x[b, c]\n"
        "for (b < B, c < 16) top_ties[b] += f32(x[b, c] == top_extreme[b])\n"
        "for (b < B, c < 16) d_x[b, c] = select(x[b, c] == top_extreme[b], d_top[b] / top_ties[b], 0.0)\n");
}

static void saves_what_is_long_or_costly_and_recomputes_the_rest(Context *ctx) {
    const char *graph =
        "input x: f32[B, 9]\n"
        "input at: u8[B]\n"
        "output y: f32[B]\n"
        "temp short: f32[B]\n"
        "temp long: f32[B]\n"
        "temp count: i32[B]\n"
        "temp cheap: f32[B]\n"
        "temp costly: f32[B]\n"
        "temp spread: f32[2]\n"
        "for (b < B, c < 8) short[b] += x[b, c]\n"
        "for (b < B, c < 9) long[b] += x[b, c]\n"
        "for (b < B, c < 2) count[b] += i32(x[b, c])\n"
        "for (b < B) cheap[b] = exp(x[b, 0])\n"
        "for (b < B) costly[b] = pow(x[b, 0], x[b, 0])\n"
        "for (b < B) spread[index(at[b]) % 2] += x[b, 1]\n"
        "for (b < B) y[b] = short[b] * long[b] * f32(count[b]) * cheap[b] * costly[b] * spread[0]\n";
    const Module *module = differentiated(ctx, graph);
    expect_remarks(module, "short recomputed: it reduces only 8 terms\n"
                           "long saved: it reduces 9 terms\n"
                           "count saved: it is a reduction of integers\n"
                           "cheap recomputed: it is pointwise and cheap\n"
                           "costly saved: each element costs about 100 instructions\n"
                           "spread saved: it is a scatter\n");
    expect_arguments(module, "input x: f32[B, 9]\n"
                             "input at: u8[B]\n"
                             "input saved_long: f32[B] saved\n"
                             "input saved_count: i32[B] saved\n"
                             "input saved_costly: f32[B] saved\n"
                             "input saved_spread: f32[2] saved\n"
                             "input d_y: f32[B]\n"
                             "output d_x: f32[B, 9]\n");
}

static void reads_a_result_only_if_that_costs_no_more_traffic(Context *ctx) {
    const char *graph = "input a: f32[B]\n"
                        "input x: f32[B]\n"
                        "input h: f32[B]\n"
                        "output alone: f32[B]\n"
                        "output beside: f32[B]\n"
                        "output narrow: bf16[B]\n"
                        "output product: f32[B]\n"
                        "for (b < B) alone[b] = exp(a[b])\n"
                        "for (b < B) beside[b] = exp(x[b] * x[b])\n"
                        "for (b < B) narrow[b] = exp(h[b])\n"
                        "for (b < B) product[b] = f32(narrow[b]) * x[b]\n";
    const Module *module = differentiated(ctx, graph);
    expect_remarks(module, "alone read from the result: recomputing it would read as much memory\n"
                           "beside recomputed: that reads less memory than the result would\n"
                           "narrow recomputed: it is pointwise and cheap\n");
}

static void copies_checks_of_sizes_but_not_of_data(Context *ctx) {
    const char *graph = "input x: f32[]\n"
                        "input n: i64[]\n"
                        "output y: f32[]\n"
                        "y[] = x[] * 2.0\n"
                        "check n[] < 4_i64, n[], \"data\"\n"
                        "check B < T, B, \"sizes\"\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "check B < T, B, \"sizes\"\n"
                         "d_x[] = d_y[] * 2.0\n");
}

static void reverses_a_loop_with_only_the_tapes_and_sums_it_needs(Context *ctx) {
    const char *graph = "input x: f32[]\n"
                        "input w: f32[]\n"
                        "input held: f32[]\n"
                        "output y: f32[]\n"
                        "temp a: f32[]\n"
                        "temp a_next: f32[]\n"
                        "temp idle: f32[]\n"
                        "temp idle_next: f32[]\n"
                        "temp idle_end: f32[]\n"
                        "repeat (k < T) {\n"
                        "carry a = x next a_next final y\n"
                        "carry idle = x next idle_next final idle_end\n"
                        "a_next[] = a[] * w[] + detach(held[] + idle[])\n"
                        "idle_next[] = idle[] * w[]\n"
                        "}\n";
    const Module *module = differentiated(ctx, graph);
    expect_nodes(module, "repeat (k < T) {\n"
                         "carry a = x next a_next final y history a_history\n"
                         "carry idle = x next idle_next final idle_end\n"
                         "a_next[] = a[] * w[] + detach(held[] + idle[])\n"
                         "idle_next[] = idle[] * w[]\n"
                         "}\n"
                         "d_held[] = 0.0\n"
                         "repeat (back < T) {\n"
                         "carry d_a = d_y next d_a final d_x\n"
                         "carry d_w = d_held next d_w final d_w\n"
                         "d_w[] = d_a[] * a_history[T - back - 1]\n"
                         "d_a[] = d_a[] * w[]\n"
                         "d_w[] = d_w[] + d_w[]\n"
                         "}\n");
}

static void scatters_the_gradient_of_a_sequence_once_after_the_loop(Context *ctx) {
    const char *graph = "input start: f32[B]\n"
                        "input x: f32[B, T]\n"
                        "output y: f32[B]\n"
                        "temp a: f32[B]\n"
                        "temp a_next: f32[B]\n"
                        "repeat (t < T) {\n"
                        "carry a = start next a_next final y\n"
                        "for (b < B) a_next[b] = a[b] * 0.5 + x[b, t]\n"
                        "}\n";
    expect_nodes(differentiated(ctx, graph), "for (i < B) d_x[i] = 0.0\n"
                                             "repeat (back < T) {\n"
                                             "carry d_a = d_y next d_a final d_start\n"
                                             "carry d_x = d_x next d_x final d_x history d_x_history\n"
                                             "for (b < B) d_x[b] = d_a[b]\n"
                                             "for (b < B) d_a[b] = 0.5 * d_a[b]\n"
                                             "}\n"
                                             "for (b < B, back < T) d_x[b, T - back - 1] += select(back < T "
                                             "- 1, d_x_history[min(back + 1, T - 1), b], d_x[b])\n");
}

static void keeps_its_names_clear_of_temporaries_and_axes(Context *ctx) {
    const char *graph = "input x: f32[B, 16]\n"
                        "input saved_d_x: f32[B]\n"
                        "output y: f32[B]\n"
                        "temp d_x: f32[B]\n"
                        "for (d_y < B, d_y_1 < 16) d_x[d_y] += x[d_y, d_y_1]\n"
                        "for (d_y < B) y[d_y] = d_x[d_y] * saved_d_x[d_y]\n";
    const Module *module = differentiated(ctx, graph);
    expect_arguments(module, "input saved_d_x: f32[B]\n"
                             "input saved_d_x_1: f32[B] saved\n"
                             "input d_y: f32[B]\n"
                             "output d_x: f32[B, 16]\n"
                             "output d_saved_d_x: f32[B]\n");
}

static void differentiate_module(Context *ctx, void *module) {
    (void)ctx;
    after_passes(module, &pass_differentiate, NULL);
}

static void refuses_an_argument_named_like_a_gradient(Context *ctx) {
    Module *module = graph_of(ctx, "input x: f32[]\ninput d_x: i32[]\noutput y: f32[]\ny[] = x[]\n");
    assert_false(context_try(ctx, differentiate_module, module));
    assert_int_equal(context_error(ctx)->status, STATUS_INPUT);
    assert_non_null(strstr(context_error(ctx)->message, "the gradient of 'x' is named 'd_x'"));
}

static void refuses_to_run_twice(Context *ctx) {
    Module *module = differentiated(ctx, "input x: f32[]\noutput y: f32[]\ny[] = x[]\n");
    assert_false(context_try(ctx, differentiate_module, module));
    assert_int_equal(context_error(ctx)->status, STATUS_USAGE);
}

static void sums_many_parts_in_short_expressions(Context *ctx) {
    enum { READERS = 5000 };
    Text declarations = {.ctx = ctx}, nodes = {.ctx = ctx};
    text_put(&declarations, "input x: f32[]\noutput y: f32[]\ntemp t0: f32[]\n");
    text_put(&nodes, "t0[] = exp(x[])\n");
    for (int at = 1; at <= READERS; at++) {
        text_printf(&declarations, "temp t%d: f32[]\n", at);
        text_printf(&nodes, "t%d[] = t%d[] * x[]\n", at, at - 1);
    }
    const Module *module = differentiated(
        ctx, format(ctx, "%s%sy[] = t%d[]\n", text_string(&declarations), text_string(&nodes), READERS));
    EACH (node, module->functions.at[1]->nodes) assert_in_range((*node)->compute.value->size, 1, 256);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(takes_only_what_it_reads_and_gives_every_gradient),
        GRAPH_TEST(keeps_contractions_plain),
        GRAPH_TEST(doubles_the_gradient_of_a_square_once_per_row),
        GRAPH_TEST(pulls_fixed_factors_out_of_sums),
        GRAPH_TEST(computes_a_costly_shared_adjoint_once),
        GRAPH_TEST(gives_no_adjoint_the_domain_of_a_contraction),
        GRAPH_TEST(finds_an_extreme_anew_though_it_is_saved),
        GRAPH_TEST(saves_what_is_long_or_costly_and_recomputes_the_rest),
        GRAPH_TEST(reads_a_result_only_if_that_costs_no_more_traffic),
        GRAPH_TEST(copies_checks_of_sizes_but_not_of_data),
        GRAPH_TEST(reverses_a_loop_with_only_the_tapes_and_sums_it_needs),
        GRAPH_TEST(scatters_the_gradient_of_a_sequence_once_after_the_loop),
        GRAPH_TEST(keeps_its_names_clear_of_temporaries_and_axes),
        GRAPH_TEST(refuses_an_argument_named_like_a_gradient),
        GRAPH_TEST(refuses_to_run_twice),
        GRAPH_TEST(sums_many_parts_in_short_expressions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
