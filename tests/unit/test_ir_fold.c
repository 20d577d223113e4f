/* Seeded random expressions of every type: what the constructors fold keeps its value, bit for bit, and
 * reads back from text as the same expression. */
#include "ir_support.h"

#include <math.h>

#include "ir/plan.h"

enum { POINTS = 12, ROUNDS = 20000, TYPES = TYPE_INDEX };

/* An expression, and what the operations that were asked for give at each point. */
typedef struct {
    const Expr *expr;
    Scalar values[POINTS];
} Sample;

typedef struct {
    Context *ctx;
    uint64_t seed;
    const Expr *vars[TYPES];
    Scalar points[POINTS][TYPES];
} Maker;

static Scalar awkward_value(Maker *maker, DType type) {
    static const double reals[] = {0,   -0.0, 1,    -1,   2,     0.5,   -4,       3,
                                   0.1, 255,  -128, 1e30, -1e30, 1e-40, INFINITY, NAN};
    return scalar_convert((Scalar){.real = IR_PICK(&maker->seed, reals)}, TYPE_F64, type);
}

static Maker maker_new(Context *ctx, uint64_t seed) {
    Maker maker = {.ctx = ctx, .seed = seed};
    for (int type = 0; type < TYPES; type++) {
        maker.vars[type] = expr_var(ctx, format(ctx, "a_%s", dtype_name(type)), type, 1);
        for (int point = 0; point < POINTS; point++) maker.points[point][type] = awkward_value(&maker, type);
    }
    return maker;
}

/* Mostly the favoured type, since identities need operands that agree. */
static DType some_type(Maker *maker, DType favoured) {
    return ir_random(&maker->seed, 4) ? favoured : (DType)ir_random(&maker->seed, TYPES);
}

static Sample leaf(Maker *maker, DType type) {
    const bool constant = ir_random(&maker->seed, 2);
    const Scalar value = awkward_value(maker, type);
    Sample sample = {.expr = constant ? expr_const(maker->ctx, type, value) : maker->vars[type]};
    for (int point = 0; point < POINTS; point++)
        sample.values[point] = constant ? value : maker->points[point][type];
    return sample;
}

static Sample converted(Maker *maker, Sample sample, DType type) {
    for (int point = 0; point < POINTS; point++)
        sample.values[point] = scalar_convert(sample.values[point], sample.expr->type, type);
    sample.expr = expr_cast(maker->ctx, type, sample.expr);
    return sample;
}

/* The rule that ops.h states for the classes. */
static DType meeting_type(Op op, const Sample *operands, int count) {
    DType type = operands[0].expr->type;
    for (int at = 1; at < count; at++) type = dtype_common(type, operands[at].expr->type);
    if (op_info(op)->class == CLASS_REAL && !dtype_is_float(type)) return TYPE_F32;
    return op_info(op)->class == CLASS_ARITHMETIC && type == TYPE_BOOL ? TYPE_I32 : dtype_computed(type);
}

static Sample applied(Maker *maker, Op op, Sample *operands) {
    const int count = op_info(op)->operands, first = op == OP_SELECT;
    if (first) operands[0] = converted(maker, operands[0], TYPE_BOOL);
    const Expr *args[] = {operands[0].expr, operands[1].expr, operands[2].expr};
    if (expr_misuse(op, args)) return operands[0];
    const DType type = meeting_type(op, operands + first, count - first);
    Sample result = {.expr = expr_op(maker->ctx, op, args)};
    assert_int_equal(result.expr->type, op_info(op)->class == CLASS_COMPARE ? TYPE_BOOL : type);
    for (int at = first; at < count; at++) operands[at] = converted(maker, operands[at], type);
    for (int point = 0; point < POINTS; point++) {
        const Scalar values[] = {operands[0].values[point], operands[1].values[point],
                                 operands[2].values[point]};
        result.values[point] = first ? values[values[0].integer ? 1 : 2] : op_evaluate(op, type, values);
    }
    return result;
}

static Sample random_sample(Maker *maker, DType favoured, int depth) {
    static const Op folding[] = {OP_NEG, OP_NEG, OP_ADD, OP_SUB, OP_MUL, OP_DIV,   OP_POW,
                                 OP_MIN, OP_MAX, OP_NOT, OP_AND, OP_OR,  OP_SELECT};
    const int choice = ir_random(&maker->seed, 8);
    if (!depth || choice == 0) return leaf(maker, some_type(maker, favoured));
    if (choice == 1) {
        const Sample operand = random_sample(maker, favoured, depth - 1);
        return converted(maker, converted(maker, operand, (DType)ir_random(&maker->seed, TYPES)), favoured);
    }
    const Op op = choice < 4 ? (Op)(OP_NEG + ir_random(&maker->seed, OP_LE - OP_NEG + 1))
                             : IR_PICK(&maker->seed, folding);
    const Sample first = random_sample(maker, favoured, depth - 1);
    Sample operands[3] = {first, first, first};
    for (int at = 1; at < op_info(op)->operands; at++)
        operands[at] = random_sample(maker, favoured, depth - 1);
    return applied(maker, op, operands);
}

IR_TEST(folding_keeps_every_bit) {
    Maker maker = maker_new(ctx, 1);
    for (int round = 0; round < ROUNDS; round++) {
        const Sample sample = random_sample(&maker, (DType)(round % TYPES), 3);
        const DType type = sample.expr->type;
        for (int point = 0; point < POINTS; point++) {
            const Expr *got =
                expr_const(ctx, type, ir_evaluate(sample.expr, maker.vars, maker.points[point]));
            const Expr *wanted = expr_const(ctx, type, sample.values[point]);
            if (got != wanted)
                fail_bug(ctx, "round %d: %s gives %s, not %s", round, expr_text(ctx, sample.expr),
                         expr_text(ctx, got), expr_text(ctx, wanted));
        }
    }
}

IR_TEST(random_expressions_read_back) {
    enum { COUNT = 3000 };
    Maker maker = maker_new(ctx, 2);
    Text text = {.ctx = ctx};
    Exprs made = {0};
    for (int type = 0; type < TYPES; type++)
        text_printf(&text, "let %s = %s(0)\n", maker.vars[type]->name, dtype_name(type));
    for (int at = 0; at < COUNT; at++) {
        PUSH(ctx, made, random_sample(&maker, (DType)(at % TYPES), 4).expr);
        text_printf(&text, "let v%d = %s\n", at, expr_text(ctx, LAST(made)));
    }
    const Block body =
        ir_module(ctx, format(ctx, "plan f {\n%s}", text_string(&text)))->functions.at[0]->body;
    for (int at = 0; at < COUNT; at++) {
        const Expr *read = body.at[TYPES + at]->assign.value;
        if (read != made.at[at])
            fail_bug(ctx, "%s reads as %s", expr_text(ctx, made.at[at]), expr_text(ctx, read));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folding_keeps_every_bit),
        cmocka_unit_test(random_expressions_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
