/* Gets a module's library from the cache or from a builder, and loads it. */
#define _GNU_SOURCE
#include "driver/native.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/folder.h"
#include "base/text.h"
#include "target/cfamily/gemm.h"

typedef struct {
    Build build;
    const Builder *builder;
    NativeLibrary library;
} Request;

/* The threads of OpenMP and of a BLAS outlive the library that started them, and would crash if their own
 * library left with it. */
static void keep_home_loaded(void *handle, const char *name) {
    const void *function = dlsym(handle, name);
    Dl_info home;
    if (!function || !dladdr(function, &home)) return;
    void *runtime = dlopen(home.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (runtime) dlclose(runtime);
}

static void *try_load(const char *path) {
    return path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

/* The linker lets a shared library leave names undefined, so they only show now. */
static void *load(Context *ctx, Build *build, const char *path) {
    void *handle = try_load(path);
    if (handle) return handle;
    const char *reason = format(ctx, "%s", dlerror()), *undefined = strstr(reason, "undefined symbol: ");
    if (undefined && build->blas && strstr(undefined, "cblas_"))
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "%s is no CBLAS (%s); name another in PLAIT_BLAS, or set that to off", build->blas, undefined);
    if (undefined && strstr(undefined, "cblas_"))
        fail(ctx, STATUS_MACHINE, build_source(build),
             "the program's C++ calls a BLAS (%s); install OpenBLAS, or name another with --blas", undefined);
    build->users_fault = undefined && build->toolchain.linker == LANGUAGE_CXX;
    if (build->users_fault)
        fail(ctx, STATUS_INPUT, build_source(build), "the program's C++ uses what it does not define (%s)",
             undefined);
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot load the compiled code: %s", reason);
}

static void unload(void *handle) {
    dlclose(handle);
}

static void adopt(Context *ctx, Request *request, void *handle, bool from_cache) {
    keep_home_loaded(handle, "omp_get_thread_num");
    if (request->build.blas) keep_home_loaded(handle, "cblas_dgemm");
    defer(ctx, unload, handle);
    request->library = (NativeLibrary){handle, from_cache};
}

/* An entry that is whole may still not load: it was evicted just now, or a library that it needs is gone. */
static bool load_from_cache(Context *ctx, Request *request, Cache *cache, const Digest *key) {
    void *handle = try_load(cache_find(cache, key));
    if (handle) adopt(ctx, request, handle, true);
    return handle != NULL;
}

static void load_through_cache(Context *ctx, void *argument) {
    Request *request = argument;
    Cache *cache = cache_open(ctx);
    const Digest key = library_key(&request->build);
    if (load_from_cache(ctx, request, cache, &key)) return;
    cache_lock(cache, &key);
    if (!load_from_cache(ctx, request, cache, &key)) {
        const char *folder = cache_scratch_folder(cache);
        const char *built = build_library(&request->build, request->builder, folder, cache);
        adopt(ctx, request, load(ctx, &request->build, cache_store(cache, &key, built)), false);
        scratch_folder_remove(ctx, folder);
        cache_trim(cache);
    }
    cache_unlock(cache);
}

/* The loader knows libraries by their paths, so one that it has seen must not come again with other code. */
static void load_without_cache(Context *ctx, Request *request) {
    const char *parent = getenv("TMPDIR");
    const Digest key = library_key(&request->build);
    const char *folder = scratch_folder_new(
        ctx, format(ctx, "%s/plait-%.16s-", parent && parent[0] ? parent : "/tmp", key.hex));
    const char *built = build_library(&request->build, request->builder, folder, NULL);
    adopt(ctx, request, load(ctx, &request->build, built), false);
    scratch_folder_remove(ctx, folder);
}

static Request request_for(Context *ctx, const Module *module, const char *flags, BuildSetup setup) {
    Request request = {.build = {.ctx = ctx, .module = module, .toolchain = toolchain_require(ctx, module)},
                       .builder = setup.builder};
    words_split(ctx, &request.build.flags, flags ? flags : "");
    if (setup.builder->require) setup.builder->require(ctx);
    if (module_calls_blas(module) && !setup.blas.path)
        fail(ctx, STATUS_MACHINE, NOWHERE, "this plan calls a BLAS, but %s", setup.blas.why_not);
    if (module_calls_blas(module) || foreign_code_calls_blas(module)) request.build.blas = setup.blas.path;
    return request;
}

/* A full or read-only disk, or one that forbids running code, can show at any step. The cache was at fault
 * if the same steps succeed elsewhere. */
NativeLibrary native_build(Context *ctx, const Module *module, const char *flags, BuildSetup setup) {
    Request request = request_for(ctx, module, flags, setup);
    if (context_try(ctx, load_through_cache, &request)) return request.library;
    const Diagnostic trouble = *context_error(ctx);
    if (trouble.status == STATUS_BUG || trouble.status == STATUS_USAGE || request.build.users_fault)
        fail_with(ctx, &trouble);
    load_without_cache(ctx, &request);
    const char *place = trouble.pos.source ? format(ctx, "%s: ", trouble.pos.source->path) : "";
    note(ctx, NOWHERE, "compiled without the cache (%s%s); set PLAIT_CACHE_DIR to a folder of your own",
         place, trouble.message);
    return request.library;
}

void *native_symbol(Context *ctx, NativeLibrary library, const char *name) {
    void *symbol = dlsym(library.handle, name);
    if (!symbol) fail_bug(ctx, "the compiled code does not define '%s'", name);
    return symbol;
}

const char *native_compiler(Context *ctx) {
    const Words found = compiler_find(ctx, LANGUAGE_C);
    return found.count ? found.at[0] : NULL;
}
