/* Liveness of rank-0 temporaries, and the removal of what is dead (declared in effects.h). The plan is walked
 * backwards until the sets at its loops and labels stop growing. A dead statement keeps nothing else alive.
 */
#include <string.h>

#include "plan/access.h"
#include "plan/flow/effects.h"

typedef uint64_t *Live; /* a bit for each scalar that may be read before it is written again */

typedef struct {
    Context *ctx;
    bool unguarded;
    Table numbers; /* scalar to its bit */
    int words;
    Table sets;   /* loop, branch or name of a label to its Live */
    Table needed; /* the variables and tensors that live statements mention */
    Table jumped_to;
    Live live;
    bool grew, removes;
} Sweep;

static Live set_of(Sweep *sweep, const void *key) {
    return table_record(sweep->ctx, &sweep->sets, key, (size_t)sweep->words * sizeof(uint64_t));
}

static bool unite(const Sweep *sweep, Live into, const uint64_t *more) {
    bool grew = false;
    for (int at = 0; at < sweep->words; at++) {
        grew |= (more[at] & ~into[at]) != 0;
        into[at] |= more[at];
    }
    return grew;
}

static void mark(Sweep *sweep, const Tensor *tensor, bool live) {
    const int *number = tensor->rank ? NULL : table_get(&sweep->numbers, tensor);
    if (!number) return;
    const uint64_t bit = (uint64_t)1 << *number % 64;
    sweep->live[*number / 64] = live ? sweep->live[*number / 64] | bit : sweep->live[*number / 64] & ~bit;
}

static bool is_live(const Sweep *sweep, const Tensor *tensor) {
    const int *number = tensor->rank ? NULL : table_get(&sweep->numbers, tensor);
    return !number || sweep->live[*number / 64] >> *number % 64 & 1;
}

static void need_tensor(Sweep *sweep, const Tensor *tensor) {
    if (tensor->created) table_add(sweep->ctx, &sweep->needed, tensor);
}

static void need(const Expr **expr, void *data) {
    Sweep *sweep = data;
    if ((*expr)->op == OP_VAR) table_add(sweep->ctx, &sweep->needed, *expr);
    if ((*expr)->op == OP_LOAD) need_tensor(sweep, (*expr)->tensor), mark(sweep, (*expr)->tensor, true);
    for (int at = 0; at < (*expr)->count; at++) need(&(const Expr *){(*expr)->args[at]}, sweep);
}

static void find_subscripts(const Expr **expr, void *found) {
    *(bool *)found |= has_subscripts(*expr);
}

static bool may_fail(const Sweep *sweep, Stmt *stmt) {
    bool found = false;
    if (sweep->unguarded) stmt_visit_exprs(stmt, find_subscripts, &found);
    return found;
}

static bool sweep_block(Sweep *sweep, Block *block);

static bool sweep_store(Sweep *sweep, Stmt *stmt) {
    const Expr *place = stmt->store.place;
    if (!is_live(sweep, place->tensor) && !may_fail(sweep, stmt)) return false;
    need(&place, sweep);
    if (stmt->store.reducer == OP_NONE) mark(sweep, place->tensor, false);
    need(&stmt->store.value, sweep);
    return true;
}

static bool sweep_branches(Sweep *sweep, Stmt *stmt) {
    Live after = sweep->live, other = set_of(sweep, stmt);
    memcpy(other, after, (size_t)sweep->words * sizeof(uint64_t));
    sweep->live = other;
    bool kept = sweep_block(sweep, &stmt->branch.otherwise);
    sweep->live = after;
    kept |= sweep_block(sweep, &stmt->body);
    unite(sweep, after, other);
    return kept;
}

/* The set of a loop is what lives at its test. */
static bool sweep_loop(Sweep *sweep, Stmt *stmt) {
    Live head = set_of(sweep, stmt);
    unite(sweep, head, sweep->live);
    unite(sweep, sweep->live, head);
    const bool kept = sweep_block(sweep, &stmt->body) || stmt->kind == STMT_WHILE;
    if (kept) stmt_visit_exprs(stmt, need, sweep);
    sweep->grew |= unite(sweep, head, sweep->live);
    unite(sweep, sweep->live, head);
    return kept;
}

static bool has_effect(Sweep *sweep, Stmt *stmt) {
    switch (stmt->kind) {
    case STMT_LET: return table_get(&sweep->needed, stmt->assign.var);
    case STMT_CREATE: mark(sweep, stmt->created, false); return table_get(&sweep->needed, stmt->created);
    case STMT_IF: return sweep_branches(sweep, stmt);
    case STMT_MAP:
    case STMT_LOOP:
    case STMT_WHILE: return sweep_loop(sweep, stmt);
    case STMT_LABEL:
        sweep->grew |= unite(sweep, set_of(sweep, stmt->label), sweep->live);
        return table_get(&sweep->jumped_to, stmt->label);
    case STMT_JUMP:
        memcpy(sweep->live, set_of(sweep, stmt->label), (size_t)sweep->words * sizeof(uint64_t));
        return true;
    default: break;
    }
    sweep_block(sweep, &stmt->body);
    const Accesses accesses = own_accesses(sweep->ctx, stmt);
    EACH (access, accesses) need_tensor(sweep, access->tensor), mark(sweep, access->tensor, true);
    return true;
}

static bool sweep_stmt(Sweep *sweep, Stmt *stmt) {
    if (stmt->kind == STMT_STORE) return sweep_store(sweep, stmt);
    if (!has_effect(sweep, stmt) && !may_fail(sweep, stmt)) return false;
    stmt_visit_exprs(stmt, need, sweep);
    return true;
}

static bool starts_with_label(Block block, int first, const char *label) {
    for (int at = first; at < block.count && block.at[at]->kind == STMT_LABEL; at++)
        if (block.at[at]->label == label) return true;
    return false;
}

/* Whether any statement stays. */
static bool sweep_block(Sweep *sweep, Block *block) {
    int first = block->count;
    for (int at = block->count - 1; at >= 0; at--) {
        if (!sweep_stmt(sweep, block->at[at])) continue;
        if (sweep->removes && block->at[at]->kind == STMT_JUMP &&
            starts_with_label(*block, first, block->at[at]->label))
            continue;
        first--;
        if (sweep->removes) block->at[first] = block->at[at];
    }
    const int kept = block->count - first;
    if (sweep->removes && first) *block = (Block){block->at + first, kept, block->capacity - first};
    return kept > 0;
}

static void number_scalars(Stmt *stmt, void *data) {
    Sweep *sweep = data;
    if (stmt->kind == STMT_JUMP) table_add(sweep->ctx, &sweep->jumped_to, stmt->label);
    if (stmt->kind != STMT_STORE) return;
    const Tensor *tensor = stmt->store.place->tensor;
    if (tensor->rank || tensor->role != ROLE_TEMPORARY || table_get(&sweep->numbers, tensor)) return;
    const int number = (int)sweep->numbers.count;
    *RECORD(sweep->ctx, &sweep->numbers, tensor, int) = number;
}

void sweep_scalars(Function *fn) {
    Sweep sweep = {.ctx = fn->module->ctx, .unguarded = fn->module->unguarded};
    block_visit(fn->body, number_scalars, &sweep);
    sweep.words = (int)sweep.numbers.count / 64 + 1;
    for (bool done = false; !done;) {
        done = sweep.removes;
        sweep.grew = false;
        sweep.live = NEW_ARRAY(sweep.ctx, uint64_t, sweep.words);
        sweep_block(&sweep, &fn->body);
        sweep.removes = !sweep.grew;
    }
}
