/* Cuts Python code and symbolic expressions into tokens, and finds the identifiers of C++. */
#include <errno.h>
#include <stdlib.h>

#include "base/table.h"
#include "base/text.h"
#include "front/sdfg/tokens.h"

enum { QUOTED_BYTES = 40 };

typedef struct {
    PyParser parser;
    const char *at;
    int brackets;
    VEC(int) margins;
} Scanner;

void py_reject(const PyParser *parser, const char *at, const char *problem) {
    const char *start = at - parser->text > QUOTED_BYTES ? at - QUOTED_BYTES : parser->text;
    Text quote = {.ctx = parser->ctx};
    for (const char *c = start; *c && c - at < QUOTED_BYTES; c++)
        text_append(&quote, *c >= ' ' && *c <= '~' ? c : " ", 1);
    fail(parser->ctx, STATUS_INPUT, parser->pos, "%s, at character %d of `%s%s`", problem,
         (int)(at - parser->text) + 1, start == parser->text ? "" : "...", text_string(&quote));
}

static bool is_decimal(char c) {
    return c >= '0' && c <= '9';
}

static bool starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (unsigned char)c >= 0x80;
}

static const char *past_word(const char *at) {
    while (starts_name(*at) || is_decimal(*at)) at++;
    return at;
}

static void add_token(Scanner *scanner, PyTokenKind kind, const char *end, const Ast *number) {
    PUSH(scanner->parser.ctx, scanner->parser.tokens,
         (PyToken){kind, scanner->at, (int)(end - scanner->at), number});
    scanner->at = end;
}

static void scan_name(Scanner *scanner) {
    const char *end = scanner->at + (*scanner->at == '$');
    end = *end == '?' ? end + 1 : past_word(end);
    while (*end == '.' && starts_name(end[1])) end = past_word(end + 1);
    add_token(scanner, PY_NAME, end, NULL);
}

static const Ast *scan_integer(Scanner *scanner, const char **end) {
    const char *at = scanner->at;
    const int base = at[0] != '0' ? 10 : at[1] == 'x' ? 16 : at[1] == 'o' ? 8 : at[1] == 'b' ? 2 : 10;
    char *past = NULL;
    errno = 0;
    const uint64_t value = strtoull(base == 10 ? at : at + 2, &past, base);
    if (errno) py_reject(&scanner->parser, at, "this integer does not fit in 64 bits");
    *end = past;
    if (value <= INT64_MAX) return ast_integer(scanner->parser.ctx, (int64_t)value);
    return ast_number(scanner->parser.ctx, TYPE_U64, (Scalar){.integer = (int64_t)value});
}

static void scan_number(Scanner *scanner) {
    Context *ctx = scanner->parser.ctx;
    const char *end = scanner->at;
    while (is_decimal(*end)) end++;
    const Ast *number = *end == '.' || *end == 'e' || *end == 'E'
                            ? ast_number(ctx, TYPE_F64, (Scalar){.real = parse_real(ctx, scanner->at, &end)})
                            : scan_integer(scanner, &end);
    if (starts_name(*end)) {
        const char *suffix = intern_bytes(ctx, end, (size_t)(past_word(end) - end));
        DType type = TYPE_AUTO;
        if (*suffix == 'j' || *suffix == 'c')
            py_reject(&scanner->parser, scanner->at, "complex numbers are not supported");
        if (!dtype_named(suffix, &type) || type >= TYPE_INDEX)
            py_reject(&scanner->parser, scanner->at, "this is not a number");
        number = ast_number(ctx, type, scalar_convert(number->value, number->type, type));
        end = past_word(end);
    }
    add_token(scanner, PY_NUMBER, end, number);
}

/* The end of the string that starts here; NULL if it has none. */
static const char *past_string(const char *at) {
    const size_t quotes = at[1] == at[0] && at[2] == at[0] ? 3 : 1;
    for (const char *end = at + quotes; *end; end += *end == '\\' && end[1] ? 2 : 1)
        if (!strncmp(end, at, quotes)) return end + quotes;
    return NULL;
}

