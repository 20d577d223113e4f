/* Init and exit in C: the state, its workspace, its workers, and the state of the foreign code. */
#include "target/cfamily/printer.h"

/* Near enough to tell whether the index would overflow, without overflowing. */
static const Expr *as_real(Context *ctx, const Expr *index) {
    const Op op = index->op == OP_FLOORDIV && expr_integer_or(index->args[1], 0) > 0 ? OP_DIV : index->op;
    if (op != OP_ADD && op != OP_SUB && op != OP_MUL && op != OP_DIV && op != OP_MIN && op != OP_MAX)
        return expr_cast(ctx, TYPE_F64, index);
    return expr_binary(ctx, op, as_real(ctx, index->args[0]), as_real(ctx, index->args[1]));
}

/* Callers of DaCe's interface have no driver that checks their sizes. */
static void print_capacity(Unit *unit) {
    Text *code = &unit->code;
    const Module *module = unit->module;
    const Expr *bytes = module->state->workspace;
    Printer printer = {.unit = unit};
    text_printf(code, "static int64_t plait_capacity(int64_t threads%s) {\n    (void)threads%s;\n",
                size_list(unit, "int64_t "), size_list(unit, "(void)"));
    if (!expr_is_const(bytes))
        text_printf(code, "    if (%s > 0x1p60) return INT64_MAX;\n",
                    expr_code(&printer, as_real(unit->ctx, bytes), 1).text);
    text_printf(code, "    return %s;\n}\n\n", expr_code(&printer, bytes, 1).text);
}

static void print_reserve(Unit *unit) {
    unit_include(unit, "<stdio.h>");
    print_capacity(unit);
    text_printf(
        &unit->code,
        "static bool plait_reserve(%s_state *state, int64_t bytes) {\n"
        "    if (state->memory && bytes <= state->capacity) return true;\n"
        "    free(state->memory);\n"
        "    state->memory = (uint64_t)bytes < SIZE_MAX / 8 ? calloc(1, 64 + (size_t)bytes) : NULL;\n"
        "    state->capacity = bytes;\n"
        "    if (state->memory)\n"
        "        state->workspace = state->memory + (64 - (uintptr_t)state->memory %% 64);\n"
        "    else\n"
        "        snprintf(state->message, sizeof state->message, \"out of memory: the temporaries need "
        "%%s%%lld bytes\",\n"
        "                 bytes == INT64_MAX ? \"more than \" : \"\", bytes == INT64_MAX ? 1LL << 60 : (long "
        "long)bytes);\n"
        "    return state->memory != NULL;\n"
        "}\n\n",
        c_prefix(unit->module));
}

const char *size_list(Unit *unit, const char *before) {
    Text text = {.ctx = unit->ctx};
    EACH (size, unit->module->sizes) text_printf(&text, ", %s%s", before, unit_name(unit, (*size)->name));
    return text_string(&text);
}

/* A workspace that does not grow follows the state, unless the communicator has it. */
static void print_allocation(Unit *unit) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module);
    Text *code = &unit->code;
    if (module->state->grows) {
        text_printf(code, "%s_state *state = calloc(1, sizeof *state);\nif (!state) return NULL;\n", prefix);
        return;
    }
    const Expr *threads = module_threads(module);
    const Expr *wide_threads =
        expr_cast(unit->ctx, TYPE_INDEX, expr_var(unit->ctx, threads->name, TYPE_I32, 1));
    const Expr *bytes = expr_replace(unit->ctx, module->state->workspace, threads, wide_threads);
    const bool has_workspace = !module->state->communicates;
    text_printf(code,
                "const int64_t capacity = %s;\n"
                "%s_state *state = capacity < 0 ? NULL : calloc(1, sizeof *state%s);\n"
                "if (!state) return NULL;\n",
                expr_code(&(Printer){.unit = unit}, bytes, 1).text, prefix,
                has_workspace ? " + 64 + (size_t)capacity" : "");
    if (has_workspace)
        text_put(code, "state->workspace = (char *)(state + 1) + (64 - (uintptr_t)(state + 1) % 64);\n");
    text_put(code, "state->capacity = capacity;\n");
}

static void print_step(Unit *unit, const char *step) {
    text_printf(&unit->code, "if (!%s) {\n    %s_exit(state);\n    return NULL;\n}\n", step,
                c_prefix(unit->module));
}

static void print_init(Unit *unit) {
    const Module *module = unit->module;
    Text *code = &unit->code;
    text_printf(code, "%s {\n", c_init_signature(module));
    code->indent++;
    EACH (size, module->sizes)
        text_printf(code, "if (%s < 0) return NULL;\n", unit_name(unit, (*size)->name));
    if (unit->dialect->has_openmp) unit_include(unit, "<omp.h>");
    text_put(code, unit->dialect->has_openmp ? "if (threads < 1) threads = omp_get_max_threads();\n"
                                             : "threads = 1;\n");
    print_allocation(unit);
    text_put(code, "state->threads = threads;\n");
    if (module->state->grows)
        print_step(unit,
                   format(unit->ctx, "plait_reserve(state, plait_capacity(threads%s))", size_list(unit, "")));
    if (module->state->worker_definition)
        print_step(unit, "(state->workers = calloc((size_t)threads, sizeof(plait_worker)))");
    if (module->state->has_foreign) {
        print_step(unit, format(unit->ctx, "%s_foreign_init(state->workers, threads%s)", c_prefix(module),
                                size_list(unit, "")));
    }
    code->indent--;
    text_put(code, "    return state;\n}\n\n");
}

static void print_exit(Unit *unit) {
    const StateStruct *state = unit->module->state;
    const char *prefix = c_prefix(unit->module);
    Text *code = &unit->code;
    text_printf(code, "void %s_exit(%s_state *state) {\n", prefix, prefix);
    code->indent++;
    if (state->grows || state->worker_definition) text_put(code, "if (!state) return;\n");
    if (state->has_foreign)
        text_printf(code, "if (state->workers) %s_foreign_exit(state->workers);\n", prefix);
    if (state->rooms)
        text_printf(
            code,
            "for (int64_t thread = 0; state->workers && thread < state->threads; thread++)\n"
            "    for (int room = 0; room < %d; room++) free(state->workers[thread].rooms[room].data);\n",
            state->rooms);
    if (state->worker_definition) text_put(code, "free(state->workers);\n");
    if (state->grows) text_put(code, "free(state->memory);\n");
    code->indent--;
    text_put(code, "    free(state);\n}\n\n");
}

void print_life_cycle(Unit *unit) {
    const StateStruct *state = unit->module->state;
    const char *prefix = c_prefix(unit->module);
    if (state->has_foreign)
        text_printf(&unit->code,
                    "bool %s_foreign_init(plait_worker *worker, int threads%s);\n"
                    "void %s_foreign_exit(plait_worker *worker);\n\n",
                    prefix, size_list(unit, "int64_t "), prefix);
    if (state->grows) print_reserve(unit);
    print_init(unit);
    print_exit(unit);
}
