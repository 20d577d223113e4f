/* Finding row-wise work. A node is row-wise if one of its axes runs over the rows, is the first subscript of
 * every share that it reads, and is the first subscript of what it defines. A small sum over the rows counts
 * too: each rank sums its own, and an all-reduce adds those up. */
#include <limits.h>

#include "tensor/split/split.h"

static Context *context_of(const Region *region) {
    return region->survey->fn->module->ctx;
}

static bool is_share(const Region *region, const Tensor *tensor) {
    return table_get(&region->shares, tensor) != NULL;
}

static bool has_rows(const Region *region, const Tensor *tensor) {
    return tensor->rank && tensor->shape[0] == region->rows && !table_get(region->survey->differing, tensor);
}

bool can_be_halved(const Node *node) {
    const Exchange *exchange = &node->exchange;
    return node->kind == NODE_EXCHANGE && exchange->kind == COLLECTIVE_ALLREDUCE && !exchange->whole &&
           (!exchange->algorithm || exchange->algorithm->scatter);
}

/* ---- One node ---- */

static Exprs loads_of(Context *ctx, const Node *compute) {
    Exprs loads = {0};
    const Expr *place = compute->compute.place;
    for (int at = 0; at < place->count; at++) expr_collect(ctx, place->args[at], OP_LOAD, &loads);
    expr_collect(ctx, compute->compute.value, OP_LOAD, &loads);
    return loads;
}

static bool runs_over_rows(const Region *region, const Node *compute, const Expr *subscript) {
    const int axis = axes_find(compute->compute.axes, subscript);
    return axis >= 0 && compute->compute.axes.at[axis].extent == region->rows;
}

static bool is_small_sum(const Region *region, const Node *compute, const Expr *row) {
    const Module *module = region->survey->fn->module;
    const Tensor *sum = computed_tensor(compute), *seed = region->seeds.at[0];
    const bool combines = compute->compute.reducer == OP_ADD
                              ? sum->type == TYPE_F32 || sum->type == TYPE_F64 || sum->type == TYPE_I64
                              : sum->type == TYPE_I64;
    double row_elements = 1;
    for (int at = 1; at < seed->rank; at++) row_elements *= nominal_size(module, seed->shape[at]);
    return combines && !expr_contains(compute->compute.place, row) &&
           !table_get(region->survey->differing, sum) &&
           nominal_bytes(module, sum) <= row_elements * dtype_bytes(sum->type);
}

static bool defines_rows(const Region *region, const Node *compute, const Expr *row) {
    return has_rows(region, computed_tensor(compute)) && compute->compute.place->args[0] == row;
}

/* The axis by which the node reads the shares, those of `more` too. NULL if it reads none, or by no one axis.
 */
static const Expr *row_axis(const Region *region, const Table *more, const Node *compute) {
    const Exprs loads = loads_of(context_of(region), compute);
    const Expr *row = NULL;
    EACH (load, loads) {
        if (!is_share(region, (*load)->tensor) && !table_get(more, (*load)->tensor)) continue;
        if ((row && row != (*load)->args[0]) || !runs_over_rows(region, compute, (*load)->args[0]))
            return NULL;
        row = (*load)->args[0];
    }
    return row;
}

/* ---- Loops. One joins as a whole, if all that it carries are rows. ---- */

typedef struct {
    Table shares, row_axes;
    Tensors tensors;
    Nodes nodes;
} Tentative;

static void add_tentative(Context *ctx, Tentative *found, Tensor *tensor) {
    table_add(ctx, &found->shares, tensor);
    PUSH(ctx, found->tensors, tensor);
}

static bool reads_any(const Region *region, const Table *more, const Node *node) {
    Tensors reads = {0};
    node_reads(context_of(region), node, &reads);
    EACH (tensor, reads)
        if (is_share(region, *tensor) || table_get(more, *tensor)) return true;
    return false;
}

