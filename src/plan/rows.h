/* Rows: the axes along which a kernel's nests are independent. The last is cut into tiles; any before it
 * take one value in each tile. */
#ifndef PLAIT_PLAN_ROWS_H
#define PLAIT_PLAN_ROWS_H

#include "plan/footprint.h"

enum {
    WORK_PER_WORKER = 200000, /* scalar instructions, below which waking a core costs more than it gains */
    ROW_GRANULE = 4,          /* parts of many rows are a multiple of this, to keep register blocks whole */
};

typedef struct {
    Stmt *nest;
    SharedAxes rows;
} Member;

/* The nests that will make one kernel. With depth 0 they have no rows, and run on one core. */
typedef struct {
    int depth;
    const Expr *extents[MAX_SHARED_AXES];
    Block stmts; /* nests, and loops of nests */
    VEC(Member) members;
    Footprint footprint;
} RowGroup;

/* An empty group with the rows that suit the statement best. Sums over the rows need a partial result for
 * each worker, and are considered only with `partials`. */
RowGroup row_group_for(Context *ctx, Stmt *stmt, bool partials);

/* NULL if the statement could join the group, else the reason. With `join`, it then does. */
const char *row_group_admit(Context *ctx, RowGroup *group, Stmt *stmt, bool partials, bool join);

/* Whether the user, or the place of the nest in the plan, keeps it on one thread. */
bool nest_is_serial(Context *ctx, Stmt *nest);

/* ---- Sums over the rows (partials.c) ---- */

/* Whether different rows may reach the same element through this store. */
bool store_needs_partials(Context *ctx, Member member, const Stmt *store);
bool store_can_have_partials(Context *ctx, const Stmt *nest, const Stmt *store);

/* Where the statements go that partial results need. */
typedef struct {
    Axis parts;
    Block before_kernel, part_start, merges;
} Partials;

/* Redirects the store to a buffer that has a copy of its elements for each part. */
void use_partials(Function *fn, Partials *partials, const Stmt *nest, Stmt *store);

/* ---- Tiles and workers ---- */

/* The group's rows in all, and those of one tile (tile_rows.c). */
double rows_estimate(const RowGroup *group);
int64_t row_group_tile_rows(Context *ctx, const RowGroup *group, const Machine *machine,
                            const Uses *everywhere);

/* Whether to cut the rows at all, and into how many parts for the cores (parts.c). */
bool row_group_needs_tiles(Context *ctx, const RowGroup *group, int64_t tile_rows);
const Expr *row_group_parts(const Function *fn, const RowGroup *group, const char *kernel, int64_t tile_rows);

typedef struct {
    const char *name;
    const Uses *everywhere;
    bool repeated; /* the kernel may run more than once in a call */
} KernelSite;

/* Appends the kernel to `out` (tile.c), and gives the nests that merge its partial results. */
Block row_group_kernel(Function *fn, RowGroup *group, KernelSite site, Block *out);

#endif
