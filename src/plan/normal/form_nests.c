/* form-nests: brings the maps of a general plan, and its loops whose iterations are independent, into the
 * form of nests. It works from the inside out: a body is simplified, its loop becomes a map, its branches
 * become selects or cut it into pieces, and the map is distributed over what is left. A map that does not get
 * there is left to spread-maps. */
#include "plan/normal/normal.h"
#include "plan/passes.h"

/* A loop that fills a temporary shows that it does only as a map, so a further round may find more. */
enum { MAX_ROUNDS = 3, MAX_SPLITS = 12 };

typedef struct {
    Function *fn;
    Context *ctx;
    Table contested; /* see form_selects() */
    Table reasons;   /* why each loop stays one */
    bool made_maps;
    int splits; /* so far, of the outermost map that is being split */
} Former;

static void form_block(Former *former, Block *block, const Range *around, bool is_map_body);

static void find_contested(Former *former, const Stmt *map, const Range *around) {
    Context *ctx = former->ctx;
    if (!(kinds_in(map->body) & KIND(STMT_IF))) return;
    const Range *inside = ranges_inside(ctx, map, around);
    const Traffics traffics = traffic_in(ctx, map->body, inside);
    EACH (traffic, traffics)
        if (iterations_conflict(ctx, traffic->touches, inside, around))
            table_add(ctx, &former->contested, traffic->tensor);
}

static void tidy_axes(Former *former, Stmt *map, Block *before) {
    for (int at = map->map.axes.count - 1; at >= 0; at--) {
        Axis *axis = &map->map.axes.at[at];
        axis->extent = bound_before(former->fn, map->pos, axis->extent, before);
        if (!expr_equals(axis->extent, 1)) continue;
        Rewrite first = {.ctx = former->ctx};
        table_put(former->ctx, &first.done, axis->var, expr_index(former->ctx, 0));
        block_rewrite(map->body, &first);
        nest_remove_axis(map, at);
    }
}

/* A nest that fills a temporary from the back fills it from the front, so that it can be inlined. */
static void run_forwards(Context *ctx, Stmt *nest) {
    const Stmt *store = nest->body.at[0];
    if (!nest_result(nest)->created || store->store.reducer != OP_NONE) return;
    EACH (axis, nest->map.axes) {
        const Expr *reversed = expr_sub(ctx, expr_plus(ctx, axis->extent, -1), axis->var);
        bool is_subscript = false;
        for (int at = 0; at < store->store.place->count; at++)
            is_subscript |= store->store.place->args[at] == reversed;
        if (!is_subscript) continue;
        Rewrite reverse = {.ctx = ctx};
        table_put(ctx, &reverse.done, axis->var, reversed);
        block_rewrite(nest->body, &reverse);
    }
}

static void find_other_map(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_MAP && !is_nest(stmt);
}

/* The copies take the map's place only if they all end as nests. */
static bool split_into_nests(Former *former, const Stmt *map, const Range *around, Block *out) {
    const int remarks = former->fn->module->remarks.count;
    const bool outermost = !former->splits;
    Block copies = {0};
    if (former->splits == MAX_SPLITS || !split_at_branch(former->fn, map, &copies)) return false;
    former->splits++;
    form_block(former, &copies, around, false);
    if (outermost) former->splits = 0;
    bool failed = false;
    block_visit(copies, find_other_map, &failed);
    if (failed) {
        former->fn->module->remarks.count = remarks;
        return false;
    }
    if (outermost)
        remark(former->fn, TOPIC_SCHEDULE, NULL, NULL, "a map is cut into pieces that need no branches");
    block_append(former->ctx, out, copies);
    return true;
}

static void finish_map(Former *former, Stmt *map, const Range *around, Block *out) {
    const Range *inside = ranges_inside(former->ctx, map, around);
    if (form_selects(former->fn, &map->body, inside, &former->contested))
        simplify_block(former->fn, &map->body, inside, true);
    if (is_single_nest(map)) run_forwards(former->ctx, map);
    if (is_single_nest(map) && (map->map.axes.count || map->body.at[0]->store.fresh)) {
        PUSH(former->ctx, *out, map);
    } else if (!distribute_map(former->fn, map, out) && !split_into_nests(former, map, around, out)) {
        distribute_last_axis(former->fn, map);
        PUSH(former->ctx, *out, map);
    }
}

static void form_map(Former *former, Stmt *map, const Range *around, Block *out) {
    tidy_axes(former, map, out);
    if (!is_single_nest(map)) {
        reset_before(former->ctx, map, out);
        find_contested(former, map, around);
        form_block(former, &map->body, ranges_inside(former->ctx, map, around), true);
    }
    finish_map(former, map, around, out);
}

static void form_loop(Former *former, Stmt *loop, const Range *around, Block *out) {
    form_block(former, &loop->body, ranges_inside(former->ctx, loop, around), false);
    hoist_variables(former->fn, loop, out);
    const char *reason = loop_to_map(former->fn, loop, around, out);
    if (reason) {
        table_put(former->ctx, &former->reasons, loop, reason);
        PUSH(former->ctx, *out, loop);
        return;
    }
    former->made_maps = true;
    tidy_axes(former, loop, out);
    if (!is_single_nest(loop))
        simplify_block(former->fn, &loop->body, ranges_inside(former->ctx, loop, around), true);
    finish_map(former, loop, around, out);
}

/* Variables that stand for counters go first, so that the statements inside see the counters. */
static void form_block(Former *former, Block *block, const Range *around, bool is_map_body) {
    forward_scalars_in(former->fn, block, around, false);
    Block out = {0};
    EACH (each, *block) {
        Stmt *stmt = *each;
        if (stmt->kind == STMT_MAP) {
            form_map(former, stmt, around, &out);
        } else if (stmt->kind == STMT_LOOP) {
            form_loop(former, stmt, around, &out);
        } else {
            if (stmt->body.count) form_block(former, &stmt->body, around, false);
            if (stmt->kind == STMT_IF) form_block(former, &stmt->branch.otherwise, around, false);
            PUSH(former->ctx, out, stmt);
        }
    }
    *block = out;
    if (around || is_map_body)
        simplify_block(former->fn, block, around, is_map_body);
    else
        form_fresh_reductions(former->fn, block);
}

static void explain_loop(Stmt *stmt, void *data) {
    const Former *former = data;
    const char *reason = stmt->kind == STMT_LOOP ? table_get(&former->reasons, stmt) : NULL;
    if (reason)
        remark(former->fn, TOPIC_SCHEDULE, NULL, NULL, "the loop over %s runs in order: %s",
               stmt->loop.var->name, reason);
}

static void form_nests(Function *fn) {
    if (!plan_is_general(fn)) return;
    Former former = {.fn = fn, .ctx = fn->module->ctx};
    const Table extents = create_temporaries(fn);
    localise_temporaries(fn);
    for (int round = 1;; round++) {
        former.made_maps = false;
        form_block(&former, &fn->body, NULL, false);
        if (round == MAX_ROUNDS || !former.made_maps || !former.reasons.count || !localise_temporaries(fn))
            break;
    }
    declare_temporaries(fn, &extents);
    block_visit(fn->body, explain_loop, &former);
}

const Pass pass_form_nests = {.name = "form-nests",
                              .summary = "bring maps and independent loops into the form that fuses",
                              .level = LEVEL_PLAN,
                              .spoils = ALL_ANALYSES,
                              .on_function = form_nests};
