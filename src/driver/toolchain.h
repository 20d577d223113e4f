/* The system's C and C++ compilers: finding them, and telling them from others. */
#ifndef PLAIT_DRIVER_TOOLCHAIN_H
#define PLAIT_DRIVER_TOOLCHAIN_H

#include "base/sha256.h"
#include "driver/process.h"
#include "ir/function.h"

typedef enum { LANGUAGE_C, LANGUAGE_CXX, LANGUAGE_COUNT } Language;

Language language_of(const CodeFile *source);
const char *language_name(Language language);

/* The program's path, then the arguments that `CC` or `CXX` gives it; empty if there is none. */
Words compiler_find(Context *ctx, Language language);

typedef struct {
    Words compilers[LANGUAGE_COUNT]; /* that of C++ is empty unless a source needs it */
    Language linker;                 /* whose compiler links, and so brings its run-time library */
} Toolchain;

Toolchain toolchain_require(Context *ctx, const Module *module); /* fails with what to install */

/* These hash what changes when a compiler, or any other file, does, without running or reading it. */
void compiler_identify(Context *ctx, Words compiler, Sha256 *hash);
void file_identify(const char *path, Sha256 *hash);

#endif
