/* The results of a simulation, as a table and as JSON (docs/simulation.md). */
#ifndef PLAIT_DRIVER_SIMULATION_REPORT_H
#define PLAIT_DRIVER_SIMULATION_REPORT_H

#include "collective/simulate.h"

typedef struct {
    const char *label; /* printable, and unlike the others */
    const Schedule *schedule;
    int64_t deadlocks_above;
} Entrant;

typedef struct {
    const Entrant *entrants;
    int count;
    const Topology *topology;
    LowerBound bound;
    Comparison comparison;
} SimulationReport;

const char *simulation_table(Context *ctx, const SimulationReport *report);
const char *simulation_json(Context *ctx, const SimulationReport *report);

#endif
