/* Resolving statements and procedures. A name that a routine assigns anywhere is local to all of it. */
#include "front/language/collective/code.h"

static void declare_target(Resolver *resolver, const Ast *target) {
    if (target->kind != AST_NAME || table_get(&resolver->local_named, target->name)) return;
    if (is_predefined(target->name))
        fail(resolver->ctx, STATUS_INPUT, target->pos, "'%s' is predefined, and cannot be assigned",
             target->name);
    local_hide(resolver, target->name);
}

static void declare_targets(Resolver *resolver, Statements block) {
    EACH (statement, block) {
        EACH (target, statement->targets) declare_target(resolver, *target);
        declare_targets(resolver, statement->body);
        declare_targets(resolver, statement->otherwise);
    }
}

void resolve_locals(Resolver *resolver, Procedure *procedure) {
    const Parameters parameters = procedure->routine->parameters;
    resolver->procedure = procedure;
    resolver->local_named = (Table){0};
    resolver->local_names.count = 0;
    procedure->presets = NEW_ARRAY(resolver->ctx, const Code *, parameters.count);
    procedure->slot_count = parameters.count;
    for (int at = 0; at < parameters.count; at++) { /* a default sees only the parameters before it */
        const Parameter *parameter = &parameters.at[at];
        if (parameter->preset) procedure->presets[at] = resolve_value(resolver, parameter->preset);
        local_declare(resolver, parameter->name, at);
    }
    declare_targets(resolver, procedure->routine->body);
}

/* The statement's value, then these. */
static const Code *resolve_with_value(Resolver *resolver, CodeKind kind, const Statement *statement,
                                      Asts rest) {
    Code *code = code_start(resolver, kind, statement->pos, 1 + rest.count);
    code->operation = statement->operation;
    if (statement->value) code->parts[0] = resolve_value(resolver, statement->value);
    for (int at = 0; at < rest.count; at++) code->parts[1 + at] = resolve_value(resolver, rest.at[at]);
    return code_finish(resolver, code);
}

const Code *resolve_claim(Resolver *resolver, const Statement *claim) {
    return resolve_with_value(resolver, CODE_CLAIM, claim, claim->message);
}

static const Code *resolve_if(Resolver *resolver, const Statement *statement) {
    Code *code = code_start(resolver, CODE_IF, statement->pos, 3);
    code->parts[0] = resolve_value(resolver, statement->value);
    code->parts[1] = resolve_block(resolver, statement->body);
    code->parts[2] = resolve_block(resolver, statement->otherwise);
    return code_finish(resolver, code);
}

static const Code *resolve_loop(Resolver *resolver, CodeKind kind, const Statement *statement) {
    const int names = statement->targets.count, returns = resolver->returns;
    Code *loop = code_start(resolver, kind, statement->pos, names + 2), *outer = resolver->loop;
    for (int at = 0; at < names; at++)
        loop->parts[2 + at] = resolve_value(resolver, statement->targets.at[at]);
    loop->parts[0] = resolve_value(resolver, statement->value);
    resolver->loop = loop;
    loop->parts[1] = resolve_block(resolver, statement->body);
    resolver->loop = outer;
    loop->may_end_early |= resolver->returns > returns;
    return code_finish(resolver, loop);
}

static const Code *resolve_jump(Resolver *resolver, CodeKind kind, const Statement *statement) {
    if (!resolver->loop)
        fail(resolver->ctx, STATUS_INPUT, statement->pos, "'%s' is outside a loop",
             kind == CODE_BREAK ? "break" : "continue");
    resolver->loop->may_end_early |= kind == CODE_BREAK;
    return code_finish(resolver, code_start(resolver, kind, statement->pos, 0));
}

static const Code *resolve_return(Resolver *resolver, const Statement *statement) {
    if (statement->value && resolver->procedure->routine->head)
        fail(resolver->ctx, STATUS_INPUT, statement->value->pos, "a collective returns no value");
    resolver->returns++;
    return resolve_with_value(resolver, CODE_RETURN, statement, (Asts){0});
}

static const Code *resolve_statement(Resolver *resolver, const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_ASSIGN: return resolve_with_value(resolver, CODE_ASSIGN, statement, statement->targets);
    case STATEMENT_ACCUMULATE:
        return resolve_with_value(resolver, CODE_ACCUMULATE, statement, statement->targets);
    case STATEMENT_IF: return resolve_if(resolver, statement);
    case STATEMENT_CALL: return resolve_call(resolver, statement->value);
    case STATEMENT_FOR: return resolve_loop(resolver, CODE_FOR, statement);
    case STATEMENT_WHILE: return resolve_loop(resolver, CODE_WHILE, statement);
    case STATEMENT_BREAK: return resolve_jump(resolver, CODE_BREAK, statement);
    case STATEMENT_CONTINUE: return resolve_jump(resolver, CODE_CONTINUE, statement);
    case STATEMENT_RETURN: return resolve_return(resolver, statement);
    case STATEMENT_ASSERT: return resolve_claim(resolver, statement);
    case STATEMENT_REQUIRE:
        fail(resolver->ctx, STATUS_INPUT, statement->pos,
             "requirements come first in a collective; elsewhere, use 'assert'");
    default: fail_bug(resolver->ctx, "a collective holds a statement of a function");
    }
}

const Code *resolve_block(Resolver *resolver, Statements block) {
    Code *code = code_start(resolver, CODE_BLOCK, NOWHERE, block.count);
    for (int at = 0; at < block.count; at++) code->parts[at] = resolve_statement(resolver, &block.at[at]);
    return code_finish(resolver, code);
}

void resolve_callees(Resolver *resolver) {
    for (int at = 0; at < resolver->procedures.count; at++) { /* the list grows meanwhile */
        Procedure *procedure = resolver->procedures.at[at];
        resolve_locals(resolver, procedure);
        procedure->body = resolve_block(resolver, procedure->routine->body);
    }
}
