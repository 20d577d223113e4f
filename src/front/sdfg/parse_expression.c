/* Expressions. SymPy's functions that stand for operators become those operators. */
#include <math.h>

#include "base/text.h"
#include "front/sdfg/tokens.h"

enum { LEVEL_OR, LEVEL_AND, LEVEL_NOT, LEVEL_COMPARE, LEVEL_UNARY = 10 };

static const struct {
    const char *sign;
    AstKind kind;
    int level;
} operators[] = {{"+", AST_ADD, 8},           {"-", AST_SUBTRACT, 8},      {"*", AST_MULTIPLY, 9},
                 {"/", AST_DIVIDE, 9},        {"//", AST_FLOOR_DIVIDE, 9}, {"%", AST_REMAINDER, 9},
                 {"<<", AST_SHIFT_LEFT, 7},   {">>", AST_SHIFT_RIGHT, 7},  {"&", AST_BIT_AND, 6},
                 {"^", AST_BIT_XOR, 5},       {"|", AST_BIT_OR, 4},        {"==", AST_EQUAL, 3},
                 {"!=", AST_UNEQUAL, 3},      {"<", AST_LESS, 3},          {"<=", AST_AT_MOST, 3},
                 {">", AST_GREATER, 3},       {">=", AST_AT_LEAST, 3},     {"is", AST_EQUAL, 3},
                 {"and", AST_AND, LEVEL_AND}, {"or", AST_OR, LEVEL_OR},    {"**", AST_POWER, 11}};

static const struct {
    const char *name;
    AstKind kind;
    int operands; /* 0 for two or more */
} spelled_out[] = {{"And", AST_AND, 0},
                   {"AND", AST_AND, 0},
                   {"Or", AST_OR, 0},
                   {"OR", AST_OR, 0},
                   {"Not", AST_NOT, 1},
                   {"IfExpr", AST_CHOICE, 3},
                   {"ITE", AST_CHOICE, 3},
                   {"Eq", AST_EQUAL, 2},
                   {"Is", AST_EQUAL, 2},
                   {"Ne", AST_UNEQUAL, 2},
                   {"NotEq", AST_UNEQUAL, 2},
                   {"IsNot", AST_UNEQUAL, 2},
                   {"Lt", AST_LESS, 2},
                   {"Le", AST_AT_MOST, 2},
                   {"LtE", AST_AT_MOST, 2},
                   {"Gt", AST_GREATER, 2},
                   {"Ge", AST_AT_LEAST, 2},
                   {"GtE", AST_AT_LEAST, 2},
                   {"CMod", AST_REMAINDER, 2},
                   {"FtnMod", AST_REMAINDER, 2},
                   {"cpp_mod", AST_REMAINDER, 2},
                   {"int_floor", AST_FLOOR_DIVIDE, 2},
                   {"bitwise_and", AST_BIT_AND, 2},
                   {"BitwiseAnd", AST_BIT_AND, 2},
                   {"bitwise_or", AST_BIT_OR, 2},
                   {"BitwiseOr", AST_BIT_OR, 2},
                   {"bitwise_xor", AST_BIT_XOR, 2},
                   {"BitwiseXor", AST_BIT_XOR, 2},
                   {"bitwise_invert", AST_INVERT, 1},
                   {"BitwiseNot", AST_INVERT, 1},
                   {"left_shift", AST_SHIFT_LEFT, 2},
                   {"LeftShift", AST_SHIFT_LEFT, 2},
                   {"right_shift", AST_SHIFT_RIGHT, 2},
                   {"RightShift", AST_SHIFT_RIGHT, 2}};

void py_expect(PyParser *parser, const char *word) {
    if (!py_takes(parser, word))
        py_reject(parser, parser->next->text, format(parser->ctx, "expected `%s`", word));
}

void py_descend(PyParser *parser) {
    if (++parser->nesting > MAX_AST_NESTING)
        py_reject(parser, parser->next->text,
                  format(parser->ctx, "this nests more than %d deep", MAX_AST_NESTING));
}

