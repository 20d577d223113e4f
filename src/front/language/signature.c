/* The parts of a signature, as an entry and an inlined call both need them: shapes, constants, results. */
#include "front/language/elaborator.h"

Shape declared_shape(Elaborator *el, const Parameter *parameter) {
    const Expr **extents = NEW_ARRAY(el->ctx, const Expr *, parameter->shape.count);
    for (int at = 0; at < parameter->shape.count; at++) {
        const Ast *ast = parameter->shape.at[at];
        extents[at] = evaluate_size(el, ast, "the length of an axis");
        require_extent(el, extents[at], ast->pos,
                       format(el->ctx, "the length of axis %d of '%s'", at, parameter->name));
    }
    return (Shape){parameter->shape.count, extents};
}

void declare_results(Elaborator *el) {
    EACH (result, el->frame->definition->results) {
        Binding *binding = binding_of(el, result->name);
        binding->result = result;
        binding->result_shape = declared_shape(el, result);
    }
}

Value result_value(Elaborator *el, const Parameter *result) {
    const Binding *binding = binding_of(el, result->name);
    if (binding->kind == NAME_UNBOUND)
        reject(el, result->pos, "the result '%s' is %s", result->name,
               binding->was_local ? "assigned only inside a loop: give it a value before the loop"
                                  : "never assigned");
    const Value value = untyped_value(binding);
    const DType type = value.expr->type;
    const bool needs_cast =
        result->type == TYPE_BOOL ? type != TYPE_BOOL : dtype_is_float(type) && !dtype_is_float(result->type);
    const char *kind = result->inout ? "inout parameter" : "result";
    if (!shapes_equal(value.shape, binding->result_shape))
        reject(el, binding->pos, "mismatched shapes: the %s '%s' is declared %s, but is given %s", kind,
               result->name, type_text(el, result->type, binding->result_shape), value_text(el, value));
    if (needs_cast)
        reject(el, binding->pos, "the %s '%s' is declared %s, but is given %s: convert it with %s(...)", kind,
               result->name, type_text(el, result->type, binding->result_shape), value_text(el, value),
               dtype_name(result->type));
    promise_replicated(el, binding->pos, result, value);
    return value_convert(el, value, result->type);
}

Value evaluate_preset(Elaborator *el, const Parameter *constant) {
    const Value preset = evaluate_element(el, constant->preset);
    if (preset.expr->loads)
        reject(el, constant->preset->pos, "a default can depend only on sizes and constants");
    return preset;
}

const char *constant_kind_text(Value preset) {
    const DType type = preset.expr->type;
    return type == TYPE_BOOL ? "true or false" : dtype_is_float(type) ? "a number" : "an integer";
}

Value constant_like(Elaborator *el, Value preset, Value given) {
    const DType wanted = preset.expr->type, type = given.expr->type;
    const bool fits = dtype_is_float(wanted) ? type != TYPE_BOOL
                      : wanted == TYPE_BOOL  ? type == TYPE_BOOL
                                             : dtype_is_integer(type);
    if (!fits || given.shape.rank || given.expr->loads) return (Value){0};
    if (preset.weak && !dtype_is_float(wanted)) return given;
    given = value_convert(el, given, wanted);
    given.weak = preset.weak;
    return given;
}
