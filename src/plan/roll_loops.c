/* roll-loops: makes a loop again of steps that a tracer has written out, as from a Python loop,
 * whose code would keep the C compiler busy and overflow a kernel. The temporaries that one nest
 * of the period defines become the slots of one buffer, where this loop and later ones can find them. */
#include "plan/nest.h"
#include "plan/normal/labels.h"
#include "plan/passes.h"

enum { MAX_PERIOD = 48, LEAST_ITERATIONS = 3, LEAST_SAVED_NESTS = 16, MAX_VALUE_SIZE = 1000 };

/* Where a temporary has gone. The buffer has `depth` slots, which its members take in turn. */
typedef struct {
    Tensor *buffer;
    int number, depth;
} Slot;

typedef struct {
    Function *fn;
    Context *ctx;
    Block block;
    Tensors *operands; /* of each nest that may be rolled, its result first; else none */
    Table last_uses;   /* positions in the block */
    Table slots;
} Roller;

typedef struct {
    int start, period, count;
} Run;

/* Work along a long axis gains more from being merged with its neighbours, and a sum over the rows cannot
 * stand in a kernel's loop. */
static bool may_roll(const Stmt *nest, const Uses *uses, const Table *used_whole) {
    if (!is_nest(nest) || nest->body.count != 1 || nest->map.level != MAP_ANY) return false;
    const Stmt *store = nest->body.at[0];
    const Tensor *result = nest_result(nest);
    EACH (axis, nest->map.axes)
        if (extent_is_long(axis->extent) && store_reduces(store, axis->var)) return false;
    return result->role == ROLE_TEMPORARY && !result->created && result->rank &&
           result->rank < MAX_RANK - 1 && extent_limit(result->shape[result->rank - 1]) <= 16 &&
           use_of(uses, result).writes == 1 && (store->store.reducer == OP_NONE || store->store.fresh) &&
           !table_get(used_whole, result) && store->store.value->size <= MAX_VALUE_SIZE;
}

static void survey(Roller *roller) {
    Context *ctx = roller->ctx;
    Table used_whole = {0};
    for (int at = 0; at < roller->block.count; at++) {
        const Accesses accesses = all_accesses(ctx, roller->block.at[at]);
        EACH (access, accesses) {
            *RECORD(ctx, &roller->last_uses, access->tensor, int) = at;
            if (!access->place || access->place->count != access->tensor->rank)
                table_add(ctx, &used_whole, access->tensor);
        }
    }
    roller->operands = NEW_ARRAY(ctx, Tensors, roller->block.count);
    for (int at = 0; at < roller->block.count; at++) {
        Stmt *nest = roller->block.at[at];
        if (!may_roll(nest, analysis_result(roller->fn, ANALYSIS_USES), &used_whole)) continue;
        PUSH(ctx, roller->operands[at], nest_result(nest));
        block_tensors(ctx, nest->body, &roller->operands[at]);
    }
}

/* ---- Finding repeats ---- */

static const Expr *renamed_place(Context *ctx, const Expr *expr, void *renamed) {
    return expr->op == OP_LOAD ? expr_load(ctx, table_get(renamed, expr->tensor), expr->args, expr->count)
                               : expr;
}

/* Whether two nests differ only in the names of their axes and tensors. */
static bool are_alike(const Roller *roller, int first, int second) {
    Context *ctx = roller->ctx;
    const Tensors from = roller->operands[first], to = roller->operands[second];
    if (!from.count || from.count != to.count) return false;
    const Stmt *a = roller->block.at[first], *b = roller->block.at[second];
    const Stmt *model = a->body.at[0], *store = b->body.at[0];
    if (a->map.axes.count != b->map.axes.count || a->map.executor != b->map.executor ||
        model->store.reducer != store->store.reducer || model->store.value->size != store->store.value->size)
        return false;
    Table renamed = {0};
    Rewrite rewrite = {.ctx = ctx, .rule = renamed_place, .data = &renamed};
    for (int at = 0; at < from.count; at++) {
        if (from.at[at]->type != to.at[at]->type || !tensor_same_shape(from.at[at], to.at[at])) return false;
        table_put(ctx, &renamed, from.at[at], to.at[at]);
    }
    for (int at = 0; at < a->map.axes.count; at++) {
        if (a->map.axes.at[at].extent != b->map.axes.at[at].extent) return false;
        table_put(ctx, &rewrite.done, a->map.axes.at[at].var, b->map.axes.at[at].var);
    }
    return expr_rewrite(&rewrite, model->store.place) == store->store.place &&
           expr_rewrite(&rewrite, model->store.value) == store->store.value;
}

