/* A nest is a map that holds only stores. It is the form that fusion and vectorisation work on; other maps
 * stay as they are and become plain loops. */
#ifndef PLAIT_PLAN_NEST_H
#define PLAIT_PLAN_NEST_H

#include "plan/access.h"

bool is_nest(const Stmt *stmt);

/* A nest, or a loop with bounds that load nothing around statements of this kind. */
bool is_made_of_nests(const Stmt *stmt);
Block nests_in(Context *ctx, Stmt *stmt);

Stmt *nest_of(Context *ctx, Pos pos, Axes axes, const Expr *place, Op reducer, const Expr *value);
Tensor *nest_result(const Stmt *nest); /* the tensor of its last store */

void nest_remove_axis(Stmt *nest, int at);

/* The nest that gives a store's elements the identity of its reducer. */
Stmt *nest_resetting(Context *ctx, const Stmt *store, Axes axes);

/* Those of the axes that the place has, in its order. */
Axes axes_along(Context *ctx, Axes axes, const Expr *place);

/* Whether the store combines the iterations of that axis. */
bool store_reduces(const Stmt *store, const Expr *var);

/* reducer(total, value), as one multiply-add where the machine has them. */
const Expr *accumulated(const Module *module, Op reducer, const Expr *total, const Expr *value);

/* Whether the expression has no variables but these. */
bool is_made_of(Context *ctx, const Expr *expr, Exprs vars);

/* The most that an extent can be, or UNLIMITED. Estimates take such an extent to be large. */
#define UNLIMITED INT64_MAX
int64_t extent_limit(const Expr *extent);
double extent_estimate(const Expr *extent);
double axes_estimate(Axes axes);
double tensor_estimate(const Tensor *tensor);

/* The extent, or 0 in place of a negative one. `around` has the counters of the loops around it. */
const Expr *extent_not_negative(Context *ctx, const Expr *extent, Axes around);

/* A store with a reducer that is not fresh need only be in range if its nest has iterations. This is the bool
 * that says so, or NULL if its place can be touched regardless. */
const Expr *when_place_exists(Context *ctx, const Stmt *nest, const Stmt *store, Axes around);

bool counts_workers(const Expr *extent); /* it depends on the number of threads */

/* Long axes are worth vectors of their own. Short ones are unrolled, with vectors across the rows. */
bool extent_is_long(const Expr *extent);

enum { LINE_BYTES = 64 };

/* Whether a column of rows that many elements apart falls into just a few sets of the cache. */
bool rows_clash(int64_t stride, DType type);

/* The room for a buffer's row of that extent: whole cache lines, such that the rows do not clash. */
const Expr *padded_row(Context *ctx, const Expr *extent, DType type);

/* An estimate of the simple instructions in all iterations, on scalars. */
double nest_work(Context *ctx, Stmt *nest);

/* An estimate of the instructions for one element if vectors of that many lanes run along the axis. */
double vector_cost(Context *ctx, Stmt *nest, Axis axis, int lanes);

/* The long axis that suits vectors best, or -1. */
int long_vector_axis(Context *ctx, Stmt *nest);

/* Whether a pointwise nest of a tile has a place whose cache lines lie across its vectors, along its rows. */
bool nest_transposes(Context *ctx, Stmt *nest, const Expr *vector_var);

/* What a nest at MAP_TILE does with the rows. */
typedef enum {
    ROWS_ONE_VALUE, /* it has no other axis */
    ROWS_AS_LANES,  /* its vectors run across the rows */
    ROWS_APART,     /* its vectors run along each row */
    ROWS_SHARING    /* a contraction, whose rows share an operand or a result, or a transposition */
} RowUse;
RowUse nest_row_use(Context *ctx, Stmt *nest);

/* Calls `visit` for the loop over tiles of each kernel that has one. */
typedef void TileVisitor(Function *fn, const Stmt *kernel, Stmt *tile_loop);
void visit_tile_loops(Function *fn, TileVisitor *visit);

#endif
