/* The members of JSON objects, as the types that the reader expects. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "front/sdfg/reader.h"

Pos reader_place(const SdfgReader *reader, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *part = format_list(reader->ctx, pattern, arguments);
    va_end(arguments);
    Source *source = NEW(reader->ctx, Source);
    source->path = reader->path;
    source->part = *reader->within ? format(reader->ctx, "%s%s", part, reader->within) : part;
    return (Pos){.source = source};
}

json_t *member_any(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static json_t *member_of_type(SdfgReader *reader, const json_t *object, const char *key, json_type type,
                              const char *what) {
    json_t *value = member_any(object, key);
    if (value && json_typeof(value) != type) DAMAGED(reader, "'%s' must be %s", key, what);
    return value;
}

json_t *member_object(SdfgReader *reader, const json_t *object, const char *key) {
    return member_of_type(reader, object, key, JSON_OBJECT, "an object");
}

json_t *member_list(SdfgReader *reader, const json_t *object, const char *key) {
    return member_of_type(reader, object, key, JSON_ARRAY, "a list");
}

static const char *interned(SdfgReader *reader, const json_t *string) {
    return intern_bytes(reader->ctx, json_string_value(string), json_string_length(string));
}

const char *member_text(SdfgReader *reader, const json_t *object, const char *key, const char *fallback) {
    const json_t *value = member_of_type(reader, object, key, JSON_STRING, "a string");
    return value ? interned(reader, value) : fallback;
}

const char *member_required_text(SdfgReader *reader, const json_t *object, const char *key) {
    const char *text = member_text(reader, object, key, NULL);
    if (!text) DAMAGED(reader, "'%s' is missing", key);
    return text;
}

const char *member_choice(SdfgReader *reader, const json_t *object, const char *key) {
    const char *text = member_text(reader, object, key, "Default"), *dot = strrchr(text, '.');
    return dot ? dot + 1 : text;
}

bool member_flag(SdfgReader *reader, const json_t *object, const char *key, bool fallback) {
    const json_t *value = member_any(object, key);
    if (value && !json_is_boolean(value)) DAMAGED(reader, "'%s' must be true or false", key);
    return value ? json_is_true(value) : fallback;
}

int member_id(SdfgReader *reader, const json_t *object, const char *key) {
    const json_t *value = member_any(object, key);
    if (!value) return -1;
    long long id = json_is_integer(value) ? json_integer_value(value) : -1;
    if (json_is_string(value) && json_string_length(value)) {
        char *end = NULL;
        id = strtoll(json_string_value(value), &end, 10);
        if (*end) id = -1;
    }
    if (id < 0 || id > INT_MAX) DAMAGED(reader, "'%s' must be the number of a node", key);
    return (int)id;
}

json_t *item_object(SdfgReader *reader, const json_t *list, size_t at, const char *what) {
    json_t *item = json_array_get(list, at);
    if (!json_is_object(item)) DAMAGED(reader, "%s %zu must be an object", what, at);
    return item;
}

static const Ast *parse_once(SdfgReader *reader, Table *parsed, const char *text,
                             const Ast *(*parse)(Context *, Pos, const char *)) {
    const Ast *ast = table_get(parsed, text);
    if (!ast) {
        ast = parse(reader->ctx, reader->pos, text);
        table_put(reader->ctx, parsed, text, ast);
    }
    return ast;
}

const Ast *read_suite(SdfgReader *reader, const char *text) {
    return parse_once(reader, &reader->suites, text, ast_parse_suite);
}

const Ast *read_expression(SdfgReader *reader, const json_t *value, const char *what) {
    Context *ctx = reader->ctx;
    if (json_is_object(value)) { /* code, or an exact size beside a bound on it */
        const json_t *code = json_object_get(value, "string_data");
        value = code ? code : json_object_get(value, "main");
    }
    if (json_is_string(value))
        return parse_once(reader, &reader->expressions, interned(reader, value), ast_parse_expression);
    if (json_is_integer(value)) return ast_integer(ctx, json_integer_value(value));
    if (json_is_real(value)) return ast_number(ctx, TYPE_F64, (Scalar){.real = json_real_value(value)});
    if (json_is_boolean(value)) return ast_number(ctx, TYPE_BOOL, (Scalar){.integer = json_is_true(value)});
    DAMAGED(reader, "'%s' must hold a number or an expression", what);
}

const Ast *member_expression(SdfgReader *reader, const json_t *object, const char *key) {
    const json_t *value = member_any(object, key);
    const Ast *ast = value ? read_expression(reader, value, key) : NULL;
    return ast && ast->kind != AST_NONE ? ast : NULL;
}

Names member_names(SdfgReader *reader, const json_t *object, const char *key) {
    const json_t *list = member_list(reader, object, key);
    Names names = {0};
    for (size_t at = 0; at < json_array_size(list); at++) {
        if (!json_is_string(json_array_get(list, at))) DAMAGED(reader, "'%s' must be a list of strings", key);
        PUSH(reader->ctx, names, interned(reader, json_array_get(list, at)));
    }
    return names;
}

Assignments member_assignments(SdfgReader *reader, const json_t *object, const char *key) {
    json_t *members = member_object(reader, object, key), *value = NULL;
    const char *name = NULL;
    Assignments assignments = {0};
    json_object_foreach(members, name, value) {
        PUSH(reader->ctx, assignments,
             (Assignment){intern(reader->ctx, name), read_expression(reader, value, key)});
    }
    return assignments;
}

const char *member_code(SdfgReader *reader, const json_t *object, const char *key, const char **language) {
    const json_t *code = member_any(object, key);
    *language = "Python";
    if (json_is_string(code)) return interned(reader, code);
    code = member_object(reader, object, key);
    if (member_any(code, "language")) *language = member_choice(reader, code, "language");
    return member_text(reader, code, "string_data", intern(reader->ctx, ""));
}
