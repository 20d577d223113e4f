/* An SDFG as it has been read: its text parsed, its references resolved, its graphs checked and put in order.
 * Nothing here depends on the options of an import. */
#ifndef PLAIT_FRONT_SDFG_MODEL_H
#define PLAIT_FRONT_SDFG_MODEL_H

#include "front/sdfg/sdfg.h"
#include "front/sdfg/syntax.h"
#include "ir/plan.h"

typedef struct Program Program;
typedef struct FlowBlock FlowBlock;
typedef struct Vertex Vertex;
typedef VEC(Vertex *) Vertices;

/* Regions, maps, nested SDFGs and a tasklet's blocks inside one another; the axes of a container or a map. */
enum { MAX_SDFG_NESTING = 100, MAX_SDFG_RANK = 16 };

typedef struct {
    const Ast *begin, *end, *step, *tile; /* with its end */
} Range;
typedef VEC(Range) Subset; /* empty if there is none */

typedef enum { LIVES_IN_SCOPE, LIVES_IN_STATE, LIVES_IN_SDFG, LIVES_KEPT, LIVES_EXTERNAL } Lifetime;

typedef struct {
    const char *name;
    Pos pos;
    const char *refusal; /* what it is, if that is not supported; the rest is then unset */
    DType type;
    bool is_scalar, is_view, transient;
    Asts shape, strides, offset;
    const Ast *total_size, *start_offset; /* may be NULL */
    Storage storage;
    Lifetime lifetime;
    bool is_constant;
    Asts elements; /* of a constant, in C order */

    VEC(FlowBlock *) users;
    Vertex *first_access;
    Vertices scopes; /* for each outermost map that uses it, the innermost map around those uses */
    bool outside_maps, outside_dataflow, written, zeroed;
    bool initialised; /* some edge stores to it without resolving a conflict, or may */
    bool inherits;    /* some access node reads what none of its own edges wrote */
    bool is_private;  /* each iteration of those maps has its own */
    bool varies;      /* its layout uses a name that has no value yet when its SDFG starts */
} Container;
typedef VEC(Container *) Containers;

typedef struct {
    const char *name;
    const char *refusal;
    DType type;
    bool declared; /* else an assignment gives it its type */
    bool assigned;
    Asts guards; /* the first operands of the `and` and `or` that have it in their second */
} Symbol;

typedef struct {
    const char *name;
    const Ast *value;
} Assignment;
typedef VEC(Assignment) Assignments;

/* An edge of a state, with its memlet. */
typedef struct Wire {
    Vertex *from, *to;
    const char *from_connector, *to_connector; /* may be NULL */
    struct Wire *first, *last;                 /* of its path through maps' entries and exits */
    Container *data;                           /* NULL if it only orders, or joins two tasklets */
    Subset subset, other_subset;
    bool data_is_source, dynamic;
    const Ast *resolution; /* of conflicts: a lambda of the old value and the new; or NULL */
} Wire;
typedef VEC(Wire *) Wires;

typedef struct {
    const char *name;
    DType type; /* auto if its memlet decides */
    bool is_pointer;
} Connector;

typedef enum {
    CALL_MATMUL,
    CALL_BATCHED_MATMUL,
    CALL_GEMM,
    CALL_GEMV,
    CALL_DOT,
    CALL_GER,
    CALL_AXPY,
    CALL_EINSUM,
    CALL_TENSOR_DOT,
    CALL_TRANSPOSE,
    CALL_TENSOR_TRANSPOSE,
    CALL_REDUCE,
    CALL_COPY,
    CALL_FILL,
    CALL_MERGE,
    CALL_BROADCAST,
    CALL_ROTATE,
    CALL_CHOLESKY,
    CALL_SOLVE,
    CALL_INVERSE
} CallKind;

typedef VEC(int) AxisList;

typedef struct {
    CallKind kind;
    const char *name;
    const Ast *alpha, *beta;
    const Ast *count; /* of the elements of a vector that take part, or of places to rotate; may be NULL */
    const Ast *value; /* what a reduction starts from, or what fills; may be NULL */
    const Ast *resolution;
    bool transpose_a, transpose_b, lower, rolls;
    bool has_axes;
    AxisList axes, right_axes, permutation;
    const char *formula; /* of an einsum */
} LibraryNode;

