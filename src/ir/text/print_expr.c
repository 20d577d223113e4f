/* Printing strings, types and expressions. */
#include <inttypes.h>
#include <math.h>

#include "ir/text/syntax.h"

/* Only ASCII is written as it is, since a path need not be valid in any encoding. */
void print_quoted(Text *text, const char *string) {
    text_put(text, "\"");
    for (; *string; string++) {
        const unsigned char byte = (unsigned char)*string;
        if (byte == '"' || byte == '\\')
            text_printf(text, "\\%c", byte);
        else if (byte == '\n')
            text_put(text, "\\n");
        else if (byte < ' ' || byte > '~')
            text_printf(text, "\\x%02x", byte);
        else
            text_append(text, string, 1);
    }
    text_put(text, "\"");
}

static const char *real_text(Context *ctx, double value, DType type) {
    if (isnan(value)) return ".nan";
    if (isinf(value)) return value < 0 ? "-.inf" : ".inf";
    return format_real(ctx, value, type != TYPE_F64);
}

static void print_constant(Text *text, DType type, Scalar value) {
    if (type == TYPE_BOOL)
        text_put(text, value.integer ? ".true" : ".false");
    else if (dtype_is_float(type))
        text_put(text, real_text(text->ctx, value.real, type));
    else if (type == TYPE_U64)
        text_printf(text, "%" PRIu64, (uint64_t)value.integer);
    else
        text_printf(text, "%" PRId64, value.integer);
    if (type != TYPE_BOOL && type != TYPE_INDEX && type != TYPE_F32)
        text_printf(text, "_%s", dtype_name(type));
}

void print_list(Text *text, const char *open, const Expr *const *items, int count, const char *close) {
    text_put(text, open);
    for (int at = 0; at < count; at++) {
        if (at) text_put(text, ", ");
        print_expr(text, items[at]);
    }
    text_put(text, close);
}

static void print_operand(Text *text, const Expr *expr, Binding at_least) {
    const Operator *inner = operator_of(expr->op);
    if (inner && inner->binding < at_least)
        print_list(text, "(", &expr, 1, ")");
    else
        print_expr(text, expr);
}

/* Operators lean left, but comparisons do not chain. */
static void print_operation(Text *text, const Expr *expr, const Operator *form) {
    if (form->binding == BINDS_PREFIX) {
        text_put(text, form->symbol);
        print_operand(text, expr->args[0], BINDS_PREFIX);
        return;
    }
    print_operand(text, expr->args[0], form->binding + (form->binding == BINDS_COMPARE));
    text_printf(text, " %s ", form->symbol);
    print_operand(text, expr->args[1], form->binding + 1);
}

void print_expr(Text *text, const Expr *expr) {
    if (expr->size > MAX_EXPR_SIZE)
        fail(text->ctx, STATUS_INPUT, NOWHERE, "an expression of more than %d operations cannot be printed",
             MAX_EXPR_SIZE);
    if (expr->op == OP_CONST) {
        print_constant(text, expr->type, expr->value);
    } else if (expr->op == OP_VAR) {
        text_put(text, expr->name);
    } else if (expr->op == OP_LANE) {
        text_printf(text, "lane(%d)", expr->lanes);
    } else if (expr->op == OP_LOAD) {
        text_put(text, expr->tensor->name);
        print_list(text, "[", expr->args, expr->count, "]");
    } else if (operator_of(expr->op)) {
        print_operation(text, expr, operator_of(expr->op));
    } else {
        text_put(text, expr->op == OP_CAST ? dtype_name(expr->type) : op_info(expr->op)->name);
        print_list(text, "(", expr->args, expr->count, ")");
    }
}

void print_tensor_type(Text *text, const Tensor *tensor) {
    text_put(text, dtype_name(tensor->type));
    print_list(text, "[", tensor->shape, tensor->rank, "]");
}

const char *expr_text(Context *ctx, const Expr *expr) {
    Text text = {.ctx = ctx};
    print_expr(&text, expr);
    return text_string(&text);
}

const char *tensor_type_text(Context *ctx, const Tensor *tensor) {
    Text text = {.ctx = ctx};
    print_tensor_type(&text, tensor);
    return text_string(&text);
}

const char *value_type_text(Context *ctx, const Expr *value) {
    return value->lanes == 1 ? dtype_name(value->type)
                             : format(ctx, "%sx%d", dtype_name(value->type), value->lanes);
}
