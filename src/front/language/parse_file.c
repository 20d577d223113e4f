/* Parsing blocks, functions, imports and the file as a whole. */
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "front/language/parser.h"

static void skip_separators(Parser *parser) {
    while (parser_accept(parser, TOKEN_NEWLINE) || parser_accept(parser, TOKEN_SEMICOLON)) continue;
}

void parser_expect_separator(const Parser *parser) {
    const TokenKind kind = parser->token->kind;
    if (kind != TOKEN_NEWLINE && kind != TOKEN_SEMICOLON && kind != TOKEN_CLOSE_BRACE && kind != TOKEN_END)
        parser_reject(parser, "the end of the statement");
}

static Statement parse_if(Parser *parser) {
    Statement statement = {.kind = STATEMENT_IF, .pos = parser->token++->pos};
    statement.value = parse_expression(parser);
    statement.body = parse_block(parser);
    parser_accept(parser, TOKEN_NEWLINE);
    if (!parser_accept(parser, TOKEN_ELSE)) return statement;
    parser_nest(parser);
    if (parser->token->kind == TOKEN_IF)
        PUSH(parser->ctx, statement.otherwise, parse_if(parser));
    else
        statement.otherwise = parse_block(parser);
    parser->nesting--;
    return statement;
}

static Statement parse_repeat(Parser *parser) {
    Statement statement = {.kind = STATEMENT_REPEAT, .pos = parser->token++->pos};
    statement.value = parse_loop_range(parser);
    statement.body = parse_block(parser);
    return statement;
}

static Statement parse_assignment(Parser *parser) {
    Statement statement = {.kind = STATEMENT_ASSIGN, .pos = parser->token->pos};
    do PUSH(parser->ctx, statement.targets, parse_target(parser));
    while (parser_accept(parser, TOKEN_COMMA));
    EACH (target, statement.targets)
        if (statement.targets.count > 1 && (*target)->kind != AST_NAME)
            fail(parser->ctx, STATUS_INPUT, (*target)->pos,
                 "several results go to plain names, without subscripts");
    if (statement.targets.count == 1 && parser_accept(parser, TOKEN_ADD_ASSIGN))
        statement.kind = STATEMENT_ACCUMULATE;
    else
        parser_expect(parser, TOKEN_ASSIGN);
    statement.value = parse_expression(parser);
    parser_expect_separator(parser);
    return statement;
}

static Statement parse_statement(Parser *parser) {
    if (parser->in_routine && parser->token->kind != TOKEN_IF) return parse_routine_statement(parser);
    switch (parser->token->kind) {
    case TOKEN_IF: return parse_if(parser);
    case TOKEN_REPEAT: return parse_repeat(parser);
    case TOKEN_FOR:
        fail(parser->ctx, STATUS_INPUT, parser->token->pos,
             "a function loops with 'repeat t in 0..n', not 'for'");
    default: return parse_assignment(parser);
    }
}

static bool starts_declaration(const Parser *parser) {
    return parser->token->kind == TOKEN_FN || parser->token->kind == TOKEN_COLLECTIVE ||
           (parser_sees_word(parser, "proc") && parser->token[1].kind == TOKEN_NAME);
}

Statements parse_block(Parser *parser) {
    Statements block = {0};
    parser_accept(parser, TOKEN_NEWLINE);
    const Pos opening = parser_expect(parser, TOKEN_OPEN_BRACE)->pos;
    parser_nest(parser);
    for (skip_separators(parser); !parser_accept(parser, TOKEN_CLOSE_BRACE); skip_separators(parser)) {
        if (starts_declaration(parser) || parser->token->kind == TOKEN_END)
            fail(parser->ctx, STATUS_INPUT, opening, "this '{' has no matching '}'");
        PUSH(parser->ctx, block, parse_statement(parser));
    }
    parser->nesting--;
    return block;
}

