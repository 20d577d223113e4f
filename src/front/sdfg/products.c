/* The library nodes of products and transpositions, each spelled as a contraction. */
#include <stdlib.h>
#include <string.h>

#include "front/sdfg/library.h"

static const char FREE_LETTERS[] = "abcdefghlmnopqrstuvwxyzABCDEFGHIJ"; /* but i, j and k */

static Operand lettered(Site *site, View view, const char *letters, size_t count) {
    if (count > MAX_SDFG_RANK) REFUSE(site, "an operand would have more than %d axes", MAX_SDFG_RANK);
    Operand operand = {view_with_rank(site, view, (int)count), ""};
    memcpy(operand.letters, letters, count);
    return operand;
}

static void add_factor(Site *site, Contraction *whole, View view, const char *letters) {
    PUSH(site->ctx, whole->factors, lettered(site, view, letters, strlen(letters)));
}

static int moving_rank(Context *ctx, View view) {
    return view_squeezed(ctx, view).dimensions.count;
}

/* Those of the letters that are not 1 in all the factors. */
static const char *moving_letters(Context *ctx, const Contraction *whole, const char *letters) {
    Text moving = {.ctx = ctx};
    for (; *letters; letters++) {
        bool moves = false;
        EACH (factor, whole->factors) {
            const char *found = strchr(factor->letters, *letters);
            moves |= found && !factor->view.dimensions.at[found - factor->letters].single;
        }
        if (moves) text_append(&moving, letters, 1);
    }
    return text_string(&moving);
}

/* The result may have other dimensions of 1 than the factors give it. */
static void set_result(Site *site, Contraction *whole, const char *letters) {
    const char *moving = moving_letters(site->ctx, whole, letters);
    if (whole->out.view.dimensions.count < (int)strlen(letters) ||
        moving_rank(site->ctx, whole->out.view) == (int)strlen(moving))
        letters = moving;
    whole->out = lettered(site, whole->out.view, letters, strlen(letters));
}

/* The last letters of the batch, then those of the matrix. */
static const char *batched(Context *ctx, int batch, int own, const char *matrix) {
    return format(ctx, "%.*s%s", own, FREE_LETTERS + batch - own, matrix);
}

/* Makes the two the factors, as NumPy's matmul takes them, and gives the letters of the result. */
static const char *spell_matmul(Site *site, const LibraryNode *node, Contraction *whole, View a, View b) {
    Context *ctx = site->ctx;
    const int rank_a = a.dimensions.count, rank_b = b.dimensions.count;
    const int batch_a = rank_a > 2 ? rank_a - 2 : 0, batch_b = rank_b > 2 ? rank_b - 2 : 0;
    const int batch = batch_a > batch_b ? batch_a : batch_b;
    whole->factors.count = 0;
    add_factor(site, whole, a,
               batched(ctx, batch, batch_a,
                       rank_a < 2          ? "k"
                       : node->transpose_a ? "ki"
                                           : "ik"));
    add_factor(site, whole, b,
               batched(ctx, batch, batch_b,
                       rank_b < 2          ? "k"
                       : node->transpose_b ? "jk"
                                           : "kj"));
    return batched(ctx, batch, batch, rank_a < 2 ? (rank_b < 2 ? "" : "j") : rank_b < 2 ? "i" : "ij");
}

static Dimension depth_of(const Operand *factor) {
    return factor->view.dimensions.at[strchr(factor->letters, 'k') - factor->letters];
}

static bool gives_result(Context *ctx, const Contraction *whole, const char *letters, bool exactly) {
    const Dimension a = depth_of(&whole->factors.at[0]), b = depth_of(&whole->factors.at[1]);
    return a.single == b.single && (!exactly || a.extent == b.extent) &&
           (int)strlen(moving_letters(ctx, whole, letters)) == moving_rank(ctx, whole->out.view);
}

