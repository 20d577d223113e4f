/* Makes the buffers of a call, and works out what each element must be afterwards. */
#include "exercise.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { GUARD = 5, UNTOUCHED = 0x5EEDF00D };

void give_up(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    _exit(1);
}

void must(const PlaitError *error) {
    if (error) give_up("%s", error->message);
}

static uint32_t datum(int rank, size_t share, size_t at) {
    const uint64_t mixed = (((uint64_t)rank << 48 | (uint64_t)share << 32) + at + 1) * 0x9E3779B97F4A7C15U;
    return (uint32_t)((mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9U >> 32);
}

static bool is_one_of(PlaitCollective collective, PlaitCollective a, PlaitCollective b, PlaitCollective c) {
    return collective == a || collective == b || collective == c;
}

static bool has_whole_input(PlaitCollective collective) {
    return is_one_of(collective, PLAIT_REDUCESCATTER, PLAIT_ALLTOALL, PLAIT_SCATTER);
}

static bool has_whole_output(PlaitCollective collective) {
    return is_one_of(collective, PLAIT_ALLGATHER, PLAIT_ALLTOALL, PLAIT_GATHER);
}

static uint32_t expected(const PlaitCommInfo *info, const Exercise *what, size_t share, size_t at) {
    const size_t source_share = has_whole_input(what->collective) ? (size_t)info->rank : 0;
    if (has_whole_output(what->collective)) return datum((int)share, source_share, at);
    if (what->collective == PLAIT_BROADCAST || what->collective == PLAIT_SCATTER)
        return datum(what->root, source_share, at);
    uint32_t sum = 0;
    for (int rank = 0; rank < info->ranks; rank++) sum += datum(rank, source_share, at);
    return sum;
}

typedef struct {
    size_t shares, start; /* no shares if this rank has no use for it */
} Placed;

typedef struct {
    Placed input, output;
    size_t stride, length;
} Arrangement;

/* Both buffers lie in one allocation, with guards around them. */
static Arrangement arrange(const PlaitCommInfo *info, const Exercise *what) {
    const PlaitCollective kind = what->collective;
    const size_t ranks = (size_t)info->ranks, stride = what->count + what->gap, span = ranks * stride + GUARD;
    const bool whole_in = has_whole_input(kind), whole_out = has_whole_output(kind);
    const size_t part = what->in_place && whole_in != whole_out ? (size_t)info->rank * stride : 0;
    const size_t room = whole_in || whole_out ? span : stride + GUARD;
    Arrangement at = {{whole_in ? ranks : 1, GUARD + (whole_out ? part : 0)},
                      {whole_out ? ranks : 1, GUARD + (what->in_place ? (whole_in ? part : 0) : room)},
                      stride,
                      GUARD + 2 * room};
    if (info->rank != what->root && (kind == PLAIT_BROADCAST || kind == PLAIT_SCATTER)) at.input.shares = 0;
    if (info->rank != what->root && (kind == PLAIT_REDUCE || kind == PLAIT_GATHER)) at.output.shares = 0;
    return at;
}

void exercise(PlaitComm *comm, Exercise what) {
    const PlaitCommInfo *info = plait_comm_info(comm);
    const Arrangement at = arrange(info, &what);
    uint32_t *wanted = malloc(at.length * sizeof *wanted),
             *memory = what.own_buffers ? NULL : malloc(at.length * sizeof *memory);
    if (what.own_buffers) must(plait_comm_allocate(comm, at.length * sizeof *memory, (void **)&memory));
    if (!wanted || !memory) give_up("out of memory");
    for (size_t index = 0; index < at.length; index++) wanted[index] = memory[index] = UNTOUCHED;
    for (size_t share = 0; share < at.input.shares; share++)
        for (size_t index = 0, first = at.input.start + share * at.stride; index < what.count; index++)
            wanted[first + index] = memory[first + index] = datum(info->rank, share, index);
    for (size_t share = 0; share < at.output.shares; share++)
        for (size_t index = 0; index < what.count; index++)
            wanted[at.output.start + share * at.stride + index] = expected(info, &what, share, index);

    const PlaitCall call = {what.collective,
                            at.input.shares ? memory + at.input.start : NULL,
                            at.output.shares ? memory + at.output.start : NULL,
                            what.count,
                            PLAIT_U32,
                            PLAIT_SUM,
                            what.root,
                            what.algorithm,
                            what.gap ? at.stride : 0};
    const char *name = NULL;
    must(plait_comm_choice(comm, &call, &name));
    must(plait_comm_run(comm, &call));
    for (size_t index = 0; index < at.length; index++)
        if (memory[index] != wanted[index])
            give_up("%s on rank %d of %d, root %d, count %zu, gap %zu, in place %d, own buffers %d: word %zu "
                    "is %08x, not %08x",
                    name, info->rank, info->ranks, what.root, what.count, what.gap, what.in_place,
                    what.own_buffers, index, memory[index], wanted[index]);
    if (what.own_buffers)
        must(plait_comm_release(comm, memory));
    else
        free(memory);
    free(wanted);
}

void exercise_algorithm(PlaitComm *comm, PlaitCollective collective, PlaitAlgorithm *algorithm, int root) {
    static const size_t counts[] = {0, 1, 7, 11, 191, 4099, 70001};
    for (size_t number = 0; number < sizeof counts / sizeof *counts; number++)
        for (int variant = 0; variant < 4; variant++) {
            const bool own_buffers = variant & 2;
            if (own_buffers && plait_comm_info(comm)->hosts > 1) continue;
            const size_t gap = (number + (size_t)variant) % 3 ? 0 : 3;
            exercise(comm,
                     (Exercise){collective, algorithm, counts[number], gap, root, variant & 1, own_buffers});
        }
}

void exercise_library(PlaitComm *comm) {
    for (PlaitCollective collective = PLAIT_ALLREDUCE; collective < PLAIT_CUSTOM; collective++)
        for (int number = 0; plait_comm_algorithm_name(comm, collective, number); number++) {
            PlaitAlgorithm *algorithm = NULL;
            must(plait_comm_find_algorithm(comm, plait_comm_algorithm_name(comm, collective, number),
                                           &algorithm));
            exercise_algorithm(comm, collective, algorithm, (1 + number) % plait_comm_info(comm)->ranks);
        }
}

void exercise_file(PlaitComm *comm, const char *path) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitSchedule *schedule = NULL;
    PlaitAlgorithm *algorithm = NULL;
    must(plait_source_read(path, &source));
    must(plait_options_new(&options));
    plait_set_ranks(options, plait_comm_info(comm)->ranks);
    must(plait_compile_collective(source, options, &schedule));
    must(plait_comm_add_algorithm(comm, schedule, &algorithm));
    const PlaitScheduleInfo info = *plait_schedule_info(schedule);
    plait_schedule_free(schedule);
    plait_options_free(options);
    plait_source_free(source);
    exercise_algorithm(comm, info.collective, algorithm, info.root);
}
