/* The handle through which a program's callback sees a module. No failure unwinds through the callback: each
 * call catches its own, and the first is raised again when the callback has returned. */
#ifndef PLAIT_DRIVER_EXTEND_HANDLE_H
#define PLAIT_DRIVER_EXTEND_HANDLE_H

#include <plait/extend.h>

#include "ir/plan.h"

struct PlaitPlan {
    Context *ctx;
    Module *module;
    const char *pass;
    Table shown; /* by expression */
    bool rewriting, failed;
    Diagnostic error;
};

void plan_handle_lend(Module *module, const char *pass, PlaitPassFunction *run, void *data);

/* Runs `body` unless the handle has failed, and keeps its failure. False if either has happened. */
bool plan_attempt(PlaitPlan *plan, void (*body)(Context *, void *), void *argument);

/* ---- Between the IR and what programs are shown of it (show.c) ---- */

const PlaitExpr *show_expr(PlaitPlan *plan, const Expr *expr);
const PlaitFunction *show_function(PlaitPlan *plan, const Function *fn);
const Expr *shown_expr(const PlaitExpr *shown);
Pos shown_pos(const PlaitStmt *shown);

#endif
