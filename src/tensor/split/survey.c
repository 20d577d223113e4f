/* Who defines and who reads each tensor, block by block. */
#include "ir/replication.h"
#include "tensor/split/split.h"

Numbers readers_of(const Survey *survey, const Tensor *tensor) {
    const Numbers *readers = table_get(&survey->readers, tensor);
    return readers ? *readers : (Numbers){0};
}

static void survey_node(Survey *survey, int number) {
    Context *ctx = survey->fn->module->ctx;
    Tensors reads = {0}, defined = {0};
    node_reads(ctx, survey->nodes->at[number], &reads);
    node_defines(ctx, survey->nodes->at[number], &defined);
    EACH (tensor, reads) {
        Numbers *readers = RECORD(ctx, &survey->readers, *tensor, Numbers);
        if (!readers->count || LAST(*readers) != number) PUSH(ctx, *readers, number);
    }
    EACH (tensor, defined) *RECORD(ctx, &survey->definers, *tensor, int) = number;
}

static Survey *survey_block(Function *fn, Nodes *nodes, const Table *differing, Surveys *all) {
    Context *ctx = fn->module->ctx;
    Survey *survey = NEW(ctx, Survey);
    *survey = (Survey){fn, nodes, differing, .owners = NEW_ARRAY(ctx, const Region *, nodes->count)};
    PUSH(ctx, *all, survey);
    for (int number = 0; number < nodes->count; number++) {
        Node *node = nodes->at[number];
        survey_node(survey, number);
        if (node->kind != NODE_REPEAT) continue;
        Survey *body = survey_block(fn, &node->repeat.body, differing, all);
        EACH (carry, node->repeat.carries) table_add(ctx, &body->pinned, carry->next);
    }
    return survey;
}

Surveys survey_function(Function *fn) {
    Context *ctx = fn->module->ctx;
    Table *differing = NEW(ctx, Table);
    *differing = differing_tensors(fn);
    Surveys all = {0};
    Survey *outermost = survey_block(fn, &fn->nodes, differing, &all);
    EACH (argument, fn->arguments)
        if (argument_result(*argument)) table_add(ctx, &outermost->pinned, argument_result(*argument));
    return all;
}
