/* The head of a collective: its kind, its parameters, its settings and its requirements. */
#ifndef PLAIT_FRONT_LANGUAGE_COLLECTIVE_HEAD_H
#define PLAIT_FRONT_LANGUAGE_COLLECTIVE_HEAD_H

#include "front/language/collective/tracer.h"
#include "front/language/language.h"

typedef enum {
    SETTING_RANKS,
    SETTING_ROOT,
    SETTING_CHUNKS,
    SETTING_INPLACE,
    SETTING_INPUTS,
    SETTING_OUTPUTS,
    SETTING_GIVEN,
    SETTING_NAME,
    SETTING_INSTANCES,
    SETTING_PROTOCOL,
    SETTING_THREADBLOCKS,
    SETTING_INTERLEAVED,
    SETTING_FUSION,
    SETTING_HOIST_WAITS,
    SETTING_MIN_BYTES,
    SETTING_MAX_BYTES,
    SETTING_RUNTIME,
    SETTING_COUNT
} Setting;

/* A collective with its names resolved. */
typedef struct {
    CollectiveKind kind;
    Procedure procedure;                 /* its body lacks the requirements */
    const Code *settings[SETTING_COUNT]; /* NULL where the head is silent */
    int rank_slot, index_slot;           /* of the two names that `given` may use */
    VEC(const Code *) requirements;
    int code_count;
} Head;

/* ---- settings.c ---- */

CollectiveKind head_kind(Context *ctx, const Routine *collective);
void resolve_settings(Resolver *resolver, Head *head);

/* An empty program, in `ctx`, with all that the settings say. The ranks and the root must be known. */
ChunkProgram *program_of_settings(Context *ctx, Tracer *tracer, const Head *head);

/* ---- parameters.c ---- */

void bind_parameters(Tracer *tracer, const Procedure *collective, Defines defines);

#endif
