/* Tokens, and what the parsers of expressions and of statements share. */
#ifndef PLAIT_FRONT_SDFG_TOKENS_H
#define PLAIT_FRONT_SDFG_TOKENS_H

#include <string.h>

#include "front/sdfg/syntax.h"

typedef enum { PY_NAME, PY_NUMBER, PY_STRING, PY_SIGN, PY_NEWLINE, PY_INDENT, PY_DEDENT, PY_END } PyTokenKind;

typedef struct {
    PyTokenKind kind;
    const char *text; /* a name keeps its dots and its `$` */
    int length;
    const Ast *number;
} PyToken;

typedef struct {
    Context *ctx;
    Pos pos;
    const char *text;
    VEC(PyToken) tokens;
    const PyToken *next;
    int nesting;
} PyParser;

PyParser py_scan(Context *ctx, Pos pos, const char *text);
_Noreturn void py_reject(const PyParser *parser, const char *at, const char *problem);

static inline bool py_sees(const PyParser *parser, const char *word) {
    const PyToken *token = parser->next;
    return (token->kind == PY_NAME || token->kind == PY_SIGN) && token->text[0] == word[0] &&
           !strncmp(token->text, word, (size_t)token->length) && !word[token->length];
}

static inline bool py_takes(PyParser *parser, const char *word) {
    const bool seen = py_sees(parser, word);
    parser->next += seen;
    return seen;
}

void py_expect(PyParser *parser, const char *word);
void py_descend(PyParser *parser); /* the caller lowers `nesting` again */
const char *py_name(PyParser *parser);
Ast *py_node(PyParser *parser, AstKind kind, const Ast *const *args, int count);
#define PY_NODE(parser, kind, ...) \
    py_node(parser, kind, (const Ast *[]){__VA_ARGS__}, COUNT_OF(((const Ast *[]){__VA_ARGS__})))

const Ast *py_expression(PyParser *parser);
const Ast *py_expressions(PyParser *parser);               /* a tuple if there are commas */
bool py_takes_augmenting(PyParser *parser, AstKind *kind); /* a sign such as `+=` */

#endif
