/* Scenarios in which every call must work. */
#include <stdlib.h>
#include <string.h>

#include "scenario.h"

static void library(PlaitComm *comm, char **arguments) {
    (void)arguments;
    exercise_library(comm);
}

static void files(PlaitComm *comm, char **paths) {
    while (*paths) exercise_file(comm, *paths++);
}

/* The same sequence on every rank, but each decides for itself about placement and buffers. */
static void mixed(PlaitComm *comm, char **arguments) {
    const PlaitCommInfo *info = plait_comm_info(comm);
    unsigned common = 1, own = 2 + (unsigned)info->rank;
    for (long left = strtol(arguments[0], NULL, 10); left > 0; left--) {
        Exercise what = {.collective = (PlaitCollective)(rand_r(&common) % PLAIT_CUSTOM)};
        const int limit = 1 << rand_r(&common) % 17;
        what.count = (size_t)(rand_r(&common) % limit);
        what.root = rand_r(&common) % info->ranks;
        what.own_buffers = rand_r(&common) % 2 && rand_r(&own) % 8;
        what.in_place = rand_r(&own) % 2;
        what.gap = (size_t)(rand_r(&own) % 2);
        exercise(comm, what);
        if (left % 10 == 0) must(plait_comm_barrier(comm));
    }
}

/* Long enough to be reduced in streams, which leave a remainder. */
static void lengthy(PlaitComm *comm, char **arguments) {
    (void)arguments;
    for (int form = 0; form < 8; form++)
        exercise(comm, (Exercise){.collective = form & 4 ? PLAIT_REDUCESCATTER : PLAIT_ALLREDUCE,
                                  .count = (2 << 20) + 1237,
                                  .in_place = form & 1,
                                  .own_buffers = form & 2});
}

static void expect_ranks(PlaitComm *group, int own, int first, int step) {
    int ranks[64];
    must(plait_comm_all_gather(group, &own, ranks, 1, PLAIT_I32));
    for (int at = 0; at < plait_comm_info(group)->ranks; at++)
        if (ranks[at] != first + at * step)
            give_up("rank %d of a group is %d, not %d", at, ranks[at], first + at * step);
}

static void groups(PlaitComm *comm, char **arguments) {
    (void)arguments;
    const int rank = plait_comm_info(comm)->rank, last = plait_comm_info(comm)->ranks - 1;
    PlaitComm *alternate = NULL, *rest = NULL, *nested = NULL;
    must(plait_comm_split(comm, rank % 2, -rank, &alternate));
    must(plait_comm_split(comm, rank ? 7 : -1, 0, &rest));
    expect_ranks(alternate, rank, last - (last - rank) % 2, -2);
    if (!rank != !rest) give_up("only rank 0 should be left out");
    if (rest) expect_ranks(rest, rank, 1, 1);
    must(plait_comm_split(alternate, 0, rank, &nested));
    plait_comm_free(alternate);
    expect_ranks(nested, rank, rank % 2, 2);
    exercise_algorithm(nested, PLAIT_ALLREDUCE, NULL, 0);
    exercise_algorithm(comm, PLAIT_ALLTOALL, NULL, 0);
    plait_comm_free(nested);
    plait_comm_free(rest);
}

/* Each call adds up what the one before left, so they must run in order. More are started than a queue holds.
 */
static void queued(PlaitComm *comm, char **arguments) {
    (void)arguments;
    enum { COUNT = 5000, CALLS = 100 };
    uint32_t *data = malloc(COUNT * sizeof *data), factor = 1;
    if (!data) give_up("out of memory");
    for (uint32_t at = 0; at < COUNT; at++) data[at] = at;
    for (int round = 0; round < 4; round++) {
        uint64_t ticket = 0;
        for (int call = 0; call < CALLS; call++) {
            uint32_t aside = 1;
            must(plait_comm_start(comm, &(PlaitCall){PLAIT_ALLREDUCE, &aside, &aside, 0, .type = PLAIT_U32},
                                  &ticket));
            must(plait_comm_start(comm, &(PlaitCall){PLAIT_ALLREDUCE, data, data, COUNT, .type = PLAIT_U32},
                                  &ticket));
            factor *= (uint32_t)plait_comm_info(comm)->ranks;
        }
        must(round % 2 ? plait_comm_barrier(comm) : plait_comm_wait(comm, ticket));
        for (uint32_t at = 0; at < COUNT; at++)
            if (data[at] != at * factor) give_up("element %u is %u after round %d", at, data[at], round);
    }
    free(data);
}

