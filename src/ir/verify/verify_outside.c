/* The rules of what concerns code from outside: calls of a BLAS, foreign statements, and the interface. */
#include <string.h>

#include "base/text.h"
#include "ir/verify/checker.h"

static void check_address(Checker *checker, Pointer address, bool writes) {
    check_scalar(checker, address.offset, TYPE_INDEX, REACH_ALL, "an offset");
    if (writes) writable_tensor(checker, address.tensor)->written = true;
    use_tensor(checker, address.tensor);
}

static void check_matrix(Checker *checker, Matrix matrix, DType type, bool writes) {
    check_address(checker, matrix.first, writes);
    check_scalar(checker, matrix.row_stride, TYPE_INDEX, REACH_ALL, "a stride");
    check_scalar(checker, matrix.column_stride, TYPE_INDEX, REACH_ALL, "a stride");
    if (matrix.first.tensor->type != type)
        REJECT(checker, "%s must have the type of the product", tensor_text(checker, matrix.first.tensor));
}

void check_gemm(Checker *checker, const Gemm *gemm) {
    const DType type = gemm->c.first.tensor->type;
    if (type != TYPE_F32 && type != TYPE_F64)
        REJECT(checker, "a gemm takes f32 or f64, not %s", dtype_name(type));
    check_matrix(checker, gemm->a, type, false);
    check_matrix(checker, gemm->b, type, false);
    check_matrix(checker, gemm->c, type, true);
    const Expr *extents[] = {gemm->rows, gemm->columns, gemm->depth};
    for (int at = 0; at < COUNT_OF(extents); at++)
        check_scalar(checker, extents[at], TYPE_INDEX, REACH_ALL, "an extent");
    check_scalar(checker, gemm->alpha, type, REACH_ALL, "a gemm's factor");
    check_scalar(checker, gemm->beta, type, REACH_ALL, "a gemm's factor");
}

void check_foreign(Checker *checker, const Stmt *stmt) {
    if (!stmt->foreign.code) REJECT(checker, "the foreign code is missing");
    Table bound = {0};
    EACH (name, stmt->foreign.names) {
        check_name(checker, name->name);
        if (!table_add(checker->ctx, &bound, intern(checker->ctx, name->name)))
            REJECT(checker, "the foreign code has two names '%s'", name->name);
        if (name->kind == BIND_VALUE)
            check_scalar(checker, name->value, TYPE_AUTO, REACH_ALL, "a foreign value");
        else
            check_address(checker, name->address, foreign_name_writes(name));
    }
}

static bool takes_argument(const InterfaceItem *parameter, const Tensor *argument) {
    if (parameter->pinned || argument->type != parameter->type) return false;
    if (parameter->shape.count && argument->rank != 1) return false;
    switch (parameter->passing) {
    case PASSED_ARRAY: return true;
    case PASSED_SCALAR: return !argument->rank;
    case PASSED_SYMBOL: return !argument->rank && !tensor_is_given_back(argument);
    case PASSED_KEPT:
    case PASSED_EXTERNAL: return argument->inout;
    default: return false;
    }
}

static bool takes_size(const InterfaceItem *parameter) {
    return (parameter->passing == PASSED_SYMBOL || parameter->passing == PASSED_RANK ||
            parameter->passing == PASSED_RANKS) &&
           dtype_is_integer(parameter->type) && !parameter->pinned;
}

static bool fits_function(Checker *checker, const InterfaceItem *parameter) {
    EACH (argument, checker->fn->arguments)
        if ((*argument)->name == parameter->name) return takes_argument(parameter, *argument);
    EACH (size, checker->fn->module->sizes)
        if ((*size)->name == parameter->name) return takes_size(parameter);
    return parameter->passing == PASSED_SYMBOL && parameter->pinned && expr_is_const(parameter->pinned);
}

static void check_parameter(Checker *checker, const InterfaceItem *parameter) {
    check_name(checker, parameter->name);
    if (!fits_function(checker, parameter))
        REJECT(checker, "the interface's '%s' matches no size or argument of its kind", parameter->name);
    if (parameter->shape.count != parameter->strides.count)
        REJECT(checker, "the interface's '%s' needs a stride for each axis", parameter->name);
    EACH (extent, parameter->shape) check_scalar(checker, *extent, TYPE_INDEX, REACH_SIZES, "a shape");
    EACH (stride, parameter->strides) check_scalar(checker, *stride, TYPE_INDEX, REACH_SIZES, "a stride");
}

void check_interface(Checker *checker, const Interface *interface) {
    const Function *fn = checker->fn;
    checker->pos = fn->pos;
    if (fn->module->functions.count > 1) REJECT(checker, "a module with an interface has one function");
    int given = 0;
    EACH (parameter, interface->parameters) {
        check_parameter(checker, parameter);
        if (parameter > interface->parameters.at && strcmp(parameter[-1].name, parameter->name) >= 0)
            REJECT(checker, "the interface is not sorted by name at '%s'", parameter->name);
        given += !parameter->pinned;
    }
    if (given != fn->arguments.count + fn->module->sizes.count)
        REJECT(checker, "the interface must name every size and argument");
}
