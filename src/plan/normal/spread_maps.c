/* spread-maps: a map that is no nest becomes a kernel whose parts take chunks of its iterations:
 *
 *     kernel { map part on cores { map round { loop over the chunk round * parts + part { the body } } } }
 *
 * Uneven work takes many rounds, so that each part gets some of every kind. The number of parts follows from
 * the work at run time. A map that is not spread becomes loops, and those in it get their turn. */
#include "base/text.h"
#include "plan/normal/normal.h"
#include "plan/normal/partials.h"
#include "plan/normal/work.h"
#include "plan/passes.h"
#include "plan/rows.h"

enum { UNEVEN_ROUNDS = 32, FEW_ITERATIONS = 8, ENOUGH_ITERATIONS = 256 };

typedef struct {
    Function *fn;
    Context *ctx;
    int kernels;
} Spreader;

/* A map, and how it is to be spread. */
typedef struct {
    Stmt *map;
    Axes axes; /* the leading ones, which are dealt out */
    const Expr *iterations;
    Work work;
    Meetings partials;
    bool asked;
} Spread;

static void spread_block(Spreader *spreader, Block *block, const Range *around, bool repeated);

static const Expr *bind(Spreader *spreader, Pos pos, const char *hint, const Expr *value, Block *out) {
    if (!value->count) return value;
    const Expr *var = function_fresh_var(spreader->fn, hint, TYPE_INDEX, 1);
    PUSH(spreader->ctx, *out, stmt_assign(spreader->ctx, STMT_LET, pos, var, value));
    return var;
}

static Block as_loops(Context *ctx, const Stmt *map, int from) {
    Block body = map->body;
    for (int at = map->map.axes.count - 1; at >= from; at--) {
        const Axis axis = map->map.axes.at[at];
        body = block_of(ctx, stmt_loop(ctx, map->pos, axis.var, expr_index(ctx, 0), axis.extent, 1, body));
        body.at[0]->loop.one_thread = map->map.executor == ON_ONE_THREAD;
    }
    return body;
}

static void find_request(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_MAP && stmt->map.executor >= ON_THREADS;
}

/* An extent that is known only at run time may be 1, so all but the last are dealt out together. */
static Axes leading_axes(Axes axes) {
    Axes leading = {axes.at, 1, 0};
    for (double known = 1; leading.count < axes.count; leading.count++) {
        const Expr *extent = LAST(leading).extent;
        known *= (double)expr_integer_or(extent, 1);
        if (known >= ENOUGH_ITERATIONS || (!expr_is_const(extent) && leading.count == axes.count - 1)) break;
    }
    return leading;
}

static Spread spread_of(Context *ctx, Stmt *map) {
    Spread spread = {map, leading_axes(map->map.axes), expr_index(ctx, 1), .work = work_of(ctx, map)};
    EACH (axis, spread.axes) {
        const bool is_count = index_not_negative(ctx, axis->extent, (Axes){0});
        spread.iterations =
            expr_mul(ctx, spread.iterations,
                     is_count ? axis->extent : expr_binary(ctx, OP_MAX, axis->extent, expr_index(ctx, 0)));
    }
    block_visit((Block){&map, 1, 0}, find_request, &spread.asked);
    return spread;
}

static bool is_little_work(const Spread *spread) {
    const Expr *work = spread->work.instructions;
    return !spread->asked && expr_is_const(work) && work->value.real < 2 * WORK_PER_WORKER;
}

static const char *why_not_spread(Spreader *spreader, Spread *spread, const Range *around, bool repeated) {
    const Stmt *map = spread->map;
    const uint32_t kinds = kinds_in(map->body);
    if (map->map.executor == ON_ONE_THREAD) return "it was asked to";
    if (kinds & KIND(STMT_TIMED)) return "it has a timer in it";
    if (is_little_work(spread)) return "it is little work";
    if (map->map.executor == ON_ANY && (kinds & KIND(STMT_MAP)) &&
        expr_integer_or(spread->iterations, FEW_ITERATIONS) < FEW_ITERATIONS)
        return "it has few iterations, and maps inside";
    const Range *dealt =
        ranges_inside(spreader->ctx, &(Stmt){.kind = STMT_MAP, .map.axes = spread->axes}, around);
    return find_partials(spreader->fn->module, map, dealt, around, repeated, &spread->partials);
}