static void parse_type(Parser *parser, Parameter *parameter) {
    const Token *name = parser_expect_name(parser, "a type");
    if (!dtype_named(name->text, &parameter->type) || parameter->type >= TYPE_INDEX)
        fail(parser->ctx, STATUS_INPUT, name->pos,
             "unknown type '%s'; the types are f64, f32, bf16, f16, i8 to i64, u8 to u64 and bool",
             name->text);
    if (!parser_accept(parser, TOKEN_OPEN_BRACKET)) return;
    while (parser_next_item(parser, TOKEN_CLOSE_BRACKET, parameter->shape.count)) {
        if (parameter->shape.count == MAX_USER_RANK)
            fail(parser->ctx, STATUS_INPUT, parser->token->pos, "a tensor has at most %d axes",
                 MAX_USER_RANK);
        PUSH(parser->ctx, parameter->shape, parse_expression(parser));
    }
}

static const char *spell_tokens(Context *ctx, const Token *from, const Token *to) {
    Text text = {.ctx = ctx};
    for (const Token *token = from; token < to; token++) {
        const char *space = token_precedence(token->kind) == BINDS_NOTHING ? "" : " ";
        text_printf(&text, "%s%s%s", space, token->text, token->kind == TOKEN_COMMA ? " " : space);
    }
    return text_string(&text);
}

/* These are no keywords: they are known by standing before a type. */
static void parse_qualifiers(Parser *parser, Parameter *parameter, bool of_result) {
    for (;; parser->token++) {
        if (!parameter->replicated && parser_sees_word(parser, "replicated"))
            parameter->replicated = true;
        else if (!parameter->inout && parser_sees_word(parser, "inout"))
            parameter->inout = true;
        else
            return;
        if (parameter->inout && of_result)
            fail(parser->ctx, STATUS_INPUT, parser->token->pos,
                 "a result cannot be inout: declare '%s' among the parameters", parameter->name);
    }
}

static Parameters parse_parameters(Parser *parser, bool are_results) {
    Parameters list = {0};
    parser_expect(parser, TOKEN_OPEN_PAREN);
    while (parser_next_item(parser, TOKEN_CLOSE_PAREN, list.count)) {
        const Token *name =
            parser_expect_name(parser, are_results ? "a result's name" : "a parameter's name");
        Parameter parameter = {.name = name->text, .pos = name->pos};
        if (parser_accept(parser, TOKEN_COLON)) {
            parse_qualifiers(parser, &parameter, are_results);
            const Token *type = parser->token;
            parse_type(parser, &parameter);
            parameter.type_text = spell_tokens(parser->ctx, type, parser->token);
        } else if (!are_results && parser_accept(parser, TOKEN_ASSIGN)) {
            parameter.preset = parse_expression(parser);
        } else {
            parser_reject(parser, are_results ? "':' and a type" : "':' and a type, or '=' and a default");
        }
        PUSH(parser->ctx, list, parameter);
    }
    return list;
}

/* What the names of one signature stand for. */
typedef struct {
    Context *ctx;
    Definition *definition;
    Table declared;
} Signature;

static void check_unreserved(Context *ctx, const char *name, Pos pos) {
    if (name[0] == '_') fail(ctx, STATUS_INPUT, pos, "a name in a signature cannot start with an underscore");
}

static void declare(Signature *signature, const Parameter *parameter) {
    check_unreserved(signature->ctx, parameter->name, parameter->pos);
    if (table_get(&signature->declared, parameter->name))
        fail(signature->ctx, STATUS_INPUT, parameter->pos,
             "'%s' is declared twice: each parameter and result needs a name of its own", parameter->name);
    table_put(signature->ctx, &signature->declared, parameter->name, parameter);
}

static void collect_sizes(Signature *signature, Asts shape) {
    EACH (part, shape) {
        Ast *ast = *part;
        collect_sizes(signature, ast->parts);
        if (ast->kind != AST_NAME) continue;
        const Parameter *parameter = table_get(&signature->declared, ast->name);
        if (parameter && !parameter->preset)
            fail(signature->ctx, STATUS_INPUT, ast->pos,
                 "'%s' is a tensor, but a shape is made of sizes and constants", ast->name);
        check_unreserved(signature->ctx, ast->name, ast->pos);
        if (!parameter && table_add(signature->ctx, &signature->definition->size_named, ast->name))
            PUSH(signature->ctx, signature->definition->sizes, ast);
    }
}

