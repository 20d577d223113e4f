/* Parsing modules: the header, and each function's declarations. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "ir/text/parser.h"
#include "ir/verify.h"

enum { HEADER_BYTES = sizeof IR_HEADER - 1 };

bool is_ir_text(const Source *source) {
    return source->text && source->length >= HEADER_BYTES && !memcmp(source->text, IR_HEADER, HEADER_BYTES) &&
           (source->length == HEADER_BYTES || strchr(" \t\r\n", source->text[HEADER_BYTES]));
}

/* The version is looked at before any more is read, since a later one may have other tokens. */
static void parse_version(Parser *parser) {
    const Token token = parser->token;
    if (token.kind == TOKEN_CONSTANT && strtol(token.text, NULL, 10) > IR_VERSION)
        SYNTAX_ERROR(parser, token.pos,
                     "this is version %.20s of the IR text, but this Plait reads up to version %d",
                     token.text, IR_VERSION);
    parse_count(parser, 1, IR_VERSION, "the version of the IR text");
}

static void parse_sizes(Parser *parser) {
    do {
        const Token name = expect_kind(parser, TOKEN_NAME, "a size's name");
        if (parser->module->sizes.count == MAX_LIST_ITEMS)
            SYNTAX_ERROR(parser, name.pos, "a module has at most %d sizes", MAX_LIST_ITEMS);
        if (token_is(name, THREADS_NAME) || !table_add(parser->ctx, &parser->variables, name.text))
            SYNTAX_ERROR(parser, name.pos, "the name '%.80s' is taken", name.text);
        module_add_size(parser->module, name.text);
    } while (accept_token(parser, ","));
}

static void parse_machine(Parser *parser) {
    const Token name = expect_kind(parser, TOKEN_NAME, "a machine's name");
    parser->module->machine = machine_named(name.text);
    if (parser->module->machine) return;
    Text known = {.ctx = parser->ctx};
    for (int at = 0; machine_at(at); at++) text_printf(&known, "%s%s", at ? ", " : "", machine_at(at)->name);
    SYNTAX_ERROR(parser, name.pos, "unknown machine '%.80s'; there are %s", name.text, text_string(&known));
}

static void parse_source(Parser *parser) {
    const Pos pos = parser->token.pos;
    if (parse_count(parser, 1, INT_MAX, "a source's number") != parser->sources.count + 1)
        SYNTAX_ERROR(parser, pos, "sources are numbered in order, so this one is %d",
                     parser->sources.count + 1);
    Source *source = NEW(parser->ctx, Source);
    source->path = expect_kind(parser, TOKEN_STRING, "a path in quotes").text;
    if (accept_token(parser, "part"))
        source->part = expect_kind(parser, TOKEN_STRING, "a place in quotes").text;
    PUSH(parser->ctx, parser->sources, source);
}

static void parse_header(Parser *parser) {
    parse_version(parser);
    end_line(parser);
    expect(parser, "module");
    parser->module = module_new(parser->ctx, expect_kind(parser, TOKEN_NAME, "the module's name").text);
    for (;;) {
        end_line(parser);
        if (accept_token(parser, "sizes"))
            parse_sizes(parser);
        else if (accept_token(parser, "ranks"))
            parser->module->ranks = (int)parse_count(parser, 1, MAX_RANKS, "the number of ranks");
        else if (accept_token(parser, "algorithm"))
            parse_algorithm(parser);
        else if (accept_token(parser, "machine"))
            parse_machine(parser);
        else if (accept_token(parser, "unguarded"))
            parser->module->unguarded = true;
        else if (accept_token(parser, "stage"))
            parser->module->stage = expect_kind(parser, TOKEN_STRING, "a pass's name in quotes").text;
        else if (accept_token(parser, "source"))
            parse_source(parser);
        else
            return;
    }
}

static void parse_update(Parser *parser) {
    const Pos pos = parser->token.pos;
    Tensor *argument = parse_tensor_name(parser);
    if (!argument->inout || argument->update)
        SYNTAX_ERROR(parser, pos, "'%.80s' %s", argument->name,
                     argument->inout ? "has an update already" : "is not inout, so it has no update");
    expect(parser, "=");
    argument->update = parse_tensor_name(parser);
}

static bool parse_declaration(Parser *parser) {
    for (Role role = ROLE_TEMPORARY; role <= ROLE_OUTPUT; role++) {
        if (!accept_keyword(parser, role_word(role))) continue;
        parse_pos(parser, &parse_tensor(parser, role)->pos);
        return true;
    }
    if (accept_keyword(parser, "inout")) {
        Tensor *tensor = parse_tensor(parser, ROLE_INPUT);
        tensor->inout = true;
        parse_pos(parser, &tensor->pos);
        return true;
    }
    if (accept_keyword(parser, "update")) {
        parse_update(parser);
        return true;
    }
    if (parser->fn->workspace || !accept_keyword(parser, "workspace")) return false;
    parser->fn->workspace = parse_expr(parser);
    return true;
}

static void enter_function(Parser *parser, Function *fn) {
    const Expr *threads = module_threads(parser->module);
    parser->fn = fn;
    parser->tensors = parser->variables = parser->lets = (Table){0};
    table_put(parser->ctx, &parser->variables, threads->name, threads);
    const Expr *rank = module_rank(parser->module);
    if (parser->module->ranks) table_put(parser->ctx, &parser->variables, rank->name, rank);
    EACH (size, parser->module->sizes) table_put(parser->ctx, &parser->variables, (*size)->name, *size);
}

static void parse_function(Parser *parser) {
    const Pos pos = parser->token.pos;
    const Level level = token_is(parser->token, level_word(LEVEL_GRAPH)) ? LEVEL_GRAPH : LEVEL_PLAN;
    if (!accept_token(parser, level_word(level))) fail_expecting(parser, "'graph' or 'plan'");
    if (parser->module->functions.count == MAX_LIST_ITEMS)
        SYNTAX_ERROR(parser, pos, "a module has at most %d functions", MAX_LIST_ITEMS);
    const char *name = expect_kind(parser, TOKEN_NAME, "the function's name").text;
    Function *fn = function_new(parser->module, name, level, pos);
    enter_function(parser, fn);
    parse_pos(parser, &fn->pos);
    open_block(parser);
    while (parse_declaration(parser)) end_line(parser);
    if (level == LEVEL_GRAPH)
        fn->nodes = parse_nodes(parser);
    else
        fn->body = parse_stmts(parser);
    end_line(parser);
}

static void parse_module(Context *ctx, void *data) {
    (void)ctx;
    Parser *parser = data;
    parse_header(parser);
    do parse_function(parser);
    while (parser->token.kind != TOKEN_END && !token_is(parser->token, "interface"));
    if (accept_token(parser, "interface")) parser->module->interface = parse_interface(parser);
    if (parser->token.kind != TOKEN_END) fail_expecting(parser, "the end of the file");
}

Module *module_parse(Context *ctx, const Source *source) {
    if (!is_ir_text(source))
        fail(ctx, STATUS_INPUT, (Pos){source, 1, 1}, "IR text starts with the line '%s %d'", IR_HEADER,
             IR_VERSION);
    Parser parser = {.ctx = ctx};
    lex_start(&parser, source, HEADER_BYTES);
    if (!context_try(ctx, parse_module, &parser)) {
        Diagnostic error = *context_error(ctx);
        if (!error.pos.source) error.pos = parser.token.pos; /* the constructors know no positions */
        fail_with(ctx, &error);
    }
    module_verify(parser.module);
    EACH (stated, parser.stated) *stated->at = stated->value;
    return parser.module;
}
