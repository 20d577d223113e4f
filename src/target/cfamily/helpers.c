/* Translation units, and the expansion of helpers' patterns into them (see Helper in cfamily.h). */
#include <string.h>

#include "target/cfamily/printer.h"

Unit *unit_new(const Module *module, const Dialect *dialect) {
    const Text empty = {.ctx = module->ctx};
    Unit *unit = NEW(module->ctx, Unit);
    *unit = (Unit){.ctx = module->ctx, .module = module, .dialect = dialect};
    unit->includes = unit->types = unit->helpers = unit->code = empty;
    static const char *const always[] = {"<math.h>", "<stdbool.h>", "<stdint.h>", "<string.h>"};
    for (int at = 0; at < COUNT_OF(always); at++) unit_include(unit, always[at]);
    return unit;
}

bool unit_lacks(Unit *unit, const char *name) {
    return table_add(unit->ctx, &unit->defined, intern(unit->ctx, name));
}

const char *unit_name(Unit *unit, const char *name) {
    const char *known = table_get(&unit->names, name);
    if (!known) table_put(unit->ctx, &unit->names, name, known = c_name(unit->module, name));
    return known;
}

void unit_include(Unit *unit, const char *header) {
    if (unit_lacks(unit, header)) text_printf(&unit->includes, "#include %s\n", header);
}

const char *unit_text(const Unit *unit, const char *heading) {
    const char *no_abi_warning = "/* Vectors never cross a boundary that the ABI governs. */\n"
                                 "#pragma GCC diagnostic ignored \"-Wpsabi\"\n\n";
    const char *posix = "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 200809L\n#endif\n";
    return format(unit->ctx, "%s%s%s\n%s%s%s%s%s", heading, unit->wants_posix ? posix : "",
                  text_string(&unit->includes), unit->types.length ? no_abi_warning : "",
                  text_string(&unit->types), unit->types.length ? "\n" : "", text_string(&unit->helpers),
                  text_string(&unit->code));
}

static DType as_data(DType type) {
    return type == TYPE_INDEX ? TYPE_I64 : type;
}

static const char *shape_name(Context *ctx, Shape shape) {
    const char *name = dtype_name(as_data(shape.type));
    return shape.lanes == 1 ? name : format(ctx, "%sx%d", name, shape.lanes);
}

const char *c_type(Unit *unit, Shape shape) {
    if (shape.lanes == 1) return shape.type == TYPE_BOOL ? "bool" : c_element_type(shape.type);
    if (!unit->dialect->has_vectors || shape.lanes & (shape.lanes - 1))
        fail(unit->ctx, STATUS_INPUT, NOWHERE, "target '%s' has no vectors of %d lanes", unit->dialect->name,
             shape.lanes);
    const char *name = shape_name(unit->ctx, shape);
    const DType element = shape.type == TYPE_BOOL ? TYPE_I32 : shape.type;
    if (unit_lacks(unit, name))
        text_printf(&unit->types, "typedef %s %s __attribute__((vector_size(%d)));\n",
                    c_element_type(element), name, dtype_bytes(element) * shape.lanes);
    return name;
}

typedef struct {
    Unit *unit;
    const char *name;
    Shape shape;
    DType from;
} Expansion;

static DType integer_as_wide(DType type, DType narrowest) {
    const int bytes = type == TYPE_BOOL ? 4 : dtype_bytes(type);
    return narrowest + (bytes > 1) + (bytes > 2) + (bytes > 4);
}

static Shape shape_as(const Expansion *expansion, const char *as) {
    Shape shape = expansion->shape;
    if (!strcmp(as, "one")) return (Shape){shape.type, 1};
    if (!strcmp(as, "half")) return (Shape){shape.type, shape.lanes / 2};
    if (!strcmp(as, "full"))
        return (Shape){shape.type, expansion->unit->module->machine->vector_bytes / dtype_bytes(shape.type)};
    if (!strcmp(as, "pairs")) return (Shape){TYPE_BF16, 2 * shape.lanes};
    if (!strcmp(as, "from")) return (Shape){expansion->from, shape.lanes};
    if (!strcmp(as, "int")) return (Shape){integer_as_wide(shape.type, TYPE_I8), shape.lanes};
    if (!strcmp(as, "uint")) return (Shape){integer_as_wide(shape.type, TYPE_U8), shape.lanes};
    if (!dtype_named(as, &shape.type))
        fail_bug(expansion->unit->ctx, "helper %s asks for type '%s'", expansion->name, as);
    return shape;
}

