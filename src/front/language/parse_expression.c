/* The parser's cursor, and expressions by precedence climbing. */
#include <string.h>

#include "base/text.h"
#include "front/language/parser.h"

bool parser_accept(Parser *parser, TokenKind kind) {
    if (parser->token->kind != kind) return false;
    parser->token++;
    return true;
}

void parser_reject(const Parser *parser, const char *wanted) {
    const Token *token = parser->token;
    const char *found = token->kind == TOKEN_END       ? "the end of the file"
                        : token->kind == TOKEN_NEWLINE ? "the end of the line"
                        : token->kind == TOKEN_STRING  ? "a string"
                        : token->kind <= TOKEN_NOT     ? format(parser->ctx, "the keyword '%s'", token->text)
                                                       : format(parser->ctx, "'%s'", token->text);
    fail(parser->ctx, STATUS_INPUT, token->pos, "expected %s, but found %s", wanted, found);
}

const Token *parser_expect(Parser *parser, TokenKind fixed) {
    if (parser->token->kind != fixed)
        parser_reject(parser, format(parser->ctx, "'%s'", token_spelling(fixed)));
    return parser->token++;
}

const Token *parser_expect_name(Parser *parser, const char *wanted) {
    if (parser->token->kind != TOKEN_NAME) parser_reject(parser, wanted);
    return parser->token++;
}

bool parser_next_item(Parser *parser, TokenKind closing, int items_so_far) {
    if (items_so_far && parser->token->kind != closing && !parser_accept(parser, TOKEN_COMMA))
        parser_reject(parser, format(parser->ctx, "',' or '%s'", token_spelling(closing)));
    return !parser_accept(parser, closing);
}

void parser_nest(Parser *parser) {
    if (++parser->nesting > MAX_NESTING)
        fail(parser->ctx, STATUS_INPUT, parser->token->pos, "this is nested more than %d deep", MAX_NESTING);
}

bool parser_sees_word(const Parser *parser, const char *word) {
    return parser->token->kind == TOKEN_NAME && !strcmp(parser->token->text, word);
}

Ast *ast_at(Parser *parser, AstKind kind, const Token *token) {
    Ast *ast = NEW(parser->ctx, Ast);
    *ast = (Ast){.kind = kind, .token = token->kind, .pos = token->pos, .name = token->text};
    return ast;
}

Ast *with_part(Parser *parser, Ast *ast, Ast *part) {
    PUSH(parser->ctx, ast->parts, part);
    return ast;
}

static Ast *range_from_zero(Parser *parser, const char *name, Pos pos, Ast *end) {
    Ast *zero = ast_at(parser, AST_NUMBER, &(Token){.pos = pos});
    zero->number = (Number){.type = TYPE_INDEX};
    Ast *range = ast_at(parser, AST_RANGE, &(Token){.pos = pos, .text = name});
    return with_part(parser, with_part(parser, range, zero), end);
}

static bool name_then(const Parser *parser, TokenKind second) {
    return parser->token[0].kind == TOKEN_NAME && parser->token[1].kind == second;
}

static Ast *parse_range_or_expression(Parser *parser) {
    if (!name_then(parser, TOKEN_IN)) return parse_expression(parser);
    Ast *range = ast_at(parser, AST_RANGE, parser->token);
    parser->token += 2;
    with_part(parser, range, parse_expression(parser));
    parser_expect(parser, TOKEN_DOTS);
    return with_part(parser, range, parse_expression(parser));
}

Ast *parse_loop_range(Parser *parser) {
    const Pos pos = parser->token->pos;
    Ast *count = parse_range_or_expression(parser);
    return count->kind == AST_RANGE ? count : range_from_zero(parser, NULL, pos, count);
}

/* Where indices are introduced, `i < n` is a range, even as a term of a sum. */
static Ast *with_ranges(Parser *parser, Ast *ast) {
    if (ast->kind != AST_CHAIN && ast->kind != AST_STEP && ast->kind != AST_UNARY) return ast;
    const Ast *first = ast->parts.at[0];
    if (ast->kind == AST_CHAIN && first->kind == AST_NAME && ast->parts.at[1]->token == TOKEN_LESS)
        return range_from_zero(parser, first->name, first->pos, ast->parts.at[1]->parts.at[0]);
    EACH (part, ast->parts) *part = with_ranges(parser, *part);
    return ast;
}

static Ast *parse_subscripts(Parser *parser, Ast *tensor) {
    Ast *ast = ast_at(parser, AST_SUBSCRIPT, &(Token){.pos = tensor->pos, .text = "[]"});
    with_part(parser, ast, tensor);
    while (parser_next_item(parser, TOKEN_CLOSE_BRACKET, ast->parts.count - 1))
        with_part(parser, ast, parse_range_or_expression(parser));
    return ast;
}

Ast *parse_target(Parser *parser) {
    Ast *target = ast_at(parser, AST_NAME, parser_expect_name(parser, "a statement"));
    if (!parser_accept(parser, TOKEN_OPEN_BRACKET)) return target;
    target = parse_subscripts(parser, target);
    EACH (part, target->parts) *part = with_ranges(parser, *part);
    return target;
}

