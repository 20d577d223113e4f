/* A large product as generated code. The result is cut into blocks of columns, and each of those into strips
 * of a few rows; a worker takes a run of strips. For each panel of the depth:
 *
 *     pack b's part of the block, which then stays in the second cache
 *     for each strip: pack a's part, which stays in the first;
 *                     for each tile of the strip: sum it in registers, and add it to c
 *
 * The buffers are padded to whole tiles, so the sums have one version whatever the sizes and strides. All the
 * work is in nests, for vectorise. No element's sum depends on the number of threads. */
#include "base/text.h"
#include "plan/products/products.h"

enum {
    STRIP_ROWS = 6,
    PANEL_DEPTH = 256,
    BLOCK_BYTES_PER_VECTOR_BYTE = 8 << 10, /* wider vectors come with a larger second cache */
    SCALAR_TILE_COLUMNS = 4,
};

typedef struct {
    Function *fn;
    Context *ctx;
    Pos pos;
    Gemm gemm;
    DType type;
    int64_t tile_columns, block_tiles;
    Tensor *a_packed, *b_packed, *sums;
    const Expr *first_k, *panel_depth; /* where the loops stand */
    const Expr *first_row, *rows;
} Tiler;

static const Expr *number(const Tiler *tiler, int64_t value) {
    return expr_index(tiler->ctx, value);
}

static Axis axis_over(const Tiler *tiler, const char *hint, const Expr *extent) {
    return (Axis){function_fresh_var(tiler->fn, hint, TYPE_INDEX, 1), extent};
}

static const Expr *element(Context *ctx, Matrix matrix, const Expr *row, const Expr *column) {
    const Expr *within =
        expr_add(ctx, expr_mul(ctx, row, matrix.row_stride), expr_mul(ctx, column, matrix.column_stride));
    return expr_load(ctx, matrix.first.tensor, (const Expr *[]){expr_add(ctx, matrix.first.offset, within)},
                     1);
}

static const Expr *bind(const Tiler *tiler, Block *block, const char *hint, const Expr *value) {
    if (value->size == 1 && !value->loads) return value;
    const Expr *var = function_fresh_var(tiler->fn, hint, value->type, 1);
    PUSH(tiler->ctx, *block, stmt_assign(tiler->ctx, STMT_LET, tiler->pos, var, value));
    return var;
}

static Stmt *add_loop(const Tiler *tiler, Block *block, const char *hint, const Expr *begin, const Expr *end,
                      int64_t step) {
    const Expr *var = function_fresh_var(tiler->fn, hint, TYPE_INDEX, 1);
    PUSH(tiler->ctx, *block, stmt_loop(tiler->ctx, tiler->pos, var, begin, end, step, (Block){0}));
    return LAST(*block);
}

static Stmt *add_branch(const Tiler *tiler, Block *block, const Expr *condition) {
    PUSH(tiler->ctx, *block, stmt_branch(tiler->ctx, STMT_IF, tiler->pos, condition, (Block){0}));
    return LAST(*block);
}

/* The axes end at one without a variable. */
static Stmt *add_nest(const Tiler *tiler, Block *block, const Axis *listed, const Expr *place, Op reducer,
                      const Expr *value) {
    Axes axes = {0};
    for (; listed->var; listed++) PUSH(tiler->ctx, axes, *listed);
    PUSH(tiler->ctx, *block, nest_of(tiler->ctx, tiler->pos, axes, place, reducer, value));
    return LAST(*block);
}

/* A loop around a nest, so that the vectors run along the inner axis. */
static void add_rows(const Tiler *tiler, Block *block, Axis outer, Axis inner, const Expr *place,
                     const Expr *value) {
    PUSH(tiler->ctx, *block,
         stmt_loop(tiler->ctx, tiler->pos, outer.var, number(tiler, 0), outer.extent, 1, (Block){0}));
    add_nest(tiler, &LAST(*block)->body, (Axis[]){inner, {0}}, place, OP_NONE, value);
}

