/* Choosing a nest's rows, and deciding whether it can share them with a group. */
#include "plan/rows.h"

#include "base/text.h"
#include "plan/metadata.h"

enum {
    MAX_MEMBERS = 200,     /* keeps a kernel's function small enough for C compilers */
    LARGE_ROW = 16 * 1024, /* elements; past this, the axes inside a row are looked at too */
    HUGE_ROW = 64 * 1024,
    FEW_ROWS = 8,
    MANY_ROWS = 32,
    LONG_COLUMN = 64,
};

static Axis axis_of(const Stmt *nest, const Expr *var) {
    return nest->map.axes.at[axes_find(nest->map.axes, var)];
}

/* The access that moves the most memory. A result wins a tie. */
static const Expr *largest_place(Context *ctx, Stmt *nest) {
    const Accesses accesses = all_accesses(ctx, nest);
    const Expr *largest = NULL;
    double most = 0;
    EACH (access, accesses) {
        double elements = 1;
        EACH (axis, nest->map.axes)
            if (expr_contains(access->place, axis->var)) elements *= extent_estimate(axis->extent);
        if (elements >= most) largest = access->place, most = elements;
    }
    return largest;
}

static SharedAxes first_axes(Axes axes, int count) {
    SharedAxes rows = {0};
    for (; rows.count < count && rows.count < axes.count; rows.count++)
        rows.vars[rows.count] = axes.at[rows.count].var;
    return rows;
}

static double elements_after(Axes axes, int count) {
    return axes_estimate((Axes){axes.at + count, axes.count - count, 0});
}

/* Many rows that each fit the second cache stay whole, since a later nest may need all of one. */
static bool should_be_cut(Axes axes, int depth) {
    const double elements = elements_after(axes, depth);
    double known_rows = 1;
    for (int at = 0; at < axes.count; at++) {
        if (at >= depth && !expr_is_const(axes.at[at].extent)) return elements > LARGE_ROW;
        if (at < depth) known_rows *= (double)expr_integer_or(axes.at[at].extent, 1);
    }
    return elements > (known_rows >= MANY_ROWS ? HUGE_ROW : LARGE_ROW);
}

/* The first axis, or more while a row would be large and another long axis is left outside the last. */
static int best_depth(Axes axes) {
    int depth = 1;
    for (int deeper = 2; deeper < axes.count && deeper <= MAX_SHARED_AXES; deeper++)
        if (should_be_cut(axes, depth) && extent_is_long(axes.at[deeper - 1].extent)) depth = deeper;
    return depth;
}

bool nest_is_serial(Context *ctx, Stmt *nest) {
    if (nest->map.executor != ON_ANY) return nest->map.executor == ON_ONE_THREAD;
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (access->tensor->storage == STORAGE_THREAD) return true;
    return false;
}

static const char *why_rows_meet(Context *ctx, Member member, bool partials) {
    EACH (store, member.nest->body)
        if (store_needs_partials(ctx, member, *store) &&
            !(partials && store_can_have_partials(ctx, member.nest, *store)))
            return format(ctx, "rows meet in '%s', and a copy of that for each worker will not do",
                          (*store)->store.place->tensor->name);
    return NULL;
}

static bool are_rows(Context *ctx, Stmt *nest, SharedAxes rows, bool partials) {
    return rows.count && !why_rows_meet(ctx, (Member){nest, rows}, partials);
}

static SharedAxes rows_along(Context *ctx, Stmt *nest, Axes axes, bool partials) {
    if (!axes.count) return (SharedAxes){0};
    /* With few rows, the cores share the long axis instead. */
    const SharedAxes last = {1, {LAST(axes).var}};
    if (axes_estimate(axes) < FEW_ROWS * extent_estimate(LAST(axes).extent) &&
        extent_limit(LAST(axes).extent) >= LARGE_ROW && are_rows(ctx, nest, last, partials))
        return last;
    for (int depth = best_depth(axes); depth > 0; depth--) {
        const bool reduces_first = store_reduces(LAST(nest->body), axes.at[0].var);
        if (store_reduces(LAST(nest->body), axes.at[depth - 1].var) != reduces_first) continue;
        if (are_rows(ctx, nest, first_axes(axes, depth), partials)) return first_axes(axes, depth);
    }
    return (SharedAxes){0};
}

