/* What the checkers of graphs and plans share: names, scopes, tensors and expressions. */
#ifndef PLAIT_IR_VERIFY_CHECKER_H
#define PLAIT_IR_VERIFY_CHECKER_H

#include "ir/interface.h"
#include "ir/ir_text.h"
#include "ir/plan.h"

typedef enum { NAME_FREE, NAME_SIZE, NAME_RANK, NAME_TENSOR, NAME_AXIS, NAME_VARIABLE } NameKind;

typedef struct {
    NameKind kind;
    const Expr *var;       /* while it is in scope */
    int maps;              /* around its declaration */
    bool is_set, in_shape; /* a statement sets it; the shape of a created temporary uses it */
} Name;

typedef struct {
    bool known, written;
    bool visible;               /* in a graph: it may be read here */
    const void *defined_in;     /* in a graph: the repeat whose body defines it, or NULL */
    bool carried;               /* in a graph: it is some carry's `next` */
    bool allocated, lives;      /* in a plan: somewhere, and here */
    bool used_without_allocate; /* in a plan */
    Name creation;              /* in a plan: in scope for as long as a created temporary exists */
} TensorState;

typedef struct {
    Context *ctx;
    const Function *fn;
    Pos pos; /* of what is being checked */
    Table names, tensors, labels, seen;
    Table *owners; /* the tensors of all functions so far */
    VEC(Name *) scope;
    int walks;
    int maps; /* around the statement */
    bool masked;
} Checker;

/* What an expression may mention. */
typedef enum {
    REACH_SIZES,
    REACH_THREADS,    /* those, and the number of threads */
    REACH_VARIABLES,  /* every variable in scope */
    REACH_SCALARS,    /* those, and tensors of rank 0 */
    REACH_BEFORE_MAP, /* everything but the variables that the innermost map's body declares */
    REACH_ALL
} Reach;

#define REJECT(checker, ...) fail((checker)->ctx, STATUS_INPUT, (checker)->pos, __VA_ARGS__)

void check_name(Checker *checker, const char *name);
void declare(Checker *checker, const Expr *var, NameKind kind);
void declare_axes(Checker *checker, Axes axes, Reach reach); /* no extent sees another of these axes */
void leave_scope(Checker *checker, int outer_count);
const Name *check_variable(Checker *checker, const Expr *var); /* that it is in scope */

/* Checks the tensor's declaration when it is first met. */
TensorState *tensor_state(Checker *checker, const Tensor *tensor);
TensorState *use_tensor(Checker *checker, const Tensor *tensor);
TensorState *writable_tensor(Checker *checker, const Tensor *tensor);
const char *tensor_text(Checker *checker, const Tensor *tensor); /* 'x' (f32[B, 4]) */

/* `what` names the expression in errors, as in "an extent". */
void check_expr(Checker *checker, const Expr *expr, Reach reach, const char *what);
void check_scalar(Checker *checker, const Expr *expr, DType type, Reach reach, const char *what);
void check_place(Checker *checker, const Expr *place, Reach reach); /* all but the use of its tensor */
void check_reducer(Checker *checker, Op reducer);
void check_guard(Checker *checker, const Check *check, Reach reach);
void check_exchange_call(Checker *checker, const Exchange *exchange); /* whatever the shapes */
void check_exchange(Checker *checker, const Exchange *exchange);      /* all but the use of its tensors */

/* ---- Labels and jumps (verify_jumps.c). `walls` counts the blocks around that no jump may leave. ---- */

void open_labels(Checker *checker, Block block, int walls, const int *scope_before_stmt);
void close_labels(Checker *checker, Block block);
void check_label(Checker *checker, const char *name);
void check_jump(Checker *checker, const char *name, int walls);

/* ---- Calls of code from outside, and the interface (verify_outside.c) ---- */

void check_gemm(Checker *checker, const Gemm *gemm);
void check_foreign(Checker *checker, const Stmt *stmt);
void check_interface(Checker *checker, const Interface *interface);

void check_graph(Checker *checker);
void check_plan(Checker *checker);

#endif
