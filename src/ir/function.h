/* Modules, functions and tensors: what the graph and the plan have in common. */
#ifndef PLAIT_IR_FUNCTION_H
#define PLAIT_IR_FUNCTION_H

#include "base/array.h"
#include "ir/linear.h"
#include "ir/machine.h"

typedef enum { ROLE_TEMPORARY, ROLE_INPUT, ROLE_OUTPUT } Role;

/* Who sees a plan's buffer. A global one is whole in memory. Each worker has its own copy of the others:
 * a shared one holds a tile of rows between the stages of a kernel, a local one serves one stage. */
typedef enum { SCOPE_GLOBAL, SCOPE_SHARED, SCOPE_LOCAL } Scope;

/* The memory that the user asked for. A target without a GPU takes the GPU's as heap and as registers. */
typedef enum {
    STORAGE_ANY,
    STORAGE_REGISTER,
    STORAGE_HEAP,
    STORAGE_PINNED,
    STORAGE_THREAD,
    STORAGE_GPU_GLOBAL,
    STORAGE_GPU_SHARED,
    STORAGE_COUNT
} Storage;

/* A value of a graph or a buffer of a plan, dense and in C order. It belongs to one function. */
struct Tensor {
    const char *name; /* interned, and unlike any other name in its function */
    DType type;
    int rank;
    const Expr *shape[MAX_RANK]; /* in terms of the function's sizes, unless it is created */
    Role role;
    Scope scope;
    Storage storage;
    bool created;    /* a temporary of a plan that a statement brings into being */
    bool saved;      /* an argument that only carries a value from the forward to the backward function */
    bool replicated; /* an argument that is one value on all ranks; for temporaries that is inferred */
    /* An input whose memory also receives a new value. A plan writes it like any buffer. A graph only reads
     * it, and names the temporary that is written back after all its nodes. */
    bool inout;
    Tensor *update;
    Pos pos;
};
typedef VEC(Tensor *) Tensors;

typedef VEC(struct Node *) Nodes;
typedef VEC(struct Stmt *) Block;

typedef enum { LEVEL_GRAPH, LEVEL_PLAN } Level;

/* A condition that a run must meet. In the message, "{}" stands for the offending value. */
typedef struct {
    const Expr *condition; /* a bool */
    const Expr *detail;    /* the offending value: an i64 or an index */
    const char *message;
} Check;

enum { MAX_ANALYSES = 8 };

typedef struct Function {
    struct Module *module;
    const char *name; /* "forward" or "backward" */
    Level level;
    Pos pos;
    Tensors arguments; /* inputs, then outputs */
    Nodes nodes;       /* of a graph */
    Block body;        /* of a plan */
    /* Bytes of scratch memory in terms of the sizes and `threads`; NULL until allocations are lowered. */
    const Expr *workspace;
    Table names;
    const void *analyses[MAX_ANALYSES]; /* the pass manager's cache */
} Function;

/* What a pass decided and why, for `plait explain`. */
typedef enum {
    TOPIC_GRADIENT,
    TOPIC_FUSED,
    TOPIC_NOT_FUSED,
    TOPIC_SCHEDULE,
    TOPIC_BUFFER,
    TOPIC_COLLECTIVE,
    TOPIC_COUNT
} Topic;

typedef struct {
    Topic topic;
    const char *function;
    const char *kernel;  /* NULL if it concerns none */
    const char *subject; /* a tensor's name, or NULL */
    Pos pos;
    const char *text;
} Remark;

typedef enum { FILE_SOURCE, FILE_HEADER, FILE_SAMPLE, FILE_BUILD, FILE_OTHER } FileKind;

typedef struct {
    FileKind kind;
    const char *name, *text;
} CodeFile;

/* One compiled entry. Functions run in order, and their arguments are matched by name: an output of one
 * is the input of that name to the next. */
typedef struct Module {
    Context *ctx;
    const char *name;
    Exprs sizes;                        /* the run-time sizes: index variables, never negative */
    int ranks;                          /* that run it together; 0 if it knows of none */
    VEC(struct Algorithm *) algorithms; /* that its exchanges name, and the halves of those */
    VEC(Function *) functions;
    const struct Interface *interface; /* NULL unless it came from an SDFG */
    bool unguarded; /* its subscripts may be out of range, so no load may move past a branch around it */
    const Machine *machine;
    const char *stage; /* the last pass that ran, so that stored IR text can go on from there; or NULL */
    VEC(Remark) remarks;
    const struct StateStruct *state; /* made by the state-struct pass */
    VEC(CodeFile) files;             /* made by the last passes */
} Module;

Module *module_new(Context *ctx, const char *name); /* for machine_named("scalar") until that is set */
const Expr *module_add_size(Module *module, const char *name);

/* In a plan, the number of threads that a run may use: one more size, under a reserved name. */
#define THREADS_NAME "_threads"
const Expr *module_threads(const Module *module);

/* In a module with ranks, the number of this one: an index that values and subscripts may use, but no shape
 * and no count of a repeat, so that all ranks make the same calls. */
#define RANK_NAME "_rank"
const Expr *module_rank(const Module *module);

/* Appends a function to the module, whose sizes and ranks must be complete. */
Function *function_new(Module *module, const char *name, Level level, Pos pos);

/* Names. Tensors, sizes and plan variables each have one of their own; axes and loop counters in
 * different places may share one, but never with the others. Each call gives the hint if it is free,
 * else the hint with a number. */
const char *function_fresh_name(Function *fn, const char *hint);
const Expr *function_axis_var(Function *fn, const char *hint);
const Expr *function_fresh_var(Function *fn, const char *hint, DType type, int lanes);

/* Inputs and outputs are appended to the function's arguments. */
Tensor *tensor_new(Function *fn, const char *hint, Role role, DType type, const Expr *const *shape, int rank,
                   Pos pos);
Tensor *tensor_like(Function *fn, const char *hint, Role role, const Tensor *model);

/* Whether it is an argument that its function may write. */
static inline bool tensor_is_given_back(const Tensor *tensor) {
    return tensor->role == ROLE_OUTPUT || tensor->inout;
}

/* In a graph, what the argument's memory holds after a run: an output or an update. NULL for the others. */
static inline Tensor *argument_result(Tensor *argument) {
    return argument->role == ROLE_OUTPUT ? argument : argument->update;
}

const Expr *tensor_elements(Context *ctx, const Tensor *tensor);
bool tensor_same_shape(const Tensor *a, const Tensor *b);

/* Axes over all of a tensor, and the place that they address. */
Axes tensor_axes(Function *fn, const Tensor *tensor);
const Expr *tensor_at(Context *ctx, Tensor *tensor, Axes axes);

void remark(const Function *fn, Topic topic, const char *kernel, const Tensor *subject, const char *format,
            ...) PRINTF_LIKE(5, 6);

#endif
