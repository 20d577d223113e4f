/* The system's C compiler: finding it, telling it from others, and making a shared library with it. */
#ifndef PLAIT_DRIVER_TOOLCHAIN_H
#define PLAIT_DRIVER_TOOLCHAIN_H

#include "base/sha256.h"
#include "driver/process.h"
#include "ir/function.h"

typedef struct {
    Words command; /* the program's path, then the arguments that `CC` gives it; empty if there is none */
} Toolchain;

Toolchain toolchain_find(Context *ctx);
Toolchain toolchain_require(Context *ctx); /* fails with what to install */

/* Hashes what changes when the compiler does, without running it. */
void toolchain_identify(Context *ctx, Toolchain toolchain, Sha256 *hash);

/* Works in the given empty folder, and returns the library's path there. Warnings become notes. */
const char *toolchain_build(Context *ctx, Toolchain toolchain, const Module *module, const char *flags,
                            const char *folder);

#endif
