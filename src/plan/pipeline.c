/* pipeline: finds row-wise work next to transfers, and cuts both into tiles of rows. A tile is then computed
 * while it is still in cache from its transfer, and while the next is on its way. Nothing here depends on the
 * machine or on the number of threads, since all ranks must cut alike. */
#include "plan/pipeline.h"

#include <math.h>

#include "plan/passes.h"
#include "plan/rows.h"

enum {
    TILE_BYTES = 128 * 1024, /* of one share: a few such tiles fit a core's own cache */
    UNKNOWN_TILE_ROWS = 16,  /* where the length of a row is a run-time size */
    CONTRACTION_ROWS = 128,  /* keeps a contraction's reuse of its weights, and has rows for many threads */
    CONTRACTION_DEPTH = 32,  /* iterations for each element that is transferred */
};

/* The statements between two groups of transfers, sorted into the pipeline and those around it. */
typedef struct {
    Function *fn;
    const Uses *uses;
    Pipeline pipeline;
    Block before, after;
    Table inside, later; /* tensor to Use: by the pipeline, and by what comes after it */
} Sorter;

static void note_accesses(Context *ctx, Table *uses, Stmt *stmt) {
    const Accesses accesses = all_accesses(ctx, stmt);
    EACH (access, accesses) {
        Use *use = RECORD(ctx, uses, access->tensor, Use);
        *(access->writes ? &use->writes : &use->reads) += 1;
    }
}

static bool is_written(const Table *uses, const Tensor *tensor) {
    const Use *use = table_get(uses, tensor);
    return use && use->writes;
}

static bool must_follow(Context *ctx, Stmt *stmt, const Table *uses) {
    const Accesses accesses = all_accesses(ctx, stmt);
    EACH (access, accesses)
        if (access->writes ? table_get(uses, access->tensor) != NULL : is_written(uses, access->tensor))
            return true;
    return false;
}

static bool nest_is_row_wise(const Sorter *sorter, Stmt *nest, const Uses *own) {
    const Expr *rows = sorter->pipeline.rows;
    const int axis = nest->body.at[0]->store.place->count ? axes_find(nest->map.axes, row_of(nest)) : -1;
    if (axis < 0 || nest->map.axes.at[axis].extent != rows) return false;
    const Accesses accesses = all_accesses(sorter->fn->module->ctx, nest);
    EACH (access, accesses) {
        const Tensor *tensor = access->tensor;
        if (!use_of(own, tensor).writes && !is_written(&sorter->inside, tensor)) continue;
        if (!tensor->rank || access->place->count != tensor->rank || tensor->shape[0] != rows ||
            access->place->args[0] != row_of(nest))
            return false;
        /* An earlier reader might need any row of the old value. */
        if (access->writes && table_get(&sorter->inside, tensor) && !is_written(&sorter->inside, tensor))
            return false;
    }
    return true;
}

static bool is_row_wise(const Sorter *sorter, Stmt *stmt) {
    Context *ctx = sorter->fn->module->ctx;
    const Uses *own = uses_in(ctx, block_of(ctx, stmt));
    const Block nests = nests_in(ctx, stmt);
    EACH (nest, nests)
        if (!nest_is_row_wise(sorter, *nest, own)) return false;
    return true;
}

/* A weight's gradient has rows too, but its kernel runs over those of the batch. */
static bool would_be_tiled_alike(Context *ctx, Stmt *stmt) {
    RowGroup group = row_group_for(ctx, stmt, true);
    return group.depth && !row_group_admit(ctx, &group, stmt, true, true) &&
           group.members.at[0].rows.vars[0] == row_of(group.members.at[0].nest);
}

static void sort_stmt(Sorter *sorter, Stmt *stmt) {
    Context *ctx = sorter->fn->module->ctx;
    const bool held_back = must_follow(ctx, stmt, &sorter->later),
               tied = must_follow(ctx, stmt, &sorter->inside);
    if (!held_back && is_row_wise(sorter, stmt) && (tied || would_be_tiled_alike(ctx, stmt))) {
        PUSH(ctx, sorter->pipeline.work, stmt);
        note_accesses(ctx, &sorter->inside, stmt);
    } else if (held_back || tied) {
        PUSH(ctx, sorter->after, stmt);
        note_accesses(ctx, &sorter->later, stmt);
    } else {
        PUSH(ctx, sorter->before, stmt);
    }
}

/* The tensor on the side of the work, if the transfer can be cut into tiles of its rows; else NULL. */
static const Tensor *tiled_side(const Stmt *stmt, CollectiveKind kind) {
    if (!is_whole_transfer(stmt) || stmt->transfer.stream) return NULL;
    const Exchange *exchange = &stmt->transfer.exchange;
    if (exchange->kind != kind && (exchange->kind != COLLECTIVE_ALLREDUCE || exchange->whole)) return NULL;
    const Tensor *side = kind == COLLECTIVE_ALLGATHER ? exchange->input : exchange->output;
    return side->rank ? side : NULL;
}

static bool take_outbound(Sorter *sorter, Stmt *stmt) {
    Context *ctx = sorter->fn->module->ctx;
    const Exchange *exchange = &stmt->transfer.exchange;
    if (!tiled_side(stmt, COLLECTIVE_ALLGATHER) || exchange->input->shape[0] != sorter->pipeline.rows ||
        exchange_share(sorter->fn->module, exchange) != sorter->pipeline.share ||
        !use_of(uses_in(ctx, sorter->pipeline.work), exchange->input).writes ||
        table_get(&sorter->inside, exchange->output) || must_follow(ctx, stmt, &sorter->later))
        return false;
    PUSH(ctx, sorter->pipeline.outbound, stmt);
    note_accesses(ctx, &sorter->inside, stmt);
    return true;
}