static int saved_nests(Run run) {
    return run.count < LEAST_ITERATIONS ? 0 : (run.count - 1) * run.period;
}

static Run best_run_at(const Roller *roller, int start) {
    Run best = {0};
    for (int period = 1; period <= MAX_PERIOD; period++) {
        if (saved_nests(best) >= LEAST_SAVED_NESTS && period % best.period == 0) continue;
        int length = 0;
        while (start + length + period < roller->block.count &&
               are_alike(roller, start + length, start + length + period))
            length++;
        const Run run = {start, period, length / period + 1};
        if (saved_nests(run) > saved_nests(best)) best = run;
    }
    return best;
}

/* ---- Slots ---- */

static int position(Run run, int iteration, int nest) {
    return run.start + iteration * run.period + nest;
}

static bool slots_suffice(Roller *roller, Run run, int nest, int depth) {
    for (int iteration = 0; iteration + depth < run.count; iteration++) {
        const Tensor *result = roller->operands[position(run, iteration, nest)].at[0];
        if (*RECORD(roller->ctx, &roller->last_uses, result, int) >= position(run, iteration + depth, nest))
            return false;
    }
    return true;
}

static void assign_slots(Roller *roller, Run run, int nest) {
    int depth = 1;
    while (!slots_suffice(roller, run, nest, depth)) depth = depth < 2 ? 2 : run.count;
    const Tensor *model = roller->operands[position(run, 0, nest)].at[0];
    const Expr *shape[MAX_RANK] = {expr_index(roller->ctx, depth)};
    for (int at = 0; at < model->rank; at++) shape[at + (depth > 1)] = model->shape[at];
    Tensor *buffer = tensor_new(roller->fn, model->name, ROLE_TEMPORARY, model->type, shape,
                                model->rank + (depth > 1), model->pos);
    for (int iteration = 0; iteration < run.count; iteration++)
        *RECORD(roller->ctx, &roller->slots, roller->operands[position(run, iteration, nest)].at[0], Slot) =
            (Slot){buffer, iteration, depth};
}

static void forget_slots(Roller *roller, Run run) {
    for (int at = run.start; at < position(run, run.count, 0); at++)
        *RECORD(roller->ctx, &roller->slots, roller->operands[at].at[0], Slot) = (Slot){0};
}

static Slot slot_of(const Roller *roller, const Tensor *tensor) {
    const Slot *slot = table_get(&roller->slots, tensor);
    return slot ? *slot : (Slot){0};
}

enum { NO_STEP = INT32_MAX };

/* How far an operand moves from the nest at that position to the one a period later. */
static int operand_step(const Roller *roller, int at, int period, int operand) {
    const Tensor *now = roller->operands[at].at[operand], *next = roller->operands[at + period].at[operand];
    const Slot from = slot_of(roller, now), to = slot_of(roller, next);
    return now == next ? 0 : from.buffer && from.buffer == to.buffer ? to.number - from.number : NO_STEP;
}

/* Whether all operands go from the last iteration to the next as they do from the first. */
static bool can_grow(const Roller *roller, Run loop) {
    for (int nest = 0; nest < loop.period; nest++)
        for (int operand = 0; operand < roller->operands[loop.start + nest].count; operand++) {
            const int step = operand_step(roller, position(loop, loop.count - 1, nest), loop.period, operand);
            if (step == NO_STEP || step != operand_step(roller, loop.start + nest, loop.period, operand))
                return false;
        }
    return true;
}

/* The first and last iterations may read other tensors, and then stay outside. */
static Run longest_loop_in(const Roller *roller, Run run) {
    Run best = {0};
    for (int first = 0; first < run.count;) {
        Run loop = {position(run, first, 0), run.period, 1};
        while (first + loop.count < run.count && can_grow(roller, loop)) loop.count++;
        if (loop.count > best.count) best = loop;
        first += loop.count > 1 ? loop.count - 1 : 1;
    }
    return best;
}

