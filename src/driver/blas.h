/* Finding the CBLAS that generated code calls for large matrix products. */
#ifndef PLAIT_DRIVER_BLAS_H
#define PLAIT_DRIVER_BLAS_H

#include "base/context.h"

typedef struct {
    const char *path;    /* absolute; NULL if there is none to call */
    const char *why_not; /* if the path is NULL */
} Blas;

/* The choice is auto, on, off, a library's name or its path; NULL leaves it to PLAIT_BLAS. Under auto there
 * is none unless it is `wanted`. Fails if the choice asks for one that is missing. */
Blas blas_choose(Context *ctx, const char *choice, bool wanted);

#endif