/* Sums of these depend on their order. All ranks must get the same bits, on either kind of buffer, every
 * time. */
static void same_bits(PlaitComm *comm, char **arguments) {
    (void)arguments;
    enum { MOST = 1 << 17 };
    const size_t bytes = MOST * sizeof(float);
    float *input = NULL, *own = NULL, *private_sum = malloc(bytes), *first = malloc(bytes);
    if (!private_sum || !first) give_up("out of memory");
    must(plait_comm_allocate(comm, bytes, (void **)&input));
    must(plait_comm_allocate(comm, bytes, (void **)&own));
    unsigned seed = (unsigned)plait_comm_info(comm)->rank;
    for (size_t at = 0; at < MOST; at++) input[at] = 1.0F / (float)(1 + rand_r(&seed) % 1000);
    memcpy(input, &(uint32_t){0x7FC00001U + (uint32_t)plait_comm_info(comm)->rank}, sizeof(float));
    for (size_t count = 1; count <= MOST; count = 3 * count + 2) {
        must(plait_comm_all_reduce(comm, input, private_sum, count, PLAIT_F32, PLAIT_AVERAGE));
        must(plait_comm_all_reduce(comm, input, own, count, PLAIT_F32, PLAIT_AVERAGE));
        must(plait_comm_broadcast(comm, private_sum, first, count, PLAIT_F32, 0));
        if (memcmp((char *)private_sum, (char *)first, count * sizeof(float)) != 0 ||
            memcmp((char *)own, (char *)first, count * sizeof(float)) != 0)
            give_up("the sums of %zu elements differ", count);
    }
    free(private_sum);
    free(first);
}

static void fill_with_period(uint8_t *data, size_t count, size_t period, int factor, int offset) {
    for (size_t at = 0; at < period; at++) data[at] = (uint8_t)((size_t)factor * at + (size_t)offset);
    for (size_t filled = period; filled < count; filled *= 2)
        memcpy(data + filled, data, count - filled < filled ? count - filled : filled);
}

/* More elements than an int holds. */
static void huge(PlaitComm *comm, char **arguments) {
    enum { PERIOD = 251 };
    const size_t count = ((size_t)1 << 31) + 12345;
    const int rank = plait_comm_info(comm)->rank, ranks = plait_comm_info(comm)->ranks;
    const bool own = !strcmp(arguments[0], "own");
    uint8_t *data = own ? NULL : malloc(count), sums[PERIOD];
    if (own) must(plait_comm_allocate(comm, count, (void **)&data));
    if (!data) give_up("out of memory");
    fill_with_period(data, count, PERIOD, 1, rank);
    fill_with_period(sums, PERIOD, PERIOD, ranks, ranks * (ranks - 1) / 2);
    must(plait_comm_all_reduce(comm, data, data, count, PLAIT_U8, PLAIT_SUM));
    if (memcmp(data, sums, PERIOD) != 0 || memcmp(data, data + PERIOD, count - PERIOD) != 0)
        give_up("the sum is wrong");
    if (!own) free(data);
}

static void heap(PlaitComm *comm, char **arguments) {
    (void)arguments;
    enum { BLOCKS = 40 };
    char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    unsigned seed = 1;
    for (int round = 0; round < 1000; round++) {
        const int at = rand_r(&seed) % BLOCKS;
        if (blocks[at] && (blocks[at][0] != at + 1 || blocks[at][sizes[at] - 1] != at + 1))
            give_up("two buffers overlap");
        must(plait_comm_release(comm, blocks[at]));
        sizes[at] = 1 + ((size_t)rand_r(&seed) >> (4 + rand_r(&seed) % 20));
        must(plait_comm_allocate(comm, sizes[at], (void **)&blocks[at]));
        if (blocks[at][0] || blocks[at][sizes[at] - 1]) give_up("a new buffer is not zeroed");
        blocks[at][0] = blocks[at][sizes[at] - 1] = (char)(at + 1);
    }
    exercise(comm, (Exercise){.collective = PLAIT_ALLREDUCE, .count = 1 << 20, .own_buffers = true});
}

const Scenario result_scenarios[] = {
    {"library", library},     {"files", files}, {"mixed", mixed}, {"groups", groups},   {"queued", queued},
    {"same_bits", same_bits}, {"huge", huge},   {"heap", heap},   {"lengthy", lengthy}, {NULL, NULL},
};
