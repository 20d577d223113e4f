/* Runs the C compiler. Nothing is probed in advance, as that would slow every first run: only after a
 * failure do small programs find out whether the machine or the generated code is to blame. */
#include "driver/toolchain.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define OPENMP_FLAG "-fopenmp"

static const char *chosen_compiler(void) {
    const char *line = getenv("CC");
    return line && line[strspn(line, " \t\n")] ? line : NULL;
}

static Toolchain toolchain_of(Context *ctx, const char *line) {
    Words words = {0};
    if (program_find(ctx, line)) /* a path with blanks needs no quotes if it stands alone */
        PUSH(ctx, words, format(ctx, "%s", line));
    else
        words_split(ctx, &words, line);
    if (!words.count) return (Toolchain){0};
    words.at[0] = program_find(ctx, words.at[0]);
    return words.at[0] ? (Toolchain){words} : (Toolchain){0};
}

Toolchain toolchain_find(Context *ctx) {
    static const char *const usual[] = {"cc", "gcc", "clang"};
    const char *chosen = chosen_compiler();
    if (chosen) return toolchain_of(ctx, chosen);
    Toolchain found = {0};
    for (int each = 0; each < COUNT_OF(usual) && !found.command.count; each++)
        found = toolchain_of(ctx, usual[each]);
    return found;
}

Toolchain toolchain_require(Context *ctx) {
    const Toolchain found = toolchain_find(ctx);
    if (found.command.count) return found;
    const char *chosen = chosen_compiler();
    const char *cause = chosen ? format(ctx, "CC is '%s', which is not a program on this machine", chosen)
                               : "none of cc, gcc and clang is on the PATH";
    fail(ctx, STATUS_MACHINE, NOWHERE,
         "no C compiler: %s; install gcc or clang, set CC, or use the target interp, which needs none",
         cause);
}

/* Any word may be a program, as in "ccache gcc". */
void toolchain_identify(Context *ctx, Toolchain toolchain, Sha256 *hash) {
    EACH (word, toolchain.command) {
        const char *program = program_find(ctx, *word);
        char resolved[PATH_MAX];
        struct stat about;
        sha256_add_string(hash, *word);
        if (!program || !realpath(program, resolved) || stat(resolved, &about) != 0) continue;
        const int64_t stamp[] = {about.st_size, about.st_mtim.tv_sec, about.st_mtim.tv_nsec};
        sha256_add_string(hash, resolved);
        sha256_add(hash, stamp, sizeof stamp);
    }
}

typedef struct {
    Context *ctx;
    Toolchain toolchain;
    Words flags;
    const char *folder;
} Build;

static const char *path_in(const Build *build, const char *name) {
    return format(build->ctx, "%s/%s", build->folder, name);
}

static const char *write_text(const Build *build, const char *name, const char *text) {
    const char *path = path_in(build, name);
    NewFile *file = new_file_open(build->ctx, path);
    new_file_write(file, text, strlen(text));
    new_file_commit(file);
    return path;
}

static Job compiler_job(const Build *build, const char *mode, const char *output) {
    Job job = {0};
    EACH (word, build->toolchain.command) PUSH(build->ctx, job.command, *word);
    EACH (flag, build->flags) PUSH(build->ctx, job.command, *flag);
    words_split(build->ctx, &job.command, format(build->ctx, "-fPIC -pipe %s -o", mode));
    PUSH(build->ctx, job.command, output);
    return job;
}

/* -Bsymbolic keeps the library's calls to itself from reaching a function of the same name in the host. */
static Job link_job(const Build *build, Words inputs, const char *library) {
    Job job = compiler_job(build, "-shared -Wl,-Bsymbolic", library);
    EACH (input, inputs) PUSH(build->ctx, job.command, *input);
    PUSH(build->ctx, job.command, "-lm");
    return job;
}

/* What the compiler said, from its first error on, and without the name of the scratch folder. */
static const char *tidy_output(const Build *build, const Job *job) {
    const char *prefix = path_in(build, ""), *at = job->output;
    const char *error = job->failed ? strstr(at, "error: ") : NULL;
    if (error && error - at > MAX_MESSAGE / 2) {
        while (error > at && error[-1] != '\n') error--;
        at = error;
    }
    Text text = {.ctx = build->ctx};
    while (*at && text.length < MAX_MESSAGE)
        if (!strncmp(at, prefix, strlen(prefix)))
            at += strlen(prefix);
        else
            text_append(&text, at++, 1);
    while (text.length && text.bytes[text.length - 1] == '\n') text.bytes[--text.length] = '\0';
    return text.length ? text.bytes : "(it printed nothing)";
}

/* NULL if the source makes a library, or else the compiler's complaint. */
static const char *probe(const Build *build, const char *source) {
    Words inputs = {0};
    PUSH(build->ctx, inputs, write_text(build, "probe.c", source));
    const char *library = path_in(build, "probe.so");
    unlink(library);
    Job job = link_job(build, inputs, library);
    return jobs_run(build->ctx, &job, 1) || access(library, F_OK) != 0 ? tidy_output(build, &job) : NULL;
}

