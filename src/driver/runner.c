/* Makes, lends and ends the runners of a module, and adds up their times. */
#include "driver/runner.h"

#include <stdlib.h>
#include <string.h>

static Runner *runner_new(void) {
    Runner *runner = calloc(1, sizeof *runner);
    if (runner && (runner->ctx = context_new())) return runner;
    free(runner);
    return NULL;
}

static void runner_free(const PlaitModule *module, Runner *runner) {
    if (runner->state) module->native.exit(runner->state);
    staging_free(runner->staging);
    context_free(runner->ctx);
    free(runner);
}

static Runner *take_idle(PlaitModule *module) {
    pthread_mutex_lock(&module->lock);
    Runner *runner = module->idle;
    if (runner) module->idle = runner->next;
    pthread_mutex_unlock(&module->lock);
    return runner;
}

void plait_reset(PlaitModule *module) {
    if (!module) return;
    pthread_mutex_lock(&module->turn);
    for (Runner *runner = NULL; (runner = take_idle(module));) runner_free(module, runner);
    pthread_mutex_unlock(&module->turn);
}

Runner *runner_take(PlaitModule *module) {
    if (has_state(module)) pthread_mutex_lock(&module->turn);
    Runner *runner = take_idle(module);
    if (!runner) runner = runner_new();
    if (!runner && has_state(module)) pthread_mutex_unlock(&module->turn);
    return runner;
}

static void count_times(PlaitModule *module, Runner *runner) {
    const double *seconds = module->native.times ? module->native.times(runner->state) : NULL;
    for (int number = 0; seconds && number < module->kernels.count; number++) {
        module->kernel_seconds[number] += seconds[number] - runner->seconds_counted[number];
        runner->seconds_counted[number] = seconds[number];
    }
    for (int number = 0; number < module->timers.count; number++) {
        Timer *total = &module->timers.at[number], *counted = &runner->timers_counted[number], now = {0};
        module->native.timer(runner->state, number, &now.seconds, &now.count);
        total->seconds += now.seconds - counted->seconds;
        total->count += now.count - counted->count;
        *counted = now;
    }
}

/* A runner that failed is dropped, and with it the memory that its message took, unless it holds state. */
void runner_give_back(PlaitModule *module, Runner *runner, bool has_failed) {
    if (has_failed && !(has_state(module) && runner->is_equipped)) {
        runner_free(module, runner);
    } else {
        pthread_mutex_lock(&module->lock);
        if (runner->state) count_times(module, runner);
        runner->next = module->idle;
        module->idle = runner;
        pthread_mutex_unlock(&module->lock);
    }
    if (has_state(module)) pthread_mutex_unlock(&module->turn);
}

void runner_equip(Runner *runner, const PlaitModule *module) {
    Context *ctx = runner->ctx;
    if (runner->is_equipped) return;
    if (module->signature) {
        runner->staging = staging_new(ctx, module->signature);
        runner->sizes = staging_binding(runner->staging)->sizes;
    } else {
        runner->sizes = sizes_new(ctx, module->ir, module->settled);
        runner->shapes = NEW_ARRAY(ctx, Shape, module->arguments.count);
        runner->spans = NEW_ARRAY(ctx, Span, module->arguments.count);
        runner->data = NEW_ARRAY(ctx, void *, module->arguments.count);
    }
    runner->vetted_sizes = NEW_ARRAY(ctx, int64_t, module->ir->sizes.count);
    runner->seconds_counted = NEW_ARRAY(ctx, double, module->kernels.count);
    runner->timers_counted = NEW_ARRAY(ctx, Timer, module->timers.count);
    runner->is_equipped = true;
}

void runner_make_state(Runner *runner, const PlaitModule *module, int threads) {
    const Interface *interface = module->ir->interface;
    if (runner->state) module->native.exit(runner->state);
    runner->state = module->native.init(runner->sizes.values, threads);
    if (!runner->state && interface && interface->foreign[FOREIGN_INIT])
        fail(runner->ctx, STATUS_MACHINE, NOWHERE,
             "the init code of '%s' threw an exception, or memory ran out", module->ir->name);
    if (!runner->state)
        fail(runner->ctx, STATUS_MACHINE, NOWHERE, "out of memory for the workspace of '%s'",
             module->ir->name);
    runner->threads = threads;
    memset(runner->seconds_counted, 0, (size_t)module->kernels.count * sizeof(double));
    memset(runner->timers_counted, 0, (size_t)module->timers.count * sizeof(Timer));
}
