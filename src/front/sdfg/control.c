/* Control flow: states, the edges between them, loops and branches. Whatever is not a straight chain becomes
 * labels and jumps, which a later pass raises. */
#include "front/sdfg/importer.h"

static void import_block(Site *site, const FlowBlock *block);

static const Expr *condition_of(Site *site, const Ast *condition) {
    return condition ? typed_truth(site->ctx, value_of(site, condition))
                     : expr_number(site->ctx, TYPE_BOOL, 1);
}

static bool negates(const Ast *a, const Ast *b) {
    return a->kind == AST_NOT && ast_equal(a->args.at[0], b);
}

/* Of integers, `a < b` against `b <= a`; of any numbers, `a == b` against `a != b`. */
static bool is_opposite(const Expr *a, const Expr *b) {
    if (a->op == OP_LT && b->op == OP_LE)
        return a->args[0] == b->args[1] && a->args[1] == b->args[0] && !dtype_is_float(a->args[0]->type);
    return a->op == OP_EQ && b->op == OP_NE && a->args[0] == b->args[0] && a->args[1] == b->args[1];
}

/* Whether the edge is taken whenever the one before it is not. */
static bool is_otherwise(Site *site, const Transition *before, const Expr *tested, const Transition *edge) {
    if (!before || !edge->condition) return false;
    if (negates(before->condition, edge->condition) || negates(edge->condition, before->condition))
        return true;
    Block unused = {0};
    Site trial = site_into(site, &unused);
    const Expr *condition = condition_of(&trial, edge->condition);
    return is_opposite(tested, condition) || is_opposite(condition, tested);
}

/* The landings are those of the region's blocks, and then that of its end. The edge without a condition is
 * taken last, wherever it is listed. */
static void import_transitions(Site *site, const FlowBlock *block, Landing *landings) {
    const Transition *last = NULL, *before = NULL;
    const Expr *tested = NULL;
    EACH (edge, block->out) {
        site->importer->pos = edge->pos;
        if (is_otherwise(site, before, tested, edge)) {
            last = edge;
            break;
        }
        if (!edge->condition) {
            if (!last) last = edge;
            continue;
        }
        Block taken = {0};
        Site inner = site_into(site, &taken);
        before = edge;
        tested = condition_of(site, edge->condition);
        assign_symbols(&inner, edge->assignments);
        site_jump(&inner, &landings[edge->to->number], edge->to->label);
        site_if(site, tested, taken, (Block){0});
    }
    if (last) {
        site->importer->pos = last->pos;
        assign_symbols(site, last->assignments);
    }
    const int next = last ? last->to->number : block->parent->blocks.count;
    if (next != block->number + 1) site_jump(site, &landings[next], last ? last->to->label : "end");
}

static void import_region(Site *site, const FlowBlock *region) {
    const int count = region->blocks.count;
    Landing *landings = NEW_ARRAY(site->ctx, Landing, count + 1);
    Block *parts = NEW_ARRAY(site->ctx, Block, count);
    for (int at = 0; at < count; at++) {
        const FlowBlock *block = region->blocks.at[at];
        Site inner = site_into(site, &parts[at]);
        import_block(&inner, block);
        if (block->kind < FLOW_BREAK) import_transitions(&inner, block, landings);
    }
    for (int at = 0; at < count; at++) {
        site->importer->pos = region->blocks.at[at]->pos;
        site_land(site, &landings[at]);
        block_append(site->ctx, site->out, parts[at]);
        forget_containers(site, region->blocks.at[at]->born);
    }
    site->importer->pos = region->pos;
    site_land(site, &landings[count]);
}

static void import_loop(Site *site, const FlowBlock *loop) {
    Block test = {0}, body = {0}, leave = {0};
    Landing end = {0}, next = {0};
    Site testing = site_into(site, &test), inner = site_into(site, &body), leaving = site_into(site, &leave);
    inner.loop_end = &end;
    inner.loop_next = &next;
    assign_symbols(site, loop->init);
    const Expr *condition = condition_of(&testing, loop->inverted ? NULL : loop->condition);
    import_region(&inner, loop);
    site_land(&inner, &next);
    const bool updates_first = !loop->inverted || loop->updates_before_test;
    if (updates_first) assign_symbols(&inner, loop->update);
    if (loop->inverted) {
        site_jump(&leaving, &end, "done");
        site_if(&inner, condition_of(&inner, loop->condition), (Block){0}, leave);
    }
    if (!updates_first) assign_symbols(&inner, loop->update);
    site_while(site, test, condition, body);
    site_land(site, &end);
}

static void import_branches(Site *site, const FlowBlock *block, int first) {
    if (first == block->blocks.count) return;
    const FlowBlock *branch = block->blocks.at[first];
    if (!branch->condition) {
        import_block(site, branch);
        return;
    }
    Block then = {0}, otherwise = {0};
    Site taken = site_into(site, &then), passed = site_into(site, &otherwise);
    site->importer->pos = block->pos;
    const Expr *condition = condition_of(site, branch->condition);
    site_descend(site);
    import_block(&taken, branch);
    import_branches(&passed, block, first + 1);
    site->importer->nesting--;
    site->importer->pos = block->pos;
    site_if(site, condition, then, otherwise);
}

/* What is born in the block, and the dataflow if it is a state. */
static void import_visit(Site *site, const FlowBlock *block) {
    Visit visit = {0};
    Block births = {0}, dataflow = {0};
    Site inner = site_into(site, &births);
    inner.visit = &visit;
    bring_into_being(&inner, block->born);
    inner.out = &dataflow;
    import_vertices(&inner, NULL, block->members);
    site->importer->pos = block->pos;
    block_append(site->ctx, site->out, visit.reads);
    block_append(site->ctx, site->out, births);
    site_timed(site, block->timer, dataflow);
}

static void import_block(Site *site, const FlowBlock *block) {
    site->importer->pos = block->pos;
    site_descend(site);
    if (block->kind == FLOW_STATE || block->born.count) import_visit(site, block);
    switch (block->kind) {
    case FLOW_STATE: break;
    case FLOW_REGION: import_region(site, block); break;
    case FLOW_LOOP: import_loop(site, block); break;
    case FLOW_BRANCHES: import_branches(site, block, 0); break;
    case FLOW_BREAK: site_jump(site, site->loop_end, "done"); break;
    case FLOW_CONTINUE: site_jump(site, site->loop_next, "next"); break;
    case FLOW_RETURN: site_jump(site, &site->frame->end, "returned"); break;
    }
    site->importer->nesting--;
}

void import_program(Site *site, Block *out) {
    Frame *frame = site->frame;
    const FlowBlock *whole = &frame->program->body;
    Block body = {0};
    Site between = site_into(site, &body), outside = site_into(site, out);
    between.visit = NULL;
    start_assigned_symbols(site);
    bring_into_being(site, whole->born);
    import_region(&between, whole);
    site_land(&between, &frame->end);
    block_append(site->ctx, out, frame->declarations);
    block_append(site->ctx, out, site->visit->reads);
    block_append(site->ctx, out, *site->out);
    site_timed(&outside, whole->timer, body);
}
