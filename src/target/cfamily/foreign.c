/* Foreign statements. Each becomes a C++ function that holds the code as it was written, and a wrapper with
 * C's types that no exception leaves. A plain loop around them moves into the C++ too, so that they can be
 * inlined. The unit has the generated code first, out of reach of the user's macros. */
#include <string.h>

#include "ir/interface.h"
#include "target/cfamily/printer.h"
#include "target/loadable.h"

typedef struct {
    const Stmt *stmt;
    const char *head;
} Tasklet;

struct Foreign {
    Unit *unit;
    Text wrappers;
    VEC(Tasklet) tasklets;
    int loops;
};

Foreign *foreign_new(const Module *module) {
    static const HelperSet *const sets[] = {&scalar_helpers, NULL};
    static const Dialect plain = {.name = "c", .sets = sets};
    Foreign *foreign = NEW(module->ctx, Foreign);
    foreign->unit = unit_new(module, &plain);
    foreign->wrappers.ctx = module->ctx;
    foreign->unit->foreign = foreign;
    need_worker(foreign->unit);
    return foreign;
}

/* Code that binds a keyword cannot use it. */
static const char *cpp_name(const Module *module, const char *name) {
    return is_cpp_keyword(name) ? format(module->ctx, "plait_%s", name) : name;
}

static const char *cpp_type(Unit *unit, const Stmt *stmt, const ForeignName *name) {
    const DType type = name->kind == BIND_VALUE ? name->value->type : name->address.tensor->type;
    if (dtype_is_narrow_float(type))
        fail(unit->ctx, STATUS_INPUT, stmt->pos, "C++ cannot take '%s': it has no type for %s", name->name,
             dtype_name(type));
    return c_type(unit, (Shape){type, 1});
}

/* Gives the wrapper's head. Pointers lose their const, as they do in DaCe. */
static const char *add_tasklet(Foreign *foreign, const Stmt *stmt, const char *linkage) {
    Unit *unit = foreign->unit;
    Context *ctx = unit->ctx;
    const char *prefix = c_prefix(unit->module);
    const int number = foreign->tasklets.count + 1;
    Text own = {.ctx = ctx}, wrapped = {.ctx = ctx}, passed = {.ctx = ctx};
    for (int at = 0; at < stmt->foreign.names.count; at++) {
        const ForeignName *name = &stmt->foreign.names.at[at];
        const char *type = cpp_type(unit, stmt, name), *known_as = cpp_name(unit->module, name->name);
        const bool is_value = name->kind == BIND_VALUE, is_element = name->kind == BIND_ELEMENT;
        text_printf(&own, ", [[maybe_unused]] %s %s%s", type,
                    is_value     ? ""
                    : is_element ? "&"
                                 : "*",
                    known_as);
        text_printf(&wrapped, ", %s %sa%d", is_value ? type : "const void", is_value ? "" : "*", at);
        text_printf(&passed, ", %s(%s%s)a%d", is_element ? "*" : "", type, is_value ? "" : " *", at);
    }
    PUSH(ctx, foreign->tasklets,
         (Tasklet){stmt,
                   format(ctx, "static inline void plait_tasklet%d([[maybe_unused]] %s_state_t *__state%s)",
                          number, prefix, text_string(&own))});
    const char *head =
        format(ctx, "bool %s_foreign_%d(plait_worker *worker%s)", prefix, number, text_string(&wrapped));
    const char *place = c_exact_place(ctx, stmt->pos);
    text_printf(&foreign->wrappers,
                "%s %s try {\n    plait_tasklet%d((%s_state_t *)worker->foreign%s);\n    return true;\n"
                "} catch (...) {\n    return plait_caught(worker, %s);\n}\n\n",
                linkage, head, number, prefix, text_string(&passed), c_string(ctx, place, strlen(place)));
    return head;
}

void print_foreign_call(Printer *printer, const Stmt *stmt) {
    Unit *unit = printer->unit;
    const bool from_c = unit != unit->foreign->unit;
    const char *head = add_tasklet(unit->foreign, stmt, from_c ? "extern \"C\"" : "static inline");
    if (from_c) text_printf(&unit->helpers, "%s;\n\n", head);
    Text arguments = {.ctx = unit->ctx};
    EACH (name, stmt->foreign.names) {
        if (name->kind == BIND_VALUE)
            text_printf(&arguments, ", %s", expr_code(printer, name->value, 1).text);
        else
            text_printf(&arguments, ", &%s[%s]", unit_name(unit, name->address.tensor->name),
                        expr_code(printer, name->address.offset, 1).text);
    }
    text_printf(&unit->code, "if (!%s_foreign_%d(worker%s)) %s\n", c_prefix(unit->module),
                unit->foreign->tasklets.count, text_string(&arguments), printer->give_up);
}

typedef struct {
    bool has_foreign, needs_c;
    Exprs symbols;
} Survey;

