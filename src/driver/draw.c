/* The graph in Graphviz's language: a box for each tensor, a cluster for each function and loop, and a
 * colour for each kernel. Later passes change tensors in place, so what is drawn is copied out first. */
#include "base/text.h"
#include "driver/module.h"
#include "ir/graph.h"
#include "ir/ir_text.h"

typedef enum { MARK_TENSOR, MARK_ARGUMENT, MARK_LOOP, MARK_LOOP_END, MARK_EDGE, MARK_BACK_EDGE } MarkKind;

typedef struct {
    MarkKind kind;
    const char *name;   /* of the tensor, or of where the edge ends */
    const char *detail; /* its type, the loop's label, or where the edge starts */
} Mark;

typedef struct {
    Context *ctx;
    const char *function;
    VEC(Mark) boxes, edges;
} Sheet;

struct Drawing {
    VEC(Sheet) sheets;
};

static void mark_tensor(Sheet *sheet, const Tensor *tensor, Op reducer) {
    const char *type = tensor_type_text(sheet->ctx, tensor);
    if (reducer != OP_NONE) type = format(sheet->ctx, "%s, reduced by %s", type, op_info(reducer)->name);
    PUSH(sheet->ctx, sheet->boxes,
         (Mark){tensor->role == ROLE_TEMPORARY ? MARK_TENSOR : MARK_ARGUMENT, tensor->name, type});
}

static void mark_edge(Sheet *sheet, MarkKind kind, const Tensor *from, const Tensor *to) {
    PUSH(sheet->ctx, sheet->edges, (Mark){kind, to->name, from->name});
}

static void capture_compute(Sheet *sheet, const Node *node) {
    const Tensor *defined = node->compute.place->tensor;
    mark_tensor(sheet, defined, node->compute.reducer);
    Exprs loads = {0};
    expr_collect(sheet->ctx, node->compute.place, OP_LOAD, &loads);
    expr_collect(sheet->ctx, node->compute.value, OP_LOAD, &loads);
    Table seen = {0};
    EACH (load, loads)
        if ((*load)->tensor != defined && table_add(sheet->ctx, &seen, (*load)->tensor))
            mark_edge(sheet, MARK_EDGE, (*load)->tensor, defined);
}

static void capture_exchange(Sheet *sheet, const Exchange *exchange) {
    mark_tensor(sheet, exchange->output, OP_NONE);
    Mark *box = &LAST(sheet->boxes);
    box->detail = format(sheet->ctx, "%s, by %s", box->detail, exchange_name(exchange->kind));
    mark_edge(sheet, MARK_EDGE, exchange->input, exchange->output);
}

static void capture_nodes(Sheet *sheet, Nodes nodes);

static void capture_repeat(Sheet *sheet, const Node *node) {
    Context *ctx = sheet->ctx;
    const char *label = format(ctx, "repeat %s", expr_text(ctx, node->repeat.counter.extent));
    PUSH(ctx, sheet->boxes, (Mark){.kind = MARK_LOOP, .detail = label});
    EACH (carry, node->repeat.carries) mark_tensor(sheet, carry->current, OP_NONE);
    capture_nodes(sheet, node->repeat.body);
    PUSH(ctx, sheet->boxes, (Mark){.kind = MARK_LOOP_END});
    EACH (carry, node->repeat.carries) {
        mark_tensor(sheet, carry->final, OP_NONE);
        mark_edge(sheet, MARK_EDGE, carry->initial, carry->current);
        mark_edge(sheet, MARK_BACK_EDGE, carry->next, carry->current);
        mark_edge(sheet, MARK_EDGE, carry->next, carry->final);
        if (!carry->history) continue;
        mark_tensor(sheet, carry->history, OP_NONE);
        mark_edge(sheet, MARK_EDGE, carry->current, carry->history);
    }
}

static void capture_nodes(Sheet *sheet, Nodes nodes) {
    EACH (node, nodes) {
        if ((*node)->kind == NODE_COMPUTE) capture_compute(sheet, *node);
        if ((*node)->kind == NODE_EXCHANGE) capture_exchange(sheet, &(*node)->exchange);
        if ((*node)->kind == NODE_REPEAT) capture_repeat(sheet, *node);
    }
}

