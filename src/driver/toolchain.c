/* Finds the compilers. None is run here, as that would slow every start. */
#include "driver/toolchain.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

enum { USUAL_NAMES = 3 };

/* Names in the same position belong together. */
static const struct {
    const char *name, *variable, *usual[USUAL_NAMES];
} languages[LANGUAGE_COUNT] = {[LANGUAGE_C] = {"C", "CC", {"cc", "gcc", "clang"}},
                               [LANGUAGE_CXX] = {"C++", "CXX", {"c++", "g++", "clang++"}}};

Language language_of(const CodeFile *source) {
    const char *suffix = strrchr(source->name, '.');
    return suffix && !strcmp(suffix, ".cpp") ? LANGUAGE_CXX : LANGUAGE_C;
}

const char *language_name(Language language) {
    return languages[language].name;
}

static const char *chosen_compiler(Language language) {
    const char *line = getenv(languages[language].variable);
    return line && line[strspn(line, " \t\n")] ? line : NULL;
}

static Words compiler_of(Context *ctx, const char *line) {
    Words words = {0};
    if (program_find(ctx, line)) /* a path with blanks needs no quotes if it stands alone */
        PUSH(ctx, words, format(ctx, "%s", line));
    else
        words_split(ctx, &words, line);
    if (!words.count) return (Words){0};
    words.at[0] = program_find(ctx, words.at[0]);
    return words.at[0] ? words : (Words){0};
}

/* The C++ compiler that is installed beside this C compiler, as g++-12 is beside gcc-12; or NULL. */
static const char *sibling_program(Context *ctx, const char *word) {
    const char *slash = strrchr(word, '/'), *name = slash ? slash + 1 : word;
    if (word[0] == '-') return NULL;
    for (int each = USUAL_NAMES - 1; each >= 0; each--) {
        const char *c = languages[LANGUAGE_C].usual[each], *at = strstr(name, c);
        if (!at || (at > name && at[-1] != '-') || (at[strlen(c)] && at[strlen(c)] != '-')) continue;
        return program_find(ctx, format(ctx, "%.*s%s%s", (int)(at - word), word,
                                        languages[LANGUAGE_CXX].usual[each], at + strlen(c)));
    }
    return NULL;
}

/* Both compilers must agree on the run-time libraries of OpenMP and of sanitizers, so CC's arguments stay. */
static Words sibling_compiler(Context *ctx) {
    const Words c = compiler_find(ctx, LANGUAGE_C);
    Words words = {0};
    bool found = false;
    EACH (word, c) {
        const char *sibling = found ? NULL : sibling_program(ctx, *word);
        found |= sibling != NULL;
        if (strncmp(*word, "-std=", 5) != 0) PUSH(ctx, words, sibling ? sibling : *word);
    }
    return found ? words : (Words){0};
}

Words compiler_find(Context *ctx, Language language) {
    const char *chosen = chosen_compiler(language);
    if (chosen) return compiler_of(ctx, chosen);
    Words found = language == LANGUAGE_CXX ? sibling_compiler(ctx) : (Words){0};
    for (int each = 0; each < USUAL_NAMES && !found.count; each++)
        found = compiler_of(ctx, languages[language].usual[each]);
    return found;
}

static Words compiler_require(Context *ctx, Language language, const char *remedy) {
    const Words found = compiler_find(ctx, language);
    if (found.count) return found;
    const char *chosen = chosen_compiler(language), *const *usual = languages[language].usual;
    const char *cause =
        chosen ? format(ctx, "%s is '%s', which is not a program on this machine",
                        languages[language].variable, chosen)
               : format(ctx, "none of %s, %s and %s is on the PATH", usual[0], usual[1], usual[2]);
    fail(ctx, STATUS_MACHINE, NOWHERE, "no %s compiler: %s; %s", language_name(language), cause, remedy);
}

Toolchain toolchain_require(Context *ctx, const Module *module) {
    Toolchain toolchain = {.linker = LANGUAGE_C};
    toolchain.compilers[LANGUAGE_C] = compiler_require(
        ctx, LANGUAGE_C, "install gcc or clang, set CC, or use the target interp, which needs none");
    EACH (file, module->files)
        if (file->kind == FILE_SOURCE && language_of(file) == LANGUAGE_CXX) toolchain.linker = LANGUAGE_CXX;
    if (toolchain.linker == LANGUAGE_CXX)
        toolchain.compilers[LANGUAGE_CXX] = compiler_require(
            ctx, LANGUAGE_CXX, "this program has C++ in it, so install g++ or clang, or set CXX");
    return toolchain;
}

void file_identify(const char *path, Sha256 *hash) {
    char resolved[PATH_MAX];
    struct stat about;
    if (!realpath(path, resolved) || stat(resolved, &about) != 0) return;
    const int64_t stamp[] = {about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
    sha256_add_string(hash, resolved);
    sha256_add(hash, stamp, sizeof stamp);
}

/* Any word may be a program, as in "ccache gcc". */
void compiler_identify(Context *ctx, Words compiler, Sha256 *hash) {
    EACH (word, compiler) {
        const char *program = program_find(ctx, *word);
        sha256_add_string(hash, *word);
        if (program) file_identify(program, hash);
    }
}
