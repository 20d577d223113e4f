/* split-axes: undoes reshapes. A nest that takes an axis apart with // and % gets an axis for each part, and
 * so does a temporary that is addressed by such parts. That spreads to its other users, until all agree on
 * their rows and can be fused. Each step is right by itself; the spreading is only for speed. */
#include "ir/digits.h"
#include "plan/nest.h"
#include "plan/passes.h"

enum { MAX_NEST_AXES = 12 };

typedef struct {
    Block nests;
    bool pinned; /* something other than a nest uses it */
    Table tried; /* inner extents, for each axis */
} Users;

typedef struct {
    Function *fn;
    Context *ctx;
    Table users;
    Block pending;
    Table is_pending;
} Splitter;

/* An axis of a nest, and the extent of its inner part. */
typedef struct {
    int axis;
    const Expr *inner;
} Cut;

static Users *users_of(Splitter *splitter, const Tensor *tensor) {
    return RECORD(splitter->ctx, &splitter->users, tensor, Users);
}

static void revisit(Splitter *splitter, Stmt *nest) {
    bool *is_pending = RECORD(splitter->ctx, &splitter->is_pending, nest, bool);
    if (!*is_pending) PUSH(splitter->ctx, splitter->pending, nest);
    *is_pending = true;
}

static void survey(Splitter *splitter, Block block) {
    EACH (each, block) {
        Stmt *stmt = *each;
        const bool is_open = stmt->kind == STMT_LOOP, is_plain = is_nest(stmt) && stmt->map.level == MAP_ANY;
        const Accesses accesses = (is_open ? own_accesses : all_accesses)(splitter->ctx, stmt);
        EACH (access, accesses) {
            Users *users = users_of(splitter, access->tensor);
            users->pinned |= !is_plain || access->place->count != access->tensor->rank;
            if (!users->nests.count || LAST(users->nests) != stmt) PUSH(splitter->ctx, users->nests, stmt);
        }
        if (is_open) survey(splitter, stmt->body);
        if (is_plain) revisit(splitter, stmt);
    }
}

/* The outer extent, if both parts are proper ones and do not change while the function runs. */
static const Expr *outer_extent(const Splitter *splitter, const Expr *extent, const Expr *inner) {
    if (!inner || inner->loads || expr_integer_or(inner, 2) < 2 ||
        !is_made_of(splitter->ctx, inner, splitter->fn->module->sizes) ||
        !index_not_negative(splitter->ctx, inner, (Axes){0}))
        return NULL;
    const Expr *outer = index_exact_quotient(splitter->ctx, extent, inner);
    return outer && expr_integer_or(outer, 2) >= 2 ? outer : NULL;
}

static bool would_break_vectors(const Expr *extent, const Expr *inner) {
    return extent_is_long(extent) && !extent_is_long(inner);
}

static bool walks_memory(Context *ctx, Stmt *nest, const Expr *var) {
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (place_stride(ctx, access->place, var) == STRIDE_UNIT) return true;
    return false;
}

/* The axes after a cut, and in `whole` what stands for the old variable, which the inner part keeps. */
static Axes axes_after(Splitter *splitter, Axes axes, Cut cut, const Expr *outer_var, const Expr **whole) {
    Context *ctx = splitter->ctx;
    const Axis old = axes.at[cut.axis];
    Axes after = {0};
    EACH (axis, axes) {
        if (axis->var == old.var)
            PUSH(ctx, after, (Axis){outer_var, outer_extent(splitter, old.extent, cut.inner)});
        PUSH(ctx, after, axis->var == old.var ? (Axis){old.var, cut.inner} : *axis);
    }
    *whole = expr_add(ctx, expr_mul(ctx, outer_var, cut.inner), old.var);
    return after;
}

/* A cut after which the index divides without a division; its `inner` is NULL if there is none. */
static Cut cut_for(Splitter *splitter, Stmt *nest, const Expr *index, const Expr *divisor) {
    Context *ctx = splitter->ctx;
    const Axes axes = nest->map.axes;
    for (int at = 0; at < axes.count && axes.count < MAX_NEST_AXES; at++) {
        const Axis axis = axes.at[at];
        const Expr *stride = index_stride(ctx, index, axis.var), *whole = NULL;
        const Cut cut = {at, stride ? index_exact_quotient(ctx, divisor, stride) : NULL};
        if (!outer_extent(splitter, axis.extent, cut.inner)) continue;
        if (would_break_vectors(axis.extent, cut.inner) && walks_memory(ctx, nest, axis.var)) continue;
        const Axes after = axes_after(splitter, axes, cut, expr_index_var(ctx, "_outer"), &whole);
        if (index_digits(ctx, expr_replace(ctx, index, axis.var, whole), divisor, after).high) return cut;
    }
    return (Cut){0};
}

