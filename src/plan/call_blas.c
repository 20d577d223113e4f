/* call-blas: a nest that is a large matrix product becomes a gemm statement, which a BLAS computes or `pack`
 * turns into packed tiles. Both copy their operands first, which small or skinny products do not repay. Where
 * the sizes are not known yet, the nest stays as the other side of a branch. */
#include "base/text.h"
#include "ir/ir_text.h"
#include "plan/passes.h"
#include "plan/products/products.h"
#include "plan/rows.h"

/* The least at which a gemm beats the nest. */
typedef struct {
    int64_t rows, columns, depth, multiplications;
} Threshold;

static const Threshold for_blas = {32, 16, 8, 1 << 16}, for_tiles = {48, 32, 16, 1 << 20};

/* A nest is as fast as tiles while one of its matrices fits the second cache, and it fuses as well. */
enum { SECOND_CACHE_BYTES = 1 << 20, LEAST_KNOWN_SIDE = 192 };

typedef struct {
    Function *fn;
    const PassOptions *options;
    const Uses *uses;
    bool in_map;
    bool alone; /* the block has no other statement */
} Caller;

typedef struct {
    Product product;
    const Expr *condition;
    bool by_blas;
} Choice;

static const Expr *both(Context *ctx, const Expr *a, const Expr *b) {
    return expr_binary(ctx, OP_AND, a, b);
}

static const Expr *never(Context *ctx) {
    return expr_number(ctx, TYPE_BOOL, 0);
}

static const Expr *at_least(Context *ctx, const Expr *extent, int64_t least) {
    if (extent_limit(extent) < least) return never(ctx);
    return expr_binary(ctx, OP_LE, expr_index(ctx, least), extent);
}

static const Expr *multiplications(Context *ctx, const Gemm *gemm) {
    return expr_mul(ctx, expr_mul(ctx, gemm->rows, gemm->columns), gemm->depth);
}

/* The sides count as long enough also where their `anyway` holds. */
static const Expr *is_large(Context *ctx, const Gemm *gemm, Threshold least, const Expr *tall_anyway,
                            const Expr *wide_anyway) {
    const Expr *tall = expr_binary(ctx, OP_OR, at_least(ctx, gemm->rows, least.rows), tall_anyway);
    const Expr *wide = expr_binary(ctx, OP_OR, at_least(ctx, gemm->columns, least.columns), wide_anyway);
    const Expr *sides = both(ctx, both(ctx, tall, wide), at_least(ctx, gemm->depth, least.depth));
    return both(ctx, sides, at_least(ctx, multiplications(ctx, gemm), least.multiplications));
}

static const Expr *has_work_for_all(const Module *module, const Gemm *gemm) {
    Context *ctx = module->ctx;
    return expr_binary(ctx, OP_LE, expr_times(ctx, module_threads(module), WORK_PER_WORKER),
                       multiplications(ctx, gemm));
}

/* A nest shares out its rows. Only if its other sides are known does few-rows give it a second schedule. */
static const Expr *nest_lacks_rows(const Caller *caller, const Gemm *gemm) {
    const Module *module = caller->fn->module;
    Context *ctx = module->ctx;
    const Expr *threads = module_threads(module);
    if (caller->in_map || !module->machine->parallel || expr_is_const(gemm->rows) ||
        (expr_is_const(gemm->columns) && expr_is_const(gemm->depth)))
        return never(ctx);
    const Expr *few = expr_binary(ctx, OP_LT, gemm->rows, expr_times(ctx, threads, ROW_GRANULE));
    return both(ctx, both(ctx, at_least(ctx, threads, 2), few), has_work_for_all(module, gemm));
}

/* A BLAS skips the operands if alpha is 0, NaNs and all. It beats a nest whose vectors run along columns
 * that turn out to be one. */
static const Expr *when_blas_wins(const Caller *caller, const Gemm *gemm) {
    Context *ctx = caller->fn->module->ctx;
    const bool may_waste_lanes =
        extent_limit(gemm->columns) == UNLIMITED && expr_equals(gemm->b.column_stride, 1);
    const Expr *one_column =
        may_waste_lanes ? expr_binary(ctx, OP_EQ, gemm->columns, expr_index(ctx, 1)) : never(ctx);
    return both(ctx, is_large(ctx, gemm, for_blas, nest_lacks_rows(caller, gemm), one_column),
                expr_binary(ctx, OP_NE, gemm->alpha, expr_number(ctx, gemm->alpha->type, 0)));
}

/* Tiles are a kernel of their own. A tensor program lives on fusion and on the overlap of its transfers,
 * which a branch would take from it even at small sizes. */
static bool may_tile(const Caller *caller, const Gemm *gemm) {
    const Module *module = caller->fn->module;
    const Expr *sides[] = {gemm->rows, gemm->columns, gemm->depth};
    int unknown = 0;
    for (int at = 0; at < COUNT_OF(sides); at++) {
        const double elements =
            extent_estimate(sides[at]) * extent_estimate(sides[(at + 1) % COUNT_OF(sides)]);
        if (extent_limit(sides[at]) < LEAST_KNOWN_SIDE ||
            elements * dtype_bytes(gemm->alpha->type) < SECOND_CACHE_BYTES)
            return false;
        unknown += !expr_is_const(sides[at]);
    }
    return module->machine->vector_bytes && !caller->in_map && !module->ranks &&
           (module->interface || caller->alone || !unknown);
}

