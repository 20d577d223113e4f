/* What a compile starts from: a source and options. */
#ifndef PLAIT_DRIVER_OPTIONS_H
#define PLAIT_DRIVER_OPTIONS_H

#include <plait/collective.h>
#include <stdatomic.h>

#include "driver/error.h"
#include "driver/extend/extensions.h"
#include "front/language/language.h"

struct PlaitSource {
    Context *ctx;
    const Source *source;
    atomic_int users;
};

/* Keeps the source until one more plait_source_free(). XML and SDFGs are too large to copy. */
PlaitSource *source_retain(const PlaitSource *source);

/* A number or a switch that overrides the source only if it was given. */
typedef struct {
    bool given;
    int64_t value;
} Setting;

static inline int64_t setting_or(Setting setting, int64_t otherwise) {
    return setting.given ? setting.value : otherwise;
}

typedef struct {
    Setting ranks, root, instances, manual, interleaved, fuse, hoist_waits, min_bytes, max_bytes, proof_bytes;
    const char *protocol, *runtime; /* NULL unless given */
    const PlaitTopology *topology;
} CollectiveOptions;

struct PlaitOptions {
    Context *ctx;
    const char *entry, *target, *machine; /* NULL for the default */
    const char *blas, *units, *builder;   /* likewise */
    Defines defines;
    VEC(const char *) dumps, frozen;
    const PlaitArrays *inputs;
    bool gradients, default_sizes, verify, instrument, time_passes;
    bool no_split, no_pipeline;
    CollectiveOptions collective;
    ExtensionRequests requests; /* of plait/extend.h */
    Listener listener;
    bool spoiled; /* a setter failed, as context_error() tells; the compile reports it */
};

const Source *source_copy(Context *ctx, const Source *source);

const PlaitOptions *options_or_defaults(const PlaitOptions *options);
Defines options_defines(Context *ctx, const PlaitOptions *options); /* interned in this context */

/* Sets a field of the options to a copy of the name, which may be NULL. */
void options_set_name(PlaitOptions *options, const char **field, const char *name);

#endif