typedef struct {
    Axes axes;
    Exprs not_negative; /* the sizes and the axes; a plan's other variables may have any sign */
} Ranges;

static const Expr *without_division(Context *ctx, const Expr *expr, void *data) {
    const Ranges *ranges = data;
    if ((expr->op != OP_FLOORDIV && expr->op != OP_MOD) || expr->type != TYPE_INDEX) return expr;
    return is_made_of(ctx, expr, ranges->not_negative) ? expr_simplify_within(ctx, expr, ranges->axes) : expr;
}

static void remove_divisions(const Splitter *splitter, Stmt *nest) {
    Ranges ranges = {.axes = nest->map.axes};
    EACH (size, splitter->fn->module->sizes) PUSH(splitter->ctx, ranges.not_negative, *size);
    EACH (axis, ranges.axes) PUSH(splitter->ctx, ranges.not_negative, axis->var);
    block_rewrite(nest->body, &(Rewrite){.ctx = splitter->ctx, .rule = without_division, .data = &ranges});
}

static void make_cut(Splitter *splitter, Stmt *nest, Cut cut) {
    Context *ctx = splitter->ctx;
    const Expr *var = nest->map.axes.at[cut.axis].var, *whole = NULL;
    const Expr *outer_var = function_fresh_var(splitter->fn, var->name, TYPE_INDEX, 1);
    nest->map.axes = axes_after(splitter, nest->map.axes, cut, outer_var, &whole);
    Rewrite rename = {.ctx = ctx};
    table_put(ctx, &rename.done, var, whole);
    block_rewrite(nest->body, &rename);
}

static bool cut_once(Splitter *splitter, Stmt *nest) {
    Context *ctx = splitter->ctx;
    remove_divisions(splitter, nest);
    const Accesses accesses = all_accesses(ctx, nest);
    Exprs divisions = {0};
    EACH (access, accesses) {
        expr_collect(ctx, access->place, OP_FLOORDIV, &divisions);
        expr_collect(ctx, access->place, OP_MOD, &divisions);
    }
    EACH (each, divisions) {
        if ((*each)->type != TYPE_INDEX) continue;
        const Cut cut = cut_for(splitter, nest, (*each)->args[0], (*each)->args[1]);
        if (!cut.inner) continue;
        make_cut(splitter, nest, cut);
        return true;
    }
    return false;
}

/* ---- Tensors ---- */

typedef struct {
    Tensor *from, *to;
    Cut cut;
} Reshape;

static bool all_users_follow(Splitter *splitter, const Tensor *tensor, Cut cut) {
    EACH (nest, users_of(splitter, tensor)->nests) {
        const Accesses accesses = all_accesses(splitter->ctx, *nest);
        EACH (access, accesses) {
            if (access->tensor != tensor) continue;
            const Expr *subscript = access->place->args[cut.axis];
            if (!index_digits(splitter->ctx, subscript, cut.inner, (*nest)->map.axes).high &&
                !cut_for(splitter, *nest, subscript, cut.inner).inner)
                return false;
        }
    }
    return true;
}

/* Copies a list with an entry for each axis, and puts two in the place of one. */
static void cut_list(const Expr *const *list, int count, int axis, TwoDigits parts, const Expr **out) {
    for (int at = 0; at < count; at++) out[at + (at > axis)] = list[at];
    out[axis] = parts.high, out[axis + 1] = parts.low;
}

static const Expr *reshaped_place(Context *ctx, const Expr *expr, void *data) {
    const Reshape *reshape = data;
    if (expr->op != OP_LOAD || expr->tensor != reshape->from) return expr;
    const Expr *whole = expr->args[reshape->cut.axis], *subscripts[MAX_RANK];
    const TwoDigits parts = {expr_binary(ctx, OP_FLOORDIV, whole, reshape->cut.inner),
                             expr_binary(ctx, OP_MOD, whole, reshape->cut.inner)};
    cut_list(expr->args, expr->count, reshape->cut.axis, parts, subscripts);
    return expr_load(ctx, reshape->to, subscripts, expr->count + 1);
}

/* A result keeps its shape, so the function works on a temporary and copies that at the end. */
static void copy_to_result(Splitter *splitter, Reshape *reshape) {
    Context *ctx = splitter->ctx;
    const Axes axes = tensor_axes(splitter->fn, reshape->from);
    const Expr *place = tensor_at(ctx, reshape->from, axes);
    Stmt *copy = nest_of(ctx, reshape->from->pos, axes, place, OP_NONE, reshaped_place(ctx, place, reshape));
    PUSH(ctx, splitter->fn->body, copy);
    PUSH(ctx, users_of(splitter, reshape->to)->nests, copy);
    users_of(splitter, reshape->from)->pinned = true;
    revisit(splitter, copy);
}

