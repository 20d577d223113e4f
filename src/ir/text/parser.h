/* The parts of the parser of IR text: tokens, expressions, and the bodies of graphs and plans.
 *
 * No word is reserved. A name is a tensor before `[`, an operation or a type before `(`, a keyword where a
 * statement's syntax expects one, and otherwise a variable. Scopes and types are left to the checkers. */
#ifndef PLAIT_IR_TEXT_PARSER_H
#define PLAIT_IR_TEXT_PARSER_H

#include "ir/exchange.h"
#include "ir/text/syntax.h"

typedef enum { TOKEN_END, TOKEN_BREAK, TOKEN_NAME, TOKEN_CONSTANT, TOKEN_STRING, TOKEN_SYMBOL } TokenKind;

typedef struct {
    TokenKind kind;
    const char *text; /* interned; a string's is without quotes and escapes */
    Pos pos;
} Token;

/* A position from the text, which replaces the one in the IR file once the checkers have passed. */
typedef struct {
    Pos *at, value;
} StatedPos;

typedef struct {
    Context *ctx;
    const char *at, *end;
    Pos pos;      /* of `at` */
    int brackets; /* open at `at`: a line does not end inside them */
    Token token, next;

    Module *module;
    VEC(const Source *) sources;
    VEC(StatedPos) stated;
    Table algorithms; /* by name */
    Table depths;     /* of expressions */
    int expr_depth, block_depth;

    Function *fn;
    Table tensors, variables, lets; /* by name; a variable is the latest one declared */
} Parser;

/* ---- Tokens (lex.c) ---- */

void lex_start(Parser *parser, const Source *source, size_t offset);
Token advance(Parser *parser); /* gives the token that it passes */
bool token_is(Token token, const char *word_or_symbol);
bool accept_token(Parser *parser, const char *word_or_symbol);
void expect(Parser *parser, const char *word_or_symbol);
Token expect_kind(Parser *parser, TokenKind kind, const char *what);
_Noreturn void fail_expecting(Parser *parser, const char *what);

#define SYNTAX_ERROR(parser, pos, ...) fail((parser)->ctx, STATUS_INPUT, pos, __VA_ARGS__)

/* Steps through `open item, item close`, after `open` and `count` items. False once it has closed. */
bool list_continues(Parser *parser, int count, int most, const char *close);

/* ---- Expressions (parse_expr.c) ---- */

const Expr *parse_expr(Parser *parser);
const Expr *parse_place(Parser *parser);
int parse_bracketed(Parser *parser, const Expr *items[MAX_RANK]);
int64_t parse_count(Parser *parser, int64_t least, int64_t most, const char *what);
DType parse_type(Parser *parser, int *lanes); /* without `lanes`, a scalar type */
Tensor *parse_tensor_name(Parser *parser);
const Expr *parse_variable(Parser *parser);

/* ---- What nodes and statements share (parse_common.c) ---- */

void parse_pos(Parser *parser, Pos *pos);
void end_line(Parser *parser);
void open_block(Parser *parser);
bool block_continues(Parser *parser); /* false once it has closed */
bool at_store(const Parser *parser);
bool accept_keyword(Parser *parser, const char *word); /* at the start of a line, where a store may stand */

const Expr *parse_counter(Parser *parser);
const Expr *declare_let(Parser *parser, Token name, DType type, int lanes);
Axes parse_axes(Parser *parser);
Op parse_reducer(Parser *parser);
Op parse_assignment(Parser *parser); /* `=` gives OP_NONE */
Check parse_check(Parser *parser);
int parse_word(Parser *parser, const char *const *words, int count, const char *what); /* gives its number */
Tensor *parse_tensor(Parser *parser, Role role); /* a declaration, up to its position */

/* ---- Calls of code from outside, and the interface (parse_outside.c) ---- */

void parse_gemm(Parser *parser, Stmt *stmt);
void parse_foreign(Parser *parser, Stmt *stmt);
const Interface *parse_interface(Parser *parser);

/* ---- Exchanges (parse_exchange.c) ---- */

void parse_algorithm(Parser *parser);
bool accept_exchange(Parser *parser, Exchange *exchange); /* at the start of a line */

/* ---- Each reads to the end of an open block (parse_graph.c, parse_plan.c) ---- */

Nodes parse_nodes(Parser *parser);
Block parse_stmts(Parser *parser);

#endif
