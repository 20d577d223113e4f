/* The heads of generated functions, as they are declared and as they are called. */
#include "target/cfamily/printer.h"

void head_add(Unit *unit, Head *head, const char *type, const char *name) {
    PUSH(unit->ctx, head->parameters, (Parameter){type, name});
}

void head_add_worker(Unit *unit, Head *head) {
    need_worker(unit);
    head_add(unit, head, "plait_worker *", "worker");
    head->takes_worker = true;
}

void head_add_symbols(Unit *unit, Head *head, Exprs symbols) {
    EACH (symbol, symbols)
        head_add(unit, head,
                 format(unit->ctx, "%s ", c_type(unit, (Shape){(*symbol)->type, (*symbol)->lanes})),
                 unit_name(unit, (*symbol)->name));
}

void head_add_buffer(Unit *unit, Head *head, const Tensor *tensor, bool writes, const char *qualifier) {
    head_add(unit, head,
             format(unit->ctx, "%s%s *%s", writes ? "" : "const ", c_element_type(tensor->type), qualifier),
             unit_name(unit, tensor->name));
}

static const char *head_text(Context *ctx, Head head, const char *worker) {
    const int per_line = worker ? 10 : 4;
    Text text = {.ctx = ctx};
    text_put(&text, head.name);
    text_put(&text, worker || head.parameters.count ? "(" : "(void");
    for (int at = 0; at < head.parameters.count; at++) {
        if (at) text_put(&text, at % per_line ? ", " : ",\n        ");
        if (!worker) text_put(&text, head.parameters.at[at].type);
        text_put(&text, worker && head.takes_worker && !at ? worker : head.parameters.at[at].name);
    }
    text_put(&text, ")");
    return text_string(&text);
}

const char *head_declared(Context *ctx, Head head) {
    return head_text(ctx, head, NULL);
}

const char *head_called(Context *ctx, Head head, const char *worker) {
    return head_text(ctx, head, worker);
}
