/* Running resolved code. Its copies and reduces go to a chunk program, which checks them. */
#ifndef PLAIT_FRONT_LANGUAGE_COLLECTIVE_TRACER_H
#define PLAIT_FRONT_LANGUAGE_COLLECTIVE_TRACER_H

#include "base/text.h"
#include "front/language/collective/code.h"
#include "ir/chunks.h"

/* docs/collective-language.md states these. Transfers earn steps, so that a loop that gets nowhere ends soon
 * and the largest program can still be written. */
enum {
    FREE_STEPS = 1 << 27,
    STEPS_PER_TRANSFER = 96,
    MAX_LIST_ITEMS = 1 << 24, /* of all lists together; nothing is freed before the end */
    MAX_EXPECTED_TERMS = 1 << 24,
    MAX_SLICES = 1 << 20,
    MAX_PROCEDURE_DEPTH = 128,
    MAX_RUNNING_DEPTH = 2000, /* of the trees of all calls in progress; it bounds the C stack */
    MAX_PRINTS = 1000
};

/* Slots that each call at one depth uses in turn. */
typedef struct {
    Datum *slots;
    int capacity;
} CallFrame;

struct Tracer {
    Context *ctx;          /* of what is not needed afterwards */
    ChunkProgram *program; /* NULL while the head is read */
    Site *sites;           /* by the number of a code; 0 until it is needed */
    const Topology *topology;
    Datum globals[GLOBAL_COUNT];

    Datum *slots; /* of the running routine */
    Datum returned;
    CallFrame frames[MAX_PROCEDURE_DEPTH];
    int call_depth, running_depth;
    const Code *outermost_call; /* of those whose bodies are running; NULL if none is */

    int64_t steps_left, list_items, expected_terms;
    int prints;

    /* A slice has a key for its name, from which each number leads to a further key. */
    Table key_of_name;
    NumberMap key_after;
    VEC(int) buffer_of_key; /* 0 until the slice is used */
};

#define TRACE_ERROR(tracer, code, ...) fail((tracer)->ctx, STATUS_INPUT, (code)->pos, __VA_ARGS__)

/* ---- Expressions (evaluate.c) ---- */

extern Evaluator *const evaluators[CODE_CALL + 1]; /* by kind, but for locals and constants */
_Noreturn void reject_datum(Tracer *tracer, const Code *code, Datum found, const char *wanted);
const char *datum_kind_text(DatumKind kind); /* "an integer" */

static inline Datum datum_or_nothing(Tracer *tracer, const Code *code) {
    if (code->kind == CODE_LOCAL) return tracer->slots[code->slot];
    if (code->kind == CODE_CONSTANT) return code->constant;
    tracer->steps_left -= code->count; /* loops and calls look at what is left */
    return evaluators[code->kind](tracer, code);
}

static inline Datum datum_of(Tracer *tracer, const Code *code) {
    const Datum datum = datum_or_nothing(tracer, code);
    if (datum.kind == DATUM_NOTHING) reject_datum(tracer, code, datum, "a value");
    return datum;
}

static inline Datum datum_of_kind(Tracer *tracer, const Code *code, DatumKind kind) {
    const Datum datum = datum_or_nothing(tracer, code);
    if (datum.kind != kind) reject_datum(tracer, code, datum, datum_kind_text(kind));
    return datum;
}

static inline int64_t integer_of(Tracer *tracer, const Code *code) {
    return datum_of_kind(tracer, code, DATUM_INTEGER).number;
}

static inline int64_t integer_or(Tracer *tracer, const Code *optional, int64_t if_absent) {
    return optional ? integer_of(tracer, optional) : if_absent;
}

static inline bool truth_of(Tracer *tracer, const Code *code) {
    return datum_of_kind(tracer, code, DATUM_BOOL).number;
}

/* ---- Statements and calls (execute.c) ---- */

_Noreturn void reject_steps(Tracer *tracer, const Code *code);

static inline void spend_steps(Tracer *tracer, const Code *code, int64_t steps) {
    if ((tracer->steps_left -= steps) < 0) reject_steps(tracer, code);
}

void trace_body(Tracer *tracer, const Code *block);
Datum trace_call(Tracer *tracer, const Code *call);
const char *broken_claim(Tracer *tracer, const Code *claim, const char *without_message); /* or NULL */

/* ---- Operators (operators.c) ---- */

Datum operate_on_one(Tracer *tracer, const Code *code);
Datum operate_on_chain(Tracer *tracer, const Code *chain);
Datum operate(Tracer *tracer, const Code *code, Datum left, Datum right); /* by the code's operation */
bool data_equal(Tracer *tracer, const Code *code, Datum left, Datum right);

/* ---- Lists (lists.c) ---- */

Datum list_new(Tracer *tracer, const Code *code, uint64_t capacity);
void list_append(Tracer *tracer, const Code *code, List *list, Datum item);
Datum list_join(Tracer *tracer, const Code *code, const List *first, const List *second);
Datum *list_item(Tracer *tracer, const Code *subscript, const List *list, int64_t position);

/* A list's items, or a range's without making the list. Items that are appended meanwhile are not visited. */
typedef struct {
    const List *list;
    int64_t start, stride;
    uint64_t count;
} Sequence;
Sequence sequence_of(Tracer *tracer, const Code *code);

static inline Datum sequence_item(const Sequence *sequence, uint64_t position) {
    if (sequence->list) return sequence->list->at[position];
    return integer_datum((int64_t)((uint64_t)sequence->start + position * (uint64_t)sequence->stride));
}

/* ---- Chunks (chunk_builtins.c, slices.c) ---- */

_Static_assert(MAX_RANKS <= UINT16_MAX, "a Datum holds a rank");

static inline Datum reference_datum(ChunkRef ref) {
    return (Datum){DATUM_REFERENCE, (uint16_t)ref.at.rank, ref.at.buffer, .index = ref.at.index,
                   .count = ref.count};
}

static inline ChunkRef datum_reference(Datum datum) {
    return (ChunkRef){{datum.rank, datum.buffer, datum.index}, datum.count};
}

ChunkProgram *program_at(Tracer *tracer, const Code *code); /* whose errors now point at the code */

/* Whether the code is `whole.split(n)[i]`; if so, gives that part without making the list. */
bool part_of_split(Tracer *tracer, const Code *subscript, Datum *part);

int buffer_named(Tracer *tracer, const Code *code, const char *name);
Datum builtin_slice(Tracer *tracer, const Code *call);
Datum builtin_new_slice(Tracer *tracer, const Code *call);

/* ---- Messages (messages.c) ---- */

/* The call's parts from the first on, one after another with a blank between them. */
const char *message_of(Tracer *tracer, const Code *code, int first);
Datum builtin_print(Tracer *tracer, const Code *call);

#endif
