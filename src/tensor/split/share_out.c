/* Rewriting a block so that each rank computes only its rows of the regions. The members keep their order. A
 * reduce-scatter waits for its first reader, and the other exchanges for theirs or for the region's end, so
 * that they part no nodes that could be fused. */
#include "base/text.h"
#include "tensor/split/split.h"

/* An exchange that has not been placed yet. */
typedef struct {
    Node *node;
    const Region *until; /* the region at whose end it is due, if no reader calls for it before */
} Pending;

typedef struct {
    Survey *survey;
    Context *ctx;
    Nodes out;
    VEC(Pending) pending;
    Table held; /* from each share to the tensor with this rank's rows of it */
} Writer;

static void place_pending(Writer *writer, const Tensor *output, const Region *ended) {
    int kept = 0;
    for (int at = 0; at < writer->pending.count; at++) {
        const Pending pending = writer->pending.at[at];
        if (node_output(pending.node) == output || (ended && pending.until == ended))
            PUSH(writer->ctx, writer->out, pending.node);
        else
            writer->pending.at[kept++] = pending;
    }
    writer->pending.count = kept;
}

static void place_what_is_read(Writer *writer, const Node *node) {
    Tensors reads = {0};
    if (writer->pending.count) node_reads(writer->ctx, node, &reads);
    EACH (tensor, reads) place_pending(writer, *tensor, NULL);
}

static void emit(Writer *writer, Node *node) {
    place_what_is_read(writer, node);
    PUSH(writer->ctx, writer->out, node);
}

/* ---- Tensors ---- */

static bool is_uneven(const Region *region) {
    const Module *module = region->survey->fn->module;
    return held_rows(module, region->rows) != share_rows(module, region->rows);
}

static Tensor *new_share(const Region *region, const Tensor *model) {
    Function *fn = region->survey->fn;
    Tensor *share = tensor_like(fn, format(fn->module->ctx, "%s_share", model->name), ROLE_TEMPORARY, model);
    share->shape[0] = held_rows(fn->module, region->rows);
    return share;
}

/* A share that is needed whole gets a tensor of its own. The others shrink. */
static Tensor *held_tensor(Writer *writer, const Region *region, Tensor *tensor) {
    if (table_get(&writer->held, tensor)) return table_get(&writer->held, tensor);
    const bool needed = region->needed.count && region->needed.at[0] == tensor;
    Tensor *held = needed ? new_share(region, tensor) : tensor;
    held->shape[0] = held_rows(region->survey->fn->module, region->rows);
    held->replicated = false;
    table_put(writer->ctx, &writer->held, tensor, held);
    return held;
}

/* For a share that a member defines: what it defines instead. */
static Tensor *define_share(Writer *writer, const Region *region, Tensor *tensor, Pos pos) {
    Tensor *held = held_tensor(writer, region, tensor);
    const Exchange gather = {.kind = COLLECTIVE_ALLGATHER,
                             .output = tensor,
                             .input = held,
                             .algorithm = region->gather,
                             .uneven = is_uneven(region)};
    if (held != tensor)
        PUSH(writer->ctx, writer->pending, (Pending){node_exchange(writer->ctx, pos, gather), region});
    return held;
}

/* ---- Nodes ---- */

typedef struct {
    Writer *writer;
    const Region *region;
    const Expr *held_row;
} RowRewrite;

/* By now the row's variable has become its place among all rows, even in the subscripts of shares. */
static const Expr *read_share(Context *ctx, const Expr *load, void *data) {
    const RowRewrite *rewrite = data;
    if (load->op != OP_LOAD || !table_get(&rewrite->region->shares, load->tensor)) return load;
    const Expr *subscripts[MAX_RANK] = {rewrite->held_row};
    for (int at = 1; at < load->count; at++) subscripts[at] = load->args[at];
    return expr_load(ctx, held_tensor(rewrite->writer, rewrite->region, load->tensor), subscripts,
                     load->count);
}

