/* Questions about syntax trees, and the names of types. */
#include "front/sdfg/syntax.h"

#include <string.h>

const Ast *ast_number(Context *ctx, DType type, Scalar value) {
    Ast *ast = NEW(ctx, Ast);
    *ast = (Ast){.kind = AST_NUMBER, .type = type, .value = value};
    return ast;
}

const Ast *ast_integer(Context *ctx, int64_t value) {
    const DType type = value < -INT32_MAX || value > UINT32_MAX ? TYPE_I64
                       : value > INT32_MAX                      ? TYPE_U32
                                                                : TYPE_I32;
    return ast_number(ctx, type, (Scalar){.integer = value});
}

bool ast_is_integer(const Ast *ast, int64_t value) {
    return ast->kind == AST_NUMBER && !dtype_is_float(ast->type) && ast->value.integer == value;
}

bool ast_equal(const Ast *a, const Ast *b) {
    if (a == b) return true;
    if (a->kind != b->kind || a->name != b->name || a->args.count != b->args.count ||
        a->value.integer != b->value.integer || (a->kind != AST_NAME && a->type != b->type))
        return false;
    for (int at = 0; at < a->args.count; at++)
        if (!ast_equal(a->args.at[at], b->args.at[at])) return false;
    return true;
}

void ast_visit_names(const Ast *ast, void (*visit)(const Ast *named, void *data), void *data) {
    if (!ast) return;
    if (ast->kind == AST_NAME || ast->kind == AST_SUBSCRIPT) visit(ast, data);
    EACH (arg, ast->args) ast_visit_names(*arg, visit, data);
}

bool ast_mentions(const Ast *ast, const char *name) {
    if ((ast->kind == AST_NAME || ast->kind == AST_SUBSCRIPT) && ast->name == name) return true;
    EACH (arg, ast->args)
        if (ast_mentions(*arg, name)) return true;
    return false;
}

static bool is_target(const Ast *target, const char *name) {
    if (target->kind != AST_TUPLE) return target->kind == AST_NAME && target->name == name;
    EACH (item, target->args)
        if (is_target(*item, name)) return true;
    return false;
}

bool ast_assigns(const Ast *statement, const char *name) {
    if (statement->kind < AST_SUITE) return false;
    if (statement->name == name) return true;
    for (int at = 0; at < statement->args.count; at++) {
        const Ast *arg = statement->args.at[at];
        const bool assigned = statement->kind == AST_ASSIGN && at < statement->args.count - 1;
        if (assigned ? is_target(arg, name) : ast_assigns(arg, name)) return true;
    }
    return false;
}

bool dace_type_named(const char *name, DType *type) {
    static const struct {
        const char *name;
        DType type;
    } types[] = {{"float64", TYPE_F64},  {"float32", TYPE_F32},   {"int64", TYPE_I64},  {"int32", TYPE_I32},
                 {"int16", TYPE_I16},    {"int8", TYPE_I8},       {"uint64", TYPE_U64}, {"uint32", TYPE_U32},
                 {"uint16", TYPE_U16},   {"uint8", TYPE_U8},      {"bool", TYPE_BOOL},  {"bool_", TYPE_BOOL},
                 {"float16", TYPE_F16},  {"bfloat16", TYPE_BF16}, {"int", TYPE_I32},    {"float", TYPE_F32},
                 {"double", TYPE_F64},   {"long", TYPE_I64},      {"intc", TYPE_I32},   {"uintc", TYPE_U32},
                 {"longlong", TYPE_I64}, {"ulonglong", TYPE_U64}};
    for (int at = 0; at < COUNT_OF(types); at++) {
        if (strcmp(types[at].name, name) != 0) continue;
        *type = types[at].type;
        return true;
    }
    return false;
}
