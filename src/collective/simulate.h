/* Predicts the time of a schedule on a topology (docs/simulation.md). Times are in seconds, and a size is
 * that of the larger of a rank's input and output. */
#ifndef PLAIT_COLLECTIVE_SIMULATE_H
#define PLAIT_COLLECTIVE_SIMULATE_H

#include "collective/links.h"
#include "collective/prove.h"

#define MAX_SIMULATED_BYTES ((int64_t)1 << 50)
#define NO_TIME (-1.0)

/* A schedule with its routes. It borrows the schedule and the topology, and no run changes it. */
typedef struct Simulator Simulator;

/* Fails unless the verdict is ok and the topology has every link that the schedule uses. */
const Simulator *simulator_new(Context *ctx, const Schedule *schedule, const Verdict *verdict,
                               const Topology *topology);
bool simulator_deadlocks(const Simulator *simulator, int64_t bytes);

/* Fails on a size out of range, or at which the schedule deadlocks. */
void simulator_require_size(Context *ctx, const Simulator *simulator, int64_t bytes);

/* When the last step ends. It fails as simulator_require_size() does, and keeps no memory. */
double simulate(Context *ctx, const Simulator *simulator, int64_t bytes);

typedef struct {
    const Schedule *schedule;
    const Topology *topology;
    const Links *links;
    int64_t bytes;
    double chunk_bytes, seconds;
    const double *latency; /* by block: from the end of a send to its arrival */

    /* By step. One starts when nothing holds it back any more; the cause is the step that held it longest, or
     * NO_LINK. */
    double *start, *end;
    int *cause;
    int last; /* the step that ends last, from which the causes give the critical path; NO_LINK if there is
                 none */
} Timeline;
Timeline simulate_timeline(Context *ctx, const Simulator *simulator, int64_t bytes);

/* ---- A time that no schedule for the collective can beat ---- */

typedef struct {
    double latency, seconds_per_byte;
} CostLine;

/* The bound is the highest of the lines. */
typedef struct {
    bool exists; /* false for a custom collective */
    CostLine hops, rank_links, node_links;
} LowerBound;

/* The topology must have the collective's ranks, and join them. */
LowerBound lower_bound(Context *ctx, const Collective *collective, const Topology *topology);
double lower_bound_at(const LowerBound *bound, int64_t bytes); /* NO_TIME if there is none */

/* ---- Several schedules, over a range of sizes ---- */

typedef struct {
    int64_t bytes;
    double *seconds; /* by schedule; NO_TIME where it deadlocks */
    int *ranking;    /* fastest first; of equals, the earlier */
} Prediction;

typedef struct {
    int64_t bytes; /* at most half a percent above the first size at which `after` is the fastest */
    int before, after;
} Crossover;

typedef struct {
    VEC(Prediction) predictions; /* in order of size, each size once */
    VEC(Crossover) crossovers;
} Comparison;

/* Fails on a size out of range, and on a schedule that deadlocks at every size. */
Comparison compare_schedules(Context *ctx, const Simulator *const *simulators, int count,
                             const int64_t *sizes, int size_count);

#endif
