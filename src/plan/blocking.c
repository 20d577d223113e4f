/* Choosing a nest's vector axis, panels and loop order. */
#include "plan/blocking.h"

#include "base/text.h"
#include "plan/positions.h"

enum {
    /* A panel of each row of a contraction's operands is about as long as one way of the nearest cache. */
    PANEL_BYTES = 4096,
    STRIDED_PANEL = 128, /* rows of a strided operand that are in flight together */
    STREAMED_PANEL =
        16, /* the same where it may be far larger than the caches: what a core prefetches at once */
    MAX_CHAIN = 2048, /* additions into one accumulator; longer sums go panel by panel, for accuracy */
    MIN_PANEL = 16,
    CROSSING_PANEL = 32,
};

/* Among the parts that change along the axis; the others are scalars. */
static int widest_element(Context *ctx, const Expr *expr, const Expr *var) {
    if (compares_position(ctx, expr, var)) return 1;
    int bytes = expr == var || (expr->op == OP_LOAD && expr_contains(expr, var));
    if (bytes && expr->op == OP_LOAD && !index_stride(ctx, place_offset(ctx, expr), var))
        return dtype_bytes(TYPE_I64); /* a gather has an offset for each lane */
    for (int at = 0; at < expr->count && expr->op != OP_LOAD; at++) {
        const int operand = widest_element(ctx, expr->args[at], var);
        if (operand > bytes) bytes = operand;
    }
    return bytes && expr->type != TYPE_INDEX && dtype_bytes(expr->type) > bytes ? dtype_bytes(expr->type)
                                                                                : bytes;
}

/* The variable is NULL for scalar code. */
static int element_bytes(Context *ctx, const Stmt *nest, const Expr *var) {
    int bytes = sizeof(float);
    EACH (store, nest->body) {
        const Expr *value = (*store)->store.value;
        const int inside = var ? widest_element(ctx, value, var) : 0;
        if (inside > bytes) bytes = inside;
        if (value->type != TYPE_INDEX && dtype_bytes(value->type) > bytes) bytes = dtype_bytes(value->type);
    }
    return bytes;
}

/* Each store must reduce all the reduced axes or none, so that one loop order suits them all. */
static bool can_vectorise(const Stmt *nest, const Blocking *blocking, const Expr *var) {
    EACH (store, nest->body) {
        int reduced = 0, kept = 0;
        EACH (plan, blocking->axes)
            if (plan->reduces) *(store_reduces(*store, plan->axis.var) ? &reduced : &kept) += 1;
        if (reduced && kept) return false;
        if ((*store)->store.reducer == OP_NONE && !expr_contains((*store)->store.place, var)) return false;
    }
    return true;
}

static void choose_vector_axis(const Module *module, Stmt *nest, Blocking *blocking) {
    blocking->lanes = 1;
    if (!module->machine->vector_bytes || !blocking->axes.count) return;
    double least = 0.9 * nest_work(module->ctx, nest) / axes_estimate(nest->map.axes);
    EACH (plan, blocking->axes) {
        const int lanes = module->machine->vector_bytes / element_bytes(module->ctx, nest, plan->axis.var);
        const double cost = vector_cost(module->ctx, nest, plan->axis, lanes);
        if (cost > least || !can_vectorise(nest, blocking, plan->axis.var)) continue;
        least = cost;
        blocking->vector = plan;
        blocking->lanes = lanes;
    }
}

static bool is_bf16_run(Context *ctx, const Expr *operand, const Expr *var) {
    return operand->op == OP_CAST && operand->args[0]->op == OP_LOAD && operand->args[0]->type == TYPE_BF16 &&
           place_stride(ctx, operand->args[0], var) == STRIDE_UNIT;
}

static bool is_bf16_dot(const Module *module, const Stmt *nest, const Expr *var) {
    const Stmt *store = nest->body.at[0];
    const Expr *value = store->store.value;
    return module->machine->has_bf16_dot && nest->body.count == 1 && store->store.reducer == OP_ADD &&
           store_reduces(store, var) && value->op == OP_MUL && value->type == TYPE_F32 &&
           is_bf16_run(module->ctx, value->args[0], var) && is_bf16_run(module->ctx, value->args[1], var);
}

static bool has_room_for_last_vector(const Expr *place, Axis axis, int lanes) {
    const Tensor *tensor = place->tensor;
    const int64_t limit = extent_limit(axis.extent);
    if (tensor->scope == SCOPE_GLOBAL || place->count != tensor->rank || limit == UNLIMITED) return false;
    for (int at = 0; at < place->count - 1; at++)
        if (expr_contains(place->args[at], axis.var)) return false;
    return place->args[place->count - 1] == axis.var &&
           expr_integer_or(tensor->shape[tensor->rank - 1], 0) >= (limit + lanes - 1) / lanes * lanes;
}

