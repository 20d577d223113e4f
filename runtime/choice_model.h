/* What a schedule costs when a communicator runs it (docs/tuning.md). The figures are fixed, not measured, so
 * that all ranks and all runs agree. */
#ifndef PLAIT_RUNTIME_CHOICE_MODEL_H
#define PLAIT_RUNTIME_CHOICE_MODEL_H

#include "collective/simulate.h"
#include "runtime/choice.h"

const Topology *layout_topology(Context *ctx, JobLayout layout);

/* The simulator gives the time that data spends on its way. A rank's one core also has work to do that no
 * link stands for, which is added to that. */
typedef struct {
    const Simulator *simulator;
    CostLine core;
} Cost;

Cost cost_new(Context *ctx, JobLayout layout, const Topology *topology, const Schedule *schedule,
              const Verdict *verdict);
double cost_at(Context *ctx, const Cost *cost, int64_t bytes); /* infinite where it deadlocks */

#endif
