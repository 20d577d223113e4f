/* Support for tests that start from IR text. */
#include "ir_support.h"

#include <string.h>

static void call_body(Context *ctx, void *body) {
    (*(void (**)(Context *))body)(ctx);
}

void ir_test_run(void (*body)(Context *ctx)) {
    Context *ctx = context_new();
    assert_non_null(ctx);
    const bool passed = context_try(ctx, call_body, &body);
    const Diagnostic *error = context_error(ctx);
    if (!passed) print_error("%d:%d: %s\n", error->pos.line, error->pos.column, error->message);
    context_free(ctx);
    assert_true(passed);
}

Module *ir_parse(Context *ctx, const char *text) {
    Source *source = NEW(ctx, Source);
    *source = (Source){"test.ir", text, .length = strlen(text)};
    return module_parse(ctx, source);
}

Module *ir_module(Context *ctx, const char *functions) {
    return ir_parse(ctx, format(ctx, IR_PREAMBLE "%s", functions));
}

static void parse_text(Context *ctx, void *text) {
    ir_parse(ctx, *(const char **)text);
}

const Diagnostic *ir_parse_error(Context *ctx, const char *text) {
    return context_try(ctx, parse_text, &text) ? NULL : context_error(ctx);
}

void ir_expect_error(Context *ctx, const Diagnostic *error, const char *fragment, const char *input) {
    if (!error || error->status != STATUS_INPUT || !strstr(error->message, fragment))
        fail_bug(ctx, "wanted \"%s\", but got \"%s\" for: %s", fragment, error ? error->message : "no error",
                 input);
}

void ir_expect_round_trip(const Module *module) {
    const char *text = module_text(module);
    assert_string_equal(module_text(ir_parse(module->ctx, text)), text);
}

Scalar ir_evaluate(const Expr *expr, const Expr *const *vars, const Scalar *values) {
    if (expr->op == OP_CONST) return expr->value;
    if (expr->op == OP_VAR) return *vars == expr ? *values : ir_evaluate(expr, vars + 1, values + 1);
    Scalar operands[3] = {{0}};
    for (int at = 0; at < expr->count; at++) operands[at] = ir_evaluate(expr->args[at], vars, values);
    if (expr->op == OP_SELECT) return operands[operands[0].integer ? 1 : 2];
    if (expr->op == OP_CAST) return scalar_convert(operands[0], expr->args[0]->type, expr->type);
    return op_evaluate(expr->op, expr->args[0]->type, operands);
}
