/* Resolving calls and members: finding what is meant, and putting each argument in its parameter's place. */
#include <string.h>

#include "base/text.h"
#include "front/language/collective/code.h"
#include "front/language/suggestion.h"

#define REJECT(resolver, pos, ...) fail((resolver)->ctx, STATUS_INPUT, pos, __VA_ARGS__)

static const Builtin *const builtin_tables[] = {chunk_builtins, number_builtins, list_builtins};

/* NULL if there is none; then the suggestion, if there is one, has seen them all. */
static const Builtin *builtin_named(const char *name, bool is_member, Suggestion *suggestion) {
    for (int table = 0; table < COUNT_OF(builtin_tables); table++)
        for (const Builtin *builtin = builtin_tables[table]; builtin->name; builtin++) {
            if ((builtin->form != BUILTIN_FUNCTION) != is_member) continue;
            if (!strcmp(builtin->name, name)) return builtin;
            if (suggestion) suggest_name(suggestion, builtin->name);
        }
    return NULL;
}

/* ---- Arguments ---- */

typedef struct {
    const char *const *names;
    int count;
    bool takes_more;
} Places;

static int place_named(Resolver *resolver, const Code *call, Places places, const Ast *argument) {
    for (int place = 0; place < places.count; place++)
        if (!strcmp(places.names[place], argument->name)) return place;
    Suggestion suggestion = {.wrong = argument->name};
    for (int place = 0; place < places.count; place++) suggest_name(&suggestion, places.names[place]);
    REJECT(resolver, argument->pos, "'%s' has no parameter '%s'%s", call->name, argument->name,
           suggestion_text(resolver->ctx, suggestion));
}

static Code *start_call(Resolver *resolver, CodeKind kind, const Ast *ast, Asts arguments, Places places) {
    const bool has_more = places.takes_more && arguments.count > places.count;
    Code *call = code_start(resolver, kind, ast->pos, has_more ? arguments.count : places.count);
    const int owners = kind == CODE_BUILTIN && ast->kind != AST_CALL;
    call->name = ast->name;
    for (int at = 0; at < arguments.count; at++) {
        const Ast *argument = arguments.at[at];
        const bool is_named = argument->kind == AST_NAMED;
        if (!is_named && at && arguments.at[at - 1]->kind == AST_NAMED)
            REJECT(resolver, argument->pos, "arguments by position come before those by name");
        const int place = is_named ? place_named(resolver, call, places, argument) : at;
        if (place >= call->count)
            REJECT(resolver, argument->pos, "too many arguments: '%s' takes %d", call->name,
                   call->count - owners);
        if (call->parts[place]) REJECT(resolver, argument->pos, "'%s' is given twice", argument->name);
        call->parts[place] = resolve_value(resolver, is_named ? argument->parts.at[0] : argument);
    }
    return call;
}

static void require_argument(Resolver *resolver, const Code *call, int place, const char *name) {
    if (!call->parts[place])
        REJECT(resolver, call->pos, "the argument '%s' of '%s' is missing", name, call->name);
}

static const Code *call_builtin(Resolver *resolver, const Ast *ast, const Builtin *builtin) {
    Places places = {builtin->parameters, 0, builtin->takes_more};
    while (places.names[places.count]) places.count++;
    Code *call = start_call(resolver, CODE_BUILTIN, ast, ast->parts, places);
    call->builtin = builtin;
    for (int place = 0; place < builtin->required; place++)
        require_argument(resolver, call, place, places.names[place]);
    return code_finish(resolver, call);
}

static const Code *call_procedure(Resolver *resolver, const Ast *ast, Asts arguments,
                                  const Routine *routine) {
    if (routine->head)
        REJECT(resolver, ast->pos, "'%s' is a collective, and only a 'proc' can be called", routine->name);
    const Parameters parameters = routine->parameters;
    const char **names = NEW_ARRAY(resolver->ctx, const char *, parameters.count);
    for (int place = 0; place < parameters.count; place++) names[place] = parameters.at[place].name;
    Code *call = start_call(resolver, CODE_CALL, ast, arguments, (Places){names, parameters.count, false});
    for (int place = 0; place < parameters.count; place++)
        if (!parameters.at[place].preset) require_argument(resolver, call, place, names[place]);
    Procedure *callee = RECORD(resolver->ctx, &resolver->procedure_of, routine, Procedure);
    if (!callee->routine) PUSH(resolver->ctx, resolver->procedures, callee);
    callee->routine = routine;
    call->callee = callee;
    return code_finish(resolver, call);
}

