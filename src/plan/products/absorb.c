/* Spares a product the temporaries around it, which no later pass could fuse into a gemm:
 *
 *     t = s * a;  c += t @ b        becomes   c += s * a @ b
 *     t = a @ b;  d = s * t + e     becomes   d = e;  d += s * a @ b
 *
 * A scaling of the old result stays a nest, `d = e`, and is no beta: a BLAS would make the same sweep, but
 * skip it for a factor of 0 and so lose the NaNs in d. */
#include "plan/products/products.h"

enum { MAX_DISTANCE = 32 }; /* in statements, to bound the time */

typedef struct {
    Function *fn;
    Block block; /* absorbed nests become NULL */
    const Uses *uses;
    Judge judge;
} Absorber;

static bool is_passed_on_once(const Absorber *absorber, const Tensor *tensor) {
    const Use use = use_of(absorber->uses, tensor);
    return tensor->role == ROLE_TEMPORARY && use.reads == 1 && use.writes == 1;
}

static bool touches(Context *ctx, Stmt *stmt, const Tensor *tensor) {
    const Accesses accesses = all_accesses(ctx, stmt);
    EACH (access, accesses)
        if (access->tensor == tensor) return true;
    return false;
}

/* The nearest statement in that direction that touches the tensor, if it is a nest of one plain store and
 * control runs straight between the two; else -1. */
static int find_partner(const Absorber *absorber, int from, int step, const Tensor *tensor) {
    for (int at = from + step, left = MAX_DISTANCE; at >= 0 && at < absorber->block.count && left--;
         at += step) {
        Stmt *stmt = absorber->block.at[at];
        if (!stmt || stmt->kind == STMT_LET || stmt->kind == STMT_CREATE || stmt->kind == STMT_CHECK)
            continue;
        if (!is_nest(stmt)) return -1;
        if (!touches(absorber->fn->module->ctx, stmt, tensor)) continue;
        return stmt->body.count == 1 && stmt->body.at[0]->store.reducer == OP_NONE ? at : -1;
    }
    return -1;
}

/* Whether the value of the nest at `first` would be the same just before `last`. */
static bool can_wait(const Absorber *absorber, int first, int last) {
    const Expr *value = absorber->block.at[first]->body.at[0]->store.value;
    for (int at = first + 1; at < last; at++) {
        const Stmt *stmt = absorber->block.at[at];
        if (!stmt) continue;
        EACH (store, stmt->body)
            if (expr_reads(value, (*store)->store.place->tensor)) return false;
    }
    return true;
}

/* Whether the subscripts are different axes, each over its whole extent, or 0 where the extent is 1. */
static bool spans_tensor(const Expr *place, Axes axes, int *axes_used) {
    *axes_used = 0;
    if (place->count != place->tensor->rank) return false;
    for (int at = 0; at < place->count; at++) {
        if (expr_equals(place->args[at], 0) && expr_equals(place->tensor->shape[at], 1)) continue;
        const int axis = axes_find(axes, place->args[at]);
        if (axis < 0 || axes.at[axis].extent != place->tensor->shape[at]) return false;
        for (int earlier = 0; earlier < at; earlier++)
            if (place->args[earlier] == place->args[at]) return false;
        ++*axes_used;
    }
    return true;
}

static bool is_one_to_one(const Expr *place, Axes axes) {
    int axes_used = 0;
    return spans_tensor(place, axes, &axes_used) && axes_used == axes.count;
}

/* The expression in the iteration at which one place of a tensor is the other. */
static const Expr *where_equal(Context *ctx, const Expr *expr, const Expr *own, const Expr *other) {
    Rewrite subscripts = {.ctx = ctx};
    for (int at = 0; at < own->count; at++)
        if (own->args[at]->op == OP_VAR) table_put(ctx, &subscripts.done, own->args[at], other->args[at]);
    return expr_rewrite(&subscripts, expr);
}

static Stmt *changed_product(Context *ctx, const Stmt *nest, const Expr *place, Factors factors, bool fresh) {
    const Expr *value = expr_mul(ctx, expr_mul(ctx, factors.scale, factors.loads[0]), factors.loads[1]);
    Stmt *changed = nest_of(ctx, nest->pos, nest->map.axes, place, OP_ADD, value);
    changed->map.executor = nest->map.executor;
    changed->body.at[0]->store.fresh = fresh;
    return changed;
}

static Factors factors_of_product(Context *ctx, const Stmt *nest) {
    Factors factors;
    factors_of(ctx, nest->body.at[0]->store.value, nest->map.axes, &factors);
    return factors;
}

