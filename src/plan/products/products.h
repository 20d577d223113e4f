/* Matrix products: finding them among the nests, and making gemm statements and packed tiles of them. */
#ifndef PLAIT_PLAN_PRODUCTS_PRODUCTS_H
#define PLAIT_PLAN_PRODUCTS_PRODUCTS_H

#include "plan/nest.h"

/* ---- recognise.c ---- */

/* A value as scale * loads[0] * loads[1], where the scale is the same in all iterations. */
typedef struct {
    const Expr *scale, *loads[2];
    int count;
} Factors;
bool factors_of(Context *ctx, const Expr *value, Axes axes, Factors *factors);

/* A nest as loops around a gemm. */
typedef struct {
    Gemm gemm;
    Axes loops;
    bool needs_reset;    /* the nest is fresh, but several calls add to one element */
    const Expr *is_gemm; /* a bool: the strides give each element of the result a place of its own */
} Product;
bool product_of(Context *ctx, const Stmt *stmt, Product *product);

/* The same product, transposed if that puts the columns of the result side by side. */
Gemm gemm_by_rows(Gemm gemm);

/* A bool: the strides and extents are within the rules and the 32-bit integers of a BLAS. It is the constant
 * false if they are known not to be. */
const Expr *blas_takes(Context *ctx, const Gemm *gemm);

/* ---- absorb.c ---- */

/* Whether a nest, as it is or as it would be after a change, is a product worth a gemm. */
typedef struct {
    bool (*accepts)(const Stmt *nest, const void *data);
    const void *data;
} Judge;

/* Takes the nests that only scale or rearrange a product's operands, or scale its result or add to it, into
 * the product. */
void absorb_scalings(Function *fn, Block *block, const Uses *uses, Judge judge);

/* ---- tiles.c ---- */

/* A kernel that computes the gemm on all cores, from packed panels. */
Stmt *tiled_product(Function *fn, const Stmt *gemm);

/* The same as plain nests, for a place where there can be no kernel. */
Block product_nests(Function *fn, const Stmt *gemm);

#endif
