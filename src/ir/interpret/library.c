/* The library nodes. They compute in the type of their result, and round its sums and products once. */
#include "ir/interpret/run.h"

LibraryCall translate_library(Run *run, const Stmt *stmt) {
    LibraryCall call = {.out = buffer_of(run, stmt->library.out)};
    if (stmt->library.kind == LIBRARY_FILL)
        call.value = translate_value(run, stmt->library.value);
    else
        call.a = buffer_of(run, stmt->library.a);
    if (stmt->library.kind == LIBRARY_MATMUL) call.b = buffer_of(run, stmt->library.b);
    return call;
}

static Scalar operand(const Buffer *buffer, int64_t at, DType type) {
    return scalar_convert(scalar_load(buffer->data, at, buffer->type), buffer->type, type);
}

static void run_matmul(const Stmt *stmt, const LibraryCall *call) {
    const Buffer *out = call->out;
    const DType computed = dtype_computed(out->type), wide = total_type(OP_ADD, computed);
    const int64_t rows = out->shape[0], columns = out->shape[1];
    const int64_t depth = call->a->shape[!stmt->library.transpose_a];
    for (int64_t at = 0; at < out->elements; at++) {
        const int64_t i = at / columns, j = at % columns;
        Scalar total = op_identity(OP_ADD, wide);
        for (int64_t k = 0; k < depth; k++) {
            const Scalar factors[] = {
                operand(call->a, stmt->library.transpose_a ? k * rows + i : i * depth + k, computed),
                operand(call->b, stmt->library.transpose_b ? j * depth + k : k * columns + j, computed)};
            total = op_evaluate(OP_ADD, wide, (Scalar[]){total, op_evaluate(OP_MUL, computed, factors)});
        }
        scalar_store(out->data, at, out->type, scalar_convert(total, wide, out->type));
    }
}

/* The offset of the element that is number `kept` along the kept axes, and `gone` along the others. */
static int64_t reduced_offset(const Buffer *from, uint32_t axes, int64_t kept, int64_t gone) {
    int64_t offset = 0, stride = 1;
    for (int axis = from->tensor->rank - 1; axis >= 0; axis--) {
        int64_t *digits = axes >> axis & 1 ? &gone : &kept;
        offset += *digits % from->shape[axis] * stride;
        *digits /= from->shape[axis];
        stride *= from->shape[axis];
    }
    return offset;
}

static void run_reduce(const Stmt *stmt, const LibraryCall *call) {
    const Buffer *out = call->out;
    const Op reducer = stmt->library.reducer;
    const DType computed = dtype_computed(out->type), wide = total_type(reducer, computed);
    for (int64_t kept = 0; kept < out->elements; kept++) {
        Scalar total = op_identity(reducer, wide);
        for (int64_t gone = 0; gone < call->a->elements / out->elements; gone++) {
            const int64_t at = reduced_offset(call->a, stmt->library.axes, kept, gone);
            total = op_evaluate(reducer, wide, (Scalar[]){total, operand(call->a, at, computed)});
        }
        scalar_store(out->data, kept, out->type, scalar_convert(total, wide, out->type));
    }
}

void library_run(Run *run, const Stmt *stmt, const LibraryCall *call) {
    switch (stmt->library.kind) {
    case LIBRARY_FILL:
        code_run(run, call->value.code);
        buffer_fill(call->out, scalar_convert(*call->value.value.at, call->value.type, call->out->type));
        break;
    case LIBRARY_MATMUL: run_matmul(stmt, call); break;
    case LIBRARY_REDUCE: run_reduce(stmt, call); break;
    }
}
