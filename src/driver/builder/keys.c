/* The names of a library and of an object in the cache. The builder is no part of them. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/auxv.h>
#include <sys/utsname.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "base/build_id.h"
#include "base/text.h"
#include "driver/builder/builder.h"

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

static Sha256 start_key(const Build *build, const char *kind) {
    Sha256 hash = sha256_start();
    sha256_add_string(&hash, kind);
    sha256_add_string(&hash, build_id);
    EACH (flag, build->flags) sha256_add_string(&hash, *flag);
    identify_processor(&hash);
    return hash;
}

static void add_compiler(const Build *build, Language language, Sha256 *hash) {
    sha256_add_string(hash, language_name(language));
    compiler_identify(build->ctx, build->toolchain.compilers[language], hash);
}

Digest library_key(const Build *build) {
    Sha256 hash = start_key(build, "library");
    for (Language language = 0; language < LANGUAGE_COUNT; language++) add_compiler(build, language, &hash);
    sha256_add_string(&hash, build->blas ? build->blas : "");
    if (build->blas) file_identify(build->blas, &hash);
    EACH (file, build->module->files) {
        if (file->kind != FILE_SOURCE && file->kind != FILE_HEADER) continue;
        sha256_add_string(&hash, file->kind == FILE_SOURCE ? "source" : "header");
        sha256_add_string(&hash, file->name);
        sha256_add_string(&hash, file->text);
    }
    return sha256_finish(&hash);
}

static const char *after_literal(const char *at) {
    const char quote = *at++;
    for (; *at && *at != quote; at++)
        if (*at == '\\' && at[1]) at++;
    return at + (*at != '\0');
}

/* Comments cite lines of the source, which an edit elsewhere moves. A line comment ends the search, since
 * its quotes need not pair up. */
static const char *without_comments(Context *ctx, const char *code) {
    Text text = {.ctx = ctx};
    for (const char *at = code; *at;) {
        const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        const char *next = end                            ? end + 2
                           : at[0] == '/' && at[1] == '/' ? at + strlen(at)
                           : *at == '"' || *at == '\''    ? after_literal(at)
                                                          : at + 1 + strcspn(at + 1, "/\"'");
        text_append(&text, end ? " " : at, end ? 1 : (size_t)(next - at));
        at = next;
    }
    return text_string(&text);
}

/* The code, and that of the module's headers which it names. Users' C++ is taken as it is. */
static void add_code(const Build *build, const CodeFile *file, Table *added, Sha256 *hash) {
    const char *code =
        language_of(file) == LANGUAGE_C ? without_comments(build->ctx, file->text) : file->text;
    sha256_add_string(hash, file->name);
    sha256_add_string(hash, code);
    EACH (header, build->module->files)
        if (header->kind == FILE_HEADER && strstr(code, header->name) && table_add(build->ctx, added, header))
            add_code(build, header, added, hash);
}

Digest object_key(const Build *build, const CodeFile *source) {
    Sha256 hash = start_key(build, "object");
    add_compiler(build, language_of(source), &hash);
    add_code(build, source, &(Table){0}, &hash);
    return sha256_finish(&hash);
}
