/* Checks where no run can end (declared in fault.h). Each gets a scalar, which takes the largest offending
 * value, and is looked at once the outermost map or loop and its neighbours are over. */
#include "plan/flow/effects.h"
#include "plan/flow/fault.h"
#include "plan/nest.h"

/* Past this many groups of checks in a block, jumps skip the rest, so that branches do not nest too deeply.
 */
enum { MAX_NESTED_GROUPS = 8 };

typedef struct {
    Function *fn;
    Context *ctx;
    const Table *clamped;
    Table set_variables;
    Block resets; /* a fault ends the run, so once is enough for the scalars of outermost maps */
} Deferral;

/* An outermost map or loop, or a map in a loop that might spin on its wrong results. */
typedef struct {
    Block resets, checks;
    bool spins, is_nested;
    const char *
        *way_out; /* the label at the end of the innermost block that no jump can leave; made on demand */
} Region;

static bool is_wall(const Stmt *stmt) {
    return stmt->kind == STMT_MAP || stmt->kind == STMT_KERNEL || stmt->kind == STMT_MASKED;
}

static void find_sequential(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_FOREIGN || stmt->kind == STMT_TIMED || stmt->kind == STMT_WHILE ||
                      stmt->kind == STMT_JUMP || stmt->kind == STMT_SET ||
                      (stmt->kind == STMT_LOOP && stmt->loop.end->loads);
}

bool defers_checks(const Stmt *stmt) {
    if (stmt->kind != STMT_LOOP) return is_wall(stmt);
    bool sequential = stmt->loop.one_thread || stmt->loop.end->loads;
    block_visit(stmt->body, find_sequential, &sequential);
    return !sequential;
}

static const Expr *new_note(Deferral *deferral, Region *region, Pos pos, const Expr *none) {
    Context *ctx = deferral->ctx;
    Tensor *stray = tensor_new(deferral->fn, "stray", ROLE_TEMPORARY, none->type, NULL, 0, pos);
    const Expr *place = expr_load(ctx, stray, NULL, 0);
    if (region->is_nested) PUSH(ctx, region->resets, stmt_create(ctx, stray));
    PUSH(ctx, region->resets, stmt_store(ctx, pos, place, OP_NONE, none));
    return place;
}

/* Taken as unsigned, the largest subscript is out of range if any is. That costs one operation for each. */
static Stmt *note_largest(Deferral *deferral, Region *region, const Stmt *stmt, const Expr *extent) {
    Context *ctx = deferral->ctx;
    const Expr *narrow = narrow_subscript(stmt->check.detail), *zero = expr_index(ctx, 0);
    const DType type = narrow ? TYPE_U32 : TYPE_U64;
    const Expr *place = new_note(deferral, region, stmt->pos, expr_number(ctx, type, 0));
    const Expr *largest = expr_cast(ctx, TYPE_INDEX, narrow ? expr_cast(ctx, narrow->type, place) : place);
    const Expr *fine =
        expr_binary(ctx, OP_AND, expr_binary(ctx, OP_LE, zero, largest),
                    expr_binary(ctx, OP_LT, largest, expr_binary(ctx, OP_MAX, extent, expr_index(ctx, 1))));
    PUSH(ctx, region->checks, stmt_check(ctx, stmt->pos, (Check){fine, largest, stmt->check.message}));
    return stmt_store(ctx, stmt->pos, place, OP_MAX,
                      expr_cast(ctx, type, narrow ? narrow : stmt->check.detail));
}

/* In a flat block the note is made in every iteration, which vectors can do; elsewhere a branch spares it. */
static Stmt *note_fault(Deferral *deferral, Region *region, const Stmt *stmt, bool flat) {
    Context *ctx = deferral->ctx;
    const Expr *extent = table_get(deferral->clamped, stmt);
    if (flat && is_made_of(ctx, extent, deferral->fn->module->sizes))
        return note_largest(deferral, region, stmt, extent);
    const Pos pos = stmt->pos;
    const Check check = stmt->check;
    const Expr *none = expr_const(ctx, TYPE_I64, scalar_lowest(TYPE_I64)),
               *place = new_note(deferral, region, pos, none);
    const Expr *least = expr_const(ctx, TYPE_I64, (Scalar){.integer = INT64_MIN + 1});
    const Expr *value = expr_binary(ctx, OP_MAX, expr_cast(ctx, TYPE_I64, check.detail), least);
    PUSH(ctx, region->checks,
         stmt_check(ctx, pos, (Check){expr_binary(ctx, OP_EQ, place, none), place, check.message}));
    if (flat) return stmt_store(ctx, pos, place, OP_MAX, expr_select(ctx, check.condition, none, value));
    return stmt_branch(ctx, STMT_IF, pos, expr_unary(ctx, OP_NOT, check.condition),
                       block_of(ctx, stmt_store(ctx, pos, place, OP_MAX, value)));
}

typedef struct {
    bool flat, must_jump;
} Layout;