/* A target may have its own code for the costly operations, which must give the same bits everywhere. */
static void survey_expr(const Expr **expr, void *data) {
    const OpInfo *op = op_info((*expr)->op);
    ((Survey *)data)->needs_c |= (*expr)->lanes > 1 || op->cost > op_info(OP_SQRT)->cost;
    for (int at = 0; at < (*expr)->count; at++) survey_expr(&(const Expr *){(*expr)->args[at]}, data);
}

static void survey_stmt(Stmt *stmt, void *data) {
    Survey *survey = data;
    const StmtKind kind = stmt->kind;
    survey->has_foreign |= kind == STMT_FOREIGN;
    survey->needs_c |= kind == STMT_SET ? exprs_find(survey->symbols, stmt->assign.var) >= 0
                                        : kind != STMT_FOREIGN && kind != STMT_LOOP && kind != STMT_IF &&
                                              kind != STMT_LET && kind != STMT_STORE;
    stmt_visit_exprs(stmt, survey_expr, survey);
}

static Head loop_head(Unit *unit, Block loop, Exprs symbols, const char *qualifier) {
    Head head = {.name =
                     format(unit->ctx, "%s_foreign_loop%d", c_prefix(unit->module), unit->foreign->loops)};
    Tensors tensors = {0};
    block_tensors(unit->ctx, loop, &tensors);
    const Uses *uses = uses_in(unit->ctx, loop);
    head_add_worker(unit, &head);
    head_add_symbols(unit, &head, symbols);
    EACH (tensor, tensors) /* those of a worker may take turns in one slot */
        head_add_buffer(unit, &head, *tensor, use_of(uses, *tensor).writes,
                        (*tensor)->scope == SCOPE_GLOBAL ? qualifier : "");
    return head;
}

bool print_foreign_loop(Printer *printer, Stmt *stmt) {
    Unit *unit = printer->unit, *cpp = unit->foreign->unit;
    if (unit == cpp || printer->active) return false;
    const Block loop = block_of(unit->ctx, stmt);
    Survey survey = {.symbols = free_symbols(unit->ctx, loop)};
    block_visit(loop, survey_stmt, &survey);
    if (!survey.has_foreign || survey.needs_c) return false;
    unit->foreign->loops++;
    const Head head = loop_head(unit, loop, survey.symbols, "");
    text_printf(&unit->helpers, "bool %s;\n\n", head_declared(unit->ctx, head));
    text_printf(&unit->code, "if (!%s) %s\n", head_called(unit->ctx, head, "worker"), printer->give_up);
    text_printf(&cpp->code, "extern \"C\" bool %s {\n",
                head_declared(unit->ctx, loop_head(cpp, loop, survey.symbols, "__restrict ")));
    cpp->code.indent++;
    print_block(&(Printer){.unit = cpp, .fn = printer->fn, .give_up = "return false;"}, loop);
    cpp->code.indent--;
    text_put(&cpp->code, "    return true;\n}\n\n");
    return true;
}

/* The file, which knows its own line so that it can take the numbering back from the user's code. */
typedef struct {
    const Module *module;
    const char *name;
    Text text;
    size_t counted;
    int lines;
} File;

static void put_users_code(File *file, const char *place, const char *code) {
    Context *ctx = file->text.ctx;
    if (!code) return;
    text_printf(&file->text, "#line 1 %s\n%s\n\n", c_string(ctx, place, strlen(place)), code);
    for (; file->counted < file->text.length; file->counted++)
        file->lines += file->text.bytes[file->counted] == '\n';
    text_printf(&file->text, "#line %d \"%s\"\n", file->lines + 2, file->name);
}

static void put_part(File *file, ForeignPart part) {
    static const char *const names[FOREIGN_COUNT] = {"global code", "state fields", "init code", "exit code"};
    const Module *module = file->module;
    if (module->interface)
        put_users_code(file, format(module->ctx, "%s: %s", module->name, names[part]),
                       module->interface->foreign[part]);
}

static void put_caught(File *file) {
    text_printf(
        &file->text,
        "static inline bool plait_caught(plait_worker *worker, const char *place) {\n"
        "    const char *what = \"it is no std::exception\";\n"
        "    try {\n        throw;\n    } catch (const std::exception &error) {\n"
        "        what = error.what();\n    } catch (...) {\n    }\n"
        "    worker->status = %d;\n"
        "    snprintf(worker->message, sizeof worker->message, \"%%s: the C++ code threw an exception: "
        "%%s\", place, what);\n"
        "    return false;\n}\n\n",
        RUN_THREW);
}

