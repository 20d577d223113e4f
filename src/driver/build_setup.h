/* The user's choices of how code is built: the BLAS, the translation units and the builder. */
#ifndef PLAIT_DRIVER_BUILD_SETUP_H
#define PLAIT_DRIVER_BUILD_SETUP_H

#include "driver/blas.h"
#include "driver/builder/builder.h"

/* As the user wrote them. NULL leaves one to PLAIT_BLAS, PLAIT_UNITS or PLAIT_BUILDER. */
typedef struct {
    const char *blas, *units, *builder;
} BuildChoices;

typedef struct {
    Blas blas;
    int unit_operations; /* as in PassOptions */
    const Builder *builder;
} BuildSetup;

/* Fails on a choice that means nothing, and if the BLAS that it names is missing. */
BuildSetup build_setup(Context *ctx, BuildChoices choices, const Module *module);

#endif
