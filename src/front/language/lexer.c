/* Source text to tokens. */
#include "front/language/lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define TOKEN_ROW(tag, spelling, precedence) {spelling, BINDS_##precedence},
static const struct {
    const char *spelling;
    Precedence precedence;
} fixed_tokens[] = {FIXED_TOKENS(TOKEN_ROW)};

typedef struct {
    Context *ctx;
    const char *at;
    Pos pos;
    int open_brackets;
    VEC(Token) tokens;
} Lexer;

const char *token_spelling(TokenKind fixed) {
    return fixed_tokens[fixed].spelling;
}

Precedence token_precedence(TokenKind kind) {
    return kind < TOKEN_NAME ? fixed_tokens[kind].precedence : BINDS_NOTHING;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_name_character(char c) {
    return c && strchr(NAME_CHARACTERS, c);
}

static bool continues_character(char c) {
    return (c & 0xC0) == 0x80;
}

bool is_spelled_as_name(const char *text) {
    const size_t length = strspn(text, NAME_CHARACTERS);
    for (TokenKind kind = 0; kind <= TOKEN_NOT; kind++)
        if (!strcmp(token_spelling(kind), text)) return false;
    return length && length <= MAX_NAME_LENGTH && !text[length] && !is_digit(text[0]);
}

size_t number_read(Context *ctx, const char *text, Number *number) {
    const bool hexadecimal = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *after = text + strspn(text, DIGITS), *end = NULL;
    if (after == text && !(text[0] == '.' && is_digit(text[1]))) return 0;
    if ((after[0] == '.' && after[1] != '.') || after[0] == 'e' || after[0] == 'E') {
        *number = (Number){TYPE_F64, {.real = parse_real(ctx, text, &end)}};
        if (isinf(number->value.real)) return 0;
    } else {
        char *stop = NULL;
        errno = 0;
        const uint64_t value = strtoull(text, &stop, hexadecimal ? 16 : 10);
        if (errno) return 0;
        *number = (Number){value > INT64_MAX ? TYPE_U64 : TYPE_INDEX, {.integer = (int64_t)value}};
        end = stop;
    }
    return is_name_character(*end) ? 0 : (size_t)(end - text);
}

static void advance(Lexer *lexer, size_t bytes) {
    for (; bytes; bytes--, lexer->at++) {
        lexer->pos.column += !continues_character(*lexer->at);
        if (*lexer->at == '\n') lexer->pos.line++, lexer->pos.column = 1;
    }
}

static void add_token(Lexer *lexer, Token token, size_t bytes) {
    if (lexer->tokens.count == MAX_TOKENS)
        fail(lexer->ctx, STATUS_INPUT, lexer->pos, "the file has more than %d tokens", MAX_TOKENS);
    token.pos = lexer->pos;
    PUSH(lexer->ctx, lexer->tokens, token);
    advance(lexer, bytes);
}

static bool statement_could_end(const Lexer *lexer) {
    if (lexer->open_brackets || !lexer->tokens.count) return false;
    const TokenKind last = LAST(lexer->tokens).kind;
    return token_precedence(last) == BINDS_NOTHING && last != TOKEN_NEWLINE && last != TOKEN_ASSIGN &&
           last != TOKEN_ADD_ASSIGN && last != TOKEN_COMMA && last != TOKEN_ARROW && last != TOKEN_DOTS;
}

static void lex_number(Lexer *lexer) {
    Token token = {.kind = TOKEN_NUMBER};
    const size_t length = number_read(lexer->ctx, lexer->at, &token.number);
    if (!length) fail(lexer->ctx, STATUS_INPUT, lexer->pos, "this number is malformed or too large");
    token.text = intern_bytes(lexer->ctx, lexer->at, length);
    add_token(lexer, token, length);
}

static void lex_word(Lexer *lexer) {
    const size_t length = strspn(lexer->at, NAME_CHARACTERS);
    if (length > MAX_NAME_LENGTH)
        fail(lexer->ctx, STATUS_INPUT, lexer->pos, "a name has at most %d characters", MAX_NAME_LENGTH);
    Token token = {.kind = TOKEN_NAME, .text = intern_bytes(lexer->ctx, lexer->at, length)};
    for (TokenKind kind = 0; kind <= TOKEN_NOT; kind++)
        if (!strcmp(token_spelling(kind), token.text)) token.kind = kind;
    add_token(lexer, token, length);
}

static void lex_string(Lexer *lexer) {
    const size_t length = strcspn(lexer->at + 1, "\"\n");
    if (lexer->at[1 + length] != '"') fail(lexer->ctx, STATUS_INPUT, lexer->pos, "this string never ends");
    add_token(lexer, (Token){.kind = TOKEN_STRING, .text = intern_bytes(lexer->ctx, lexer->at + 1, length)},
              length + 2);
}

static _Noreturn void reject_character(const Lexer *lexer) {
    const unsigned char first = (unsigned char)*lexer->at;
    int length = 1;
    while (length < 4 && continues_character(lexer->at[length])) length++;
    if (first < ' ' || first == 0x7F || (first > 0x7F && (first < 0xC2 || length == 1)))
        fail(lexer->ctx, STATUS_INPUT, lexer->pos, "unexpected byte 0x%02X", first);
    fail(lexer->ctx, STATUS_INPUT, lexer->pos, "unexpected character '%.*s'%s", length, lexer->at,
         first > 0x7F ? ": only comments and strings may go beyond ASCII" : "");
}

static void lex_punctuation(Lexer *lexer) {
    for (TokenKind kind = TOKEN_NOT + 1; kind < TOKEN_NAME; kind++) {
        const char *spelling = token_spelling(kind);
        if (*lexer->at != *spelling || strncmp(lexer->at, spelling, strlen(spelling)) != 0) continue;
        if (kind == TOKEN_OPEN_PAREN || kind == TOKEN_OPEN_BRACKET) lexer->open_brackets++;
        if (kind == TOKEN_CLOSE_PAREN || kind == TOKEN_CLOSE_BRACKET) lexer->open_brackets--;
        add_token(lexer, (Token){.kind = kind, .text = spelling}, strlen(spelling));
        return;
    }
    reject_character(lexer);
}

const Token *tokenize(Context *ctx, const Source *source) {
    Lexer lexer = {.ctx = ctx, .at = source->text, .pos = {source, 1, 1}};
    while (*lexer.at) {
        const char c = *lexer.at;
        if (c == '\n' && statement_could_end(&lexer))
            add_token(&lexer, (Token){.kind = TOKEN_NEWLINE}, 1);
        else if (c == ' ' || (c >= '\t' && c <= '\r'))
            advance(&lexer, 1);
        else if (c == '#')
            advance(&lexer, strcspn(lexer.at, "\n"));
        else if (c == '"')
            lex_string(&lexer);
        else if (is_digit(c) || (c == '.' && is_digit(lexer.at[1])))
            lex_number(&lexer);
        else if (is_name_character(c))
            lex_word(&lexer);
        else
            lex_punctuation(&lexer);
    }
    add_token(&lexer, (Token){.kind = TOKEN_END}, 0);
    return lexer.tokens.at;
}