static bool loop_is_row_wise(const Region *region, const Node *loop, Tentative *found) {
    Context *ctx = context_of(region);
    EACH (carry, loop->repeat.carries) {
        if (carry->history || !has_rows(region, carry->current)) return false;
        add_tentative(ctx, found, carry->current);
    }
    EACH (each, loop->repeat.body) {
        Node *node = *each;
        if (node->kind == NODE_EXCHANGE) return false;
        if (node->kind != NODE_REPEAT && !reads_any(region, &found->shares, node)) continue;
        if (node->kind != NODE_COMPUTE) return false;
        const Expr *row = row_axis(region, &found->shares, node);
        if (!row || !defines_rows(region, node, row)) return false;
        add_tentative(ctx, found, computed_tensor(node));
        table_put(ctx, &found->row_axes, node, row);
        PUSH(ctx, found->nodes, node);
    }
    EACH (carry, loop->repeat.carries) {
        if (!table_get(&found->shares, carry->next)) return false;
        add_tentative(ctx, found, carry->final);
    }
    return true;
}

static bool join_loop(Region *region, const Node *loop) {
    Context *ctx = context_of(region);
    Tentative found = {0};
    if (!loop_is_row_wise(region, loop, &found)) return false;
    EACH (tensor, found.tensors) table_add(ctx, &region->shares, *tensor);
    EACH (node, found.nodes) table_put(ctx, &region->row_axes, *node, table_get(&found.row_axes, *node));
    return true;
}

/* ---- Growing ---- */

/* A copy is no work, and one that gave a second result would call for a second all-gather. */
static bool join_compute(Region *region, const Node *node) {
    Context *ctx = context_of(region);
    const Expr *row = row_axis(region, &(Table){0}, node);
    if (!row || (copied_tensor(node) && !computed_tensor(node)->saved)) return false;
    if (defines_rows(region, node, row))
        table_add(ctx, &region->shares, computed_tensor(node));
    else if (!is_small_sum(region, node, row))
        return false;
    table_put(ctx, &region->row_axes, node, row);
    return true;
}

static void offer_readers(const Region *region, Tensors tensors, bool *offered, int *end) {
    EACH (tensor, tensors) {
        const Numbers readers =
            is_share(region, *tensor) ? readers_of(region->survey, *tensor) : (Numbers){0};
        EACH (reader, readers) offered[*reader] = true;
        if (readers.count && LAST(readers) >= *end) *end = LAST(readers) + 1;
    }
}

static Tensors defined_by(const Region *region, int number) {
    Tensors defined = {0};
    node_defines(context_of(region), region->survey->nodes->at[number], &defined);
    return defined;
}

Region *region_grow(Survey *survey, Tensors seeds, int most) {
    Context *ctx = survey->fn->module->ctx, *scratch = context_child(ctx);
    Region *region = NEW(ctx, Region);
    *region = (Region){.survey = survey, .rows = seeds.at[0]->shape[0], .seeds = seeds};
    EACH (seed, seeds) table_add(ctx, &region->shares, *seed);
    bool *offered = NEW_ARRAY(scratch, bool, survey->nodes->count);
    int end = 0;
    offer_readers(region, seeds, offered, &end);
    for (int number = 0; number < end && region->members.count < most; number++) {
        const Node *node = survey->nodes->at[number];
        if (!offered[number] || survey->owners[number]) continue;
        if (node->kind == NODE_COMPUTE ? !join_compute(region, node)
                                       : node->kind != NODE_REPEAT || !join_loop(region, node))
            continue;
        PUSH(ctx, region->members, number);
        offer_readers(region, defined_by(region, number), offered, &end);
    }
    context_free(scratch);
    return region;
}

/* ---- What leaves a region ---- */

/* From each member's node to how many members there are up to it. */
static Table member_counts(const Region *region) {
    Table counts = {0};
    for (int at = 0; at < region->members.count; at++)
        *RECORD(context_of(region), &counts, region->survey->nodes->at[region->members.at[at]], int) = at + 1;
    return counts;
}

