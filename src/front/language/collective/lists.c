/* Lists and ranges, and what is built in for them. Names that are given one list share it. */
#include <inttypes.h>
#include <string.h>

#include "front/language/collective/tracer.h"

static void count_items(Tracer *tracer, const Code *code, uint64_t count) {
    if (count > (uint64_t)(MAX_LIST_ITEMS - tracer->list_items))
        TRACE_ERROR(tracer, code, "the lists made so far pass the limit of %d items", MAX_LIST_ITEMS);
    tracer->list_items += (int64_t)count;
}

static void reserve(Tracer *tracer, const Code *code, List *list, uint64_t capacity) {
    count_items(tracer, code, capacity);
    Datum *items = NEW_ARRAY(tracer->ctx, Datum, capacity);
    if (list->count) memcpy(items, list->at, (size_t)list->count * sizeof(Datum));
    list->at = items;
    list->capacity = (int)capacity;
}

Datum list_new(Tracer *tracer, const Code *code, uint64_t capacity) {
    count_items(tracer, code, 1);
    List *list = NEW(tracer->ctx, List);
    if (capacity) reserve(tracer, code, list, capacity);
    return (Datum){DATUM_LIST, .list = list};
}

void list_append(Tracer *tracer, const Code *code, List *list, Datum item) {
    if (list->count == list->capacity) reserve(tracer, code, list, 2 * (uint64_t)list->count + 2);
    list->at[list->count++] = item;
}

Datum list_join(Tracer *tracer, const Code *code, const List *first, const List *second) {
    const Datum joined = list_new(tracer, code, (uint64_t)first->count + (uint64_t)second->count);
    EACH (item, *first) list_append(tracer, code, joined.list, *item);
    EACH (item, *second) list_append(tracer, code, joined.list, *item);
    return joined;
}

Datum *list_item(Tracer *tracer, const Code *subscript, const List *list, int64_t position) {
    if (position < 0 || position >= list->count)
        TRACE_ERROR(tracer, subscript, "there is no item %" PRId64 " in a list of %d", position, list->count);
    return &list->at[position];
}

Sequence sequence_of(Tracer *tracer, const Code *code) {
    if (code->kind != CODE_RANGE) {
        const Datum items = datum_of(tracer, code);
        if (items.kind != DATUM_LIST) reject_datum(tracer, code, items, "a list, or a range such as 0..n");
        return (Sequence){.list = items.list, .count = (uint64_t)items.list->count};
    }
    const int64_t start = integer_of(tracer, code->parts[0]), end = integer_of(tracer, code->parts[1]);
    Sequence range = {.start = start, .stride = integer_or(tracer, code->parts[2], 1)};
    if (!range.stride) TRACE_ERROR(tracer, code->parts[2], "a range cannot go by 0");
    if (range.stride > 0 && start < end)
        range.count = ((uint64_t)end - (uint64_t)start - 1) / (uint64_t)range.stride + 1;
    if (range.stride < 0 && start > end)
        range.count = ((uint64_t)start - (uint64_t)end - 1) / -(uint64_t)range.stride + 1;
    return range;
}

static List *list_argument(Tracer *tracer, const Code *call) {
    return datum_of_kind(tracer, call->parts[0], DATUM_LIST).list;
}

static Datum builtin_len(Tracer *tracer, const Code *call) {
    return integer_datum(list_argument(tracer, call)->count);
}

static Datum builtin_reversed(Tracer *tracer, const Code *call) {
    const Sequence sequence = sequence_of(tracer, call->parts[0]);
    const Datum items = list_new(tracer, call, sequence.count);
    for (uint64_t at = sequence.count; at; at--)
        list_append(tracer, call, items.list, sequence_item(&sequence, at - 1));
    return items;
}

static Datum builtin_append(Tracer *tracer, const Code *call) {
    List *list = list_argument(tracer, call);
    list_append(tracer, call, list, datum_of(tracer, call->parts[1]));
    return NO_DATUM;
}

static Datum builtin_find(Tracer *tracer, const Code *call) {
    const List *list = list_argument(tracer, call);
    const Datum wanted = datum_of(tracer, call->parts[1]);
    for (int at = 0; at < list->count; at++) {
        spend_steps(tracer, call, 1);
        if (data_equal(tracer, call, list->at[at], wanted)) return integer_datum(at);
    }
    return integer_datum(-1);
}

const Builtin list_builtins[] = {
    {"len", builtin_len, BUILTIN_FUNCTION, 1, .parameters = {"list"}},
    {"reversed", builtin_reversed, BUILTIN_FUNCTION, 1, .parameters = {"list"}},
    {"append", builtin_append, BUILTIN_METHOD, 2, .parameters = {"", "item"}},
    {"find", builtin_find, BUILTIN_METHOD, 2, .parameters = {"", "item"}},
    {0},
};
