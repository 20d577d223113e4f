/* A schedule that is ready to be simulated. */
#ifndef PLAIT_COLLECTIVE_SIMULATE_SIMULATOR_H
#define PLAIT_COLLECTIVE_SIMULATE_SIMULATOR_H

#include "collective/simulate.h"
#include "collective/simulate/flows.h"

struct Simulator {
    const Schedule *schedule;
    const Topology *topology;
    int64_t deadlocks_above; /* 0 if it deadlocks at no size */
    Links links;
    Paths paths;

    /* By block. */
    Path *send_path, *memory_path; /* the second has no hops if local work is free */
    double *latency;
};

void require_simulated_size(Context *ctx, int64_t bytes);

#endif
