/* Values of a JSON file that know their way back to its text, so that an error can point at them. */
#ifndef PLAIT_FRONT_TOPOLOGY_JSON_VALUE_H
#define PLAIT_FRONT_TOPOLOGY_JSON_VALUE_H

#include <jansson.h>

#include "base/context.h"

/* A value borrows its parent. */
typedef struct JsonValue {
    Context *ctx;
    const Source *source;
    json_t *json; /* NULL for a member that is absent */
    const struct JsonValue *parent;
    const char *key; /* NULL in a list; of the whole file, what to call it if not "the topology" */
    size_t index;
} JsonValue;

JsonValue value_parse(Context *ctx, const Source *source); /* it lasts as long as the context */
JsonValue value_member(const JsonValue *object, const char *key);
JsonValue value_required(const JsonValue *object, const char *key);
JsonValue value_item(const JsonValue *list, size_t index);

/* The message follows the value's name: "cables[2].to" and "must be ...". */
_Noreturn void value_fail(const JsonValue *value, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each fails on a value of another type. The keys end in NULL; an absent list is empty. */
void value_require_keys(const JsonValue *object, const char *const *keys);
size_t value_length(const JsonValue *list);
const char *value_string(const JsonValue *value, const char *if_absent);
bool value_flag(const JsonValue *value);
int value_integer(const JsonValue *value, int least, int most);

#endif
