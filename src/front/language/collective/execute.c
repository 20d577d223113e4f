/* Executing statements, and calling procedures. */
#include <string.h>

#include "front/language/collective/tracer.h"

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE, FLOW_RETURN } Flow;

void reject_steps(Tracer *tracer, const Code *code) {
    TRACE_ERROR(tracer, code,
                "this runs too long: the limit is %d steps, and %d more for each copy or reduce", FREE_STEPS,
                STEPS_PER_TRANSFER);
}

/* It is valid until the next evaluation, which may move a list. */
static Datum *place_of(Tracer *tracer, const Code *target) {
    if (target->kind == CODE_LOCAL) return &tracer->slots[target->slot];
    const List *list = datum_of_kind(tracer, target->parts[0], DATUM_LIST).list;
    return list_item(tracer, target->parts[1], list, integer_of(tracer, target->parts[1]));
}

/* Gives the value to the one target, or its items to several. They are the code's parts from the first on. */
static inline void assign(Tracer *tracer, const Code *code, int first, Datum value) {
    const int count = code->count - first;
    if (count == 1) {
        *place_of(tracer, code->parts[first]) = value;
        return;
    }
    if (value.kind != DATUM_LIST)
        TRACE_ERROR(tracer, code, "%d names need a list, not %s", count, datum_kind_text(value.kind));
    if (value.list->count != count)
        TRACE_ERROR(tracer, code, "%d names are given a list of %d", count, value.list->count);
    tracer->steps_left -= count;
    for (int at = 0; at < count; at++) {
        const Datum item = value.list->at[at];
        *place_of(tracer, code->parts[first + at]) = item;
    }
}

static void accumulate(Tracer *tracer, const Code *code) {
    const Datum value = datum_of(tracer, code->parts[0]);
    Datum *place = place_of(tracer, code->parts[1]);
    if (place->kind == DATUM_NOTHING) reject_datum(tracer, code->parts[1], *place, "a value");
    *place = operate(tracer, code, *place, value);
}

const char *broken_claim(Tracer *tracer, const Code *claim, const char *without_message) {
    if (truth_of(tracer, claim->parts[0])) return NULL;
    return claim->count > 1 ? message_of(tracer, claim, 1) : without_message;
}

static Flow execute_block(Tracer *tracer, const Code *block);

static Flow execute_for(Tracer *tracer, const Code *loop) {
    const uint64_t most_steps = FREE_STEPS + (uint64_t)STEPS_PER_TRANSFER * MAX_TRANSFERS;
    const Sequence sequence = sequence_of(tracer, loop->parts[0]);
    if (sequence.count > most_steps / 2 && !loop->may_end_early) reject_steps(tracer, loop);
    for (uint64_t at = 0; at < sequence.count; at++) {
        spend_steps(tracer, loop, 2);
        assign(tracer, loop, 2, sequence_item(&sequence, at));
        const Flow flow = execute_block(tracer, loop->parts[1]);
        if (flow == FLOW_RETURN) return flow;
        if (flow == FLOW_BREAK) break;
    }
    return FLOW_ON;
}

static Flow execute_while(Tracer *tracer, const Code *loop) {
    while (truth_of(tracer, loop->parts[0])) {
        spend_steps(tracer, loop, 2);
        const Flow flow = execute_block(tracer, loop->parts[1]);
        if (flow == FLOW_RETURN) return flow;
        if (flow == FLOW_BREAK) break;
    }
    return FLOW_ON;
}

static Flow execute(Tracer *tracer, const Code *code) {
    switch (code->kind) {
    case CODE_IF: return execute_block(tracer, code->parts[truth_of(tracer, code->parts[0]) ? 1 : 2]);
    case CODE_FOR: return execute_for(tracer, code);
    case CODE_WHILE: return execute_while(tracer, code);
    case CODE_BREAK: return FLOW_BREAK;
    case CODE_CONTINUE: return FLOW_CONTINUE;
    case CODE_RETURN:
        tracer->returned = code->parts[0] ? datum_of(tracer, code->parts[0]) : NO_DATUM;
        return FLOW_RETURN;
    case CODE_ASSIGN: assign(tracer, code, 1, datum_of(tracer, code->parts[0])); return FLOW_ON;
    case CODE_ACCUMULATE: accumulate(tracer, code); return FLOW_ON;
    case CODE_CLAIM: {
        const char *message = broken_claim(tracer, code, "this assertion does not hold");
        if (message) TRACE_ERROR(tracer, code, "%s", message);
        return FLOW_ON;
    }
    default: datum_or_nothing(tracer, code); return FLOW_ON;
    }
}

static Flow execute_block(Tracer *tracer, const Code *block) {
    for (int at = 0; at < block->count; at++) {
        tracer->steps_left--;
        const Flow flow = execute(tracer, block->parts[at]);
        if (flow != FLOW_ON) return flow;
    }
    return FLOW_ON;
}

void trace_body(Tracer *tracer, const Code *block) {
    execute_block(tracer, block);
}

static Datum *enter_frame(Tracer *tracer, const Code *call) {
    const int slot_count = call->callee->slot_count;
    spend_steps(tracer, call, 2 + slot_count);
    if (tracer->call_depth == MAX_PROCEDURE_DEPTH)
        TRACE_ERROR(tracer, call, "calls are nested more than %d deep", MAX_PROCEDURE_DEPTH);
    if ((tracer->running_depth += call->callee->depth) > MAX_RUNNING_DEPTH)
        TRACE_ERROR(tracer, call, "the operators and blocks of these calls are nested more than %d deep",
                    MAX_RUNNING_DEPTH);
    CallFrame *frame = &tracer->frames[tracer->call_depth++];
    if (frame->capacity <= slot_count)
        *frame = (CallFrame){NEW_ARRAY(tracer->ctx, Datum, 2 * slot_count + 1), 2 * slot_count + 1};
    return memset(frame->slots, 0, (size_t)slot_count * sizeof(Datum));
}

Datum trace_call(Tracer *tracer, const Code *call) {
    const Procedure *callee = call->callee;
    Datum *slots = enter_frame(tracer, call), *outer_slots = tracer->slots;
    for (int at = 0; at < call->count; at++)
        if (call->parts[at]) slots[at] = datum_of(tracer, call->parts[at]);
    const Code *outermost = tracer->outermost_call;
    tracer->outermost_call = outermost ? outermost : call;
    tracer->slots = slots;
    for (int at = 0; at < call->count; at++)
        if (!call->parts[at]) slots[at] = datum_of(tracer, callee->presets[at]);
    const bool returned = execute_block(tracer, callee->body) == FLOW_RETURN;
    tracer->slots = outer_slots;
    tracer->outermost_call = outermost;
    tracer->call_depth--;
    tracer->running_depth -= callee->depth;
    return returned ? tracer->returned : NO_DATUM;
}