/* ---- Rewriting ---- */

typedef struct {
    const Roller *roller;
    Table advances; /* of the operands that move with a loop's counter */
} Placing;

static const Expr *place_in_slot(Context *ctx, const Expr *expr, void *data) {
    const Placing *placing = data;
    const Slot slot = expr->op == OP_LOAD ? slot_of(placing->roller, expr->tensor) : (Slot){0};
    if (!slot.buffer) return expr;
    const Expr *advance = table_get(&placing->advances, expr->tensor), *subscripts[MAX_RANK];
    subscripts[0] = expr_plus(ctx, advance ? advance : expr_index(ctx, 0), slot.number);
    if (slot.depth == 2) subscripts[0] = expr_binary(ctx, OP_MOD, subscripts[0], expr_index(ctx, 2));
    for (int at = 0; at < expr->count; at++) subscripts[at + (slot.depth > 1)] = expr->args[at];
    return expr_load(ctx, slot.buffer, subscripts, slot.buffer->rank);
}

static Stmt *make_loop(const Roller *roller, Run loop) {
    Context *ctx = roller->ctx;
    const Expr *counter = function_fresh_var(roller->fn, "step", TYPE_INDEX, 1);
    Block body = {0};
    for (int at = loop.start; at < loop.start + loop.period; at++) {
        Placing placing = {roller, {0}};
        for (int operand = 0; operand < roller->operands[at].count; operand++)
            table_put(ctx, &placing.advances, roller->operands[at].at[operand],
                      expr_times(ctx, counter, operand_step(roller, at, loop.period, operand)));
        PUSH(ctx, body, roller->block.at[at]);
        block_rewrite(LAST(body)->body, &(Rewrite){.ctx = ctx, .rule = place_in_slot, .data = &placing});
    }
    remark(roller->fn, TOPIC_FUSED, NULL, nest_result(roller->block.at[loop.start + loop.period - 1]),
           "%d steps that repeat are one loop", loop.count);
    return stmt_loop(ctx, roller->block.at[loop.start]->pos, counter, expr_index(ctx, 0),
                     expr_index(ctx, loop.count), 1, body);
}

/* Appends the run's statements, as a loop where that pays. */
static void roll(Roller *roller, Run run, Block *out) {
    for (int nest = 0; nest < run.period; nest++) assign_slots(roller, run, nest);
    Run loop = longest_loop_in(roller, run);
    if (!saved_nests(loop)) forget_slots(roller, run), loop.count = 0;
    for (int at = run.start; at < position(run, run.count, 0); at++) {
        if (loop.count && at == loop.start)
            PUSH(roller->ctx, *out, make_loop(roller, loop));
        else if (at < loop.start || at >= position(loop, loop.count, 0))
            PUSH(roller->ctx, *out, roller->block.at[at]);
    }
}

static void roll_loops(Function *fn) {
    Roller roller = {.fn = fn, .ctx = fn->module->ctx, .block = fn->body};
    if (fn->body.count <= LEAST_SAVED_NESTS || block_has_label(fn->body)) return;
    survey(&roller);
    fn->body = (Block){0};
    for (int at = 0; at < roller.block.count;) {
        const Run run = best_run_at(&roller, at);
        if (saved_nests(run) < LEAST_SAVED_NESTS) {
            PUSH(roller.ctx, fn->body, roller.block.at[at++]);
            continue;
        }
        roll(&roller, run, &fn->body);
        at = position(run, run.count, 0);
    }
    block_rewrite(fn->body,
                  &(Rewrite){.ctx = roller.ctx, .rule = place_in_slot, .data = &(Placing){&roller, {0}}});
}

const Pass pass_roll_loops = {.name = "roll-loops",
                              .summary = "make loops of short steps that are written out many times",
                              .level = LEVEL_PLAN,
                              .needs = ANALYSIS_BIT(ANALYSIS_USES),
                              .spoils = ALL_ANALYSES,
                              .on_function = roll_loops};
