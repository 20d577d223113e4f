/* lower-allocations: writes each temporary's place in the workspace into the plan. The workspace holds the
 * global pool, and after it the copies of the pool of whichever kernel is running. */
#include "base/text.h"
#include "ir/ir_text.h"
#include "plan/allocation.h"
#include "plan/passes.h"

static void explain_placement(const Function *fn, const Placement *placement) {
    static const char *const scopes[] = {[SCOPE_GLOBAL] = "global",
                                         [SCOPE_SHARED] = "shared by the stages of a tile",
                                         [SCOPE_LOCAL] = "local to one stage"};
    Context *ctx = fn->module->ctx;
    const Tensor *tensor = placement->tensor;
    Tensor shown = *tensor;
    if (tensor->rank && expr_contains(tensor->shape[0], module_threads(fn->module)))
        shown.shape[0] = expr_index_var(ctx, "parts");
    remark(fn, TOPIC_BUFFER, NULL, tensor, "%s, as %s%s", scopes[tensor->scope],
           tensor_type_text(ctx, &shown),
           placement->follows ? format(ctx, ", in the memory of '%s'", placement->follows->name) : "");
}

/* A long offset gets a name, from which the next ones count: else the code would grow as the slots squared.
 */
static const Expr **slot_offsets(Function *fn, const Pool *pool, const Expr *offset, Block *out) {
    enum { LONG_OFFSET = 64 }; /* expression nodes */
    Context *ctx = fn->module->ctx;
    const Expr **offsets = NEW_ARRAY(ctx, const Expr *, pool->slots.count);
    for (int slot = 0; slot < pool->slots.count; slot++) {
        if (offset->size > LONG_OFFSET) {
            const Expr *name = function_fresh_var(fn, "offset", TYPE_INDEX, 1);
            PUSH(ctx, *out, stmt_assign(ctx, STMT_LET, NOWHERE, name, offset));
            offset = name;
        }
        offsets[slot] = offset;
        offset = expr_add(ctx, offset, pool->slots.at[slot]);
    }
    return offsets;
}

static void allocate_pool(Function *fn, const Pool *pool, const Expr *start, Block *block) {
    Context *ctx = fn->module->ctx;
    Block out = {0};
    const Expr **offsets = slot_offsets(fn, pool, start, &out);
    EACH (placement, pool->placements) {
        PUSH(ctx, out, stmt_new(ctx, STMT_ALLOCATE, placement->tensor->pos));
        LAST(out)->allocate.tensor = placement->tensor;
        LAST(out)->allocate.offset = offsets[placement->slot];
        explain_placement(fn, placement);
    }
    block_append(ctx, &out, *block);
    *block = out;
}

static void lower_allocations(Function *fn) {
    Context *ctx = fn->module->ctx;
    if (fn->workspace) return;
    const Allocation *allocation = analysis_result(fn, ANALYSIS_ALLOCATION);
    const Pool *global = &allocation->pools.at[0];
    const Expr *most_private = expr_index(ctx, 0);
    allocate_pool(fn, global, expr_index(ctx, 0), &fn->body);
    EACH (pool, allocation->pools) {
        if (!pool->owner || !pool->placements.count) continue;
        if (!pool->copies)
            fail(ctx, STATUS_INPUT, pool->owner->pos,
                 "the sizes do not bound this map over the cores, so its buffers need hoist-allocations");
        const Expr *number = expr_index(ctx, 0);
        EACH (axis, pool->owner->map.axes)
            number = expr_add(ctx, expr_mul(ctx, number, axis->extent), axis->var);
        allocate_pool(fn, pool, expr_add(ctx, global->bytes, expr_mul(ctx, number, pool->bytes)),
                      &pool->owner->body);
        const Expr *bytes = expr_mul(ctx, pool->copies, pool->bytes);
        if (!expr_contains(most_private, bytes) || expr_is_const(bytes))
            most_private = expr_binary(ctx, OP_MAX, most_private, bytes);
    }
    fn->workspace = expr_add(ctx, global->bytes, most_private);
}

const Pass pass_lower_allocations = {.name = "lower-allocations",
                                     .summary = "give each temporary its offset in the workspace",
                                     .level = LEVEL_PLAN,
                                     .needs = ANALYSIS_BIT(ANALYSIS_ALLOCATION),
                                     .spoils = ANALYSIS_BIT(ANALYSIS_METADATA),
                                     .on_function = lower_allocations};
