/* Collective calls: all_reduce, all_gather, reduce_scatter and all_to_all. */
#include <string.h>

#include "front/language/elaborator.h"
#include "ir/ir_text.h"

/* What may follow the value. Without a name, an argument is the algorithm or the operation. */
typedef enum { OPTION_ALGORITHM, OPTION_OP, OPTION_AXIS, OPTION_SPLIT, OPTION_COUNT } Option;
static const char *const option_names[OPTION_COUNT] = {"algorithm", "op", "axis", "split"};

static bool takes_option(CollectiveKind kind, Option option) {
    switch (option) {
    case OPTION_OP: return exchange_reduces(kind);
    case OPTION_AXIS: return kind != COLLECTIVE_ALLREDUCE;
    case OPTION_SPLIT: return kind == COLLECTIVE_ALLREDUCE;
    default: return true;
    }
}

static Combiner combiner_named(const Ast *ast) {
    Combiner combiner = COMBINE_SUM;
    while (combiner < COMBINE_COUNT &&
           (ast->kind != AST_NAME || strcmp(ast->name, combiner_name(combiner)) != 0))
        combiner++;
    return combiner;
}

static Option option_meant(Elaborator *el, const Ast *argument) {
    if (argument->kind != AST_NAMED)
        return combiner_named(argument) != COMBINE_COUNT && !find_algorithm(el, argument) ? OPTION_OP
                                                                                          : OPTION_ALGORITHM;
    Option option = OPTION_ALGORITHM;
    while (option < OPTION_COUNT && strcmp(argument->name, option_names[option]) != 0) option++;
    return option;
}

static void find_options(Elaborator *el, const Ast *call, CollectiveKind kind, const Ast **options) {
    if (!call->parts.count || call->parts.at[0]->kind == AST_NAMED)
        reject(el, call->pos, "'%s' takes a value first, as in %s(x)", call->name, call->name);
    for (int at = 1; at < call->parts.count; at++) {
        const Ast *argument = call->parts.at[at];
        const bool named = argument->kind == AST_NAMED;
        const Option option = option_meant(el, argument);
        if (option == OPTION_COUNT || !takes_option(kind, option)) {
            Text known = {.ctx = el->ctx};
            for (Option each = OPTION_ALGORITHM; each < OPTION_COUNT; each++)
                if (takes_option(kind, each))
                    text_printf(&known, "%s%s", each ? ", " : "", option_names[each]);
            reject(el, argument->pos, "'%s' has no parameter '%s'; it has: %s", call->name,
                   named ? argument->name : option_names[option], text_string(&known));
        }
        if (options[option]) reject(el, argument->pos, "'%s' is given twice", option_names[option]);
        options[option] = named ? argument->parts.at[0] : argument;
    }
}

static Combiner evaluate_combiner(Elaborator *el, const Ast *ast) {
    if (combiner_named(ast) == COMBINE_COUNT)
        reject(el, ast->pos, "the operation must be sum, mean, prod, min or max");
    return combiner_named(ast);
}

static bool evaluate_flag(Elaborator *el, const Ast *ast) {
    const Expr *flag = evaluate_element(el, ast).expr;
    if (flag->type != TYPE_BOOL || !expr_is_const(flag))
        reject(el, ast->pos, "'split' must be true or false, known when compiling");
    return flag->value.integer;
}

static int evaluate_axis(Elaborator *el, const Ast *call, const Ast *ast, Value value) {
    if (!value.shape.rank)
        reject(el, call->pos, "'%s' works along an axis, but this is %s", call->name, value_text(el, value));
    const int64_t axis = ast ? expr_integer_or(evaluate_index(el, ast, "an axis").expr, -1) : 0;
    if (ast && (axis < 0 || axis >= value.shape.rank))
        reject(el, ast->pos, "the axis of %s must be a constant from 0 to %d", value_text(el, value),
               value.shape.rank - 1);
    return (int)axis;
}

/* As the reducers do, a mean gives a float and bools are counted. Bools travel as bytes. */
static DType travelling_type(DType type, const Exchange *exchange) {
    if (exchange->combiner == COMBINE_AVERAGE && !dtype_is_float(type)) return TYPE_F32;
    if (type == TYPE_INDEX) return TYPE_I64;
    if (type != TYPE_BOOL || !exchange_reduces(exchange->kind)) return type;
    return exchange->combiner == COMBINE_MIN || exchange->combiner == COMBINE_MAX ? TYPE_U8 : TYPE_I64;
}

