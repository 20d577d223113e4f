/* raise-control-flow: a block with labels is cut into states and written out anew. A cycle with one entry
 * becomes a while, and a state that only one branch leads to goes into that branch. Any other state follows
 * the one that dominates it, so jumps go forward only, and are left out where they would land on the next
 * statement. A cycle with several entries keeps its jumps backwards, though the loops inside it are raised.
 */
#include "plan/flow/states.h"
#include "plan/passes.h"

/* Deeper than this, states stay side by side with jumps between them. */
enum { MAX_NESTING = 48 };

typedef struct {
    Stmt *jump;
    const char *label;
} Renaming;

typedef struct {
    Function *fn;
    Context *ctx;
    bool absorbs; /* whether a loop takes in the states on its ways out */
    int regions, depth, irreducible;
    Table targets;         /* the labels that are jumped to */
    VEC(Renaming) renamed; /* jumps in the loops that were there before */
} Raiser;

static const char *label_of(Raiser *raiser, State *state) {
    if (!state->label) state->label = function_fresh_name(raiser->fn, "state");
    return state->label;
}

static const char *target_of(Raiser *raiser, State *state) {
    return state->again ? state->again : label_of(raiser, state);
}

static void add_jump(Raiser *raiser, Pos pos, State *to, const State *follow, Block *out) {
    if (to != follow) PUSH(raiser->ctx, *out, stmt_label(raiser->ctx, STMT_JUMP, pos, target_of(raiser, to)));
}

/* The unit of a successor, if nothing else leads to it. */
static Unit *sole_follower(const Raiser *raiser, const Unit *unit, const State *successor) {
    Unit *next = successor->unit;
    const bool is_sole = next && !next->placed && next->dominator == unit && next->arrivals == 1 &&
                         next->entries.at[0] == successor && !successor->again;
    return is_sole && raiser->depth < MAX_NESTING ? next : NULL;
}

static void write_units(Raiser *raiser, Units units, State *follow, Block *out);

static Block arm(Raiser *raiser, Pos pos, State *to, Unit *inside, State *follow) {
    Block block = {0};
    raiser->depth++;
    if (inside)
        write_units(raiser, (Units){&inside, 1, 1}, follow, &block);
    else
        add_jump(raiser, pos, to, follow, &block);
    raiser->depth--;
    return block;
}

/* An arm that ends in a jump needs no else, and an empty one needs no then. */
static void add_branch(Context *ctx, const State *state, Block then, Block otherwise, Block *out) {
    const bool swaps =
        !then.count || (ends_in_jump(otherwise) && (!ends_in_jump(then) || otherwise.count < then.count));
    Stmt *branch = stmt_branch(ctx, STMT_IF, state->pos,
                               swaps ? expr_unary(ctx, OP_NOT, state->condition) : state->condition,
                               swaps ? otherwise : then);
    PUSH(ctx, *out, branch);
    block_append(ctx, ends_in_jump(branch->body) ? out : &branch->branch.otherwise, swaps ? then : otherwise);
}

/* Puts the followers that are not yet placed ahead of the waiting units, and says what now comes next. */
static State *queue_followers(Context *ctx, const Unit *unit, Unit *first, Units *waiting, State *follow) {
    for (int at = unit->followers.count - 1; at >= 0; at--) {
        Unit *follower = unit->followers.at[at];
        if (!follower->placed && follower != first) PUSH(ctx, *waiting, follower);
        follower->placed = true;
    }
    if (first) PUSH(ctx, *waiting, first);
    return !waiting->count                      ? follow
           : LAST(*waiting)->entries.count == 1 ? LAST(*waiting)->entries.at[0]
                                                : NULL;
}