/* A dimension of 1 may be a mere subscript, or a matrix's only row. DaCe tries the first of those first. */
static void spell_matrices(Site *site, const Vertex *vertex, Contraction *whole) {
    Context *ctx = site->ctx;
    const LibraryNode *node = vertex->library;
    const View a = library_input(site, vertex, "_a"), b = library_input(site, vertex, "_b");
    const View least_a = view_squeezed(ctx, a), least_b = view_squeezed(ctx, b);
    const char *letters =
        node->kind == CALL_GEMM
            ? spell_matmul(site, node, whole, view_with_rank(site, a, 2), view_with_rank(site, b, 2))
            : spell_matmul(site, node, whole, least_a, least_b);
    if (node->kind != CALL_GEMM && !gives_result(ctx, whole, letters, true)) {
        letters = spell_matmul(site, node, whole, a, b);
        if (!gives_result(ctx, whole, letters, false))
            letters = spell_matmul(site, node, whole, least_a, least_b);
    }
    set_result(site, whole, letters);
    const char *addend = library_wire(vertex, "_cin", true) ? "_cin" : "_c";
    if (library_wire(vertex, addend, true)) whole->addend = library_input(site, vertex, addend);
}

static View vector_of(Site *site, const LibraryNode *node, View view) {
    view = view_with_rank(site, view, 1);
    if (node->count && !view.dimensions.at[0].single)
        view.dimensions.at[0].extent = index_of(site, node->count);
    return view;
}

static void spell_vectors(Site *site, const Vertex *vertex, Contraction *whole) {
    const LibraryNode *node = vertex->library;
    const View x = vector_of(site, node, library_input(site, vertex, "_x"));
    if (node->kind == CALL_GEMV) {
        add_factor(site, whole, library_input(site, vertex, "_A"), node->transpose_a ? "ki" : "ik");
        add_factor(site, whole, x, "k");
        set_result(site, whole, "i");
        if (library_wire(vertex, "_y", true)) whole->addend = library_input(site, vertex, "_y");
        return;
    }
    const View y = vector_of(site, node, library_input(site, vertex, "_y"));
    add_factor(site, whole, x, "i");
    if (node->kind == CALL_AXPY) whole->out.view = vector_of(site, node, whole->out.view);
    if (node->kind != CALL_AXPY) add_factor(site, whole, y, node->kind == CALL_DOT ? "i" : "j");
    set_result(site, whole, node->kind == CALL_DOT ? "" : node->kind == CALL_AXPY ? "i" : "ij");
    if (node->kind == CALL_DOT) return;
    whole->addend = node->kind == CALL_AXPY ? y : library_input(site, vertex, "_A");
    whole->beta = typed(expr_index(site->ctx, 1));
}

static const char *permuted(Site *site, const char *letters, AxisList order) {
    const int count = (int)strlen(letters);
    char *result = NEW_ARRAY(site->ctx, char, count + 1);
    for (int at = 0; at < count; at++) {
        if (order.count != count || order.at[at] >= count)
            REFUSE(site, "its permutation is not one of %d axes", count);
        result[at] = letters[order.at[at]];
    }
    return result;
}

static void spell_tensor_dot(Site *site, const Vertex *vertex, Contraction *whole) {
    const LibraryNode *node = vertex->library;
    const View left = library_input(site, vertex, "_left_tensor"),
               right = library_input(site, vertex, "_right_tensor");
    char of_left[MAX_SDFG_RANK + 1] = "", of_right[MAX_SDFG_RANK + 1] = "",
                                 of_out[2 * MAX_SDFG_RANK + 1] = "";
    memcpy(of_left, FREE_LETTERS, (size_t)left.dimensions.count);
    memcpy(of_right, FREE_LETTERS + left.dimensions.count, (size_t)right.dimensions.count);
    if (node->axes.count != node->right_axes.count)
        REFUSE(site, "it contracts different numbers of axes on its two sides");
    for (int at = 0; at < node->axes.count; at++) {
        if (node->axes.at[at] >= left.dimensions.count || node->right_axes.at[at] >= right.dimensions.count)
            REFUSE(site, "it contracts an axis that its operand lacks");
        of_right[node->right_axes.at[at]] = of_left[node->axes.at[at]];
    }
    size_t count = 0;
    for (const char *letter = of_left; *letter; letter++)
        if (!strchr(of_right, *letter)) of_out[count++] = *letter;
    for (const char *letter = of_right; *letter; letter++)
        if (!strchr(of_left, *letter)) of_out[count++] = *letter;
    add_factor(site, whole, left, of_left);
    add_factor(site, whole, right, of_right);
    set_result(site, whole, node->permutation.count ? permuted(site, of_out, node->permutation) : of_out);
}

