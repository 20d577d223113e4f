/* Resolving names and expressions. */
#include <string.h>

#include "base/text.h"
#include "front/language/collective/code.h"
#include "front/language/suggestion.h"
#include "ir/collective.h"

static const struct {
    const char *name;
    Code code;
} predefined[] = {
    {"ranks", {CODE_GLOBAL, .slot = GLOBAL_RANKS}},
    {"root", {CODE_GLOBAL, .slot = GLOBAL_ROOT}},
    {"chunks", {CODE_GLOBAL, .slot = GLOBAL_CHUNKS}},
    {"inplace", {CODE_GLOBAL, .slot = GLOBAL_INPLACE}},
    {"input", {CODE_CONSTANT, .constant = {DATUM_BUFFER, .buffer = AREA_INPUT}}},
    {"output", {CODE_CONSTANT, .constant = {DATUM_BUFFER, .buffer = AREA_OUTPUT}}},
    {"scratch", {CODE_CONSTANT, .constant = {DATUM_BUFFER, .buffer = AREA_SCRATCH}}},
    {"true", {CODE_CONSTANT, .constant = {DATUM_BOOL, .number = true}}},
    {"false", {CODE_CONSTANT, .constant = {DATUM_BOOL, .number = false}}},
};

static const Code *predefined_code(const char *name) {
    for (int at = 0; at < COUNT_OF(predefined); at++)
        if (!strcmp(predefined[at].name, name)) return &predefined[at].code;
    return NULL;
}

bool is_predefined(const char *name) {
    return predefined_code(name);
}

Code *code_start(Resolver *resolver, CodeKind kind, Pos pos, int part_count) {
    if (++resolver->depth > resolver->procedure->depth) resolver->procedure->depth = resolver->depth;
    Code *code = NEW(resolver->ctx, Code);
    *code = (Code){.kind = kind, .pos = pos, .number = resolver->code_count++, .count = part_count};
    code->parts = NEW_ARRAY(resolver->ctx, const Code *, part_count);
    return code;
}

const Code *code_finish(Resolver *resolver, const Code *code) {
    resolver->depth--;
    return code;
}

void local_declare(Resolver *resolver, const char *name, int slot) {
    Local *local = NEW(resolver->ctx, Local);
    *local = (Local){slot};
    table_put(resolver->ctx, &resolver->local_named, name, local);
    PUSH(resolver->ctx, resolver->local_names, name);
}

const Local *local_hide(Resolver *resolver, const char *name) {
    const Local *hidden = table_get(&resolver->local_named, name);
    local_declare(resolver, name, resolver->procedure->slot_count++);
    return hidden;
}

void local_restore(Resolver *resolver, const char *name, const Local *hidden) {
    table_put(resolver->ctx, &resolver->local_named, name, hidden);
}

static _Noreturn void reject_name(const Resolver *resolver, const char *name, Pos pos) {
    Suggestion suggestion = {.wrong = name};
    EACH (other, resolver->local_names)
        if (table_get(&resolver->local_named, *other)) suggest_name(&suggestion, *other);
    for (int at = 0; at < COUNT_OF(predefined); at++) suggest_name(&suggestion, predefined[at].name);
    fail(resolver->ctx, STATUS_INPUT, pos, "unknown name '%s'%s", name,
         suggestion_text(resolver->ctx, suggestion));
}

const Code *resolve_name(Resolver *resolver, const char *name, Pos pos) {
    const Local *local = table_get(&resolver->local_named, name);
    const Code *meaning = local ? &(Code){CODE_LOCAL, .slot = local->slot} : predefined_code(name);
    if (!meaning) reject_name(resolver, name, pos);
    Code *code = NEW(resolver->ctx, Code);
    *code = *meaning;
    code->name = name;
    code->pos = pos;
    code->number = resolver->code_count++;
    return code;
}

static const Code *resolve_literal(Resolver *resolver, const Ast *ast) {
    Code *code = code_start(resolver, CODE_CONSTANT, ast->pos, 0);
    if (ast->kind == AST_STRING)
        code->constant = (Datum){DATUM_STRING, .text = intern(resolver->ctx, ast->name)};
    else if (ast->number.type == TYPE_INDEX)
        code->constant = integer_datum(ast->number.value.integer);
    else
        fail(resolver->ctx, STATUS_INPUT, ast->pos, "the numbers of a collective are integers below 2^63");
    return code_finish(resolver, code);
}

static const Code *resolve_parts(Resolver *resolver, CodeKind kind, const Ast *ast, int part_count) {
    Code *code = code_start(resolver, kind, ast->pos, part_count);
    code->operation = ast->token;
    for (int at = 0; at < ast->parts.count; at++)
        code->parts[at] = resolve_value(resolver, ast->parts.at[at]);
    return code_finish(resolver, code);
}

static const Code *resolve_comprehension(Resolver *resolver, const Ast *ast) {
    Code *code = code_start(resolver, CODE_COMPREHENSION, ast->pos, 4);
    code->parts[1] = resolve_value(resolver, ast->parts.at[1]);
    const Local *hidden = local_hide(resolver, ast->name);
    code->parts[0] = resolve_name(resolver, ast->name, ast->pos);
    code->parts[2] = resolve_value(resolver, ast->parts.at[0]);
    if (ast->parts.count > 2) code->parts[3] = resolve_value(resolver, ast->parts.at[2]);
    local_restore(resolver, ast->name, hidden);
    return code_finish(resolver, code);
}

const Code *resolve_value(Resolver *resolver, const Ast *ast) {
    const int count = ast->parts.count;
    switch (ast->kind) {
    case AST_NUMBER:
    case AST_STRING: return resolve_literal(resolver, ast);
    case AST_NAME: return resolve_name(resolver, ast->name, ast->pos);
    case AST_UNARY: return resolve_parts(resolver, CODE_UNARY, ast, count);
    case AST_CHAIN: return resolve_parts(resolver, CODE_CHAIN, ast, count);
    case AST_STEP: return resolve_parts(resolver, CODE_STEP, ast, count);
    case AST_SUBSCRIPT: return resolve_parts(resolver, CODE_SUBSCRIPT, ast, count);
    case AST_LIST: return resolve_parts(resolver, CODE_LIST, ast, count);
    case AST_RANGE: return resolve_parts(resolver, CODE_RANGE, ast, 3);
    case AST_COMPREHENSION: return resolve_comprehension(resolver, ast);
    case AST_CALL:
    case AST_METHOD:
    case AST_PROPERTY: return resolve_call(resolver, ast);
    default: fail_bug(resolver->ctx, "a collective holds an expression of a function");
    }
}
