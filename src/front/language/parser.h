/* What the parts of the parser share: the cursor over the tokens, expressions and blocks. */
#ifndef PLAIT_FRONT_LANGUAGE_PARSER_H
#define PLAIT_FRONT_LANGUAGE_PARSER_H

#include "front/language/syntax.h"

typedef struct {
    Context *ctx;
    const Token *token; /* the next one */
    int nesting;
    bool in_routine; /* collectives and procedures have their own operands and statements */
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

/* Whether a name is next, with this spelling. Words that functions may use as names are not keywords. */
bool parser_sees_word(const Parser *parser, const char *word);

Ast *ast_at(Parser *parser, AstKind kind, const Token *token);
Ast *with_part(Parser *parser, Ast *ast, Ast *part);

Ast *parse_expression(Parser *parser);
Ast *parse_target(Parser *parser);

/* `name in start..end`, or an expression that gives the end of a nameless range. */
Ast *parse_loop_range(Parser *parser);

void parser_expect_separator(const Parser *parser);
Statements parse_block(Parser *parser);

/* ---- Collectives and procedures (collective/parse_*.c) ---- */

Ast *parse_routine_operand(Parser *parser);
Ast *parse_routine_value(Parser *parser); /* an expression or a range */
Ast *parse_routine_arguments(Parser *parser, Ast *call);
Statement parse_routine_statement(Parser *parser);

/* Both start after the name. */
void parse_collective(Parser *parser, Routine *collective);
void parse_procedure(Parser *parser, Routine *procedure);

#endif
