/* The built-in functions on integers, with `select` and `print`. */
#include <inttypes.h>
#include <math.h>

#include "front/language/collective/tracer.h"

static uint64_t at_least(Tracer *tracer, const Code *call, int place, int64_t least) {
    const int64_t value = integer_of(tracer, call->parts[place]);
    if (value < least)
        TRACE_ERROR(tracer, call->parts[place], "'%s' needs at least %" PRId64 ", not %" PRId64, call->name,
                    least, value);
    return (uint64_t)value;
}

static Datum builtin_abs(Tracer *tracer, const Code *call) {
    const int64_t value = integer_of(tracer, call->parts[0]);
    if (value == INT64_MIN) TRACE_ERROR(tracer, call, "the result does not fit in 64 bits");
    return integer_datum(value < 0 ? -value : value);
}

/* Of several integers, or of one list of them. */
static Datum extreme(Tracer *tracer, const Code *call, bool largest) {
    const List *list = call->count == 1 ? datum_of_kind(tracer, call->parts[0], DATUM_LIST).list : NULL;
    const int count = list ? list->count : call->count;
    if (!count) TRACE_ERROR(tracer, call, "an empty list has no '%s'", call->name);
    spend_steps(tracer, call, count);
    int64_t best = 0;
    for (int at = 0; at < count; at++) {
        if (list && list->at[at].kind != DATUM_INTEGER)
            TRACE_ERROR(tracer, call, "'%s' needs integers, but the list holds %s", call->name,
                        datum_kind_text(list->at[at].kind));
        const int64_t value = list ? list->at[at].number : integer_of(tracer, call->parts[at]);
        if (!at || (value > best) == largest) best = value;
    }
    return integer_datum(best);
}

static Datum builtin_min(Tracer *tracer, const Code *call) {
    return extreme(tracer, call, false);
}

static Datum builtin_max(Tracer *tracer, const Code *call) {
    return extreme(tracer, call, true);
}

static Datum builtin_gcd(Tracer *tracer, const Code *call) {
    uint64_t divisor = at_least(tracer, call, 0, 0);
    for (uint64_t other = at_least(tracer, call, 1, 0); other; tracer->steps_left--) {
        const uint64_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    return integer_datum((int64_t)divisor);
}

static Datum builtin_log2(Tracer *tracer, const Code *call) {
    return integer_datum(63 - __builtin_clzll(at_least(tracer, call, 0, 1)));
}

static Datum builtin_ceil_log2(Tracer *tracer, const Code *call) {
    const uint64_t value = at_least(tracer, call, 0, 1);
    return integer_datum(value == 1 ? 0 : 64 - __builtin_clzll(value - 1));
}

static Datum builtin_sqrt(Tracer *tracer, const Code *call) {
    const uint64_t value = at_least(tracer, call, 0, 0);
    uint64_t side = (uint64_t)sqrt((double)value) + 1; /* a double may have rounded either way */
    while (side * side > value) side--;
    return integer_datum((int64_t)side);
}

static Datum builtin_popcount(Tracer *tracer, const Code *call) {
    return integer_datum(__builtin_popcountll(at_least(tracer, call, 0, 0)));
}

static Datum builtin_is_power_of_two(Tracer *tracer, const Code *call) {
    const int64_t value = integer_of(tracer, call->parts[0]);
    return bool_datum(value > 0 && !(value & (value - 1)));
}

static Datum builtin_select(Tracer *tracer, const Code *call) {
    return datum_of(tracer, call->parts[truth_of(tracer, call->parts[0]) ? 1 : 2]);
}

const Builtin number_builtins[] = {
    {"abs", builtin_abs, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"min", builtin_min, BUILTIN_FUNCTION, 1, .parameters = {"x"}, .takes_more = true},
    {"max", builtin_max, BUILTIN_FUNCTION, 1, .parameters = {"x"}, .takes_more = true},
    {"gcd", builtin_gcd, BUILTIN_FUNCTION, 2, .parameters = {"a", "b"}},
    {"log2", builtin_log2, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"ceil_log2", builtin_ceil_log2, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"sqrt", builtin_sqrt, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"popcount", builtin_popcount, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"is_power_of_two", builtin_is_power_of_two, BUILTIN_FUNCTION, 1, .parameters = {"x"}},
    {"select", builtin_select, BUILTIN_FUNCTION, 3, .parameters = {"condition", "a", "b"}},
    {"print", builtin_print, BUILTIN_FUNCTION, 1, .parameters = {"x"}, .takes_more = true},
    {0},
};
