/* The parts of the C-family printer, as they see each other. */
#ifndef PLAIT_TARGET_CFAMILY_PRINTER_H
#define PLAIT_TARGET_CFAMILY_PRINTER_H

#include "base/text.h"
#include "plan/metadata.h"
#include "target/cfamily/cfamily.h"
#include "target/cfamily/names.h"

/* One translation unit in the making. Types and helpers are defined as they are first asked for. */
typedef struct {
    Context *ctx;
    const Module *module;
    const Dialect *dialect;
    Text includes, types, helpers, code;
    Table defined;
    Table names, answers, codes; /* what unit_name(), find_helper() and expr_code() have given */
    bool wants_posix;
    struct Foreign *foreign; /* the module's C++, if it has any */
} Unit;

Unit *unit_new(const Module *module, const Dialect *dialect);
void unit_include(Unit *unit, const char *header);
const char *unit_text(const Unit *unit, const char *heading);
bool unit_lacks(Unit *unit, const char *name);       /* true once for each name */
const char *unit_name(Unit *unit, const char *name); /* c_name() of an interned name, remembered */

/* The type of a value in C. A bool vector has 32-bit lanes of all ones or all zeros. */
typedef struct {
    DType type;
    int lanes;
} Shape;
const char *c_type(Unit *unit, Shape shape);

/* The name of a helper, defined on first use; NULL if the dialect has no pattern for it. */
const char *find_helper(Unit *unit, const char *name, Shape shape, DType from);
const char *need_helper(Unit *unit, const char *name, Shape shape);

/* Defines a function that applies the operation, or the cast, to each lane in turn. */
const char *lane_by_lane(Unit *unit, Op op, Shape shape, DType from);

/* Text with the precedence of its outermost operator, so that it gets parentheses only where needed. */
typedef enum { BINDS_LOOSELY, BINDS_AS_SUM, BINDS_AS_PRODUCT, BINDS_AS_PREFIX, BINDS_TIGHTLY } Binding;
typedef struct {
    const char *text;
    Binding binding;
} Code;

Code tight(const char *text);

/* Operands have all the lanes. `shape` has their type, and for a cast that of the result. */
Code operation_code(Unit *unit, Op op, Shape shape, const Code *operands);
Code cast_code(Unit *unit, Shape shape, DType from, Code operand);
Code constant_code(Unit *unit, DType type, Scalar value);

/* heads.c: a generated function's name and parameters. Its callers have variables of the same names. */
typedef struct {
    const char *type, *name;
} Parameter;
typedef struct {
    const char *name;
    VEC(Parameter) parameters;
    bool takes_worker; /* as the first */
} Head;

void head_add(Unit *unit, Head *head, const char *type, const char *name);
void head_add_worker(Unit *unit, Head *head);
void head_add_symbols(Unit *unit, Head *head, Exprs symbols);
void head_add_buffer(Unit *unit, Head *head, const Tensor *tensor, bool writes, const char *qualifier);
const char *head_declared(Context *ctx, Head head);
const char *head_called(Context *ctx, Head head, const char *worker);

/* Prints the statements of one C function. */
typedef struct {
    Unit *unit;
    const Function *fn;
    const char *active; /* the lanes that count, inside a masked block; else NULL */
    bool streamed;      /* a store has gone past the caches, so the function must end with a fence */
    Pos pos;
    void (*print_call)(void *frame, const Stmt *kernel);
    void *frame;
    int checks, transfers; /* printed so far: in the function, and in the module */
    const char *give_up;   /* the statement that ends the function once the worker has failed */
    Table jumps;           /* each jump's statement in C, and the labels that a goto names */
    int open_timers;
} Printer;

Code expr_code(Printer *printer, const Expr *expr, int lanes); /* a scalar is spread to that many lanes */
void print_store(Printer *printer, const Stmt *store);
void print_fence(Printer *printer); /* if one is needed */
void print_block(Printer *printer, Block block);

/* jumps.c: a jump is a break or a continue where that says the same. */
void choose_jumps(Printer *printer, Block block, bool is_loop_body); /* before the block is printed */
void print_label(Printer *printer, const Stmt *label);
void print_jump(Printer *printer, const Stmt *jump);

/* workers.c: what each thread has in the state, which its code knows as `worker`. */
void need_worker(Unit *unit);
void need_clock(Unit *unit); /* seconds_now() */
void print_create(Printer *printer, const Stmt *create);
void print_timed(Printer *printer, const Stmt *timed);
void print_worker_functions(Unit *unit); /* plait_outcome() and NAME_timer() */

/* foreign.c: the unit of C++, and calls into it. */
typedef struct Foreign Foreign;
Foreign *foreign_new(const Module *module);
void print_foreign_call(Printer *printer, const Stmt *foreign);
bool print_foreign_loop(Printer *printer, Stmt *loop); /* false if the loop stays in C */
CodeFile foreign_file(Foreign *foreign, const char *heading);
extern const char foreign_prelude[], foreign_blas[];

/* The fields of the state that init makes and exit frees. */
typedef struct StateStruct {
    const char *definition;
    const Expr *workspace; /* bytes, for whichever function needs most */
    int timers;
    bool has_checks, communicates;
    bool grows;                    /* a run enlarges the workspace, in place of refusing */
    bool has_message;              /* of the last failure */
    const char *worker_definition; /* NULL if nothing needs workers */
    VEC(const char *) timer_names; /* the user's */
    int rooms;                     /* the pieces of memory that grow, in each worker */
    Table numbers;                 /* of those timers by name, and of the rooms by tensor */
    bool has_foreign, may_fail;    /* the second: a worker may */
} StateStruct;

void print_life_cycle(Unit *unit); /* life_cycle.c: init, exit, and plait_reserve() if the workspace grows */
const char *size_list(Unit *unit, const char *before); /* each size, after a comma and that text */
void print_entry_points(Unit *unit, const PassOptions *options);

/* peers.c: what code that communicates has beside that. Its functions are printed as static ones that take
 * the peers; the exported ones wrap them, unless the code is to be loaded. */
void print_peers(Unit *unit, const PassOptions *options);
void print_function_on_comm(Unit *unit, const Function *fn);

const char *sample_text(const Module *module); /* sample.c */

#endif