const char *py_name(PyParser *parser) {
    const PyToken *token = parser->next;
    if (token->kind != PY_NAME) py_reject(parser, token->text, "expected a name");
    parser->next++;
    const int dollar = *token->text == '$';
    return intern_bytes(parser->ctx, token->text + dollar, (size_t)(token->length - dollar));
}

Ast *py_node(PyParser *parser, AstKind kind, const Ast *const *args, int count) {
    Ast *ast = NEW(parser->ctx, Ast);
    *ast = (Ast){
        .kind = kind, .type = TYPE_I32, .args = {NEW_ARRAY(parser->ctx, const Ast *, count), count, count}};
    for (int at = 0; at < count; at++) {
        ast->args.at[at] = args[at];
        if (ast->size <= MAX_AST_SIZE) ast->size += args[at]->size + 1;
        if (args[at]->depth >= ast->depth) ast->depth = args[at]->depth + 1;
    }
    if (ast->size > MAX_AST_SIZE) py_reject(parser, parser->next->text, "this code is too long");
    if (ast->depth > MAX_AST_DEPTH)
        py_reject(parser, parser->next->text,
                  format(parser->ctx, "this is more than %d operations deep", MAX_AST_DEPTH));
    return ast;
}

static const Ast *named_node(PyParser *parser, AstKind kind, const char *name, Asts args, DType type) {
    Ast *ast = py_node(parser, kind, args.at, args.count);
    ast->name = name;
    ast->type = type;
    return ast;
}

static const char *without_module(const char *name) {
    static const char *const modules[] = {"dace.", "math.", "cmath.", "numpy.", "np.", "builtins."};
    for (int at = 0; at < COUNT_OF(modules); at++)
        if (!strncmp(name, modules[at], strlen(modules[at]))) name += strlen(modules[at]);
    return name;
}

/* After the opening bracket. Of the keywords, which only symbols have, `dtype` alone matters. */
static Asts arguments(PyParser *parser, const char *close, DType *type) {
    Asts args = {0};
    while (!py_sees(parser, close)) {
        const Ast *arg = py_expression(parser);
        if (type && arg->kind == AST_NAME && py_takes(parser, "=")) {
            const Ast *value = py_expression(parser);
            if (!strcmp(arg->name, "dtype") && value->name)
                dace_type_named(without_module(value->name), type);
        } else {
            PUSH(parser->ctx, args, arg);
        }
        if (py_sees(parser, ":")) py_reject(parser, parser->next->text, "slices are not supported here");
        if (!py_takes(parser, ",")) break;
    }
    py_expect(parser, close);
    return args;
}

static const Ast *operator_call(PyParser *parser, const char *name, Asts args) {
    if (name[0] == '_' && name[1] == '_') name += 2;
    for (int at = 0; at < COUNT_OF(spelled_out); at++) {
        if (strcmp(spelled_out[at].name, name) != 0) continue;
        if (spelled_out[at].operands == args.count)
            return py_node(parser, spelled_out[at].kind, args.at, args.count);
        if (spelled_out[at].operands || args.count < 2) return NULL;
        const Ast *all = args.at[0];
        for (int next = 1; next < args.count; next++)
            all = PY_NODE(parser, spelled_out[at].kind, all, args.at[next]);
        return all;
    }
    return NULL;
}