static bool is_padded(const Stmt *nest, Accesses accesses, const Blocking *blocking) {
    const Axis axis = blocking->vector->axis;
    if (nest->map.level != MAP_TILE || axis.var != nest->map.axes.at[0].var) return false;
    EACH (access, accesses)
        if (expr_contains(access->place, axis.var) &&
            !has_room_for_last_vector(access->place, axis, blocking->lanes))
            return false;
    return !blocking->vector->reduces;
}

/* A contraction among buffers that were cut to fit the caches. */
static bool is_packed(const Stmt *nest, Accesses accesses) {
    EACH (access, accesses)
        if (access->tensor->scope != SCOPE_LOCAL) return false;
    EACH (axis, nest->map.axes)
        if (extent_limit(axis->extent) > MAX_CHAIN) return false;
    return nest->map.axes.count == 3 && accesses.count == 3 && nest->map.level == MAP_ANY;
}

static bool is_reused_across(Accesses accesses, const Blocking *blocking, const AxisPlan *plan) {
    EACH (access, accesses)
        if (blocking->vector && expr_contains(access->place, blocking->vector->axis.var) &&
            !expr_contains(access->place, plan->axis.var))
            return true;
    return false;
}

/* A length near the wanted one that leaves no ragged last panel, if there is one; 0 if one will do. */
static int64_t panel_length(const Expr *extent, int64_t wanted, int granule) {
    const int64_t limit = (int64_t)extent_estimate(extent);
    if (limit <= wanted + wanted / 2) return 0;
    for (int multiple = 4 * granule; multiple >= granule && expr_is_const(extent); multiple /= 2)
        for (int64_t length = wanted + wanted / 2; length > wanted / 2; length--)
            if (length % multiple == 0 && limit % length == 0) return length;
    return wanted;
}

static bool is_contraction(const Blocking *blocking) {
    bool reduces = false, reuses = false;
    EACH (plan, blocking->axes) {
        reduces |= plan->reduces;
        reuses |= plan->reuses && !plan->reduces;
    }
    return reduces && reuses;
}

bool is_a_few_vectors(const Expr *extent, int lanes) {
    return !expr_is_const(extent) && extent_limit(extent) <= 4 * (int64_t)lanes;
}

typedef VEC(AxisPlan *) AxisPlans;

static void add_loops(Context *ctx, Blocking *blocking, AxisPlans plans) {
    EACH (plan, plans) PUSH(ctx, blocking->loops, (LoopPlan){*plan, false});
}

static bool loses_accuracy(const Stmt *nest) {
    EACH (store, nest->body) {
        const DType type = (*store)->store.place->type;
        if ((*store)->store.reducer == OP_ADD && dtype_is_float(type) && type != TYPE_F64) return true;
    }
    return false;
}

/* The reduced axes, with the vectors' last. As many as fit stay inside; the count of the rest is given. */
static int split_reduction(const Stmt *nest, Blocking *blocking, AxisPlans reduced, int panel) {
    if (blocking->packed) return 0;
    const bool along_vectors = !blocking->vector || blocking->vector->reduces;
    const bool streams = reduced.count && extent_limit(LAST(reduced)->axis.extent) == UNLIMITED;
    int64_t room = !along_vectors             ? (streams ? STREAMED_PANEL : STRIDED_PANEL)
                   : is_contraction(blocking) ? panel
                                              : (int64_t)MAX_CHAIN * blocking->lanes;
    int outside = reduced.count;
    if (along_vectors && !is_contraction(blocking) && !loses_accuracy(nest)) return 0;
    for (; outside > 0 && room > 0; outside--) {
        AxisPlan *plan = reduced.at[outside - 1];
        plan->panel = panel_length(plan->axis.extent, room, plan == blocking->vector ? blocking->lanes : 1);
        if (plan->panel && room < MIN_PANEL) {
            plan->panel = 0;
            break;
        }
        room = plan->panel ? 0 : room / (int64_t)extent_estimate(plan->axis.extent);
    }
    return outside;
}

/* The inner axis's operand is swept again and again, so it should be the smaller. */
static void longest_first(AxisPlans plans) {
    EACH (plan, plans) {
        if (extent_estimate((*plan)->axis.extent) <= extent_estimate(plans.at[0]->axis.extent)) continue;
        AxisPlan *shorter = plans.at[0];
        plans.at[0] = *plan;
        *plan = shorter;
    }
}

/* The rows go inside short panels of the vectors' axis, and so finish each cache line while it is near. */
static int64_t cross_rows(Context *ctx, AxisPlans *plain, AxisPlans *reusing, const AxisPlan *vector) {
    if (!plain->count) return 0;
    PUSH(ctx, *reusing, plain->at[0]);
    *plain = (AxisPlans){plain->at + 1, plain->count - 1, 0};
    return extent_limit(vector->axis.extent) > CROSSING_PANEL ? CROSSING_PANEL : 0;
}

