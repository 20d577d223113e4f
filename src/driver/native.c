/* Names a module by all that its machine code depends on, gets the library from the cache or the C
 * compiler, and loads it. */
#define _GNU_SOURCE
#include "driver/native.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/build_id.h"
#include "base/folder.h"
#include "base/text.h"
#include "driver/cache.h"
#include "driver/toolchain.h"

typedef struct {
    const Module *module;
    const char *flags;
    Toolchain toolchain;
    NativeLibrary library;
} Request;

/* The flags name the instructions that Plait asks for, but `CC` may add -march=native. */
static void identify_processor(Sha256 *hash) {
    struct utsname system = {0};
    uname(&system);
    sha256_add_string(hash, system.machine);
    unsigned long features[8] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
#if defined(__x86_64__) || defined(__i386__)
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (__get_cpuid(1, &a, &b, &c, &d)) features[2] = a, features[3] = c; /* b differs from core to core */
    if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) features[4] = b, features[5] = c;
    if (__get_cpuid_count(7, 1, &a, &b, &c, &d)) features[6] = a;
#endif
    sha256_add(hash, features, sizeof features);
}

static Digest key_of(Context *ctx, const Request *request) {
    Sha256 hash = sha256_start();
    sha256_add_string(&hash, build_id);
    sha256_add_string(&hash, request->flags);
    identify_processor(&hash);
    toolchain_identify(ctx, request->toolchain, &hash);
    EACH (file, request->module->files) {
        if (file->kind != FILE_SOURCE && file->kind != FILE_HEADER) continue;
        sha256_add_string(&hash, file->kind == FILE_SOURCE ? "source" : "header");
        sha256_add_string(&hash, file->name);
        sha256_add_string(&hash, file->text);
    }
    return sha256_finish(&hash);
}

/* OpenMP's threads outlive the library that started them, and would crash if their runtime left with it. */
static void keep_openmp_loaded(void *handle) {
    const void *function = dlsym(handle, "omp_get_thread_num");
    Dl_info home;
    if (!function || !dladdr(function, &home)) return;
    void *runtime = dlopen(home.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (runtime) dlclose(runtime);
}

static void *try_load(const char *path) {
    return path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

static void *load(Context *ctx, const char *path) {
    void *handle = try_load(path);
    if (!handle) fail(ctx, STATUS_MACHINE, NOWHERE, "cannot load the compiled code: %s", dlerror());
    return handle;
}

static void unload(void *handle) {
    dlclose(handle);
}

static void adopt(Context *ctx, Request *request, void *handle, bool from_cache) {
    keep_openmp_loaded(handle);
    defer(ctx, unload, handle);
    request->library = (NativeLibrary){handle, from_cache};
}

/* An entry that is whole may still not load: it was evicted just now, or a library that it needs is gone. */
static bool load_from_cache(Context *ctx, Request *request, Cache *cache, const Digest *key) {
    void *handle = try_load(cache_find(cache, key));
    if (handle) adopt(ctx, request, handle, true);
    return handle != NULL;
}

static const char *build_in(Context *ctx, const Request *request, const char *folder) {
    return toolchain_build(ctx, request->toolchain, request->module, request->flags, folder);
}

static void load_through_cache(Context *ctx, void *argument) {
    Request *request = argument;
    Cache *cache = cache_open(ctx);
    const Digest key = key_of(ctx, request);
    if (load_from_cache(ctx, request, cache, &key)) return;
    cache_lock(cache, &key);
    if (!load_from_cache(ctx, request, cache, &key)) {
        const char *folder = cache_scratch_folder(cache);
        adopt(ctx, request, load(ctx, cache_store(cache, &key, build_in(ctx, request, folder))), false);
        scratch_folder_remove(ctx, folder);
        cache_trim(cache);
    }
    cache_unlock(cache);
}

/* The loader knows libraries by their paths, so one that it has seen must not come again with other code. */
static void load_without_cache(Context *ctx, Request *request) {
    const char *parent = getenv("TMPDIR");
    const Digest key = key_of(ctx, request);
    const char *folder = scratch_folder_new(
        ctx, format(ctx, "%s/plait-%.16s-", parent && parent[0] ? parent : "/tmp", key.hex));
    adopt(ctx, request, load(ctx, build_in(ctx, request, folder)), false);
    scratch_folder_remove(ctx, folder);
}

/* A full or read-only disk, or one that forbids running code, can show at any step. The cache was at fault
 * if the same steps succeed elsewhere. */
NativeLibrary native_load(Context *ctx, const Module *module, const char *flags) {
    Request request = {.module = module, .flags = flags ? flags : "", .toolchain = toolchain_require(ctx)};
    if (context_try(ctx, load_through_cache, &request)) return request.library;
    const Diagnostic trouble = *context_error(ctx);
    if (trouble.status == STATUS_BUG || trouble.status == STATUS_USAGE) fail_with(ctx, &trouble);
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
    const Toolchain found = toolchain_find(ctx);
    return found.command.count ? found.command.at[0] : NULL;
}
