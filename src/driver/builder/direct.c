/* The builder that calls the compilers itself. */
#include <unistd.h>

#include "base/text.h"
#include "driver/builder/builder.h"

typedef struct {
    Language language;
    const char *path;
} Product;

static Job compiler_job(const Build *build, Language language, const char *mode, const char *output) {
    Job job = {.command = compiler_command(build, language)};
    PUSH(build->ctx, job.command, mode);
    PUSH(build->ctx, job.command, "-o");
    PUSH(build->ctx, job.command, output);
    return job;
}

Job link_job(const Build *build, Language language, Words inputs, const char *library) {
    Job job = compiler_job(build, language, "-shared", library);
    const Words arguments = link_arguments(build);
    EACH (input, inputs) PUSH(build->ctx, job.command, *input);
    EACH (argument, arguments) PUSH(build->ctx, job.command, *argument);
    return job;
}

/* Each job must leave its product: an exit status alone can be lost, or lie. */
static void run_jobs(Build *build, Job *jobs, const Product *products, int count) {
    const Job *failed = jobs_run(build->ctx, jobs, count);
    for (int each = 0; each < count && !failed; each++)
        if (access(products[each].path, F_OK) != 0) failed = &jobs[each];
    if (failed) fail_to_build(build, products[failed - jobs].language, failed);
    for (int each = 0; each < count; each++)
        if (jobs[each].output[0])
            note(build->ctx, NOWHERE, "the %s compiler warned:\n%s", language_name(products[each].language),
                 tidy_output(build, &jobs[each]));
}

static void compile_units(Build *build) {
    Context *ctx = build->ctx;
    VEC(Job) jobs = {0};
    VEC(Product) objects = {0};
    EACH (unit, build->units) {
        if (unit->reused) continue;
        PUSH(ctx, objects, (Product){language_of(unit->source), unit->object});
        PUSH(ctx, jobs, compiler_job(build, language_of(unit->source), "-c", unit->object));
        PUSH(ctx, LAST(jobs).command, build_path(build, unit->source->name));
    }
    if (jobs.count) run_jobs(build, jobs.at, objects.at, jobs.count);
}

static void run_direct(Build *build) {
    compile_units(build);
    Words objects = {0};
    EACH (unit, build->units) PUSH(build->ctx, objects, unit->object);
    Job link = link_job(build, build->toolchain.linker, objects, build->library);
    run_jobs(build, &link, &(Product){build->toolchain.linker, build->library}, 1);
}

const Builder builder_direct = {.name = "direct", .run = run_direct};