/* The calls of a batch follow each other, while a nest would spread all of it over the cores. */
static const Expr *keeps_threads_busy(const Caller *caller, const Product *product) {
    const Module *module = caller->fn->module;
    Context *ctx = module->ctx;
    if (!product->loops.count || caller->in_map || !module->machine->parallel)
        return expr_number(ctx, TYPE_BOOL, 1);
    return has_work_for_all(module, &product->gemm);
}

static bool choose(const Caller *caller, const Stmt *nest, Choice *choice) {
    Context *ctx = caller->fn->module->ctx;
    if (!product_of(ctx, nest, &choice->product)) return false;
    const Gemm *gemm = &choice->product.gemm;
    const Expr *fits = blas_takes(ctx, gemm);
    choice->by_blas = caller->options->blas && !expr_equals(fits, 0);
    if (!choice->by_blas && !may_tile(caller, gemm)) return false;
    const Expr *wins = choice->by_blas ? both(ctx, when_blas_wins(caller, gemm), fits)
                                       : is_large(ctx, gemm, for_tiles, never(ctx), never(ctx));
    choice->condition =
        both(ctx, both(ctx, wins, keeps_threads_busy(caller, &choice->product)), choice->product.is_gemm);
    return !expr_equals(choice->condition, 0);
}

static bool is_worth_a_gemm(const Stmt *nest, const void *caller) {
    return choose(caller, nest, &(Choice){0});
}

static Block calls(Context *ctx, const Stmt *nest, const Product *product) {
    Stmt *stmt = stmt_new(ctx, STMT_GEMM, nest->pos);
    stmt->gemm = NEW(ctx, Gemm);
    *stmt->gemm = product->gemm;
    for (int at = product->loops.count - 1; at >= 0; at--) {
        const Axis axis = product->loops.at[at];
        stmt = stmt_loop(ctx, nest->pos, axis.var, expr_index(ctx, 0), axis.extent, 1, block_of(ctx, stmt));
    }
    Block block = {0};
    if (product->needs_reset) PUSH(ctx, block, nest_resetting(ctx, nest->body.at[0], nest->map.axes));
    PUSH(ctx, block, stmt);
    return block;
}

static void explain_choice(const Caller *caller, const Stmt *nest, const Choice *choice) {
    Context *ctx = caller->fn->module->ctx;
    const PassOptions *options = caller->options;
    const char *why_not = options->blas ? "its strides are not for one" : options->why_no_blas;
    const char *how = choice->by_blas ? format(ctx, "by the BLAS %s", options->blas)
                                      : format(ctx, "in generated tiles (no BLAS%s%s)", why_not ? ": " : "",
                                               why_not ? why_not : "");
    const char *when =
        expr_is_const(choice->condition) ? "" : format(ctx, ", if %s", expr_text(ctx, choice->condition));
    remark(caller->fn, TOPIC_SCHEDULE, NULL, nest_result(nest), "a large matrix product, %s%s", how, when);
}

static void append_product(const Caller *caller, Stmt *nest, const Choice *choice, Block *out) {
    Context *ctx = caller->fn->module->ctx;
    explain_choice(caller, nest, choice);
    if (expr_is_const(choice->condition)) {
        block_append(ctx, out, calls(ctx, nest, &choice->product));
        return;
    }
    PUSH(ctx, *out,
         stmt_branch(ctx, STMT_IF, nest->pos, choice->condition, calls(ctx, nest, &choice->product)));
    LAST(*out)->branch.otherwise = block_of(ctx, nest);
}

static bool has_product(const Caller *caller, Block block) {
    EACH (stmt, block)
        if (is_worth_a_gemm(*stmt, caller)) return true;
    return false;
}

static void call_in_block(Caller caller, Block *block) {
    Context *ctx = caller.fn->module->ctx;
    EACH (each, *block) {
        Stmt *stmt = *each;
        Caller inside = caller;
        inside.in_map |= stmt->kind == STMT_MAP;
        if (stmt->kind != STMT_KERNEL) call_in_block(inside, &stmt->body);
        if (stmt->kind == STMT_IF) call_in_block(inside, &stmt->branch.otherwise);
    }
    caller.alone = block->count == 1;
    if (!has_product(&caller, *block)) return;
    absorb_scalings(caller.fn, block, caller.uses, (Judge){is_worth_a_gemm, &caller});
    Block out = {0};
    EACH (stmt, *block) {
        Choice choice;
        if (choose(&caller, *stmt, &choice))
            append_product(&caller, *stmt, &choice, &out);
        else
            PUSH(ctx, out, *stmt);
    }
    *block = out;
}

static void call_blas(Module *module, const PassOptions *options) {
    EACH (fn, module->functions)
        call_in_block((Caller){.fn = *fn, .options = options, .uses = analysis_result(*fn, ANALYSIS_USES)},
                      &(*fn)->body);
}

const Pass pass_call_blas = {.name = "call-blas",
                             .summary = "hand large matrix products to the BLAS, or to packed tiles",
                             .level = LEVEL_PLAN,
                             .needs = ANALYSIS_BIT(ANALYSIS_USES),
                             .spoils = ALL_ANALYSES,
                             .on_module = call_blas};
