/* Cutting IR text into tokens, two at a time. */
#include <stdlib.h>
#include <string.h>

#include "ir/text/parser.h"

/* The longer ones first. */
static const char *const symbols[] = {"..", "==", "!=", "<=", ">=", "<<", ">>", "//", "+=", "*=", "(",
                                      ")",  "[",  "]",  "{",  "}",  ",",  ":",  "@",  "=",  "<",  ">",
                                      "+",  "-",  "*",  "/",  "%",  "&",  "|",  "^",  "!"};

static char peek(const Parser *parser, int ahead) {
    return ahead < parser->end - parser->at ? parser->at[ahead] : '\0';
}

static void skip(Parser *parser, size_t bytes) {
    for (; bytes; bytes--) {
        const char passed = *parser->at++;
        if (passed == '\n')
            parser->pos.line++, parser->pos.column = 1;
        else if ((passed & 0xC0) != 0x80) /* not the rest of a UTF-8 character */
            parser->pos.column++;
    }
}

static void skip_blanks(Parser *parser) {
    for (bool comment = false; parser->at < parser->end; skip(parser, 1)) {
        const char c = *parser->at;
        comment = c == '#' || (comment && c != '\n');
        if (!comment && c != ' ' && c != '\t' && c != '\r' && !(c == '\n' && parser->brackets)) return;
    }
}

static void skip_word(Parser *parser) {
    while (is_name_character(peek(parser, 0))) skip(parser, 1);
}

/* Takes all that could belong to a constant; parse_expr.c says whether it is one. */
static void skip_constant(Parser *parser) {
    skip(parser, 1);
    skip_word(parser);
    if (peek(parser, 0) == '.' && peek(parser, 1) != '.') skip(parser, 1), skip_word(parser);
    const bool exponent = (parser->at[-1] == 'e' || parser->at[-1] == 'E') && is_digit(parser->at[-2]);
    if (exponent && (peek(parser, 0) == '+' || peek(parser, 0) == '-')) skip(parser, 1), skip_word(parser);
}

static char lex_escape(Parser *parser) {
    const char kind = peek(parser, 1), digits[] = {peek(parser, 2), peek(parser, 3), '\0'};
    if (kind == '\\' || kind == '"' || kind == 'n') {
        skip(parser, 2);
        return kind == 'n' ? '\n' : kind;
    }
    const long byte =
        kind == 'x' && strspn(digits, "0123456789abcdefABCDEF") == 2 ? strtol(digits, NULL, 16) : 0;
    if (!byte) SYNTAX_ERROR(parser, parser->pos, "the escapes are \\\\, \\\", \\n and \\x01 to \\xff");
    skip(parser, 4);
    return (char)byte;
}

static Token lex_string(Parser *parser) {
    const Pos start = parser->pos;
    Text text = {.ctx = parser->ctx};
    for (skip(parser, 1); peek(parser, 0) != '"';) {
        char c = peek(parser, 0);
        if (c == '\0' || c == '\n') SYNTAX_ERROR(parser, start, "this string does not end on its line");
        if (c == '\\')
            c = lex_escape(parser);
        else
            skip(parser, 1);
        text_append(&text, &c, 1);
    }
    skip(parser, 1);
    return (Token){TOKEN_STRING, intern(parser->ctx, text_string(&text)), start};
}

static void skip_symbol(Parser *parser) {
    const char c = *parser->at;
    for (int at = 0; at < COUNT_OF(symbols); at++) {
        if (symbols[at][0] != c || (symbols[at][1] && symbols[at][1] != peek(parser, 1))) continue;
        if (c == '(' || c == '[') parser->brackets++;
        if ((c == ')' || c == ']') && parser->brackets) parser->brackets--;
        skip(parser, strlen(symbols[at]));
        return;
    }
    if (c > ' ' && c <= '~') SYNTAX_ERROR(parser, parser->pos, "unexpected character '%c'", c);
    SYNTAX_ERROR(parser, parser->pos, "unexpected byte 0x%02x", (unsigned char)c);
}

static Token lex(Parser *parser) {
    skip_blanks(parser);
    const char *start = parser->at, c = peek(parser, 0);
    Token token = {TOKEN_SYMBOL, "", parser->pos};
    if (c == '"') return lex_string(parser);
    if (start == parser->end)
        token.kind = TOKEN_END;
    else if (c == '\n' || c == ';')
        token.kind = TOKEN_BREAK, skip(parser, 1);
    else if (is_digit(c) || (c == '.' && is_name_character(peek(parser, 1))))
        token.kind = TOKEN_CONSTANT, skip_constant(parser);
    else if (is_name_character(c))
        token.kind = TOKEN_NAME, skip_word(parser);
    else
        skip_symbol(parser);
    token.text = intern_bytes(parser->ctx, start, (size_t)(parser->at - start));
    return token;
}

void lex_start(Parser *parser, const Source *source, size_t offset) {
    parser->at = source->text;
    parser->end = source->text + source->length;
    parser->pos = (Pos){source, 1, 1};
    skip(parser, offset);
    parser->token = lex(parser);
    parser->next = lex(parser);
}

Token advance(Parser *parser) {
    const Token passed = parser->token;
    parser->token = parser->next;
    parser->next = lex(parser);
    return passed;
}

bool token_is(Token token, const char *word_or_symbol) {
    return token.kind != TOKEN_STRING && !strcmp(token.text, word_or_symbol);
}

bool accept_token(Parser *parser, const char *word_or_symbol) {
    if (!token_is(parser->token, word_or_symbol)) return false;
    advance(parser);
    return true;
}

void fail_expecting(Parser *parser, const char *what) {
    const Token token = parser->token;
    const char *found = token.kind == TOKEN_END      ? "the end of the file"
                        : token.kind == TOKEN_STRING ? "a string"
                        : token_is(token, "\n")      ? "the end of the line"
                                                     : format(parser->ctx, "'%.80s'", token.text);
    SYNTAX_ERROR(parser, token.pos, "expected %s, but found %s", what, found);
}

void expect(Parser *parser, const char *word_or_symbol) {
    if (!accept_token(parser, word_or_symbol))
        fail_expecting(parser, format(parser->ctx, "'%s'", word_or_symbol));
}

Token expect_kind(Parser *parser, TokenKind kind, const char *what) {
    if (parser->token.kind != kind) fail_expecting(parser, what);
    return advance(parser);
}

bool list_continues(Parser *parser, int count, int most, const char *close) {
    if (accept_token(parser, close)) return false;
    if (count && !accept_token(parser, ","))
        fail_expecting(parser, format(parser->ctx, "',' or '%s'", close));
    if (count == most) SYNTAX_ERROR(parser, parser->token.pos, "this list takes at most %d items", most);
    return true;
}