static void split_tensor(Splitter *splitter, Tensor *tensor, Cut cut) {
    Context *ctx = splitter->ctx;
    const Expr *shape[MAX_RANK], *outer = outer_extent(splitter, tensor->shape[cut.axis], cut.inner);
    cut_list(tensor->shape, tensor->rank, cut.axis, (TwoDigits){outer, cut.inner}, shape);
    Reshape reshape = {tensor, NULL, cut};
    reshape.to = tensor_new(splitter->fn, tensor->name, ROLE_TEMPORARY, tensor->type, shape, tensor->rank + 1,
                            tensor->pos);
    reshape.to->storage = tensor->storage;
    const Block nests = users_of(splitter, tensor)->nests;
    users_of(splitter, reshape.to)->nests = nests;
    Rewrite rewrite = {.ctx = ctx, .rule = reshaped_place, .data = &reshape};
    EACH (nest, nests) {
        block_rewrite((*nest)->body, &rewrite);
        revisit(splitter, *nest);
    }
    if (tensor->role == ROLE_OUTPUT) copy_to_result(splitter, &reshape);
}

/* As a contraction does, whose register block would then have two short axes to cover in place of one. */
static bool is_reused_heavily(const Users *users, const Tensor *tensor) {
    enum { ITERATIONS_PER_ELEMENT = 128 };
    EACH (nest, users->nests)
        if (LAST((*nest)->body)->store.reducer != OP_NONE &&
            axes_estimate((*nest)->map.axes) >= ITERATIONS_PER_ELEMENT * tensor_estimate(tensor))
            return true;
    return false;
}

/* A result is worth its copy only if other nests read it, and the axis may be their rows. */
static bool may_split(Splitter *splitter, const Tensor *tensor, Cut cut) {
    const Users *users = users_of(splitter, tensor);
    const Expr *extent = tensor->shape[cut.axis];
    const bool is_last = cut.axis == tensor->rank - 1 && cut.axis > 0;
    if (users->pinned || tensor->created || tensor->rank == MAX_RANK ||
        !outer_extent(splitter, extent, cut.inner))
        return false;
    if (is_last && would_break_vectors(extent, cut.inner)) return false;
    if (is_last && !extent_is_long(cut.inner) && is_reused_heavily(users, tensor)) return false;
    if (tensor->role == ROLE_TEMPORARY) return true;
    /* An SDFG need not write all of a result. */
    return tensor->role == ROLE_OUTPUT && !splitter->fn->module->interface && !is_last &&
           users->nests.count > 1;
}

static bool is_first_try(Splitter *splitter, const Tensor *tensor, Cut cut) {
    Context *ctx = splitter->ctx;
    const Expr *key = expr_plus(ctx, expr_times(ctx, cut.inner, MAX_RANK), cut.axis);
    return table_add(ctx, &users_of(splitter, tensor)->tried, key);
}

static bool split_tensor_along(Splitter *splitter, const Expr *place, Axes axes) {
    Context *ctx = splitter->ctx;
    for (int at = 0; at < place->count; at++)
        EACH (axis, axes) {
            const Cut cut = {at, index_stride(ctx, place->args[at], axis->var)};
            if (!may_split(splitter, place->tensor, cut)) continue;
            const TwoDigits digits = index_digits(ctx, place->args[at], cut.inner, axes);
            if (!digits.high || expr_is_const(digits.low) || !is_first_try(splitter, place->tensor, cut) ||
                !all_users_follow(splitter, place->tensor, cut))
                continue;
            split_tensor(splitter, place->tensor, cut);
            return true;
        }
    return false;
}

static void split_axes(Function *fn) {
    Splitter splitter = {.fn = fn, .ctx = fn->module->ctx};
    survey(&splitter, fn->body);
    for (int at = 0; at < splitter.pending.count; at++) {
        Stmt *nest = splitter.pending.at[at];
        *RECORD(splitter.ctx, &splitter.is_pending, nest, bool) = false;
        while (cut_once(&splitter, nest)) continue;
        const Accesses accesses = all_accesses(splitter.ctx, nest);
        EACH (access, accesses)
            if (split_tensor_along(&splitter, access->place, nest->map.axes)) break;
    }
}

const Pass pass_split_axes = {.name = "split-axes",
                              .summary = "give the parts of reshaped axes loops and subscripts of their own",
                              .level = LEVEL_PLAN,
                              .spoils = ALL_ANALYSES,
                              .on_function = split_axes};
