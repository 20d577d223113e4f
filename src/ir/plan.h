/* The plan: statements over buffers that may be written many times. Passes take it from maps over whole
 * buffers down to loops over vectors and offsets, which a target prints without deciding anything. */
#ifndef PLAIT_IR_PLAN_H
#define PLAIT_IR_PLAN_H

#include "ir/exchange.h"

typedef enum {
    STMT_MAP,
    STMT_LOOP,
    STMT_WHILE,
    STMT_IF,
    STMT_MASKED,
    STMT_KERNEL,
    STMT_LET,
    STMT_SET,
    STMT_STORE,
    STMT_PREFETCH,
    STMT_COPY,
    STMT_LIBRARY,
    STMT_CHECK,
    STMT_ALLOCATE,
    STMT_TRANSFER,
    STMT_RECORD,
    STMT_WAIT,
    STMT_LABEL,
    STMT_JUMP,
    STMT_CREATE,
    STMT_TIMED,
    STMT_GEMM,
    STMT_FOREIGN
} StmtKind;

/* A stream runs its statements in order, beside the other streams. All statements are on the main one, but
 * for transfers and records that name another. */
typedef enum { STREAM_MAIN, STREAM_TRANSFERS, STREAM_COUNT } Stream;
enum { MAX_EVENTS = 64 };

/* The part of its tensors that a transfer works on, in elements: the offsets in the output and the input, and
 * the count and stride of a PlaitCall. */
typedef struct {
    const Expr *to, *from, *count, *stride;
} Window;

typedef enum {
    MAP_ANY,
    MAP_CORES, /* its iterations are spread over the cores, and never meet */
    MAP_TILE   /* its first axis is the rows of a tile, past which shared buffers hold nothing of value */
} MapLevel;

/* Where the user asked for a map to run. A target without a GPU takes the last two as it takes ON_THREADS. */
typedef enum { ON_ANY, ON_ONE_THREAD, ON_THREADS, ON_GPU_GRID, ON_GPU_BLOCK, ON_COUNT } Executor;

/* Memory from an element on, counted in C order. It is no load, so no pass takes it for a value. */
typedef struct {
    Tensor *tensor;
    const Expr *offset;
} Pointer;

/* Element (i, j) is i * row_stride + j * column_stride past the first. */
typedef struct {
    Pointer first;
    const Expr *row_stride, *column_stride;
} Matrix;

/* c = alpha * a @ b + beta * c, by a BLAS, in f32 or f64. `c` has the rows and the columns, and overlaps
 * neither operand. It is not read if beta is 0. No extent is negative. */
typedef struct {
    Matrix a, b, c;
    const Expr *rows, *columns, *depth, *alpha, *beta;
} Gemm;

typedef enum { BIND_VALUE, BIND_ELEMENT, BIND_READ_POINTER, BIND_POINTER, BIND_COUNT } BindKind;

/* A name that foreign code sees: a scalar's value, an element that it may assign to, or a pointer. */
typedef struct {
    const char *name;
    BindKind kind;
    const Expr *value; /* of BIND_VALUE */
    Pointer address;   /* of the others */
} ForeignName;

static inline bool foreign_name_writes(const ForeignName *name) {
    return name->kind == BIND_ELEMENT || name->kind == BIND_POINTER;
}

typedef enum {
    LIBRARY_FILL,   /* out[...] = value */
    LIBRARY_MATMUL, /* out[i, j] = sum over k of a[i, k] * b[k, j], either operand perhaps transposed */
    LIBRARY_REDUCE  /* out = a reduced over the axes whose bits are set */
} LibraryKind;

