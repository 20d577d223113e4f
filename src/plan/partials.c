/* Partial results: where rows meet in a store with a reducer, each part of the rows combines its own into a
 * buffer, and a later nest merges the parts in order. */
#include "base/text.h"
#include "plan/rows.h"

enum { MAX_PARTIAL_ELEMENTS = 1 << 20 };

static bool has_other_store_to(const Stmt *nest, const Stmt *store) {
    EACH (other, nest->body)
        if ((*other)->store.place->tensor == store->store.place->tensor &&
            (*other)->store.place != store->store.place)
            return true;
    return false;
}

bool store_needs_partials(Context *ctx, Member member, const Stmt *store) {
    if (store->store.reducer == OP_NONE || !member.rows.count) return false;
    for (int at = 0; at < member.rows.count; at++)
        if (!place_separates(ctx, store->store.place, member.nest->map.axes, member.rows.vars[at]))
            return true;
    return has_other_store_to(member.nest, store); /* as in y[i] += a; y[i + 1] += b */
}

typedef enum {
    COPY_NOTHING,
    COPY_TENSOR,   /* each part has all of the tensor */
    COPY_ADDRESSED /* each part has an element for each iteration of the axes in the place */
} Copying;

/* A reduction's result is no larger than a row, so its length need not be known. A scatter's may be any size.
 */
static Copying copying_for(Context *ctx, const Stmt *nest, const Stmt *store) {
    const Expr *place = store->store.place;
    const Tensor *tensor = place->tensor;
    const bool fits = place->count == tensor->rank && tensor->rank < MAX_RANK &&
                      tensor_estimate(tensor) <= MAX_PARTIAL_ELEMENTS;
    if (store->store.fresh && fits && place_covers_tensor(ctx, place, nest->map.axes)) return COPY_TENSOR;
    const Axes kept = axes_along(ctx, nest->map.axes, place);
    bool regular = kept.count < nest->map.axes.count && kept.count < MAX_RANK;
    for (int at = 0; at < place->count; at++) regular &= !place->args[at]->loads;
    EACH (axis, kept) regular = regular && place_separates(ctx, place, kept, axis->var);
    if (regular) return axes_estimate(kept) <= MAX_PARTIAL_ELEMENTS ? COPY_ADDRESSED : COPY_NOTHING;
    for (int at = 0; at < tensor->rank; at++)
        if (extent_limit(tensor->shape[at]) == UNLIMITED) return COPY_NOTHING;
    return fits && !store->store.fresh ? COPY_TENSOR : COPY_NOTHING;
}

/* The merges run in any order, and after all of the nest. */
bool store_can_have_partials(Context *ctx, const Stmt *nest, const Stmt *store) {
    EACH (other, nest->body)
        if (*other != store && (*other)->store.place->tensor == store->store.place->tensor &&
            ((*other)->store.reducer != store->store.reducer || (*other)->store.fresh || store->store.fresh))
            return false;
    return copying_for(ctx, nest, store) != COPY_NOTHING;
}

static bool is_fixed_for_a_call(const Module *module, const Expr *extent) {
    const Expr *one = expr_index(module->ctx, 1);
    return is_made_of(module->ctx, expr_replace(module->ctx, extent, module_threads(module), one),
                      module->sizes);
}

static Tensor *buffer_of_parts(Function *fn, Partials *partials, const Tensor *total, Axes axes) {
    Context *ctx = fn->module->ctx;
    const Expr *shape[MAX_RANK] = {partials->parts.extent};
    if (!is_fixed_for_a_call(fn->module, shape[0])) shape[0] = module_threads(fn->module);
    bool fixed = true;
    for (int at = 0; at < axes.count; at++) {
        shape[at + 1] = extent_not_negative(ctx, axes.at[at].extent, (Axes){0});
        fixed &= is_fixed_for_a_call(fn->module, shape[at + 1]);
    }
    /* Padding also keeps the workers out of each other's cache lines. */
    const int last = axes.count ? axes.count : 1;
    shape[last] = padded_row(ctx, axes.count ? shape[last] : expr_index(ctx, 1), total->type);
    Tensor *buffer = tensor_new(fn, format(ctx, "%s_parts", total->name), ROLE_TEMPORARY, total->type, shape,
                                last + 1, total->pos);
    if (!fixed) PUSH(ctx, partials->before_kernel, stmt_create(ctx, buffer));
    return buffer;
}

static const Expr *in_part(Context *ctx, Tensor *buffer, const Expr *part, const Expr *const *subscripts,
                           int count) {
    const Expr *all[MAX_RANK] = {part, expr_index(ctx, 0)};
    for (int at = 0; at < count; at++) all[at + 1] = subscripts[at];
    return expr_load(ctx, buffer, all, buffer->rank);
}

void use_partials(Function *fn, Partials *partials, const Stmt *nest, Stmt *store) {
    Context *ctx = fn->module->ctx;
    const Expr *place = store->store.place;
    const bool whole = copying_for(ctx, nest, store) == COPY_TENSOR;
    Axes axes = whole ? tensor_axes(fn, place->tensor) : axes_along(ctx, nest->map.axes, place);
    const Expr *element = whole ? tensor_at(ctx, place->tensor, axes) : place, *vars[MAX_RANK] = {0};
    for (int at = 0; at < axes.count; at++) vars[at] = axes.at[at].var;
    Tensor *buffer = buffer_of_parts(fn, partials, place->tensor, axes);
    const Expr *own = in_part(ctx, buffer, partials->parts.var, vars, axes.count);
    PUSH(ctx, partials->part_start,
         nest_resetting(ctx, stmt_store(ctx, store->pos, own, store->store.reducer, own), axes));

    const Expr *exists = whole ? NULL : when_place_exists(ctx, nest, store, (Axes){0});
    PUSH(ctx, axes, partials->parts);
    if (exists) LAST(axes).extent = expr_select(ctx, exists, LAST(axes).extent, expr_index(ctx, 0));
    PUSH(ctx, partials->merges, nest_of(ctx, store->pos, axes, element, store->store.reducer, own));
    LAST(partials->merges)->body.at[0]->store.fresh = store->store.fresh;
    store->store.place = whole ? in_part(ctx, buffer, partials->parts.var, place->args, place->count) : own;
    store->store.fresh = false;
}
