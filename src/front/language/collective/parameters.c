/* The parameters of a collective: their defaults, or the defines that replace them. */
#include <string.h>

#include "front/language/collective/head.h"

static void check_define_names(Context *ctx, const Routine *collective, Defines defines) {
    EACH (define, defines) {
        bool exists = false;
        Text names = {.ctx = ctx};
        EACH (parameter, collective->parameters) {
            exists |= !strcmp(parameter->name, define->name);
            text_printf(&names, "%s%s", names.length ? ", " : "", parameter->name);
        }
        if (!exists)
            fail(ctx, STATUS_USAGE, NOWHERE, "'%s' has no parameter '%s'; it has: %s", collective->name,
                 define->name, names.length ? text_string(&names) : "none");
    }
}

/* Moves past the integer and the blanks around it. */
static bool read_integer(Context *ctx, const char **text, Datum *integer) {
    const char *at = *text + strspn(*text, " ");
    const bool negative = *at == '-';
    at += negative || *at == '+';
    Number number = {0};
    const size_t length = number_read(ctx, at, &number);
    if (!length || number.type != TYPE_INDEX) return false;
    *integer = integer_datum(negative ? -number.value.integer : number.value.integer);
    *text = at + length + strspn(at + length, " ");
    return true;
}

/* "0,2,1", with or without square brackets. */
static Datum read_list(Tracer *tracer, const Code *preset, const char *text) {
    const Datum items = list_new(tracer, preset, 0);
    const char *end = *text == '[' ? "]" : "";
    for (text += *text == '['; strcmp(text, end) != 0;) {
        Datum item;
        if (items.list->count && *text++ != ',') return NO_DATUM;
        if (!read_integer(tracer->ctx, &text, &item)) return NO_DATUM;
        list_append(tracer, preset, items.list, item);
    }
    return items;
}

static Datum defined_datum(Tracer *tracer, const Code *preset, DatumKind kind, const char *text) {
    Datum integer;
    switch (kind) {
    case DATUM_INTEGER: return read_integer(tracer->ctx, &text, &integer) && !*text ? integer : NO_DATUM;
    case DATUM_BOOL:
        return !strcmp(text, "true") || !strcmp(text, "false") ? bool_datum(*text == 't') : NO_DATUM;
    case DATUM_STRING: return (Datum){DATUM_STRING, .text = intern(tracer->ctx, text)};
    case DATUM_LIST: return read_list(tracer, preset, text);
    default: return NO_DATUM;
    }
}

static _Noreturn void reject_define(Context *ctx, const char *name, DatumKind kind, const char *text) {
    if (kind == DATUM_BUFFER)
        fail(ctx, STATUS_USAGE, NOWHERE, "the parameter '%s' is a buffer, which cannot be set", name);
    const char *wanted = kind == DATUM_BOOL   ? "true or false"
                         : kind == DATUM_LIST ? "a list of integers, such as 0,2,1"
                                              : datum_kind_text(kind);
    fail(ctx, STATUS_USAGE, NOWHERE, "the parameter '%s' must be %s, not '%s'", name, wanted, text);
}

void bind_parameters(Tracer *tracer, const Procedure *collective, Defines defines) {
    const Parameters parameters = collective->routine->parameters;
    check_define_names(tracer->ctx, collective->routine, defines);
    for (int at = 0; at < parameters.count; at++) {
        const Datum preset = datum_of(tracer, collective->presets[at]);
        const char *text = NULL;
        EACH (define, defines)
            if (!strcmp(define->name, parameters.at[at].name)) text = define->value;
        tracer->slots[at] = text ? defined_datum(tracer, collective->presets[at], preset.kind, text) : preset;
        if (tracer->slots[at].kind == DATUM_NOTHING)
            reject_define(tracer->ctx, parameters.at[at].name, preset.kind, text);
    }
}
