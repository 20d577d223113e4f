/* The pool that lets threads share a module. A call borrows a runner, which holds all that the call writes,
 * so that it need not allocate. */
#ifndef PLAIT_DRIVER_RUNNER_H
#define PLAIT_DRIVER_RUNNER_H

#include "driver/module.h"
#include "driver/overlap.h"
#include "driver/sdfg/staging.h"

typedef struct Runner {
    struct Runner *next;
    Context *ctx;
    bool is_equipped;
    Sizes sizes;
    Shape *shapes;
    Span *spans;
    void **data;
    Staging *staging;      /* takes the place of those three if the module has an interface */
    int64_t *vetted_sizes; /* the last for which the workspace is known not to overflow */
    void *state;           /* of the generated code, or NULL */
    int threads;           /* that the state was made for */
    /* What the module's totals have of the state's. */
    double *seconds_counted;
    Timer *timers_counted;
} Runner;

/* Such a module has one runner, for which calls wait. */
static inline bool has_state(const PlaitModule *module) {
    return module->signature && module->signature->has_state;
}

Runner *runner_take(PlaitModule *module); /* NULL without memory */
void runner_give_back(PlaitModule *module, Runner *runner, bool has_failed);

/* These fail in the runner's context. */
void runner_equip(Runner *runner, const PlaitModule *module);
void runner_make_state(Runner *runner, const PlaitModule *module, int threads);

#endif
