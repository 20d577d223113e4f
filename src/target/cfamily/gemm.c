/* The gemm statement as a call of a CBLAS. The code declares what it calls, so it needs no header.
 *
 * OpenBLAS's own threads would fight OpenMP's for the cores, since both spin for a while after their work,
 * and would not heed the number of threads that the caller set. So OpenBLAS is held to one thread during the
 * call, and OpenMP's team shares out the result. Any other library is called once, and threads as it likes.
 */
#include "target/cfamily/gemm.h"

#include <string.h>

#include "ir/interface.h"

/* In these texts $T is the element type, $S its short name and $L its letter in the BLAS. */
static const char one_call[] =
    "extern void cblas_$Lgemm(int, int, int, int, int, int, $T, const $T *, int, const $T *, int, $T, $T *, "
    "int);\n\n"
    "/* The leading dimension, if the BLAS can take these rows; else 0. */\n"
    "static int leading_$S(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {\n"
    "    const int64_t leading = rows > 1 ? row_stride : columns;\n"
    "    const bool fits = rows <= INT32_MAX && leading <= INT32_MAX && leading >= columns;\n"
    "    return fits && (column_stride == 1 || columns == 1) ? (int)leading : 0;\n"
    "}\n\n"
    "static void gemm_part_$S(int64_t m, int64_t n, int64_t k, $T alpha, const $T *a, int64_t a_row,\n"
    "        int64_t a_column, const $T *b, int64_t b_row, int64_t b_column, $T beta, $T *c, int64_t c_row,\n"
    "        int64_t c_column) {\n"
    "    enum { row_major = 101, column_major, as_is = 111, transposed };\n"
    "    if (m < 1 || n < 1) return;\n"
    "    const int a_rows = leading_$S(m, k, a_row, a_column), b_rows = leading_$S(k, n, b_row, b_column);\n"
    "    const int c_rows = leading_$S(m, n, c_row, c_column);\n"
    "    const int lda = a_rows ? a_rows : leading_$S(k, m, a_column, a_row);\n"
    "    const int ldb = b_rows ? b_rows : leading_$S(n, k, b_column, b_row);\n"
    "    const int ldc = c_rows ? c_rows : leading_$S(n, m, c_column, c_row);\n"
    "    if (k > 0 && lda && ldb && ldc) {\n"
    "        cblas_$Lgemm(c_rows ? row_major : column_major, !a_rows == !c_rows ? as_is : transposed,\n"
    "            !b_rows == !c_rows ? as_is : transposed, (int)m, (int)n, (int)k, alpha, a, lda, b, ldb, "
    "beta, c, ldc);\n"
    "        return;\n"
    "    }\n"
    "    for (int64_t i = 0; i < m; i++)\n"
    "        for (int64_t j = 0; j < n; j++) {\n"
    "            double sum = 0;\n"
    "            for (int64_t l = 0; l < k; l++) sum += (double)a[i * a_row + l * a_column] * b[l * b_row + "
    "j * "
    "b_column];\n"
    "            $T *out = &c[i * c_row + j * c_column];\n"
    "            *out = ($T)(alpha * sum + (beta == 0 ? 0 : beta * *out));\n"
    "        }\n"
    "}\n\n";

static const char openblas_functions[] =
    "/* Null unless the library is OpenBLAS. */\n"
    "extern int openblas_get_parallel(void) __attribute__((weak));\n"
    "extern int openblas_get_num_threads(void) __attribute__((weak));\n"
    "extern void openblas_set_num_threads(int) __attribute__((weak));\n\n";

/* OpenBLAS has buffers for a limited number of callers at once. One built without threads may have no locks,
 * and one built on OpenMP already keeps to one thread inside a team. */
static const char shared_out[] =
    "static void gemm_$S(int64_t team, int64_t m, int64_t n, int64_t k, $T alpha, const $T *a, int64_t "
    "a_row,\n"
    "        int64_t a_column, const $T *b, int64_t b_row, int64_t b_column, $T beta, $T *c, int64_t c_row,\n"
    "        int64_t c_column) {\n"
    "    enum { no_threads, own_threads, most_parts = 64, least_work = 200000, granule = 16 };\n"
    "    const int kind = openblas_get_parallel ? openblas_get_parallel() : no_threads;\n"
    "    const int before = kind == own_threads ? openblas_get_num_threads() : 1;\n"
    "    const double busy = (double)m * (double)n * (double)k / least_work;\n"
    "    int64_t parts = kind == no_threads ? 1 : team < most_parts ? team : most_parts, across = 1;\n"
    "    if (busy < (double)parts) parts = busy < 1 ? 1 : (int64_t)busy;\n"
    "    /* Each part packs its rows of a and its columns of b, so square parts pack least. */\n"
    "    for (int64_t each = 2; each <= parts; each++)\n"
    "        if (parts % each == 0 && m * each / parts + n / each < m * across / parts + n / across) across "
    "= "
    "each;\n"
    "    const int64_t height = (m + parts / across * granule - 1) / (parts / across * granule) * granule;\n"
    "    const int64_t width = (n + across * granule - 1) / (across * granule) * granule;\n"
    "    if (before > 1) openblas_set_num_threads(1);\n"
    "    if (parts == 1) {\n"
    "        gemm_part_$S(m, n, k, alpha, a, a_row, a_column, b, b_row, b_column, beta, c, c_row, "
    "c_column);\n"
    "    } else {\n"
    "        #pragma omp parallel for schedule(static) num_threads((int)team)\n"
    "        for (int64_t part = 0; part < parts; part++) {\n"
    "            const int64_t i = part / across * height, j = part % across * width;\n"
    "            if (i < m && j < n)\n"
    "                gemm_part_$S(m - i < height ? m - i : height, n - j < width ? n - j : width, k, alpha,\n"
    "                    a + i * a_row, a_row, a_column, b + j * b_column, b_row, b_column, beta,\n"
    "                    c + i * c_row + j * c_column, c_row, c_column);\n"
    "        }\n"
    "    }\n"
    "    if (before > 1) openblas_set_num_threads(before);\n"
    "}\n\n";

