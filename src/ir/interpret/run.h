/* The interpreter's private form of a function. Before a run, every expression is translated once into a
 * list of instructions whose operands point straight at their values, and every tensor into a buffer. */
#ifndef PLAIT_IR_INTERPRET_RUN_H
#define PLAIT_IR_INTERPRET_RUN_H

#include "ir/interpret.h"
#include "ir/plan.h"

typedef struct {
    const Tensor *tensor;
    DType type;
    int64_t shape[MAX_RANK], elements, bytes;
    void *data;     /* NULL while it has no memory */
    bool owns_data; /* it is neither an argument nor in the workspace */
    bool in_workspace;
    double *totals; /* the elements before rounding, while a float sum or product is taken */
    int last_mention;
} Buffer;
typedef VEC(Buffer *) Buffers;

typedef struct {
    Context *ctx; /* lives as long as the run */
    const Function *fn;
    const int64_t *sizes;
    int threads;
    const Peers *peers;
    Table buffers, variables, computed; /* serve the translation only */
    Buffers mentions;                   /* a buffer for each time that the translation met its tensor */
    Pos pos;                            /* of the node or statement at hand */
    int active;                         /* lanes */
    char *workspace;
    int64_t workspace_bytes;
    struct Queue *queue; /* of transfers; NULL until a plan has one */
} Run;

/* ---- Sizes (sizes.c) ---- */

/* op_evaluate(), but index arithmetic that overflows is an error. */
Scalar evaluate_checked(Context *ctx, Pos pos, Op op, DType type, const Scalar *operands);
bool size_lookup(const Module *module, const Expr *var, const int64_t *sizes, int threads, int64_t *value);
int64_t run_size(Run *run, Pos pos, const Expr *size);

/* ---- Memory (buffers.c) ---- */

Buffer *buffer_of(Run *run, const Tensor *tensor);
void buffer_acquire(Run *run, Buffer *buffer);                      /* poisoned memory, unless it has some */
void buffer_create(Run *run, Buffer *buffer, const int64_t *shape); /* the same, for a created tensor */
void buffer_release(Buffer *buffer);
double *buffer_totals(Run *run, Buffer *buffer);
void buffer_drop_totals(Buffer *buffer);
void buffer_poison(Buffer *buffer);
void memory_poison(void *data, int64_t bytes);
void buffer_fill(Buffer *buffer, Scalar value);
void buffer_copy(Buffer *to, int64_t slot, const Buffer *from);
void workspace_acquire(Run *run);
void buffer_place(Run *run, Buffer *buffer, int64_t offset);

/* ---- Expressions (evaluate.c) ---- */

/* Lane l is at[l * step], so that a scalar, with step 0, fills every lane. */
typedef struct {
    Scalar *at;
    int step;
} Value;

static inline Scalar value_lane(Value value, int lane) {
    return value.at[lane * value.step];
}

typedef VEC(struct Instruction) Code;

typedef struct {
    Code code;
    Value value;
    DType type;
} Formula;

typedef struct {
    Buffer *buffer;
    int lanes, count;
    Value *subscripts;
    const int64_t *extents;
} Access;

typedef struct {
    Code code;
    Access access;
} Place;

Scalar *variable_of(Run *run, const Expr *var);
Formula translate_value(Run *run, const Expr *expr);
Formula translate_extent(Run *run, const Expr *expr); /* whose overflow is an error */
Place translate_place(Run *run, const Expr *place);

void code_run(Run *run, Code code);
int64_t formula_integer(Run *run, const Formula *formula);
int64_t access_offset(Run *run, const Access *access, int lane); /* fails outside the tensor */

/* How many lanes of a vector count; a scalar counts whatever the mask. */
static inline int active_lanes(const Run *run, int lanes) {
    return lanes > 1 && run->active < lanes ? run->active : lanes;
}

/* ---- What graphs and plans share (steps.c) ---- */

typedef struct {
    int64_t *var, count;
    Formula extent;
} Counter;
typedef VEC(Counter) Domain;

Counter translate_axis(Run *run, Axis axis);
Domain translate_axes(Run *run, Axes axes);

/* Visit each point of the domain in C order. They give false when there is no such point. */
bool domain_first(Run *run, Domain domain);
bool domain_next(Domain domain);

typedef struct {
    Place place;
    Formula value;
    Op reducer;
    bool exact; /* keeps totals, so that its result is rounded once */
} Store;

/* With `whole`, the store is the whole of a reduction: one that starts from the identity. */
Store translate_store(Run *run, const Expr *place, Op reducer, const Expr *value, bool whole);
void store_run(Run *run, const Store *store);
void store_reset(Run *run, const Store *store, int64_t offset); /* one element, to the identity */

/* The type in which a whole reduction to a tensor of that type accumulates. */
DType total_type(Op reducer, DType type);

typedef struct {
    const Check *check;
    Formula condition, detail;
} Guard;

Guard translate_check(Run *run, const Check *check);
void guard_run(Run *run, const Guard *guard);

/* ---- Other ranks (exchange.c) ---- */

void peers_call(Run *run, const PeerCall *call);
void exchange_run(Run *run, const Exchange *exchange, const Buffer *input, Buffer *output);

/* ---- Transfers, streams and events of a plan (transfers.c) ---- */

typedef struct {
    Buffer *input, *output;
    Formula to, from, count, stride;
} TransferCall;

TransferCall translate_transfer(Run *run, const Stmt *stmt);
void transfer_run(Run *run, const Stmt *stmt, const TransferCall *call);
void event_run(Run *run, const Stmt *stmt, int64_t number);
void require_transfers_over(Run *run);

/* ---- Library nodes (library.c), graphs (run_graph.c) and plans (run_plan.c) ---- */

typedef struct {
    Buffer *out, *a, *b;
    Formula value;
} LibraryCall;

LibraryCall translate_library(Run *run, const Stmt *stmt);
void library_run(Run *run, const Stmt *stmt, const LibraryCall *call);

typedef struct GemmCall GemmCall;
GemmCall *translate_gemm(Run *run, const Gemm *gemm); /* gemm.c */
void gemm_run(Run *run, const GemmCall *call);

void run_graph(Run *run);
void run_plan(Run *run);

#endif