/* With a transfer on one side only, tiles do not repay a fusion that they prevent, or an overlap. */
static bool is_worthwhile(const Sorter *sorter) {
    const Pipeline *pipeline = &sorter->pipeline;
    if (pipeline->inbound && pipeline->outbound.count) return true;
    if (!pipeline->work.count || (pipeline->inbound ? sorter->before.count : !pipeline->outbound.count))
        return false;
    Tensors tensors = {0};
    block_tensors(sorter->fn->module->ctx, pipeline->work, &tensors);
    bool is_fed = !pipeline->inbound;
    EACH (tensor, tensors) {
        const Use *inside = table_get(&sorter->inside, *tensor);
        if (inside->writes && inside->reads < use_of(sorter->uses, *tensor).reads) return false;
        is_fed = is_fed || *tensor == pipeline->inbound->transfer.exchange.output;
    }
    return is_fed;
}

static int64_t choose_tile_rows(const Module *module, const Pipeline *pipeline) {
    const Tensor *moved = pipeline->inbound ? pipeline->inbound->transfer.exchange.output
                                            : pipeline->outbound.at[0]->transfer.exchange.input;
    const double elements = tensor_estimate(moved), row = elements / extent_estimate(pipeline->rows);
    double rows = exp2(floor(log2(fmax(1, TILE_BYTES / (row * dtype_bytes(moved->type))))));
    for (int at = 1; at < moved->rank; at++)
        if (!expr_is_const(moved->shape[at])) rows = UNKNOWN_TILE_ROWS;
    EACH (stmt, pipeline->work) {
        const Block nests = nests_in(module->ctx, *stmt);
        EACH (nest, nests)
            if (axes_estimate((*nest)->map.axes) >= CONTRACTION_DEPTH * elements)
                rows = fmax(rows, CONTRACTION_ROWS);
    }
    return (int64_t)(pipeline->rows == pipeline->share ? rows : fmax(rows, module->ranks - 1));
}

/* The work is the statements from `begin` to `end`, after `inbound` unless that is NULL. Appends what
 * replaces them all, and gives the position after the last transfer that it took; 0 if it made no pipeline.
 */
static int try_pipeline(Function *fn, const Uses *uses, Stmt *inbound, Block block, int begin, int end,
                        Block *out) {
    Context *ctx = fn->module->ctx;
    const Stmt *leader = inbound ? inbound : end < block.count ? block.at[end] : NULL;
    const Tensor *side =
        leader ? tiled_side(leader, inbound ? COLLECTIVE_REDUCESCATTER : COLLECTIVE_ALLGATHER) : NULL;
    if (!side) return 0;
    Sorter sorter = {.fn = fn,
                     .uses = uses,
                     .pipeline = {.inbound = inbound,
                                  .rows = side->shape[0],
                                  .share = exchange_share(fn->module, &leader->transfer.exchange)}};
    if (inbound) note_accesses(ctx, &sorter.inside, inbound);
    for (int at = begin; at < end; at++) sort_stmt(&sorter, block.at[at]);
    while (end < block.count && take_outbound(&sorter, block.at[end])) end++;
    if (!is_worthwhile(&sorter)) return 0;
    const int64_t tile_rows = choose_tile_rows(fn->module, &sorter.pipeline);
    if (expr_integer_or(sorter.pipeline.share, INT64_MAX) <= tile_rows) {
        remark(fn, TOPIC_COLLECTIVE, NULL, side, "not pipelined, since its rows fit one tile");
        return 0;
    }
    block_append(ctx, out, sorter.before);
    pipeline_emit(fn, &sorter.pipeline, tile_rows, uses, out);
    block_append(ctx, out, sorter.after);
    return end;
}

static void pipeline_block(Function *fn, const Uses *uses, Block *block) {
    Context *ctx = fn->module->ctx;
    Block out = {0};
    for (int at = 0; at < block->count;) {
        Stmt *stmt = block->at[at];
        const int begin = is_made_of_nests(stmt) ? at : at + 1;
        int end = begin;
        while (end < block->count && is_made_of_nests(block->at[end])) end++;
        const int next =
            begin < end ? try_pipeline(fn, uses, begin > at ? stmt : NULL, *block, begin, end, &out) : 0;
        if (next) {
            at = next;
            continue;
        }
        if (stmt->kind == STMT_LOOP && begin > at) pipeline_block(fn, uses, &stmt->body);
        for (const int kept = begin > at ? begin : end; at < kept; at++) PUSH(ctx, out, block->at[at]);
    }
    *block = out;
}

static bool has_streams(Context *ctx, Block block) {
    Block transfers = {0};
    block_transfers(ctx, block, &transfers);
    EACH (transfer, transfers)
        if ((*transfer)->transfer.stream) return true;
    return false;
}

/* A plan that came with streams has its own use for the events. */
static void pipeline(Module *module, const PassOptions *options) {
    if (!module->ranks || options->no_pipeline) return;
    EACH (fn, module->functions)
        if (!has_streams(module->ctx, (*fn)->body))
            pipeline_block(*fn, uses_in(module->ctx, (*fn)->body), &(*fn)->body);
}

const Pass pass_pipeline = {.name = "pipeline",
                            .summary = "cut transfers and the row-wise work beside them into tiles",
                            .level = LEVEL_PLAN,
                            .spoils = ALL_ANALYSES,
                            .on_module = pipeline};