/* ---- Finding the callee ---- */

static const Program *file_at_hand(const Resolver *resolver) {
    return resolver->procedure->routine->file;
}

static const Routine *imported_routine(Resolver *resolver, const Ast *call, const char *qualifier) {
    const Routine *found = NULL;
    EACH (import, file_at_hand(resolver)->imports) {
        const Routine *candidate = table_get(&import->file->routine_named, call->name);
        if (!candidate || (qualifier && qualifier != import->name)) continue;
        if (found && found != candidate)
            REJECT(resolver, call->pos, "both %s and %s define '%s': write '%s.%s' or the like",
                   found->file->source->path, import->file->source->path, call->name, import->name,
                   call->name);
        found = candidate;
    }
    return found;
}

static _Noreturn void reject_callee(Resolver *resolver, const Ast *call) {
    const Program *file = file_at_hand(resolver);
    if (table_get(&file->definition_named, call->name))
        REJECT(resolver, call->pos, "'%s' is a function on tensors, and only a 'proc' can be called here",
               call->name);
    Suggestion suggestion = {.wrong = call->name};
    builtin_named(call->name, false, &suggestion);
    EACH (procedure, file->procedures) suggest_name(&suggestion, (*procedure)->name);
    EACH (import, file->imports)
        EACH (procedure, import->file->procedures) suggest_name(&suggestion, (*procedure)->name);
    REJECT(resolver, call->pos, "unknown procedure '%s'%s", call->name,
           suggestion_text(resolver->ctx, suggestion));
}

/* The file's own procedures come first, then the built-in ones, then the imported ones. */
static const Code *resolve_plain_call(Resolver *resolver, const Ast *call) {
    const Routine *routine = table_get(&file_at_hand(resolver)->routine_named, call->name);
    const Builtin *builtin = builtin_named(call->name, false, NULL);
    if (builtin && (!routine || routine->head)) return call_builtin(resolver, call, builtin);
    if (!routine) routine = imported_routine(resolver, call, NULL);
    if (!routine) reject_callee(resolver, call);
    return call_procedure(resolver, call, call->parts, routine);
}

static bool names_import(const Resolver *resolver, const Ast *owner) {
    if (owner->kind != AST_NAME || table_get(&resolver->local_named, owner->name)) return false;
    EACH (import, file_at_hand(resolver)->imports)
        if (import->name == owner->name) return true;
    return false;
}

static const Code *resolve_qualified_call(Resolver *resolver, const Ast *call) {
    const char *qualifier = call->parts.at[0]->name;
    const Routine *routine = imported_routine(resolver, call, qualifier);
    if (!routine) REJECT(resolver, call->pos, "'%s' has no procedure '%s'", qualifier, call->name);
    const Asts arguments = {.at = call->parts.at + 1, .count = call->parts.count - 1};
    return call_procedure(resolver, call, arguments, routine);
}

static const Code *resolve_member(Resolver *resolver, const Ast *member) {
    const Builtin *builtin = builtin_named(member->name, true, NULL);
    if (!builtin) {
        resolve_value(resolver, member->parts.at[0]); /* it may be a missing import */
        Suggestion suggestion = {.wrong = member->name};
        builtin_named(member->name, true, &suggestion);
        REJECT(resolver, member->pos, "neither references nor lists have '%s'%s", member->name,
               suggestion_text(resolver->ctx, suggestion));
    }
    if ((builtin->form == BUILTIN_METHOD) != (member->kind == AST_METHOD))
        REJECT(resolver, member->pos, "'%s' %s", member->name,
               member->kind == AST_METHOD ? "takes no parentheses" : "needs arguments in parentheses");
    return call_builtin(resolver, member, builtin);
}

const Code *resolve_call(Resolver *resolver, const Ast *call) {
    if (call->kind == AST_CALL) return resolve_plain_call(resolver, call);
    if (call->kind == AST_METHOD && names_import(resolver, call->parts.at[0]))
        return resolve_qualified_call(resolver, call);
    return resolve_member(resolver, call);
}
