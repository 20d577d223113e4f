/* The builder that goes through CMake. CMake and make stumble over quotes, semicolons and dollars, so they
 * work in a folder with a plain path, and reach the compilers through scripts that hold all other words. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "driver/builder/builder.h"

#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"
#define MESSAGES "messages" /* the file that collects what the compilers say */

static const char *const cmake_languages[LANGUAGE_COUNT] = {[LANGUAGE_C] = "C", [LANGUAGE_CXX] = "CXX"};

static void require_cmake(Context *ctx) {
    const char *missing = !program_find(ctx, "cmake")                                 ? "cmake"
                          : !program_find(ctx, "ninja") && !program_find(ctx, "make") ? "ninja or make"
                                                                                      : NULL;
    if (missing)
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "the builder cmake needs %s on the PATH; install it, or use the builder direct", missing);
}

static const char *plain_folder(const Build *build) {
    const char *parents[] = {build->folder, getenv("TMPDIR")}, *parent = "/tmp";
    for (int each = COUNT_OF(parents) - 1; each >= 0; each--)
        if (parents[each] && parents[each][0] == '/' && !parents[each][strspn(parents[each], PLAIN_BYTES)])
            parent = parents[each];
    return scratch_folder_new(build->ctx, format(build->ctx, "%s/plait-cmake-", parent));
}

static _Noreturn void fail_on_file(Context *ctx, const char *path) {
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot use %s: %s", path, strerror(errno));
}

static void close_stream(void *stream) {
    fclose(stream);
}

static Text file_bytes(Context *ctx, const char *path) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) fail_on_file(ctx, path);
    defer(ctx, close_stream, stream);
    Text bytes = {.ctx = ctx};
    char piece[16 * 1024];
    for (size_t length; (length = fread(piece, 1, sizeof piece, stream)) > 0;)
        text_append(&bytes, piece, length);
    if (ferror(stream)) fail_on_file(ctx, path);
    undefer(ctx, stream);
    fclose(stream);
    return bytes;
}

static void copy_file(Context *ctx, const char *from, const char *to) {
    const Text bytes = file_bytes(ctx, from);
    NewFile *file = new_file_open(ctx, to);
    new_file_write(file, bytes.bytes, bytes.length);
    new_file_commit(file);
}

