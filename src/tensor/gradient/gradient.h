/* The parts of reverse-mode differentiation. tensor/differentiate.c says how they fit together. */
#ifndef PLAIT_TENSOR_GRADIENT_GRADIENT_H
#define PLAIT_TENSOR_GRADIENT_GRADIENT_H

#include "tensor/nodes.h"

/* A clone of an exchange in a loop, which will read what forward got. */
typedef struct {
    Tensor *original; /* the output in forward */
    Axes iteration;   /* of each loop around it, outermost first: which, as a formula, and of how many */
} Replay;

/* What is known of backward's tensors because there are ranks. Their clones inherit it. */
typedef struct {
    Table summed;     /* the set of replicated tensors whose gradient is yet to be summed over the ranks */
    Table replays;    /* from a tensor to its Replay */
    Table recordings; /* replay.c's, by the original */
} RankNotes;

/* ---- clone.c: computing the forward values again ---- */

typedef struct {
    Function *into;
    Table clones;      /* from each tensor to the one that stands for it */
    Tensors originals; /* the keys of that table */
    Rewrite rewrite;
    bool across_functions; /* the nodes come from another function, so their axes need new names */
    RankNotes *ranks;
    Axes loops; /* the counters of the clones of loops that are open */
} Cloner;

Cloner *cloner_new(Function *into, bool across_functions, RankNotes *ranks);
void cloner_map(Cloner *cloner, Tensor *original, Tensor *clone);

/* Appends clones that define new temporaries. Of the checks, only those on sizes alone are cloned, and
 * only into another function. */
void clone_nodes(Cloner *cloner, Nodes nodes, Nodes *clones);

/* ---- activity.c: which tensors have a gradient ---- */

/* Whether a gradient that reaches the expression goes on to its operands, or to its tensor. */
bool passes_gradient(const Expr *expr);

/* The set of tensors on a differentiable path from a parameter to a result. */
Table active_tensors(Context *ctx, Nodes nodes, Tensors parameters, Tensors results);

/* ---- sweep.c and reverse_loop.c: going backwards through nodes and loops ---- */

/* The state of the reverse sweep over one block. */
typedef struct {
    Function *fn;
    Context *ctx;
    Table *active;
    RankNotes *ranks;
    Nodes nodes;               /* made so far */
    Table parts;               /* from a tensor to the Tensors whose sum is its gradient */
    Tensors receivers;         /* the keys of that table */
    struct Reversal *reversal; /* of the loop whose body this is, or NULL */
} Sweep;

void sweep_nodes(Sweep *sweep, Nodes nodes);

/* A temporary of the tensor's shape, in the type in which its gradient is computed. */
Tensor *gradient_tensor(const Sweep *sweep, const Tensor *of);
void add_gradient_part(Sweep *sweep, Tensor *of, Tensor *part);

/* Defines `total` as the sum of the tensor's parts, and forgets them. */
void sum_gradient(Sweep *sweep, const Tensor *of, Tensor *total);

/* The same into a tensor of its choice: a lone part stands for itself, even if it is narrow. */
Tensor *take_gradient(Sweep *sweep, const Tensor *of);

bool has_gradient(const Sweep *sweep, const Tensor *tensor); /* any parts so far */

static inline bool is_active(const Sweep *sweep, const Tensor *tensor) {
    return table_get(sweep->active, tensor) != NULL;
}

void reverse_loop(Sweep *sweep, Node *forward);

/* The load itself; or if it moves along an outer tensor as the loop runs, a load of a window that stands
 * for one iteration's part. A gradient of all of that tensor in each iteration would be quadratic work. */
const Expr *through_window(Sweep *sweep, const Expr *load, PlaceAxes split);

/* ---- derivative.c, rules.c and contribution.c: going backwards through one node ---- */

/* The gradient by one part of a node's value: exactly 0 where the mask is false, whatever the value is.
 * The value is a chain of products and quotients whose left operands lead back to the node's gradient. */
typedef struct {
    const Expr *mask, *value;
} Adjoint;

static inline Adjoint adjoint_everywhere(Context *ctx, const Expr *value) {
    return (Adjoint){expr_number(ctx, TYPE_BOOL, 1), value};
}

/* Gives each active tensor that the node reads its share of the node's gradient. */
void differentiate_compute(Sweep *sweep, const Node *node, Tensor *gradient);

/* The chain rule for one operand. `result` is the cheapest way to get the value of `expr`. */
Adjoint operand_adjoint(Context *ctx, const Expr *expr, const Expr *result, int operand, Adjoint adjoint);

const Expr *adjoint_masked(Context *ctx, Adjoint adjoint);

/* Adds the nodes that sum a load's adjoint over the axes into a part of its tensor's gradient. */
void contribute(Sweep *sweep, Pos pos, Axes axes, const Expr *load, Adjoint adjoint);

/* ---- crossings.c, reverse_exchange.c and replay.c: going backwards on several ranks ---- */

/* Before the sweep, gives per-rank work copies of the replicated values that it reads. A result whose
 * gradient is not replicated may be replaced by such a copy. */
void mark_crossings(Sweep *sweep, Tensors results, Tensors gradients);

void reverse_crossing(Sweep *sweep, const Node *copy);
void reverse_exchange(Sweep *sweep, const Node *node);

/* After the sweep, makes the cloned exchanges in loops read recordings. Once backward's dead values are gone,
 * the second makes forward save those that are still read. */
void replay_exchanges(RankNotes *notes, Function *forward, Function *backward, Nodes nodes);
void record_exchanges(RankNotes *notes, Function *forward, const Function *backward);

/* ---- save.c: what forward hands to backward ---- */

const char *saved_name(const Function *forward, const Function *backward,
                       const Tensor *original); /* free in both */

/* Decides for each forward value that backward reads whether it is recomputed, saved, or read from a
 * result, and changes both functions to match. `cloner` made backward's copy of forward. */
void save_or_recompute(Function *forward, const Cloner *cloner);

#endif
