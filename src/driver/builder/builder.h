/* Making a shared library of a module's sources. A builder only runs the tools: the files, the cache of
 * objects and the account of a failure are the same for all. */
#ifndef PLAIT_DRIVER_BUILDER_BUILDER_H
#define PLAIT_DRIVER_BUILDER_BUILDER_H

#include "driver/cache.h"
#include "driver/toolchain.h"

typedef struct {
    const CodeFile *source;
    const char *object; /* its path */
    Digest key;
    bool reused; /* the object came from the cache */
} BuildUnit;

typedef struct {
    Context *ctx;
    const Module *module;
    Toolchain toolchain;
    Words flags;      /* for C */
    const char *blas; /* the path of a CBLAS to link, or NULL */

    /* Set by build_library(). */
    const char *folder, *library;
    VEC(BuildUnit) units; /* longest first */
    bool users_fault;     /* it failed on C++ that the user wrote */
} Build;

typedef struct {
    const char *name;
    void (*require)(Context *ctx); /* fails if a tool of its own is missing; may be NULL */
    /* Compiles the units that are not reused, in parallel, and links all into the library. */
    void (*run)(Build *build);
} Builder;

extern const Builder builder_direct, builder_cmake;

/* Works in the given empty folder, and returns the library's path there. The cache may be NULL. Warnings
 * become notes. */
const char *build_library(Build *build, const Builder *builder, const char *folder, Cache *cache);

/* keys.c: hashes of all that the machine code depends on. */
Digest library_key(const Build *build);
Digest object_key(const Build *build, const CodeFile *source);

/* ---- For the builders ---- */

const char *build_path(const Build *build, const char *name);
const char *build_write(const Build *build, const char *name, const char *text); /* gives the path */
void build_write_sources(const Build *build);

/* The compiler and its flags, to which go the mode and the files. */
Words compiler_command(const Build *build, Language language);

/* What follows the objects in the command that links. */
Words link_arguments(const Build *build);

Job link_job(const Build *build, Language language, Words inputs, const char *library);

/* blame.c */

/* What the tool said, from its first error on, and without the name of the build's folder. */
const char *tidy_output(const Build *build, const Job *job);

Pos build_source(const Build *build); /* the file that the module came from */

/* Finds out whether the machine, the user's C++ or the generated code made the compiler fail. */
_Noreturn void fail_to_build(Build *build, Language language, const Job *job);

#endif