/* A list with the item once for each lane, whose number replaces each '#'. */
static const char *for_each_lane(Context *ctx, int lanes, const char *item) {
    Text text = {.ctx = ctx};
    for (int lane = 0; lane < lanes; lane++) {
        text_put(&text, lane ? ", " : "");
        for (const char *at = item; *at; at++)
            if (*at == '#')
                text_printf(&text, "%d", lane);
            else
                text_append(&text, at, 1);
    }
    return text_string(&text);
}

static const char *fact(const Expansion *expansion, const char *key) {
    Unit *unit = expansion->unit;
    const DType type = expansion->shape.type;
    const int lanes = expansion->shape.lanes, bits = 8 * dtype_bytes(type);
    const bool single = type == TYPE_F32;
    if (!strcmp(key, "f")) return single ? "f" : "";
    if (!strcmp(key, "bits")) return format(unit->ctx, "%d", bits);
    if (!strcmp(key, "value_bits")) return format(unit->ctx, "%d", bits - dtype_is_signed(type));
    if (!strcmp(key, "vector_bits")) return format(unit->ctx, "%d", bits * lanes);
    if (!strcmp(key, "mm")) return bits * lanes == 128 ? "_mm" : format(unit->ctx, "_mm%d", bits * lanes);
    if (!strcmp(key, "machine_bits")) return format(unit->ctx, "%d", 8 * unit->module->machine->vector_bytes);
    if (!strcmp(key, "fraction_bits")) return single ? "23" : "52";
    if (!strcmp(key, "bias")) return single ? "127" : "1023";
    if (!strcmp(key, "ps")) return single ? "ps" : "pd";
    if (!strcmp(key, "lowest")) return constant_code(unit, type, scalar_lowest(type)).text;
    if (!strcmp(key, "highest")) return constant_code(unit, type, scalar_highest(type)).text;
    if (!strncmp(key, "each ", 5)) return for_each_lane(unit->ctx, lanes, key + 5);
    fail_bug(unit->ctx, "helper %s asks for fact '%s'", expansion->name, key);
}

/* The word between the opening character at *at and its closing one; *at moves past it. */
static const char *enclosed(Context *ctx, const char **at, const char *closing) {
    const size_t length = strcspn(*at + 1, closing);
    const char *word = intern_bytes(ctx, *at + 1, length);
    *at += length + 2;
    return word;
}

static const char *expand_type(const Expansion *expansion, const char **at) {
    Unit *unit = expansion->unit;
    if (**at == '(') return fact(expansion, enclosed(unit->ctx, at, ")"));
    if (**at == '<') return c_type(unit, shape_as(expansion, enclosed(unit->ctx, at, ">")));
    switch (*(*at)++) {
    case 'V': return c_type(unit, expansion->shape);
    case 'T': return c_type(unit, shape_as(expansion, "one"));
    case 'F': return c_type(unit, shape_as(expansion, "from"));
    default: return format(unit->ctx, "%d", expansion->shape.lanes);
    }
}

static const char *expand_call(const Expansion *expansion, const char **at) {
    Unit *unit = expansion->unit;
    const size_t length = strspn(*at, "abcdefghijklmnopqrstuvwxyz0123456789_");
    if (!length) {
        (*at)++;
        return expansion->name;
    }
    const char *name = intern_bytes(unit->ctx, *at, length);
    *at += length;
    return need_helper(unit, name,
                       **at == '<' ? shape_as(expansion, enclosed(unit->ctx, at, ">")) : expansion->shape);
}

static void expand(const Expansion *expansion, const char *pattern) {
    Text text = {.ctx = expansion->unit->ctx};
    for (const char *at = pattern; *at;) {
        const size_t plain = strcspn(at, "$@");
        text_append(&text, at, plain);
        at += plain;
        if (!*at) break;
        const char *part = *at++ == '$' ? expand_type(expansion, &at) : expand_call(expansion, &at);
        text_append(&text, part, strlen(part));
    }
    const bool out_of_line = !strncmp(pattern, OUT_OF_LINE, strlen(OUT_OF_LINE));
    text_printf(&expansion->unit->helpers, "static %s%s\n\n", out_of_line ? "" : "inline ",
                text_string(&text));
}

