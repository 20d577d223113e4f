/* Writes a nest's loops, as its blocking says. An axis gets a loop over whole blocks and, where they may not
 * come out even, one over what is left, masked if it is the axis of the vectors. Sums stay in variables
 * through the innermost loops. */
#include "base/text.h"
#include "plan/blocking.h"

/* Where the loops around the statement being made stand on one axis. */
typedef struct {
    const Expr *panel_start, *panel_length;
    const Expr *base;
    int count;
} Cursor;

typedef struct {
    const Stmt *store;
    const Expr *place;
    Exprs vars; /* one for each vector of the block along a reduced vector axis, to overlap their latency */
} Sum;

typedef struct {
    Function *fn;
    Stmt *nest;
    Blocking blocking;
    Cursor *cursors; /* by axis */
    VEC(Sum) sums;
} Emitter;

static void emit_loops(Emitter *emitter, int level, Block *out);

static Cursor *cursor_of(const Emitter *emitter, const AxisPlan *plan) {
    return &emitter->cursors[plan - emitter->blocking.axes.at];
}

static int step_of(const Emitter *emitter, const AxisPlan *plan) {
    return plan == emitter->blocking.vector ? emitter->blocking.lanes : 1;
}

static int instance_count(const Emitter *emitter) {
    int count = 1;
    EACH (plan, emitter->blocking.axes) count *= cursor_of(emitter, plan)->count;
    return count;
}

/* One iteration of the register block. The axis that is unrolled least changes fastest, so that its
 * operands stay in registers while the others pass through. */
static Rewrite instance(const Emitter *emitter, int number, int *vector_number) {
    Context *ctx = emitter->fn->module->ctx;
    Rewrite rewrite = {.ctx = ctx};
    for (int count = 1, placed = 0; placed < emitter->blocking.axes.count; count++)
        EACH (plan, emitter->blocking.axes) {
            const Cursor *cursor = cursor_of(emitter, plan);
            if (cursor->count != count) continue;
            const Expr *value =
                expr_plus(ctx, cursor->base, (int64_t)(number % count) * step_of(emitter, plan));
            table_put(ctx, &rewrite.done, plan->axis.var,
                      expr_add(ctx, value, expr_lane(ctx, step_of(emitter, plan))));
            if (plan == emitter->blocking.vector) *vector_number = plan->reduces ? number % count : 0;
            number /= count;
            placed++;
        }
    return rewrite;
}

static Sum *find_sum(Emitter *emitter, const Stmt *store, const Expr *place) {
    EACH (sum, emitter->sums)
        if (sum->store == store && sum->place == place) return sum;
    return NULL;
}

/* Lanes that may share an element must combine one after another, which only the store itself does. */
static Stmt *combining_store(const Emitter *emitter, const Stmt *store, const Expr *place,
                             const Expr *value) {
    const Module *module = emitter->fn->module;
    const Op reducer = store->store.reducer;
    if (reducer == OP_NONE || store->store.fresh)
        return stmt_store(module->ctx, store->pos, place, OP_NONE, value);
    const Expr *stride = place->lanes > 1 ? place_lane_stride(module->ctx, place) : NULL;
    if (place->lanes > 1 && (!stride || !expr_integer_or(stride, 0)))
        return stmt_store(module->ctx, store->pos, place, reducer, value);
    return stmt_store(module->ctx, store->pos, place, OP_NONE, accumulated(module, reducer, place, value));
}

static const Expr *added_to_sum(const Emitter *emitter, const Stmt *store, const Expr *var,
                                const Expr *value) {
    if (!emitter->blocking.pairs) return accumulated(emitter->fn->module, store->store.reducer, var, value);
    const Expr *operands[] = {value->args[0]->args[0], value->args[1]->args[0], var};
    return expr_op(emitter->fn->module->ctx, OP_DOT_PAIRS, operands);
}

static Stmt *store_instance(Emitter *emitter, const Stmt *store, Rewrite *at, int vector_number) {
    const Expr *place = expr_rewrite(at, store->store.place), *value = expr_rewrite(at, store->store.value);
    const Sum *sum = find_sum(emitter, store, place);
    if (!sum) return combining_store(emitter, store, place, value);
    const Expr *var = sum->vars.at[vector_number];
    return stmt_assign(at->ctx, STMT_SET, store->pos, var, added_to_sum(emitter, store, var, value));
}

static void emit_block(Emitter *emitter, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    const Block stores = emitter->nest->body;
    const int instances = instance_count(emitter);
    Stmt **block = NEW_ARRAY(ctx, Stmt *, instances * stores.count);
    for (int number = 0; number < instances; number++) {
        int vector_number = 0;
        Rewrite at = instance(emitter, number, &vector_number);
        for (int store = 0; store < stores.count; store++) {
            const int position =
                emitter->blocking.whole_lines ? store * instances + number : number * stores.count + store;
            block[position] = store_instance(emitter, stores.at[store], &at, vector_number);
        }
    }
    block_append(ctx, out, (Block){block, instances * stores.count, 0});
}

static void declare_sum(Emitter *emitter, const Stmt *store, const Expr *place, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    const Blocking *blocking = &emitter->blocking;
    const Expr *identity = expr_const(ctx, place->type, op_identity(store->store.reducer, place->type));
    const char *hint = format(ctx, "%s_acc", place->tensor->name);
    Sum sum = {.store = store, .place = place};
    for (int copy = blocking->vector && blocking->vector->reduces ? blocking->vector->unroll : 1; copy > 0;
         copy--) {
        PUSH(ctx, sum.vars,
             function_fresh_var(emitter->fn, hint, place->type, blocking->lanes >> blocking->pairs));
        PUSH(ctx, *out, stmt_assign(ctx, STMT_LET, store->pos, LAST(sum.vars), identity));
    }
    PUSH(ctx, emitter->sums, sum);
}

