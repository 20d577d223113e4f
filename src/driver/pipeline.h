/* The order of the passes, from a front end's graph to a target's files. */
#ifndef PLAIT_DRIVER_PIPELINE_H
#define PLAIT_DRIVER_PIPELINE_H

#include "target/target.h"

PassManager pipeline_manager(PassOptions options); /* one that knows every analysis */

/* Places a pass beside the first run of an anchor. Without an anchor, removes every run of it. */
typedef struct {
    const Pass *pass, *anchor;
    bool after;
} PipelineEdit;
typedef VEC(PipelineEdit) PipelineEdits;

/* Runs the passes that the target needs and the module has not been through. Set module->machine first. */
void pipeline_run(PassManager *manager, Module *module, const Target *target, bool gradients,
                  PipelineEdits edits);

/* Each pass once, in the order of its first place in a pipeline. NULL past the last, or for no such name. */
const Pass *pipeline_pass_at(int number);
const Pass *pipeline_pass_named(const char *name);

#endif
