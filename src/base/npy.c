/* Parses and prints the dictionary at the start of an .npy array. */
#include "base/npy.h"

#include <string.h>

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')
#define BAD_HEADER "has a header that is not valid"

enum { DATA_ALIGNMENT = 64, MAX_ELEMENT_BYTES = 8 };

/* NumPy saves the bfloat16 of extension packages as two opaque bytes. */
static const char *const type_codes[] = {
    [TYPE_BOOL] = "b1", [TYPE_I8] = "i1",  [TYPE_I16] = "i2", [TYPE_I32] = "i4", [TYPE_I64] = "i8",
    [TYPE_U8] = "u1",   [TYPE_U16] = "u2", [TYPE_U32] = "u4", [TYPE_U64] = "u8", [TYPE_F16] = "f2",
    [TYPE_BF16] = "V2", [TYPE_F32] = "f4", [TYPE_F64] = "f8",
};

typedef struct {
    Context *ctx;
    const char *at;
    NpyHeader *header;
} Parser;

static bool take(Parser *parser, const char *token) {
    parser->at += strspn(parser->at, " \t\r\n");
    if (strncmp(parser->at, token, strlen(token)) != 0) return false;
    parser->at += strlen(token);
    return true;
}

static const char *take_string(Parser *parser) {
    if (!take(parser, "'") && !take(parser, "\"")) return NULL;
    const char *start = parser->at, *end = strchr(start, start[-1]);
    if (!end) return NULL;
    parser->at = end + 1;
    return intern_bytes(parser->ctx, start, (size_t)(end - start));
}

static const char *describe_foreign_type(const char *code) {
    switch (code[0]) {
    case 'O': return "pickled Python objects";
    case 'c': return "complex numbers";
    case 'S':
    case 'U': return "strings";
    case 'M':
    case 'm': return "dates or times";
    case 'f': return "extended-precision floats";
    default: return "elements of an unknown type";
    }
}

static const char *parse_type(Parser *parser) {
    if (take(parser, "[")) return "is a structured array; save each field as an array of its own";
    const char *descriptor = take_string(parser);
    if (!descriptor || !descriptor[0]) return BAD_HEADER;
    const char *code = descriptor + (strchr("<>|=", descriptor[0]) != NULL);
    if (!strcmp(code, "bfloat16")) code = type_codes[TYPE_BF16];
    parser->header->swapped = strchr("<>", descriptor[0]) && descriptor[0] != NATIVE_ORDER;
    for (int type = 0; type < COUNT_OF(type_codes); type++) {
        if (strcmp(code, type_codes[type]) != 0) continue;
        parser->header->array.type = (DType)type;
        return NULL;
    }
    return format(parser->ctx,
                  "holds %s ('%.40s'); only bools, integers and floats of up to 64 bits can be read",
                  describe_foreign_type(code), descriptor);
}

static const char *parse_order(Parser *parser) {
    parser->header->fortran_order = take(parser, "True");
    return parser->header->fortran_order || take(parser, "False") ? NULL : BAD_HEADER;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* Saturates, which leaves the refusal to count_elements(). */
static int64_t take_extent(Parser *parser) {
    int64_t extent = 0;
    for (; is_digit(*parser->at); parser->at++)
        extent = extent >= INT64_MAX / 10 ? INT64_MAX : 10 * extent + (*parser->at - '0');
    take(parser, "L"); /* as Python 2 wrote its long integers */
    return extent;
}

static const char *parse_shape(Parser *parser) {
    Array *array = &parser->header->array;
    if (!take(parser, "(")) return BAD_HEADER;
    array->rank = 0;
    while (!take(parser, ")")) {
        if (!is_digit(*parser->at)) return BAD_HEADER;
        if (array->rank == MAX_RANK) return format(parser->ctx, "has more than %d axes", MAX_RANK);
        array->shape[array->rank++] = take_extent(parser);
        if (!take(parser, ",") && *parser->at != ')') return BAD_HEADER;
    }
    return NULL;
}

/* Even an empty array's other extents must have a product that fits, as strides are made from them. */
static const char *count_elements(NpyHeader *header) {
    int64_t most_bytes = MAX_ELEMENT_BYTES;
    header->elements = 1;
    for (int axis = 0; axis < header->array.rank; axis++) {
        const int64_t extent = header->array.shape[axis];
        if (extent && __builtin_mul_overflow(most_bytes, extent, &most_bytes))
            return "claims a shape that is too large for any machine";
        header->elements *= extent;
    }
    return NULL;
}

const char *npy_parse(Context *ctx, const char *dictionary, NpyHeader *header) {
    static const struct {
        const char *key;
        const char *(*parse)(Parser *);
    } fields[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

    Parser parser = {ctx, dictionary, header};
    unsigned missing = (1u << COUNT_OF(fields)) - 1;
    if (!take(&parser, "{")) return BAD_HEADER;
    while (!take(&parser, "}")) {
        const char *key = take_string(&parser);
        if (!key || !take(&parser, ":")) return BAD_HEADER;
        int field = 0;
        while (field < COUNT_OF(fields) && strcmp(fields[field].key, key) != 0) field++;
        if (field == COUNT_OF(fields)) return BAD_HEADER;
        const char *problem = fields[field].parse(&parser);
        if (problem) return problem;
        missing &= ~(1u << field);
        take(&parser, ",");
    }
    return missing ? BAD_HEADER : count_elements(header);
}

Text npy_format(Context *ctx, const Array *array) {
    static const char start[] = NPY_MAGIC "\1\0\0"; /* version 1.0, and room for the length */
    Text text = {.ctx = ctx};
    text_append(&text, start, sizeof start);
    text_printf(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_bytes(array->type) == 1 ? '|' : NATIVE_ORDER,
                type_codes[array->type == TYPE_INDEX ? TYPE_I64 : array->type]);
    for (int axis = 0; axis < array->rank; axis++)
        text_printf(&text, "%s%lld", axis ? ", " : "", (long long)array->shape[axis]);
    text_put(&text, array->rank == 1 ? ",), }" : "), }");
    while ((text.length + 1) % DATA_ALIGNMENT) text_put(&text, " ");
    text_put(&text, "\n");
    const size_t length = text.length - sizeof start;
    text.bytes[sizeof start - 2] = (char)(length & 0xFF);
    text.bytes[sizeof start - 1] = (char)(length >> 8);
    return text;
}
