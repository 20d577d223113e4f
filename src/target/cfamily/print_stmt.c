/* Statements in C. Each piece of work is headed by the source line that it comes from. */
#include <string.h>

#include "target/cfamily/gemm.h"
#include "target/cfamily/printer.h"

enum { MAX_QUOTED = 100 };

static const char *scalar(Printer *printer, const Expr *expr) {
    return expr_code(printer, expr, 1).text;
}

typedef struct {
    VEC(const char *) starts;
} Lines;

static const char *line_start(Unit *unit, Pos pos) {
    Lines *lines = RECORD(unit->ctx, &unit->defined, pos.source, Lines);
    if (!lines->starts.count)
        for (const char *at = pos.source->text; at; at = strchr(at, '\n'), at += at != NULL)
            PUSH(unit->ctx, lines->starts, at);
    return pos.line <= lines->starts.count ? lines->starts.at[pos.line - 1] : "";
}

static void print_source_line(Printer *printer, Pos pos) {
    Unit *unit = printer->unit;
    if (!pos.source || (pos.line < 1 && !pos.source->part) ||
        (pos.source == printer->pos.source && pos.line == printer->pos.line))
        return;
    printer->pos = pos;
    const char *line = pos.line < 1 ? "" : line_start(unit, pos);
    line += strspn(line, " \t");
    const size_t length = strcspn(line, "\n");
    const char *quoted =
        format(unit->ctx, "%s%s%.*s%s", c_place(unit->ctx, pos), length ? ": " : "",
               (int)(length < MAX_QUOTED ? length : MAX_QUOTED), line, length > MAX_QUOTED ? " ..." : "");
    text_printf(&unit->code, "/* %s */\n", c_comment_text(unit->ctx, quoted, strlen(quoted)));
}

static void print_body(Printer *printer, Block block, bool of_loop);

static void print_scope(Printer *printer, const char *head, Block body, bool of_loop) {
    Text *code = &printer->unit->code;
    text_printf(code, "%s{\n", head);
    code->indent++;
    print_body(printer, body, of_loop);
    code->indent--;
    text_put(code, "}\n");
}

static void print_loop(Printer *printer, Stmt *loop) {
    Context *ctx = printer->unit->ctx;
    if (printer->unit->foreign && print_foreign_loop(printer, loop)) return;
    const char *var = scalar(printer, loop->loop.var);
    const char *step = loop->loop.step == 1 ? "++" : format(ctx, " += %lld", (long long)loop->loop.step);
    print_scope(printer,
                format(ctx, "for (int64_t %s = %s; %s < %s; %s%s) ", var, scalar(printer, loop->loop.begin),
                       var, scalar(printer, loop->loop.end), var, step),
                loop->body, true);
}

static void print_masked(Printer *printer, const Stmt *masked) {
    printer->active = scalar(printer, masked->masked.active);
    print_scope(printer, "", masked->body, false);
    printer->active = NULL;
}

static void print_assignment(Printer *printer, const Stmt *stmt) {
    Unit *unit = printer->unit;
    const Expr *var = stmt->assign.var;
    const Shape shape = {var->type, var->lanes};
    const char *name = expr_code(printer, var, 1).text,
               *value = expr_code(printer, stmt->assign.value, var->lanes).text;
    if (stmt->kind == STMT_LET)
        text_printf(&unit->code, "%s %s = %s;\n", c_type(unit, shape), name, value);
    else if (stmt->assign.value == var) /* Clang warns of that assignment */
        text_printf(&unit->code, "(void)%s;\n", name);
    else if (printer->active && var->lanes > 1)
        text_printf(&unit->code, "%s = %s(%s(%s), %s, %s);\n", name, need_helper(unit, "select", shape),
                    need_helper(unit, "first", (Shape){TYPE_BOOL, var->lanes}), printer->active, value, name);
    else
        text_printf(&unit->code, "%s = %s;\n", name, value);
}

static void print_check(Printer *printer, const Stmt *stmt) {
    Context *ctx = printer->unit->ctx;
    const char *message = format(ctx, "%s: %s", c_exact_place(ctx, stmt->pos), stmt->check.message);
    text_printf(&printer->unit->code, "if (!(%s))\n    return report(state, %d, %s, %s);\n",
                scalar(printer, stmt->check.condition), ++printer->checks,
                scalar(printer, stmt->check.detail), c_string(ctx, message, strlen(message)));
}

static void print_allocation(Printer *printer, const Stmt *stmt) {
    const Tensor *tensor = stmt->allocate.tensor;
    const char *type = c_element_type(tensor->type);
    text_printf(&printer->unit->code, "%s *%s = (%s *)&workspace[%s];\n", type,
                c_name(printer->unit->module, tensor->name), type, scalar(printer, stmt->allocate.offset));
}

