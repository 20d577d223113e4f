/* The pass manager. */
#include "ir/pass.h"

#include "base/clock.h"
#include "ir/verify.h"

static void provide_analyses(PassManager *manager, Function *fn, unsigned needs) {
    for (AnalysisId id = 0; id < ANALYSIS_COUNT; id++) {
        if (!(needs & ANALYSIS_BIT(id)) || fn->analyses[id]) continue;
        const Analysis *analysis = manager->analyses[id];
        provide_analyses(manager, fn, analysis->needs);
        const double start = clock_seconds();
        fn->analyses[id] = analysis->compute(fn);
        PUSH(fn->module->ctx, manager->times, (PassTime){analysis->name, true, clock_seconds() - start});
    }
}

static void drop_analyses(Function *fn, unsigned spoiled) {
    for (AnalysisId id = 0; id < ANALYSIS_COUNT; id++)
        if (spoiled & ANALYSIS_BIT(id)) fn->analyses[id] = NULL;
}

const void *analysis_result(const Function *fn, AnalysisId id) {
    if (!fn->analyses[id]) fail_bug(fn->module->ctx, "a pass uses analysis %d without declaring it", (int)id);
    return fn->analyses[id];
}

static void verify_module(Context *ctx, void *module) {
    (void)ctx;
    module_verify(module);
}

static void blame_pass_if_broken(Module *module, const Pass *pass, Status status) {
    if (context_try(module->ctx, verify_module, module)) return;
    const Diagnostic *error = context_error(module->ctx);
    if (error->status != STATUS_INPUT) fail_with(module->ctx, error);
    fail(module->ctx, status, error->pos, "after pass '%s': %s", pass->name, error->message);
}

void pass_run(PassManager *manager, Module *module, const Pass *pass) {
    EACH (fn, module->functions) {
        if ((*fn)->level != pass->level)
            fail(module->ctx, STATUS_USAGE, NOWHERE, "pass '%s' takes a %s, but '%s' is not one", pass->name,
                 pass->level == LEVEL_GRAPH ? "graph" : "plan", (*fn)->name);
        provide_analyses(manager, *fn, pass->needs);
    }
    const double start = clock_seconds();
    if (pass->on_module) pass->on_module(module, &manager->options);
    if (pass->from_outside) pass->from_outside(module, pass);
    EACH (fn, module->functions) {
        if (pass->on_function) pass->on_function(*fn);
        drop_analyses(*fn, pass->spoils);
    }
    PUSH(module->ctx, manager->times, (PassTime){pass->name, false, clock_seconds() - start});
    if (!pass->from_outside) module->stage = pass->name;
    if (pass->from_outside || manager->rearranged)
        blame_pass_if_broken(module, pass, STATUS_USAGE);
    else if (manager->verify)
        blame_pass_if_broken(module, pass, STATUS_BUG);
    if (manager->after_pass) manager->after_pass(module, pass, manager->data);
}
