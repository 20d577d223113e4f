/* Python statements over variables: the code of a tasklet, or a formula of the importer's own.
 *
 * A variable is the expression that it was last given, so straight code and plain branches leave nothing
 * behind but the stores of their results. Only a loop puts the variables that it changes in memory. */
#ifndef PLAIT_FRONT_SDFG_ROUTINE_H
#define PLAIT_FRONT_SDFG_ROUTINE_H

#include "front/sdfg/importer.h"

/* Where an output goes. */
typedef struct {
    View view;
    const Ast *resolution;
} Outlet;

typedef struct {
    const char *name;
    DType type;         /* auto until it is assigned */
    const Expr *value;  /* NULL until then */
    const Expr *memory; /* the element that holds it, in and after a loop */
    bool is_array;      /* its elements are those of its first outlet */
    bool is_output;
    bool immediate; /* an output that each assignment writes, since not every run may */
    VEC(Outlet) outlets;
} Variable;

typedef VEC(Variable) Variables;

struct Routine {
    Variables variables;
    Tensors changing; /* what the code stores to as it goes, so that a value read from there must be held */
    bool is_formula;  /* it sees no names but its own */
};

Site routine_open(const Site *site);
Variable *routine_add(Site *site, const char *name);
Variable *routine_variable(const Site *site, const char *name); /* NULL if there is none */
void routine_define(Site *site, const char *name, Typed value);
void routine_define_array(Site *site, const char *name, View view);
void routine_run(Site *site, const Ast *suite);
void routine_run_text(Site *site, const char *code);

bool routine_knows(const Site *site, const char *name);
Typed routine_value(Site *site, const char *name);
Typed routine_element(Site *site, const Ast *subscript);
Typed routine_settled(Site *site, const char *hint, Typed value); /* held, if a store could change it */
void routine_assign(Site *site, const Ast *target, Typed value);

#endif
