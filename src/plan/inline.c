/* inline: a temporary that one nest computes element by element is computed in its readers instead, where
 * that repeats next to no work. When the reader is a loop's copy back to its carried buffer, this is what
 * makes the loop update in place. */
#include "plan/nest.h"
#include "plan/passes.h"

/* Storing an element and loading it again costs about as much as this many simple instructions. */
enum { ROUND_TRIP_COST = 3, MAX_INLINED_SIZE = 300 };

typedef VEC(int) Positions;

typedef struct {
    Positions readers, writers; /* in the block */
    bool confined;
} Users;

typedef struct {
    Function *fn;
    Block block; /* inlined nests become NULL */
    Table users;
} Inliner;

static Users *users_of(Inliner *inliner, const Tensor *tensor) {
    return RECORD(inliner->fn->module->ctx, &inliner->users, tensor, Users);
}

static void add_position(Context *ctx, Positions *positions, int position) {
    if (!positions->count || LAST(*positions) != position) PUSH(ctx, *positions, position);
}

static Exprs loads_in(Context *ctx, Stmt *nest, const Tensor *tensor) {
    Exprs loads = {0};
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (access->tensor == tensor && !access->writes) PUSH(ctx, loads, access->place);
    return loads;
}

/* Each subscript is an axis of its own over the whole extent, or 0 where the extent is 1. */
static bool defines_each_element(const Stmt *nest) {
    const Stmt *store = nest->body.at[0];
    const Expr *place = store->store.place;
    if (nest->body.count != 1 || store->store.reducer != OP_NONE || place->count != place->tensor->rank ||
        expr_reads(store->store.value, place->tensor))
        return false;
    int variables = 0;
    for (int at = 0; at < place->count; at++) {
        if (expr_equals(place->tensor->shape[at], 1) && expr_is_const(place->args[at])) continue;
        const int axis = axes_find(nest->map.axes, place->args[at]);
        if (axis < 0 || nest->map.axes.at[axis].extent != place->tensor->shape[at]) return false;
        variables++;
    }
    EACH (axis, nest->map.axes)
        if (!expr_contains(place, axis->var)) return false;
    return variables == nest->map.axes.count;
}

static const Expr *value_at(Context *ctx, const Expr *load, void *data) {
    const Stmt *store = data;
    const Expr *place = store->store.place;
    if (load->op != OP_LOAD || load->tensor != place->tensor) return load;
    Rewrite subscripts = {.ctx = ctx};
    for (int at = 0; at < place->count; at++)
        if (place->args[at]->op == OP_VAR) table_put(ctx, &subscripts.done, place->args[at], load->args[at]);
    return expr_rewrite(&subscripts, store->store.value);
}

static Block inlined_body(Context *ctx, Stmt *producer, const Stmt *reader) {
    Block body = {0};
    EACH (store, reader->body) {
        PUSH(ctx, body, NEW(ctx, Stmt));
        *LAST(body) = **store;
    }
    block_rewrite(body, &(Rewrite){.ctx = ctx, .rule = value_at, .data = producer->body.at[0]});
    return body;
}

/* A nest may read what it overwrites only at the very place that it is storing to. */
static bool overwrites_safely(Context *ctx, Stmt *reader, const Tensor *input) {
    const Stmt *store = reader->body.at[0];
    if (reader->body.count != 1 || store->store.reducer != OP_NONE) return false;
    const Exprs loads = loads_in(ctx, reader, input);
    EACH (load, loads)
        if (*load != store->store.place) return false;
    return true;
}

static bool inputs_survive(Inliner *inliner, int producer_at, int reader_at, Stmt *changed_reader) {
    Context *ctx = inliner->fn->module->ctx;
    const Accesses accesses = all_accesses(ctx, inliner->block.at[producer_at]);
    EACH (access, accesses) {
        const Positions writers = users_of(inliner, access->tensor)->writers;
        EACH (writer, writers) {
            if (*writer > producer_at && *writer < reader_at) return false;
            if (*writer == reader_at && !overwrites_safely(ctx, changed_reader, access->tensor)) return false;
        }
    }
    return true;
}

/* An index in some integer type. A table of those would hide from later passes that they count up. */
static bool is_position(const Expr *value) {
    while (value->op == OP_CAST && dtype_is_integer(value->type)) value = value->args[0];
    return value->op == OP_VAR && value->type == TYPE_INDEX;
}

