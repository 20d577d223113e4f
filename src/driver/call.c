/* Calls on the caller's memory: the checks before any code runs, and the run itself. */
#include <string.h>

#include "driver/link.h"
#include "driver/runner.h"
#include "driver/tensor.h"

typedef struct {
    PlaitModule *module;
    Runner *runner;
    void (*body)(Context *ctx, void *call);
    int function, threads;
    const PlaitTensor *arguments;
    const int64_t *const *strides;
    int count;
    int64_t *sizes_out;
    void *const *data; /* of the function's arguments, once they are checked */
    Link *link;
} Call;

static void equip_and_run(Context *ctx, void *data) {
    Call *call = data;
    const PlaitModule *module = call->module;
    runner_equip(call->runner, module);
    if (call->count != module->arguments.count)
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has %d arguments, but %d were given", module->ir->name,
             module->arguments.count, call->count);
    call->body(ctx, call);
}

static const PlaitError *with_runner(Call call) {
    call.runner = runner_take(call.module);
    if (!call.runner) return error_without_memory();
    const PlaitError *error = attempt(call.runner->ctx, equip_and_run, &call);
    runner_give_back(call.module, call.runner, error != NULL);
    return error;
}

/* Reads the sizes from the forward function's inputs and from the arguments of a set of functions. */
static void check_shapes(Context *ctx, const Call *call, unsigned functions) {
    Runner *runner = call->runner;
    int count = 0;
    for (int number = 0; number < call->count; number++) {
        const Argument *argument = &call->module->arguments.at[number];
        const PlaitArgument *shown = &argument->shown;
        const PlaitTensor *found = &call->arguments[number];
        if (!(shown->read_by & (functions | 1u << PLAIT_FORWARD)) && !(shown->written_by & functions))
            continue;
        tensor_check_form(ctx, shown->name, found);
        if (found->type != shown->type)
            fail(ctx, STATUS_INPUT, argument->declared->pos, "'%s' has type %s, but %s is wanted",
                 shown->name, plait_type_name(found->type), plait_type_name(shown->type));
        runner->shapes[count++] = (Shape){argument->tensor, argument->declared, found};
    }
    for (int number = 0; number < call->module->info.size_count; number++)
        runner->sizes.origins[number] = NULL;
    sizes_infer(ctx, &runner->sizes, runner->shapes, count);
    sizes_require(ctx, &runner->sizes);
}

static void check_and_gather_data(Context *ctx, const Call *call) {
    const Callee *callee = &call->module->callees.at[call->function];
    Runner *runner = call->runner;
    int count = 0;
    for (int at = 0; at < callee->fn->arguments.count; at++) {
        const Tensor *tensor = callee->fn->arguments.at[at];
        const PlaitTensor *found = &call->arguments[callee->slots[at]];
        const size_t bytes = tensor_check_data(ctx, tensor->name, found);
        const uintptr_t begin = (uintptr_t)found->data;
        if (bytes) runner->spans[count++] = (Span){begin, begin + bytes, tensor};
        /* An empty array gets some aligned address, since even memcpy() of nothing may not be given NULL. */
        runner->data[at] = bytes ? found->data : (void *)runner->spans;
    }
    refuse_overlap(ctx, runner->spans, count);
}

/* Generated code assumes that its arithmetic on sizes does not overflow; interpret_size() finds out. */
static void vet_workspace(Context *ctx, const Call *call) {
    const Module *ir = call->module->ir;
    Runner *runner = call->runner;
    const size_t bytes = (size_t)ir->sizes.count * sizeof(int64_t);
    if (runner->state && !memcmp(runner->vetted_sizes, runner->sizes.values, bytes)) return;
    EACH (fn, ir->functions)
        if ((*fn)->workspace)
            memory_expect(ctx, (double)interpret_size(ctx, ir, (*fn)->workspace, runner->sizes.values,
                                                      call->threads ? call->threads : 1));
    memcpy(runner->vetted_sizes, runner->sizes.values, bytes);
}

static void run_native(Context *ctx, const Call *call) {
    LoadableRun *run = call->module->native.run;
    Runner *runner = call->runner;
    vet_workspace(ctx, call);
    if (!runner->state || (runner->threads != call->threads && !has_state(call->module)))
        runner_make_state(runner, call->module, call->threads);
    int64_t detail = 0;
    const LoadablePeers peers = link_for_code(call->link);
    int status = run(runner->state, &peers, call->function, call->data, runner->sizes.values, &detail);
    if (status == RUN_TOO_LARGE && !has_state(call->module)) {
        runner_make_state(runner, call->module, call->threads);
        status = run(runner->state, &peers, call->function, call->data, runner->sizes.values, &detail);
    }
    if (status == RUN_OK || status == RUN_COMM_FAILED) return; /* the link has that error */
    if (status < 0)
        fail(ctx, status == RUN_THREW ? STATUS_INPUT : STATUS_MACHINE, NOWHERE, "%s",
             call->module->native.error(runner->state, status));
    const Callee *callee = &call->module->callees.at[call->function];
    if (status > callee->checks.count) fail_bug(ctx, "generated code returned status %d", status);
    const Stmt *check = callee->checks.at[status - 1];
    fail_check(ctx, check->pos, &check->check, detail);
}

