/* Library nodes. Every product and transposition is a contraction over named indices, and becomes a map. */
#ifndef PLAIT_FRONT_SDFG_LIBRARY_H
#define PLAIT_FRONT_SDFG_LIBRARY_H

#include "front/sdfg/importer.h"

/* A view with a letter for each dimension. */
typedef struct {
    View view;
    char letters[2 * MAX_SDFG_RANK + 1];
} Operand;

/* out = alpha * (the product of the factors, summed over the letters that `out` lacks) + beta * addend */
typedef struct {
    VEC(Operand) factors;
    Operand out;
    const Ast *resolution; /* combines all that with what `out` holds; may be NULL */
    Typed alpha, beta;
    View addend; /* with the letters of `out`, or the last of them */
} Contraction;

void import_contraction(Site *site, const Contraction *contraction);

const Wire *library_wire(const Vertex *vertex, const char *connector, bool input); /* NULL if it has none */
View library_input(Site *site, const Vertex *vertex, const char *connector);
View library_output(Site *site, const Vertex *vertex, const Ast **resolution);
View view_apart_from(Site *site, View in, View out); /* a copy of the input, if the two may overlap */
/* With that many dimensions: those that do not move are dropped, or added in front. */
View view_with_rank(Site *site, View view, int rank);

void import_product(Site *site, const Vertex *vertex);
void import_rearrangement(Site *site, const Vertex *vertex);
void import_factorisation(Site *site, const Vertex *vertex);

#endif
