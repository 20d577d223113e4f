/* The steps of form-nests and forward-copies, which bring a general plan into the form that graphs are
 * lowered to. While they run, every temporary is created, in the innermost block that needs its value. So
 * each step sees from one block alone who may read a temporary, and whether iterations share it. */
#ifndef PLAIT_PLAN_NORMAL_NORMAL_H
#define PLAIT_PLAN_NORMAL_NORMAL_H

#include "plan/nest.h"
#include "plan/normal/dependence.h"
#include "plan/normal/survey.h"

/* False for what a graph is lowered to, where moving values between statements would change how they round,
 * and for plans that have been scheduled by other means. */
bool plan_is_general(const Function *fn);

bool has_one_element(const Tensor *tensor);
bool is_single_nest(const Stmt *stmt); /* a nest of one store */

/* Whether work may move from one map to the other without overruling the user. */
bool executors_agree(Executor a, Executor b);

/* Each subscript is an axis of its own over the whole extent, or 0 where the extent is 1. */
bool addresses_each_element(const Expr *place, Axes axes);

/* The expression with the axes of such a place replaced by the subscripts of another, in the same tensor. */
const Expr *at_subscripts(Context *ctx, const Expr *expr, const Expr *place, const Expr *other);

/* ---- Lifetimes (localise.c) ---- */

/* Creates all the function's temporaries at its start. Gives their extents, which are not negative. */
Table create_temporaries(Function *fn);

/* Gives each value that a temporary holds in turn a temporary of its own, created where it is first written.
 * True if one moved into another block. */
bool localise_temporaries(Function *fn);

/* Makes those that stand in no map, and whose shapes allow it, temporaries of the function again. */
void declare_temporaries(Function *fn, const Table *known_extents);

/* Moves each creation up the block as far as it goes, and drops the temporaries that nothing reads. */
void tidy_creations(Context *ctx, Block *block);

/* ---- Within a block ---- */

/* Temporaries of one element become variables, and variables give way to their values (scalars.c). Values
 * that load go into nests only with `into_nests`. */
void forward_scalars_in(Function *fn, Block *block, const Range *around, bool into_nests);

/* Moves the variables that are the same in every iteration of a loop ahead of it. */
void hoist_variables(Function *fn, Stmt *loop, Block *before);

/* The inline pass, for the temporaries that this block creates (inline.c). */
void inline_created(Function *fn, Block *block, const Range *around);

/* Lets a nest of one store read copies of the few elements that its other iterations overwrite, and appends
 * the statements that make them. False if they are not few (snapshots.c). */
bool read_from_snapshots(Function *fn, Stmt *nest, const Range *around, Block *before);

/* A fill with a reducer's identity joins the reduction after it (reductions.c). */
void form_fresh_reductions(Function *fn, Block *block);

/* All of these, and results are computed where they would be copied to (forward_copies.c). */
void simplify_block(Function *fn, Block *block, const Range *around, bool is_map_body);

/* ---- Loops and maps ---- */

/* What a map's body may hold if it is to be rid of its branches. */
#define PLAIN_KINDS (KIND(STMT_LET) | KIND(STMT_CREATE) | KIND(STMT_STORE) | KIND(STMT_IF) | KIND(STMT_MAP))

/* The store with a reducer that does what this store or branch does, or NULL (reductions.c). */
Stmt *as_reduction(Context *ctx, const Stmt *stmt);

/* Makes the loop a map and gives NULL, or gives the reason why not (loop_to_map.c). Bounds that load are
 * bound to variables in `before`. */
const char *loop_to_map(Function *fn, Stmt *loop, const Range *around, Block *before);
const Expr *bound_before(Function *fn, Pos pos, const Expr *index, Block *before);

/* Turns the branches of a map's body into selects, if all of them allow it (selects.c). The contested tensors
 * are those in which only the conditions may keep iterations apart. */
bool form_selects(Function *fn, Block *body, const Range *inside, const Table *contested);

/* Appends two copies of the map that lack one of its tests, perhaps in a branch (split_branches.c). */
bool split_at_branch(Function *fn, const Stmt *map, Block *out);

/* Appends a nest for each store of the map, if that is possible and pays (distribute.c). */
bool distribute_map(Function *fn, Stmt *map, Block *out);

/* The same for its last axis alone, inside the map. */
void distribute_last_axis(Function *fn, Stmt *map);

/* Appends the nests that reset the map's fresh stores, which are then no longer fresh. */
void reset_before(Context *ctx, Stmt *map, Block *out);

#endif
