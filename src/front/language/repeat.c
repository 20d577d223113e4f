/* Loops. The type of a carried value may depend on the body, as when a sum starts from the literal 0, so
 * the body is elaborated with a guess, and again until the guess holds. Guesses only widen. */
#include "front/language/elaborator.h"

typedef struct {
    Binding *binding;
    Value initial;
    DType type;
    bool weak;    /* the body has not given it a type so far */
    AxisSet uses; /* in a call made under open axes, those along which it varies */
    Tensor *current;
} Carried;

typedef struct {
    VEC(Carried) carried;
    VEC(Binding *) locals;
    Table seen;
} Loop;

static Carried first_guess(Binding *binding) {
    const Value initial = untyped_value(binding);
    const DType type = initial.expr->type;
    return (Carried){binding,      initial,      type == TYPE_INDEX ? TYPE_I64 : type,
                     initial.weak, initial.uses, NULL};
}

static void note_target(Elaborator *el, Loop *loop, const Statement *statement, const Ast *target) {
    Binding *binding = binding_of(el, target_name(target));
    if (!table_add(el->ctx, &loop->seen, binding)) return;
    if (binding->kind == NAME_UNBOUND && binding->result && statement->kind == STATEMENT_ACCUMULATE)
        start_from_zero(el, binding);
    if (binding->kind == NAME_VALUE) PUSH(el->ctx, loop->carried, first_guess(binding));
    if (binding->kind == NAME_UNBOUND) PUSH(el->ctx, loop->locals, binding);
}

static void find_assigned(Elaborator *el, Loop *loop, Statements block) {
    EACH (statement, block) {
        count_step(el, statement->pos);
        EACH (target, statement->targets) note_target(el, loop, statement, *target);
        find_assigned(el, loop, statement->body);
        find_assigned(el, loop, statement->otherwise);
    }
}

static void try_body(Elaborator *el, Loop *loop, Statements body) {
    *el->region = (Region){0};
    EACH (carried, loop->carried) {
        carried->current =
            new_temporary(el, carried->binding->name, carried->type, carried->uses, carried->initial.shape);
        Value current = value_of_tensor(el, carried->current, carried->uses);
        current.weak = carried->weak;
        bind_name(el, carried->binding->name, NAME_VALUE, current);
    }
    elaborate_block(el, body);
    EACH (local, loop->locals) {
        (*local)->was_local = (*local)->kind == NAME_VALUE;
        (*local)->kind = NAME_UNBOUND;
    }
}

static _Noreturn void reject_change(Elaborator *el, const Carried *carried) {
    const Binding *binding = carried->binding;
    reject(el, binding->pos,
           "'%s' enters the loop as %s, but becomes %s: a carried value keeps its type and shape",
           binding->name, value_text(el, carried->initial), value_text(el, binding->value));
}

/* Whether the guess had to change to fit what the body gave. */
static bool revise(Elaborator *el, Carried *carried) {
    const Carried guess = *carried;
    const Value next = untyped_value(carried->binding);
    const DType given = next.expr->type;
    if (!shapes_equal(next.shape, carried->initial.shape)) reject_change(el, carried);
    carried->uses |= next.uses;
    if (carried->weak && next.weak) {
        carried->type = dtype_common(carried->type, given == TYPE_INDEX ? TYPE_I64 : given);
    } else if (carried->weak) {
        carried->type = meeting_type(el, carried->initial, next);
        carried->weak = false;
    } else if (next.weak) {
        if (meeting_type(el, next, value_of_tensor(el, carried->current, guess.uses)) !=
            dtype_computed(carried->type))
            reject_change(el, carried);
    } else if (given != carried->type) {
        const DType wider = dtype_common(dtype_computed(given), dtype_computed(carried->type));
        if (!carried->initial.weak && dtype_computed(given) != dtype_computed(carried->type))
            reject_change(el, carried);
        carried->type = wider;
    }
    return carried->type != guess.type || carried->weak != guess.weak || carried->uses != guess.uses;
}

