/* The making of a schedule, as chunk programs, the language and XML share it. */
#ifndef PLAIT_DRIVER_LOWERING_H
#define PLAIT_DRIVER_LOWERING_H

#include "base/table.h"
#include "driver/options.h"
#include "driver/progress.h"
#include "driver/schedule.h"

typedef struct {
    const PlaitOptions *options;
    const PlaitSource *source;   /* NULL for a program from the API */
    const ChunkProgram *program; /* NULL for XML */

    PlaitSchedule *made;
    Progress progress;
    Table copies; /* of sources, in the schedule's memory */
    VEC(PlaitStep) steps;
    double step_start;
} Compilation;

/* Each start needs a finish, which hands over the schedule or, after an error, frees it. */
const PlaitError *compile_start(Compilation *compile, const PlaitOptions *options, Listener listener);
const PlaitError *compile_finish(Compilation *compile, const PlaitError *error, PlaitSchedule **schedule);

/* Runs a stage, which gets the compilation, and passes on its progress and its notes. */
const PlaitError *run_stage(Compilation *compile, Context *ctx, void (*stage)(Context *, void *));
void end_timed_step(Compilation *compile, const char *name, const char *kind);

void refuse_option(Context *ctx, Pos pos, bool given, const char *option, const char *subject);
void refuse_tensor_options(Context *ctx, const PlaitOptions *options); /* and any that is wrong in itself */
void require_same_ranks(Context *ctx, Pos pos, const Collective *collective, const CollectiveOptions *given);

Verdict prove_at(Context *ctx, const Schedule *schedule, int64_t bytes); /* with the protocol's slots */

/* Lowering promises a right program a schedule that is sound at every size that it declares. This fails, as a
 * bug, if the verdict at `bytes` shows otherwise. */
void require_promise_kept(Context *ctx, const Schedule *schedule, Verdict verdict, int64_t bytes);

/* The last stage of a program. */
void lower_and_prove(Context *ctx, void *data);

/* Once the schedule has its verdict. Its links are checked unless it was traced on the options' topology. */
void conclude_schedule(Context *ctx, Compilation *compile, const Topology *traced_on);

#endif