static Layout layout_of(const Deferral *deferral, const Region *region, Block block) {
    Layout layout = {true, region->spins || ends_in_jump(block)};
    EACH (each, block) {
        const Stmt *stmt = *each;
        layout.must_jump |= stmt->kind == STMT_LABEL || (stmt->kind == STMT_STORE && stmt->store.fresh);
        layout.flat &= stmt->kind == STMT_CHECK
                           ? table_get(deferral->clamped, stmt) != NULL
                           : stmt->kind == STMT_LET || stmt->kind == STMT_STORE || stmt->kind == STMT_CREATE;
    }
    return layout;
}

static void defer_inside(Deferral *deferral, Region *region, Stmt *stmt);

static Region deferred_in(Deferral *deferral, Stmt *stmt, bool is_nested) {
    Region region = {.spins = effects_of_stmt(deferral->ctx, stmt).may_spin, .is_nested = is_nested};
    defer_inside(deferral, &region, stmt);
    return region;
}

/* The block with the regions that it holds dealt with, and their checks after them. */
static Block with_inner_regions(Deferral *deferral, Region *region, Block block) {
    Block out = {0};
    EACH (stmt, block) {
        Region inner = {0};
        if (region->spins && (is_wall(*stmt) || (*stmt)->kind == STMT_TIMED))
            inner = deferred_in(deferral, *stmt, true);
        else
            defer_inside(deferral, region, *stmt);
        block_append(deferral->ctx, &out, inner.resets);
        PUSH(deferral->ctx, out, *stmt);
        block_append(deferral->ctx, &out, inner.checks);
    }
    return out;
}

static Stmt *jump_out(Deferral *deferral, const Region *region, Pos pos) {
    if (!*region->way_out) *region->way_out = function_fresh_name(deferral->fn, "faulted");
    return stmt_label(deferral->ctx, STMT_JUMP, pos, *region->way_out);
}

static void defer_block(Deferral *deferral, Region *region, Block *block) {
    Context *ctx = deferral->ctx;
    gather_preludes(ctx, &deferral->set_variables, block);
    const Block all = with_inner_regions(deferral, region, *block);
    const Layout layout = layout_of(deferral, region, all);
    const Expr *passed = NULL; /* the conditions that the next statement waits for */
    int groups = 0;
    *block = (Block){0};
    EACH (each, all) {
        Stmt *stmt = *each;
        const bool is_check = stmt->kind == STMT_CHECK;
        if (passed && (!is_check || stmt->check.condition->loads || stmt->check.detail->loads)) {
            PUSH(ctx, *block, stmt_branch(ctx, STMT_IF, stmt->pos, passed, (Block){0}));
            block = &LAST(*block)->body;
            passed = NULL, groups++;
        }
        PUSH(ctx, *block, is_check ? note_fault(deferral, region, stmt, layout.flat) : stmt);
        if (!is_check || table_get(deferral->clamped, stmt)) continue;
        if (layout.must_jump || groups >= MAX_NESTED_GROUPS)
            PUSH(ctx, LAST(*block)->body, jump_out(deferral, region, stmt->pos));
        else
            passed = passed ? expr_binary(ctx, OP_AND, passed, stmt->check.condition) : stmt->check.condition;
    }
}

static void defer_inside(Deferral *deferral, Region *region, Stmt *stmt) {
    const char **outer = region->way_out, *way_out = NULL;
    if (!outer || is_wall(stmt) || stmt->kind == STMT_TIMED) region->way_out = &way_out;
    if (stmt->body.count) defer_block(deferral, region, &stmt->body);
    if (stmt->kind == STMT_IF) defer_block(deferral, region, &stmt->branch.otherwise);
    if (way_out) PUSH(deferral->ctx, stmt->body, stmt_label(deferral->ctx, STMT_LABEL, stmt->pos, way_out));
    region->way_out = outer;
}

/* Wrong values do these no harm: their own subscripts are guarded. */
static bool may_run_after_fault(const Stmt *stmt) {
    if (stmt->kind == STMT_STORE || stmt->kind == STMT_COPY || stmt->kind == STMT_LIBRARY) return true;
    bool sequential = false;
    block_visit(stmt->body, find_sequential, &sequential);
    return !sequential && defers_checks(stmt);
}

static void defer_outside(Deferral *deferral, Block *block) {
    Context *ctx = deferral->ctx;
    gather_preludes(ctx, &deferral->set_variables, block);
    Block out = {0}, waiting = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (waiting.count && !may_run_after_fault(stmt)) block_append(ctx, &out, waiting), waiting.count = 0;
        if (defers_checks(stmt)) {
            const Region region = deferred_in(deferral, stmt, false);
            block_append(ctx, &deferral->resets, region.resets);
            block_append(ctx, &waiting, region.checks);
        } else {
            defer_outside(deferral, &stmt->body);
            if (stmt->kind == STMT_IF) defer_outside(deferral, &stmt->branch.otherwise);
        }
        PUSH(ctx, out, stmt);
    }
    block_append(ctx, &out, waiting);
    *block = out;
}

void defer_checks(Function *fn, const Table *clamped) {
    Context *ctx = fn->module->ctx;
    Deferral deferral = {fn, ctx, clamped, .set_variables = set_variables(ctx, fn->body)};
    defer_outside(&deferral, &fn->body);
    block_append(ctx, &deferral.resets, fn->body);
    fn->body = deferral.resets;
}
