/* The collectives by name. Each describes its call for plait_comm_run(). */
#include <plait/comm.h>

#define RUN(kind, ...) plait_comm_run(comm, &(PlaitCall){kind, input, output, count, __VA_ARGS__})

const PlaitError *plait_comm_all_reduce(PlaitComm *comm, const void *input, void *output, size_t count,
                                        PlaitType type, PlaitReduction reduction) {
    return RUN(PLAIT_ALLREDUCE, .type = type, .reduction = reduction);
}

const PlaitError *plait_comm_all_gather(PlaitComm *comm, const void *input, void *output, size_t count,
                                        PlaitType type) {
    return RUN(PLAIT_ALLGATHER, .type = type);
}

const PlaitError *plait_comm_reduce_scatter(PlaitComm *comm, const void *input, void *output, size_t count,
                                            PlaitType type, PlaitReduction reduction) {
    return RUN(PLAIT_REDUCESCATTER, .type = type, .reduction = reduction);
}

const PlaitError *plait_comm_all_to_all(PlaitComm *comm, const void *input, void *output, size_t count,
                                        PlaitType type) {
    return RUN(PLAIT_ALLTOALL, .type = type);
}

const PlaitError *plait_comm_broadcast(PlaitComm *comm, const void *input, void *output, size_t count,
                                       PlaitType type, int root) {
    return RUN(PLAIT_BROADCAST, .type = type, .root = root);
}

const PlaitError *plait_comm_reduce(PlaitComm *comm, const void *input, void *output, size_t count,
                                    PlaitType type, PlaitReduction reduction, int root) {
    return RUN(PLAIT_REDUCE, .type = type, .reduction = reduction, .root = root);
}

const PlaitError *plait_comm_gather(PlaitComm *comm, const void *input, void *output, size_t count,
                                    PlaitType type, int root) {
    return RUN(PLAIT_GATHER, .type = type, .root = root);
}

const PlaitError *plait_comm_scatter(PlaitComm *comm, const void *input, void *output, size_t count,
                                     PlaitType type, int root) {
    return RUN(PLAIT_SCATTER, .type = type, .root = root);
}