static const Ast *call(PyParser *parser, const char *whole_name) {
    const char *name = without_module(whole_name), *start = parser->next->text;
    DType type = TYPE_I32;
    const bool is_symbol = !strcmp(name, "symbol");
    if (!strcmp(name, "print") || !strcmp(name, "printf"))
        py_reject(parser, start, "only C++ tasklets can print");
    const Asts args = arguments(parser, ")", is_symbol ? &type : NULL);
    if (args.count && args.at[0]->kind == AST_NAME) {
        if (!strcmp(name, "decltype") && py_takes(parser, "(")) {
            const Ast *operand = py_expression(parser);
            py_expect(parser, ")");
            return named_node(parser, AST_CAST, args.at[0]->name, (Asts){&operand, 1, 1}, type);
        }
        if (is_symbol) return named_node(parser, AST_NAME, args.at[0]->name, (Asts){0}, type);
        if (!strcmp(name, "Subscript"))
            return named_node(parser, AST_SUBSCRIPT, args.at[0]->name, (Asts){args.at + 1, args.count - 1, 0},
                              type);
    }
    if (args.count && !strcmp(name, "SymExpr")) return args.at[0]; /* the other is only a bound */
    if (args.count == 1 && dace_type_named(name, &type))
        return named_node(parser, AST_CAST, NULL, args, type);
    if (!strncmp(name, "complex", strlen("complex")))
        py_reject(parser, start, "complex numbers are not supported");
    const Ast *operation = operator_call(parser, name, args);
    return operation ? operation : named_node(parser, AST_CALL, intern(parser->ctx, name), args, type);
}

static const Ast *module_constant(Context *ctx, const char *name) {
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI}, {"e", M_E}, {"tau", 2 * M_PI}, {"inf", INFINITY}, {"nan", NAN}};
    for (int at = 0; at < COUNT_OF(constants); at++)
        if (!strcmp(constants[at].name, name))
            return ast_number(ctx, TYPE_F64, (Scalar){.real = constants[at].value});
    return NULL;
}

static const Ast *named(PyParser *parser) {
    if (py_takes(parser, "None")) return py_node(parser, AST_NONE, NULL, 0);
    if (py_takes(parser, "True")) return ast_number(parser->ctx, TYPE_BOOL, (Scalar){.integer = 1});
    if (py_takes(parser, "False")) return ast_number(parser->ctx, TYPE_BOOL, (Scalar){.integer = 0});
    const char *name = py_name(parser);
    if (py_takes(parser, "(")) return call(parser, name);
    if (py_takes(parser, "[")) {
        Asts subscripts = arguments(parser, "]", NULL);
        if (subscripts.count == 1 && subscripts.at[0]->kind == AST_TUPLE) subscripts = subscripts.at[0]->args;
        return named_node(parser, AST_SUBSCRIPT, name, subscripts, TYPE_I32);
    }
    const bool has_module = strchr(name, '.') && without_module(name) != name;
    const Ast *constant = has_module ? module_constant(parser->ctx, without_module(name)) : NULL;
    return constant ? constant : named_node(parser, AST_NAME, name, (Asts){0}, TYPE_I32);
}

static const Ast *atom(PyParser *parser) {
    const PyToken *token = parser->next;
    if (token->kind == PY_NUMBER) return parser->next++->number;
    if (token->kind == PY_NAME) return named(parser);
    if (token->kind == PY_STRING) py_reject(parser, token->text, "strings are not supported");
    if (!py_takes(parser, "(")) py_reject(parser, token->text, "expected a value");
    const Ast *inner = py_expressions(parser);
    py_expect(parser, ")");
    return inner;
}

/* DaCe folds the sign into a literal before it chooses the literal's type. */
static const Ast *negated(PyParser *parser, const Ast *operand) {
    if (operand->kind != AST_NUMBER || operand->type == TYPE_BOOL)
        return PY_NODE(parser, AST_NEGATE, operand);
    if (dtype_is_float(operand->type))
        return ast_number(parser->ctx, operand->type, (Scalar){.real = -operand->value.real});
    return ast_integer(parser->ctx, (int64_t)(0 - (uint64_t)operand->value.integer));
}

static const Ast *binary(PyParser *parser, int level);

