/* Parsing collectives and procedures: their heads and their statements. */
#include "front/language/parser.h"

enum { MAX_PARAMETERS = 64 }; /* every call has a place for each */

static Statement start_statement(Parser *parser, StatementKind kind) {
    return (Statement){.kind = kind, .pos = parser->token++->pos};
}

static Statement parse_loop(Parser *parser, StatementKind kind) {
    Statement loop = start_statement(parser, kind);
    if (kind == STATEMENT_FOR) {
        do PUSH(parser->ctx, loop.targets, ast_at(parser, AST_NAME, parser_expect_name(parser, "a name")));
        while (parser_accept(parser, TOKEN_COMMA));
        parser_expect(parser, TOKEN_IN);
    }
    loop.value = parse_routine_value(parser);
    loop.body = parse_block(parser);
    return loop;
}

static Statement parse_return(Parser *parser) {
    Statement statement = start_statement(parser, STATEMENT_RETURN);
    const TokenKind next = parser->token->kind;
    if (next != TOKEN_NEWLINE && next != TOKEN_SEMICOLON && next != TOKEN_CLOSE_BRACE)
        statement.value = parse_routine_value(parser);
    return statement;
}

static Statement parse_claim(Parser *parser, StatementKind kind) {
    Statement claim = start_statement(parser, kind);
    claim.value = parse_expression(parser);
    while (parser_accept(parser, TOKEN_COMMA)) PUSH(parser->ctx, claim.message, parse_routine_value(parser));
    return claim;
}

static bool accept_accumulation(Parser *parser, Statement *statement) {
    const TokenKind kind = parser->token->kind;
    const bool is_pair = token_precedence(kind) > BINDS_COMPARISON && parser->token[1].kind == TOKEN_ASSIGN;
    if (statement->targets.count > 1 || (kind != TOKEN_ADD_ASSIGN && !is_pair)) return false;
    statement->kind = STATEMENT_ACCUMULATE;
    statement->operation = is_pair ? kind : TOKEN_PLUS;
    parser->token += 1 + is_pair;
    return true;
}

static Statement parse_assignment_or_call(Parser *parser) {
    Statement statement = {.kind = STATEMENT_ASSIGN, .pos = parser->token->pos};
    Ast *first = parse_expression(parser);
    if (first->kind == AST_CALL || first->kind == AST_METHOD)
        return (Statement){.kind = STATEMENT_CALL, .pos = statement.pos, .value = first};
    PUSH(parser->ctx, statement.targets, first);
    while (parser_accept(parser, TOKEN_COMMA)) PUSH(parser->ctx, statement.targets, parse_expression(parser));
    EACH (target, statement.targets)
        if ((*target)->kind != AST_NAME && (*target)->kind != AST_SUBSCRIPT)
            fail(parser->ctx, STATUS_INPUT, (*target)->pos,
                 "expected a call, or an assignment to a name or to an item of a list");
    if (!accept_accumulation(parser, &statement)) parser_expect(parser, TOKEN_ASSIGN);
    statement.value = parse_routine_value(parser);
    return statement;
}

static Statement parse_simple_statement(Parser *parser) {
    if (parser_sees_word(parser, "break")) return start_statement(parser, STATEMENT_BREAK);
    if (parser_sees_word(parser, "continue")) return start_statement(parser, STATEMENT_CONTINUE);
    if (parser_sees_word(parser, "return")) return parse_return(parser);
    if (parser_sees_word(parser, "assert")) return parse_claim(parser, STATEMENT_ASSERT);
    if (parser_sees_word(parser, "require")) return parse_claim(parser, STATEMENT_REQUIRE);
    return parse_assignment_or_call(parser);
}

Statement parse_routine_statement(Parser *parser) {
    if (parser->token->kind == TOKEN_REPEAT)
        fail(parser->ctx, STATUS_INPUT, parser->token->pos,
             "a collective loops with 'for i in 0..n', not 'repeat'");
    if (parser->token->kind == TOKEN_FOR) return parse_loop(parser, STATEMENT_FOR);
    if (parser_sees_word(parser, "while")) return parse_loop(parser, STATEMENT_WHILE);
    const Statement statement = parse_simple_statement(parser);
    parser_expect_separator(parser);
    return statement;
}

static Parameters parse_parameters(Parser *parser, bool need_defaults) {
    Parameters list = {0};
    Table declared = {0};
    parser_expect(parser, TOKEN_OPEN_PAREN);
    while (parser_next_item(parser, TOKEN_CLOSE_PAREN, list.count)) {
        const Token *name = parser_expect_name(parser, "a parameter's name");
        if (list.count == MAX_PARAMETERS)
            fail(parser->ctx, STATUS_INPUT, name->pos, "there can be at most %d parameters", MAX_PARAMETERS);
        if (!table_add(parser->ctx, &declared, name->text))
            fail(parser->ctx, STATUS_INPUT, name->pos, "'%s' is declared twice", name->text);
        Parameter parameter = {.name = name->text, .pos = name->pos};
        if (parser_accept(parser, TOKEN_ASSIGN))
            parameter.preset = parse_routine_value(parser);
        else if (need_defaults)
            parser_reject(parser, "'=' and a default");
        PUSH(parser->ctx, list, parameter);
    }
    return list;
}

void parse_collective(Parser *parser, Routine *collective) {
    if (parser->token->kind == TOKEN_OPEN_PAREN) collective->parameters = parse_parameters(parser, true);
    parser_accept(parser, TOKEN_NEWLINE);
    if (!parser_accept(parser, TOKEN_COLON)) parser_reject(parser, "':' and a kind, such as 'allreduce'");
    parser_accept(parser, TOKEN_NEWLINE);
    Ast *head = ast_at(parser, AST_CALL, parser_expect_name(parser, "a kind, such as 'allreduce'"));
    if (parser->token->kind == TOKEN_OPEN_PAREN) parse_routine_arguments(parser, head);
    collective->head = head;
    collective->body = parse_block(parser);
}

void parse_procedure(Parser *parser, Routine *procedure) {
    procedure->parameters = parse_parameters(parser, false);
    procedure->body = parse_block(parser);
}