static Ast *parse_argument(Parser *parser) {
    if (!name_then(parser, TOKEN_ASSIGN)) return parse_expression(parser);
    Ast *named = ast_at(parser, AST_NAMED, parser->token);
    parser->token += 2;
    return with_part(parser, named, parse_expression(parser));
}

static Ast *parse_call(Parser *parser) {
    Ast *call = ast_at(parser, AST_CALL, parser->token++);
    if (parser_accept(parser, TOKEN_DOT)) {
        call->qualifier = call->name;
        call->name = parser_expect_name(parser, "the name of a function")->text;
        const TokenKind next = parser->token->kind; /* an argument may name an imported algorithm */
        if (!parser->in_routine && (next == TOKEN_COMMA || next == TOKEN_CLOSE_PAREN)) return call;
    }
    parser_expect(parser, TOKEN_OPEN_PAREN);
    while (parser_next_item(parser, TOKEN_CLOSE_PAREN, call->parts.count))
        with_part(parser, call, parse_argument(parser));
    return call;
}

/* `sum[i]` reads as a subscripted name until the parenthesis after it shows otherwise. */
static Ast *parse_reduction(Parser *parser, const Ast *head) {
    Ast *reduction = ast_at(parser, AST_REDUCE, &(Token){.pos = head->pos, .text = target_name(head)});
    for (int at = 1; at < head->parts.count; at++) {
        Ast *index = with_ranges(parser, head->parts.at[at]);
        if (index->kind != AST_NAME && index->kind != AST_RANGE)
            fail(parser->ctx, STATUS_INPUT, index->pos, "expected an index: 'i', 'i < n' or 'i in a..b'");
        with_part(parser, reduction, index);
    }
    if (!reduction->parts.count) fail(parser->ctx, STATUS_INPUT, head->pos, "a reducer needs an index");
    with_part(parser, reduction, parse_expression(parser));
    parser_expect(parser, TOKEN_CLOSE_PAREN);
    return reduction;
}

static Ast *parse_primary(Parser *parser) {
    if (parser_accept(parser, TOKEN_OPEN_PAREN)) {
        Ast *inner = parse_expression(parser);
        parser_expect(parser, TOKEN_CLOSE_PAREN);
        return inner;
    }
    if (parser->token->kind == TOKEN_NUMBER) {
        Ast *ast = ast_at(parser, AST_NUMBER, parser->token);
        ast->number = parser->token++->number;
        return ast;
    }
    if (name_then(parser, TOKEN_OPEN_PAREN) || name_then(parser, TOKEN_DOT)) return parse_call(parser);
    Ast *name = ast_at(parser, AST_NAME, parser_expect_name(parser, "a value"));
    if (!parser_accept(parser, TOKEN_OPEN_BRACKET)) return name;
    Ast *head = parse_subscripts(parser, name);
    return parser_accept(parser, TOKEN_OPEN_PAREN) ? parse_reduction(parser, head) : head;
}

static Ast *parse_operators(Parser *parser, Precedence loosest);

static Ast *parse_operand(Parser *parser) {
    const TokenKind kind = parser->token->kind;
    if (kind == TOKEN_NOT || kind == TOKEN_MINUS || kind == TOKEN_TILDE) {
        Ast *unary = ast_at(parser, AST_UNARY, parser->token++);
        return with_part(parser, unary, parse_operators(parser, kind == TOKEN_NOT ? BINDS_NOT : BINDS_SIGN));
    }
    if (parser->in_routine) return parse_routine_operand(parser);
    Ast *ast = parse_primary(parser);
    while (parser_accept(parser, TOKEN_OPEN_BRACKET)) {
        parser_nest(parser);
        ast = parse_subscripts(parser, ast);
    }
    return ast;
}

/* The operator of `*=` and the like ends the target before it. */
static Precedence next_precedence(const Parser *parser) {
    const Precedence precedence = token_precedence(parser->token->kind);
    const bool assigns = parser->in_routine && precedence && parser->token[1].kind == TOKEN_ASSIGN;
    return assigns ? BINDS_NOTHING : precedence;
}

static Ast *parse_chain(Parser *parser, Ast *first, Precedence level) {
    Ast *chain = with_part(parser, ast_at(parser, AST_CHAIN, &(Token){.pos = first->pos}), first);
    while (next_precedence(parser) == level) {
        if (level == BINDS_COMPARISON && chain->parts.count > 1)
            fail(parser->ctx, STATUS_INPUT, parser->token->pos,
                 "comparisons do not chain: join them with 'and'");
        Ast *step = ast_at(parser, AST_STEP, parser->token++);
        with_part(parser, step, parse_operators(parser, level == BINDS_POWER ? BINDS_SIGN : level + 1));
        with_part(parser, chain, step);
    }
    return chain;
}

static Ast *parse_operators(Parser *parser, Precedence loosest) {
    const int nesting = parser->nesting;
    parser_nest(parser);
    Ast *ast = parse_operand(parser);
    while (next_precedence(parser) >= loosest) ast = parse_chain(parser, ast, next_precedence(parser));
    parser->nesting = nesting;
    return ast;
}

Ast *parse_expression(Parser *parser) {
    return parse_operators(parser, BINDS_OR);
}
