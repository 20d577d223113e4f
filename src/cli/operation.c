/* From the command line to the collective that is to be called. */
#include "cli/operation.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION_FLAGS \
    (FLAG_BIT(FLAG_GRAD) | FLAGS_FROM(FLAG_MACHINE, FLAG_THREADS) | FLAG_BIT(FLAG_DUMP_AFTER) | \
     FLAG_BIT(FLAG_INSTRUMENT))
#define FILE_FLAGS \
    (FLAG_BIT(FLAG_ENTRY) | FLAG_BIT(FLAG_DEFINE) | FLAG_BIT(FLAG_TOPOLOGY) | FLAG_BIT(FLAG_TIME_PASSES) | \
     FLAGS_FROM(FLAG_RUNTIME, FLAG_NO_HOIST_WAITS))

int larger_parts(const Operation *operation) {
    return operation->input_parts > operation->output_parts ? operation->input_parts
                                                            : operation->output_parts;
}

bool open_entry(Job *job, bool *is_collective) {
    *is_collective = job->values[FLAG_COLLECTIVE];
    if (!settle_ranks(job)) return false;
    if (!*is_collective) return open_files(job) && choose_half(job, is_collective);
    if (job->files.count)
        return refuse(
            job, PLAIT_BAD_USAGE,
            "--collective takes the automatic choice, and no file; -e names an algorithm of a file");
    return open_inputs(job);
}

/* ---- Flags that name one of a list ---- */

static const char *type_at(int number) {
    return plait_type_name((PlaitType)number);
}

static const char *reduction_at(int number) {
    return plait_reduction_name((PlaitReduction)number);
}

static const char *standard_collective_at(int number) {
    return number < PLAIT_CUSTOM ? plait_collective_name((PlaitCollective)number) : NULL;
}

static bool parse_name(Job *job, FlagId id, const char *(*name_at)(int), int *number) {
    const char *value = job->values[id];
    if (!value) return true;
    if (!strcmp(value, "prod")) value = "product"; /* as NCCL's tests spell them */
    if (!strcmp(value, "avg")) value = "average";
    char names[256] = "";
    for (*number = 0; name_at(*number); ++*number) {
        if (!strcmp(name_at(*number), value)) return true;
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", *number ? ", " : "",
                 name_at(*number));
    }
    return refuse(job, PLAIT_BAD_USAGE, "--%s takes one of %s; not '%s'", flags[id].name, names,
                  job->values[id]);
}

bool parse_collective_kind(Job *job, PlaitCollective *collective) {
    int number = PLAIT_ALLREDUCE;
    if (!parse_name(job, FLAG_COLLECTIVE, standard_collective_at, &number)) return false;
    *collective = (PlaitCollective)number;
    return true;
}

/* ---- The operation ---- */

static bool describe(Job *job, PlaitCollective kind, int ranks, int root, Operation *operation) {
    int type = PLAIT_F32, reduction = PLAIT_SUM;
    if (!parse_name(job, FLAG_TYPE, type_at, &type) || !parse_name(job, FLAG_OP, reduction_at, &reduction))
        return false;
    if (job->values[FLAG_OP] && !reduces(kind))
        return refuse(job, PLAIT_BAD_USAGE, "--op cannot apply: %s reduces nothing",
                      plait_collective_name(kind));
    const bool splits = kind == PLAIT_REDUCESCATTER || kind == PLAIT_SCATTER || kind == PLAIT_ALLTOALL;
    const bool joins = kind == PLAIT_ALLGATHER || kind == PLAIT_GATHER || kind == PLAIT_ALLTOALL;
    *operation = (Operation){.call = {.collective = kind,
                                      .type = (PlaitType)type,
                                      .reduction = (PlaitReduction)reduction,
                                      .root = has_root(kind) ? root : 0},
                             .ranks = ranks,
                             .input_parts = splits ? ranks : 1,
                             .output_parts = joins ? ranks : 1};
    return true;
}

bool standard_operation(Job *job, PlaitCollective collective, Operation *operation) {
    const int ranks = job->ranks ? job->ranks : job->launched_ranks;
    if (!ranks) return refuse(job, PLAIT_BAD_USAGE, "give a number of ranks with -n");
    if (job->values[FLAG_ROOT] && !has_root(collective))
        return refuse(job, PLAIT_BAD_USAGE, "--root cannot apply: %s has none",
                      plait_collective_name(collective));
    if (job->root >= ranks)
        return refuse(job, PLAIT_BAD_USAGE, "the root must be from 0 to %d, not %d", ranks - 1, job->root);
    return describe(job, collective, ranks, job->root, operation);
}