static void require_divisible(Elaborator *el, const Ast *call, const Expr *rows) {
    Context *ctx = el->ctx;
    const int ranks = el->fn->module->ranks;
    const char *problem = format(ctx, "%s needs a length that the %d ranks divide, but", call->name, ranks);
    if (expr_integer_or(rows, 0) % ranks) reject(el, call->pos, "%s it is %s", problem, expr_text(ctx, rows));
    const Expr *rest = expr_binary(ctx, OP_MOD, rows, expr_index(ctx, ranks));
    require_of_sizes(el, call->pos,
                     (Check){expr_binary(ctx, OP_EQ, rest, expr_index(ctx, 0)), rows,
                             format(ctx, "%s %s is {}", problem, expr_text(ctx, rows))});
    table_put(ctx, &el->whole_lengths, share_rows(el->fn->module, rows), rows);
}

static const Expr *rows_after(Elaborator *el, const Ast *call, CollectiveKind kind, const Expr *rows) {
    const Module *module = el->fn->module;
    if (kind != COLLECTIVE_ALLGATHER) {
        require_divisible(el, call, rows);
        return kind == COLLECTIVE_ALLTOALL ? rows : share_rows(module, rows);
    }
    const Expr *whole = table_get(&el->whole_lengths, rows);
    return whole ? whole : expr_times(el->ctx, rows, module->ranks);
}

/* The same elements, with the axes at `from` and at 0 swapped. */
static Tensor *with_axis_first(Elaborator *el, Tensor *tensor, int from) {
    if (!from) return tensor;
    const Expr *shape[MAX_RANK];
    memcpy(shape, tensor->shape, sizeof shape);
    shape[0] = tensor->shape[from];
    shape[from] = tensor->shape[0];
    Tensor *swapped = new_temporary(el, tensor->name, tensor->type, 0, (Shape){tensor->rank, shape});
    const Axes axes = tensor_axes(el->fn, swapped);
    const Expr *place = tensor_at(el->ctx, swapped, axes), *subscripts[MAX_RANK];
    for (int at = 0; at < axes.count; at++) subscripts[at] = place->args[at == from ? 0 : at ? at : from];
    emit_node(el, node_compute(el->ctx, el->pos, axes, place, OP_NONE,
                               expr_load(el->ctx, tensor, subscripts, tensor->rank)));
    return swapped;
}

static const char *result_name(Elaborator *el, const Ast *call) {
    const Statement *statement = el->statement;
    if (!statement || statement->value != call || !statement->targets.count) return part_name(el, call->name);
    return target_name(statement->targets.at[0]);
}

/* The open axes that the value uses lead its tensor, so one call serves all their iterations. */
static Value emit_exchange(Elaborator *el, const Ast *call, Exchange exchange, Value value, int axis) {
    const Value stored = value_store(el, part_name(el, "sent"), value);
    const bool along_axis = exchange.kind != COLLECTIVE_ALLREDUCE;
    const int position = along_axis ? stored.expr->tensor->rank - stored.shape.rank + axis : 0;
    Tensor *input = exchange.input = with_axis_first(el, stored.expr->tensor, position);
    const Expr *shape[MAX_RANK];
    memcpy(shape, input->shape, sizeof shape);
    if (along_axis) shape[0] = rows_after(el, call, exchange.kind, shape[0]);
    exchange.output = new_temporary(el, result_name(el, call), input->type, 0, (Shape){input->rank, shape});
    emit_node(el, node_exchange(el->ctx, call->pos, exchange));
    return value_of_tensor(el, with_axis_first(el, exchange.output, position), stored.uses);
}

Value evaluate_exchange(Elaborator *el, const Ast *call, CollectiveKind kind) {
    const Ast *options[OPTION_COUNT] = {0};
    find_options(el, call, kind, options);
    require_ranks(el, call->pos, call->name);
    const bool addressing = el->addressing;
    el->addressing = false;
    const Value value = value_settle(el, evaluate_tree(el, call->parts.at[0]));
    el->addressing = addressing;

    Exchange exchange = {.kind = kind};
    if (options[OPTION_ALGORITHM])
        exchange.algorithm = evaluate_algorithm(el, options[OPTION_ALGORITHM], kind);
    if (options[OPTION_OP]) exchange.combiner = evaluate_combiner(el, options[OPTION_OP]);
    if (options[OPTION_SPLIT]) exchange.whole = !evaluate_flag(el, options[OPTION_SPLIT]);
    const int axis = kind == COLLECTIVE_ALLREDUCE ? 0 : evaluate_axis(el, call, options[OPTION_AXIS], value);
    const DType type = travelling_type(value.expr->type, &exchange);
    const Value result = emit_exchange(el, call, exchange, value_convert(el, value, type), axis);
    return value.expr->type == TYPE_BOOL && type == TYPE_U8 ? value_convert(el, result, TYPE_BOOL) : result;
}
