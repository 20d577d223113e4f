/* Runs for which the library provides the memory: it makes every argument, and hands back the outputs. */
#include <math.h>
#include <string.h>

#include "driver/inputs.h"
#include "driver/link.h"
#include "driver/sdfg/named_inputs.h"
#include "driver/tensor.h"

typedef struct {
    const PlaitModule *module;
    const PlaitArrays *inputs; /* NULL for random ones */
    uint64_t seed;
    int *numbers; /* among the inputs, of each argument that is one of them */
    PlaitComm *comm;
    bool in_comm; /* the arrays are its buffers */
    bool borrows_nothing;
    Binding binding; /* of a module with an interface */
} Preparation;

static void note_unused_inputs(Context *ctx, const Preparation *job) {
    const PlaitArrays *inputs = job->inputs;
    bool *used = NEW_ARRAY(ctx, bool, inputs->entries.count);
    for (int at = 0; at < job->module->arguments.count; at++)
        if (job->module->arguments.at[at].tensor->role == ROLE_INPUT && job->numbers[at] >= 0)
            used[job->numbers[at]] = true;
    for (int number = 0; number < inputs->entries.count; number++)
        if (!used[number])
            note(ctx, inputs_pos(ctx, inputs), "'%s' is ignored: it is not an input of '%s'",
                 inputs->entries.at[number].name, job->module->ir->name);
}

static const int64_t *find_symbols(Context *ctx, Preparation *job) {
    const Signature *signature = job->module->signature;
    job->binding = job->inputs ? bind_inputs(ctx, signature, job->inputs, job->comm, job->numbers)
                               : bind_defaults(ctx, signature, job->seed, job->comm);
    binding_require(ctx, &job->binding, false);
    return job->binding.sizes.values;
}

static void sizes_from_inputs(Context *ctx, const Preparation *job, Sizes *sizes) {
    const PlaitArrays *inputs = job->inputs;
    VEC(Shape) shapes = {0};
    for (int at = 0; at < job->module->arguments.count; at++) {
        const Argument *argument = &job->module->arguments.at[at];
        if (argument->tensor->role != ROLE_INPUT) continue;
        const int number = input_find(ctx, inputs, argument->shown.name, argument->declared, shapes.count);
        job->numbers[at] = number;
        PUSH(ctx, shapes, (Shape){argument->tensor, argument->declared, &inputs->tensors.at[number]});
    }
    sizes_infer(ctx, sizes, shapes.at, shapes.count);
}

static const int64_t *find_sizes(Context *ctx, const Preparation *job) {
    const Module *ir = job->module->ir;
    Sizes sizes = sizes_new(ctx, ir, job->module->settled);
    if (job->inputs) sizes_from_inputs(ctx, job, &sizes);
    for (int number = 0; number < ir->sizes.count; number++) {
        const SettledSize *settled = settled_size(sizes.settled, ir->sizes.at[number]->name);
        if (sizes.origins[number] || !settled) continue;
        sizes.values[number] = settled->value;
        sizes.origins[number] = settled->reason;
    }
    sizes_require(ctx, &sizes);
    return sizes.values;
}

/* The caller's own tensor for that argument if it will do as it is and stay as it is, else NULL. */
static const PlaitTensor *borrowable(const Preparation *job, int at) {
    const PlaitArgument *argument = &job->module->arguments.at[at].shown;
    if (job->borrows_nothing || argument->passing != PLAIT_AS_ARRAY) return NULL;
    if (!job->inputs || argument->role != PLAIT_INPUT || job->numbers[at] < job->inputs->stored) return NULL;
    const PlaitTensor *given = &job->inputs->tensors.at[job->numbers[at]];
    return given->type == argument->type ? given : NULL;
}

/* Weights are scaled so that sums over their last axis stay near 1, as in an initialised layer. */
static double random_deviation(const Argument *argument, const PlaitTensor *tensor) {
    if (tensor->rank < 2 || argument->has_batch_axis || !tensor->shape[tensor->rank - 1]) return 1;
    return 1 / sqrt((double)tensor->shape[tensor->rank - 1]);
}

/* Rank 0 gets what a run without ranks does. */
static uint64_t seed_for(const Preparation *job, const Argument *argument) {
    const int rank = job->comm && !argument->shown.replicated ? plait_comm_info(job->comm)->rank : 0;
    return rank ? hash_mix(job->seed, (uint64_t)rank) : job->seed;
}

static void fill_argument(PlaitArrays *arguments, const Preparation *job, int at) {
    const Argument *argument = &job->module->arguments.at[at];
    PlaitTensor *tensor = &arguments->tensors.at[at];
    if (borrowable(job, at)) {
        tensor->data = borrowable(job, at)->data;
        return;
    }
    void *data = arrays_allocate(arguments, at);
    /* All ones is a NaN, so an element never written shows. An SDFG may leave some so on purpose. */
    const int unwritten = job->module->signature ? 0 : 0xFF;
    if (argument->shown.passing != PLAIT_AS_ARRAY)
        scalar_store(data, 0, argument->tensor->type, job->binding.values[at]);
    else if (argument->tensor->role != ROLE_INPUT)
        memset(data, unwritten, tensor_bytes(arguments->ctx, argument->shown.name, tensor));
    else if (job->inputs)
        input_read(arguments->ctx, job->inputs, job->numbers[at], argument->declared, data);
    else
        input_randomize(tensor, argument->shown.name, seed_for(job, argument),
                        random_deviation(argument, tensor));
}