static const char *helper_name(Context *ctx, const char *name, Shape shape, DType from) {
    if (from == TYPE_AUTO) return format(ctx, "%s_%s", name, shape_name(ctx, shape));
    return format(ctx, "%s_to_%s", dtype_name(as_data(from)), shape_name(ctx, shape));
}

static const Helper *pattern_in(const HelperSet *set, const char *name, DType type, DType from) {
    for (const Helper *helper = set->helpers; helper->name; helper++)
        if (helper->types & TYPE_BIT(type) && (!helper->from || helper->from & TYPE_BIT(from)) &&
            !strcmp(helper->name, name))
            return helper;
    return NULL;
}

static const char *define_helper(Unit *unit, const char *name, Shape shape, DType from) {
    for (const HelperSet *const *set = unit->dialect->sets; *set; set++) {
        const bool applies = (*set)->applies(unit->module->machine, shape.type, shape.lanes);
        const Helper *helper = applies ? pattern_in(*set, name, shape.type, as_data(from)) : NULL;
        if (!helper) continue;
        const Expansion expansion = {unit, helper_name(unit->ctx, name, shape, from), shape, from};
        if ((*set)->include) unit_include(unit, (*set)->include);
        if (unit_lacks(unit, expansion.name)) expand(&expansion, helper->text);
        return expansion.name;
    }
    return NULL;
}

typedef struct {
    Shape shape;
    DType from;
    const char *helper; /* or NULL */
} Answer;
typedef VEC(Answer) Answers;

const char *find_helper(Unit *unit, const char *name, Shape shape, DType from) {
    shape.type = as_data(shape.type);
    Answers *answers = RECORD(unit->ctx, &unit->answers, name, Answers);
    EACH (answer, *answers)
        if (answer->shape.type == shape.type && answer->shape.lanes == shape.lanes && answer->from == from)
            return answer->helper;
    PUSH(unit->ctx, *answers, (Answer){shape, from, define_helper(unit, name, shape, from)});
    return LAST(*answers).helper;
}

static const char *parameters(Unit *unit, int count, Shape shape) {
    Text text = {.ctx = unit->ctx};
    for (int at = 0; at < count; at++)
        text_printf(&text, "%s%s %c", at ? ", " : "", c_type(unit, shape), 'a' + at);
    return text_string(&text);
}

const char *lane_by_lane(Unit *unit, Op op, Shape shape, DType from) {
    const char *name = helper_name(unit->ctx, op_info(op)->name, shape, from);
    if (!unit_lacks(unit, name)) return name;
    const Code lanes[] = {tight("a[lane]"), tight("b[lane]"), tight("c[lane]")};
    const Shape one = {shape.type, 1};
    const Code each =
        op == OP_CAST ? cast_code(unit, one, from, lanes[0]) : operation_code(unit, op, one, lanes);
    const char *inputs =
        parameters(unit, op_info(op)->operands, (Shape){op == OP_CAST ? from : shape.type, shape.lanes});
    const char *result = c_type(unit, shape);
    text_printf(&unit->helpers,
                "static %s%s %s(%s) {\n    %s result = {0};\n"
                "    for (int lane = 0; lane < %d; lane++) result[lane] = %s;\n    return result;\n}\n\n",
                op_info(op)->cost > 1 ? OUT_OF_LINE : "inline ", result, name, inputs, result, shape.lanes,
                each.text);
    return name;
}

/* Patterns call operations by name too, even those that are otherwise printed as operators. */
const char *need_helper(Unit *unit, const char *name, Shape shape) {
    const char *found = find_helper(unit, name, shape, TYPE_AUTO);
    if (found) return found;
    const Op op = op_named(name);
    if (op == OP_NONE) fail_bug(unit->ctx, "no helper %s for %s", name, shape_name(unit->ctx, shape));
    const char *wrapper = helper_name(unit->ctx, name, shape, TYPE_AUTO);
    const Code body = operation_code(unit, op, shape, (Code[]){tight("a"), tight("b"), tight("c")});
    if (unit_lacks(unit, wrapper))
        text_printf(&unit->helpers, "static inline %s %s(%s) { return %s; }\n\n", c_type(unit, shape),
                    wrapper, parameters(unit, op_info(op)->operands, shape), body.text);
    return wrapper;
}