/* Each part must have enough to do, beyond resetting and merging its partial results. */
static const Expr *count_parts(Spreader *spreader, const Spread *spread, Block *out) {
    Context *ctx = spreader->ctx;
    const Expr *least = expr_number(ctx, TYPE_F64, WORK_PER_WORKER), *parts = spread->iterations;
    EACH (partial, spread->partials)
        if (!partial->element)
            least = expr_add(
                ctx, least,
                expr_cast(ctx, TYPE_F64, expr_times(ctx, tensor_elements(ctx, partial->traffic.tensor), 4)));
    if (!spread->asked)
        parts = expr_binary(
            ctx, OP_MIN, parts,
            expr_cast(ctx, TYPE_INDEX, expr_binary(ctx, OP_DIV, spread->work.instructions, least)));
    parts =
        bind(spreader, spread->map->pos, "workers", expr_binary(ctx, OP_MAX, parts, expr_index(ctx, 1)), out);
    return expr_binary(ctx, OP_MIN, parts, module_threads(spreader->fn->module));
}

/* The map's body, with its leading axes taken from the number of an iteration. */
static Block one_iteration(Spreader *spreader, const Spread *spread, const Expr *number) {
    Context *ctx = spreader->ctx;
    const Block rest = as_loops(ctx, spread->map, spread->axes.count);
    if (spread->axes.count == 1) return rest;
    Block body = {0};
    Rewrite digits = {.ctx = ctx};
    for (int at = spread->axes.count - 1; at >= 0; at--) {
        const Axis axis = spread->axes.at[at];
        const Expr *digit = at ? expr_binary(ctx, OP_MOD, number, axis.extent) : number;
        table_put(ctx, &digits.done, axis.var,
                  bind(spreader, spread->map->pos, axis.var->name, digit, &body));
        number = expr_binary(ctx, OP_FLOORDIV, number, axis.extent);
    }
    block_rewrite(rest, &digits);
    block_append(ctx, &body, rest);
    return body;
}

static Stmt *share_of_part(Spreader *spreader, const Spread *spread, Axis part, Block *part_body) {
    Context *ctx = spreader->ctx;
    Function *fn = spreader->fn;
    const Pos pos = spread->map->pos;
    const Expr *parts = bind(spreader, pos, "parts", part.extent, part_body), *one = expr_index(ctx, 1);
    const Expr *rounds =
        spread->work.uneven
            ? expr_binary(ctx, OP_MIN,
                          expr_plus(ctx, expr_times(ctx, parts, UNEVEN_ROUNDS), 1 - UNEVEN_ROUNDS),
                          expr_index(ctx, UNEVEN_ROUNDS))
            : one;
    Axis round = {function_fresh_var(fn, "round", TYPE_INDEX, 1),
                  bind(spreader, pos, "rounds", rounds, part_body)};
    const Expr *chunk =
        bind(spreader, pos, "chunk",
             expr_ceil_div(ctx, spread->iterations, expr_mul(ctx, parts, round.extent)), part_body);
    Block body = {0};
    const Expr *first =
        bind(spreader, pos, "first",
             expr_mul(ctx, expr_add(ctx, expr_mul(ctx, round.var, parts), part.var), chunk), &body);
    const Expr *last = bind(spreader, pos, "last",
                            expr_binary(ctx, OP_MIN, expr_add(ctx, first, chunk), spread->iterations), &body);
    const Expr *counter =
        spread->axes.count == 1 ? spread->axes.at[0].var : function_fresh_var(fn, "iteration", TYPE_INDEX, 1);
    PUSH(ctx, body, stmt_loop(ctx, pos, counter, first, last, 1, one_iteration(spreader, spread, counter)));
    return stmt_map(ctx, pos, (Axes){&round, 1, 0}, body);
}

static void explain(const Spreader *spreader, const Spread *spread, const char *kernel) {
    remark(spreader->fn, TOPIC_SCHEDULE, kernel, NULL, "the map over %s has a worker for each thread%s%s",
           spread->axes.at[0].var->name, spread->asked ? ", as asked" : ", if there is enough to do",
           spread->work.uneven ? "; they take chunks in turn, since the work is uneven" : "");
    EACH (partial, spread->partials)
        remark(spreader->fn, TOPIC_SCHEDULE, kernel, partial->traffic.tensor,
               "reduced in parts, which are merged in a fixed order");
}

