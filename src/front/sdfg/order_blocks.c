/* Finds the start and the dominators of a region's blocks, and puts each block before all that it dominates,
 * with nothing else between. What a block declares is then in scope wherever it is sure to have run. */
#include "front/sdfg/reader.h"

static FlowBlock *find_start(SdfgReader *reader, const FlowBlock *region, int listed) {
    bool *entered = NEW_ARRAY(reader->ctx, bool, region->blocks.count);
    EACH (block, region->blocks)
        EACH (transition, (*block)->out) entered[transition->to->number] = true;
    FlowBlock *source = NULL;
    int sources = 0;
    EACH (block, region->blocks) {
        if (entered[(*block)->number]) continue;
        source = *block;
        sources++;
    }
    if (sources == 1) return source; /* DaCe lets the listed one go stale when it is not needed */
    if (listed >= region->blocks.count)
        DAMAGED(reader, "'start_block' names block %d, which does not exist", listed);
    if (listed >= 0) return region->blocks.at[listed];
    reader->pos = (source ? source : region->blocks.at[0])->pos;
    DAMAGED(reader, "it is unclear whether its region starts here: %d blocks have no edge into them",
            sources);
}

/* Also numbers the blocks in that order. */
static FlowBlocks reverse_postorder(SdfgReader *reader, const FlowBlock *region, FlowBlock *start) {
    const int count = region->blocks.count;
    FlowBlocks order = {NEW_ARRAY(reader->ctx, FlowBlock *, count), count, count}, stack = {0};
    int *followed = NEW_ARRAY(reader->ctx, int, count), unplaced = count;
    bool *seen = NEW_ARRAY(reader->ctx, bool, count);
    seen[start->number] = true;
    PUSH(reader->ctx, stack, start);
    while (stack.count) {
        const FlowBlock *top = LAST(stack);
        if (followed[top->number] == top->out.count) {
            order.at[--unplaced] = stack.at[--stack.count];
            continue;
        }
        FlowBlock *next = top->out.at[top->out.count - ++followed[top->number]].to;
        if (!seen[next->number]) PUSH(reader->ctx, stack, next);
        seen[next->number] = true;
    }
    EACH (block, region->blocks) {
        reader->pos = (*block)->pos;
        if (!seen[(*block)->number]) DAMAGED(reader, "no path leads here from the start, '%s'", start->label);
    }
    for (int at = 0; at < count; at++) order.at[at]->number = at;
    return order;
}

FlowBlock *common_dominator(FlowBlock *a, FlowBlock *b) {
    while (a != b) {
        if (a->number > b->number)
            a = a->dominator;
        else
            b = b->dominator;
    }
    return a;
}

static void find_dominators(FlowBlocks order) {
    for (bool changed = true; changed;) {
        changed = false;
        EACH (from, order)
            EACH (transition, (*from)->out) {
                FlowBlock *to = transition->to;
                if (!to->number) continue;
                FlowBlock *dominator = to->dominator ? common_dominator(to->dominator, *from) : *from;
                changed |= dominator != to->dominator;
                to->dominator = dominator;
            }
    }
}

void order_blocks(SdfgReader *reader, FlowBlock *region, int start) {
    const int count = region->blocks.count;
    if (!count) return;
    const FlowBlocks order = reverse_postorder(reader, region, find_start(reader, region, start));
    find_dominators(order);
    int *dominated = NEW_ARRAY(reader->ctx, int, count), *next_free = NEW_ARRAY(reader->ctx, int, count);
    for (int at = count - 1; at > 0; at--) dominated[order.at[at]->dominator->number] += dominated[at] + 1;
    for (int at = 0; at < count; at++) {
        const FlowBlock *dominator = order.at[at]->dominator;
        const int place = dominator ? next_free[dominator->number] : 0;
        if (dominator) next_free[dominator->number] += dominated[at] + 1;
        next_free[at] = place + 1;
        region->blocks.at[place] = order.at[at];
    }
    for (int at = 0; at < count; at++) region->blocks.at[at]->number = at;
}