/* What is left of an extent from a start, up to a limit. */
static const Expr *piece(const Tiler *tiler, const Expr *extent, const Expr *start, int64_t limit) {
    return expr_binary(tiler->ctx, OP_MIN, expr_sub(tiler->ctx, extent, start), number(tiler, limit));
}

static const Expr *b_packed_at(const Tiler *tiler, const Expr *tile, Axis k, Axis j) {
    return expr_load(tiler->ctx, tiler->b_packed, (const Expr *[]){tile, k.var, j.var}, 3);
}

static const Expr *a_packed_at(const Tiler *tiler, Axis i, Axis k) {
    return expr_load(tiler->ctx, tiler->a_packed, (const Expr *[]){i.var, k.var}, 2);
}

static const Expr *b_at(const Tiler *tiler, const Expr *first_column, const Expr *tile, Axis k, Axis j) {
    Context *ctx = tiler->ctx;
    const Expr *column = expr_add(ctx, first_column, expr_times(ctx, tile, tiler->tile_columns));
    return element(ctx, tiler->gemm.b, expr_add(ctx, tiler->first_k, k.var), expr_add(ctx, column, j.var));
}

static void pack_b(const Tiler *tiler, Block *out, const Expr *first_column, const Expr *columns) {
    Context *ctx = tiler->ctx;
    const Expr *width = number(tiler, tiler->tile_columns);
    const Expr *whole = bind(tiler, out, "whole", expr_binary(ctx, OP_FLOORDIV, columns, width));
    const Axis k = axis_over(tiler, "k", tiler->panel_depth), tile = axis_over(tiler, "t", whole),
               j = axis_over(tiler, "j", width);
    const bool by_rows = !expr_equals(tiler->gemm.b.row_stride, 1);
    Stmt *outer = stmt_loop(ctx, tiler->pos, by_rows ? k.var : tile.var, number(tiler, 0),
                            by_rows ? k.extent : whole, 1, (Block){0});
    PUSH(ctx, *out, outer);
    add_nest(tiler, &outer->body, (Axis[]){by_rows ? tile : k, j, {0}}, b_packed_at(tiler, tile.var, k, j),
             OP_NONE, b_at(tiler, first_column, tile.var, k, j));

    const Expr *done = expr_mul(ctx, whole, width);
    Block *ragged = &add_branch(tiler, out, expr_binary(ctx, OP_LT, done, columns))->body;
    const Expr *place = b_packed_at(tiler, whole, k, j);
    add_nest(tiler, ragged, (Axis[]){k, j, {0}}, place, OP_NONE, expr_number(ctx, tiler->type, 0));
    add_nest(tiler, ragged, (Axis[]){k, {j.var, expr_sub(ctx, columns, done)}, {0}}, place, OP_NONE,
             b_at(tiler, first_column, whole, k, j));
}

/* Past the last row, the strip repeats it. */
static void pack_a(const Tiler *tiler, Block *out) {
    Context *ctx = tiler->ctx;
    Stmt *rows = add_loop(tiler, out, "packed_row", number(tiler, 0), number(tiler, STRIP_ROWS), 1);
    const Axis i = {rows->loop.var, rows->loop.end}, k = axis_over(tiler, "k", tiler->panel_depth);
    const Expr *row = bind(tiler, &rows->body, "row",
                           expr_binary(ctx, OP_MIN, expr_add(ctx, tiler->first_row, i.var),
                                       expr_plus(ctx, tiler->gemm.rows, -1)));
    add_nest(tiler, &rows->body, (Axis[]){k, {0}}, a_packed_at(tiler, i, k), OP_NONE,
             element(ctx, tiler->gemm.a, row, expr_add(ctx, tiler->first_k, k.var)));
}

/* That many columns of a strip's rows. */
static void prefetch_rows(const Tiler *tiler, Block *out, Matrix matrix, const Expr *first_row,
                          const Expr *first_column, int64_t columns) {
    Context *ctx = tiler->ctx;
    if (!expr_equals(matrix.column_stride, 1)) return;
    Stmt *rows = add_loop(tiler, out, "fetched_row", number(tiler, 0), number(tiler, STRIP_ROWS), 1);
    for (int64_t at = 0; at < columns; at += LINE_BYTES / dtype_bytes(tiler->type)) {
        PUSH(ctx, rows->body, stmt_new(ctx, STMT_PREFETCH, tiler->pos));
        LAST(rows->body)->prefetch.place =
            element(ctx, matrix, expr_add(ctx, first_row, rows->loop.var), expr_plus(ctx, first_column, at));
    }
}