static SharedAxes best_rows(Context *ctx, Stmt *nest, bool partials) {
    if (nest_is_serial(ctx, nest)) return (SharedAxes){0};
    SharedAxes rows =
        rows_along(ctx, nest, axes_along(ctx, nest->map.axes, largest_place(ctx, nest)), partials);
    if (!rows.count)
        rows =
            rows_along(ctx, nest, axes_along(ctx, nest->map.axes, LAST(nest->body)->store.place), partials);
    EACH (axis, nest->map.axes)
        if (!rows.count && are_rows(ctx, nest, (SharedAxes){1, {axis->var}}, partials))
            rows = (SharedAxes){1, {axis->var}};
    return rows;
}

RowGroup row_group_for(Context *ctx, Stmt *stmt, bool partials) {
    const Block nests = nests_in(ctx, stmt);
    Stmt *largest = nests.at[0];
    EACH (nest, nests)
        if (axes_estimate((*nest)->map.axes) > axes_estimate(largest->map.axes)) largest = *nest;
    const SharedAxes rows = best_rows(ctx, largest, partials && is_nest(stmt));
    RowGroup group = {.depth = rows.count};
    for (int at = 0; at < rows.count; at++) group.extents[at] = axis_of(largest, rows.vars[at]).extent;
    return group;
}

static bool rows_fit(const RowGroup *group, const Stmt *nest, SharedAxes rows) {
    for (int at = 0; at < rows.count; at++) {
        if (axes_find(nest->map.axes, rows.vars[at]) < 0 ||
            axis_of(nest, rows.vars[at]).extent != group->extents[at])
            return false;
        for (int earlier = 0; earlier < at; earlier++)
            if (rows.vars[earlier] == rows.vars[at]) return false;
    }
    return rows.count == group->depth;
}

/* The rows that a tensor shared with the group dictates; else the nest's own, if they fit. */
static SharedAxes rows_in_group(Context *ctx, const RowGroup *group, const Footprint *footprint, Stmt *nest,
                                bool partials) {
    /* A kernel without rows has one core, so large work does not join it for the sake of a scalar. */
    if (!group->depth && (nest->map.executor != ON_ANY || nest_work(ctx, nest) >= 2 * WORK_PER_WORKER))
        return best_rows(ctx, nest, partials);
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const Alignment *known = footprint_get(footprint, access->tensor);
        if (!known || !known->aligned || !(known->written || access->writes)) continue;
        SharedAxes rows = {.count = group->depth};
        for (int at = 0; at < rows.count && access->place->count == access->tensor->rank; at++)
            rows.vars[at] = expr_sub(ctx, access->place->args[known->subscript[at]], known->offset[at]);
        if (rows_fit(group, nest, rows)) return rows;
    }
    const SharedAxes own = best_rows(ctx, nest, partials);
    if (rows_fit(group, nest, own) || !group->depth) return own;
    return first_axes(axes_along(ctx, nest->map.axes, largest_place(ctx, nest)), group->depth);
}

/* In a loop, a row must stay with the same elements from one iteration to the next, and read no other's. */
static bool stays_in_its_rows(Context *ctx, const Footprint *footprint, Member member, Exprs fixed) {
    EACH (store, member.nest->body) {
        const Alignment *alignment = footprint_get(footprint, (*store)->store.place->tensor);
        for (int at = 0; at < member.rows.count; at++)
            if (!alignment->aligned || !is_made_of(ctx, alignment->offset[at], fixed)) return false;
    }
    return true;
}