static bool is_cheap_enough(Inliner *inliner, Stmt *producer, Positions readers) {
    Context *ctx = inliner->fn->module->ctx;
    const Tensor *tensor = nest_result(producer);
    const Expr *value = producer->body.at[0]->store.value;
    double evaluations = 0;
    EACH (at, readers) {
        Stmt *reader = inliner->block.at[*at];
        evaluations += axes_estimate(reader->map.axes) * loads_in(ctx, reader, tensor).count;
    }
    const double repeats = evaluations / tensor_estimate(tensor) - 1;
    const bool only_widens = value->op == OP_CAST && value->args[0]->op == OP_LOAD && value->type == TYPE_F32;
    return only_widens || is_position(value) || expr_cost(value) * repeats <= ROUND_TRIP_COST;
}

static Positions live_readers(Inliner *inliner, const Users *users) {
    Context *ctx = inliner->fn->module->ctx;
    Positions live = {0};
    Table seen = {0};
    EACH (at, users->readers)
        if (inliner->block.at[*at] && table_add(ctx, &seen, inliner->block.at[*at])) PUSH(ctx, live, *at);
    return live;
}

static bool reads_elements(Context *ctx, Stmt *reader, const Tensor *tensor) {
    if (!is_nest(reader)) return false;
    const Exprs loads = loads_in(ctx, reader, tensor);
    EACH (load, loads)
        if ((*load)->count != tensor->rank) return false;
    return true;
}

static void try_to_inline(Inliner *inliner, int producer_at) {
    Context *ctx = inliner->fn->module->ctx;
    Stmt *producer = inliner->block.at[producer_at];
    if (!is_nest(producer) || !defines_each_element(producer)) return;
    Tensor *tensor = nest_result(producer);
    const Users *users = users_of(inliner, tensor);
    const Positions readers = live_readers(inliner, users);
    if (!users->confined || users->writers.count != 1) return;
    EACH (at, readers)
        if (*at <= producer_at || !reads_elements(ctx, inliner->block.at[*at], tensor)) return;
    if (!is_cheap_enough(inliner, producer, readers)) return;

    Block changed = {0};
    EACH (at, readers) {
        const Stmt *reader = inliner->block.at[*at];
        PUSH(ctx, changed, stmt_map(ctx, reader->pos, reader->map.axes, inlined_body(ctx, producer, reader)));
        EACH (store, LAST(changed)->body)
            if ((*store)->store.value->size + (*store)->store.place->size > MAX_INLINED_SIZE) return;
        if (!inputs_survive(inliner, producer_at, *at, LAST(changed))) return;
    }
    const Accesses inputs = all_accesses(ctx, producer);
    for (int number = 0; number < readers.count; number++) {
        inliner->block.at[readers.at[number]] = changed.at[number];
        EACH (input, inputs)
            add_position(ctx, &users_of(inliner, input->tensor)->readers, readers.at[number]);
    }
    inliner->block.at[producer_at] = NULL;
    remark(inliner->fn, TOPIC_FUSED, NULL, tensor, "computed where it is read");
}

static bool sets_variables(Block block) {
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_SET || sets_variables((*stmt)->body) ||
            ((*stmt)->kind == STMT_IF && sets_variables((*stmt)->branch.otherwise)))
            return true;
    return false;
}

static void inline_block(Function *fn, Block *block, const Uses *everywhere) {
    Context *ctx = fn->module->ctx;
    Inliner inliner = {.fn = fn, .block = *block};
    const Uses *here = uses_in(ctx, *block);
    for (int at = 0; at < block->count; at++) {
        const Accesses accesses = all_accesses(ctx, block->at[at]);
        EACH (access, accesses) {
            Users *users = users_of(&inliner, access->tensor);
            users->confined = confined_to(here, everywhere, access->tensor);
            add_position(ctx, access->writes ? &users->writers : &users->readers, at);
        }
    }
    if (!sets_variables(*block))
        for (int at = 0; at < block->count; at++) try_to_inline(&inliner, at);
    *block = (Block){0};
    EACH (stmt, inliner.block) {
        if (!*stmt) continue;
        if ((*stmt)->kind != STMT_MAP) inline_block(fn, &(*stmt)->body, everywhere);
        if ((*stmt)->kind == STMT_IF) inline_block(fn, &(*stmt)->branch.otherwise, everywhere);
        PUSH(ctx, *block, *stmt);
    }
}

static void inline_producers(Function *fn) {
    inline_block(fn, &fn->body, analysis_result(fn, ANALYSIS_USES));
}

const Pass pass_inline = {.name = "inline",
                          .summary = "compute cheap temporaries where they are read",
                          .level = LEVEL_PLAN,
                          .needs = ANALYSIS_BIT(ANALYSIS_USES),
                          .spoils = ALL_ANALYSES,
                          .on_function = inline_producers};