static void require_working_compiler(const Build *build) {
    Build plain = *build;
    plain.flags = (Words){0};
    EACH (flag, build->flags)
        if (strcmp(*flag, OPENMP_FLAG) != 0) PUSH(build->ctx, plain.flags, *flag);
    const char *compiler = build->toolchain.command.at[0];
    const char *complaint = probe(&plain, "#include <math.h>\n#include <stdlib.h>\nint probe;\n");
    if (complaint)
        fail(build->ctx, STATUS_MACHINE, NOWHERE,
             "the C compiler %s cannot build even an empty library for this target; install a recent gcc or "
             "clang with the C library's headers (libc6-dev, glibc-devel), or set CC:\n%s",
             compiler, complaint);
    if (plain.flags.count == build->flags.count) return;
    complaint = probe(
        build, "#include <omp.h>\nint probe(void);\nint probe(void) { return omp_get_max_threads(); }\n");
    if (complaint)
        fail(build->ctx, STATUS_MACHINE, NOWHERE,
             "the C compiler %s has no OpenMP; install it (libgomp for gcc, libomp-dev for clang), set CC to "
             "another compiler, or use the target c:\n%s",
             compiler, complaint);
}

static bool ran_out_of_resources(const Job *job) {
    const char *const signs[] = {strerror(ENOSPC), strerror(EDQUOT), "out of memory", "memory exhausted",
                                 "Killed"};
    for (int each = 0; each < COUNT_OF(signs); each++)
        if (strstr(job->output, signs[each])) return true;
    return false;
}

static _Noreturn void fail_to_build(const Build *build, const Job *job) {
    const char *compiler = build->toolchain.command.at[0], *output = tidy_output(build, job);
    if (job->signal)
        fail(build->ctx, STATUS_MACHINE, NOWHERE, "the C compiler %s was ended by signal %d", compiler,
             job->signal);
    if (ran_out_of_resources(job))
        fail(build->ctx, STATUS_MACHINE, NOWHERE, "the C compiler %s ran out of memory or disk space:\n%s",
             compiler, output);
    require_working_compiler(build);
    fail_bug(build->ctx, "the C compiler %s rejected the generated code:\n%s", compiler, output);
}

/* Each job must leave its product: an exit status alone can be lost, or lie. */
static void run_jobs(const Build *build, Job *jobs, Words products) {
    const Job *failed = jobs_run(build->ctx, jobs, products.count);
    for (int each = 0; each < products.count && !failed; each++)
        if (access(products.at[each], F_OK) != 0) failed = &jobs[each];
    if (failed) fail_to_build(build, failed);
    for (const Job *job = jobs; job < jobs + products.count; job++)
        if (job->output[0]) note(build->ctx, NOWHERE, "the C compiler warned:\n%s", tidy_output(build, job));
}

typedef struct {
    const char *path;
    size_t length;
} Unit;

static int longest_first(const void *left, const void *right) {
    const Unit *a = left, *b = right;
    return a->length == b->length ? strcmp(a->path, b->path) : a->length < b->length ? 1 : -1;
}

/* Returns the object files. Long sources start first, so that the cores finish at about the same time. */
static Words compile_sources(const Build *build, const Module *module) {
    Context *ctx = build->ctx;
    VEC(Unit) units = {0};
    EACH (file, module->files) {
        if (file->kind != FILE_SOURCE && file->kind != FILE_HEADER) continue;
        const char *path = write_text(build, file->name, file->text);
        if (file->kind == FILE_SOURCE) PUSH(ctx, units, (Unit){path, strlen(file->text)});
    }
    if (!units.count) fail_bug(ctx, "the module '%s' has no source file to build", module->name);
    qsort(units.at, (size_t)units.count, sizeof(Unit), longest_first);
    Job *jobs = NEW_ARRAY(ctx, Job, units.count);
    Words objects = {0};
    for (int each = 0; each < units.count; each++) {
        const char *object = format(ctx, "%s.o", units.at[each].path);
        PUSH(ctx, objects, object);
        jobs[each] = compiler_job(build, "-c", object);
        PUSH(ctx, jobs[each].command, units.at[each].path);
    }
    run_jobs(build, jobs, objects);
    return objects;
}

const char *toolchain_build(Context *ctx, Toolchain toolchain, const Module *module, const char *flags,
                            const char *folder) {
    Build build = {.ctx = ctx, .toolchain = toolchain, .folder = folder};
    words_split(ctx, &build.flags, flags);
    const char *library = path_in(&build, "library.so");
    Job link = link_job(&build, compile_sources(&build, module), library);
    run_jobs(&build, &link, (Words){.at = &library, .count = 1});
    return library;
}