static const Expr *combined(Context *ctx, Op reducer, const Expr *const *vars, int count) {
    if (count == 1) return vars[0];
    return expr_binary(ctx, reducer, combined(ctx, reducer, vars, count / 2),
                       combined(ctx, reducer, vars + count / 2, count - count / 2));
}

static void emit_with_sums(Emitter *emitter, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    for (int number = 0; number < instance_count(emitter); number++) {
        Rewrite at = instance(emitter, number, &(int){0});
        EACH (store, emitter->nest->body) {
            if (!store_in_registers(&emitter->blocking, *store)) continue;
            const Expr *place = expr_rewrite(&at, (*store)->store.place);
            if (!find_sum(emitter, *store, place)) declare_sum(emitter, *store, place, out);
        }
    }
    emit_loops(emitter, emitter->blocking.accumulate_from, out);
    EACH (sum, emitter->sums) {
        const Op reducer = sum->store->store.reducer;
        const Expr *total = combined(ctx, reducer, sum->vars.at, sum->vars.count);
        if (sum->place->lanes == 1) total = expr_unary(ctx, op_across_lanes(reducer), total);
        PUSH(ctx, *out, combining_store(emitter, sum->store, sum->place, total));
    }
    emitter->sums.count = 0;
}

static void emit_level(Emitter *emitter, int level, Block *out) {
    if (level == emitter->blocking.accumulate_from)
        emit_with_sums(emitter, out);
    else
        emit_loops(emitter, level, out);
}

/* A loop from `begin` to `end` of the axis, or of its panel, with blocks of `count` iterations or vectors. */
static void emit_range(Emitter *emitter, int level, const Expr *begin, const Expr *end, int count,
                       bool masked, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    const AxisPlan *plan = emitter->blocking.loops.at[level].plan;
    const Pos pos = emitter->nest->pos;
    const int step = count * step_of(emitter, plan);
    const int64_t length = expr_integer_or(expr_sub(ctx, end, begin), INT64_MAX);
    const Expr *position = length > 0 && length <= step ? begin : plan->axis.var;
    Cursor *cursor = cursor_of(emitter, plan), outside = *cursor;
    cursor->base = expr_add(ctx, cursor->panel_start, position);
    cursor->count = count;
    Block body = {0};
    emit_level(emitter, level + 1, &body);
    *cursor = outside;
    if (masked) {
        Stmt *mask = stmt_new(ctx, STMT_MASKED, pos);
        mask->masked.active = expr_sub(ctx, end, position);
        mask->body = body;
        body = block_of(ctx, mask);
    }
    if (position == begin)
        block_append(ctx, out, body);
    else
        PUSH(ctx, *out, stmt_loop(ctx, pos, position, begin, end, step, body));
}

static void emit_axis(Emitter *emitter, int level, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    const AxisPlan *plan = emitter->blocking.loops.at[level].plan;
    const Expr *length = cursor_of(emitter, plan)->panel_length, *zero = expr_index(ctx, 0);
    const int lanes = step_of(emitter, plan);
    const int64_t step = (int64_t)plan->unroll * lanes;
    if (step == 1 || (lanes > 1 && emitter->blocking.padded)) {
        emit_range(emitter, level, zero, length, 1, false, out);
        return;
    }
    const bool all_masked = lanes > 1 && is_a_few_vectors(length, lanes);
    const Expr *whole =
        all_masked ? zero
                   : expr_times(ctx, expr_binary(ctx, OP_FLOORDIV, length, expr_index(ctx, step)), step);
    if (whole != zero) emit_range(emitter, level, zero, whole, plan->unroll, false, out);
    if (whole == length && whole != zero) return;
    const int64_t left = expr_integer_or(expr_sub(ctx, length, whole), 0) / lanes;
    const Expr *rest = expr_plus(ctx, whole, left * lanes);
    if (left > 0) emit_range(emitter, level, whole, rest, (int)left, false, out);
    if (left <= 0 || rest != length) emit_range(emitter, level, rest, length, 1, lanes > 1, out);
}

static void emit_panels(Emitter *emitter, int level, Block *out) {
    Context *ctx = emitter->fn->module->ctx;
    const AxisPlan *plan = emitter->blocking.loops.at[level].plan;
    const Expr *start =
        function_fresh_var(emitter->fn, format(ctx, "%s_panel", plan->axis.var->name), TYPE_INDEX, 1);
    Cursor *cursor = cursor_of(emitter, plan);
    cursor->panel_start = start;
    cursor->panel_length = panel_extent(ctx, plan, start);
    Block body = {0};
    emit_level(emitter, level + 1, &body);
    PUSH(ctx, *out,
         stmt_loop(ctx, emitter->nest->pos, start, expr_index(ctx, 0), plan->axis.extent, plan->panel, body));
}

static void emit_loops(Emitter *emitter, int level, Block *out) {
    if (level == emitter->blocking.loops.count)
        emit_block(emitter, out);
    else if (emitter->blocking.loops.at[level].over_panels)
        emit_panels(emitter, level, out);
    else
        emit_axis(emitter, level, out);
}

void write_nest_loops(Function *fn, Stmt *nest, Blocking blocking, Block *out) {
    Context *ctx = fn->module->ctx;
    Emitter emitter = {.fn = fn, .nest = nest, .blocking = blocking};
    emitter.cursors = NEW_ARRAY(ctx, Cursor, nest->map.axes.count);
    EACH (plan, emitter.blocking.axes)
        *cursor_of(&emitter, plan) = (Cursor){expr_index(ctx, 0), plan->axis.extent, expr_index(ctx, 0), 1};
    emit_level(&emitter, 0, out);
}
