/* Evaluating expressions. */
#include "front/language/collective/tracer.h"

const char *datum_kind_text(DatumKind kind) {
    static const char *const texts[] = {"nothing",  "an integer",  "a bool", "a string",
                                        "a buffer", "a reference", "a list"};
    return texts[kind];
}

void reject_datum(Tracer *tracer, const Code *code, Datum found, const char *wanted) {
    if (found.kind != DATUM_NOTHING)
        TRACE_ERROR(tracer, code, "expected %s, but this is %s", wanted, datum_kind_text(found.kind));
    if (code->kind == CODE_GLOBAL)
        TRACE_ERROR(tracer, code, "'%s' is not known yet: the head settles it after this", code->name);
    TRACE_ERROR(tracer, code, "'%s' %s", code->name,
                code->kind == CODE_LOCAL ? "has no value yet" : "gives no value");
}

static Datum items_at(Tracer *tracer, const Code *subscript, const List *list) {
    const Sequence positions = sequence_of(tracer, subscript);
    const Datum items = list_new(tracer, subscript, positions.count);
    for (uint64_t at = 0; at < positions.count; at++)
        list_append(tracer, subscript, items.list,
                    *list_item(tracer, subscript, list, sequence_item(&positions, at).number));
    return items;
}

static Datum evaluate_subscript(Tracer *tracer, const Code *code) {
    const Code *subscript = code->parts[1];
    Datum part;
    if (part_of_split(tracer, code, &part)) return part;
    const Datum owner = datum_of(tracer, code->parts[0]);
    if (owner.kind == DATUM_LIST && subscript->kind == CODE_RANGE)
        return items_at(tracer, subscript, owner.list);
    if (owner.kind != DATUM_LIST && owner.kind != DATUM_REFERENCE)
        reject_datum(tracer, code->parts[0], owner, "a list or a reference");
    const int64_t position = integer_of(tracer, subscript);
    if (owner.kind == DATUM_LIST) return *list_item(tracer, subscript, owner.list, position);
    return reference_datum(
        chunks_split(program_at(tracer, subscript), datum_reference(owner), owner.count, position));
}

static Datum evaluate_range(Tracer *tracer, const Code *code) {
    const Sequence range = sequence_of(tracer, code);
    const Datum items = list_new(tracer, code, range.count);
    for (uint64_t at = 0; at < range.count; at++)
        list_append(tracer, code, items.list, sequence_item(&range, at));
    return items;
}

static Datum evaluate_list(Tracer *tracer, const Code *code) {
    const Datum items = list_new(tracer, code, (uint64_t)code->count);
    for (int at = 0; at < code->count; at++)
        list_append(tracer, code, items.list, datum_of(tracer, code->parts[at]));
    return items;
}

static Datum evaluate_comprehension(Tracer *tracer, const Code *code) {
    const Code *name = code->parts[0], *item = code->parts[2], *condition = code->parts[3];
    const Sequence sequence = sequence_of(tracer, code->parts[1]);
    const Datum items = list_new(tracer, code, condition ? 0 : sequence.count);
    for (uint64_t at = 0; at < sequence.count; at++) {
        spend_steps(tracer, code, 1);
        tracer->slots[name->slot] = sequence_item(&sequence, at);
        if (!condition || truth_of(tracer, condition))
            list_append(tracer, code, items.list, datum_of(tracer, item));
    }
    return items;
}

static Datum evaluate_global(Tracer *tracer, const Code *code) {
    return tracer->globals[code->slot];
}

static Datum evaluate_builtin_call(Tracer *tracer, const Code *code) {
    return code->builtin->run(tracer, code);
}

Evaluator *const evaluators[CODE_CALL + 1] = {
    [CODE_GLOBAL] = evaluate_global,
    [CODE_UNARY] = operate_on_one,
    [CODE_CHAIN] = operate_on_chain,
    [CODE_SUBSCRIPT] = evaluate_subscript,
    [CODE_RANGE] = evaluate_range,
    [CODE_LIST] = evaluate_list,
    [CODE_COMPREHENSION] = evaluate_comprehension,
    [CODE_BUILTIN] = evaluate_builtin_call,
    [CODE_CALL] = trace_call,
};
