/* A program's own passes and targets, and its order of the pipeline, through the public API alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <plait/extend.h>
#include <stdio.h>
#include <string.h>

static const char program[] = "fn f(x: f32[B]) -> (y: f32[B]) {\n    y[b] = x[b] * 3\n}\n";

static PlaitOptions *new_options(void) {
    PlaitOptions *options = NULL;
    assert_null(plait_options_new(&options));
    plait_set_target(options, "c");
    return options;
}

static PlaitOptions *with_pass(PlaitPassFunction *run, void *data) {
    PlaitOptions *options = new_options();
    plait_add_pass(options, "mine", run, data);
    plait_run_pass_after(options, "mine", "validate");
    return options;
}

typedef const PlaitError *Compiler(const PlaitSource *, const PlaitOptions *, PlaitModule **);

/* Frees the options and the source, which a module must be able to do without. */
static const PlaitError *attempt(Compiler *compiler, PlaitOptions *options, PlaitModule **module) {
    PlaitSource *source = NULL;
    assert_null(plait_source_from_text("f.plait", program, strlen(program), &source));
    const PlaitError *error = compiler(source, options, module);
    plait_source_free(source);
    plait_options_free(options);
    return error;
}

static PlaitModule *made(Compiler *compiler, PlaitOptions *options) {
    PlaitModule *module = NULL;
    const PlaitError *error = attempt(compiler, options, &module);
    if (error) fail_msg("%s", error->text);
    return module;
}

static void refused(Compiler *compiler, PlaitOptions *options, PlaitStatus status, const char *words) {
    PlaitModule *module = NULL;
    const PlaitError *error = attempt(compiler, options, &module);
    if (!error || error->status != status || !strstr(error->text, words))
        fail_msg("\"%s\" was expected, not: %s", words, error ? error->text : "success");
    plait_error_free(error);
}

static float result_for_two(PlaitOptions *options) {
    PlaitModule *module = made(plait_compile, options);
    float x = 2, y = 0;
    const int64_t shape[] = {1};
    const PlaitTensor arguments[] = {{&x, shape, 1, PLAIT_F32}, {&y, shape, 1, PLAIT_F32}};
    assert_null(plait_call(module, PLAIT_FORWARD, arguments, 2, 1));
    plait_module_free(module);
    return y;
}

static const PlaitExpr *negate_loads(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)data;
    return strcmp(expr->op, "load") ? expr : plait_expr_op(plan, "neg", (const PlaitExpr *[]){expr, NULL});
}

static void rewrite_by(PlaitPlan *plan, void *rule) {
    plait_plan_rewrite(plan, *(PlaitRule **)rule, NULL);
}

static void a_rule_sees_values_and_not_places(void **state) {
    (void)state;
    assert_true(result_for_two(with_pass(rewrite_by, &(PlaitRule *){negate_loads})) == -6);
}

typedef struct {
    const char *from, *to;
} Swap;

static void swap_text(PlaitPlan *plan, void *data) {
    const Swap *swap = data;
    const char *text = plait_plan_text(plan), *at = strstr(text, swap->from);
    char changed[2048];
    snprintf(changed, sizeof changed, "%.*s%s%s", (int)(at - text), text, swap->to, at + strlen(swap->from));
    plait_plan_replace(plan, changed);
}

static void text_takes_the_place_of_the_plan(void **state) {
    (void)state;
    assert_true(result_for_two(with_pass(swap_text, &(Swap){"3.0", "5.0"})) == 10);
    refused(plait_generate, with_pass(swap_text, &(Swap){"3.0", "z"}), PLAIT_BAD_INPUT,
            "text of pass 'mine'");
    refused(plait_generate, with_pass(swap_text, &(Swap){"input x", "inout x"}), PLAIT_BAD_USAGE,
            "changes the");
}

static const PlaitExpr *give_nothing(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)plan, (void)expr, (void)data;
    return NULL;
}

static const PlaitExpr *change_types(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)data;
    return plait_expr_cast(plan, "f64", expr);
}

static const PlaitExpr *shift_floats(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)data;
    return plait_expr_op(plan, "shl", (const PlaitExpr *[]){expr, plait_expr_constant(plan, "f32", 1), NULL});
}

static const PlaitExpr *lack_operands(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)data;
    return plait_expr_op(plan, "add", (const PlaitExpr *[]){expr, NULL});
}

static const PlaitExpr *leak_an_axis(PlaitPlan *plan, const PlaitExpr *expr, void *data) {
    (void)data;
    const PlaitExpr *axis = plait_plan_function(plan, 0)->body[0]->variables[0];
    return strcmp(expr->op, "var") ? expr : axis;
}

