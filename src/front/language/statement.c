/* Statements: assignments, scatters and compile-time conditions. Loops are in repeat.c. */
#include "front/language/elaborator.h"

Binding *assignable(Elaborator *el, const Ast *target) {
    Binding *binding = binding_of(el, target_name(target));
    if (binding->kind != NAME_UNBOUND && binding->kind != NAME_VALUE)
        reject(el, target->pos, "'%s' is %s, so it cannot be assigned", binding->name,
               binding_kind_text(binding->kind));
    return binding;
}

static void assign(Elaborator *el, const Ast *target, Value value) {
    const char *name = assignable(el, target)->name;
    bind_name(el, name, NAME_VALUE, value_to_keep(el, name, value));
}

static void assign_several(Elaborator *el, const Statement *statement) {
    const Ast *call = statement->value;
    if (call->kind != AST_CALL) reject(el, call->pos, "only a call gives several values");
    const Values results = evaluate_call(el, call);
    if (results.count != statement->targets.count)
        reject(el, statement->pos, "'%s' has %d result%s, but %d names are given", call->name, results.count,
               results.count == 1 ? "" : "s", statement->targets.count);
    for (int at = 0; at < results.count; at++) assign(el, statement->targets.at[at], results.at[at]);
}

static Asts subscripts_of(const Ast *target) {
    return (Asts){.at = target->parts.at + 1, .count = target->parts.count - 1};
}

static void check_left_indices(Elaborator *el, const Ast *target) {
    const Asts indices = subscripts_of(target);
    if (indices.count > MAX_USER_RANK) reject(el, target->pos, "a tensor has at most %d axes", MAX_USER_RANK);
    EACH (each, indices) {
        const Ast *index = *each;
        if (index->kind != AST_NAME && index->kind != AST_RANGE)
            reject(
                el, index->pos,
                "'=' defines a whole tensor, so its left side takes only indices; '+=' takes any subscript");
        const Ast *start = index->kind == AST_RANGE ? index->parts.at[0] : NULL;
        if (start && !expr_equals(evaluate_index(el, start, "the start of a range").expr, 0))
            reject(el, start->pos, "a range on the left of '=' starts at 0");
    }
}

static void assign_by_element(Elaborator *el, const Statement *statement) {
    const Ast *target = statement->targets.at[0];
    Binding *binding = assignable(el, target);
    const Asts indices = subscripts_of(target);
    check_left_indices(el, target);
    Evidence evidence = {.target = target};
    PUSH(el->ctx, evidence.trees, statement->value);
    if (binding->result && binding->result_shape.rank == indices.count)
        evidence.target_shape = binding->result_shape;
    const int first = el->open.count;
    open_indices(el, indices, evidence);
    const Value element = evaluate_element(el, statement->value);
    bind_name(el, binding->name, NAME_VALUE,
              collect_axes(el, binding->name, value_settle(el, element), first));
    if (element.weak && expr_is_const(element.expr)) binding->literal = element.expr;
    close_indices(el, indices.count);
}

void start_from_zero(Elaborator *el, Binding *result) {
    const DType type = dtype_computed(result->result->type);
    bind_name(el, result->name, NAME_VALUE,
              (Value){.expr = expr_number(el->ctx, type, 0), .shape = result->result_shape});
}

/* The indices of a scatter are its ranges, and the names in its subscripts that stand for no scalar. */
static void find_scatter_indices(Elaborator *el, Asts trees, bool in_call, Asts *indices) {
    EACH (tree, trees) {
        Ast *ast = *tree;
        bool introduces = ast->kind == AST_RANGE;
        if (ast->kind == AST_NAME) {
            const Binding *binding = binding_of(el, ast->name);
            introduces = binding->kind == NAME_UNBOUND || (binding->value.shape.rank && !in_call);
            if (binding->kind == NAME_UNBOUND && el->fn->module->ranks) introduces = !is_rank_name(ast->name);
            EACH (index, *indices) introduces &= (*index)->name != ast->name;
        }
        if (introduces && indices->count <= MAX_OPEN_AXES) PUSH(el->ctx, *indices, ast);
        if (ast->kind == AST_SUBSCRIPT)
            find_scatter_indices(el, subscripts_of(ast), false, indices);
        else if (ast->kind != AST_REDUCE)
            find_scatter_indices(el, ast->parts, in_call || ast->kind == AST_CALL, indices);
    }
}