/* Inside a kernel without rows, the nest would have one core. */
static bool is_better_outside_its_loop(Context *ctx, Member member, bool partials) {
    return !member.rows.count && nest_work(ctx, member.nest) >= 2 * WORK_PER_WORKER &&
           best_rows(ctx, member.nest, partials).count;
}

static const char *why_not_a_loop_of_rows(Context *ctx, const RowGroup *group, const Stmt *loop,
                                          Exprs fixed) {
    if (group->depth && loop->loop.one_thread) return "it runs on one thread";
    for (int at = 0; at < group->depth; at++)
        if (!is_made_of(ctx, group->extents[at], fixed)) return "the loop changes the number of rows";
    const char *reason = NULL;
    EACH (child, loop->body)
        if (!reason && !is_nest(*child)) reason = why_not_a_loop_of_rows(ctx, group, *child, fixed);
    return reason;
}

/* Rows that a small nest chose may be the columns of a large one, which a tile would then cross in strides.
 */
static bool would_run_down_columns(Context *ctx, Member member, bool partials) {
    if (!member.rows.count) return false;
    const Axis tiled = axis_of(member.nest, member.rows.vars[member.rows.count - 1]);
    const Expr *largest = largest_place(ctx, member.nest);
    double column = axes_estimate(axes_along(ctx, member.nest->map.axes, largest));
    for (int at = 0; at < member.rows.count; at++)
        if (expr_contains(largest, member.rows.vars[at]))
            column /= extent_estimate(axis_of(member.nest, member.rows.vars[at]).extent);
    if (place_stride(ctx, largest, tiled.var) != STRIDE_UNIT || !extent_is_long(tiled.extent) ||
        column < LONG_COLUMN)
        return false;
    const SharedAxes own = best_rows(ctx, member.nest, partials);
    return own.count && own.vars[own.count - 1] != tiled.var;
}

static const char *why_not_a_member(Context *ctx, const RowGroup *group, const Footprint *footprint,
                                    Member member, bool partials) {
    if (!rows_fit(group, member.nest, member.rows)) return "it runs over other rows";
    if (group->depth && nest_is_serial(ctx, member.nest)) return "it runs on one thread";
    const Tensor *conflict =
        group->depth ? footprint_conflict(ctx, footprint, member.nest, member.rows) : NULL;
    if (conflict) return format(ctx, "it needs '%s' from more than its own row", conflict->name);
    if (would_run_down_columns(ctx, member, partials))
        return "these rows are the columns of its largest operand";
    return why_rows_meet(ctx, member, partials);
}

const char *row_group_admit(Context *ctx, RowGroup *group, Stmt *stmt, bool partials, bool join) {
    if (group->members.count >= MAX_MEMBERS) return "the kernel is full";
    const Block nests = nests_in(ctx, stmt);
    const bool in_loop = !is_nest(stmt);
    const Exprs fixed = in_loop ? free_symbols(ctx, block_of(ctx, stmt)) : (Exprs){0};
    const char *reason = in_loop ? why_not_a_loop_of_rows(ctx, group, stmt, fixed) : NULL;
    if (reason) return reason;
    Footprint trial = {.base = &group->footprint};
    VEC(Member) members = {0};
    EACH (nest, nests) {
        const Member member = {*nest, rows_in_group(ctx, group, &trial, *nest, partials && !in_loop)};
        reason = why_not_a_member(ctx, group, &trial, member, partials && !in_loop);
        if (reason) return reason;
        footprint_add(ctx, &trial, *nest, member.rows);
        if (in_loop && !stays_in_its_rows(ctx, &trial, member, fixed))
            return "the loop moves values between rows";
        if (in_loop && is_better_outside_its_loop(ctx, member, partials))
            return "its sums need partial results";
        PUSH(ctx, members, member);
    }
    if (!join) return NULL;
    EACH (member, members) {
        footprint_add(ctx, &group->footprint, member->nest, member->rows);
        PUSH(ctx, group->members, *member);
    }
    PUSH(ctx, group->stmts, stmt);
    return NULL;
}
