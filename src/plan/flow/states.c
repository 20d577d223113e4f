/* Cutting a block into states at its labels, its jumps and the branches that hold jumps. */
#include "plan/flow/states.h"

#include "plan/flow/facts.h"

/* A test is compared with this many that failed just before it. */
enum { MAX_FAILED_TESTS = 16 };

typedef struct {
    Context *ctx;
    StateGraph graph;
    State *now;
    States made;
} Cutter;

static State *state_new(Cutter *cutter, Pos pos) {
    State *state = NEW(cutter->ctx, State);
    state->pos = pos;
    PUSH(cutter->ctx, cutter->made, state);
    return state;
}

static void find_jump(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_JUMP;
}

/* Whether it is a branch that has to be taken apart. */
static bool branches_away(Context *ctx, Stmt *stmt) {
    bool jumps = false;
    if (stmt->kind == STMT_IF) block_visit((Block){&stmt, 1, 1}, find_jump, &jumps);
    return jumps && effects_of_stmt(ctx, stmt).exits.count;
}

/* Whether one of the conditions must hold if the others do not. No store comes between them. */
static bool is_last_resort(Context *ctx, const Expr *condition, Exprs failed) {
    Facts facts = {.ctx = ctx};
    Exprs holding = {0}, needed = {0};
    EACH (test, failed) facts_assume(&facts, *test, false, &holding);
    EACH (test, failed)
        if (condition == expr_unary(ctx, OP_NOT, *test)) return true;
    if (expr_is_const(condition) || !failed.count) return expr_equals(condition, 1);
    if (facts_rule_out(&facts, condition, false)) return true;
    facts_assume(&facts, condition, false, &needed);
    EACH (part, needed)
        if (exprs_find(holding, expr_unary(ctx, OP_NOT, *part)) >= 0) return true;
    return false;
}

static void go_on_at(Cutter *cutter, State *state) {
    if (!cutter->now->next) cutter->now->next = state;
    cutter->now = state;
}

static void cut_block(Cutter *cutter, Block block);

static void cut_branch(Cutter *cutter, const Stmt *stmt) {
    State *test = cutter->now, *after = state_new(cutter, stmt->pos);
    test->pos = stmt->pos;
    test->condition = stmt->branch.condition;
    cutter->now = test->next = state_new(cutter, stmt->pos);
    cut_block(cutter, stmt->body);
    go_on_at(cutter, after);
    cutter->now = test->otherwise = state_new(cutter, stmt->pos);
    cut_block(cutter, stmt->branch.otherwise);
    go_on_at(cutter, after);
}

static void cut_block(Cutter *cutter, Block block) {
    Context *ctx = cutter->ctx;
    Exprs failed = {0};
    EACH (each, block) {
        Stmt *stmt = *each;
        if (!branches_away(ctx, stmt)) {
            failed.count = 0;
        } else if (is_last_resort(ctx, stmt->branch.condition, failed)) {
            failed.count = 0;
            cut_block(cutter, stmt->body);
            continue;
        } else {
            cut_branch(cutter, stmt);
            if (failed.count == MAX_FAILED_TESTS) failed.count = 0;
            PUSH(ctx, failed, stmt->branch.condition);
            if (!ends_in_jump(stmt->body) || stmt->branch.otherwise.count) failed.count = 0;
            continue;
        }
        if (stmt->kind == STMT_LABEL) {
            go_on_at(cutter, state_new(cutter, stmt->pos));
            cutter->now->label = stmt->label;
            table_put(ctx, &cutter->graph.by_label, stmt->label, cutter->now);
            continue;
        }
        PUSH(ctx, cutter->now->body, stmt);
        if (stmt->kind == STMT_JUMP) cutter->now = state_new(cutter, stmt->pos);
    }
}

/* The first state from here on that does anything. In a ring of idle states, one is its own successor. */
static State *past_idle(const StateGraph *graph, State *state) {
    State *found = state;
    for (; !found->body.count && !found->condition && found != graph->end && found->visited >= 0;
         found = found->next)
        found->visited = -1;
    for (State *next; state->visited < 0; state = next) {
        next = state->next;
        state->visited = 0;
        state->next = found;
    }
    return found;
}

static void link_states(Cutter *cutter, State *state) {
    Context *ctx = cutter->ctx;
    const StateGraph *graph = &cutter->graph;
    if (state->next) PUSH(ctx, state->successors, state->next = past_idle(graph, state->next));
    if (state->otherwise) PUSH(ctx, state->successors, state->otherwise = past_idle(graph, state->otherwise));
    const Block jumps = effects_of(ctx, state->body).exits;
    EACH (jump, jumps) {
        State *target = table_get(&graph->by_label, (*jump)->label);
        if (!target) continue;
        PUSH(ctx, state->jumps, *jump);
        PUSH(ctx, state->successors, past_idle(graph, target));
    }
}

StateGraph states_of(Context *ctx, Block block) {
    Cutter cutter = {.ctx = ctx};
    StateGraph *graph = &cutter.graph;
    cutter.now = graph->entry = state_new(&cutter, block.at[0]->pos);
    cut_block(&cutter, block);
    go_on_at(&cutter, graph->end = state_new(&cutter, LAST(block)->pos));
    EACH (each, cutter.made) {
        State *state = *each;
        if (!ends_in_jump(state->body)) continue;
        state->next = table_get(&graph->by_label, LAST(state->body)->label);
        if (state->next) state->body.count--;
    }
    Table reached = {0};
    graph->entry = past_idle(graph, graph->entry);
    table_add(ctx, &reached, graph->end);
    if (table_add(ctx, &reached, graph->entry)) PUSH(ctx, graph->all, graph->entry);
    for (int at = 0; at < graph->all.count; at++) {
        State *state = graph->all.at[at];
        link_states(&cutter, state);
        EACH (successor, state->successors) {
            PUSH(ctx, (*successor)->predecessors, state);
            if (table_add(ctx, &reached, *successor)) PUSH(ctx, graph->all, *successor);
        }
    }
    return *graph;
}
