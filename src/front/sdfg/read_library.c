/* The kinds and the properties of library nodes. */
#include <string.h>

#include "front/sdfg/reader.h"

static CallKind call_kind(SdfgReader *reader, const char *path, const char *name) {
    static const char *const names[] = {[CALL_MATMUL] = "MatMul",
                                        [CALL_BATCHED_MATMUL] = "BatchedMatMul",
                                        [CALL_GEMM] = "Gemm",
                                        [CALL_GEMV] = "Gemv",
                                        [CALL_DOT] = "Dot",
                                        [CALL_GER] = "Ger",
                                        [CALL_AXPY] = "Axpy",
                                        [CALL_EINSUM] = "Einsum",
                                        [CALL_TENSOR_DOT] = "TensorDot",
                                        [CALL_TRANSPOSE] = "Transpose",
                                        [CALL_TENSOR_TRANSPOSE] = "TensorTranspose",
                                        [CALL_REDUCE] = "Reduce",
                                        [CALL_COPY] = "CopyLibraryNode",
                                        [CALL_FILL] = "FillLibraryNode",
                                        [CALL_MERGE] = "MergeLibraryNode",
                                        [CALL_BROADCAST] = "Broadcast",
                                        [CALL_ROTATE] = "CShift",
                                        [CALL_CHOLESKY] = "Cholesky",
                                        [CALL_SOLVE] = "Solve",
                                        [CALL_INVERSE] = "Inv"};
    /* Nodes move between these from version to version. Others, such as MPI's, reuse the names. */
    static const char *const libraries[] = {"dace.libraries.blas.", "dace.libraries.standard.",
                                            "dace.libraries.linalg."};
    for (int library = 0; library < COUNT_OF(libraries); library++)
        for (int kind = 0; kind < COUNT_OF(names); kind++)
            if (!strcmp(names[kind], name) && !strncmp(path, libraries[library], strlen(libraries[library])))
                return (CallKind)kind;
    DAMAGED(reader, "the library node %s is not supported", path);
}

static AxisList read_axes(SdfgReader *reader, const json_t *attributes, const char *key) {
    const json_t *list = member_list(reader, attributes, key);
    AxisList axes = {0};
    uint32_t seen = 0;
    for (size_t at = 0; at < json_array_size(list); at++) {
        const Ast *axis = read_expression(reader, json_array_get(list, at), key);
        const int64_t number = axis->value.integer;
        if (!ast_is_integer(axis, number) || number < 0 || number >= MAX_SDFG_RANK || seen >> number & 1)
            DAMAGED(reader, "'%s' must list different axes", key);
        seen |= 1u << number;
        PUSH(reader->ctx, axes, (int)number);
    }
    return axes;
}

/* A property that is left out has its default, which for some is a symbol. */
static const Ast *read_or(SdfgReader *reader, const json_t *attributes, const char *key,
                          const char *fallback) {
    const Ast *value = member_expression(reader, attributes, key);
    return value ? value : ast_parse_expression(reader->ctx, reader->pos, fallback);
}

/* Fortran's axis, from 1. An explicit null is none. */
static void read_fortran_axis(SdfgReader *reader, const json_t *attributes, LibraryNode *node) {
    if (json_is_null(json_object_get(attributes, "dim"))) return;
    const Ast *axis = read_or(reader, attributes, "dim", "1");
    const int64_t number = axis->value.integer;
    if (!ast_is_integer(axis, number) || number < 1 || number > MAX_SDFG_RANK)
        DAMAGED(reader, "'dim' must be an axis, from 1");
    PUSH(reader->ctx, node->axes, (int)number - 1);
}

LibraryNode *read_library_node(SdfgReader *reader, const json_t *json, const json_t *attributes) {
    const char *path = member_required_text(reader, json, "classpath"), *dot = strrchr(path, '.');
    LibraryNode *node = NEW(reader->ctx, LibraryNode);
    node->name = dot ? dot + 1 : path;
    node->kind = call_kind(reader, path, node->name);
    const bool is_axpy = node->kind == CALL_AXPY;
    node->alpha = read_or(reader, attributes, is_axpy ? "a" : "alpha", is_axpy ? "a" : "1");
    node->beta = read_or(reader, attributes, "beta", "0");
    if (is_axpy) node->count = read_or(reader, attributes, "n", "n");
    if (node->kind == CALL_DOT) node->count = member_expression(reader, attributes, "n");
    node->value = node->kind == CALL_FILL ? read_or(reader, attributes, "value", "0")
                                          : member_expression(reader, attributes, "identity");
    node->resolution = read_resolution(reader, attributes);
    if (node->kind == CALL_REDUCE && !node->resolution)
        node->resolution = ast_parse_expression(reader->ctx, reader->pos, "lambda a, b: a");
    node->transpose_a = member_flag(reader, attributes, "transA", false);
    node->transpose_b = member_flag(reader, attributes, "transB", false);
    node->lower = member_flag(reader, attributes, "lower", true);
    node->has_axes = member_any(attributes, "axes") != NULL;
    node->axes = read_axes(reader, attributes, node->kind == CALL_TENSOR_DOT ? "left_axes" : "axes");
    node->right_axes = read_axes(reader, attributes, "right_axes");
    node->permutation = read_axes(reader, attributes, "permutation");
    node->formula = member_text(reader, attributes, "einsum_str", "");
    if (node->kind == CALL_BROADCAST || node->kind == CALL_ROTATE)
        read_fortran_axis(reader, attributes, node);
    if (node->kind == CALL_ROTATE) node->count = member_expression(reader, attributes, "shift");
    node->rolls = !strcmp(member_choice(reader, attributes, "direction"), "NUMPY");
    return node;
}