/* Init and exit have no status to give, and so report to stderr. */
static void put_life_cycle(File *file, Unit *unit) {
    const char *prefix = c_prefix(file->module), *sizes = size_list(unit, "");
    const char *report = "} catch (...) {\n    plait_caught(worker, \"%s: %s code\");\n"
                         "    fprintf(stderr, \"%%s\\n\", worker->message);\n";
    text_printf(&file->text,
                "extern \"C\" bool %s_foreign_init(plait_worker *worker, int threads%s) try {\n"
                "    %s_state_t *state = plait_set_up(%s);\n"
                "    for (int lane = 0; lane < threads; lane++) worker[lane].foreign = state;\n"
                "    return true;\n",
                prefix, size_list(unit, "int64_t "), prefix, sizes + strspn(sizes, ", "));
    text_printf(&file->text, report, prefix, "init");
    text_printf(&file->text,
                "    return false;\n}\n\n"
                "extern \"C\" void %s_foreign_exit(plait_worker *worker) try {\n"
                "    if (worker->foreign) plait_tear_down((%s_state_t *)worker->foreign);\n",
                prefix, prefix);
    text_printf(&file->text, report, prefix, "exit");
    text_put(&file->text, "}\n\n");
}

static bool mentions(const Foreign *foreign, const char *text) {
    const Interface *interface = foreign->unit->module->interface;
    for (int part = 0; interface && part < FOREIGN_COUNT; part++)
        if (interface->foreign[part] && strstr(interface->foreign[part], text)) return true;
    EACH (tasklet, foreign->tasklets)
        if (strstr(tasklet->stmt->foreign.code, text)) return true;
    return false;
}

/* A symbol that no code mentions gets no name, since that may be a macro's. */
static const char *set_up_head(Unit *unit) {
    const Module *module = unit->module;
    Text text = {.ctx = unit->ctx};
    EACH (size, module->sizes) {
        const InterfaceItem *item =
            module->interface ? interface_parameter(module->interface, (*size)->name) : NULL;
        text_printf(&text, "%s[[maybe_unused]] %s %s", text.length ? ", " : "",
                    c_element_type(item ? item->type : TYPE_INDEX),
                    mentions(unit->foreign, (*size)->name) ? cpp_name(module, (*size)->name) : "");
    }
    return format(unit->ctx, "static %s_state_t *plait_set_up(%s)", c_prefix(module), text_string(&text));
}

static void put_pinned_symbols(File *file, Unit *unit) {
    if (!file->module->interface) return;
    EACH (item, file->module->interface->parameters)
        if (item->pinned && mentions(unit->foreign, item->name))
            text_printf(&file->text, "    [[maybe_unused]] const %s %s = %s;\n",
                        c_type(unit, (Shape){item->type, 1}), cpp_name(file->module, item->name),
                        constant_code(unit, item->pinned->type, item->pinned->value).text);
}

static void put_users_parts(File *file, Foreign *foreign) {
    const char *prefix = c_prefix(file->module);
    Text *text = &file->text;
    put_part(file, FOREIGN_GLOBAL);
    if (mentions(foreign, "cblas_")) text_put(text, foreign_blas); /* after the user's own choice of header */
    text_printf(text, "\nstruct %s_state_t {\n", prefix);
    put_part(file, FOREIGN_STATE);
    text_printf(text,
                "};\n\n%s {\n    std::unique_ptr<%s_state_t> plait_owner(new %s_state_t());\n"
                "    [[maybe_unused]] %s_state_t *__state = plait_owner.get();\n",
                set_up_head(foreign->unit), prefix, prefix, prefix);
    put_pinned_symbols(file, foreign->unit);
    text_put(text, "    {\n");
    put_part(file, FOREIGN_INIT);
    text_printf(text,
                "    }\n    return plait_owner.release();\n}\n\n"
                "static void plait_tear_down(%s_state_t *__state) {\n"
                "    const std::unique_ptr<%s_state_t> plait_owner(__state);\n",
                prefix, prefix);
    put_part(file, FOREIGN_EXIT);
    text_put(text, "}\n");
    EACH (tasklet, foreign->tasklets) {
        text_printf(text, "\n%s {{\n", tasklet->head);
        put_users_code(file, c_place(text->ctx, tasklet->stmt->pos), tasklet->stmt->foreign.code);
        text_put(text, "}}\n");
    }
}

CodeFile foreign_file(Foreign *foreign, const char *heading) {
    Unit *unit = foreign->unit;
    const char *prefix = c_prefix(unit->module);
    File file = {unit->module, format(unit->ctx, "%s_foreign.cpp", prefix), .text = {.ctx = unit->ctx}};
    Text *text = &file.text;
    text_printf(text,
                "%s%s#include <stdio.h>\n\n#include <exception>\n\nstruct %s_state_t;\n%s;\n"
                "static void plait_tear_down(%s_state_t *__state);\n",
                heading, text_string(&unit->includes), prefix, set_up_head(unit), prefix);
    EACH (tasklet, foreign->tasklets) text_printf(text, "%s;\n", tasklet->head);
    text_printf(text, "\nnamespace plait_generated {\n\n%s", text_string(&unit->helpers));
    put_caught(&file);
    put_life_cycle(&file, unit);
    text_printf(text, "%s%s} // namespace plait_generated\n\n%s\n", text_string(&foreign->wrappers),
                text_string(&unit->code), foreign_prelude);
    put_users_parts(&file, foreign);
    return (CodeFile){FILE_SOURCE, file.name, text_string(text)};
}
