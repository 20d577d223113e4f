/* inline: a temporary that one nest computes element by element is computed in its readers instead, where
 * that repeats next to no work. When the reader is a loop's copy back to its carried buffer, this is what
 * makes the loop update in place. */
#include "plan/normal/normal.h"
#include "plan/passes.h"

/* Storing an element and loading it again costs about as much as this many simple instructions. */
enum { ROUND_TRIP_COST = 3, MAX_INLINED_SIZE = 300 };

typedef struct {
    Function *fn;
    Survey survey;
    const Range *around;
    const Uses *here, *everywhere; /* NULL if only the temporaries that the block creates are inlined */
    Block *before;                 /* the snapshots that go ahead of each position */
} Inliner;

static Exprs loads_in(Context *ctx, Stmt *nest, const Tensor *tensor) {
    Exprs loads = {0};
    const Accesses accesses = all_accesses(ctx, nest);
    EACH (access, accesses)
        if (access->tensor == tensor && !access->writes) PUSH(ctx, loads, access->place);
    return loads;
}

static bool defines_each_element(const Stmt *nest) {
    const Stmt *store = nest->body.at[0];
    return nest->body.count == 1 && store->store.reducer == OP_NONE &&
           !expr_reads(store->store.value, nest_result(nest)) &&
           addresses_each_element(store->store.place, nest->map.axes);
}

static const Expr *value_at(Context *ctx, const Expr *load, void *data) {
    const Stmt *store = data;
    const Expr *place = store->store.place;
    if (load->op != OP_LOAD || load->tensor != place->tensor) return load;
    return at_subscripts(ctx, store->store.value, place, load);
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

/* Its iterations store to different elements, as those of a map must, even where unknown strides hide that. A
 * scatter may repeat an element all the same. */
static bool reads_only_own_element(Context *ctx, Stmt *reader, const Tensor *input) {
    const Stmt *store = reader->body.at[0];
    EACH (axis, reader->map.axes) {
        const Expr *offset = place_offset(ctx, store->store.place);
        if (offset->loads || !expr_contains(offset, axis->var) || !index_stride(ctx, offset, axis->var))
            return false;
    }
    const Exprs loads = loads_in(ctx, reader, input);
    EACH (load, loads)
        if (*load != store->store.place) return false;
    return store->store.reducer == OP_NONE;
}

/* No iteration of a nest may read what another has stored. */
static bool overwrites_safely(Inliner *inliner, Stmt *reader, const Tensor *input) {
    Context *ctx = inliner->fn->module->ctx;
    if (reader->body.count != 1 || reader->body.at[0]->store.fresh) return false;
    if (reads_only_own_element(ctx, reader, input)) return true;
    const Range *inside = ranges_inside(ctx, reader, inliner->around);
    return !iterations_conflict(ctx, touches_of(ctx, reader->body.at[0], input, inside), inside,
                                inliner->around);
}

/* A producer with fewer axes than its reader is no larger than the snapshots would be. */
static bool snapshots_help(Inliner *inliner, const Stmt *producer, Stmt *reader, Block *snapshots) {
    return !inliner->here && reader->body.count == 1 && producer->map.axes.count >= reader->map.axes.count &&
           read_from_snapshots(inliner->fn, reader, inliner->around, snapshots) &&
           overwrites_safely(inliner, reader, nest_result(reader));
}

static bool inputs_survive(Inliner *inliner, int producer_at, int reader_at, Stmt *changed_reader,
                           Block *snapshots) {
    Survey *survey = &inliner->survey;
    const Accesses accesses = tensor_accesses(survey->ctx, survey->block.at[producer_at]);
    EACH (access, accesses) {
        const Positions writers = users_of(survey, access->tensor)->writers;
        if (any_between(writers, producer_at, reader_at) ||
            (any_between(writers, reader_at - 1, reader_at + 1) &&
             !overwrites_safely(inliner, changed_reader, access->tensor) &&
             !snapshots_help(inliner, survey->block.at[producer_at], changed_reader, snapshots)))
            return false;
    }
    return !label_between(survey, producer_at, reader_at);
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
        Stmt *reader = inliner->survey.block.at[*at];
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
        if (inliner->survey.block.at[*at] && table_add(ctx, &seen, inliner->survey.block.at[*at]))
            PUSH(ctx, live, *at);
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
    Stmt *producer = inliner->survey.block.at[producer_at];
    if (!is_nest(producer) || !defines_each_element(producer)) return;
    Tensor *tensor = nest_result(producer);
    const Users *users = users_of(&inliner->survey, tensor);
    const Positions readers = live_readers(inliner, users);
    const bool confined =
        users->created || (inliner->here && confined_to(inliner->here, inliner->everywhere, tensor));
    if (!confined || users->writers.count != 1) return;
    EACH (at, readers) {
        Stmt *reader = inliner->survey.block.at[*at];
        if (*at <= producer_at || !reads_elements(ctx, reader, tensor) ||
            !executors_agree(producer->map.executor, reader->map.executor))
            return;
    }
    if (!is_cheap_enough(inliner, producer, readers)) return;

    Block changed = {0}, *snapshots = NEW_ARRAY(ctx, Block, readers.count);
    EACH (at, readers) {
        const Stmt *reader = inliner->survey.block.at[*at];
        PUSH(ctx, changed, stmt_map(ctx, reader->pos, reader->map.axes, inlined_body(ctx, producer, reader)));
        LAST(changed)->map.executor =
            reader->map.executor == ON_ANY ? producer->map.executor : reader->map.executor;
        EACH (store, LAST(changed)->body)
            if ((*store)->store.value->size + (*store)->store.place->size > MAX_INLINED_SIZE) return;
        if (!inputs_survive(inliner, producer_at, *at, LAST(changed), &snapshots[changed.count - 1])) return;
    }
    const Accesses inputs = all_accesses(ctx, producer);
    for (int number = 0; number < changed.count; number++) {
        inliner->survey.block.at[readers.at[number]] = changed.at[number];
        block_append(ctx, &inliner->before[readers.at[number]], snapshots[number]);
        EACH (input, inputs) survey_note(&inliner->survey, input->tensor, false, readers.at[number]);
    }
    inliner->survey.block.at[producer_at] = NULL;
    if (users->created) inliner->survey.block.at[users->creation] = NULL;
    remark(inliner->fn, TOPIC_FUSED, NULL, tensor, "computed where it is read");
}

static void inline_all(Inliner *inliner, Block *block) {
    Context *ctx = inliner->fn->module->ctx;
    inliner->survey = survey_of(ctx, *block);
    inliner->before = NEW_ARRAY(ctx, Block, block->count);
    for (int at = 0; at < block->count; at++) try_to_inline(inliner, at);
    Block out = {0};
    for (int at = 0; at < block->count; at++) {
        block_append(ctx, &out, inliner->before[at]);
        if (block->at[at]) PUSH(ctx, out, block->at[at]);
    }
    *block = out;
}

void inline_created(Function *fn, Block *block, const Range *around) {
    inline_all(&(Inliner){.fn = fn, .around = around}, block);
}

static void inline_block(Function *fn, Block *block, const Uses *everywhere) {
    if (!(kinds_in(*block) & KIND(STMT_SET)))
        inline_all(&(Inliner){.fn = fn, .here = uses_in(fn->module->ctx, *block), .everywhere = everywhere},
                   block);
    EACH (stmt, *block) {
        if ((*stmt)->kind != STMT_MAP && (*stmt)->body.count) inline_block(fn, &(*stmt)->body, everywhere);
        if ((*stmt)->kind == STMT_IF) inline_block(fn, &(*stmt)->branch.otherwise, everywhere);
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