/* The rows of the remainder count on rank 0 alone. */
static void sum_over_ranks(Writer *writer, const Region *region, Node *node, const Expr *row) {
    Context *ctx = writer->ctx;
    Function *fn = region->survey->fn;
    Tensor *whole = computed_tensor(node);
    Tensor *part = tensor_like(fn, format(ctx, "%s_part", whole->name), ROLE_TEMPORARY, whole);
    const Op reducer = node->compute.reducer;
    const DType type = node->compute.value->type;
    const Expr *counts =
        expr_binary(ctx, OP_OR, expr_binary(ctx, OP_LT, row, share_rows(fn->module, region->rows)),
                    expr_binary(ctx, OP_EQ, module_rank(fn->module), expr_index(ctx, 0)));
    if (is_uneven(region))
        node->compute.value =
            expr_select(ctx, counts, node->compute.value, expr_const(ctx, type, op_identity(reducer, type)));
    node->compute.place = same_element(ctx, part, node->compute.place);
    const Combiner combiner = reducer == OP_ADD   ? COMBINE_SUM
                              : reducer == OP_MUL ? COMBINE_PRODUCT
                              : reducer == OP_MIN ? COMBINE_MIN
                                                  : COMBINE_MAX;
    const Exchange sum = {COLLECTIVE_ALLREDUCE, combiner, whole, part, .whole = true};
    PUSH(ctx, writer->pending, (Pending){node_exchange(ctx, node->pos, sum), region});
}

static void share_compute(Writer *writer, const Region *region, Node *node) {
    Context *ctx = writer->ctx;
    const Module *module = region->survey->fn->module;
    const Expr *row = table_get(&region->row_axes, node);
    RowRewrite rule = {writer, region, row};
    Rewrite rewrite = {.ctx = ctx, .rule = read_share, .data = &rule};
    table_put(ctx, &rewrite.done, row, held_row(module, region->rows, row));
    node_rewrite(node, &rewrite);
    Axes axes = {0}; /* nodes may have their axes in common */
    EACH (axis, node->compute.axes)
        PUSH(ctx, axes, (Axis){axis->var, axis->var == row ? held_rows(module, region->rows) : axis->extent});
    node->compute.axes = axes;
    if (!table_get(&region->shares, computed_tensor(node))) {
        sum_over_ranks(writer, region, node, row);
        return;
    }
    define_share(writer, region, computed_tensor(node), node->pos);
    node->compute.place = read_share(ctx, node->compute.place, &rule);
}

static Tensor *own_rows_of(Writer *writer, const Region *region, Tensor *tensor, Pos pos) {
    if (table_get(&region->shares, tensor)) return held_tensor(writer, region, tensor);
    Context *ctx = writer->ctx;
    Function *fn = region->survey->fn;
    Tensor *share = new_share(region, tensor);
    const Axes axes = tensor_axes(fn, share);
    const Expr *place = tensor_at(ctx, share, axes), *row = place->args[0];
    const Expr *value =
        expr_replace(ctx, tensor_at(ctx, tensor, axes), row, held_row(fn->module, region->rows, row));
    emit(writer, node_compute(ctx, pos, axes, place, OP_NONE, value));
    return share;
}

static void share_loop(Writer *writer, const Region *region, Node *loop) {
    EACH (carry, loop->repeat.carries) {
        carry->initial = own_rows_of(writer, region, carry->initial, loop->pos);
        held_tensor(writer, region, carry->current);
        carry->final = define_share(writer, region, carry->final, loop->pos);
    }
    EACH (node, loop->repeat.body)
        if (table_get(&region->row_axes, *node)) share_compute(writer, region, *node);
}

static void share_all_reduce(Writer *writer, const Region *region, Node *node) {
    Exchange *exchange = &node->exchange;
    const Algorithm *named = exchange->algorithm;
    exchange->kind = COLLECTIVE_REDUCESCATTER;
    exchange->algorithm = named ? named->scatter : NULL;
    exchange->uneven = is_uneven(region);
    exchange->remainder = exchange->uneven ? named : NULL;
    place_what_is_read(writer, node);
    held_tensor(writer, region, exchange->output);
    PUSH(writer->ctx, writer->pending, (Pending){node, region});
}

void share_out(Survey *survey) {
    Writer writer = {.survey = survey, .ctx = survey->fn->module->ctx};
    for (int number = 0; number < survey->nodes->count; number++) {
        Node *node = survey->nodes->at[number];
        const Region *region = survey->owners[number];
        if (region && node->kind == NODE_EXCHANGE) {
            share_all_reduce(&writer, region, node);
            continue;
        }
        if (region && node->kind == NODE_COMPUTE) share_compute(&writer, region, node);
        if (region && node->kind == NODE_REPEAT) share_loop(&writer, region, node);
        emit(&writer, node);
        if (!region || number != region->last) continue;
        EACH (seed, region->seeds) held_tensor(&writer, region, *seed); /* also those that nothing reads */
        place_pending(&writer, NULL, region);
    }
    *survey->nodes = writer.out;
}
