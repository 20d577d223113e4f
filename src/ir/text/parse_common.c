/* What nodes and statements have in common: lines, blocks, positions, axes, reducers and checks. */
#include <limits.h>

#include "ir/text/parser.h"

static Pos parse_stated_pos(Parser *parser) {
    const Pos start = parser->token.pos;
    int numbers[3] = {0}, count = 0;
    do numbers[count++] = (int)parse_count(parser, 0, INT_MAX, "a number in a position");
    while (count < COUNT_OF(numbers) && accept_token(parser, ":"));
    if (count == 1) fail_expecting(parser, "':'");
    const int source = count == 3 ? numbers[0] : 1;
    if (source < 1 || source > parser->sources.count)
        SYNTAX_ERROR(parser, start, "the header lists no source %d", source);
    return (Pos){parser->sources.at[source - 1], numbers[count - 2], numbers[count - 1]};
}

void parse_pos(Parser *parser, Pos *pos) {
    if (!accept_token(parser, "@")) return;
    PUSH(parser->ctx, parser->stated,
         (StatedPos){pos, accept_token(parser, "-") ? NOWHERE : parse_stated_pos(parser)});
}

static void skip_breaks(Parser *parser) {
    while (parser->token.kind == TOKEN_BREAK) advance(parser);
}

void end_line(Parser *parser) {
    if (parser->token.kind != TOKEN_BREAK && parser->token.kind != TOKEN_END && !token_is(parser->token, "}"))
        fail_expecting(parser, "the end of the line");
    skip_breaks(parser);
}

void open_block(Parser *parser) {
    if (parser->block_depth++ > MAX_BLOCK_DEPTH)
        SYNTAX_ERROR(parser, parser->token.pos, "blocks nest more than %d deep", MAX_BLOCK_DEPTH);
    expect(parser, "{");
    skip_breaks(parser);
}

bool block_continues(Parser *parser) {
    if (parser->token.kind == TOKEN_END) fail_expecting(parser, "'}'");
    if (!accept_token(parser, "}")) return true;
    parser->block_depth--;
    return false;
}

bool at_store(const Parser *parser) {
    return parser->token.kind == TOKEN_NAME && token_is(parser->next, "[");
}

bool accept_keyword(Parser *parser, const char *word) {
    return !at_store(parser) && accept_token(parser, word);
}

/* `claimed` is what the function gave when it was asked for that name. */
static const Expr *declared(Parser *parser, Token name, const Expr *claimed) {
    if (claimed->name != name.text) SYNTAX_ERROR(parser, name.pos, "the name '%.80s' is taken", name.text);
    table_put(parser->ctx, &parser->variables, name.text, claimed);
    return claimed;
}

const Expr *parse_counter(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "the name of an axis or a counter");
    return declared(parser, name, function_axis_var(parser->fn, name.text));
}

const Expr *declare_let(Parser *parser, Token name, DType type, int lanes) {
    const bool first = table_add(parser->ctx, &parser->lets, name.text);
    return declared(parser, name,
                    first ? function_fresh_var(parser->fn, name.text, type, lanes)
                          : expr_var(parser->ctx, name.text, type, lanes));
}

Axes parse_axes(Parser *parser) {
    Axes axes = {0};
    expect(parser, "(");
    while (list_continues(parser, axes.count, MAX_LIST_ITEMS, ")")) {
        const Expr *var = parse_counter(parser);
        expect(parser, "<");
        PUSH(parser->ctx, axes, (Axis){var, parse_expr(parser)});
    }
    return axes;
}

Op parse_reducer(Parser *parser) {
    const Op reducer = parser->token.kind == TOKEN_NAME ? op_named(parser->token.text) : OP_NONE;
    if (!op_is_reducer(reducer)) fail_expecting(parser, "add, mul, min or max");
    advance(parser);
    return reducer;
}

Op parse_assignment(Parser *parser) {
    if (accept_token(parser, "+=")) return OP_ADD;
    if (accept_token(parser, "*=")) return OP_MUL;
    const Op reducer = accept_token(parser, "min") ? OP_MIN : accept_token(parser, "max") ? OP_MAX : OP_NONE;
    if (!accept_token(parser, "=")) fail_expecting(parser, "'=', '+=', '*=', 'min=' or 'max='");
    return reducer;
}

Check parse_check(Parser *parser) {
    Check check = {.condition = parse_expr(parser)};
    expect(parser, ",");
    check.detail = parse_expr(parser);
    expect(parser, ",");
    check.message = expect_kind(parser, TOKEN_STRING, "a message in quotes").text;
    return check;
}

int parse_word(Parser *parser, const char *const *words, int count, const char *what) {
    for (int at = 0; at < count; at++)
        if (accept_token(parser, words[at])) return at;
    fail_expecting(parser, what);
}

Tensor *parse_tensor(Parser *parser, Role role) {
    const Token name = expect_kind(parser, TOKEN_NAME, "a tensor's name");
    expect(parser, ":");
    const DType type = parse_type(parser, NULL);
    const Expr *shape[MAX_RANK];
    const int rank = parse_bracketed(parser, shape);
    Tensor *tensor = tensor_new(parser->fn, name.text, role, type, shape, rank, name.pos);
    if (tensor->name != name.text) SYNTAX_ERROR(parser, name.pos, "the name '%.80s' is taken", name.text);
    table_put(parser->ctx, &parser->tensors, name.text, tensor);
    for (Scope scope = SCOPE_GLOBAL; scope <= SCOPE_LOCAL && tensor->scope == SCOPE_GLOBAL; scope++)
        if (accept_token(parser, scope_word(scope))) tensor->scope = scope;
    if (accept_token(parser, "in"))
        tensor->storage = (Storage)parse_word(parser, storage_words, STORAGE_COUNT, "a kind of memory");
    tensor->replicated = accept_token(parser, "replicated");
    tensor->saved = accept_token(parser, "saved");
    return tensor;
}
