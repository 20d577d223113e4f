/* What all builders share: the files, the flags, and the cache of objects. */
#include "driver/builder/builder.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define STANDARD_FLAG "-std="
#define CXX_STANDARD "-std=c++20"

const char *build_path(const Build *build, const char *name) {
    return format(build->ctx, "%s/%s", build->folder, name);
}

const char *build_write(const Build *build, const char *name, const char *text) {
    const char *path = build_path(build, name);
    NewFile *file = new_file_open(build->ctx, path);
    new_file_write(file, text, strlen(text));
    new_file_commit(file);
    return path;
}

void build_write_sources(const Build *build) {
    EACH (file, build->module->files)
        if (file->kind == FILE_SOURCE || file->kind == FILE_HEADER)
            build_write(build, file->name, file->text);
}

static bool names_standard(const char *word) {
    return !strncmp(word, STANDARD_FLAG, strlen(STANDARD_FLAG));
}

Words compiler_command(const Build *build, Language language) {
    Words command = {0};
    bool has_standard = false;
    EACH (word, build->toolchain.compilers[language]) {
        PUSH(build->ctx, command, *word);
        has_standard |= names_standard(*word);
    }
    if (language == LANGUAGE_CXX && !has_standard) PUSH(build->ctx, command, CXX_STANDARD);
    EACH (flag, build->flags)
        if (language == LANGUAGE_C || !names_standard(*flag)) PUSH(build->ctx, command, *flag);
    words_split(build->ctx, &command, "-fPIC -pipe");
    return command;
}

/* -Bsymbolic keeps the library's calls to itself from reaching a function of the same name in the host.
 * -Wl would cut the folder's name at a comma. */
Words link_arguments(const Build *build) {
    Context *ctx = build->ctx;
    Words words = {0};
    if (build->blas) {
        PUSH(ctx, words, build->blas);
        words_split(ctx, &words, "-Xlinker -rpath -Xlinker");
        PUSH(ctx, words, format(ctx, "%.*s", (int)(strrchr(build->blas, '/') - build->blas), build->blas));
    }
    words_split(ctx, &words, "-Wl,-Bsymbolic -lm");
    return words;
}

static int longest_first(const void *left, const void *right) {
    const CodeFile *a = ((const BuildUnit *)left)->source, *b = ((const BuildUnit *)right)->source;
    if (language_of(a) != language_of(b)) return language_of(a) == LANGUAGE_CXX ? -1 : 1;
    const size_t a_length = strlen(a->text), b_length = strlen(b->text);
    return a_length == b_length ? strcmp(a->name, b->name) : a_length < b_length ? 1 : -1;
}

/* Slow sources start first, so that the cores finish at about the same time. */
static void list_units(Build *build) {
    Context *ctx = build->ctx;
    build->units.count = 0;
    EACH (file, build->module->files)
        if (file->kind == FILE_SOURCE)
            PUSH(ctx, build->units,
                 (BuildUnit){.source = file, .object = build_path(build, format(ctx, "%s.o", file->name))});
    if (!build->units.count)
        fail_bug(ctx, "the module '%s' has no source file to build", build->module->name);
    qsort(build->units.at, (size_t)build->units.count, sizeof(BuildUnit), longest_first);
}

const char *build_library(Build *build, const Builder *builder, const char *folder, Cache *cache) {
    build->folder = folder;
    build->library = build_path(build, "library.so");
    build_write_sources(build);
    list_units(build);
    const bool keeps_objects = cache && build->units.count > 1; /* else the library's entry says it all */
    EACH (unit, build->units) {
        if (!keeps_objects) break;
        unit->key = object_key(build, unit->source);
        unit->reused = cache_fetch_object(cache, &unit->key, unit->object);
    }
    builder->run(build);
    EACH (unit, build->units)
        if (keeps_objects && !unit->reused) cache_store_object(cache, &unit->key, unit->object);
    return build->library;
}