static void update_columns(const Tiler *tiler, Block *out, const Expr *first_column, const Expr *columns) {
    Context *ctx = tiler->ctx;
    const Gemm *gemm = &tiler->gemm;
    const Axis i = axis_over(tiler, "i", tiler->rows), j = axis_over(tiler, "j", columns);
    const Expr *place =
        element(ctx, gemm->c, expr_add(ctx, tiler->first_row, i.var), expr_add(ctx, first_column, j.var));
    const Expr *sum =
        expr_mul(ctx, gemm->alpha, expr_load(ctx, tiler->sums, (const Expr *[]){i.var, j.var}, 2));
    const Expr *is_first = expr_binary(ctx, OP_EQ, tiler->first_k, number(tiler, 0));
    const Expr *unread = expr_binary(ctx, OP_EQ, gemm->beta, expr_number(ctx, tiler->type, 0));
    if (!expr_equals(unread, 0)) {
        Stmt *branch = add_branch(tiler, out, expr_binary(ctx, OP_AND, is_first, unread));
        add_rows(tiler, &branch->body, i, j, place, sum);
        out = &branch->branch.otherwise;
    }
    const Expr *one = expr_number(ctx, tiler->type, 1);
    const Expr *kept = expr_equals(unread, 1) ? one : expr_select(ctx, is_first, gemm->beta, one);
    add_rows(tiler, out, i, j, place, expr_add(ctx, expr_mul(ctx, kept, place), sum));
}

/* Whole tiles need no masks. */
static void update_result(const Tiler *tiler, Block *out, const Expr *first_column) {
    const Expr *width = number(tiler, tiler->tile_columns);
    const Expr *left = piece(tiler, tiler->gemm.columns, first_column, tiler->tile_columns);
    Stmt *branch = add_branch(tiler, out, expr_binary(tiler->ctx, OP_EQ, left, width));
    update_columns(tiler, &branch->body, first_column, width);
    update_columns(tiler, &branch->branch.otherwise, first_column, left);
}

static void multiply_strip(const Tiler *tiler, Block *out, const Expr *first_column, const Expr *tiles) {
    Context *ctx = tiler->ctx;
    Stmt *loop = add_loop(tiler, out, "tile", number(tiler, 0), tiles, 1);
    const Expr *column = expr_add(ctx, first_column, expr_times(ctx, loop->loop.var, tiler->tile_columns));
    const Axis i = axis_over(tiler, "i", number(tiler, STRIP_ROWS)),
               k = axis_over(tiler, "k", tiler->panel_depth),
               j = axis_over(tiler, "j", number(tiler, tiler->tile_columns));
    const int64_t share = PANEL_DEPTH / tiler->block_tiles; /* of the next strip of a */
    prefetch_rows(tiler, &loop->body, tiler->gemm.c, tiler->first_row, column, tiler->tile_columns);
    prefetch_rows(tiler, &loop->body, tiler->gemm.a, expr_plus(ctx, tiler->first_row, STRIP_ROWS),
                  expr_add(ctx, tiler->first_k, expr_times(ctx, loop->loop.var, share)), share);
    const Stmt *nest =
        add_nest(tiler, &loop->body, (Axis[]){i, j, k, {0}},
                 expr_load(ctx, tiler->sums, (const Expr *[]){i.var, j.var}, 2), OP_ADD,
                 expr_mul(ctx, a_packed_at(tiler, i, k), b_packed_at(tiler, loop->loop.var, k, j)));
    nest->body.at[0]->store.fresh = true;
    update_result(tiler, &loop->body, column);
}

/* The strips from `begin` to `end` of the block that has these tiles. An empty depth still gets its panel,
 * which scales c. */