static void interpret_call(Context *ctx, void *data) {
    const Call *call = data;
    const Peers peers = link_for_interpreter(call->link);
    interpret_with_peers(ctx, call->module->callees.at[call->function].fn, call->data,
                         call->runner->sizes.values, call->threads ? call->threads : 1, &peers);
}

static void run_interpreter(Context *ctx, Call *call) {
    Context *own = context_new();
    if (!own) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    const bool succeeded = context_try(own, interpret_call, call);
    const Diagnostic error = *context_error(own);
    context_free(own);
    if (!succeeded) fail_with(ctx, &error);
}

static Given given_in(const Call *call, ArraysGiven arrays) {
    return given_on(call->link ? call->link->comm : NULL,
                    (Given){call->arguments, call->strides, .arrays = arrays});
}

static void check_and_run(Context *ctx, void *data) {
    Call *call = data;
    Staging *staging = call->runner->staging;
    if (staging) {
        call->data = staging_enter(ctx, staging, given_in(call, ALL_ARRAYS));
    } else {
        check_shapes(ctx, call, 1u << call->function);
        check_and_gather_data(ctx, call);
        call->data = call->runner->data;
    }
    if (call->module->native.run)
        run_native(ctx, call);
    else
        run_interpreter(ctx, call);
    if (staging) staging_leave(ctx, staging, given_in(call, ALL_ARRAYS));
}

static const PlaitError *misuse(const char *caller, const Call *call) {
    const PlaitModule *module = call->module;
    const int function = call->function, threads = call->threads;
    if (!module || (call->count && !call->arguments))
        return error_of_usage("%s() was given NULL for '%s'", caller, module ? "arguments" : "module");
    if (!module->runnable) return error_of_usage("only a module from plait_compile() can run");
    if (function < 0 || function >= module->callees.count)
        return error_of_usage("'%s' has no function %d%s", module->ir->name, function,
                              function == PLAIT_BACKWARD ? ": it was compiled without gradients" : "");
    if (threads < 0 || threads > PLAIT_MAX_THREADS)
        return error_of_usage("%d threads were asked for; the limit is %d", threads, PLAIT_MAX_THREADS);
    return comm_mismatch(module, call->link->comm);
}

static const PlaitError *call_with(const char *caller, PlaitComm *comm, Call call) {
    Link link = {.module = call.module, .comm = comm};
    call.link = &link;
    call.body = check_and_run;
    const PlaitError *error = misuse(caller, &call);
    if (error) return link_finish(&link, error);
    error = link_finish(&link, with_runner(call));
    return !error && call.module->callees.at[call.function].checks_late ? plait_comm_barrier(comm) : error;
}

const PlaitError *plait_call(PlaitModule *module, int function, const PlaitTensor *arguments, int count,
                             int threads) {
    return call_with(
        __func__, NULL,
        (Call){module, .function = function, .threads = threads, .arguments = arguments, .count = count});
}

const PlaitError *plait_call_on(PlaitModule *module, PlaitComm *comm, int function,
                                const PlaitTensor *arguments, int count, int threads) {
    REQUIRE(comm);
    return call_with(
        __func__, comm,
        (Call){module, .function = function, .threads = threads, .arguments = arguments, .count = count});
}

static void infer_only(Context *ctx, void *data) {
    const Call *call = data;
    if (call->runner->staging) {
        Binding *binding = staging_binding(call->runner->staging);
        binding_infer(ctx, binding, given_in(call, INPUT_ARRAYS));
        binding_require(ctx, binding, true);
    } else {
        check_shapes(ctx, call, 0);
    }
    for (int number = 0; number < call->module->info.size_count; number++)
        call->sizes_out[number] = call->runner->sizes.values[number];
}

const PlaitError *plait_infer_sizes(PlaitModule *module, const PlaitTensor *arguments, int count,
                                    int64_t *sizes) {
    REQUIRE(module);
    if (count) REQUIRE(arguments);
    if (module->info.size_count) REQUIRE(sizes);
    return with_runner(
        (Call){module, .body = infer_only, .arguments = arguments, .count = count, .sizes_out = sizes});
}

static const PlaitError *not_an_sdfg(const char *caller, const PlaitModule *module) {
    return error_of_usage("%s() is for SDFGs, and '%s' is none", caller, module->ir->name);
}

const PlaitError *plait_call_strided(PlaitModule *module, const PlaitTensor *arguments,
                                     const int64_t *const *strides, int count, int threads) {
    REQUIRE(module);
    if (!module->signature) return not_an_sdfg(__func__, module);
    return call_with(
        __func__, NULL,
        (Call){module, .threads = threads, .arguments = arguments, .strides = strides, .count = count});
}

const PlaitError *plait_infer_sizes_strided(PlaitModule *module, const PlaitTensor *arguments,
                                            const int64_t *const *strides, int count, int64_t *sizes) {
    REQUIRE(module);
    if (!module->signature) return not_an_sdfg(__func__, module);
    if (count) REQUIRE(arguments);
    if (module->info.size_count) REQUIRE(sizes);
    return with_runner((Call){module, .body = infer_only, .arguments = arguments, .strides = strides,
                              .count = count, .sizes_out = sizes});
}
