/* From generated code to a library loaded in this process, by way of the system's compilers and the cache. */
#ifndef PLAIT_DRIVER_NATIVE_H
#define PLAIT_DRIVER_NATIVE_H

#include "driver/build_setup.h"

typedef struct {
    void *handle;    /* unloaded with the context */
    bool from_cache; /* no compiler ran */
} NativeLibrary;

/* Builds the module's source files, in parallel, beside its headers. Flags are separated by spaces. */
NativeLibrary native_build(Context *ctx, const Module *module, const char *flags, BuildSetup setup);

void *native_symbol(Context *ctx, NativeLibrary library, const char *name); /* fails if it is missing */

/* The path of the C compiler that `CC` or the PATH gives, or NULL. */
const char *native_compiler(Context *ctx);

#endif
