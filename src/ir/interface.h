/* How the callers of a module that came from an SDFG see it: DaCe's names, kinds and order of parameters, and
 * the C++ that the SDFG brings along. Passes on plans ignore it; the driver and the targets read it. */
#ifndef PLAIT_IR_INTERFACE_H
#define PLAIT_IR_INTERFACE_H

#include "ir/function.h"

typedef enum {
    PASSED_ARRAY,  /* an argument, by address */
    PASSED_SCALAR, /* an argument of rank 0, by value */
    PASSED_SYMBOL, /* a size or an input of rank 0, by value */
    PASSED_KEPT, /* an inout argument that no caller gives: it lives from init to exit, and starts as zeros */
    PASSED_EXTERNAL, /* the same, in memory that a caller of the C interface lends */
    PASSED_RANK,     /* a size that MPI supplies: this process's number */
    PASSED_RANKS,    /* and the number of processes */
    PASSED_COUNT
} Passing;

typedef struct {
    const char *name; /* interned: that of the module's size or argument, unless it is pinned */
    Passing passing;
    DType type;
    const Expr *pinned; /* a symbol's value, if it was compiled in; else NULL */
    int position;       /* among the positional arguments, from 1; 0 if it is given by name alone */
    bool unused;        /* a symbol that DaCe leaves out of the C signatures, since only shapes mention it */
    /* An array that is not dense and in C order has one axis in the plan, which spans all of its memory.
     * These then say how callers see it, in elements and in terms of the sizes. Otherwise they are empty. */
    Exprs shape, strides;
} InterfaceItem;

/* C++ around the foreign statements, which share one translation unit with it. */
typedef enum {
    FOREIGN_GLOBAL, /* at file scope */
    FOREIGN_STATE,  /* fields of the struct that the code knows as `__state` */
    FOREIGN_INIT,
    FOREIGN_EXIT,
    FOREIGN_COUNT
} ForeignPart;

typedef struct Interface {
    VEC(InterfaceItem) parameters;      /* sorted by name, byte by byte */
    const char *foreign[FOREIGN_COUNT]; /* each may be NULL */
} Interface;

const InterfaceItem *interface_parameter(const Interface *interface,
                                         const char *name); /* NULL if it has none */

#endif