static void write_state(Raiser *raiser, const Unit *unit, Units *waiting, State *follow, Block *out) {
    Context *ctx = raiser->ctx;
    const State *state = unit->states.at[0];
    block_append(ctx, out, state->body);
    for (int at = 0; at < state->jumps.count; at++) {
        State *to = state->successors.at[state->successors.count - state->jumps.count + at];
        PUSH(ctx, raiser->renamed, (Renaming){state->jumps.at[at], target_of(raiser, to)});
    }
    Unit *then = state->next ? sole_follower(raiser, unit, state->next) : NULL;
    if (!state->condition) {
        follow = queue_followers(ctx, unit, then, waiting, follow);
        if (state->next) add_jump(raiser, state->pos, state->next, follow, out);
        return;
    }
    Unit *otherwise = sole_follower(raiser, unit, state->otherwise);
    if (then) then->placed = true;
    if (otherwise) otherwise->placed = true;
    follow = queue_followers(ctx, unit, NULL, waiting, follow);
    const Block first = arm(raiser, state->pos, state->next, then, follow);
    add_branch(ctx, state, first, arm(raiser, state->pos, state->otherwise, otherwise, follow), out);
}

static bool is_same_store(const Stmt *a, const Stmt *b) {
    return a->kind == STMT_STORE && b->kind == STMT_STORE && a->store.place == b->store.place &&
           a->store.value == b->store.value && a->store.reducer == b->store.reducer;
}

/* Each `continue` of a counted loop has its own copy of the update. Takes that off the ways back, if all have
 * it. */
static Stmt *common_update(const Unit *unit, const State *head) {
    Stmt *update = NULL;
    int ways = 0;
    EACH (each, head->predecessors) {
        const State *from = *each;
        if (from->unit != unit) continue;
        if (from->condition || from->jumps.count || !from->body.count) return NULL;
        if (!update) update = LAST(from->body);
        if (!is_same_store(update, LAST(from->body))) return NULL;
        ways++;
    }
    if (ways < 2 || update->store.place->count) return NULL;
    EACH (from, head->predecessors)
        if ((*from)->unit == unit) (*from)->body.count--;
    return update;
}

static void write_loop(Raiser *raiser, Unit *unit, Units *waiting, State *follow, Block *out) {
    Context *ctx = raiser->ctx;
    State *head = unit->entries.at[0], *exit = NULL;
    const Pos pos = head->pos;
    Stmt *loop = stmt_branch(ctx, STMT_WHILE, pos, expr_number(ctx, TYPE_BOOL, 1), (Block){0});
    Stmt *update = common_update(unit, head);
    if (head->condition && !head->body.count && (head->next->unit != unit || head->otherwise->unit != unit)) {
        const bool stays = head->next->unit == unit;
        loop->branch.condition = stays ? head->condition : expr_unary(ctx, OP_NOT, head->condition);
        exit = stays ? head->otherwise : head->next;
        head->next = stays ? head->next : head->otherwise;
        head->condition = NULL;
    }
    const States inside = raiser->absorbs ? with_ways_out(ctx, unit, exit) : unit->states;
    follow = queue_followers(ctx, unit, exit ? sole_follower(raiser, unit, exit) : NULL, waiting, follow);
    head->again = function_fresh_name(raiser->fn, "next");
    raiser->depth++;
    write_units(raiser, units_of(ctx, inside, unit->entries, true, ++raiser->regions), head, &loop->body);
    raiser->depth--;
    PUSH(ctx, loop->body, stmt_label(ctx, STMT_LABEL, pos, head->again));
    if (update) PUSH(ctx, loop->body, update);
    PUSH(ctx, *out, loop);
    if (exit) add_jump(raiser, pos, exit, follow, out);
}

/* With every state as an entry no cycle is left, which ends the search for inner loops. */
static void write_tangle(Raiser *raiser, Unit *unit, Units *waiting, State *follow, Block *out) {
    const States entries = raiser->depth < MAX_NESTING ? unit->entries : unit->states;
    follow = queue_followers(raiser->ctx, unit, NULL, waiting, follow);
    raiser->irreducible += unit->entries.count > 1;
    raiser->depth++;
    write_units(raiser, units_of(raiser->ctx, unit->states, entries, true, ++raiser->regions), follow, out);
    raiser->depth--;
}

