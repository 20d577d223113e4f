/* Adds a pass to Plait, and reorders two of Plait's own. The pass multiplies by a constant's reciprocal in
 * place of dividing by it, which Plait never does unasked, since it changes the last bit of some results.
 *
 *     cc own_pass.c $(pkg-config --cflags --libs plait) -o own_pass && ./own_pass
 */
#include <plait/extend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char program[] = "fn tenth(x: f64[B]) -> (y: f64[B]) { y[b] = x[b] / 10 }\n";

static void check(const PlaitError *error) {
    if (!error) return;
    fputs(error->text, stderr);
    const int status = (int)error->status;
    plait_error_free(error);
    exit(status);
}

static const PlaitExpr *multiply_instead(PlaitPlan *plan, const PlaitExpr *expr, void *count) {
    if (strcmp(expr->op, "div") != 0 || strcmp(expr->operands[1]->op, "const") != 0) return expr;
    ++*(int *)count;
    const PlaitExpr *reciprocal = plait_expr_constant(plan, expr->type, 1 / expr->operands[1]->real);
    const PlaitExpr *factors[] = {expr->operands[0], reciprocal, NULL};
    return plait_expr_op(plan, "mul", factors);
}

static void use_reciprocals(PlaitPlan *plan, void *count) {
    plait_plan_rewrite(plan, multiply_instead, count);
    if (*(int *)count) plait_plan_remark(plan, "divisions by constants have become products");
}

static double tenth_of(PlaitModule *module, double x) {
    const int64_t shape[] = {1};
    double y = 0;
    const PlaitTensor arguments[] = {{&x, shape, 1, PLAIT_F64}, {&y, shape, 1, PLAIT_F64}};
    check(plait_call(module, PLAIT_FORWARD, arguments, 2, 1));
    return y;
}

int main(void) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *plain = NULL, *changed = NULL;
    int count = 0;
    check(plait_source_from_text("tenth.plait", program, strlen(program), &source));
    check(plait_options_new(&options));
    check(plait_compile(source, options, &plain));

    plait_add_pass(options, "use-reciprocals", use_reciprocals, &count);
    plait_run_pass_after(options, "use-reciprocals", "inline");
    /* Multiply-adds are formed before that. Later, they can take in the new products too. */
    plait_skip_pass(options, "form-fma");
    plait_run_pass_after(options, "form-fma", "use-reciprocals");
    check(plait_compile(source, options, &changed));

    printf("divisions replaced: %d\n", count);
    printf("a tenth of 3: %.17g, then %.17g\n", tenth_of(plain, 3), tenth_of(changed, 3));
    printf("passes:");
    for (int number = 0; plait_step(changed, number); number++)
        if (!strcmp(plait_step(changed, number)->kind, "pass"))
            printf(" %s", plait_step(changed, number)->name);
    printf("\n");
    plait_module_free(plain);
    plait_module_free(changed);
    plait_options_free(options);
    plait_source_free(source);
    return 0;
}
