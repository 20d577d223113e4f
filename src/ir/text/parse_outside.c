/* Parsing what concerns code from outside: calls of a BLAS, foreign statements, and the interface. */
#include <limits.h>

#include "ir/text/parser.h"

/* `[a, b, ...]`, with exactly as many items as there are slots. */
static void parse_slots(Parser *parser, const Expr **const *slots, int count) {
    expect(parser, "[");
    for (int at = 0; at < count; at++) {
        if (at) expect(parser, ",");
        *slots[at] = parse_expr(parser);
    }
    expect(parser, "]");
}

static Pointer parse_address(Parser *parser) {
    Pointer address = {.tensor = parse_tensor_name(parser)};
    parse_slots(parser, (const Expr **[]){&address.offset}, 1);
    return address;
}

static Matrix parse_matrix(Parser *parser) {
    Matrix matrix = {.first = parse_address(parser)};
    expect(parser, "strides");
    parse_slots(parser, (const Expr **[]){&matrix.row_stride, &matrix.column_stride}, 2);
    return matrix;
}

void parse_gemm(Parser *parser, Stmt *stmt) {
    Gemm *gemm = stmt->gemm = NEW(parser->ctx, Gemm);
    gemm->c = parse_matrix(parser);
    expect(parser, "=");
    gemm->a = parse_matrix(parser);
    expect(parser, ",");
    gemm->b = parse_matrix(parser);
    expect(parser, "extents");
    parse_slots(parser, (const Expr **[]){&gemm->rows, &gemm->columns, &gemm->depth}, 3);
    expect(parser, "factors");
    parse_slots(parser, (const Expr **[]){&gemm->alpha, &gemm->beta}, 2);
}

static ForeignName parse_foreign_name(Parser *parser) {
    ForeignName name = {.kind = (BindKind)parse_word(parser, bind_words, BIND_COUNT,
                                                     "value, element, read_pointer or pointer")};
    name.name = expect_kind(parser, TOKEN_NAME, "a name for the foreign code").text;
    expect(parser, "=");
    if (name.kind == BIND_VALUE)
        name.value = parse_expr(parser);
    else
        name.address = parse_address(parser);
    return name;
}

void parse_foreign(Parser *parser, Stmt *stmt) {
    expect(parser, "(");
    while (list_continues(parser, stmt->foreign.names.count, MAX_LIST_ITEMS, ")")) {
        const ForeignName name = parse_foreign_name(parser);
        PUSH(parser->ctx, stmt->foreign.names, name);
    }
    stmt->foreign.code = expect_kind(parser, TOKEN_STRING, "code in quotes").text;
}

static Exprs parse_extents(Parser *parser) {
    const Expr **items = NEW_ARRAY(parser->ctx, const Expr *, MAX_RANK);
    return (Exprs){items, parse_bracketed(parser, items), MAX_RANK};
}

static InterfaceItem parse_parameter(Parser *parser) {
    InterfaceItem parameter = {
        .passing = (Passing)parse_word(parser, passing_words, PASSED_COUNT, "a kind of parameter")};
    parameter.name = expect_kind(parser, TOKEN_NAME, "the parameter's name").text;
    expect(parser, ":");
    parameter.type = parse_type(parser, NULL);
    if (token_is(parser->token, "[")) {
        parameter.shape = parse_extents(parser);
        expect(parser, "strides");
        parameter.strides = parse_extents(parser);
    }
    if (accept_token(parser, "position"))
        parameter.position = (int)parse_count(parser, 1, INT_MAX, "a position");
    parameter.unused = accept_token(parser, "unused");
    if (accept_token(parser, "=")) parameter.pinned = parse_expr(parser);
    return parameter;
}

const Interface *parse_interface(Parser *parser) {
    Interface *interface = NEW(parser->ctx, Interface);
    for (open_block(parser); block_continues(parser); end_line(parser)) {
        if (accept_token(parser, "foreign")) {
            const int part = parse_word(parser, foreign_words, FOREIGN_COUNT, "global, state, init or exit");
            interface->foreign[part] = expect_kind(parser, TOKEN_STRING, "code in quotes").text;
        } else {
            const InterfaceItem parameter = parse_parameter(parser);
            PUSH(parser->ctx, interface->parameters, parameter);
        }
    }
    end_line(parser);
    return interface;
}