static void scan_sign(Scanner *scanner) {
    const char *at = scanner->at, *end = at + 1;
    if (!strchr("+-*/%&|^~<>=!()[],:;", *at))
        py_reject(&scanner->parser, at, "this character is not supported");
    if (strchr("*/<>", *at) && *end == *at) end++;
    if (*end == '=' && !strchr("()[],:;~", *at)) end++;
    scanner->brackets += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    add_token(scanner, PY_SIGN, end, NULL);
}

/* At the start of a line. */
static void scan_margin(Scanner *scanner) {
    const int margin = (int)strspn(scanner->at, " \t");
    scanner->at += margin;
    if (!*scanner->at || strchr("#\r\n", *scanner->at)) return;
    if (!scanner->margins.count || margin > LAST(scanner->margins)) {
        if (scanner->margins.count) add_token(scanner, PY_INDENT, scanner->at, NULL);
        PUSH(scanner->parser.ctx, scanner->margins, margin);
    }
    for (; scanner->margins.count > 1 && margin < LAST(scanner->margins); scanner->margins.count--)
        add_token(scanner, PY_DEDENT, scanner->at, NULL);
    if (margin != LAST(scanner->margins))
        py_reject(&scanner->parser, scanner->at, "this line's indentation matches no block");
}

static void end_line(Scanner *scanner) {
    if (scanner->parser.tokens.count && LAST(scanner->parser.tokens).kind != PY_NEWLINE)
        add_token(scanner, PY_NEWLINE, scanner->at, NULL);
}

static void scan_next(Scanner *scanner) {
    const char *at = scanner->at;
    if (*at == ' ' || *at == '\t' || *at == '\r' || (*at == '\n' && scanner->brackets > 0)) {
        scanner->at++;
    } else if (*at == '\\' && at[1] == '\n') {
        scanner->at += 2;
    } else if (*at == '#') {
        scanner->at += strcspn(at, "\n");
    } else if (*at == '\n') {
        end_line(scanner);
        scanner->at++;
        scan_margin(scanner);
    } else if (starts_name(*at) || *at == '$' || *at == '?') {
        scan_name(scanner);
    } else if (is_decimal(*at) || (*at == '.' && is_decimal(at[1]))) {
        scan_number(scanner);
    } else if (*at == '"' || *at == '\'') {
        const char *end = past_string(at);
        if (!end) py_reject(&scanner->parser, at, "this string has no end");
        add_token(scanner, PY_STRING, end, NULL);
    } else {
        scan_sign(scanner);
    }
}

PyParser py_scan(Context *ctx, Pos pos, const char *text) {
    Scanner scanner = {.parser = {.ctx = ctx, .pos = pos, .text = text}, .at = text};
    scan_margin(&scanner);
    while (*scanner.at) scan_next(&scanner);
    end_line(&scanner);
    for (; scanner.margins.count > 1; scanner.margins.count--)
        add_token(&scanner, PY_DEDENT, scanner.at, NULL);
    add_token(&scanner, PY_END, scanner.at, NULL);
    scanner.parser.next = scanner.parser.tokens.at;
    return scanner.parser;
}

static const char *past_cpp_token(const char *at) {
    if (at[0] == '/' && at[1] == '/') return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*') {
        const char *end = strstr(at + 2, "*/");
        return end ? end + 2 : at + strlen(at);
    }
    const char *end = *at == '"' || *at == '\'' ? past_string(at) : past_word(at);
    while (is_decimal(*at) && *end == '\'') end = past_word(end + 1); /* a separator of digits */
    return end && end > at ? end : at + 1;
}

Names cpp_identifiers(Context *ctx, const char *code) {
    Names names = {0};
    Table seen = {0};
    for (const char *at = code; *at; at = past_cpp_token(at)) {
        if (!starts_name(*at)) continue;
        const char *name = intern_bytes(ctx, at, (size_t)(past_word(at) - at));
        if (table_add(ctx, &seen, name)) PUSH(ctx, names, name);
    }
    return names;
}
