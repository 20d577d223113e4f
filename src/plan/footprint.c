/* Alignment of accesses with shared axes, and narrowing of the buffers that stay inside a group. */
#include "plan/footprint.h"

/* What the subscript adds to the variable, if that is the same throughout the nest. */
static const Expr *offset_from(Context *ctx, const Stmt *nest, const Expr *subscript, const Expr *var) {
    if (subscript->loads || !expr_contains(subscript, var)) return NULL;
    const Expr *offset = expr_sub(ctx, subscript, var);
    EACH (axis, nest->map.axes)
        if (expr_contains(offset, axis->var)) return NULL;
    return offset;
}

Alignment alignment_of(Context *ctx, const Stmt *nest, SharedAxes shared, const Expr *place) {
    Alignment alignment = {.aligned = place->count == place->tensor->rank};
    for (int axis = 0; axis < shared.count; axis++) {
        for (int at = 0; at < place->count && !alignment.offset[axis]; at++) {
            alignment.subscript[axis] = at;
            alignment.offset[axis] = offset_from(ctx, nest, place->args[at], shared.vars[axis]);
        }
        alignment.aligned &= alignment.offset[axis] != NULL;
    }
    return alignment;
}

static bool agree(const Alignment *a, const Alignment *b) {
    for (int axis = 0; axis < MAX_SHARED_AXES; axis++)
        if (a->subscript[axis] != b->subscript[axis] || a->offset[axis] != b->offset[axis]) return false;
    return a->aligned && b->aligned;
}

const Alignment *footprint_get(const Footprint *footprint, const Tensor *tensor) {
    const Alignment *alignment = table_get(&footprint->alignments, tensor);
    return alignment || !footprint->base ? alignment : footprint_get(footprint->base, tensor);
}

const Tensor *footprint_conflict(Context *ctx, const Footprint *footprint, Stmt *nest, SharedAxes shared) {
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const Alignment *known = footprint_get(footprint, access->tensor);
        if (!known || (!known->written && !access->writes)) continue;
        const Alignment own = alignment_of(ctx, nest, shared, access->place);
        if (!agree(known, &own)) return access->tensor;
    }
    return NULL;
}

void footprint_add(Context *ctx, Footprint *footprint, Stmt *nest, SharedAxes shared) {
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses) {
        const Alignment *known = footprint_get(footprint, access->tensor);
        Alignment merged = alignment_of(ctx, nest, shared, access->place);
        merged.aligned &= !known || agree(known, &merged);
        merged.written = access->writes || (known && known->written);
        *RECORD(ctx, &footprint->alignments, access->tensor, Alignment) = merged;
    }
}

/* Applies the narrowing to a list with one entry for each subscript, and gives its new length. */
static int narrow_list(const Narrowing *narrowing, const Alignment *alignment, const Expr *const *list,
                       int count, const Expr *kept, const Expr **out) {
    int length = 0;
    if (kept) out[length++] = kept;
    for (int at = 0; at < count; at++) {
        bool shared = false;
        for (int axis = 0; axis < narrowing->depth; axis++) shared |= alignment->subscript[axis] == at;
        if (!shared) out[length++] = list[at];
    }
    return length;
}

static bool fills_a_row(Context *ctx, Stmt *nest, const Expr *place, const Alignment *alignment, int depth) {
    const Narrowing to_row = {.depth = depth};
    Tensor *row = NEW(ctx, Tensor);
    *row = *place->tensor;
    row->rank = narrow_list(&to_row, alignment, place->tensor->shape, place->count, NULL, row->shape);
    const Expr *subscripts[MAX_RANK];
    narrow_list(&to_row, alignment, place->args, place->count, NULL, subscripts);
    return place_covers_tensor(ctx, expr_load(ctx, row, subscripts, row->rank), nest->map.axes);
}

bool rows_start_afresh(Context *ctx, Block stmts, const Tensor *tensor, const Alignment *alignment,
                       int depth) {
    EACH (stmt, stmts) {
        const Use use = use_of(uses_in(ctx, block_of(ctx, *stmt)), tensor);
        if (!use.reads && !use.writes) continue;
        if (!is_nest(*stmt)) /* a loop, which may not run at all */
            return confined_to(uses_in(ctx, (*stmt)->body), uses_in(ctx, stmts), tensor) &&
                   rows_start_afresh(ctx, (*stmt)->body, tensor, alignment, depth);
        EACH (each, (*stmt)->body) {
            const Stmt *store = *each;
            if (expr_reads(store->store.value, tensor)) return false;
            if (store->store.place->tensor != tensor) continue;
            return (store->store.reducer == OP_NONE || store->store.fresh) &&
                   fills_a_row(ctx, *stmt, store->store.place, alignment, depth);
        }
        return false;
    }
    return false;
}

void narrow_tensor(Context *ctx, Narrowing *narrowing, Tensor *tensor, const Alignment *alignment,
                   Scope scope) {
    const Tensor whole = *tensor;
    const Expr *extent = narrowing->kept ? narrowing->kept->extent : NULL;
    tensor->rank = narrow_list(narrowing, alignment, whole.shape, whole.rank, extent, tensor->shape);
    tensor->scope = scope;
    table_put(ctx, &narrowing->alignments, tensor, alignment);
}

static const Expr *narrow_place(Context *ctx, const Expr *expr, void *data) {
    const Narrowing *narrowing = data;
    const Alignment *alignment = expr->op == OP_LOAD ? table_get(&narrowing->alignments, expr->tensor) : NULL;
    if (!alignment) return expr;
    const Expr *subscripts[MAX_RANK], *kept = narrowing->kept ? narrowing->kept->var : NULL;
    const int count = narrow_list(narrowing, alignment, expr->args, expr->count, kept, subscripts);
    return expr_load(ctx, expr->tensor, subscripts, count);
}

void narrow_places(Context *ctx, Narrowing *narrowing, Block block) {
    block_rewrite(block, &(Rewrite){.ctx = ctx, .rule = narrow_place, .data = narrowing});
}