static void put_for_shell(Text *text, Words words) {
    EACH (word, words) {
        text_put(text, " '");
        for (const char *at = *word; *at; at++)
            text_append(text, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
        text_put(text, "'");
    }
}

/* It runs in another working folder than ours. */
static const char *write_compiler_script(const Build *work, Language language) {
    Context *ctx = work->ctx;
    Words command = compiler_command(work, language);
    char *home = getcwd(NULL, 0);
    if (home && command.at[0][0] != '/') command.at[0] = format(ctx, "%s/%s", home, command.at[0]);
    free(home);
    Text text = {.ctx = ctx};
    text_put(&text, "#!/bin/sh\ncase \" $* \" in *' -shared '*) set -- \"$@\"");
    put_for_shell(&text, link_arguments(work));
    text_put(&text, " ;; esac\nexec");
    put_for_shell(&text, command);
    text_printf(&text, " \"$@\" 2>>%s\n", build_path(work, MESSAGES));
    const char *path = build_write(work, format(ctx, "compile-%s", cmake_languages[language]), text.bytes);
    if (chmod(path, S_IRWXU) != 0) fail_on_file(ctx, path);
    return path;
}

/* The compilers are not tried out, and take no flags from the environment: the cache's key has none. */
static void put_language(Text *text, const Build *work, Language language) {
    const char *name = cmake_languages[language];
    text_printf(text, "set(CMAKE_%s_COMPILER %s)\n", name, write_compiler_script(work, language));
    text_printf(text, "set(CMAKE_%s_COMPILER_ID_RUN TRUE)\nset(CMAKE_%s_COMPILER_FORCED TRUE)\n", name, name);
    text_printf(text, "enable_language(%s)\nset(CMAKE_%s_FLAGS \"\")\n", name, name);
}

static const char *listing_name(const Build *work, const BuildUnit *unit) {
    return format(work->ctx, "unit_%d", (int)(unit - work->units.at));
}

static void write_project(const Build *work) {
    Context *ctx = work->ctx;
    Text text = {.ctx = ctx}, objects = {.ctx = ctx};
    text_put(&text, "cmake_minimum_required(VERSION 3.13)\nproject(generated NONE)\n");
    for (Language language = 0; language < LANGUAGE_COUNT; language++)
        if (work->toolchain.compilers[language].count) put_language(&text, work, language);
    text_put(&text, "set(CMAKE_BUILD_TYPE \"\")\nset(CMAKE_MODULE_LINKER_FLAGS \"\")\n");
    EACH (unit, work->units) {
        const char *name = listing_name(work, unit);
        if (unit->reused) {
            copy_file(ctx, unit->object, build_path(work, format(ctx, "%s.o", name)));
            text_printf(&objects, " %s.o", name);
            continue;
        }
        text_printf(&text, "add_library(%s OBJECT \"%s\")\n", name, unit->source->name);
        text_printf(&text, "file(GENERATE OUTPUT %s CONTENT $<TARGET_OBJECTS:%s>)\n", build_path(work, name),
                    name);
        text_printf(&objects, " $<TARGET_OBJECTS:%s>", name);
    }
    text_printf(&text,
                "add_library(library MODULE%s)\n"
                "set_target_properties(library PROPERTIES PREFIX \"\" SUFFIX .so LINKER_LANGUAGE %s)\n",
                text_string(&objects), cmake_languages[work->toolchain.linker]);
    build_write(work, "CMakeLists.txt", text.bytes);
}

static Job run_cmake(const Build *work, const char *arguments) {
    Job job = {0};
    PUSH(work->ctx, job.command, program_find(work->ctx, "cmake"));
    words_split(work->ctx, &job.command, arguments);
    jobs_run(work->ctx, &job, 1);
    return job;
}

static Job configure_and_build(const Build *work) {
    Context *ctx = work->ctx;
    const char *generator = program_find(ctx, "ninja") ? "Ninja" : "'Unix Makefiles'";
    const Job job =
        run_cmake(work, format(ctx, "-G %s -S %s -B %s/out", generator, work->folder, work->folder));
    if (job.failed) return job;
    build_write(work, MESSAGES, "");
    return run_cmake(work, format(ctx, "--build %s/out --parallel %d", work->folder, usable_cores()));
}

static void collect_products(const Build *work, const char *library) {
    Context *ctx = work->ctx;
    copy_file(ctx, library, work->library);
    EACH (unit, work->units) {
        if (unit->reused) continue;
        const Text object = file_bytes(ctx, build_path(work, listing_name(work, unit)));
        copy_file(ctx, text_string(&object), unit->object);
    }
    const Text messages = file_bytes(ctx, build_path(work, MESSAGES));
    if (messages.length)
        note(ctx, NOWHERE, "the compiler warned:\n%s", tidy_output(work, &(Job){.output = messages.bytes}));
}

static void run_through_cmake(Build *build) {
    Build work = *build;
    work.folder = plain_folder(build);
    build_write_sources(&work);
    write_project(&work);
    const Job job = configure_and_build(&work);
    const char *library = build_path(&work, "out/library.so");
    if (job.failed || access(library, F_OK) != 0) {
        builder_direct.run(build); /* fails with the usual account if a compiler or the code is at fault */
        fail(build->ctx, STATUS_MACHINE, NOWHERE,
             "CMake failed where the compiler alone succeeds; use the builder direct:\n%s",
             tidy_output(&work, &job));
    }
    collect_products(&work, library);
    scratch_folder_remove(build->ctx, work.folder);
}

const Builder builder_cmake = {.name = "cmake", .require = require_cmake, .run = run_through_cmake};