typedef struct Stmt {
    StmtKind kind;
    Pos pos;
    Block body; /* of a map, loop, while, if, masked, kernel or timed. Variables live to its end. */
    union {
        /* Iterations may run in any order: they meet only in stores with a reducer. */
        struct {
            Axes axes;
            MapLevel level;
            Executor executor;
        } map;
        /* for (var = begin; var < end; var += step), with a positive step */
        struct {
            const Expr *var, *begin, *end;
            int64_t step;
            bool one_thread; /* the user asked for that, whether or not the iterations are independent */
        } loop;
        /* while and if */
        struct {
            const Expr *condition;
            Block otherwise; /* of an if */
        } branch;
        /* In the body only the first `active` lanes of a vector count: loads give 0 in the others and
         * touch no memory there, and stores and sets leave them alone. These do not nest. */
        struct {
            const Expr *active;
        } masked;
        /* A unit of fusion, timing and code: it stands outside any map and becomes one function. */
        struct {
            const char *name;
            int unit; /* the translation unit, from 1; 0 until files are split */
        } kernel;
        /* let declares a variable and set changes one. A scalar value fills every lane. */
        struct {
            const Expr *var, *value;
        } assign;
        /* place = value, or with a reducer place = reducer(place, value), lane after lane. A fresh store
         * stands directly in a map and has a reducer: before the map starts, the elements that the axes
         * in its place address become the identity, even if another axis is empty.
         * `streams` is NULL, or a hint: a bool of the sizes that says when not to keep the place in cache. */
        struct {
            const Expr *place, *value, *streams;
            Op reducer;
            bool fresh;
        } store;
        /* A hint without effect; the place may be out of range. */
        struct {
            const Expr *place;
        } prefetch;
        /* Copies all of a tensor, converting if the types differ. With a slot, `to` has one more axis in
         * front, and receives the copy at that subscript. */
        struct {
            Tensor *to, *from;
            const Expr *slot;
        } copy;
        struct {
            LibraryKind kind;
            Tensor *out, *a, *b;
            const Expr *value;             /* fill */
            bool transpose_a, transpose_b; /* matmul */
            Op reducer;                    /* reduce */
            uint32_t axes;
        } library;
        /* Ends the run with an error unless the condition holds. It stands outside kernels and maps. */
        Check check;
        /* Until the end of the block, the temporary lives at this byte offset in the workspace. */
        struct {
            Tensor *tensor;
            const Expr *offset;
        } allocate;
        /* A collective call, on whole tensors if the window has no count. On another stream it starts after
         * what the main one has done so far, and uses its buffers until a wait shows that it is over. Calls
         * reach the other ranks in the order of the plan. Like the next, it stands outside kernels and maps.
         */
        struct {
            Exchange exchange;
            Window window;
            Stream stream;
        } transfer;
        /* A record makes the event stand for all that its stream has been given so far. A wait holds the main
         * stream until that is over; it has no effect if the event was never recorded. */
        struct {
            const Expr *number; /* an index below MAX_EVENTS */
            Stream stream;      /* of a record */
        } event;
        /* A jump goes on at the label of that name, in its own block or one around it, but never leaves a
         * map, a kernel, a masked or a timed block. No two labels share a name. A variable or a created
         * temporary may be used only where every path has passed its declaration. */
        const char *label; /* interned */
        /* The temporary exists from here to the end of the block, and starts with nothing of value. Its shape
         * may use the variables in scope that are never set; a negative extent is empty. Each iteration of
         * a map around it has its own. */
        Tensor *created;
        /* Adds the time that the body takes to the user's timer of that name, which is any text. */
        const char *timer; /* interned */
        Gemm *gemm;
        /* C++ that runs as it is written. It may have effects of its own, so it is never dropped or repeated.
         */
        struct {
            const char *code;
            VEC(ForeignName) names;
        } foreign;
    };
} Stmt;

Stmt *stmt_new(Context *ctx, StmtKind kind, Pos pos);
Stmt *stmt_map(Context *ctx, Pos pos, Axes axes, Block body);
Stmt *stmt_loop(Context *ctx, Pos pos, const Expr *var, const Expr *begin, const Expr *end, int64_t step,
                Block body);
Stmt *stmt_assign(Context *ctx, StmtKind kind, Pos pos, const Expr *var, const Expr *value);
Stmt *stmt_store(Context *ctx, Pos pos, const Expr *place, Op reducer, const Expr *value);
Stmt *stmt_copy(Context *ctx, Pos pos, Tensor *to, Tensor *from, const Expr *slot);
Stmt *stmt_transfer(Context *ctx, Pos pos, Exchange exchange, Window window, Stream stream);
Stmt *stmt_record(Context *ctx, Pos pos, const Expr *event, Stream stream);
Stmt *stmt_wait(Context *ctx, Pos pos, const Expr *event);

Stmt *stmt_branch(Context *ctx, StmtKind kind, Pos pos, const Expr *condition, Block body); /* if or while */
Stmt *stmt_check(Context *ctx, Pos pos, Check check);
Stmt *stmt_label(Context *ctx, StmtKind kind, Pos pos, const char *name); /* a label or a jump */
Stmt *stmt_create(Context *ctx, Tensor *tensor);                          /* marks it as created */

Block block_of(Context *ctx, Stmt *stmt);
void block_append(Context *ctx, Block *block, Block more);

/* Calls `visit` for every statement, parents before children. */
void block_visit(Block block, void (*visit)(Stmt *stmt, void *data), void *data);

/* Calls `visit` with the address of each expression of this statement, but not of its children. The
 * variables that it binds are left out; the variable of a set is not, nor is the shape of what it creates. */
void stmt_visit_exprs(Stmt *stmt, void (*visit)(const Expr **expr, void *data), void *data);

/* Calls `visit` for each address of a gemm or a foreign statement. What it writes, it may also read. */
void stmt_visit_addresses(Stmt *stmt, void (*visit)(Pointer *address, bool writes, void *data), void *data);

/* Calls `visit` for each tensor that the statement takes whole or by address, with a result last. */
void stmt_visit_tensors(Stmt *stmt, void (*visit)(Tensor *tensor, void *data), void *data);

/* Rewrites every expression in the block, in place. */
void block_rewrite(Block block, Rewrite *rewrite);

/* Rebuilds the block and those inside it, innermost first: `replace` appends what takes each statement's
 * place, which may be the statement itself. */
typedef void StmtReplacer(Function *fn, Stmt *stmt, Block *out);
void block_replace(Function *fn, Block *block, StmtReplacer *replace);

/* Appends the tensors that the block mentions and the list lacks, in order of appearance. */
void block_tensors(Context *ctx, Block block, Tensors *found);

/* Appends the transfers of the block, in the order of block_visit(). */
void block_transfers(Context *ctx, Block block, Block *found);

/* Whether a graph or a plan of the module has a collective call, or asks for its rank (communicates.c). */
bool module_communicates(const Module *module);

/* Whether a check comes after a collective call. A rank may then have sent values that it goes on to reject,
 * so a run must end with a barrier, which no rank passes unless all have passed their checks. */
bool function_checks_late(const Function *fn);

#endif