static bool absorb_operand(Absorber *absorber, int at, int operand) {
    Context *ctx = absorber->fn->module->ctx;
    const Stmt *nest = absorber->block.at[at], *store = nest->body.at[0];
    Factors factors = factors_of_product(ctx, nest), source;
    const Expr *load = factors.loads[operand];
    if (!is_passed_on_once(absorber, load->tensor) || load->count != load->tensor->rank) return false;
    const int producer_at = find_partner(absorber, at, -1, load->tensor);
    if (producer_at < 0) return false;
    const Stmt *producer = absorber->block.at[producer_at];
    const Expr *place = producer->body.at[0]->store.place;
    if (place->tensor != load->tensor || !is_one_to_one(place, producer->map.axes) ||
        !factors_of(ctx, producer->body.at[0]->store.value, producer->map.axes, &source) ||
        source.count != 1 || !can_wait(absorber, producer_at, at))
        return false;
    factors.scale = expr_mul(ctx, factors.scale, source.scale);
    factors.loads[operand] = where_equal(ctx, source.loads[0], place, load);
    Stmt *changed = changed_product(ctx, nest, store->store.place, factors, store->store.fresh);
    if (!absorber->judge.accepts(changed, absorber->judge.data)) return false;
    absorber->block.at[at] = changed;
    absorber->block.at[producer_at] = NULL;
    remark(absorber->fn, TOPIC_FUSED, NULL, load->tensor, "taken into the matrix product that reads it");
    return true;
}

/* A reader's value as scaled + rest, where only the first reads the tensor. The rest may be NULL. */
typedef struct {
    const Expr *scaled, *rest;
} Terms;

static Terms terms_of(Context *ctx, const Expr *value, const Tensor *tensor) {
    if (value->op != OP_ADD && value->op != OP_SUB) return (Terms){value, NULL};
    const Expr *left = value->args[0];
    const Expr *right = value->op == OP_SUB ? expr_unary(ctx, OP_NEG, value->args[1]) : value->args[1];
    if (expr_reads(left, tensor) == expr_reads(right, tensor)) return (Terms){value, NULL};
    return expr_reads(left, tensor) ? (Terms){left, right} : (Terms){right, left};
}

/* A sum that goes to a temporary is left to fuse with that one's readers. */
static void absorb_reader(Absorber *absorber, int at) {
    Context *ctx = absorber->fn->module->ctx;
    Stmt *nest = absorber->block.at[at];
    const Expr *result = nest->body.at[0]->store.place;
    if (!nest->body.at[0]->store.fresh || !is_passed_on_once(absorber, result->tensor) ||
        !spans_tensor(result, nest->map.axes, &(int){0}))
        return;
    const int reader_at = find_partner(absorber, at, 1, result->tensor);
    if (reader_at < 0 || !can_wait(absorber, at, reader_at)) return;
    Stmt *reader = absorber->block.at[reader_at];
    const Expr *place = reader->body.at[0]->store.place;
    const Terms terms = terms_of(ctx, reader->body.at[0]->store.value, result->tensor);
    Factors factors = factors_of_product(ctx, nest), read;
    if (!factors_of(ctx, terms.scaled, reader->map.axes, &read) || read.count != 1 ||
        read.loads[0]->tensor != result->tensor || !is_one_to_one(read.loads[0], reader->map.axes) ||
        (terms.rest && place->tensor->role == ROLE_TEMPORARY))
        return;
    factors.scale = expr_mul(ctx, factors.scale, read.scale);
    Stmt *changed =
        changed_product(ctx, nest, where_equal(ctx, place, read.loads[0], result), factors, !terms.rest);
    if (!absorber->judge.accepts(changed, absorber->judge.data)) return;
    for (int later = at; later < reader_at; later++)
        absorber->block.at[later] = absorber->block.at[later + 1];
    absorber->block.at[reader_at] = changed;
    if (terms.rest && terms.rest != place)
        reader->body.at[0]->store.value = terms.rest;
    else
        absorber->block.at[reader_at - 1] = NULL;
    remark(absorber->fn, TOPIC_FUSED, NULL, result->tensor, "its matrix product goes straight to '%s'",
           place->tensor->name);
}

void absorb_scalings(Function *fn, Block *block, const Uses *uses, Judge judge) {
    Absorber absorber = {fn, *block, uses, judge};
    for (int at = 0; at < block->count;) {
        const Stmt *nest = block->at[at];
        if (nest && judge.accepts(nest, judge.data)) {
            while (absorb_operand(&absorber, at, 0) || absorb_operand(&absorber, at, 1)) continue;
            nest = block->at[at];
            absorb_reader(&absorber, at);
        }
        if (block->at[at] == nest) at++; /* else the product has moved on, and will be met again */
    }
    int kept = 0;
    EACH (stmt, *block)
        if (*stmt) block->at[kept++] = *stmt;
    block->count = kept;
}
