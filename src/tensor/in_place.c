/* Outputs and the next values of carries have to be defined where they are, so a copy into one cannot be
 * forwarded. Instead the node that computes the copied temporary is made to define them. */
#include "tensor/nodes.h"

static void add_candidates(Context *ctx, const Node *node, const Table *pinned, Table *candidates) {
    Tensors defined = {0};
    if (node_output(node)) PUSH(ctx, defined, node_output(node));
    if (node->kind == NODE_REPEAT)
        EACH (carry, node->repeat.carries) PUSH(ctx, defined, carry->final);
    EACH (tensor, defined)
        if (!table_get(pinned, *tensor)) table_add(ctx, candidates, *tensor);
}

/* Drops the copies, and records which pinned tensor takes the place of each temporary. */
static void drop_copies(Context *ctx, Nodes *nodes, Table *pinned, Table *replacements) {
    Table candidates = {0}; /* the temporaries of this block */
    Nodes kept = {0};
    EACH (each, *nodes) {
        Node *node = *each;
        Tensor *source = copied_tensor(node);
        if (source && table_get(pinned, computed_tensor(node)) && table_get(&candidates, source) &&
            !table_get(replacements, source)) {
            table_put(ctx, replacements, source, computed_tensor(node));
            continue;
        }
        if (node->kind == NODE_REPEAT) {
            EACH (carry, node->repeat.carries) table_add(ctx, pinned, carry->next);
            drop_copies(ctx, &node->repeat.body, pinned, replacements);
        }
        add_candidates(ctx, node, pinned, &candidates);
        PUSH(ctx, kept, node);
    }
    *nodes = kept;
}

static void replace_tensors(Nodes nodes, const Table *replacements, Rewrite *rewrite) {
    EACH (each, nodes) {
        Node *node = *each;
        if (node->kind == NODE_REPEAT) {
            EACH (carry, node->repeat.carries) {
                carry->initial = tensor_replaced(replacements, carry->initial);
                carry->final = tensor_replaced(replacements, carry->final);
            }
            replace_tensors(node->repeat.body, replacements, rewrite);
            continue;
        }
        node_replace_reads(node, rewrite);
        if (node->kind == NODE_EXCHANGE)
            node->exchange.output = tensor_replaced(replacements, node->exchange.output);
        if (node->kind == NODE_COMPUTE)
            node->compute.place = same_element(
                rewrite->ctx, tensor_replaced(replacements, computed_tensor(node)), node->compute.place);
    }
}

void pin_arguments(const Function *fn, Table *pinned) {
    EACH (argument, fn->arguments) {
        table_add(fn->module->ctx, pinned, *argument);
        if ((*argument)->update) table_add(fn->module->ctx, pinned, (*argument)->update);
    }
}

void define_in_place(Function *fn) {
    Context *ctx = fn->module->ctx;
    Table pinned = {0}, replacements = {0};
    pin_arguments(fn, &pinned);
    drop_copies(ctx, &fn->nodes, &pinned, &replacements);
    Rewrite rewrite = tensor_replacement(ctx, &replacements);
    if (replacements.count) replace_tensors(fn->nodes, &replacements, &rewrite);
}
