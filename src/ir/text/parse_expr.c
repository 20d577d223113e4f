/* Parsing constants, types and expressions. The constructors of expr.h type and fold what is read. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/text/parser.h"

static bool all_digits(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

static bool read_digits(const char *text, uint64_t *value) {
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return all_digits(text) && errno != ERANGE;
}

static bool read_integer(const char *text, bool negative, DType type, Scalar *value) {
    const uint64_t most =
        negative ? -(uint64_t)scalar_lowest(type).integer : (uint64_t)scalar_highest(type).integer;
    uint64_t size = 0;
    if (!read_digits(text, &size) || size > most) return false;
    value->integer = (int64_t)(negative ? -size : size);
    return true;
}

static bool read_real(Context *ctx, const char *text, bool negative, DType type, Scalar *value) {
    const bool infinite = !strcmp(text, ".inf");
    const char *end = "";
    const double size = infinite ? INFINITY : !strcmp(text, ".nan") ? NAN : parse_real(ctx, text, &end);
    *value = scalar_convert((Scalar){.real = negative ? -size : size}, TYPE_F64, type);
    return !*end && (infinite || !isinf(value->real));
}

static const Expr *parse_constant(Parser *parser, bool negative) {
    Context *ctx = parser->ctx;
    const Token token = advance(parser);
    if (!negative && (token_is(token, ".true") || token_is(token, ".false")))
        return expr_number(ctx, TYPE_BOOL, token_is(token, ".true"));
    const size_t length = strcspn(token.text, "_");
    const char *digits = intern_bytes(ctx, token.text, length);
    DType type = all_digits(digits) ? TYPE_INDEX : TYPE_F32;
    if (token.text[length] &&
        (!dtype_named(token.text + length + 1, &type) || type == TYPE_BOOL || type == TYPE_AUTO))
        SYNTAX_ERROR(parser, token.pos, "the suffix of '%.80s' is not a type of numbers", token.text);
    Scalar value = {0};
    if (dtype_is_float(type) ? !read_real(ctx, digits, negative, type, &value)
                             : !read_integer(digits, negative, type, &value))
        SYNTAX_ERROR(parser, token.pos, "'%s%.80s' is not a value of type %s", negative ? "-" : "", digits,
                     dtype_name(type));
    return expr_const(ctx, type, value);
}

int64_t parse_count(Parser *parser, int64_t least, int64_t most, const char *what) {
    const Token token = expect_kind(parser, TOKEN_CONSTANT, what);
    uint64_t count = 0;
    if (!read_digits(token.text, &count) || count < (uint64_t)least || count > (uint64_t)most)
        SYNTAX_ERROR(parser, token.pos, "%s must be from %" PRId64 " to %" PRId64 ", not %.80s", what, least,
                     most, token.text);
    return (int64_t)count;
}

DType parse_type(Parser *parser, int *lanes) {
    const Token token = expect_kind(parser, TOKEN_NAME, "a type");
    const char *name = token.text, *cross = strrchr(name, 'x');
    uint64_t count = 1;
    if (lanes && cross && all_digits(cross + 1)) {
        if (!read_digits(cross + 1, &count) || count < 1 || count > MAX_LANES)
            SYNTAX_ERROR(parser, token.pos, "a vector has from 1 to %d lanes", MAX_LANES);
        name = intern_bytes(parser->ctx, name, (size_t)(cross - name));
    }
    DType type = TYPE_AUTO;
    if (!dtype_named(name, &type)) SYNTAX_ERROR(parser, token.pos, "unknown type '%.80s'", token.text);
    if (lanes) *lanes = (int)count;
    return type;
}

Tensor *parse_tensor_name(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "a tensor's name");
    Tensor *tensor = table_get(&parser->tensors, name.text);
    if (!tensor) SYNTAX_ERROR(parser, name.pos, "unknown tensor '%.80s'", name.text);
    return tensor;
}

const Expr *parse_variable(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "a variable");
    const Expr *var = table_get(&parser->variables, name.text);
    if (var) return var;
    if (table_get(&parser->tensors, name.text))
        SYNTAX_ERROR(parser, name.pos, "tensor '%.80s' needs subscripts in brackets", name.text);
    SYNTAX_ERROR(parser, name.pos, "unknown variable '%.80s'", name.text);
}

static int parse_list(Parser *parser, const Expr **items, int most, const char *close) {
    int count = 0;
    for (; list_continues(parser, count, most, close); count++) items[count] = parse_expr(parser);
    return count;
}

int parse_bracketed(Parser *parser, const Expr *items[MAX_RANK]) {
    expect(parser, "[");
    return parse_list(parser, items, MAX_RANK, "]");
}

/* The parts of a new expression were measured before it, so this does not recurse far. */
static int depth_of(Parser *parser, const Expr *expr) {
    if (!expr->count) return 0;
    int *depth = RECORD(parser->ctx, &parser->depths, expr, int);
    if (*depth) return *depth;
    for (int at = 0; at < expr->count; at++) {
        const int through = depth_of(parser, expr->args[at]) + 1;
        if (through > *depth) *depth = through;
    }
    return *depth;
}

