/* What graphs and plans both do: going over axes, storing and checking. */
#include "ir/interpret/run.h"

Counter translate_axis(Run *run, Axis axis) {
    return (Counter){&variable_of(run, axis.var)->integer, 0, translate_extent(run, axis.extent)};
}

Domain translate_axes(Run *run, Axes axes) {
    Domain domain = {0};
    EACH (axis, axes) PUSH(run->ctx, domain, translate_axis(run, *axis));
    return domain;
}

bool domain_first(Run *run, Domain domain) {
    EACH (counter, domain) {
        counter->count = formula_integer(run, &counter->extent);
        if (counter->count <= 0) return false;
        *counter->var = 0;
    }
    return true;
}

bool domain_next(Domain domain) {
    for (int at = domain.count - 1; at >= 0; at--) {
        if (++*domain.at[at].var < domain.at[at].count) return true;
        *domain.at[at].var = 0;
    }
    return false;
}

DType total_type(Op reducer, DType type) {
    return dtype_is_float(type) && (reducer == OP_ADD || reducer == OP_MUL) ? TYPE_F64 : type;
}

Store translate_store(Run *run, const Expr *place, Op reducer, const Expr *value, bool whole) {
    Store store = {.reducer = reducer, .exact = whole && total_type(reducer, place->type) != place->type};
    store.value = translate_value(run, value);
    store.place = translate_place(run, place);
    return store;
}

void store_reset(Run *run, const Store *store, int64_t offset) {
    Buffer *buffer = store->place.access.buffer;
    const Scalar identity = op_identity(store->reducer, buffer->type);
    scalar_store(buffer->data, offset, buffer->type, identity);
    if (store->exact) buffer_totals(run, buffer)[offset] = identity.real;
}

static Scalar converted(Scalar value, DType from, DType to) {
    return from == to ? value : scalar_convert(value, from, to);
}

/* The element always holds its total, rounded, so that other statements of a map may read it. If it holds
 * something else, one of them has written it, and the total goes on from there. */
static Scalar accumulated(Run *run, const Store *store, int64_t offset, Scalar old, Scalar value) {
    Buffer *buffer = store->place.access.buffer;
    double *kept = &buffer_totals(run, buffer)[offset];
    Scalar total = {.real = *kept};
    if (scalar_convert(total, TYPE_F64, buffer->type).real != old.real) total = old;
    total = op_evaluate(store->reducer, TYPE_F64, (Scalar[]){total, value});
    *kept = total.real;
    return scalar_convert(total, TYPE_F64, buffer->type);
}

static Scalar reduced(Run *run, const Store *store, int64_t offset, Scalar value) {
    const Buffer *buffer = store->place.access.buffer;
    const DType computed = dtype_computed(buffer->type);
    const Scalar old = scalar_load(buffer->data, offset, buffer->type);
    value = converted(value, store->value.type, computed);
    if (store->exact) return accumulated(run, store, offset, old, value);
    return converted(op_evaluate(store->reducer, computed, (Scalar[]){old, value}), computed, buffer->type);
}

void store_run(Run *run, const Store *store) {
    const Access *access = &store->place.access;
    const Buffer *buffer = access->buffer;
    code_run(run, store->value.code);
    code_run(run, store->place.code);
    for (int lane = 0; lane < active_lanes(run, access->lanes); lane++) {
        const int64_t offset = access_offset(run, access, lane);
        const Scalar value = value_lane(store->value.value, lane);
        scalar_store(buffer->data, offset, buffer->type,
                     store->reducer == OP_NONE ? converted(value, store->value.type, buffer->type)
                                               : reduced(run, store, offset, value));
    }
}

Guard translate_check(Run *run, const Check *check) {
    return (Guard){check, translate_extent(run, check->condition), translate_extent(run, check->detail)};
}

void guard_run(Run *run, const Guard *guard) {
    if (!formula_integer(run, &guard->condition))
        fail_check(run->ctx, run->pos, guard->check, formula_integer(run, &guard->detail));
}
