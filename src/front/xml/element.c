/* The use of expat. A failure must not unwind through it, so each visit has a trap of its own. */
#include "front/xml/element.h"

#include <expat.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "front/xml/xml.h"

enum { PIECE_BYTES = 16 << 20 }; /* expat copies what it is given */

static const char BLANKS[] = " \t\n";

typedef struct {
    XML_Parser parser;
    const Source *source;
    ElementVisitor *visit;
    void *data;
    Element element;
    int depth;
    bool failed;
} Parse;

bool looks_like_xml(const Source *source) {
    return source->text && source->text[strspn(source->text, BLANKS)] == '<';
}

static Pos current_pos(const Parse *parse) {
    return (Pos){parse->source, (int)XML_GetCurrentLineNumber(parse->parser),
                 (int)XML_GetCurrentColumnNumber(parse->parser) + 1};
}

static void try_or_stop(Parse *parse, void (*body)(Context *, void *)) {
    if (parse->failed) return;
    parse->failed = !context_try(parse->element.ctx, body, parse);
    if (parse->failed) XML_StopParser(parse->parser, XML_FALSE);
}

static void visit_element(Context *ctx, void *argument) {
    (void)ctx;
    Parse *parse = argument;
    parse->visit(parse->data, &parse->element);
}

static void on_start(void *argument, const char *name, const char **attributes) {
    Parse *parse = argument;
    parse->element = (Element){parse->element.ctx, name, attributes, current_pos(parse), parse->depth++};
    try_or_stop(parse, visit_element);
}

static void on_end(void *argument, const char *name) {
    (void)name;
    ((Parse *)argument)->depth--;
}

static void refuse_doctype(Context *ctx, void *parse) {
    fail(ctx, STATUS_INPUT, current_pos(parse),
         "MSCCL XML has no document type or entity definitions; remove the <!DOCTYPE>");
}

static void on_doctype(void *parse, const char *name, const char *system, const char *public,
                       int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    try_or_stop(parse, refuse_doctype);
}

/* A source that was UTF-16 is UTF-8 by now, whatever it declares. Other encodings agree with Latin-1 on all
 * that a schedule holds but its name. */
static const char *encoding_of(const char *text) {
    if (strncmp(text, "<?xml", 5) != 0) return "UTF-8";
    const char *at = strstr(text, "encoding");
    if (!at || at > text + strcspn(text, ">")) return "UTF-8";
    at += strlen("encoding");
    at += strspn(at, " \t\n=\"'");
    return strncasecmp(at, "utf", 3) ? "ISO-8859-1" : "UTF-8";
}

static void free_parser(void *parser) {
    XML_ParserFree(parser);
}

static _Noreturn void fail_parse(Context *ctx, const Parse *parse) {
    const enum XML_Error error = XML_GetErrorCode(parse->parser);
    if (parse->failed) fail_with(ctx, context_error(ctx));
    if (error == XML_ERROR_NO_MEMORY) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    fail(ctx, STATUS_INPUT, current_pos(parse), "this is not well-formed XML: %s",
         error == XML_ERROR_NO_ELEMENTS && parse->depth ? "the file ends before its elements are closed"
         : error == XML_ERROR_INVALID_TOKEN             ? "this character cannot come here"
                                                        : XML_ErrorString(error));
}

void visit_elements(Context *ctx, const Source *source, ElementVisitor *visit, void *data) {
    Parse parse = {XML_ParserCreate(encoding_of(source->text)), source, visit, data, {.ctx = ctx}, 0, false};
    if (!parse.parser) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    defer(ctx, free_parser, parse.parser);
    XML_SetUserData(parse.parser, &parse);
    XML_SetElementHandler(parse.parser, on_start, on_end);
    XML_SetStartDoctypeDeclHandler(parse.parser, on_doctype);
    size_t done = 0;
    do {
        const size_t piece = source->length - done < PIECE_BYTES ? source->length - done : PIECE_BYTES;
        if (done) report_progress(ctx, "reading XML", (int64_t)done, (int64_t)source->length);
        if (XML_Parse(parse.parser, source->text + done, (int)piece, done + piece == source->length) !=
            XML_STATUS_OK)
            fail_parse(ctx, &parse);
        done += piece;
    } while (done < source->length);
    undefer(ctx, parse.parser);
    XML_ParserFree(parse.parser);
}

/* ---- Attributes ---- */

const char *attribute_or_null(const Element *element, const char *name) {
    for (const char **at = element->attributes; *at; at += 2)
        if (**at == *name && !strcmp(*at, name)) return at[1];
    return NULL;
}

const char *attribute_text(const Element *element, const char *name) {
    const char *text = attribute_or_null(element, name);
    if (!text)
        fail(element->ctx, STATUS_INPUT, element->pos, "<%s> lacks the attribute '%s'", element->name, name);
    return text;
}

bool read_decimal(const char *text, int64_t *number) {
    while (*text == ' ') text++;
    const bool is_negative = *text == '-';
    if (*text == '-' || *text == '+') text++;
    const char *digits = text;
    int64_t size = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        if (__builtin_mul_overflow(size, 10, &size) || __builtin_add_overflow(size, *text - '0', &size))
            size = INT64_MAX;
    if (text == digits) return false;
    while (*text == ' ') text++;
    *number = is_negative ? -size : size;
    return !*text;
}

int64_t attribute_number(const Element *element, const char *name) {
    const char *text = attribute_text(element, name);
    int64_t number = 0;
    if (!read_decimal(text, &number))
        fail(element->ctx, STATUS_INPUT, element->pos,
             "'%s' of <%s> must be a whole number in decimal, not '%.40s'", name, element->name, text);
    return number;
}

int attribute_int(const Element *element, const char *name) {
    const int64_t number = attribute_number(element, name);
    return number > INT_MAX ? INT_MAX : number < -INT_MAX ? -INT_MAX : (int)number;
}
