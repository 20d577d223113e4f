/* Parsing the operands of collectives and procedures: strings, lists, ranges, calls and members. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "front/language/parser.h"

/* The lexer leaves backslashes alone, since in the path of an import they mean themselves. */
static const char *unescape(Context *ctx, const Token *string) {
    Text text = {.ctx = ctx};
    for (const char *at = string->text; *at; at++) {
        char byte = *at;
        if (byte == '\\' && at[1] == '\\') {
            at++;
        } else if (byte == '\\') {
            const bool is_code =
                at[1] == 'x' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
            byte = (char)(is_code ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0);
            if (!byte)
                fail(ctx, STATUS_INPUT, string->pos,
                     "a backslash in a string starts '\\\\', or a byte from '\\x01' to '\\xFF'");
            at += 3;
        }
        text_append(&text, &byte, 1);
    }
    return text_string(&text);
}

Ast *parse_routine_value(Parser *parser) {
    Ast *start = parse_expression(parser);
    if (!parser_accept(parser, TOKEN_DOTS)) return start;
    Ast *range = with_part(parser, ast_at(parser, AST_RANGE, &(Token){.pos = start->pos}), start);
    with_part(parser, range, parse_expression(parser));
    if (!parser_sees_word(parser, "by")) return range;
    parser->token++;
    return with_part(parser, range, parse_expression(parser));
}

static Ast *parse_argument(Parser *parser) {
    if (parser->token[0].kind != TOKEN_NAME || parser->token[1].kind != TOKEN_ASSIGN)
        return parse_routine_value(parser);
    Ast *named = ast_at(parser, AST_NAMED, parser->token);
    parser->token += 2;
    return with_part(parser, named, parse_routine_value(parser));
}

Ast *parse_routine_arguments(Parser *parser, Ast *call) {
    parser_expect(parser, TOKEN_OPEN_PAREN);
    for (int count = 0; parser_next_item(parser, TOKEN_CLOSE_PAREN, count); count++)
        with_part(parser, call, parse_argument(parser));
    return call;
}

static Ast *parse_comprehension(Parser *parser, Ast *list) {
    list->kind = AST_COMPREHENSION;
    list->name = parser_expect_name(parser, "a name")->text;
    parser_expect(parser, TOKEN_IN);
    with_part(parser, list, parse_routine_value(parser));
    if (parser_accept(parser, TOKEN_IF)) with_part(parser, list, parse_expression(parser));
    parser_expect(parser, TOKEN_CLOSE_BRACKET);
    return list;
}

static Ast *parse_list(Parser *parser) {
    Ast *list = ast_at(parser, AST_LIST, parser->token++);
    while (parser_next_item(parser, TOKEN_CLOSE_BRACKET, list->parts.count)) {
        with_part(parser, list, parse_routine_value(parser));
        if (list->parts.count == 1 && parser_accept(parser, TOKEN_FOR))
            return parse_comprehension(parser, list);
    }
    return list;
}

static Ast *parse_primary(Parser *parser) {
    const Token *token = parser->token;
    if (token->kind == TOKEN_OPEN_BRACKET) return parse_list(parser);
    if (parser_accept(parser, TOKEN_OPEN_PAREN)) {
        Ast *inner = parse_routine_value(parser);
        parser_expect(parser, TOKEN_CLOSE_PAREN);
        return inner;
    }
    if (parser_accept(parser, TOKEN_STRING))
        return ast_at(parser, AST_STRING, &(Token){.pos = token->pos, .text = unescape(parser->ctx, token)});
    if (parser_accept(parser, TOKEN_NUMBER)) {
        Ast *number = ast_at(parser, AST_NUMBER, token);
        number->number = token->number;
        return number;
    }
    parser_expect_name(parser, "a value");
    if (parser->token->kind != TOKEN_OPEN_PAREN) return ast_at(parser, AST_NAME, token);
    return parse_routine_arguments(parser, ast_at(parser, AST_CALL, token));
}

static Ast *parse_member(Parser *parser, Ast *owner) {
    const Token *name = parser_expect_name(parser, "a name");
    const bool is_call = parser->token->kind == TOKEN_OPEN_PAREN;
    Ast *member = with_part(parser, ast_at(parser, is_call ? AST_METHOD : AST_PROPERTY, name), owner);
    return is_call ? parse_routine_arguments(parser, member) : member;
}

static Ast *parse_subscript(Parser *parser, Ast *owner) {
    Ast *subscript = with_part(parser, ast_at(parser, AST_SUBSCRIPT, &(Token){.pos = owner->pos}), owner);
    with_part(parser, subscript, parse_routine_value(parser));
    parser_expect(parser, TOKEN_CLOSE_BRACKET);
    return subscript;
}

Ast *parse_routine_operand(Parser *parser) {
    for (Ast *ast = parse_primary(parser);; parser_nest(parser)) {
        if (parser->token[0].kind == TOKEN_NEWLINE && parser->token[1].kind == TOKEN_DOT) parser->token++;
        if (parser_accept(parser, TOKEN_DOT))
            ast = parse_member(parser, ast);
        else if (parser_accept(parser, TOKEN_OPEN_BRACKET))
            ast = parse_subscript(parser, ast);
        else
            return ast;
    }
}
