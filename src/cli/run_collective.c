/* `plait run` on a collective: `input` and `output` have an axis of ranks, and the axis after that is the one
 * that the collective splits or joins. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/operation.h"

enum { DEFAULT_COUNT = 1024 };

typedef struct {
    Operation operation;
    const PlaitTensor *given; /* of all ranks; NULL if the input is random */
    int64_t input_shape[MAX_AXES], output_shape[MAX_AXES];
    PlaitTensor input, output; /* of this rank */
} Run;

static bool refuse_shape(Job *job, const Run *run, const char *why, int number) {
    char type[TYPE_TEXT_BYTES];
    return refuse_file(job, job->values[FLAG_INPUT], "'input' is %s, but %s %d",
                       array_type_text(run->given, type, sizeof type), why, number);
}

/* NumPy has no bf16, so floats convert to the type that --type names. */
static bool take_given_type(Job *job, Run *run) {
    PlaitCall *call = &run->operation.call;
    const PlaitType stored = run->given->type;
    if (!job->values[FLAG_TYPE]) call->type = stored;
    if (call->type == stored) return true;
    if (!is_float(stored) || !is_float(call->type))
        return refuse_file(job, job->values[FLAG_INPUT], "'input' has type %s, but --type wants %s",
                           plait_type_name(stored), plait_type_name(call->type));
    give_note(job, "'input' is converted from %s to %s", plait_type_name(stored),
              plait_type_name(call->type));
    return true;
}

static bool take_given_input(Job *job, Run *run) {
    const Operation *operation = &run->operation;
    if (job->size_count)
        return refuse(job, PLAIT_BAD_USAGE, "--bytes sizes a random input; -i has its own size");
    if (!succeeded(job, plait_arrays_load(job->inputs, "input"))) return false;
    const PlaitTensor *given = run->given = plait_arrays_find(job->inputs, "input");
    if (!given->rank || given->shape[0] != operation->ranks)
        return refuse_shape(job, run, "its first axis is for the ranks, and must be", operation->ranks);
    if ((given->rank > 1 ? given->shape[1] : 1) % operation->input_parts)
        return refuse_shape(job, run, "this collective splits its second axis, which must be a multiple of",
                            operation->input_parts);
    for (int number = 0; number < plait_arrays_count(job->inputs); number++)
        if (strcmp(plait_arrays_name(job->inputs, number), "input") != 0)
            give_note(job, "'%s' is ignored: a collective takes only 'input'",
                      plait_arrays_name(job->inputs, number));
    run->input.rank = given->rank - 1;
    memcpy(run->input_shape, given->shape + 1, (size_t)run->input.rank * sizeof *run->input_shape);
    return take_given_type(job, run);
}

static bool size_random_input(Job *job, Run *run) {
    SizeRange range = {0};
    if (job->size_count && !settle_size_range(job, &run->operation, range, &range)) return false;
    const size_t count = job->size_count ? count_for(&run->operation, range.least) : DEFAULT_COUNT;
    run->input.rank = 1;
    run->input_shape[0] = (int64_t)count * run->operation.input_parts;
    return true;
}

/* Scalars that are joined gain an axis. */
static void shape_buffers(Run *run) {
    const Operation *operation = &run->operation;
    const int axes = run->input.rank;
    memcpy(run->output_shape, run->input_shape, sizeof run->output_shape);
    run->output_shape[0] =
        (axes ? run->input_shape[0] : 1) / operation->input_parts * operation->output_parts;
    const PlaitCollective kind = operation->call.collective;
    const bool joins = operation->output_parts != 1 || kind == PLAIT_ALLGATHER || kind == PLAIT_GATHER;
    run->input = (PlaitTensor){NULL, run->input_shape, axes, operation->call.type};
    run->output = (PlaitTensor){NULL, run->output_shape, axes ? axes : joins, operation->call.type};
}

static void fill_input(const Job *job, const Run *run) {
    const int64_t count = plait_tensor_elements(&run->input), first = job->rank * count;
    const int64_t element = plait_type_bytes(run->input.type);
    if (!run->given)
        fill_randomly(&run->input, job->seed * PLAIT_MAX_RANKS + (uint64_t)job->rank);
    else if (run->given->type == run->input.type)
        memcpy(run->input.data, (char *)run->given->data + first * element, (size_t)(count * element));
    else
        for (int64_t at = 0; at < count; at++)
            plait_tensor_set(&run->input, at, plait_tensor_get(run->given, first + at));
}

static bool call_collective(Job *job, Run *run) {
    PlaitCall call = run->operation.call;
    const size_t inputs = (size_t)plait_tensor_elements(&run->input),
                 outputs = (size_t)plait_tensor_elements(&run->output);
    const double element = plait_type_bytes(call.type);
    if (!expect_memory(job, element * ((double)inputs + 2.0 * (double)outputs))) return false;
    call.input = run->input.data = new_buffer(job, inputs, call.type);
    call.output = run->output.data = new_buffer(job, outputs, call.type);
    if (!call.input || !call.output) return false;
    fill_input(job, run);
    if (run->operation.only_in_place)
        call.input = memcpy(call.output, call.input, inputs * (size_t)plait_type_bytes(call.type));
    call.count = inputs / (size_t)run->operation.input_parts;
    const char *name = NULL;
    if (!succeeded(job, plait_comm_run(job->comm, &call))) return false;
    if (!job->result) return true;
    if (!succeeded(job, plait_comm_choice(job->comm, &call, &name))) return false;
    json_object_set_new(job->result, "algorithm", json_text(name));
    return true;
}

bool run_collective(Job *job) {
    Run run = {0};
    if (!open_operation(job, 0, &run.operation) ||
        !(job->inputs ? take_given_input(job, &run) : size_random_input(job, &run)))
        return false;
    shape_buffers(&run);
    Gathered all = {0};
    const bool done = start_operation(job, &run.operation) && call_collective(job, &run) &&
                      gathered_new(job, 1, &all) && gather_output(job, &all, "output", &run.output) &&
                      deliver_outputs(job, all.arrays);
    gathered_free(&all);
    free(run.input.data);
    free(run.output.data);
    return done;
}