static void print_prefetch(Printer *printer, const Stmt *stmt) {
    Unit *unit = printer->unit;
    const Expr *place = stmt->prefetch.place;
    const char *helper =
        place->lanes == 1 ? find_helper(unit, "prefetch", (Shape){place->type, 1}, TYPE_AUTO) : NULL;
    if (helper)
        text_printf(&unit->code, "%s(%s, %s);\n", helper, c_name(unit->module, place->tensor->name),
                    scalar(printer, place_offset(unit->ctx, place)));
}

static void print_transfer(Printer *printer, const Stmt *stmt) {
    const Module *module = printer->unit->module;
    const Exchange *exchange = &stmt->transfer.exchange;
    const Window window = stmt->transfer.window;
    if (!window.count)
        fail(module->ctx, STATUS_INPUT, stmt->pos,
             "a transfer cannot be printed before lower-transfers has run");
    text_printf(&printer->unit->code,
                "if (!peers->transfer(peers->self, %d, &%s[%s], &%s[%s], %s, %s))\n    return -2;\n",
                printer->transfers++, c_name(module, exchange->output->name), scalar(printer, window.to),
                c_name(module, exchange->input->name), scalar(printer, window.from),
                scalar(printer, window.count), scalar(printer, window.stride));
}

/* The main stream is the calling thread, so what it has been given is over already. */
static void print_event(Printer *printer, const Stmt *stmt) {
    const char *event = scalar(printer, stmt->event.number);
    if (stmt->kind == STMT_WAIT)
        text_printf(&printer->unit->code, "if (!peers->wait(peers->self, %s)) return -2;\n", event);
    else if (stmt->event.stream)
        text_printf(&printer->unit->code, "peers->record(peers->self, %s);\n", event);
}

static void print_stmt(Printer *printer, Stmt *stmt) {
    Context *ctx = printer->unit->ctx;
    switch (stmt->kind) {
    case STMT_LOOP: print_loop(printer, stmt); return;
    case STMT_WHILE:
        print_scope(printer, format(ctx, "while (%s) ", scalar(printer, stmt->branch.condition)), stmt->body,
                    true);
        return;
    case STMT_IF:
        print_scope(printer, format(ctx, "if (%s) ", scalar(printer, stmt->branch.condition)), stmt->body,
                    false);
        if (stmt->branch.otherwise.count) print_scope(printer, "else ", stmt->branch.otherwise, false);
        return;
    case STMT_MASKED: print_masked(printer, stmt); return;
    case STMT_KERNEL: printer->print_call(printer->frame, stmt); return;
    case STMT_LET:
    case STMT_SET: print_assignment(printer, stmt); return;
    case STMT_STORE: print_store(printer, stmt); return;
    case STMT_PREFETCH: print_prefetch(printer, stmt); return;
    case STMT_CHECK: print_check(printer, stmt); return;
    case STMT_ALLOCATE: print_allocation(printer, stmt); return;
    case STMT_LABEL: print_label(printer, stmt); return;
    case STMT_JUMP: print_jump(printer, stmt); return;
    case STMT_CREATE: print_create(printer, stmt); return;
    case STMT_TIMED: print_timed(printer, stmt); return;
    case STMT_FOREIGN: print_foreign_call(printer, stmt); return;
    case STMT_TRANSFER: print_transfer(printer, stmt); return;
    case STMT_RECORD:
    case STMT_WAIT: print_event(printer, stmt); return;
    case STMT_GEMM: print_blas_call(printer, stmt); return;
    case STMT_MAP:
    case STMT_COPY:
    case STMT_LIBRARY: break;
    }
    fail(ctx, STATUS_INPUT, stmt->pos,
         "this statement must be lowered to loops before it can be printed; a map over the cores must be all "
         "of its kernel");
}

static bool does_work(const Stmt *stmt) {
    return stmt->kind != STMT_ALLOCATE && stmt->kind != STMT_PREFETCH && stmt->kind != STMT_CREATE &&
           stmt->kind != STMT_LABEL;
}

typedef VEC(Pos) Positions;

/* Unrolled statements take turns, and each line is quoted once among the last few of a block. */
static bool is_new_line(Context *ctx, Positions *quoted, Pos pos) {
    enum { REMEMBERED = 64 };
    for (int at = quoted->count - 1; at >= 0 && quoted->count - at <= REMEMBERED; at--)
        if (quoted->at[at].source == pos.source && quoted->at[at].line == pos.line) return false;
    PUSH(ctx, *quoted, pos);
    return true;
}

static void print_body(Printer *printer, Block block, bool of_loop) {
    Positions quoted = {0};
    choose_jumps(printer, block, of_loop);
    EACH (stmt, block) {
        if (does_work(*stmt) &&
            (is_new_line(printer->unit->ctx, &quoted, (*stmt)->pos) || (*stmt)->body.count))
            print_source_line(printer, (*stmt)->pos);
        print_stmt(printer, *stmt);
    }
}

void print_block(Printer *printer, Block block) {
    print_body(printer, block, false);
}