static bool revise_all(Elaborator *el, Loop *loop) {
    bool changed = false;
    EACH (carried, loop->carried) changed |= revise(el, carried);
    if (changed) return true;
    EACH (carried, loop->carried) { /* nothing will give these a type */
        changed |= carried->weak;
        if (carried->weak && carried->type == TYPE_F64) carried->type = TYPE_F32;
        carried->weak = false;
    }
    return changed;
}

static Value as_carried(Elaborator *el, const Carried *carried, Value value) {
    value = value_convert(el, value, carried->type);
    value.uses = carried->uses;
    return value;
}

/* A tensor of the body serves as it is, once; anything else is copied. */
static Tensor *next_tensor(Elaborator *el, const Carried *carried, Table *unclaimed) {
    const Binding *binding = carried->binding;
    const int nodes = el->region->nodes.count;
    const Value stored = value_store(el, binding->name, as_carried(el, carried, untyped_value(binding)));
    Tensor *tensor = stored.expr->tensor;
    if (el->region->nodes.count > nodes) return tensor;
    if (table_get(unclaimed, tensor)) {
        table_put(el->ctx, unclaimed, tensor, NULL);
        return tensor;
    }
    Tensor *copy = new_temporary(el, binding->name, carried->type, carried->uses, stored.shape);
    value_store_in(el, copy, stored);
    return copy;
}

static void close_body(Elaborator *el, const Loop *loop, Node *node) {
    Table unclaimed = {0};
    EACH (inner, el->region->nodes)
        if ((*inner)->kind == NODE_COMPUTE) table_add(el->ctx, &unclaimed, (*inner)->compute.place->tensor);
    EACH (carried, loop->carried)
        PUSH(el->ctx, node->repeat.carries,
             (Carry){.current = carried->current, .next = next_tensor(el, carried, &unclaimed)});
    node->repeat.body = region_nodes(el, *el->region);
}

static void connect_carry(Elaborator *el, const Carried *carried, Carry *carry) {
    const char *name = carried->binding->name;
    carry->initial = value_store(el, name, as_carried(el, carried, carried->initial)).expr->tensor;
    carry->final = new_temporary(el, name, carried->type, carried->uses, carried->initial.shape);
    bind_name(el, name, NAME_VALUE, value_of_tensor(el, carry->final, carried->uses));
}

static Axis open_counter(Elaborator *el, const Ast *range) {
    if (el->counters.count == MAX_LOOP_DEPTH + (el->fn->module->ranks > 0))
        reject(el, el->pos, "loops are nested more than %d deep", MAX_LOOP_DEPTH);
    const char *what = "the count of a loop";
    const Expr *start = evaluate_size(el, range->parts.at[0], what);
    const Expr *count = expr_sub(el->ctx, evaluate_size(el, range->parts.at[1], what), start);
    require_extent(el, count, range->pos, what);
    check_element_count(el, "repeat", (Shape){1, &count});
    const Axis counter = {function_fresh_var(el->fn, range->name ? range->name : "step", TYPE_INDEX, 1),
                          count};
    PUSH(el->ctx, el->counters, counter);
    if (!range->name) return counter;
    const BindingKind kind = binding_of(el, range->name)->kind;
    if (kind != NAME_UNBOUND)
        reject(el, range->pos, "'%s' is already %s", range->name, binding_kind_text(kind));
    bind_name(el, range->name, NAME_COUNTER, weak_value(expr_add(el->ctx, counter.var, start)));
    return counter;
}

void elaborate_repeat(Elaborator *el, const Statement *statement) {
    Node *node = node_repeat(el->ctx, statement->pos, open_counter(el, statement->value));
    Loop loop = {0};
    find_assigned(el, &loop, statement->body);
    Region *outer = el->region;
    el->region = NEW(el->ctx, Region);
    do try_body(el, &loop, statement->body);
    while (revise_all(el, &loop));
    close_body(el, &loop, node);
    el->region = outer;
    el->counters.count--;
    if (statement->value->name) binding_of(el, statement->value->name)->kind = NAME_UNBOUND;
    for (int at = 0; at < loop.carried.count; at++)
        connect_carry(el, &loop.carried.at[at], &node->repeat.carries.at[at]);
    emit_node(el, node);
}
