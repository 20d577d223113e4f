/* Calls: finding the function, matching arguments to its signature, and inlining its body. */
#include "front/language/elaborator.h"

typedef struct {
    const Ast *ast;
    Value value;
} Argument;

typedef struct {
    const Ast *ast;
    const Definition *callee;
    Table arguments; /* by the name of a parameter or a size */
} Call;

/* ---- Finding the function ---- */

static void suggest_from(Suggestion *suggestion, const Program *file) {
    EACH (definition, file->definitions) suggest_name(suggestion, (*definition)->name);
}

static _Noreturn void reject_function(Elaborator *el, const Ast *call) {
    const Program *file = el->frame->definition->file;
    Suggestion suggestion = {.wrong = call->name};
    bool import_exists = false;
    EACH (import, file->imports) {
        import_exists |= import->name == call->qualifier;
        if (!call->qualifier || import->name == call->qualifier) suggest_from(&suggestion, import->file);
    }
    if (call->qualifier && !import_exists) reject(el, call->pos, "'%s' is not imported", call->qualifier);
    if (call->qualifier)
        reject(el, call->pos, "'%s' has no function '%s'%s", call->qualifier, call->name,
               suggestion_text(el->ctx, suggestion));
    if (find_algorithm(el, call))
        reject(el, call->pos, "'%s' is an algorithm: name it in a collective call, as in all_reduce(x, %s)",
               call->name, call->name);
    if (is_reducer(call->name))
        reject(el, call->pos, "'%s' needs indices, as in %s[i](x[i])", call->name, call->name);
    if (binding_of(el, call->name)->kind == NAME_VALUE)
        reject(el, call->pos, "'%s' is a value, not a function: subscripts go in square brackets",
               call->name);
    suggest_from(&suggestion, file);
    suggest_builtins(&suggestion);
    for (CollectiveKind kind = 0; exchange_name(kind); kind++) suggest_name(&suggestion, exchange_name(kind));
    reject(el, call->pos, "unknown function '%s'%s", call->name, suggestion_text(el->ctx, suggestion));
}

static const Definition *imported_function(Elaborator *el, const Ast *call) {
    const Definition *found = NULL;
    EACH (import, el->frame->definition->file->imports) {
        count_step(el, call->pos);
        const Definition *candidate = table_get(&import->file->definition_named, call->name);
        if (!candidate || (call->qualifier && call->qualifier != import->name)) continue;
        if (found && found != candidate)
            reject(el, call->pos, "both %s and %s define '%s': write '%s.%s' or the like",
                   found->file->source->path, import->file->source->path, call->name, import->name,
                   call->name);
        found = candidate;
    }
    return found;
}

/* NULL for a built-in function or a collective call. The file's own come first, then the built-in ones, the
 * imported ones and the collective calls; but a function may wrap the one whose name it takes. */
static const Definition *callee_of(Elaborator *el, const Ast *call) {
    const Definition *caller = el->frame->definition;
    const Definition *own = call->qualifier ? NULL : table_get(&caller->file->definition_named, call->name);
    if (own && own != caller) return own;
    if (!call->qualifier && is_builtin(call->name)) return NULL;
    const Definition *imported = imported_function(el, call);
    if (!imported && !call->qualifier && exchange_named(call->name, &(CollectiveKind){0})) return NULL;
    if (!imported && !own) reject_function(el, call);
    return imported ? imported : own;
}

static void check_call_depth(Elaborator *el, const Call *call) {
    for (const Frame *frame = el->frame; frame; frame = frame->caller)
        if (frame->definition == call->callee)
            reject(el, call->ast->pos, "recursion is not supported: '%s' is already being called",
                   call->callee->name);
    if (el->frame->depth == MAX_CALL_DEPTH)
        reject(el, call->ast->pos, "calls are nested more than %d deep", MAX_CALL_DEPTH);
}

/* ---- Matching the arguments ---- */

static const char *argument_name(Elaborator *el, const Call *call, int number) {
    const Definition *callee = call->callee;
    const Ast *argument = call->ast->parts.at[number];
    if (argument->kind != AST_NAMED) {
        if (number && call->ast->parts.at[number - 1]->kind == AST_NAMED)
            reject(el, argument->pos, "arguments by position come before those by name");
        if (number >= callee->parameters.count)
            reject(el, argument->pos, "too many arguments: '%s' takes %d", callee->name,
                   callee->parameters.count);
        return callee->parameters.at[number].name;
    }
    if (table_get(&callee->parameter_named, argument->name) || table_get(&callee->size_named, argument->name))
        return argument->name;
    Suggestion suggestion = {.wrong = argument->name};
    EACH (parameter, callee->parameters) suggest_name(&suggestion, parameter->name);
    reject(el, argument->pos, "'%s' has no parameter '%s'%s", callee->name, argument->name,
           suggestion_text(el->ctx, suggestion));
}

static void evaluate_arguments(Elaborator *el, Call *call) {
    for (int at = 0; at < call->ast->parts.count; at++) {
        const Ast *ast = call->ast->parts.at[at], *tree = ast->kind == AST_NAMED ? ast->parts.at[0] : ast;
        const char *name = argument_name(el, call, at);
        Argument *argument = RECORD(el->ctx, &call->arguments, name, Argument);
        if (argument->ast) reject(el, ast->pos, "'%s' is given twice", name);
        const bool is_size = table_get(&call->callee->size_named, name);
        *argument = (Argument){ast, is_size ? weak_value(evaluate_size(el, tree, "a size"))
                                            : evaluate_tree(el, tree)};
    }
}

