/* The gemm statement. It sums in f64, and rounds each element once. */
#include "ir/interpret/run.h"

typedef struct {
    Buffer *buffer;
    Formula first, row_stride, column_stride;
} Operand;

struct GemmCall {
    Operand a, b, c;
    Formula rows, columns, depth, alpha, beta;
};

static Operand translate_operand(Run *run, Matrix matrix) {
    return (Operand){buffer_of(run, matrix.first.tensor), translate_extent(run, matrix.first.offset),
                     translate_extent(run, matrix.row_stride), translate_extent(run, matrix.column_stride)};
}

GemmCall *translate_gemm(Run *run, const Gemm *gemm) {
    GemmCall *call = NEW(run->ctx, GemmCall);
    *call = (GemmCall){translate_operand(run, gemm->a),      translate_operand(run, gemm->b),
                       translate_operand(run, gemm->c),      translate_extent(run, gemm->rows),
                       translate_extent(run, gemm->columns), translate_extent(run, gemm->depth),
                       translate_value(run, gemm->alpha),    translate_value(run, gemm->beta)};
    return call;
}

typedef struct {
    Buffer *buffer;
    int64_t first, row_stride, column_stride;
} Grid;

static Grid grid_of(Run *run, const Operand *operand) {
    return (Grid){operand->buffer, formula_integer(run, &operand->first),
                  formula_integer(run, &operand->row_stride), formula_integer(run, &operand->column_stride)};
}

static int64_t grid_offset(Run *run, Grid grid, int64_t row, int64_t column) {
    const uint64_t offset = (uint64_t)grid.first + (uint64_t)row * (uint64_t)grid.row_stride +
                            (uint64_t)column * (uint64_t)grid.column_stride;
    if (offset >= (uint64_t)grid.buffer->elements)
        fail(run->ctx, STATUS_INPUT, run->pos, "a matrix leaves '%s'", grid.buffer->tensor->name);
    return (int64_t)offset;
}

static double grid_element(Run *run, Grid grid, int64_t row, int64_t column) {
    return scalar_load(grid.buffer->data, grid_offset(run, grid, row, column), grid.buffer->type).real;
}

static double formula_real(Run *run, const Formula *formula) {
    code_run(run, formula->code);
    return formula->value.at->real;
}

void gemm_run(Run *run, const GemmCall *call) {
    const Grid a = grid_of(run, &call->a), b = grid_of(run, &call->b), c = grid_of(run, &call->c);
    const int64_t rows = formula_integer(run, &call->rows), columns = formula_integer(run, &call->columns),
                  depth = formula_integer(run, &call->depth);
    const double alpha = formula_real(run, &call->alpha), beta = formula_real(run, &call->beta);
    if (rows < 0 || columns < 0 || depth < 0)
        fail(run->ctx, STATUS_INPUT, run->pos, "a gemm's extent is negative");
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) {
            double total = 0;
            for (int64_t k = 0; k < depth; k++)
                total += grid_element(run, a, i, k) * grid_element(run, b, k, j);
            const Scalar result = {.real =
                                       alpha * total + (beta == 0 ? 0 : beta * grid_element(run, c, i, j))};
            scalar_store(c.buffer->data, grid_offset(run, c, i, j), c.buffer->type,
                         scalar_convert(result, TYPE_F64, c.buffer->type));
        }
}