/* The communicator has none of the limits of a runtime that loads XML. */
static bool operation_of_file(Job *job, Operation *operation) {
    plait_set_target(job->options, NULL);
    plait_set_inputs(job->options, NULL);
    if (!job->values[FLAG_RUNTIME]) plait_set_runtime(job->options, "none");
    if (job->launched_ranks) plait_set_ranks(job->options, job->launched_ranks);
    if (!open_topology_for_entry(job) ||
        !succeeded(job, plait_compile_collective(job->source, job->options, &job->schedule)) ||
        !is_sound(job, plait_verdict(job->schedule)))
        return false;
    const PlaitScheduleInfo *info = plait_schedule_info(job->schedule);
    if (job->result) json_object_set_new(job->result, "entry", json_text(info->name));
    if (!describe(job, info->collective, info->ranks, info->root, operation)) return false;
    if (info->collective != PLAIT_CUSTOM) return true;
    operation->input_parts = info->input_chunks;
    operation->output_parts = info->output_chunks;
    operation->only_in_place = info->in_place;
    return true;
}

static bool target_can_run(Job *job) {
    const char *target = job->values[FLAG_TARGET];
    return !target || !strcmp(target, "cpu") || !strcmp(target, "c") || !strcmp(target, "interp") ||
           refuse(job, PLAIT_BAD_USAGE,
                  "a collective runs on the communicator, so --target may be cpu, c or interp, but not '%s'",
                  target);
}

bool open_operation(Job *job, FlagSet refused, Operation *operation) {
    FlagId id = first_given(job, refused | FUNCTION_FLAGS);
    if (id != FLAG_COUNT)
        return refuse(job, PLAIT_BAD_USAGE, "--%s is for functions, not collectives", flags[id].name);
    if (!target_can_run(job)) return false;
    if (job->source) return operation_of_file(job, operation);
    id = first_given(job, FILE_FLAGS);
    if (id != FLAG_COUNT)
        return refuse(job, PLAIT_BAD_USAGE, "--%s is for the algorithm of a file, not for --collective",
                      flags[id].name);
    PlaitCollective collective;
    return parse_collective_kind(job, &collective) && standard_operation(job, collective, operation);
}

bool start_operation(Job *job, Operation *operation) {
    PlaitCall *call = &operation->call;
    if (!start_ranks(job, operation->ranks)) return false;
    if (job->result)
        json_object_set_new(job->result, "collective", json_text(plait_collective_name(call->collective)));
    return !job->schedule ||
           succeeded(job, plait_comm_add_algorithm(job->comm, job->schedule, &call->algorithm));
}

/* ---- Sizes ---- */

size_t count_for(const Operation *operation, int64_t bytes) {
    return (size_t)(bytes / larger_parts(operation) / plait_type_bytes(operation->call.type));
}

bool settle_size_range(Job *job, const Operation *operation, SizeRange defaults, SizeRange *range) {
    const bool has_least = job->values[FLAG_MIN_BYTES], has_most = job->values[FLAG_MAX_BYTES];
    if (job->size_count && (has_least || has_most))
        return refuse(job, PLAIT_BAD_USAGE, "give --bytes or a range of sizes, not both");
    *range =
        (SizeRange){has_least ? job->min_bytes : defaults.least, has_most ? job->max_bytes : defaults.most};
    if (job->size_count) range->least = range->most = job->sizes[0];
    if (!has_most && range->most < range->least) range->most = range->least;
    if (!has_least && range->least > range->most) range->least = range->most;
    if (range->least > range->most) return refuse(job, PLAIT_BAD_USAGE, "--min-bytes is above --max-bytes");
    if (!range->least) range->least = 1;
    while (!count_for(operation, range->least)) range->least *= 2;
    return range->least <= range->most ||
           refuse(job, PLAIT_BAD_USAGE, "%" PRId64 " bytes are too few for this collective; try %" PRId64,
                  range->most, range->least);
}

bool expect_memory(Job *job, double bytes_of_rank) {
    const double present = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double needed = bytes_of_rank * plait_comm_info(job->comm)->local_ranks;
    return present <= 0 || needed <= present ||
           refuse(job, PLAIT_UNAVAILABLE,
                  "out of memory: the buffers need %.1f GB, and this machine has %.1f GB", needed / 1e9,
                  present / 1e9);
}
