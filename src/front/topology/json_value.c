/* Jansson keeps no positions. A value's is found when an error needs it, by having Jansson read past what
 * comes before it. */
#include "front/topology/json_value.h"

#include <string.h>

#include "base/text.h"

static Pos pos_at(const Source *source, size_t offset) {
    Pos pos = {source, 1, 1};
    for (size_t at = 0; at < offset && at < source->length; at++) {
        if (source->text[at] == '\n')
            pos = (Pos){source, pos.line + 1, 1};
        else
            pos.column += (source->text[at] & 0xC0) != 0x80;
    }
    return pos;
}

static void release_json(void *json) {
    json_decref(json);
}

JsonValue value_parse(Context *ctx, const Source *source) {
    json_error_t error;
    json_t *json = json_loadb(source->text, source->length, JSON_REJECT_DUPLICATES, &error);
    if (!json)
        fail(ctx, STATUS_INPUT, pos_at(source, error.position > 0 ? (size_t)error.position - 1 : 0),
             "this is not valid JSON: %s", error.text);
    defer(ctx, release_json, json);
    return (JsonValue){.ctx = ctx, .source = source, .json = json};
}

JsonValue value_member(const JsonValue *object, const char *key) {
    return (JsonValue){object->ctx, object->source, json_object_get(object->json, key), object, key, 0};
}

JsonValue value_required(const JsonValue *object, const char *key) {
    const JsonValue member = value_member(object, key);
    if (!member.json) value_fail(object, "needs \"%s\"", key);
    return member;
}

JsonValue value_item(const JsonValue *list, size_t index) {
    return (JsonValue){list->ctx, list->source, json_array_get(list->json, index), list, NULL, index};
}

static size_t skip_punctuation(const Source *source, size_t offset) {
    return offset + strspn(source->text + offset, " \t\r\n,:");
}

/* Moves to the next key or value. True if what it passed is the string `key`. */
static bool pass_value(const Source *source, size_t *offset, const char *key) {
    json_error_t error;
    json_t *json = json_loadb(source->text + *offset, source->length - *offset,
                              JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
    const bool is_key = key && json_is_string(json) && !strcmp(json_string_value(json), key);
    *offset = json ? skip_punctuation(source, *offset + (size_t)error.position) : source->length;
    json_decref(json);
    return is_key;
}

static size_t offset_of(const JsonValue *value) {
    const Source *source = value->source;
    if (!value->parent) return skip_punctuation(source, 0);
    size_t offset = offset_of(value->parent);
    if (offset < source->length) offset = skip_punctuation(source, offset + 1);
    if (value->key)
        while (offset < source->length && !pass_value(source, &offset, value->key))
            pass_value(source, &offset, NULL);
    else
        for (size_t index = 0; index < value->index; index++) pass_value(source, &offset, NULL);
    return offset;
}

static const char *name_of(const JsonValue *value) {
    if (!value->parent) return value->key ? value->key : "the topology";
    if (!value->key) return format(value->ctx, "%s[%zu]", name_of(value->parent), value->index);
    if (!value->parent->parent) return format(value->ctx, "%.60s", value->key);
    return format(value->ctx, "%s.%.60s", name_of(value->parent), value->key);
}

void value_fail(const JsonValue *value, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = format_list(value->ctx, format, arguments);
    va_end(arguments);
    const char *quote = value->parent ? "'" : "";
    fail(value->ctx, STATUS_INPUT, pos_at(value->source, offset_of(value)), "%s%s%s %s", quote,
         name_of(value), quote, message);
}

void value_require_keys(const JsonValue *object, const char *const *keys) {
    if (!json_is_object(object->json)) value_fail(object, "must be an object");
    for (void *at = json_object_iter(object->json); at; at = json_object_iter_next(object->json, at)) {
        const char *const *known = keys;
        while (*known && strcmp(*known, json_object_iter_key(at)) != 0) known++;
        if (*known) continue;
        Text list = {.ctx = object->ctx};
        for (known = keys; *known; known++) text_printf(&list, "%s%s", known == keys ? "" : ", ", *known);
        const JsonValue member = value_member(object, json_object_iter_key(at));
        value_fail(&member, "is not a known key; here those are %s", text_string(&list));
    }
}

size_t value_length(const JsonValue *list) {
    if (list->json && !json_is_array(list->json)) value_fail(list, "must be a list");
    return json_array_size(list->json);
}

const char *value_string(const JsonValue *value, const char *if_absent) {
    if (value->json && !json_is_string(value->json)) value_fail(value, "must be a string");
    return value->json ? json_string_value(value->json) : if_absent;
}

bool value_flag(const JsonValue *value) {
    if (value->json && !json_is_boolean(value->json)) value_fail(value, "must be true or false");
    return json_is_true(value->json);
}

int value_integer(const JsonValue *value, int least, int most) {
    const double number = json_number_value(value->json);
    if (!json_is_number(value->json) || number < least || number > most || number != (int)number)
        value_fail(value, "must be a whole number from %d to %d", least, most);
    return (int)number;
}
