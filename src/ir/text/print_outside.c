/* Printing what concerns code from outside: calls of a BLAS, foreign statements, and the interface. */
#include "ir/text/syntax.h"

static void print_address(Text *text, Pointer address) {
    text_put(text, address.tensor->name);
    print_list(text, "[", &address.offset, 1, "]");
}

static void print_matrix(Text *text, const char *before, Matrix matrix) {
    text_put(text, before);
    print_address(text, matrix.first);
    print_list(text, " strides [", (const Expr *[]){matrix.row_stride, matrix.column_stride}, 2, "]");
}

void print_gemm(Text *text, const Gemm *gemm) {
    print_matrix(text, "gemm ", gemm->c);
    print_matrix(text, " = ", gemm->a);
    print_matrix(text, ", ", gemm->b);
    print_list(text, " extents [", (const Expr *[]){gemm->rows, gemm->columns, gemm->depth}, 3, "]");
    print_list(text, " factors [", (const Expr *[]){gemm->alpha, gemm->beta}, 2, "]");
}

void print_foreign(Text *text, const Stmt *stmt) {
    text_put(text, "foreign (");
    EACH (name, stmt->foreign.names) {
        text_printf(text, "%s%s %s = ", name == stmt->foreign.names.at ? "" : ", ", bind_words[name->kind],
                    name->name);
        if (name->kind == BIND_VALUE)
            print_expr(text, name->value);
        else
            print_address(text, name->address);
    }
    text_put(text, ") ");
    print_quoted(text, stmt->foreign.code);
}

static void print_parameter(Text *text, const InterfaceItem *parameter) {
    text_printf(text, "%s %s: %s", passing_words[parameter->passing], parameter->name,
                dtype_name(parameter->type));
    if (parameter->shape.count) {
        print_list(text, "[", parameter->shape.at, parameter->shape.count, "]");
        print_list(text, " strides [", parameter->strides.at, parameter->strides.count, "]");
    }
    if (parameter->position) text_printf(text, " position %d", parameter->position);
    if (parameter->unused) text_put(text, " unused");
    if (parameter->pinned) print_list(text, " = ", &parameter->pinned, 1, "");
    text_put(text, "\n");
}

void print_interface(Text *text, const Interface *interface) {
    text_put(text, "\ninterface {\n");
    text->indent++;
    EACH (parameter, interface->parameters) print_parameter(text, parameter);
    for (int part = 0; part < FOREIGN_COUNT; part++) {
        if (!interface->foreign[part]) continue;
        text_printf(text, "foreign %s ", foreign_words[part]);
        print_quoted(text, interface->foreign[part]);
        text_put(text, "\n");
    }
    text->indent--;
    text_put(text, "}\n");
}