static const Ast *unary(PyParser *parser, int level) {
    if (level <= LEVEL_NOT && py_takes(parser, "not")) {
        const Ast *operand = binary(parser, LEVEL_NOT);
        return PY_NODE(parser, AST_NOT, operand);
    }
    if (py_takes(parser, "-")) return negated(parser, binary(parser, LEVEL_UNARY));
    if (py_takes(parser, "+")) return binary(parser, LEVEL_UNARY);
    if (!py_takes(parser, "~")) return atom(parser);
    const Ast *operand = binary(parser, LEVEL_UNARY);
    return PY_NODE(parser, AST_INVERT, operand);
}

static int operator_ahead(const PyParser *parser) {
    for (int at = 0; at < COUNT_OF(operators); at++)
        if (py_sees(parser, operators[at].sign)) return at;
    return -1;
}

static const Ast *binary(PyParser *parser, int level) {
    py_descend(parser);
    const Ast *left = unary(parser, level), *compared = NULL;
    for (int at = operator_ahead(parser); at >= 0 && operators[at].level >= level;
         at = operator_ahead(parser)) {
        const bool is_identity = py_sees(parser, "is");
        parser->next++;
        const AstKind kind = is_identity && py_takes(parser, "not") ? AST_UNEQUAL : operators[at].kind;
        const Ast *right = binary(parser, kind == AST_POWER ? LEVEL_UNARY : operators[at].level + 1);
        const bool compares = operators[at].level == LEVEL_COMPARE, chains = compares && compared;
        const Ast *result = PY_NODE(parser, kind, chains ? compared : left, right);
        left = chains ? PY_NODE(parser, AST_AND, left, result) : result;
        compared = compares ? right : NULL;
    }
    parser->nesting--;
    return left;
}

static const Ast *lambda(PyParser *parser) {
    Asts parts = {0};
    do {
        PUSH(parser->ctx, parts, named_node(parser, AST_NAME, py_name(parser), (Asts){0}, TYPE_I32));
    } while (py_takes(parser, ","));
    py_expect(parser, ":");
    py_descend(parser);
    PUSH(parser->ctx, parts, py_expression(parser));
    parser->nesting--;
    return py_node(parser, AST_LAMBDA, parts.at, parts.count);
}

const Ast *py_expression(PyParser *parser) {
    if (py_takes(parser, "lambda")) return lambda(parser);
    const Ast *value = binary(parser, LEVEL_OR);
    if (!py_takes(parser, "if")) return value;
    const Ast *condition = binary(parser, LEVEL_OR);
    py_expect(parser, "else");
    py_descend(parser);
    const Ast *otherwise = py_expression(parser);
    parser->nesting--;
    return PY_NODE(parser, AST_CHOICE, condition, value, otherwise);
}

const Ast *py_expressions(PyParser *parser) {
    const Ast *first = py_expression(parser);
    if (!py_sees(parser, ",")) return first;
    Asts items = {0};
    PUSH(parser->ctx, items, first);
    while (py_takes(parser, ",") && !py_sees(parser, ")")) PUSH(parser->ctx, items, py_expression(parser));
    return py_node(parser, AST_TUPLE, items.at, items.count);
}

bool py_takes_augmenting(PyParser *parser, AstKind *kind) {
    for (int at = 0; parser->next->kind == PY_SIGN && at < COUNT_OF(operators); at++) {
        const size_t length = strlen(operators[at].sign);
        if (operators[at].level <= LEVEL_COMPARE || (size_t)parser->next->length != length + 1 ||
            strncmp(parser->next->text, operators[at].sign, length) != 0 || parser->next->text[length] != '=')
            continue;
        parser->next++;
        *kind = operators[at].kind;
        return true;
    }
    return false;
}

const Ast *ast_parse_expression(Context *ctx, Pos pos, const char *text) {
    PyParser parser = py_scan(ctx, pos, text);
    const Ast *ast = py_expression(&parser);
    parser.next += parser.next->kind == PY_NEWLINE;
    if (parser.next->kind != PY_END)
        py_reject(&parser, parser.next->text, "expected the end of the expression");
    return ast;
}