static void mistakes_of_a_pass_are_errors(void **state) {
    (void)state;
    struct {
        PlaitRule *rule;
        const char *words;
    } cases[] = {{give_nothing, "must give a value"}, {change_types, "must give a value"},
                 {shift_floats, "needs integers"},    {lack_operands, "a list of 2"},
                 {leak_an_axis, "after pass 'mine'"}, {NULL, "needs a rule"}};
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++)
        refused(plait_generate, with_pass(rewrite_by, &cases[at].rule), PLAIT_BAD_USAGE, cases[at].words);
}

static void describe(PlaitPlan *plan, void *name) {
    const PlaitFunction *fn = plait_plan_function(plan, 0);
    const PlaitStmt *map = fn->body[0], *store = map->body[0];
    char text[200];
    snprintf(text, sizeof text, "%s %s %s: %s < %s, %s %s = %s by %g", fn->entry, fn->buffers[1]->role,
             fn->buffers[1]->name, map->kind, map->operands[0]->name, store->kind, store->operands[1]->name,
             store->operands[0]->op, store->operands[0]->operands[1]->real);
    if (!plait_plan_function(plan, 1)) plait_plan_add_file(plan, name, text);
}

static PlaitOptions *with_target(const char *like, const char *last, PlaitPassFunction *emit, void *data) {
    PlaitOptions *options = new_options();
    plait_add_target(options, "words", like, last, emit, data);
    plait_set_target(options, "words");
    return options;
}

static void refuse_the_map(PlaitPlan *plan, void *data) {
    (void)data;
    plait_plan_fail(plan, plait_plan_function(plan, 0)->body[0], "no 100% maps");
    plait_plan_fail(plan, NULL, "a second error");
}

static void a_target_follows_the_pass_that_it_names(void **state) {
    (void)state;
    PlaitModule *module = made(plait_generate, with_target("cpu", "inline", describe, (char[]){"f.txt"}));
    assert_string_equal(plait_info(module)->target, "words");
    assert_string_equal(plait_file(module, 0)->text, "f output y: map < B, store y = mul by 3");
    assert_null(plait_file(module, 1));
    plait_module_free(module);
    refused(plait_generate, with_target("c", "inline", describe, (char[]){"../f"}), PLAIT_BAD_USAGE,
            "a folder");
    refused(plait_generate, with_target("c", "inline", refuse_the_map, NULL), PLAIT_BAD_INPUT,
            "f.plait:2:5: error: no 100% maps");
    refused(plait_compile, with_target("c", NULL, describe, NULL), PLAIT_BAD_USAGE, "only writes files");
    refused(plait_generate, with_target("interp", NULL, describe, NULL), PLAIT_BAD_USAGE, "no machine");
    refused(plait_generate, with_target("c", "emit-c", describe, NULL), PLAIT_BAD_USAGE, "not a common pass");
}

static void mistakes_in_the_order_are_errors(void **state) {
    (void)state;
    PlaitOptions *options = new_options();
    plait_skip_pass(options, "no-such-pass");
    refused(plait_generate, options, PLAIT_BAD_USAGE, "no pass 'no-such-pass'");
    options = with_pass(refuse_the_map, NULL);
    plait_set_target(options, "interp");
    refused(plait_compile, options, PLAIT_BAD_USAGE, "which target 'interp' does not run");
    options = with_pass(refuse_the_map, NULL);
    plait_add_pass(options, "mine", refuse_the_map, NULL);
    refused(plait_generate, options, PLAIT_BAD_USAGE, "added twice");
    refused(plait_generate, with_pass(NULL, NULL), PLAIT_BAD_USAGE, "plait_add_pass() was given NULL");
    options = new_options();
    plait_run_pass_before(options, "inline", "lower-graph");
    refused(plait_generate, options, PLAIT_BAD_USAGE, "takes a plan");
}

/* Either it is left out, or an error says what is missing. */
static void any_pass_may_be_skipped(void **state) {
    (void)state;
    for (int number = 0; plait_pass_name(number); number++) {
        PlaitOptions *options = new_options();
        plait_skip_pass(options, plait_pass_name(number));
        PlaitModule *module = NULL;
        const PlaitError *error = attempt(plait_generate, options, &module);
        if (error && error->status == PLAIT_INTERNAL)
            fail_msg("%s: %s", plait_pass_name(number), error->text);
        for (int at = 0; module && plait_step(module, at); at++)
            assert_string_not_equal(plait_step(module, at)->name, plait_pass_name(number));
        plait_error_free(error);
        plait_module_free(module);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_sees_values_and_not_places),
        cmocka_unit_test(text_takes_the_place_of_the_plan),
        cmocka_unit_test(mistakes_of_a_pass_are_errors),
        cmocka_unit_test(a_target_follows_the_pass_that_it_names),
        cmocka_unit_test(mistakes_in_the_order_are_errors),
        cmocka_unit_test(any_pass_may_be_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
