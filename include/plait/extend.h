/* Extending the compiler from a program (docs/extending.md): its own passes and targets, and the order of the
 * pipeline. The conventions are those of plait.h. All of it is set on options, and concerns no other compile.
 */
#ifndef PLAIT_EXTEND_H
#define PLAIT_EXTEND_H

#include <plait/plait.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Registering. A mistake here is reported by the compile. ---- */

typedef struct PlaitPlan
    PlaitPlan; /* the module in the middle of a compile; valid until the callback returns */
typedef void PlaitPassFunction(PlaitPlan *plan, void *data);

/* A pass on plans. It runs where it is placed, or when plait_apply_passes() names it. */
PLAIT_API void plait_add_pass(PlaitOptions *options, const char *name, PlaitPassFunction *run, void *data);

/* A target for plait_set_target() and plait_generate(). It plans for the machines of the target `like`. Its
 * `emit` follows the common pass `last`, or all of them if that is NULL, and adds the files. */
PLAIT_API void plait_add_target(PlaitOptions *options, const char *name, const char *like, const char *last,
                                PlaitPassFunction *emit, void *data);

/* These change the pipeline, in the order of the calls. Of a pass that runs twice, an anchor means the first
 * run, and skipping removes both. To move a pass, skip it and then place it. */
PLAIT_API void plait_run_pass_before(PlaitOptions *options, const char *pass, const char *anchor);
PLAIT_API void plait_run_pass_after(PlaitOptions *options, const char *pass, const char *anchor);
PLAIT_API void plait_skip_pass(PlaitOptions *options, const char *pass);

/* ---- Reading a plan. Names of kinds, operations and types are those of the IR text (docs/ir.md). Lists end
 * in NULL. What is shown does not change, and lives until the callback returns. ---- */

typedef struct PlaitExpr {
    const char *op;   /* "const", "var", "load", "cast", "add", "exp", ... */
    const char *type; /* "f32", "index", ... */
    int lanes;
    const char *name;                        /* of a variable, or of the buffer that is loaded */
    double real;                             /* a constant's value */
    int64_t integer;                         /* the same, exactly, if it is no float */
    const struct PlaitExpr *const *operands; /* of a load: its subscripts, or one offset */
} PlaitExpr;

typedef struct {
    const char *name, *type;
    const char *role; /* "input", "inout", "output", "temp", or "create" if a statement makes it */
    const PlaitExpr *const *shape;
} PlaitBuffer;

typedef struct PlaitStmt {
    const char *kind;                  /* "map", "loop", "if", "let", "store", ... */
    const char *name;                  /* of a kernel, a label or a timer; a check's message; foreign code */
    const char *reducer;               /* of a store or a reduce: "add", "mul", "min", "max" or NULL */
    bool fresh;                        /* of a store */
    int64_t step;                      /* of a loop */
    const PlaitExpr *const *variables; /* that it declares or sets: a map's axes, a loop's counter */
    /* A map's extents, a loop's beginning and end, a condition, a value; of a store, the value and the place.
     */
    const PlaitExpr *const *operands;
    const PlaitBuffer *const *buffers; /* that it takes whole, with the result last */
    const struct PlaitStmt *const *body, *const *otherwise;
} PlaitStmt;

typedef struct {
    const char *entry, *name;          /* "mhc_layer", "forward" */
    const PlaitExpr *const *sizes;     /* the module's; a plan may also use `_threads` */
    const PlaitBuffer *const *buffers; /* its arguments, then its temporaries */
    const PlaitStmt *const *body;
} PlaitFunction;

PLAIT_API const PlaitFunction *plait_plan_function(PlaitPlan *plan, int number); /* as it is now */
PLAIT_API const char *plait_plan_text(PlaitPlan *plan);                          /* all of it, as IR text */

/* ---- Changing a plan. After a failure these calls do nothing and give NULL, and the compile ends with the
 * first error when the callback returns. The checker runs after each callback. ---- */

PLAIT_API const PlaitExpr *plait_expr_constant(PlaitPlan *plan, const char *type, double value);
PLAIT_API const PlaitExpr *plait_expr_cast(PlaitPlan *plan, const char *type, const PlaitExpr *value);

/* Any operation but those two, a variable and a load. Operands are converted and constants folded. */
PLAIT_API const PlaitExpr *plait_expr_op(PlaitPlan *plan, const char *op, const PlaitExpr *const *operands);

/* Rebuilds every expression from the leaves up. The rule gives its argument, or one of the same type. */
typedef const PlaitExpr *PlaitRule(PlaitPlan *plan, const PlaitExpr *expr, void *data);
PLAIT_API void plait_plan_rewrite(PlaitPlan *plan, PlaitRule *rule, void *data);

/* For any other change: IR text with the same sizes, functions and arguments takes the plan's place. */
PLAIT_API void plait_plan_replace(PlaitPlan *plan, const char *text);

PLAIT_API void plait_plan_add_file(PlaitPlan *plan, const char *name,
                                   const char *text);                /* no folder in `name` */
PLAIT_API void plait_plan_remark(PlaitPlan *plan, const char *text); /* for explanations */

/* Ends the compile with PLAIT_BAD_INPUT, at the statement's place in the source if it is not NULL. */
PLAIT_API void plait_plan_fail(PlaitPlan *plan, const PlaitStmt *where, const char *message);

#ifdef __cplusplus
}
#endif

#endif
