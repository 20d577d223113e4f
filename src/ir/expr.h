/* Expressions: the one representation of sizes, subscripts and element values, in graphs and plans.
 *
 * They are immutable and interned, so equal expressions are the same pointer. The constructors convert
 * operands to a common type, fold constants, apply identities that hold for every input (NaN and
 * infinities too) and keep index arithmetic in a normal form, a sum of products. An expression with more
 * than one lane is a vector; scalar operands stand for the same value in each lane. */
#ifndef PLAIT_IR_EXPR_H
#define PLAIT_IR_EXPR_H

#include "base/table.h"
#include "base/vec.h"
#include "ir/ops.h"

typedef struct Tensor Tensor;
typedef struct Expr Expr;

enum { MAX_LANES = 64 };

struct Expr {
    Op op;
    DType type;
    int lanes;
    int size;      /* nodes when written out as a tree; saturates */
    bool loads;    /* there is a load in it */
    uint64_t hash; /* of the structure and names, so the same in every run */
    union {
        Scalar value;     /* OP_CONST */
        const char *name; /* OP_VAR: interned. A variable is its name, type and lanes. */
        Tensor *tensor;   /* OP_LOAD */
    };
    int count;
    const Expr *args[];
};

typedef VEC(const Expr *) Exprs;

const Expr *expr_const(Context *ctx, DType type, Scalar value);
const Expr *expr_index(Context *ctx, int64_t value);
const Expr *expr_number(Context *ctx, DType type, double value); /* converted to the type */
const Expr *expr_var(Context *ctx, const char *name, DType type, int lanes);
const Expr *expr_index_var(Context *ctx, const char *name);
const Expr *expr_lane(Context *ctx, int lanes);
const Expr *expr_cast(Context *ctx, DType type, const Expr *value);

/* An element of a tensor: one subscript of type index for each axis, or, once memlets are lowered, one
 * offset. Loads also name the places that stores write to. */
const Expr *expr_load(Context *ctx, Tensor *tensor, const Expr *const *subscripts, int count);

/* Any operation that has operands, but for loads and casts. Operands that the operation's class does
 * not admit are a bug: callers with users' input ask expr_misuse() first. An operand of type auto gives
 * a result of type auto, with nothing converted or folded. */
const Expr *expr_op(Context *ctx, Op op, const Expr *const *args);
const char *expr_misuse(Op op, const Expr *const *args); /* NULL, or what the operation needs */

const Expr *expr_unary(Context *ctx, Op op, const Expr *a);
const Expr *expr_binary(Context *ctx, Op op, const Expr *a, const Expr *b);
const Expr *expr_select(Context *ctx, const Expr *condition, const Expr *then, const Expr *otherwise);
const Expr *expr_add(Context *ctx, const Expr *a, const Expr *b);
const Expr *expr_sub(Context *ctx, const Expr *a, const Expr *b);
const Expr *expr_mul(Context *ctx, const Expr *a, const Expr *b);

/* Index arithmetic with a constant. */
const Expr *expr_plus(Context *ctx, const Expr *a, int64_t amount);
const Expr *expr_times(Context *ctx, const Expr *a, int64_t factor);
const Expr *expr_ceil_div(Context *ctx, const Expr *a, const Expr *divisor);

/* The same operation on other operands. */
const Expr *expr_rebuild(Context *ctx, const Expr *expr, const Expr *const *args);

static inline bool expr_is_const(const Expr *expr) {
    return expr->op == OP_CONST;
}

bool expr_equals(const Expr *expr, double number); /* it is that constant */

/* The value of a constant index, else the fallback. */
static inline int64_t expr_integer_or(const Expr *expr, int64_t fallback) {
    return expr->op == OP_CONST ? expr->value.integer : fallback;
}

/* ---- Walking and rewriting (walk.c) ---- */

bool expr_contains(const Expr *expr, const Expr *part);
bool expr_reads(const Expr *expr, const Tensor *tensor);

/* Appends the parts with that operation which the list lacks, operands before their users. */
void expr_collect(Context *ctx, const Expr *expr, Op op, Exprs *found);

int exprs_find(Exprs list, const Expr *expr); /* its position, or -1 */

/* Rebuilds from the leaves up. `rule` gets each part with its operands already rewritten, and returns
 * it or a replacement, which is not rewritten again. A part that is a key of `done` is replaced by its
 * value without a look inside; results are added there, so one table can serve many expressions. */
typedef struct {
    Context *ctx;
    const Expr *(*rule)(Context *ctx, const Expr *expr, void *data); /* may be NULL */
    void *data;
    Table done;
} Rewrite;
const Expr *expr_rewrite(Rewrite *rewrite, const Expr *expr);

const Expr *expr_replace(Context *ctx, const Expr *expr, const Expr *from, const Expr *to);

/* The sum of op_info()'s costs over the tree, leaving out subscripts. */
int expr_cost(const Expr *expr);

#endif
