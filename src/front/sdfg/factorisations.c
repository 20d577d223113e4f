/* The library nodes of numpy.linalg, by the textbook's algorithms in the language of tasklets. */
#include "front/sdfg/library.h"
#include "front/sdfg/routine.h"

/* The factor replaces the lower triangle of `b`. */
static const char CHOLESKY[] = "for i in range(n):\n"
                               "  for j in range(i + 1):\n"
                               "    t = b[i, j]\n"
                               "    for k in range(j): t -= b[i, k] * b[j, k]\n"
                               "    if j < i: b[i, j] = t / b[j, j]\n"
                               "    else: b[i, j] = sqrt(t)\n"
                               "  for j in range(i + 1, n): b[i, j] = 0\n";

static const char IDENTITY[] = "for i in range(n):\n"
                               "  for j in range(n): b[i, j] = i == j\n";

/* Gaussian elimination with row exchanges. It uses up `a`, and the solution replaces `b`. */
static const char ELIMINATION[] = "for k in range(n):\n"
                                  "  p = k\n"
                                  "  for i in range(k + 1, n):\n"
                                  "    if abs(a[i, k]) > abs(a[p, k]): p = i\n"
                                  "  for j in range(k, n): a[k, j], a[p, j] = a[p, j], a[k, j]\n"
                                  "  for j in range(m): b[k, j], b[p, j] = b[p, j], b[k, j]\n"
                                  "  for i in range(k + 1, n):\n"
                                  "    t = a[i, k] / a[k, k]\n"
                                  "    for j in range(k + 1, n): a[i, j] -= t * a[k, j]\n"
                                  "    for j in range(m): b[i, j] -= t * b[k, j]\n"
                                  "for k in range(n - 1, -1, -1):\n"
                                  "  for j in range(m): b[k, j] /= a[k, k]\n"
                                  "  for i in range(k):\n"
                                  "    for j in range(m): b[i, j] -= a[i, k] * b[k, j]\n";

static void define_matrix(Site *site, const char *name, View view) {
    routine_define_array(site, intern(site->ctx, name), view);
    routine_variable(site, intern(site->ctx, name))->is_output = true;
    PUSH(site->ctx, site->routine->changing, view.tensor);
}

static View transposed(Site *site, View matrix) {
    View turned = view_with_rank(site, matrix, 2);
    const Dimension rows = turned.dimensions.at[0];
    turned.dimensions.at[0] = turned.dimensions.at[1];
    turned.dimensions.at[1] = rows;
    return turned;
}

static void require_order(Site *site, Dimension dimension, const Expr *order) {
    if (expr_integer_or(expr_sub(site->ctx, dimension.extent, order), 0))
        REFUSE(site, "this library node needs a square matrix, and a result with as many rows");
}

void import_factorisation(Site *site, const Vertex *vertex) {
    Context *ctx = site->ctx;
    const LibraryNode *node = vertex->library;
    const Ast *resolution = NULL;
    const View given =
        view_with_rank(site, library_input(site, vertex, node->kind == CALL_CHOLESKY ? "_a" : "_ain"), 2);
    View out = library_output(site, vertex, &resolution);
    out = view_squeezed(ctx, out).dimensions.count < 2 && !given.dimensions.at[0].single
              ? transposed(site, view_squeezed(ctx, out))
              : view_with_rank(site, out, 2);
    const Expr *order = given.dimensions.at[0].extent;
    require_order(site, given.dimensions.at[1], order);
    require_order(site, out.dimensions.at[0], order);
    if (!dtype_is_float(out.tensor->type)) REFUSE(site, "the %s needs real numbers", node->name);
    const View b = view_scratch(site, "solution", out, out.tensor->type);
    Site inner = routine_open(site);
    inner.routine->is_formula = true;
    routine_define(&inner, intern(ctx, "n"), typed(order));
    routine_define(&inner, intern(ctx, "m"), typed(out.dimensions.at[1].extent));
    define_matrix(&inner, "b", b);
    if (node->kind == CALL_CHOLESKY) {
        copy_view(site, b, node->lower ? given : transposed(site, given), NULL);
        routine_run_text(&inner, CHOLESKY);
        copy_view(site, out, node->lower ? b : transposed(site, b), resolution);
        return;
    }
    const View a = view_scratch(site, "eliminated", given, out.tensor->type);
    copy_view(site, a, given, NULL);
    define_matrix(&inner, "a", a);
    if (node->kind == CALL_SOLVE)
        copy_view(site, b, library_input(site, vertex, "_bin"), NULL);
    else
        routine_run_text(&inner, IDENTITY);
    routine_run_text(&inner, ELIMINATION);
    copy_view(site, out, b, resolution);
}
