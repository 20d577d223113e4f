/* The common-values pass: of nodes that are equal but for the names of their axes, only the first is
 * computed. A node in a loop may reuse one from before the loop, but not the other way round. */
#include "base/text.h"
#include "tensor/nodes.h"
#include "tensor/passes.h"

/* All that decides a node's result, as a list of expressions over canonical axes. Forms are interned. */
typedef struct {
    Op reducer;
    DType type;
    int rank;
    Exprs parts;
} Form;

/* The node that first had a form, for as long as its block lasts. */
typedef struct {
    Tensor *tensor;
    const bool *visible;
} First;

typedef struct {
    Function *fn;
    Context *ctx;
    Exprs canonical_axes;
    Table firsts;       /* by form, or by a check's condition */
    Table exchanges;    /* by input */
    Table replacements; /* from each duplicate to the first */
    Table pinned;       /* tensors that must keep a definition */
    Rewrite rewrite;
} Numbering;

static bool form_equal(const void *object, const void *key) {
    const Form *a = object, *b = key;
    if (a->reducer != b->reducer || a->type != b->type || a->rank != b->rank ||
        a->parts.count != b->parts.count)
        return false;
    for (int at = 0; at < a->parts.count; at++)
        if (a->parts.at[at] != b->parts.at[at]) return false;
    return true;
}

static const void *form_make(Context *ctx, const void *key) {
    Form *form = NEW(ctx, Form);
    *form = *(const Form *)key;
    return form;
}

static const Expr *canonical_axis(Numbering *numbering, int number) {
    Context *ctx = numbering->ctx;
    if (number == numbering->canonical_axes.count) /* no program can spell these names */
        PUSH(ctx, numbering->canonical_axes, expr_index_var(ctx, format(ctx, "axis %d", number)));
    return numbering->canonical_axes.at[number];
}

static const Form *form_of(Numbering *numbering, const Node *node) {
    static const InternKind forms = {form_equal, form_make};
    Context *ctx = numbering->ctx;
    const Expr *place = node->compute.place;
    Form form = {.reducer = node->compute.reducer, .type = place->type, .rank = place->count};
    Rewrite rename = {.ctx = ctx};
    for (int at = 0; at < node->compute.axes.count; at++) {
        table_put(ctx, &rename.done, node->compute.axes.at[at].var, canonical_axis(numbering, at));
        PUSH(ctx, form.parts, node->compute.axes.at[at].extent);
    }
    for (int at = 0; at < place->count; at++) {
        PUSH(ctx, form.parts, place->tensor->shape[at]);
        PUSH(ctx, form.parts, expr_rewrite(&rename, place->args[at]));
    }
    PUSH(ctx, form.parts, expr_rewrite(&rename, node->compute.value));
    uint64_t hash = hash_mix(form.reducer, form.type);
    EACH (part, form.parts) hash = hash_mix(hash, (*part)->hash);
    return context_intern(ctx, &forms, hash, &form);
}

static bool exchanges_equal(const Exchange *a, const Exchange *b) {
    return a->kind == b->kind && a->combiner == b->combiner && a->algorithm == b->algorithm &&
           a->uneven == b->uneven && a->remainder == b->remainder && a->whole == b->whole &&
           tensor_same_shape(a->output, b->output);
}

/* The first exchange like this one stands for its form. */
static const Exchange *exchange_form(Numbering *numbering, const Exchange *exchange) {
    typedef VEC(const Exchange *) Exchanges;
    Exchanges *earlier = RECORD(numbering->ctx, &numbering->exchanges, exchange->input, Exchanges);
    EACH (other, *earlier)
        if (exchanges_equal(*other, exchange)) return *other;
    PUSH(numbering->ctx, *earlier, exchange);
    return exchange;
}

static const void *key_of(Numbering *numbering, const Node *node) {
    if (node->kind == NODE_CHECK) return node->check.condition;
    if (node->kind == NODE_EXCHANGE) return exchange_form(numbering, &node->exchange);
    return form_of(numbering, node);
}

/* What stands in the node's place: itself, a copy of the first of its form, or nothing. */
static Node *number_node(Numbering *numbering, Node *node, const bool *visible) {
    node_replace_reads(node, &numbering->rewrite);
    Tensor *tensor = node_output(node);
    const void *key = key_of(numbering, node);
    First *first = RECORD(numbering->ctx, &numbering->firsts, key, First);
    if (!first->visible || !*first->visible) {
        *first = (First){tensor, visible};
        return node;
    }
    if (!tensor) return NULL;
    table_put(numbering->ctx, &numbering->replacements, tensor, first->tensor);
    return table_get(&numbering->pinned, tensor) ? node_copy(numbering->fn, node->pos, tensor, first->tensor)
                                                 : NULL;
}

static void number_block(Numbering *numbering, Nodes *nodes) {
    bool *visible = NEW(numbering->ctx, bool);
    *visible = true;
    int kept = 0;
    for (int at = 0; at < nodes->count; at++) {
        Node *node = nodes->at[at];
        if (node->kind == NODE_REPEAT) {
            EACH (carry, node->repeat.carries) {
                carry->initial = tensor_replaced(&numbering->replacements, carry->initial);
                table_add(numbering->ctx, &numbering->pinned, carry->next);
            }
            number_block(numbering, &node->repeat.body);
        } else {
            node = number_node(numbering, node, visible);
        }
        if (node) nodes->at[kept++] = node;
    }
    nodes->count = kept;
    *visible = false;
}

static void merge_common_values(Function *fn) {
    Numbering numbering = {.fn = fn, .ctx = fn->module->ctx};
    numbering.rewrite = tensor_replacement(numbering.ctx, &numbering.replacements);
    pin_arguments(fn, &numbering.pinned);
    number_block(&numbering, &fn->nodes);
    define_in_place(fn);
}

const Pass pass_common_values = {
    .name = "common-values",
    .summary = "compute equal values once",
    .level = LEVEL_GRAPH,
    .spoils = ALL_ANALYSES,
    .on_function = merge_common_values,
};
