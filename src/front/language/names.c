/* What names stand for, what to say of unknown ones, and the limits on the work of elaboration. */
#include <math.h>
#include <string.h>

#include "front/language/elaborator.h"

static const struct {
    const char *name;
    DType type;
    double value;
} predefined[] = {{"inf", TYPE_F64, INFINITY},
                  {"nan", TYPE_F64, NAN},
                  {"pi", TYPE_F64, M_PI},
                  {"true", TYPE_BOOL, 1},
                  {"false", TYPE_BOOL, 0}};

static bool are_scalars(Parameters list) {
    EACH (parameter, list)
        if (parameter->shape.count) return false;
    return true;
}

Frame *frame_new(Elaborator *el, const Definition *definition) {
    Frame *frame = NEW(el->ctx, Frame);
    *frame = (Frame){.definition = definition,
                     .caller = el->frame,
                     .depth = el->frame ? el->frame->depth + 1 : 0,
                     .all_scalar = are_scalars(definition->parameters) && are_scalars(definition->results)};
    return frame;
}

Binding *binding_of(Elaborator *el, const char *name) {
    Binding *binding = RECORD(el->ctx, &el->frame->binding_named, name, Binding);
    if (!binding->name) {
        count_step(el, el->pos);
        binding->name = name;
        PUSH(el->ctx, el->frame->bindings, binding);
    }
    return binding;
}

void bind_name(Elaborator *el, const char *name, BindingKind kind, Value value) {
    Binding *binding = binding_of(el, name);
    binding->kind = kind;
    binding->value = value;
    binding->pos = el->pos;
    binding->literal = value.weak && expr_is_const(value.expr) ? value.expr : NULL;
}

Value untyped_value(const Binding *binding) {
    if (!binding->literal) return binding->value;
    return (Value){.expr = binding->literal, .shape = binding->value.shape, .weak = true};
}

const char *binding_kind_text(BindingKind kind) {
    return kind == NAME_SIZE       ? "a size"
           : kind == NAME_CONSTANT ? "a constant"
           : kind == NAME_COUNTER  ? "the counter of a loop"
                                   : "a value";
}

static const Index *index_named(const Elaborator *el, const char *name) {
    for (int at = el->frame->indices.count - 1; at >= 0; at--)
        if (el->frame->indices.at[at].introduction->name == name) return &el->frame->indices.at[at];
    return NULL;
}

static _Noreturn void reject_unknown(Elaborator *el, const Ast *name) {
    const Binding *binding = binding_of(el, name->name);
    if (binding->was_local)
        reject(el, name->pos, "'%s' is local to a loop: assign it before the loop to carry it out",
               name->name);
    if (binding->result) reject(el, name->pos, "the result '%s' has no value yet", name->name);
    if (table_get(&el->frame->definition->file->definition_named, name->name))
        reject(el, name->pos, "'%s' is a function: call it with arguments", name->name);
    Suggestion suggestion = {.wrong = name->name};
    EACH (index, el->frame->indices) suggest_name(&suggestion, index->introduction->name);
    EACH (other, el->frame->bindings)
        if ((*other)->kind != NAME_UNBOUND) suggest_name(&suggestion, (*other)->name);
    for (int at = 0; at < COUNT_OF(predefined); at++) suggest_name(&suggestion, predefined[at].name);
    const char *advice = suggestion_text(el->ctx, suggestion);
    if (!*advice && el->addressing) advice = "; an index is introduced on the left of '=' or by a reducer";
    reject(el, name->pos, "unknown name '%s'%s", name->name, advice);
}

Value value_of_name(Elaborator *el, const Ast *name) {
    const Index *index = index_named(el, name->name);
    if (index) return index->value;
    const Binding *binding = binding_of(el, name->name);
    if (binding->kind != NAME_UNBOUND) return binding->value;
    for (int at = 0; at < COUNT_OF(predefined); at++)
        if (!strcmp(predefined[at].name, name->name))
            return weak_value(expr_number(el->ctx, predefined[at].type, predefined[at].value));
    if (is_rank_name(name->name) && !binding->result && !binding->was_local)
        return value_of_rank_name(el, name);
    reject_unknown(el, name);
}

Value tensor_of_name(Elaborator *el, const Ast *name) {
    const Binding *binding = binding_of(el, name->name);
    return binding->kind == NAME_VALUE ? binding->value : value_of_name(el, name);
}

void count_step(Elaborator *el, Pos pos) {
    if (++el->steps > MAX_STEPS)
        reject(el, pos,
               "the program is too large: with its calls inlined, it takes more than %d steps to read",
               MAX_STEPS);
}

void enter_level(Elaborator *el, Pos pos) {
    count_step(el, pos);
    if (++el->nesting > MAX_INLINED_NESTING)
        reject(el, pos, "with its calls inlined, this is nested more than %d deep", MAX_INLINED_NESTING);
}
