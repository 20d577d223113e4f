/* Calls on the caller's memory: the checks before any code runs, and the pool that lets threads share a
 * module. A call borrows a runner, which holds all that the call writes, so that it need not allocate. */
#include <stdlib.h>
#include <string.h>

#include "driver/link.h"
#include "driver/tensor.h"

typedef struct {
    uintptr_t begin, end;
    const Tensor *tensor;
} Span;

typedef struct Runner {
    struct Runner *next;
    Context *ctx;
    Sizes sizes;
    Shape *shapes; /* NULL until the arrays here have been allocated */
    Span *spans;
    void **data;
    int64_t *vetted_sizes; /* the last for which the workspace is known not to overflow */
    void *state;           /* of the generated code, or NULL */
    int threads;           /* that the state was made for */
    double *seconds_counted;
} Runner;

typedef struct {
    PlaitModule *module;
    Runner *runner;
    void (*body)(Context *ctx, void *call);
    int function, threads;
    const PlaitTensor *arguments;
    int count;
    int64_t *sizes_out;
    Link *link;
} Call;

static void runner_free(const PlaitModule *module, Runner *runner) {
    if (runner->state) module->native.exit(runner->state);
    context_free(runner->ctx);
    free(runner);
}

void runners_free(PlaitModule *module) {
    while (module->idle) {
        Runner *runner = module->idle;
        module->idle = runner->next;
        runner_free(module, runner);
    }
}

static Runner *runner_take(PlaitModule *module) {
    pthread_mutex_lock(&module->lock);
    Runner *runner = module->idle;
    if (runner) module->idle = runner->next;
    pthread_mutex_unlock(&module->lock);
    if (runner) return runner;
    runner = calloc(1, sizeof *runner);
    if (runner && (runner->ctx = context_new())) return runner;
    free(runner);
    return NULL;
}

static void runner_give_back(PlaitModule *module, Runner *runner) {
    const double *seconds =
        module->native.times && runner->state ? module->native.times(runner->state) : NULL;
    pthread_mutex_lock(&module->lock);
    for (int number = 0; seconds && number < module->kernels.count; number++) {
        module->kernel_seconds[number] += seconds[number] - runner->seconds_counted[number];
        runner->seconds_counted[number] = seconds[number];
    }
    runner->next = module->idle;
    module->idle = runner;
    pthread_mutex_unlock(&module->lock);
}

static void equip_and_run(Context *ctx, void *data) {
    Call *call = data;
    const PlaitModule *module = call->module;
    Runner *runner = call->runner;
    if (!runner->shapes) {
        runner->sizes = sizes_new(ctx, module->ir, module->settled);
        runner->shapes = NEW_ARRAY(ctx, Shape, module->arguments.count);
        runner->spans = NEW_ARRAY(ctx, Span, module->arguments.count);
        runner->data = NEW_ARRAY(ctx, void *, module->arguments.count);
        runner->vetted_sizes = NEW_ARRAY(ctx, int64_t, module->ir->sizes.count);
        runner->seconds_counted = NEW_ARRAY(ctx, double, module->kernels.count);
    }
    if (call->count != module->arguments.count)
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has %d arguments, but %d were given", module->ir->name,
             module->arguments.count, call->count);
    call->body(ctx, call);
}

/* A runner that failed is dropped, and with it the memory that its message took. */
static const PlaitError *with_runner(Call call) {
    call.runner = runner_take(call.module);
    if (!call.runner) return error_without_memory();
    const PlaitError *error = attempt(call.runner->ctx, equip_and_run, &call);
    if (error)
        runner_free(call.module, call.runner);
    else
        runner_give_back(call.module, call.runner);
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

/* A shell sort, because qsort() may allocate. */
static void sort_spans(Span *spans, int count) {
    int gap = 1;
    while (gap < count / 9) gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (int at = gap; at < count; at++) {
            const Span span = spans[at];
            int hole = at;
            for (; hole >= gap && spans[hole - gap].begin > span.begin; hole -= gap)
                spans[hole] = spans[hole - gap];
            spans[hole] = span;
        }
    }
}