/* The sum of the elements that go to each place of a tensor like `old`. */
static Value scatter_sum(Elaborator *el, const Statement *statement, Value old, int first) {
    const Ast *target = statement->targets.at[0];
    Value subscripts[MAX_USER_RANK];
    const bool has_elements = evaluate_subscripts(el, target, old, subscripts);
    Value element = evaluate_element(el, statement->value);
    const DType type = meeting_type(el, value_settle(el, old), element);
    element = value_convert(el, element, type == TYPE_BOOL ? TYPE_I64 : type);
    if (!has_elements)
        return (Value){.expr = expr_number(el->ctx, element.expr->type, 0), .shape = old.shape};
    const AxisSet own = axes_from(el, first);
    AxisSet outer = element.uses & ~own;
    for (int at = 0; at < old.shape.rank; at++) outer |= subscripts[at].uses & ~own;
    const Value sum = value_of_tensor(
        el, new_temporary(el, target_name(target), element.expr->type, outer, old.shape), outer);
    const Expr *place = value_at(el, sum, subscripts, old.shape.rank).expr;
    emit_node(el, node_compute(el->ctx, el->pos, axes_in(el, outer | own), place, OP_ADD, element.expr));
    return sum;
}

static Value scatter(Elaborator *el, const Statement *statement, Value old) {
    const Ast *target = statement->targets.at[0];
    Evidence evidence = {.target = target, .target_shape = old.shape};
    const Asts subscripts = subscripts_of(target);
    if (subscripts.count != old.shape.rank)
        reject(el, target->pos, "'%s' is %s, so it takes %d subscript%s here", target_name(target),
               value_text(el, old), old.shape.rank, old.shape.rank == 1 ? "" : "s");
    EACH (subscript, subscripts) PUSH(el->ctx, evidence.trees, *subscript);
    PUSH(el->ctx, evidence.trees, statement->value);
    Asts indices = {0};
    find_scatter_indices(el, subscripts, false, &indices);
    const int first = el->open.count;
    open_indices(el, indices, evidence);
    const Value sum = scatter_sum(el, statement, old, first);
    close_indices(el, indices.count);
    return sum;
}

static void accumulate(Elaborator *el, const Statement *statement) {
    const Ast *target = statement->targets.at[0], plus = {.pos = statement->pos, .name = "+="};
    Binding *binding = assignable(el, target);
    if (binding->kind == NAME_UNBOUND && binding->result) start_from_zero(el, binding);
    if (binding->kind == NAME_UNBOUND)
        reject(el, target->pos, "'+=' needs a result or an existing tensor, such as '%s[i < n] = 0.0' makes",
               binding->name);
    const Value old = binding->value;
    if (target->kind == AST_NAME) {
        assign(el, target, apply_binary(el, &plus, OP_ADD, old, evaluate_tree(el, statement->value)));
        return;
    }
    const bool was_zero = expr_equals(untyped_value(binding).expr, 0);
    const Value sum = scatter(el, statement, old);
    assign(el, target, was_zero ? sum : apply_binary(el, &plus, OP_ADD, old, sum));
}

static void elaborate_if(Elaborator *el, const Statement *statement) {
    const Value condition = evaluate_tree(el, statement->value);
    if (condition.expr->type != TYPE_BOOL || condition.shape.rank)
        reject(el, statement->value->pos, "'if' needs a bool, but is given %s", value_text(el, condition));
    if (!expr_is_const(condition.expr))
        reject(el, statement->value->pos,
               "'if' is decided when compiling, but this is known only at run time: use select()%s",
               is_made_of_sizes(el, condition.expr) ? ", or pin the sizes in it" : "");
    elaborate_block(el, condition.expr->value.integer ? statement->body : statement->otherwise);
}

static void elaborate_statement(Elaborator *el, const Statement *statement) {
    if (statement->kind == STATEMENT_IF)
        elaborate_if(el, statement);
    else if (statement->kind == STATEMENT_REPEAT)
        elaborate_repeat(el, statement);
    else if (statement->kind == STATEMENT_ACCUMULATE)
        accumulate(el, statement);
    else if (statement->targets.count > 1)
        assign_several(el, statement);
    else if (statement->targets.at[0]->kind == AST_SUBSCRIPT)
        assign_by_element(el, statement);
    else
        assign(el, statement->targets.at[0], evaluate_tree(el, statement->value));
}

void elaborate_block(Elaborator *el, Statements block) {
    const Statement *outer = el->statement;
    const Pos outer_pos = el->pos;
    EACH (statement, block) {
        el->statement = statement;
        el->pos = statement->pos;
        enter_level(el, statement->pos);
        elaborate_statement(el, statement);
        el->nesting--;
    }
    el->statement = outer;
    el->pos = outer_pos;
}

Nodes region_nodes(Elaborator *el, Region region) {
    EACH (check, region.late_checks) PUSH(el->ctx, region.nodes, *check);
    return region.nodes;
}