static void make_arguments(PlaitArrays *arguments, void *data) {
    Preparation *job = data;
    Context *ctx = arguments->ctx;
    const PlaitModule *module = job->module;
    arguments->comm = job->in_comm ? job->comm : NULL;
    job->numbers = NEW_ARRAY(ctx, int, module->arguments.count);
    const int64_t *sizes = module->signature ? find_symbols(ctx, job) : find_sizes(ctx, job);
    if (job->inputs) note_unused_inputs(ctx, job);
    double bytes = 0;
    for (int at = 0; at < module->arguments.count; at++) {
        const Argument *argument = &module->arguments.at[at];
        int64_t shape[MAX_RANK];
        shape_at(ctx, module->ir, argument->tensor, sizes, shape);
        const PlaitTensor tensor = {NULL, shape, argument->shown.rank, argument->shown.type};
        arrays_append(arguments, argument->shown.name, tensor);
        if (!borrowable(job, at)) bytes += (double)tensor_bytes(ctx, argument->shown.name, &tensor);
    }
    memory_expect(ctx, bytes);
    for (int at = 0; at < module->arguments.count; at++) fill_argument(arguments, job, at);
    listener_send_notes(module->listener, ctx);
}

const PlaitError *plait_prepare(PlaitModule *module, const PlaitArrays *inputs, uint64_t seed,
                                PlaitArrays **arguments) {
    REQUIRE(arguments);
    *arguments = NULL;
    REQUIRE(module);
    return arrays_make(make_arguments, &(Preparation){.module = module, inputs, seed}, arguments);
}

static bool is_handed_back(const PlaitModule *module, const PlaitArgument *argument) {
    if (module->signature) return argument->passing == PLAIT_AS_ARRAY;
    return argument->role == PLAIT_OUTPUT || argument->role == PLAIT_INOUT;
}

static void keep_only_outputs(const PlaitModule *module, PlaitArrays *arrays) {
    int kept = 0;
    for (int at = 0; at < arrays->entries.count; at++) {
        if (!is_handed_back(module, &module->arguments.at[at].shown)) {
            arrays_release(arrays, at);
            continue;
        }
        arrays->entries.at[kept] = arrays->entries.at[at];
        arrays->tensors.at[kept++] = arrays->tensors.at[at];
    }
    arrays->entries.count = arrays->tensors.count = kept;
}

static const PlaitError *prepare_and_run(PlaitModule *module, PlaitComm *comm, const PlaitArrays *inputs,
                                         uint64_t seed, int threads, PlaitArrays **outputs) {
    PlaitArrays *arrays = NULL;
    const PlaitError *error = comm_mismatch(module, comm);
    Preparation job = {module, inputs, seed, .comm = comm, .borrows_nothing = module->signature != NULL};
    if (!error) error = arrays_make(make_arguments, &job, &arrays);
    for (int function = 0; !error && function < module->callees.count; function++)
        error =
            comm ? plait_call_on(module, comm, function, arrays->tensors.at, arrays->entries.count, threads)
                 : plait_call(module, function, arrays->tensors.at, arrays->entries.count, threads);
    if (error) {
        plait_arrays_free(arrays);
        return error;
    }
    keep_only_outputs(module, arrays);
    *outputs = arrays;
    return NULL;
}

const PlaitError *plait_run(PlaitModule *module, const PlaitArrays *inputs, uint64_t seed, int threads,
                            PlaitArrays **outputs) {
    REQUIRE(outputs);
    *outputs = NULL;
    REQUIRE(module);
    return prepare_and_run(module, NULL, inputs, seed, threads, outputs);
}

static const PlaitError *require_handles(const char *caller, const PlaitModule *module, const PlaitComm *comm,
                                         PlaitArrays **made) {
    if (made) *made = NULL;
    if (made && module && comm) return NULL;
    return error_of_usage("%s() was given NULL for %s", caller,
                          !module ? "'module'"
                          : !comm ? "'comm'"
                                  : "its result");
}

const PlaitError *plait_prepare_on(PlaitModule *module, PlaitComm *comm, const PlaitArrays *inputs,
                                   uint64_t seed, PlaitArrays **arguments) {
    const PlaitError *error = require_handles(__func__, module, comm, arguments);
    if (!error) error = comm_mismatch(module, comm);
    if (!error)
        error = arrays_make(make_arguments,
                            &(Preparation){module, inputs, seed, .comm = comm, .in_comm = true}, arguments);
    return abort_on_error(comm, error);
}

const PlaitError *plait_run_on(PlaitModule *module, PlaitComm *comm, const PlaitArrays *inputs, uint64_t seed,
                               int threads, PlaitArrays **outputs) {
    const PlaitError *error = require_handles(__func__, module, comm, outputs);
    return abort_on_error(comm,
                          error ? error : prepare_and_run(module, comm, inputs, seed, threads, outputs));
}
