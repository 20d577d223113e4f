/* What a compile starts from: a source and options. */
#ifndef PLAIT_DRIVER_OPTIONS_H
#define PLAIT_DRIVER_OPTIONS_H

#include "driver/error.h"
#include "front/language/language.h"

struct PlaitSource {
    Context *ctx;
    const Source *source;
};

struct PlaitOptions {
    Context *ctx;
    const char *entry, *target, *machine; /* NULL for the default */
    Defines defines;
    VEC(const char *) dumps;
    const PlaitArrays *inputs;
    bool gradients, default_sizes, verify, instrument, time_passes;
    Listener listener;
    bool spoiled; /* a setter failed, as context_error() tells; the compile reports it */
};

#endif