typedef enum {
    VERTEX_ACCESS,
    VERTEX_TASKLET,
    VERTEX_ENTRY,
    VERTEX_EXIT,
    VERTEX_NESTED,
    VERTEX_LIBRARY
} VertexKind;

struct Vertex {
    VertexKind kind;
    int id;
    Pos pos;
    Wires in, out;
    Vertex *scope; /* the entry of the map around it, or that it is the exit of */
    int depth;     /* the number of maps around it */
    const char *timer;
    VEC(Connector) inputs, outputs;
    union {
        struct {
            Container *container;
            const Wire *viewed; /* the edge that says what a view looks at */
        } access;
        struct {
            const Ast *python; /* or NULL */
            const char *cpp;
        } tasklet;
        struct {
            Names parameters;
            Subset ranges;
            Executor executor;
            bool over_ranks;
            Vertex *exit;
            Vertices members; /* in order */
            Containers privates;
        } map;
        struct {
            Program *program;
            Assignments mapping;
        } nested;
        LibraryNode *library;
    };
};

typedef struct {
    FlowBlock *to;
    const Ast *condition; /* NULL if there is none */
    Assignments assignments;
    Pos pos;
} Transition;

typedef enum {
    FLOW_STATE,
    FLOW_REGION,
    FLOW_LOOP,
    FLOW_BRANCHES,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_RETURN
} FlowKind;

typedef VEC(FlowBlock *) FlowBlocks;

struct FlowBlock {
    FlowKind kind;
    const char *label;
    Pos pos;
    FlowBlock *parent, *dominator;
    int depth, number; /* the number is its place among its parent's blocks */
    VEC(Transition) out;
    Containers born; /* the transients that come into being at its start */

    /* Of a region or a loop: its start first, and each block followed by all that it dominates. Of branches:
     * their regions. */
    FlowBlocks blocks;
    const Ast *condition; /* of a loop, or of a branch's region; may be NULL */
    Assignments init, update;
    bool inverted, updates_before_test;

    VEC(Vertex) vertices;
    Vertices members; /* those outside any map, in order */
    const char *timer;
};

/* The SDFG itself, or a nested one. */
struct Program {
    const char *name;
    Program *outer;
    const Vertex *vertex; /* that it is nested in */
    Containers containers;
    VEC(Symbol *) symbols;
    Table container_names, symbol_names, constant_names;
    Names argument_names;
    Names named_by_code; /* the identifiers of its init and exit code */
    FlowBlock body;
};

struct Sdfg {
    Program *root;
    bool before_2_0, has_ranks;
    /* Two changes after the alphas of 2.0. `//` and Mod() in code round down, not to zero. And a nested SDFG
     * subscripts whole containers, not the subsets at its connectors. */
    bool floors, nests_whole_containers;
    VEC(const Container *) kept;      /* transients that outlive a run */
    VEC(const Program *) kept_owners; /* and whose they are */
    const char *foreign[FOREIGN_COUNT];
};

static inline Container *container_named(const Program *program, const char *name) {
    return table_get(&program->container_names, name);
}

static inline Symbol *symbol_named(const Program *program, const char *name) {
    return table_get(&program->symbol_names, name);
}

static inline bool is_code_vertex(const Vertex *vertex) {
    return vertex->kind == VERTEX_TASKLET || vertex->kind == VERTEX_NESTED || vertex->kind == VERTEX_LIBRARY;
}

/* A nested SDFG also sees the constants of those around it. */
Container *constant_named(const Program *program, const char *name);

const Ast *assigned_value(Assignments assignments, const char *name); /* NULL if there is none */

/* Calls `visit` for the names in its shape, strides and offsets. */
void container_visit_names(const Container *container, void (*visit)(const Ast *, void *), void *data);

/* The names that DaCe's generated code needs from outside, as a set: its signature has no other symbols. */
Table names_in_signature(Context *ctx, const Sdfg *sdfg);

#endif
