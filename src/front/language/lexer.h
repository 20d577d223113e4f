/* The tokens of Plait's language. */
#ifndef PLAIT_FRONT_LANGUAGE_LEXER_H
#define PLAIT_FRONT_LANGUAGE_LEXER_H

#include "base/dtype.h"
#include "base/vec.h"

enum { MAX_TOKENS = 1 << 20, MAX_NAME_LENGTH = 128 };

/* How tightly operators bind, loosest first. */
typedef enum {
    BINDS_NOTHING,
    BINDS_OR,
    BINDS_AND,
    BINDS_NOT,
    BINDS_COMPARISON,
    BINDS_BIT_OR,
    BINDS_BIT_XOR,
    BINDS_BIT_AND,
    BINDS_SHIFT,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_SIGN,
    BINDS_POWER
} Precedence;

/* X(tag, spelling, precedence as a binary operator). A spelling comes before those that it starts with. */
#define FIXED_TOKENS(X) \
    X(FN, "fn", NOTHING) \
    X(IMPORT, "import", NOTHING) \
    X(COLLECTIVE, "collective", NOTHING) \
    X(REPEAT, "repeat", NOTHING) \
    X(FOR, "for", NOTHING) \
    X(IF, "if", NOTHING) \
    X(ELSE, "else", NOTHING) \
    X(IN, "in", NOTHING) \
    X(OR, "or", OR) \
    X(AND, "and", AND) \
    X(NOT, "not", NOTHING) \
    X(ARROW, "->", NOTHING) \
    X(DOTS, "..", NOTHING) \
    X(ADD_ASSIGN, "+=", NOTHING) \
    X(POWER, "**", POWER) \
    X(FLOOR_DIVIDE, "//", PRODUCT) \
    X(SHIFT_LEFT, "<<", SHIFT) \
    X(SHIFT_RIGHT, ">>", SHIFT) \
    X(EQUAL, "==", COMPARISON) \
    X(UNEQUAL, "!=", COMPARISON) \
    X(AT_MOST, "<=", COMPARISON) \
    X(AT_LEAST, ">=", COMPARISON) \
    X(LESS, "<", COMPARISON) \
    X(GREATER, ">", COMPARISON) \
    X(BAR, "|", BIT_OR) \
    X(CARET, "^", BIT_XOR) \
    X(AMPERSAND, "&", BIT_AND) \
    X(PLUS, "+", SUM) \
    X(MINUS, "-", SUM) \
    X(STAR, "*", PRODUCT) \
    X(SLASH, "/", PRODUCT) \
    X(PERCENT, "%", PRODUCT) \
    X(TILDE, "~", NOTHING) \
    X(ASSIGN, "=", NOTHING) \
    X(COMMA, ",", NOTHING) \
    X(COLON, ":", NOTHING) \
    X(SEMICOLON, ";", NOTHING) \
    X(DOT, ".", NOTHING) \
    X(OPEN_PAREN, "(", NOTHING) \
    X(CLOSE_PAREN, ")", NOTHING) \
    X(OPEN_BRACKET, "[", NOTHING) \
    X(CLOSE_BRACKET, "]", NOTHING) \
    X(OPEN_BRACE, "{", NOTHING) \
    X(CLOSE_BRACE, "}", NOTHING)

#define TOKEN_TAG(tag, spelling, precedence) TOKEN_##tag,
typedef enum {
    FIXED_TOKENS(TOKEN_TAG) TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_NEWLINE,
    TOKEN_END
} TokenKind;
#undef TOKEN_TAG

/* Its type is index, f64, or u64 for an integer too large for an index. */
typedef struct {
    DType type;
    Scalar value;
} Number;

typedef struct {
    TokenKind kind;
    Pos pos;
    const char *text; /* interned for names and strings; a string has lost its quotes */
    Number number;
} Token;

/* The list ends in TOKEN_END. It has one TOKEN_NEWLINE wherever lines end and a statement could. */
const Token *tokenize(Context *ctx, const Source *source);

const char *token_spelling(TokenKind fixed);
Precedence token_precedence(TokenKind kind);

bool is_spelled_as_name(const char *text); /* and is no keyword */

/* Reads the number that the text starts with, and gives its length; 0 if it is malformed or too large. */
size_t number_read(Context *ctx, const char *text, Number *number);

#endif