static const Argument *tensor_argument(Elaborator *el, const Call *call, const Parameter *parameter) {
    const Argument *argument = table_get(&call->arguments, parameter->name);
    if (!argument)
        reject(el, call->ast->pos, "the argument '%s' of '%s' is missing", parameter->name,
               call->callee->name);
    if (argument->value.shape.rank != parameter->shape.count)
        reject(el, argument->ast->pos, "mismatched shapes: '%s' of '%s' is declared %s, but is given %s",
               parameter->name, call->callee->name, parameter->type_text, value_text(el, argument->value));
    return argument;
}

static void bind_constant(Elaborator *el, const Call *call, const Parameter *constant) {
    const Value preset = evaluate_preset(el, constant);
    const Argument *argument = table_get(&call->arguments, constant->name);
    const Value value = argument ? constant_like(el, preset, argument->value) : preset;
    if (argument && !value.expr)
        reject(el, argument->ast->pos, "the constant '%s' of '%s' must be %s, known when compiling",
               constant->name, call->callee->name, constant_kind_text(preset));
    bind_name(el, constant->name, NAME_CONSTANT, value);
}

/* A size named `ranks` that the call has not told is the number of ranks. */
static void bind_ranks(Elaborator *el, const Call *call) {
    const char *name = intern(el->ctx, RANKS_NAME);
    if (table_get(&call->callee->size_named, name) && binding_of(el, name)->kind == NAME_UNBOUND)
        bind_name(el, name, NAME_SIZE, weak_integer(el, require_ranks(el, call->ast->pos, name)));
}

static void bind_sizes_and_constants(Elaborator *el, const Call *call) {
    const Definition *callee = call->callee;
    EACH (size, callee->sizes) {
        const Argument *argument = table_get(&call->arguments, (*size)->name);
        if (!argument) continue;
        require_extent(el, argument->value.expr, argument->ast->pos, "this size");
        bind_name(el, (*size)->name, NAME_SIZE, argument->value);
    }
    EACH (parameter, callee->parameters)
        if (!parameter->preset)
            infer_bare_sizes(el, parameter, tensor_argument(el, call, parameter)->value.shape);
    if (el->fn->module->ranks) bind_ranks(el, call);
    EACH (parameter, callee->parameters)
        if (parameter->preset) bind_constant(el, call, parameter);
    for (bool progress = true; progress;) {
        progress = false;
        EACH (parameter, callee->parameters)
            if (!parameter->preset)
                progress |= infer_linear_sizes(
                    el, parameter, tensor_argument(el, call, parameter)->value.shape, call->ast->pos);
    }
    bind_ranks(el, call);
    EACH (size, callee->sizes)
        if (binding_of(el, (*size)->name)->kind == NAME_UNBOUND)
            reject(el, call->ast->pos,
                   "the arguments do not tell the size '%s' of '%s': pass it as '%s = ...'", (*size)->name,
                   callee->name, (*size)->name);
}

/* Widening is implicit, and so is giving a weak value its type; whatever could round or wrap is not. */
static bool passes_as(Elaborator *el, Value value, DType type) {
    if (value.weak)
        return meeting_type(el, value, (Value){.expr = expr_number(el->ctx, type, 0)}) ==
               dtype_computed(type);
    return value.expr->type == type ||
           (!dtype_is_narrow_float(type) && dtype_common(value.expr->type, type) == type &&
            !(value.expr->type == TYPE_U64 && type == TYPE_I64));
}

static void bind_tensor(Elaborator *el, const Call *call, const Parameter *parameter) {
    const Argument *argument = tensor_argument(el, call, parameter);
    const Shape shape = declared_shape(el, parameter);
    Value value = argument->value;
    for (int at = 0; at < shape.rank; at++) {
        const Expr *actual = value.shape.extents[at];
        if (actual != shape.extents[at] && actual != table_get(&el->frame->checked_equal, shape.extents[at]))
            reject(el, argument->ast->pos,
                   "mismatched shapes: '%s' of '%s' is declared %s, here %s, but is given %s",
                   parameter->name, call->callee->name, parameter->type_text,
                   type_text(el, parameter->type, shape), value_text(el, value));
    }
    if (!passes_as(el, value, parameter->type))
        reject(el, argument->ast->pos, "'%s' of '%s' is declared %s, but is given %s: cast it with %s(...)",
               parameter->name, call->callee->name, parameter->type_text, value_text(el, value),
               dtype_name(parameter->type));
    promise_replicated(el, argument->ast->pos, parameter, value);
    value = value_to_keep(el, parameter->name, value_convert(el, value, parameter->type));
    value.shape = shape;
    bind_name(el, parameter->name, NAME_VALUE, value);
}

/* ---- Inlining ---- */

static Values inline_call(Elaborator *el, Call *call) {
    Frame *caller = el->frame;
    const bool addressing = el->addressing;
    el->addressing = false;
    check_call_depth(el, call);
    evaluate_arguments(el, call);
    el->frame = frame_new(el, call->callee);
    bind_sizes_and_constants(el, call);
    EACH (parameter, call->callee->parameters)
        if (!parameter->preset) bind_tensor(el, call, parameter);
    declare_results(el);
    elaborate_block(el, call->callee->body);
    Values results = {0};
    EACH (result, call->callee->results) PUSH(el->ctx, results, result_value(el, result));
    el->frame = caller;
    el->addressing = addressing;
    return results;
}

Values evaluate_call(Elaborator *el, const Ast *ast) {
    Call call = {.ast = ast, .callee = callee_of(el, ast)};
    if (call.callee) return inline_call(el, &call);
    Values results = {0};
    CollectiveKind kind = COLLECTIVE_ALLREDUCE;
    PUSH(el->ctx, results,
         exchange_named(ast->name, &kind) ? evaluate_exchange(el, ast, kind) : evaluate_builtin(el, ast));
    return results;
}
