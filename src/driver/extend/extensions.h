/* The passes, targets and changes of order that a program has set on its options. */
#ifndef PLAIT_DRIVER_EXTEND_EXTENSIONS_H
#define PLAIT_DRIVER_EXTEND_EXTENSIONS_H

#include <plait/extend.h>

#include "driver/pipeline.h"

typedef enum { REQUEST_PASS, REQUEST_TARGET, REQUEST_BEFORE, REQUEST_AFTER, REQUEST_SKIP } RequestKind;

/* One call of plait/extend.h, as the options keep it. */
typedef struct {
    RequestKind kind;
    const char *name;
    const char *like, *anchor; /* a target's anchor is its last common pass */
    PlaitPassFunction *run;
    void *data;
} ExtensionRequest;
typedef VEC(ExtensionRequest) ExtensionRequests;

/* The same for one compile, in its own memory. */
typedef struct {
    VEC(const Pass *) passes;
    VEC(const Target *) targets;
    PipelineEdits edits;
} Extensions;

Extensions extensions_of(Context *ctx, ExtensionRequests requests);

/* As in catalog.h, but the program's own are found too. */
const Target *extended_target(Context *ctx, const Extensions *extensions, const char *name);
const Pass *extended_pass(Context *ctx, const Extensions *extensions, const char *name);

#endif