static Stmt *kernel_of(Spreader *spreader, Pos pos, Block body) {
    Function *fn = spreader->fn;
    Stmt *kernel = stmt_new(spreader->ctx, STMT_KERNEL, pos);
    kernel->kernel.name =
        function_fresh_name(fn, format(spreader->ctx, "%s_map_%d", fn->name, ++spreader->kernels));
    kernel->body = body;
    return kernel;
}

static void append_kernel(Spreader *spreader, const Spread *spread, Block *out) {
    Context *ctx = spreader->ctx;
    Function *fn = spreader->fn;
    const Pos pos = spread->map->pos;
    Frame frame = {
        .part = {function_fresh_var(fn, "part", TYPE_INDEX, 1), count_parts(spreader, spread, out)}};
    EACH (partial, spread->partials) use_partial(fn, *partial, &frame);
    Block body = frame.part_start;
    PUSH(ctx, body, share_of_part(spreader, spread, frame.part, &body));
    block_append(ctx, &body, frame.part_end);
    Stmt *kernel =
        kernel_of(spreader, pos, block_of(ctx, stmt_map(ctx, pos, (Axes){&frame.part, 1, 0}, body)));
    kernel->body.at[0]->map.level = MAP_CORES;
    block_append(ctx, out, frame.before);
    PUSH(ctx, *out, kernel);
    block_append(ctx, out, frame.after);
    explain(spreader, spread, kernel->kernel.name);
}

static void spread_map(Spreader *spreader, Stmt *map, const Range *around, bool repeated, Block *out) {
    Context *ctx = spreader->ctx;
    Function *fn = spreader->fn;
    /* A loop that runs once keeps the variables of a map without axes to itself. */
    const bool has_axes = map->map.axes.count;
    if (!has_axes)
        PUSH(ctx, map->map.axes, (Axis){function_fresh_var(fn, "once", TYPE_INDEX, 1), expr_index(ctx, 1)});
    EACH (axis, map->map.axes) axis->extent = bound_before(fn, map->pos, axis->extent, out);
    reset_before(ctx, map, out);
    if (has_axes && fn->module->machine->parallel) {
        Spread spread = spread_of(ctx, map);
        const char *reason = why_not_spread(spreader, &spread, around, repeated);
        if (!reason) {
            append_kernel(spreader, &spread, out);
            return;
        }
        remark(fn, TOPIC_SCHEDULE, NULL, NULL, "the map over %s runs on one thread: %s",
               map->map.axes.at[0].var->name, reason);
        /* Fusion would take a varying extent in it for a long one. */
        if (is_little_work(&spread) && kinds_in(map->body) & KIND(STMT_MAP)) {
            PUSH(ctx, *out, kernel_of(spreader, map->pos, as_loops(ctx, map, 0)));
            return;
        }
    }
    Block loops = as_loops(ctx, map, 0);
    spread_block(spreader, &loops, around, repeated);
    block_append(ctx, out, loops);
}

static void spread_block(Spreader *spreader, Block *block, const Range *around, bool repeated) {
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        repeated |= stmt->kind == STMT_LABEL;
        if (stmt->kind == STMT_MAP && !is_nest(stmt)) {
            spread_map(spreader, stmt, around, repeated, &out);
            continue;
        }
        if (stmt->kind != STMT_MAP)
            spread_block(spreader, &stmt->body, ranges_inside(spreader->ctx, stmt, around),
                         repeated || stmt->kind == STMT_LOOP || stmt->kind == STMT_WHILE);
        if (stmt->kind == STMT_IF) spread_block(spreader, &stmt->branch.otherwise, around, repeated);
        PUSH(spreader->ctx, out, stmt);
    }
    *block = out;
}

static void spread_maps(Function *fn) {
    if (plan_is_general(fn))
        spread_block(&(Spreader){.fn = fn, .ctx = fn->module->ctx}, &fn->body, NULL, false);
}

const Pass pass_spread_maps = {.name = "spread-maps",
                               .summary = "spread the maps that are no nests over the cores",
                               .level = LEVEL_PLAN,
                               .spoils = ALL_ANALYSES,
                               .on_function = spread_maps};
