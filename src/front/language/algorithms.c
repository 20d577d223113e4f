/* The algorithms that collective calls name: finding one, and tracing it for the module's ranks. The driver
 * proves them. */
#include <inttypes.h>

#include "front/language/elaborator.h"
#include "front/language/language.h"

static const Routine *collective_in(const Program *file, const char *name) {
    const Routine *routine = table_get(&file->routine_named, name);
    return routine && routine->head ? routine : NULL;
}

const Routine *find_algorithm(Elaborator *el, const Ast *ast) {
    if (ast->kind != AST_NAME && ast->kind != AST_CALL) return NULL;
    const Program *file = el->frame->definition->file;
    const char *qualifier = ast->kind == AST_CALL ? ast->qualifier : NULL;
    const Routine *found = qualifier ? NULL : collective_in(file, ast->name);
    if (found) return found;
    EACH (import, file->imports) {
        const Routine *candidate = collective_in(import->file, ast->name);
        if (!candidate || (qualifier && qualifier != import->name)) continue;
        if (found && found != candidate)
            reject(el, ast->pos, "both %s and %s define '%s': write '%s.%s' or the like",
                   found->file->source->path, import->file->source->path, ast->name, import->name, ast->name);
        found = candidate;
    }
    return found;
}

static _Noreturn void reject_algorithm(Elaborator *el, const Ast *ast) {
    if (ast->kind != AST_NAME && ast->kind != AST_CALL)
        reject(el, ast->pos, "an algorithm is the name of a collective of this file or of an import");
    const Program *file = el->frame->definition->file;
    Suggestion suggestion = {.wrong = ast->name};
    EACH (own, file->collectives) suggest_name(&suggestion, (*own)->name);
    EACH (import, file->imports)
        EACH (imported, import->file->collectives) suggest_name(&suggestion, (*imported)->name);
    const char *advice = suggestion_text(el->ctx, suggestion);
    reject(el, ast->pos, "no collective of this file or its imports is named '%s'%s", ast->name,
           *advice ? advice : "; 'import collectives' brings in the library's");
}

static Define algorithm_parameter(Elaborator *el, const Routine *routine, const Ast *argument) {
    if (argument->kind != AST_NAMED)
        reject(el, argument->pos, "the parameters of '%s' are given by name", routine->name);
    if (!language_collective_takes(el->ctx, routine->file, routine->name, argument->name))
        reject(el, argument->pos, "'%s' has no parameter '%s'", routine->name, argument->name);
    const Expr *value = evaluate_element(el, argument->parts.at[0]).expr;
    if (!expr_is_const(value) || dtype_is_float(value->type))
        reject(el, argument->pos, "'%s' must be an integer or a bool, known when compiling", argument->name);
    if (value->type == TYPE_BOOL) return (Define){argument->name, value->value.integer ? "true" : "false"};
    return (Define){argument->name, format(el->ctx, "%" PRId64, value->value.integer)};
}

static void require_usable(Elaborator *el, const Ast *ast, const Routine *routine, Defines defines) {
    Context *ctx = el->ctx;
    const char *refusal = language_collective_refusal(ctx, routine->file, routine->name, defines,
                                                      el->fn->module->ranks, NOT_GIVEN);
    if (!refusal) return;
    el->fixed_ranks = language_collective_ranks(ctx, routine->file, routine->name, defines);
    reject(el, ast->pos, "%s", refusal);
}

static const Algorithm *trace_algorithm(Elaborator *el, const Ast *ast, const Routine *routine,
                                        Defines defines) {
    Context *ctx = el->ctx;
    Module *module = el->fn->module;
    require_usable(el, ast, routine, defines);
    const ChunkProgram *program =
        language_collective(ctx, routine->file, routine->name, defines, module->ranks, NOT_GIVEN, NULL);
    if (program->transfers.count > MAX_ALGORITHM_TRANSFERS)
        reject(el, ast->pos,
               "'%s' has %d transfers on %d ranks, but a function can name an algorithm of at most %d",
               routine->name, program->transfers.count, module->ranks, MAX_ALGORITHM_TRANSFERS);
    Algorithm *algorithm = module_add_algorithm(module, routine->name, program->collective.kind,
                                                language_print_chunks(ctx, program));
    algorithm->program = program;
    algorithm->pos = ast->pos;
    return algorithm;
}

const Algorithm *evaluate_algorithm(Elaborator *el, const Ast *ast, CollectiveKind kind) {
    Context *ctx = el->ctx;
    const Routine *routine = find_algorithm(el, ast);
    if (!routine) reject_algorithm(el, ast);
    const CollectiveKind its_kind = language_collective_kind(ctx, routine->file, routine->name);
    if (its_kind != kind)
        reject(el, ast->pos, "%s needs an algorithm of kind %s, but '%s' is of kind %s", exchange_name(kind),
               collective_kind_name(kind), routine->name, collective_kind_name(its_kind));
    Defines defines = {0};
    Text spelled = {.ctx = ctx};
    EACH (argument, ast->parts) {
        PUSH(ctx, defines, algorithm_parameter(el, routine, *argument));
        text_printf(&spelled, "%s=%s,", LAST(defines).name, LAST(defines).value);
    }
    Table *variants = RECORD(ctx, &el->algorithms, routine, Table);
    const char *key = intern(ctx, text_string(&spelled));
    if (!table_get(variants, key)) table_put(ctx, variants, key, trace_algorithm(el, ast, routine, defines));
    return table_get(variants, key);
}