/* `follow` is the state that the end of the block leads to, or NULL if that is not for these units to use. */
static void write_units(Raiser *raiser, Units units, State *follow, Block *out) {
    Context *ctx = raiser->ctx;
    Units waiting = {0};
    for (int at = units.count - 1; at >= 0; at--) PUSH(ctx, waiting, units.at[at]);
    while (waiting.count) {
        Unit *unit = waiting.at[--waiting.count];
        State *first = unit->entries.at[0];
        unit->placed = true;
        if (unit->cycles && (unit->entries.count > 1 || raiser->depth >= MAX_NESTING)) {
            write_tangle(raiser, unit, &waiting, follow, out);
            continue;
        }
        if (!first->again) PUSH(ctx, *out, stmt_label(ctx, STMT_LABEL, first->pos, label_of(raiser, first)));
        if (unit->cycles)
            write_loop(raiser, unit, &waiting, follow, out);
        else
            write_state(raiser, unit, &waiting, follow, out);
    }
}

static void note_target(Stmt *stmt, void *data) {
    Raiser *raiser = data;
    if (stmt->kind == STMT_JUMP) table_add(raiser->ctx, &raiser->targets, stmt->label);
}

static void drop_unused_labels(const Raiser *raiser, Block *block) {
    int kept = 0;
    EACH (each, *block) {
        Stmt *stmt = *each;
        drop_unused_labels(raiser, &stmt->body);
        if (stmt->kind == STMT_IF) drop_unused_labels(raiser, &stmt->branch.otherwise);
        if (stmt->kind != STMT_LABEL || table_get(&raiser->targets, stmt->label)) block->at[kept++] = stmt;
    }
    block->count = kept;
}

/* Doing it again undoes it. */
static void swap_labels(Raiser *raiser) {
    EACH (renaming, raiser->renamed) {
        const char *old = renaming->jump->label;
        renaming->jump->label = renaming->label;
        renaming->label = old;
    }
}

static bool raise_block(Function *fn, Block *block, bool absorbs) {
    Context *ctx = fn->module->ctx;
    Raiser raiser = {.fn = fn, .ctx = ctx, .absorbs = absorbs};
    StateGraph graph = states_of(ctx, *block);
    Block out = {0};
    if (graph.all.count)
        write_units(&raiser, units_of(ctx, graph.all, (States){&graph.entry, 1, 1}, false, ++raiser.regions),
                    graph.end, &out);
    PUSH(ctx, out, stmt_label(ctx, STMT_LABEL, graph.end->pos, label_of(&raiser, graph.end)));
    swap_labels(&raiser);
    block_visit(out, note_target, &raiser);
    if (!declarations_reach_uses(ctx, out)) {
        swap_labels(&raiser);
        return false;
    }
    if (raiser.irreducible)
        remark(fn, TOPIC_SCHEDULE, NULL, NULL,
               "a cycle of states keeps its jumps, since it has several entries");
    drop_unused_labels(&raiser, &out);
    *block = out;
    return true;
}

/* A fresh store and an allocation have to stay in their block. A loop is best kept small, but a way out that
 * uses its variables must be inside it. */
static void raise_blocks(Function *fn, Block *block) {
    bool has_label = false, is_fixed = false;
    EACH (each, *block) {
        Stmt *stmt = *each;
        raise_blocks(fn, &stmt->body);
        if (stmt->kind == STMT_IF) raise_blocks(fn, &stmt->branch.otherwise);
        has_label |= stmt->kind == STMT_LABEL;
        is_fixed |= stmt->kind == STMT_ALLOCATE || (stmt->kind == STMT_STORE && stmt->store.fresh);
    }
    if (has_label && !is_fixed && !raise_block(fn, block, false) && !raise_block(fn, block, true))
        remark(fn, TOPIC_SCHEDULE, NULL, NULL,
               "a state machine keeps its jumps: as loops, it would use a variable out of scope");
}

static void raise_control_flow(Function *fn) {
    raise_blocks(fn, &fn->body);
}

const Pass pass_raise_control_flow = {.name = "raise-control-flow",
                                      .summary = "turn labels and jumps into loops and branches",
                                      .level = LEVEL_PLAN,
                                      .spoils = ALL_ANALYSES,
                                      .on_function = raise_control_flow};
