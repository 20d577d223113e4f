/* Why a build failed. Nothing is probed in advance, as that would slow every first run: only after a failure
 * do small programs find out whether the machine or the code is to blame. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "driver/builder/builder.h"

#define OPENMP_FLAG "-fopenmp"

static const struct {
    const char *file, *empty, *with_openmp, *remedy, *variable;
} probes[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = {"probe.c", "#include <math.h>\n#include <stdlib.h>\nint probe;\n",
                    "#include <omp.h>\nint probe(void);\nint probe(void) { return omp_get_max_threads(); }\n",
                    "a recent gcc or clang with the C library's headers (libc6-dev, glibc-devel)", "CC"},
    [LANGUAGE_CXX] = {"probe.cpp", "#include <cmath>\nint probe;\n",
                      "#include <omp.h>\nint probe = omp_get_max_threads();\n",
                      "a g++ or clang that knows C++20, with the C++ library's headers", "CXX"}};

const char *tidy_output(const Build *build, const Job *job) {
    const char *prefix = build_path(build, ""), *at = job->output;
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
static const char *probe(const Build *build, Language language, const char *source) {
    Words inputs = {0};
    PUSH(build->ctx, inputs, build_write(build, probes[language].file, source));
    const char *library = build_path(build, "probe.so");
    unlink(library);
    Job job = link_job(build, language, inputs, library);
    return jobs_run(build->ctx, &job, 1) || access(library, F_OK) != 0 ? tidy_output(build, &job) : NULL;
}

static void require_working_compiler(const Build *build, Language language) {
    Build plain = *build;
    plain.blas = NULL;
    plain.flags = (Words){0};
    EACH (flag, build->flags)
        if (strcmp(*flag, OPENMP_FLAG) != 0) PUSH(build->ctx, plain.flags, *flag);
    const char *compiler = build->toolchain.compilers[language].at[0];
    const char *complaint = probe(&plain, language, probes[language].empty);
    if (complaint)
        fail(build->ctx, STATUS_MACHINE, NOWHERE,
             "the %s compiler %s cannot build even an empty library for this target; install %s, or set "
             "%s:\n%s",
             language_name(language), compiler, probes[language].remedy, probes[language].variable,
             complaint);
    if (plain.flags.count == build->flags.count) return;
    plain.flags = build->flags;
    complaint = probe(&plain, language, probes[language].with_openmp);
    if (complaint)
        fail(
            build->ctx, STATUS_MACHINE, NOWHERE,
            "the %s compiler %s has no OpenMP; install it (libgomp for gcc, libomp-dev for clang), set %s to "
            "another compiler, or use the target c:\n%s",
            language_name(language), compiler, probes[language].variable, complaint);
}

static void require_working_blas(const Build *build) {
    const char *complaint = probe(build, LANGUAGE_C, probes[LANGUAGE_C].empty);
    if (complaint)
        fail(build->ctx, STATUS_MACHINE, NOWHERE,
             "the BLAS %s cannot be linked; name another in PLAIT_BLAS, or set that to off:\n%s", build->blas,
             complaint);
}

static bool ran_out_of_resources(const Job *job) {
    const char *const signs[] = {strerror(ENOSPC), strerror(EDQUOT), "out of memory", "memory exhausted",
                                 "Killed"};
    for (int each = 0; each < COUNT_OF(signs); each++)
        for (const char *at = strstr(job->output, signs[each]); at; at = strstr(at + 1, signs[each])) {
            const char *line = at;
            while (line > job->output && line[-1] != '\n') line--;
            if (*line != ' ') return true; /* indented lines quote the code, which may say anything */
        }
    return false;
}

Pos build_source(const Build *build) {
    const Module *module = build->module;
    return (Pos){.source = module->functions.count ? module->functions.at[0]->pos.source : NULL};
}

void fail_to_build(Build *build, Language language, const Job *job) {
    Context *ctx = build->ctx;
    const char *compiler = format(ctx, "the %s compiler %s", language_name(language),
                                  build->toolchain.compilers[language].at[0]);
    const char *output = tidy_output(build, job);
    if (job->signal) fail(ctx, STATUS_MACHINE, NOWHERE, "%s was ended by signal %d", compiler, job->signal);
    if (ran_out_of_resources(job))
        fail(ctx, STATUS_MACHINE, NOWHERE, "%s ran out of memory or disk space:\n%s", compiler, output);
    require_working_compiler(build, language);
    if (build->blas) require_working_blas(build);
    if (language == LANGUAGE_C) fail_bug(ctx, "%s rejected the generated code:\n%s", compiler, output);
    build->users_fault = true;
    fail(ctx, STATUS_INPUT, build_source(build), "%s rejected the program's C++:\n%s", compiler, output);
}
