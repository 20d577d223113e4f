/* A scenario is what each rank does once it has joined. */
#ifndef PLAIT_TESTS_SCENARIO_H
#define PLAIT_TESTS_SCENARIO_H

#include "exercise.h"

typedef struct {
    const char *name;
    void (*run)(PlaitComm *comm, char **arguments); /* they end in NULL */
} Scenario;

/* Each list ends in a NULL name. */
extern const Scenario result_scenarios[], fault_scenarios[];

#endif