static void multiply_block(Tiler *tiler, Block *out, const Expr *first_tile, const Expr *tiles,
                           const Expr *begin, const Expr *end) {
    Context *ctx = tiler->ctx;
    const Gemm *gemm = &tiler->gemm;
    const Expr *first_column = expr_times(ctx, first_tile, tiler->tile_columns);
    const Expr *columns = bind(tiler, out, "columns",
                               expr_binary(ctx, OP_MIN, expr_times(ctx, tiles, tiler->tile_columns),
                                           expr_sub(ctx, gemm->columns, first_column)));
    Stmt *panels = add_loop(tiler, out, "panel", number(tiler, 0),
                            expr_binary(ctx, OP_MAX, gemm->depth, number(tiler, 1)), PANEL_DEPTH);
    tiler->first_k = panels->loop.var;
    tiler->panel_depth = piece(tiler, gemm->depth, tiler->first_k, PANEL_DEPTH);
    pack_b(tiler, &panels->body, first_column, columns);
    Stmt *strips = add_loop(tiler, &panels->body, "strip", begin, end, 1);
    tiler->first_row = expr_times(ctx, strips->loop.var, STRIP_ROWS);
    tiler->rows = piece(tiler, gemm->rows, tiler->first_row, STRIP_ROWS);
    pack_a(tiler, &strips->body);
    multiply_strip(tiler, &strips->body, first_column, tiles);
}

/* Where the nth of some nearly equal pieces of a total starts. */
static const Expr *cut(Context *ctx, const Expr *total, const Expr *nth, const Expr *pieces) {
    return expr_binary(ctx, OP_FLOORDIV, expr_mul(ctx, total, nth), pieces);
}

static Block work_of_part(Tiler *tiler, Axis part) {
    Context *ctx = tiler->ctx;
    Gemm *gemm = &tiler->gemm;
    Block out = {0};
    gemm->alpha = bind(tiler, &out, "alpha", gemm->alpha);
    gemm->beta = bind(tiler, &out, "beta", gemm->beta);
    const Expr *strips =
        bind(tiler, &out, "strips", expr_ceil_div(ctx, gemm->rows, number(tiler, STRIP_ROWS)));
    const Expr *tiles =
        bind(tiler, &out, "tiles", expr_ceil_div(ctx, gemm->columns, number(tiler, tiler->tile_columns)));
    const Expr *blocks =
        bind(tiler, &out, "blocks", expr_ceil_div(ctx, tiles, number(tiler, tiler->block_tiles)));
    const Expr *all = expr_mul(ctx, blocks, strips);
    const Expr *begin = bind(tiler, &out, "begin", cut(ctx, all, part.var, part.extent));
    const Expr *end = bind(tiler, &out, "end", cut(ctx, all, expr_plus(ctx, part.var, 1), part.extent));
    Stmt *loop = add_loop(tiler, &out, "block", expr_binary(ctx, OP_FLOORDIV, begin, strips),
                          expr_ceil_div(ctx, end, strips), 1);
    const Expr *block = loop->loop.var, *before = expr_mul(ctx, block, strips);
    const Expr *first_tile = bind(tiler, &loop->body, "first_tile", cut(ctx, tiles, block, blocks));
    const Expr *count = bind(tiler, &loop->body, "block_tiles",
                             expr_sub(ctx, cut(ctx, tiles, expr_plus(ctx, block, 1), blocks), first_tile));
    multiply_block(tiler, &loop->body, first_tile, count,
                   expr_binary(ctx, OP_MAX, expr_sub(ctx, begin, before), number(tiler, 0)),
                   expr_binary(ctx, OP_MIN, expr_sub(ctx, end, before), strips));
    return out;
}

static Tensor *buffer(const Tiler *tiler, Matrix matrix, const char *suffix, const int64_t *extents,
                      int rank) {
    const Expr *shape[MAX_RANK];
    for (int at = 0; at < rank; at++) shape[at] = number(tiler, extents[at]);
    Tensor *tensor = tensor_new(tiler->fn, format(tiler->ctx, "%s_%s", matrix.first.tensor->name, suffix),
                                ROLE_TEMPORARY, tiler->type, shape, rank, tiler->pos);
    tensor->scope = SCOPE_LOCAL;
    return tensor;
}

