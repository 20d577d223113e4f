/* Adds a target to Plait: it prints the finished plan as Python, on flat NumPy arrays. What it does not know,
 * it refuses at its place in the source.
 *
 *     cc own_target.c $(pkg-config --cflags --libs plait) -o own_target && ./own_target FILE FOLDER
 */
#define _POSIX_C_SOURCE 200809L
#include <plait/extend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define IS(a, b) (!strcmp(a, b))

static const char prelude[] =
    "import numpy as np\n"
    "from numpy import add, cos, exp, log, mod, sin, sqrt, tanh\n"
    "from numpy import float32 as f32, float64 as f64, int32 as i32, int64 as i64, int64 as index\n"
    "from numpy import maximum as max, minimum as min\n"
    "from operator import eq, floordiv, le, lt, mul, ne, neg, sub, truediv as div\n"
    "fma, select = lambda a, b, c: a * b + c, lambda c, a, b: a if c else b\n"
    "v__threads = 1\n";
static const char known[] =
    " const var load cast add cos exp log mod sin sqrt tanh max min eq floordiv le lt mul ne "
    "neg sub div fma select abs f32 f64 i32 i64 index bool ";

typedef struct {
    PlaitPlan *plan;
    FILE *out;
    const PlaitStmt *stmt; /* the one at hand */
} Printer;

static void refuse(const Printer *printer, const char *what) {
    char message[80];
    snprintf(message, sizeof message, "the Python target has no '%s'", what);
    plait_plan_fail(printer->plan, printer->stmt, message);
}

static void require_known(const Printer *printer, const char *name) {
    char word[32];
    snprintf(word, sizeof word, " %s ", name);
    if (!strstr(known, word)) refuse(printer, name);
}

static void print_expr(const Printer *printer, const char *before, const PlaitExpr *expr) {
    FILE *out = printer->out;
    require_known(printer, expr->op);
    require_known(printer, expr->type);
    fputs(before, out);
    if (IS(expr->op, "var")) {
        fprintf(out, "v_%s", expr->name);
    } else if (IS(expr->op, "const") && expr->type[0] == 'f') {
        fprintf(out, "%s('%.17g')", expr->type, expr->real);
    } else if (IS(expr->op, "const")) {
        fprintf(out, "%s(%lld)", expr->type, (long long)expr->integer);
    } else if (IS(expr->op, "load")) {
        fprintf(out, "v_%s[0", expr->name);
        if (expr->operands[0]) print_expr(printer, " + ", expr->operands[0]);
        fputs("]", out);
    } else {
        fputs(IS(expr->op, "cast") ? expr->type : expr->op, out);
        for (int at = 0; expr->operands[at]; at++) print_expr(printer, at ? ", " : "(", expr->operands[at]);
        fputs(")", out);
    }
}

static void print_block(Printer printer, const PlaitStmt *const *block, int depth);

static void print_stmt(const Printer *printer, const PlaitStmt *stmt, int depth) {
    FILE *out = printer->out;
    fprintf(out, "\n%*s", 4 * depth, "");
    if (IS(stmt->kind, "loop") || (IS(stmt->kind, "map") && stmt->variables[0] && !stmt->variables[1])) {
        print_expr(printer, "for ", stmt->variables[0]);
        print_expr(printer, " in range(", stmt->operands[0]);
        if (stmt->step) print_expr(printer, ", ", stmt->operands[1]);
        if (stmt->step) fprintf(out, ", %lld", (long long)stmt->step);
        fputs("):", out);
    } else if (IS(stmt->kind, "if") || IS(stmt->kind, "while")) {
        print_expr(printer, IS(stmt->kind, "if") ? "if " : "while ", stmt->operands[0]);
        fputs(":", out);
    } else if (IS(stmt->kind, "kernel")) {
        fprintf(out, "if '%s':", stmt->name);
    } else if (IS(stmt->kind, "let") || IS(stmt->kind, "set")) {
        print_expr(printer, "", stmt->variables[0]);
        print_expr(printer, " = ", stmt->operands[0]);
    } else if (IS(stmt->kind, "store") && !stmt->fresh) {
        print_expr(printer, "", stmt->operands[1]);
        fprintf(out, " = %s(", stmt->reducer ? stmt->reducer : "");
        if (stmt->reducer) print_expr(printer, "", stmt->operands[1]);
        print_expr(printer, stmt->reducer ? ", " : "", stmt->operands[0]);
        fputs(")", out);
    } else if (IS(stmt->kind, "allocate") || IS(stmt->kind, "create")) {
        fprintf(out, "v_%s = np.zeros(1", stmt->buffers[0]->name);
        for (const PlaitExpr *const *extent = stmt->buffers[0]->shape; *extent; extent++)
            print_expr(printer, " * ", *extent);
        fprintf(out, ", %s)", stmt->buffers[0]->type);
    } else if (!IS(stmt->kind, "prefetch")) {
        refuse(printer, stmt->kind);
    }
    if (stmt->body[0] || stmt->otherwise[0]) print_block(*printer, stmt->body, depth + 1);
    if (stmt->otherwise[0]) fprintf(out, "\n%*selse:", 4 * depth, "");
    if (stmt->otherwise[0]) print_block(*printer, stmt->otherwise, depth + 1);
}

static void print_block(Printer printer, const PlaitStmt *const *block, int depth) {
    if (!*block) fputs(" pass", printer.out);
    for (; (printer.stmt = *block); block++) print_stmt(&printer, *block, depth);
}

static void emit_python(PlaitPlan *plan, void *name) {
    char *text = NULL;
    size_t length = 0;
    const Printer printer = {plan, open_memstream(&text, &length), NULL};
    const PlaitFunction *fn = plait_plan_function(plan, PLAIT_FORWARD);
    if (!printer.out || !fn) exit(PLAIT_UNAVAILABLE);
    fprintf(printer.out, "%s\n\ndef run(given):", prelude);
    for (const PlaitExpr *const *size = fn->sizes; *size; size++)
        fprintf(printer.out, "\n    v_%s = given['%s']", (*size)->name, (*size)->name);
    for (const PlaitBuffer *const *buffer = fn->buffers; *buffer; buffer++)
        if (!IS((*buffer)->role, "temp") && !IS((*buffer)->role, "create"))
            fprintf(printer.out, "\n    v_%s = given['%s'].reshape(-1)", (*buffer)->name, (*buffer)->name);
    print_block(printer, fn->body, 1);
    fputs("\n", printer.out);
    fclose(printer.out);
    plait_plan_add_file(plan, (const char *)name, text);
    free(text);
}

int main(int count, char **words) {
    static char name[] = "program.py";
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitModule *module = NULL;
    if (count != 3) return fputs("usage: own_target FILE FOLDER\n", stderr), PLAIT_BAD_USAGE;
    const PlaitError *error = plait_options_new(&options);
    plait_add_target(options, "python", "c", NULL, emit_python, name);
    plait_set_target(options, "python");
    plait_skip_pass(options, "call-blas");
    if (!error) error = plait_source_read(words[1], &source);
    if (!error) error = plait_generate(source, options, &module);
    if (!error) error = plait_write_files(module, words[2]);
    const int status = error ? (fputs(error->text, stderr), (int)error->status) : 0;
    plait_error_free(error);
    plait_module_free(module);
    plait_options_free(options);
    plait_source_free(source);
    return status;
}