static void define(Unit *unit, const char *pattern, DType type) {
    Text text = {.ctx = unit->ctx};
    for (const char *at = pattern; *at; at++) {
        if (*at != '$') {
            text_append(&text, at, 1);
            continue;
        }
        at++;
        text_put(&text, *at == 'T'         ? c_element_type(type)
                        : *at == 'S'       ? dtype_name(type)
                        : type == TYPE_F32 ? "s"
                                           : "d");
    }
    if (table_add(unit->ctx, &unit->defined, intern(unit->ctx, text.bytes)))
        text_put(&unit->helpers, text.bytes);
}

static const char *scalar(Printer *printer, const Expr *expr) {
    return expr_code(printer, expr, 1).text;
}

static const char *matrix_arguments(Printer *printer, Matrix matrix) {
    return format(printer->unit->ctx, "&%s[%s], %s, %s",
                  c_name(printer->unit->module, matrix.first.tensor->name),
                  scalar(printer, matrix.first.offset), scalar(printer, matrix.row_stride),
                  scalar(printer, matrix.column_stride));
}

void print_blas_call(Printer *printer, const Stmt *stmt) {
    Unit *unit = printer->unit;
    const Gemm *gemm = stmt->gemm;
    const DType type = gemm->c.first.tensor->type;
    const char *head = format(unit->ctx, "gemm_part_%s(", dtype_name(type));
    define(unit, one_call, type);
    if (unit->dialect->has_openmp) {
        define(unit, openblas_functions, type);
        define(unit, shared_out, type);
        head = format(unit->ctx, "gemm_%s(%s, ", dtype_name(type), printer->print_call ? "threads" : "1");
    }
    const char *arguments[] = {scalar(printer, gemm->rows),        scalar(printer, gemm->columns),
                               scalar(printer, gemm->depth),       scalar(printer, gemm->alpha),
                               matrix_arguments(printer, gemm->a), matrix_arguments(printer, gemm->b),
                               scalar(printer, gemm->beta),        matrix_arguments(printer, gemm->c)};
    text_put(&unit->code, head);
    for (int at = 0; at < COUNT_OF(arguments); at++)
        text_printf(&unit->code, "%s%s", arguments[at], at + 1 < COUNT_OF(arguments) ? ", " : ");\n");
}

static void find_gemm(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_GEMM;
}

bool module_calls_blas(const Module *module) {
    bool found = false;
    EACH (fn, module->functions) block_visit((*fn)->body, find_gemm, &found);
    return found;
}

static bool mentions_blas(const char *code) {
    return code && strstr(code, "cblas_");
}

static void find_mention(Stmt *stmt, void *found) {
    *(bool *)found |= stmt->kind == STMT_FOREIGN && mentions_blas(stmt->foreign.code);
}

bool foreign_code_calls_blas(const Module *module) {
    bool found = false;
    for (int part = 0; part < FOREIGN_COUNT && module->interface; part++)
        found |= mentions_blas(module->interface->foreign[part]);
    EACH (fn, module->functions) block_visit((*fn)->body, find_mention, &found);
    return found;
}

static const char *cmake_string(Context *ctx, const char *bytes, size_t length) {
    Text text = {.ctx = ctx};
    for (size_t at = 0; at < length; at++) {
        if (strchr("\\\"$;", bytes[at])) text_append(&text, "\\", 1);
        text_append(&text, &bytes[at], 1);
    }
    return format(ctx, "\"%s\"", text_string(&text));
}

const char *blas_cmake_text(const Module *module, const PassOptions *options, const char *target) {
    Context *ctx = module->ctx;
    if (!module_calls_blas(module) && !(options->blas && foreign_code_calls_blas(module))) return "";
    const char *path = options->blas, *slash = path ? strrchr(path, '/') : NULL;
    const char *where =
        slash ? format(ctx, "%s openblas HINTS %s", cmake_string(ctx, slash + 1, strlen(slash + 1)),
                       cmake_string(ctx, path, (size_t)(slash - path)))
              : "openblas";
    return format(
        ctx,
        "find_library(CBLAS_LIBRARY NAMES %s)\nif(NOT CBLAS_LIBRARY)\n"
        "    message(FATAL_ERROR \"Install OpenBLAS, name a CBLAS in CBLAS_LIBRARY, or generate "
        "this code with --blas off\")\nendif()\ntarget_link_libraries(%s PUBLIC ${CBLAS_LIBRARY})\n",
        where, target);
}
