/* How many rows a kernel takes at a time: enough to fill vectors and share operands, and few enough to stay
 * in cache. */
#include <math.h>

#include "plan/rows.h"

enum {
    BASE_TILE_ROWS = 16, /* fills the widest vector, and gives contractions their reuse */
    MAX_TILE_ROWS = 4096,
    MAX_TILE_BYTES = 32 << 20,
    LONG_ROW_BYTES = 192 << 10,
    SECOND_CACHE_BYTES = 512 << 10,
};

double rows_estimate(const RowGroup *group) {
    double rows = 1;
    for (int at = 0; at < group->depth; at++) rows *= extent_estimate(group->extents[at]);
    return rows;
}

/* The most elements of the tensor that one nest can reach in a row. */
static double reach_in_a_row(Context *ctx, const RowGroup *group, const Tensor *tensor) {
    double most = 0;
    EACH (member, group->members) {
        const Accesses accesses = all_accesses(ctx, member->nest);
        double places = 0;
        EACH (access, accesses) places += access->tensor == tensor;
        most = fmax(most, places * axes_estimate(member->nest->map.axes) / rows_estimate(group));
    }
    return most;
}

static bool has_loops(const RowGroup *group) {
    EACH (stmt, group->stmts)
        if (!is_nest(*stmt)) return true;
    return false;
}

/* The group's rows may be only some of the tensor's, and its nests may be limited to part of one that
 * other kernels use too, unless a loop walks them along it. */
static double bytes_in_a_row(Context *ctx, const RowGroup *group, const Tensor *tensor, bool confined) {
    const Alignment *alignment = footprint_get(&group->footprint, tensor);
    double rows = 1;
    for (int at = 0; at < group->depth; at++)
        rows *= extent_estimate(tensor->shape[alignment->subscript[at]]);
    double elements = tensor_estimate(tensor) / fmax(rows, rows_estimate(group));
    const bool walked = has_loops(group) && alignment->subscript[group->depth - 1] < tensor->rank - 1;
    if (!confined && !walked) elements = fmin(elements, reach_in_a_row(ctx, group, tensor));
    return elements * dtype_bytes(tensor->type);
}

static bool is_contraction(Context *ctx, Stmt *nest) {
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        bool has_all_axes = true;
        EACH (axis, nest->map.axes) has_all_axes &= expr_contains(access->place, axis->var);
        if (has_all_axes) return false;
    }
    return LAST(nest->body)->store.reducer != OP_NONE && accesses.count > 2 && nest->map.axes.count > 2;
}

/* Long rows gain nothing from each other's company but in a contraction. */
static bool rows_are_best_apart(Context *ctx, const RowGroup *group, double row_bytes) {
    if (has_loops(group)) return false; /* its vectors may run across them */
    EACH (member, group->members) {
        if (is_contraction(ctx, member->nest)) return false;
        EACH (axis, member->nest->map.axes)
            if (!expr_is_const(axis->extent) && axis->var != member->rows.vars[0]) return false;
        const Expr *tiled = member->rows.vars[group->depth - 1];
        const Accesses accesses = all_accesses(ctx, member->nest);
        EACH (access, accesses)
            if (place_stride(ctx, access->place, tiled) == STRIDE_UNIT &&
                tensor_estimate(access->tensor) > LONG_ROW_BYTES && access->tensor->rank > group->depth)
                return false; /* they are columns, and lie side by side */
    }
    return row_bytes > LONG_ROW_BYTES;
}

int64_t row_group_tile_rows(Context *ctx, const RowGroup *group, const Machine *machine,
                            const Uses *everywhere) {
    const Uses *here = uses_in(ctx, group->stmts);
    Tensors tensors = {0};
    block_tensors(ctx, group->stmts, &tensors);
    double row_bytes = 1, temporary_bytes = 0;
    EACH (tensor, tensors) {
        if (!footprint_get(&group->footprint, *tensor)->aligned) continue;
        const double bytes = bytes_in_a_row(ctx, group, *tensor, confined_to(here, everywhere, *tensor));
        row_bytes += bytes;
        if ((*tensor)->role == ROLE_TEMPORARY) temporary_bytes += bytes;
    }
    int64_t rows = BASE_TILE_ROWS;
    while (rows < MAX_TILE_ROWS && 2 * (double)rows * row_bytes <= (double)machine->near_cache_bytes)
        rows *= 2;
    while (rows > 1 && (double)rows * temporary_bytes > MAX_TILE_BYTES) rows /= 2;
    if (rows_are_best_apart(ctx, group, row_bytes))
        while (rows > 1 && (double)rows * row_bytes > SECOND_CACHE_BYTES) rows /= 2;
    return rows;
}
