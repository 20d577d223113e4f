/* What the graph passes share: questions about nodes, and small edits of them. */
#ifndef PLAIT_TENSOR_NODES_H
#define PLAIT_TENSOR_NODES_H

#include "ir/graph.h"

static inline Tensor *computed_tensor(const Node *compute) {
    return compute->compute.place->tensor;
}

/* What a compute node or an exchange defines; NULL for the others. */
static inline Tensor *node_output(const Node *node) {
    if (node->kind == NODE_EXCHANGE) return node->exchange.output;
    return node->kind == NODE_COMPUTE ? computed_tensor(node) : NULL;
}

/* The same element of another tensor. */
static inline const Expr *same_element(Context *ctx, Tensor *tensor, const Expr *load) {
    return expr_load(ctx, tensor, load->args, load->count);
}

bool expr_uses_axes(const Expr *expr, Axes axes);
bool axes_never_empty(Axes axes); /* whatever the sizes are */

/* Makes a temporary with an element for each iteration of the axes, and gives that element. */
const Expr *place_over(Function *fn, const char *hint, DType type, Axes axes, Pos pos);

/* Whether the subscripts are distinct axes that each span their axis of the tensor. */
bool place_is_plain(const Expr *place, Axes axes);

/* The axes in the order in which the place's subscripts have them, and the others in their own. */
typedef struct {
    Axes kept, reduced;
} PlaceAxes;
PlaceAxes place_axes(Context *ctx, const Expr *place, Axes axes);

/* Whether every subscript in the expression is shown to be in range by these axes alone. A node may owe
 * that to a check, or to another axis being empty, so work that is moved away from those must ask. */
bool loads_in_range(Context *ctx, const Expr *expr, Axes axes);

/* The tensor that the node copies element for element, with no change of type or shape; or NULL. */
Tensor *copied_tensor(const Node *node);

/* `to` may have one more axis in front, along which `from` is repeated. */
Node *node_copy(Function *fn, Pos pos, Tensor *to, Tensor *from);
Node *node_zeros(Function *fn, Pos pos, Tensor *tensor);

/* Appends the tensors that a node reads, with repeats. For a loop that includes its own. */
void node_reads(Context *ctx, const Node *node, Tensors *found);

/* Appends the tensors that a node defines for the nodes after it. */
void node_defines(Context *ctx, const Node *node, Tensors *found);

/* Rewrites all that a compute or check node evaluates. The tensor that it defines stays. */
void node_rewrite(Node *node, Rewrite *rewrite);

/* A rewrite that turns loads of the table's keys into loads of its values. */
Rewrite tensor_replacement(Context *ctx, const Table *replacements);
Tensor *tensor_replaced(const Table *replacements, Tensor *tensor);

/* Applies such a rewrite to any node but a loop. */
void node_replace_reads(Node *node, Rewrite *replacement);

/* For comparing amounts of memory or work: a typical number stands for each run-time size. */
double nominal_size(const Module *module, const Expr *size);
double nominal_bytes(const Module *module, const Tensor *tensor);

/* Where each tensor of a graph comes from. Inputs have no entry. */
typedef struct {
    Node *node;
    Carry *carry; /* if the node is a loop */
} Definition;
void find_definitions(Context *ctx, Nodes nodes, Table *definitions);

/* Appends the tensors from which this one is directly made, with repeats. */
void tensor_sources(Context *ctx, const Table *definitions, const Tensor *tensor, Tensors *found);

/* Appends what a graph is run for: its outputs and updates, and what its checks read. */
void graph_roots(const Function *fn, Tensors *found);

/* Adds the tensors that no other can stand in for: the arguments, and their updates. */
void pin_arguments(const Function *fn, Table *pinned);

/* Where an output or a carry's next value only copies a temporary, computes it in that one's stead. */
void define_in_place(Function *fn);

void remove_dead_values(Function *fn);

#endif
