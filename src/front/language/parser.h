/* What the two halves of the parser share: the cursor over the tokens, and expressions. */
#ifndef PLAIT_FRONT_LANGUAGE_PARSER_H
#define PLAIT_FRONT_LANGUAGE_PARSER_H

#include "front/language/syntax.h"

typedef struct {
    Context *ctx;
    const Token *token; /* the next one */
    int nesting;
} Parser;

bool parser_accept(Parser *parser, TokenKind kind);
const Token *parser_expect(Parser *parser, TokenKind fixed);
const Token *parser_expect_name(Parser *parser, const char *wanted);
_Noreturn void parser_reject(const Parser *parser, const char *wanted);

/* Whether another item follows in a list whose opening bracket is consumed. Consumes commas and the
 * closing bracket. */
bool parser_next_item(Parser *parser, TokenKind closing, int items_so_far);

/* Counts one level towards MAX_NESTING. The caller takes it back. */
void parser_nest(Parser *parser);

Ast *parse_expression(Parser *parser);
Ast *parse_target(Parser *parser);

/* `name in start..end`, or an expression that gives the end of a nameless range. */
Ast *parse_loop_range(Parser *parser);

#endif