const Drawing *drawing_capture(const Module *ir) {
    Drawing *drawing = NEW(ir->ctx, Drawing);
    EACH (fn, ir->functions) {
        Sheet sheet = {.ctx = ir->ctx, .function = (*fn)->name};
        EACH (argument, (*fn)->arguments)
            if ((*argument)->role == ROLE_INPUT) mark_tensor(&sheet, *argument, OP_NONE);
        capture_nodes(&sheet, (*fn)->nodes);
        PUSH(ir->ctx, drawing->sheets, sheet);
    }
    return drawing;
}

/* For use between double quotes. */
static const char *escaped(Context *ctx, const char *string) {
    Text text = {.ctx = ctx};
    for (; *string; string++) {
        if (*string == '"' || *string == '\\') text_append(&text, "\\", 1);
        text_append(&text, (unsigned char)*string < ' ' ? " " : string, 1);
    }
    return text_string(&text);
}

typedef struct {
    Text text;
    const Sheet *sheet;
    Table fused;   /* a tensor's name to its remark */
    Table colours; /* a kernel's name to its colour */
    int colours_used, clusters;
} Pen;

static const char *node_id(const Pen *pen, const char *name) {
    return escaped(pen->text.ctx, format(pen->text.ctx, "%s.%s", pen->sheet->function, name));
}

static const char *kernel_colour(Pen *pen, const char *kernel) {
    static const char *const palette[] = {"#cfe3f7", "#fbe0bd", "#d3efcf", "#f6d0d6", "#e2d8f3",
                                          "#faf3bf", "#c9eeea", "#e8d9c8", "#f7d5f0", "#dde5b8"};
    const char **colour = RECORD(pen->text.ctx, &pen->colours, intern(pen->text.ctx, kernel), const char *);
    if (!*colour) *colour = palette[pen->colours_used++ % COUNT_OF(palette)];
    return *colour;
}

static void put_tensor(Pen *pen, const Mark *mark) {
    Text *text = &pen->text;
    Context *ctx = text->ctx;
    const Remark *fused = table_get(&pen->fused, mark->name);
    text_printf(text, "\"%s\" [label=\"%s\\n%s", node_id(pen, mark->name), escaped(ctx, mark->name),
                escaped(ctx, mark->detail));
    if (fused && fused->kernel)
        text_printf(text, "\\nkernel %s\", style=filled, fillcolor=\"%s\"", escaped(ctx, fused->kernel),
                    kernel_colour(pen, fused->kernel));
    else
        text_put(text, fused ? "\\ninlined\", style=dashed" : "\"");
    text_put(text, mark->kind == MARK_ARGUMENT ? ", peripheries=2];\n" : "];\n");
}

static void open_cluster(Pen *pen, const char *label) {
    text_printf(&pen->text, "subgraph cluster_%d {\n", pen->clusters++);
    pen->text.indent++;
    text_printf(&pen->text, "label=\"%s\";\n", escaped(pen->text.ctx, label));
}

static void close_cluster(Pen *pen) {
    pen->text.indent--;
    text_put(&pen->text, "}\n");
}

static void put_sheet(Pen *pen, const Module *ir, const Sheet *sheet) {
    Context *ctx = ir->ctx;
    pen->sheet = sheet;
    pen->fused = pen->colours = (Table){0};
    EACH (each, ir->remarks)
        if (each->topic == TOPIC_FUSED && each->subject && intern(ctx, each->function) == sheet->function)
            table_put(ctx, &pen->fused, intern(ctx, each->subject), each);
    open_cluster(pen, sheet->function);
    EACH (mark, sheet->boxes) {
        if (mark->kind == MARK_LOOP)
            open_cluster(pen, mark->detail);
        else if (mark->kind == MARK_LOOP_END)
            close_cluster(pen);
        else
            put_tensor(pen, mark);
    }
    EACH (edge, sheet->edges)
        text_printf(&pen->text, "\"%s\" -> \"%s\"%s;\n", node_id(pen, edge->detail), node_id(pen, edge->name),
                    edge->kind == MARK_BACK_EDGE ? " [style=dashed, constraint=false]" : "");
    close_cluster(pen);
}

const char *drawing_text(const Drawing *drawing, const Module *ir) {
    Pen pen = {.text = {.ctx = ir->ctx}};
    text_printf(&pen.text, "digraph \"%s\" {\n", escaped(ir->ctx, ir->name));
    pen.text.indent++;
    text_put(&pen.text, "node [shape=box];\n");
    EACH (sheet, drawing->sheets) put_sheet(&pen, ir, sheet);
    close_cluster(&pen);
    return text_string(&pen.text);
}
