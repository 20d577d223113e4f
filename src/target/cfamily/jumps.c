/* Labels and jumps in C. A label is printed only if a goto names it. */
#include "target/cfamily/printer.h"

/* Labels that follow one another name one place. */
typedef struct {
    int first, end;
} Run;

typedef struct {
    Printer *printer;
    Table runs;    /* by the names of the block's labels */
    int statement; /* of the block, whose jumps are being chosen */
    int end;       /* where a continue goes, or -1 */
} Choice;

static void choose(Choice *choice, const Stmt *jump, int loops, bool outer_is_loop) {
    Unit *unit = choice->printer->unit;
    const Run *run = table_get(&choice->runs, jump->label);
    if (!run) return;
    const char *text = NULL;
    if (!loops && run->end == choice->end) text = "continue";
    if (loops == 1 && outer_is_loop && run->first == choice->statement + 1) text = "break";
    if (!text) {
        text = format(unit->ctx, "goto %s", unit_name(unit, jump->label));
        table_add(unit->ctx, &choice->printer->jumps, jump->label);
    }
    table_put(unit->ctx, &choice->printer->jumps, jump, text);
}

static bool is_loop(const Stmt *stmt) {
    return stmt->kind == STMT_LOOP || stmt->kind == STMT_WHILE;
}

static void choose_in(Choice *choice, const Stmt *stmt, int loops, bool outer_is_loop) {
    if (stmt->kind == STMT_JUMP) choose(choice, stmt, loops, outer_is_loop);
    EACH (child, stmt->body) choose_in(choice, *child, loops + is_loop(stmt), outer_is_loop);
    if (stmt->kind != STMT_IF) return;
    EACH (child, stmt->branch.otherwise) choose_in(choice, *child, loops, outer_is_loop);
}

void choose_jumps(Printer *printer, Block block, bool is_loop_body) {
    Context *ctx = printer->unit->ctx;
    Choice choice = {.printer = printer, .end = is_loop_body ? block.count : -1};
    for (int at = 0; at < block.count; at++) {
        if (block.at[at]->kind != STMT_LABEL) continue;
        Run *run = NEW(ctx, Run);
        for (run->first = at; at < block.count && block.at[at]->kind == STMT_LABEL; at++)
            table_put(ctx, &choice.runs, block.at[at]->label, run);
        run->end = at;
    }
    for (; choice.runs.count && choice.statement < block.count; choice.statement++)
        choose_in(&choice, block.at[choice.statement], 0, is_loop(block.at[choice.statement]));
}

/* The empty statement lets a declaration or the end of a block follow. */
void print_label(Printer *printer, const Stmt *label) {
    if (table_get(&printer->jumps, label->label))
        text_printf(&printer->unit->code, "%s:;\n", unit_name(printer->unit, label->label));
}

void print_jump(Printer *printer, const Stmt *jump) {
    const char *text = table_get(&printer->jumps, jump);
    if (!text) fail_bug(printer->unit->ctx, "no label '%s' stands around its jump", jump->label);
    text_printf(&printer->unit->code, "%s;\n", text);
}
