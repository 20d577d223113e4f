/* DaCe's SDFGs, as the JSON of DaCe 1.0 and 2.0, into a plan. */
#ifndef PLAIT_FRONT_SDFG_SDFG_H
#define PLAIT_FRONT_SDFG_SDFG_H

#include "ir/interface.h"

typedef struct Sdfg Sdfg;

typedef struct {
    const char *name;
    const char *value; /* a number, as text */
} SdfgPin;

typedef struct {
    VEC(SdfgPin) pins; /* free symbols to compile in; one that is no such symbol is a usage error */
    /* Who shares the maps that are scheduled for MPI: that many ranks, through the module's `_rank`. With 0,
     * such an SDFG gets two more sizes, PASSED_RANK and PASSED_RANKS. */
    int ranks;
} SdfgOptions;

/* By its content: it starts as a JSON object does. The text has been inflated already. */
bool is_sdfg_text(const Source *source);

const Sdfg *sdfg_parse(Context *ctx, const Source *source);

/* A module with one unguarded plan, "forward", and an interface. It may be called again with other options.
 *
 * An integer symbol that the shape or the strides of an argument mention is a size. Other free symbols and
 * Scalar arguments are inputs of rank 0. Arrays are inputs, inout if they are written, but those named
 * __return or __return_N are outputs. Each position's source has the state and the node as its part. */
Module *sdfg_import(Context *ctx, const Sdfg *sdfg, SdfgOptions options);

#endif