static Tiler tiler_for(Function *fn, const Stmt *stmt) {
    return (Tiler){.fn = fn,
                   .ctx = fn->module->ctx,
                   .pos = stmt->pos,
                   .gemm = gemm_by_rows(*stmt->gemm),
                   .type = stmt->gemm->c.first.tensor->type};
}

/* A tile's sums, one row of b and one element of a fill the registers. */
static void make_buffers(Tiler *tiler) {
    const Machine *machine = tiler->fn->module->machine;
    const int bytes = dtype_bytes(tiler->type), vectors = (machine->registers - 1) / (STRIP_ROWS + 1);
    const int vector_bytes = machine->vector_bytes > 32 ? machine->vector_bytes : 32;
    tiler->tile_columns =
        machine->vector_bytes ? vectors * machine->vector_bytes / bytes : SCALAR_TILE_COLUMNS;
    tiler->block_tiles =
        BLOCK_BYTES_PER_VECTOR_BYTE * vector_bytes / (PANEL_DEPTH * tiler->tile_columns * bytes);
    tiler->a_packed =
        buffer(tiler, tiler->gemm.a, "packed", (int64_t[]){STRIP_ROWS, PANEL_DEPTH + LINE_BYTES / bytes}, 2);
    tiler->b_packed = buffer(tiler, tiler->gemm.b, "packed",
                             (int64_t[]){tiler->block_tiles, PANEL_DEPTH + 1, tiler->tile_columns}, 3);
    tiler->sums = buffer(tiler, tiler->gemm.c, "sums", (int64_t[]){STRIP_ROWS, tiler->tile_columns}, 2);
}

Stmt *tiled_product(Function *fn, const Stmt *gemm) {
    Tiler tiler = tiler_for(fn, gemm);
    Context *ctx = tiler.ctx;
    make_buffers(&tiler);
    Axes parts = {0};
    PUSH(ctx, parts,
         (Axis){function_fresh_var(fn, "part", TYPE_INDEX, 1),
                fn->module->machine->parallel ? module_threads(fn->module) : number(&tiler, 1)});
    Stmt *kernel = stmt_new(ctx, STMT_KERNEL, tiler.pos);
    kernel->kernel.name = function_fresh_name(fn, format(ctx, "%s_product", fn->name));
    kernel->body = block_of(ctx, stmt_map(ctx, tiler.pos, parts, work_of_part(&tiler, parts.at[0])));
    kernel->body.at[0]->map.level = MAP_CORES;
    remark(fn, TOPIC_SCHEDULE, kernel->kernel.name, tiler.gemm.c.first.tensor,
           "a matrix product in tiles of %d by %lld, from packed panels of depth %d", STRIP_ROWS,
           (long long)tiler.tile_columns, PANEL_DEPTH);
    return kernel;
}

Block product_nests(Function *fn, const Stmt *stmt) {
    const Tiler tiler = tiler_for(fn, stmt);
    Context *ctx = tiler.ctx;
    const Gemm *gemm = &tiler.gemm;
    const Axis i = axis_over(&tiler, "i", gemm->rows), j = axis_over(&tiler, "j", gemm->columns),
               k = axis_over(&tiler, "k", gemm->depth);
    const Expr *place = element(ctx, gemm->c, i.var, j.var), *zero = expr_number(ctx, tiler.type, 0);
    Block out = {0};
    if (!expr_equals(gemm->beta, 1))
        add_nest(&tiler, &out, (Axis[]){i, j, {0}}, place, OP_NONE,
                 expr_select(ctx, expr_binary(ctx, OP_EQ, gemm->beta, zero), zero,
                             expr_mul(ctx, gemm->beta, place)));
    const Expr *scaled = expr_mul(ctx, gemm->alpha, element(ctx, gemm->a, i.var, k.var));
    add_nest(&tiler, &out, (Axis[]){i, j, k, {0}}, place, OP_ADD,
             expr_mul(ctx, scaled, element(ctx, gemm->b, k.var, j.var)));
    return out;
}
