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
} Unit;

Unit *unit_new(const Module *module, const Dialect *dialect);
void unit_include(Unit *unit, const char *header);
const char *unit_text(const Unit *unit, const char *heading);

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
} Printer;

Code expr_code(Printer *printer, const Expr *expr, int lanes); /* a scalar is spread to that many lanes */
void print_store(Printer *printer, const Stmt *store);
void print_fence(Printer *printer); /* if one is needed */
void print_block(Printer *printer, Block block);

/* The fields of the state that init makes and exit frees. */
typedef struct StateStruct {
    const char *definition;
    const Expr *workspace; /* bytes, for whichever function needs most */
    int timers;
    bool has_checks, communicates;
} StateStruct;

void print_entry_points(Unit *unit, const PassOptions *options);

/* peers.c: what code that communicates has beside that. Its functions are printed as static ones that take
 * the peers; the exported ones wrap them, unless the code is to be loaded. */
void print_peers(Unit *unit, const PassOptions *options);
void print_function_on_comm(Unit *unit, const Function *fn);

const char *sample_text(const Module *module); /* sample.c */

#endif