static int index_terms(const Expr *expr) {
    int terms = 1;
    for (; expr->type == TYPE_INDEX && (expr->op == OP_ADD || expr->op == OP_SUB || expr->op == OP_MUL);
         terms++)
        expr = expr->args[0];
    return terms;
}

static _Noreturn void fail_too_deep(Parser *parser, Pos pos) {
    SYNTAX_ERROR(parser, pos, "this expression is more than %d operations deep", MAX_EXPR_DEPTH);
}

static const Expr *within_limits(Parser *parser, Pos pos, const Expr *expr) {
    if (depth_of(parser, expr) > MAX_EXPR_DEPTH) fail_too_deep(parser, pos);
    if (expr->size > MAX_EXPR_SIZE)
        SYNTAX_ERROR(parser, pos, "this expression has more than %d operations", MAX_EXPR_SIZE);
    if (index_terms(expr) > MAX_INDEX_TERMS)
        SYNTAX_ERROR(parser, pos, "this index has more than %d terms", MAX_INDEX_TERMS);
    return expr;
}

static const Expr *build(Parser *parser, Token token, Op op, const Expr *const *args) {
    const char *needs = expr_misuse(op, args);
    if (needs) SYNTAX_ERROR(parser, token.pos, "'%s' needs %s", token.text, needs);
    return within_limits(parser, token.pos, expr_op(parser->ctx, op, args));
}

const Expr *parse_place(Parser *parser) {
    const Pos pos = parser->token.pos;
    Tensor *tensor = parse_tensor_name(parser);
    const Expr *subscripts[MAX_RANK];
    const int count = parse_bracketed(parser, subscripts);
    return within_limits(parser, pos, expr_load(parser->ctx, tensor, subscripts, count));
}

static const Expr *parse_call(Parser *parser) {
    const Token name = advance(parser);
    const Op op = op_named(name.text);
    DType type = TYPE_AUTO;
    const bool cast = dtype_named(name.text, &type) && type != TYPE_AUTO;
    const int operands = cast ? 1 : op_info(op)->operands;
    expect(parser, "(");
    if (op == OP_LANE) {
        const int lanes = (int)parse_count(parser, 1, MAX_LANES, "the number of lanes");
        expect(parser, ")");
        return expr_lane(parser->ctx, lanes);
    }
    if (!operands || op == OP_CAST) SYNTAX_ERROR(parser, name.pos, "unknown operation '%.80s'", name.text);
    const Expr *args[3] = {NULL};
    const int count = parse_list(parser, args, COUNT_OF(args), ")");
    if (count != operands)
        SYNTAX_ERROR(parser, name.pos, "'%s' takes %d operand%s, not %d", name.text, operands,
                     operands == 1 ? "" : "s", count);
    if (cast) return within_limits(parser, name.pos, expr_cast(parser->ctx, type, args[0]));
    return build(parser, name, op, args);
}

static const Operator *operator_at(const Parser *parser, bool prefix) {
    return parser->token.kind == TOKEN_SYMBOL ? operator_named(parser->token.text, prefix) : NULL;
}

static const Expr *parse_binding(Parser *parser, Binding at_least);

static const Expr *parse_operand(Parser *parser) {
    const Operator *prefix = operator_at(parser, true);
    if (prefix) {
        const Token token = advance(parser);
        if (prefix->op == OP_NEG && parser->token.kind == TOKEN_CONSTANT) return parse_constant(parser, true);
        return build(parser, token, prefix->op, (const Expr *[]){parse_binding(parser, BINDS_PREFIX)});
    }
    if (accept_token(parser, "(")) {
        const Expr *inner = parse_expr(parser);
        expect(parser, ")");
        return inner;
    }
    if (parser->token.kind == TOKEN_CONSTANT) return parse_constant(parser, false);
    if (parser->token.kind != TOKEN_NAME) fail_expecting(parser, "an expression");
    if (token_is(parser->next, "(")) return parse_call(parser);
    return token_is(parser->next, "[") ? parse_place(parser) : parse_variable(parser);
}

static const Expr *parse_binding(Parser *parser, Binding at_least) {
    if (parser->expr_depth++ > MAX_EXPR_DEPTH) fail_too_deep(parser, parser->token.pos);
    const Expr *left = parse_operand(parser);
    parser->expr_depth--;
    bool compared = false;
    for (const Operator *form; (form = operator_at(parser, false)) && form->binding >= at_least;) {
        const Token token = advance(parser);
        if (compared && form->binding == BINDS_COMPARE)
            SYNTAX_ERROR(parser, token.pos, "comparisons do not chain");
        compared = form->binding == BINDS_COMPARE;
        const Expr *right = parse_binding(parser, form->binding + 1);
        left = build(parser, token, form->op,
                     (const Expr *[]){form->swapped ? right : left, form->swapped ? left : right});
    }
    return left;
}

const Expr *parse_expr(Parser *parser) {
    return parse_binding(parser, BINDS_OR);
}