static void check_overlap(Context *ctx, Span *spans, int count) {
    sort_spans(spans, count);
    const Span *furthest = NULL; /* of those so far, the one that ends last: any overlap involves it */
    for (const Span *span = spans; span < spans + count; span++) {
        if (furthest && span->begin < furthest->end) {
            const bool writes = tensor_is_given_back(span->tensor);
            const Tensor *output = (writes ? span : furthest)->tensor,
                         *other = (writes ? furthest : span)->tensor;
            if (tensor_is_given_back(output))
                fail(ctx, STATUS_USAGE, NOWHERE, "the %s '%s' overlaps '%s' in memory",
                     output->inout ? "inout parameter" : "output", output->name, other->name);
        }
        if (!furthest || span->end > furthest->end) furthest = span;
    }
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
    check_overlap(ctx, runner->spans, count);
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

static void make_state(Context *ctx, const Call *call) {
    const PlaitModule *module = call->module;
    Runner *runner = call->runner;
    if (runner->state) module->native.exit(runner->state);
    runner->state = module->native.init(runner->sizes.values, call->threads);
    if (!runner->state)
        fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory for the workspace of '%s'", module->ir->name);
    runner->threads = call->threads;
    memset(runner->seconds_counted, 0, (size_t)module->kernels.count * sizeof(double));
}

static void run_native(Context *ctx, const Call *call) {
    LoadableRun *run = call->module->native.run;
    Runner *runner = call->runner;
    vet_workspace(ctx, call);
    if (!runner->state || runner->threads != call->threads) make_state(ctx, call);
    int64_t detail = 0;
    const LoadablePeers peers = link_for_code(call->link);
    int status = run(runner->state, &peers, call->function, runner->data, runner->sizes.values, &detail);
    if (status == RUN_TOO_LARGE) {
        make_state(ctx, call);
        status = run(runner->state, &peers, call->function, runner->data, runner->sizes.values, &detail);
    }
    if (status == RUN_OK || status == RUN_COMM_FAILED) return; /* the link has that error */
    const Callee *callee = &call->module->callees.at[call->function];
    if (status < 0 || status > callee->checks.count)
        fail_bug(ctx, "generated code returned status %d", status);
    const Stmt *check = callee->checks.at[status - 1];
    fail_check(ctx, check->pos, &check->check, detail);
}

static void interpret_call(Context *ctx, void *data) {
    const Call *call = data;
    const Peers peers = link_for_interpreter(call->link);
    interpret_with_peers(ctx, call->module->callees.at[call->function].fn, call->runner->data,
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

static void check_and_run(Context *ctx, void *data) {
    Call *call = data;
    check_shapes(ctx, call, 1u << call->function);
    check_and_gather_data(ctx, call);
    if (call->module->native.run)
        run_native(ctx, call);
    else
        run_interpreter(ctx, call);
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
    check_shapes(ctx, call, 0);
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

typedef struct {
    const Module *ir;
    const Tensor *tensor;
    const int64_t *sizes;
    int64_t *shape;
} ShapeJob;

static void find_shape(Context *ctx, void *data) {
    const ShapeJob *job = data;
    for (int number = 0; number < job->ir->sizes.count; number++)
        if (job->sizes[number] < 0)
            fail(ctx, STATUS_USAGE, NOWHERE, "the size '%s' is negative", job->ir->sizes.at[number]->name);
    shape_at(ctx, job->ir, job->tensor, job->sizes, job->shape);
}

const PlaitError *plait_argument_shape(PlaitModule *module, int number, const int64_t *sizes,
                                       int64_t *shape) {
    REQUIRE(module);
    if (!plait_argument(module, number))
        return error_of_usage("'%s' has no argument %d", module->ir->name, number);
    const Tensor *tensor = module->arguments.at[number].tensor;
    if (module->info.size_count) REQUIRE(sizes);
    if (tensor->rank) REQUIRE(shape);
    return attempt_alone(find_shape, &(ShapeJob){module->ir, tensor, sizes, shape});
}