static int by_connector(const void *a, const void *b) {
    return strcmp((*(const Wire *const *)a)->to_connector, (*(const Wire *const *)b)->to_connector);
}

/* Without an arrow, the result has the letters that occur once, in the alphabet's order. */
static const char *einsum_result(Site *site, const char *formula) {
    const char *arrow = strstr(formula, "->");
    Text letters = {.ctx = site->ctx};
    for (char letter = 'A'; !arrow && letter <= 'z'; letter++)
        if (strchr(formula, letter) && strchr(formula, letter) == strrchr(formula, letter))
            text_append(&letters, &letter, 1);
    const char *result = arrow ? arrow + 2 : text_string(&letters);
    for (const char *letter = result; *letter; letter++)
        if (strchr(letter + 1, *letter) || *letter < 'A' || (arrow && strchr(formula, *letter) > arrow))
            REFUSE(site, "the result of the einsum '%s' does not follow from its operands", formula);
    return result;
}

static void spell_einsum(Site *site, const Vertex *vertex, Contraction *whole) {
    Text compact = {.ctx = site->ctx};
    for (const char *c = vertex->library->formula; *c; c++) {
        if (!strchr(" ,->", *c) && !((*c | ' ') >= 'a' && (*c | ' ') <= 'z'))
            REFUSE(site, "an einsum may have only letters as its indices");
        if (*c != ' ') text_append(&compact, c, 1);
    }
    const char *formula = text_string(&compact), *term = formula;
    Wires inputs = {0};
    EACH (wire, vertex->in)
        if ((*wire)->data && (*wire)->to_connector) PUSH(site->ctx, inputs, *wire);
    if (!inputs.count) REFUSE(site, "the einsum has no operands");
    qsort((void *)inputs.at, (size_t)inputs.count, sizeof(Wire *), by_connector);
    for (int at = 0; at < inputs.count; at++) {
        const size_t length = strcspn(term, ",->");
        if ((term[length] == ',') != (at + 1 < inputs.count))
            REFUSE(site, "the einsum '%s' does not have %d operands", formula, inputs.count);
        PUSH(site->ctx, whole->factors,
             lettered(site, library_input(site, vertex, inputs.at[at]->to_connector), term, length));
        term += length + 1;
    }
    const char *result = einsum_result(site, formula);
    if (strlen(result) > MAX_SDFG_RANK)
        REFUSE(site, "an operand would have more than %d axes", MAX_SDFG_RANK);
    set_result(site, whole, result);
}

void import_product(Site *site, const Vertex *vertex) {
    const LibraryNode *node = vertex->library;
    Contraction whole = {.alpha = symbolic_real(site, node->alpha), .beta = symbolic_real(site, node->beta)};
    whole.out.view = library_output(site, vertex, &whole.resolution);
    if (node->kind <= CALL_GEMM) {
        spell_matrices(site, vertex, &whole);
    } else if (node->kind <= CALL_AXPY) {
        spell_vectors(site, vertex, &whole);
    } else if (node->kind == CALL_EINSUM) {
        spell_einsum(site, vertex, &whole);
    } else if (node->kind == CALL_TENSOR_DOT) {
        spell_tensor_dot(site, vertex, &whole);
    } else {
        const View in = library_input(site, vertex, NULL);
        const bool is_matrix = node->kind == CALL_TRANSPOSE;
        const char *letters = is_matrix ? "ij" : batched(site->ctx, node->axes.count, node->axes.count, "");
        add_factor(site, &whole, in, letters);
        set_result(site, &whole, is_matrix ? "ji" : permuted(site, letters, node->axes));
    }
    if (!whole.addend.tensor) whole.addend = whole.out.view;
    /* DaCe's own expansions mark `C = alpha * A @ B + C` both ways at once. */
    if (whole.resolution && expr_equals(whole.beta.expr, 1) && whole.addend.tensor == whole.out.view.tensor)
        whole.resolution = NULL;
    import_contraction(site, &whole);
}