static void resolve_signature(Context *ctx, Definition *definition) {
    Signature signature = {.ctx = ctx, .definition = definition};
    EACH (parameter, definition->parameters) declare(&signature, parameter);
    EACH (result, definition->results)
        if (!result->inout) declare(&signature, result);
    EACH (parameter, definition->parameters) {
        table_put(ctx, &definition->parameter_named, parameter->name, parameter);
        collect_sizes(&signature, parameter->shape);
    }
    EACH (result, definition->results) collect_sizes(&signature, result->shape);
}

static const Token *parse_new_name(Parser *parser, const Program *file, const char *wanted) {
    const Token *name = parser_expect_name(parser, wanted);
    const Definition *function = table_get(&file->definition_named, name->text);
    const Routine *routine = table_get(&file->routine_named, name->text);
    if (function || routine)
        fail(parser->ctx, STATUS_INPUT, name->pos, "'%s' is already defined, on line %d", name->text,
             function ? function->pos.line : routine->pos.line);
    return name;
}

static void parse_routine(Parser *parser, Program *file) {
    const bool is_collective = parser->token++->kind == TOKEN_COLLECTIVE;
    const Token *name =
        parse_new_name(parser, file, is_collective ? "the collective's name" : "the procedure's name");
    Routine *routine = NEW(parser->ctx, Routine);
    *routine = (Routine){.name = name->text, .pos = name->pos, .file = file};
    table_put(parser->ctx, &file->routine_named, routine->name, routine);
    parser->in_routine = true;
    if (is_collective) {
        parse_collective(parser, routine);
        PUSH(parser->ctx, file->collectives, routine);
    } else {
        parse_procedure(parser, routine);
        PUSH(parser->ctx, file->procedures, routine);
    }
    parser->in_routine = false;
}

static void parse_function(Parser *parser, Program *file) {
    Context *ctx = parser->ctx;
    const Token *name = parse_new_name(parser, file, "the function's name");
    Definition *definition = NEW(ctx, Definition);
    *definition = (Definition){.name = name->text, .pos = name->pos, .file = file};
    definition->parameters = parse_parameters(parser, false);
    parser_accept(parser, TOKEN_NEWLINE);
    EACH (parameter, definition->parameters)
        if (parameter->inout) PUSH(ctx, definition->results, *parameter);
    if (!definition->results.count || parser->token->kind == TOKEN_ARROW) {
        parser_expect(parser, TOKEN_ARROW);
        const Parameters declared = parse_parameters(parser, true);
        EACH (result, declared) PUSH(ctx, definition->results, *result);
    }
    if (!definition->results.count)
        fail(ctx, STATUS_INPUT, name->pos, "'%s' needs a result, or an inout parameter", name->text);
    resolve_signature(ctx, definition);
    definition->body = parse_block(parser);
    table_put(ctx, &file->definition_named, definition->name, definition);
    PUSH(ctx, file->definitions, definition);
}

static Import parse_import(Parser *parser) {
    const Token *token = parser->token;
    Import import = {.name = token->text, .pos = token->pos};
    if (parser_accept(parser, TOKEN_STRING)) {
        const char *slash = strrchr(token->text, '/'), *base = slash ? slash + 1 : token->text;
        import.path = token->text;
        import.name = intern_bytes(parser->ctx, base, strcspn(base, "."));
    } else {
        parser_expect_name(parser, "the name of a library, or a path in quotes");
    }
    parser_expect_separator(parser);
    return import;
}

Program *parse_file(Context *ctx, const Source *source) {
    Parser parser = {.ctx = ctx, .token = tokenize(ctx, source)};
    Program *file = NEW(ctx, Program);
    file->source = source;
    for (skip_separators(&parser); parser.token->kind != TOKEN_END; skip_separators(&parser)) {
        if (parser_accept(&parser, TOKEN_FN))
            parse_function(&parser, file);
        else if (parser_accept(&parser, TOKEN_IMPORT))
            PUSH(ctx, file->imports, parse_import(&parser));
        else if (parser.token->kind == TOKEN_COLLECTIVE || parser_sees_word(&parser, "proc"))
            parse_routine(&parser, file);
        else
            parser_reject(&parser, "'fn', 'collective', 'proc' or 'import'");
    }
    return file;
}