/* How many leading members it takes for nothing else to need the share; INT_MAX if no number will do. */
static int enclosed_by(const Region *region, const Table *counts, const Tensor *share) {
    if (table_get(&region->survey->pinned, share) && !share->saved) return INT_MAX;
    const Numbers readers = readers_of(region->survey, share);
    int most = 0;
    EACH (reader, readers) {
        const int *count = table_get(counts, region->survey->nodes->at[*reader]);
        if (!count) return INT_MAX;
        if (*count > most) most = *count;
    }
    return most;
}

Numbers region_needs(const Region *region) {
    Context *ctx = context_of(region);
    const Table counts = member_counts(region);
    const int count = region->members.count;
    int *released = NEW_ARRAY(ctx, int, count + 1), needed = 0;
    Numbers needs = {0};
    for (int taken = 0; taken <= count; taken++) {
        const Tensors made = taken ? defined_by(region, region->members.at[taken - 1]) : region->seeds;
        EACH (tensor, made) {
            const int until = is_share(region, *tensor) ? enclosed_by(region, &counts, *tensor) : 0;
            needed += until > taken;
            if (until > taken && until <= count) released[until]++;
        }
        needed -= released[taken];
        PUSH(ctx, needs, needed);
    }
    return needs;
}

/* ---- Closing ---- */

static bool is_read_by_rows(const Region *region, const Tensor *tensor) {
    const Numbers readers = readers_of(region->survey, tensor);
    EACH (reader, readers) {
        const Node *node = region->survey->nodes->at[*reader];
        const Expr *row = table_get(&region->row_axes, node);
        if (!row) return false;
        const Exprs loads = loads_of(context_of(region), node);
        EACH (load, loads)
            if ((*load)->tensor == tensor && (*load)->args[0] != row) return false;
    }
    return true;
}

/* Another all-reduce that is drawn in needs only its first half. */
static void draw_in(Region *region, Tensor *tensor) {
    Context *ctx = context_of(region);
    const Survey *survey = region->survey;
    const int *number = table_get(&survey->definers, tensor);
    if (!number || survey->owners[*number] || is_share(region, tensor) || !has_rows(region, tensor) ||
        (table_get(&survey->pinned, tensor) && !tensor->saved) || !is_read_by_rows(region, tensor))
        return;
    const Node *node = survey->nodes->at[*number];
    if (!can_be_halved(node)) {
        if (node->kind != NODE_COMPUTE) return;
        const Expr *row = node->compute.place->args[0];
        if (!runs_over_rows(region, node, row) || reads_any(region, &(Table){0}, node)) return;
        table_put(ctx, &region->row_axes, node, row);
    }
    table_add(ctx, &region->shares, tensor);
    PUSH(ctx, region->members, *number);
}

static void draw_in_producers(Region *region) {
    for (int at = 0; at < region->members.count; at++) {
        const Node *node = region->survey->nodes->at[region->members.at[at]];
        Tensors reads = {0};
        if (node->kind == NODE_COMPUTE) node_reads(context_of(region), node, &reads);
        EACH (tensor, reads) draw_in(region, *tensor);
    }
}

void region_close(Region *region) {
    Context *ctx = context_of(region);
    draw_in_producers(region);
    const Table counts = member_counts(region);
    for (int at = -1; at < region->members.count; at++) {
        const Tensors made = at < 0 ? region->seeds : defined_by(region, region->members.at[at]);
        EACH (tensor, made) {
            if (!is_share(region, *tensor)) continue;
            if (enclosed_by(region, &counts, *tensor) == INT_MAX)
                PUSH(ctx, region->needed, *tensor);
            else if ((*tensor)->saved && (*tensor)->role == ROLE_OUTPUT)
                PUSH(ctx, region->saved, *tensor);
        }
    }
}