static void order_loops(Context *ctx, Stmt *nest, Blocking *blocking, int panel) {
    AxisPlans plain = {0}, reusing = {0}, reduced = {0};
    AxisPlan *vector = blocking->vector;
    EACH (plan, blocking->axes) {
        AxisPlans *kind = plan->reduces ? &reduced : plan->reuses ? &reusing : &plain;
        if (plan != vector) PUSH(ctx, *kind, plan);
    }
    if (vector && vector->reduces) {
        PUSH(ctx, reduced, vector);
        longest_first(reusing);
    } else if (vector && is_a_few_vectors(vector->axis.extent, blocking->lanes)) {
        PUSH(ctx, blocking->loops, (LoopPlan){vector, false}); /* too short a loop to be the innermost */
    } else if (vector) {
        if (is_contraction(blocking))
            vector->panel = panel_length(vector->axis.extent, panel, blocking->lanes);
        else if (nest_transposes(ctx, nest, vector->axis.var))
            vector->panel = cross_rows(ctx, &plain, &reusing, vector);
        PUSH(ctx, reusing, vector);
    }
    const int outside = split_reduction(nest, blocking, reduced, panel);
    add_loops(ctx, blocking, plain);
    if (is_contraction(blocking)) add_loops(ctx, blocking, (AxisPlans){reduced.at, outside, 0});
    EACH (plan, blocking->axes)
        if (plan->panel && !plan->reduces) PUSH(ctx, blocking->loops, (LoopPlan){plan, true});
    if (!is_contraction(blocking)) add_loops(ctx, blocking, (AxisPlans){reduced.at, outside, 0});
    EACH (plan, reduced)
        if ((*plan)->panel) PUSH(ctx, blocking->loops, (LoopPlan){*plan, true});
    blocking->reuse_from = blocking->loops.count;
    add_loops(ctx, blocking, reusing);
    blocking->accumulate_from = blocking->loops.count;
    if (outside < reduced.count)
        add_loops(ctx, blocking, (AxisPlans){reduced.at + outside, reduced.count - outside, 0});
}

bool store_in_registers(const Blocking *blocking, const Stmt *store) {
    for (int at = blocking->accumulate_from; at < blocking->loops.count; at++)
        if (!store_reduces(store, blocking->loops.at[at].plan->axis.var)) return false;
    return blocking->accumulate_from < blocking->loops.count;
}

bool completes_at_once(Context *ctx, const Stmt *nest, const Blocking *blocking, const Stmt *store) {
    for (int at = 0; at < blocking->loops.count; at++) {
        const Expr *var = blocking->loops.at[at].plan->axis.var;
        if (at >= blocking->accumulate_from && store_in_registers(blocking, store)) break;
        if (!place_separates(ctx, store->store.place, nest->map.axes, var)) return false;
    }
    return true;
}

const Expr *panel_extent(Context *ctx, const AxisPlan *plan, const Expr *start) {
    const Expr *length = expr_index(ctx, plan->panel), *extent = plan->axis.extent;
    return expr_integer_or(extent, 1) % plan->panel
               ? expr_binary(ctx, OP_MIN, expr_sub(ctx, extent, start), length)
               : length;
}

Blocking choose_loops(const Module *module, Stmt *nest, int panel_bytes) {
    Context *ctx = module->ctx;
    Blocking blocking = {0};
    EACH (axis, nest->map.axes) {
        PUSH(ctx, blocking.axes, (AxisPlan){.axis = *axis, .unroll = 1});
        EACH (store, nest->body) LAST(blocking.axes).reduces |= store_reduces(*store, axis->var);
    }
    choose_vector_axis(module, nest, &blocking);
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (plan, blocking.axes) plan->reuses = is_reused_across(accesses, &blocking, plan);
    blocking.packed = is_contraction(&blocking) && is_packed(nest, accesses);
    if (blocking.vector) {
        blocking.padded = is_padded(nest, accesses, &blocking);
        blocking.pairs = is_bf16_dot(module, nest, blocking.vector->axis.var);
        if (blocking.pairs) blocking.lanes *= 2;
    }
    order_loops(ctx, nest, &blocking,
                panel_bytes /
                    (blocking.pairs
                         ? dtype_bytes(TYPE_BF16)
                         : element_bytes(ctx, nest, blocking.vector ? blocking.vector->axis.var : NULL)));
    return blocking;
}

Blocking choose_blocking(const Module *module, Stmt *nest) {
    Blocking blocking = choose_loops(module, nest, PANEL_BYTES);
    if (blocking.vector) choose_register_block(module, nest, &blocking);
    return blocking;
}

const char *blocking_text(Context *ctx, const Blocking *blocking) {
    Text text = {.ctx = ctx};
    if (!blocking->vector) return "scalar code";
    text_printf(&text, "vectors of %d along %s%s", blocking->lanes, blocking->vector->axis.var->name,
                blocking->pairs ? ", in bf16 dot products" : "");
    EACH (plan, blocking->axes) {
        if (plan->unroll > 1) text_printf(&text, "; %s unrolled by %d", plan->axis.var->name, plan->unroll);
        if (plan->panel)
            text_printf(&text, "; %s in panels of %lld", plan->axis.var->name, (long long)plan->panel);
    }
    return text_string(&text);
}
