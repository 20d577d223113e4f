/* The generated code around the kernels: the state, init and exit, reports, and the loadable wrappers. */
#include "target/cfamily/printer.h"
#include "target/loadable.h"

static void print_init(Unit *unit) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module);
    Text *code = &unit->code;
    text_printf(code, "%s {\n", c_init_signature(module));
    EACH (size, module->sizes)
        text_printf(code, "    if (%s < 0) return NULL;\n", c_name(module, (*size)->name));
    if (unit->dialect->has_openmp) unit_include(unit, "<omp.h>");
    text_put(code, unit->dialect->has_openmp ? "    if (threads < 1) threads = omp_get_max_threads();\n"
                                             : "    threads = 1;\n");
    const Expr *threads = module_threads(module);
    const Expr *wide_threads =
        expr_cast(unit->ctx, TYPE_INDEX, expr_var(unit->ctx, threads->name, TYPE_I32, 1));
    const Expr *bytes = expr_replace(unit->ctx, module->state->workspace, threads, wide_threads);
    const bool has_workspace = !module->state->communicates; /* else the communicator has it */
    text_printf(code,
                "    const int64_t capacity = %s;\n"
                "    %s_state *state = capacity < 0 ? NULL : calloc(1, sizeof *state%s);\n"
                "    if (!state) return NULL;\n",
                expr_code(&(Printer){.unit = unit}, bytes, 1).text, prefix,
                has_workspace ? " + 64 + (size_t)capacity" : "");
    if (has_workspace)
        text_put(code, "    state->workspace = (char *)(state + 1) + (64 - (uintptr_t)(state + 1) % 64);\n");
    text_put(code,
             "    state->capacity = capacity;\n    state->threads = threads;\n    return state;\n}\n\n");
    text_printf(code, "void %s_exit(%s_state *state) {\n    free(state);\n}\n\n", prefix, prefix);
}

static void print_reports(Unit *unit) {
    const char *prefix = c_prefix(unit->module);
    text_printf(&unit->code, "const char *%s_error(const %s_state *state, int status) {\n", prefix, prefix);
    const bool has_message = unit->module->state->has_checks || unit->module->state->communicates;
    if (!has_message) text_put(&unit->code, "    (void)state;\n");
    text_printf(&unit->code,
                "    return status == -1 ? \"the sizes are negative or larger than those given to init\" : "
                "%s\"\";\n}\n\n",
                has_message ? "status ? state->message : " : "");
    if (!unit->module->state->has_checks) return;
    unit_include(unit, "<stdio.h>");
    text_printf(&unit->code,
                "static int report(%s_state *state, int check, int64_t detail, const char *message) {\n"
                "    const char *gap = strstr(message, \"{}\");\n    state->detail = detail;\n    if (gap)\n"
                "        snprintf(state->message, sizeof state->message, \"%%.*s%%lld%%s\", (int)(gap - "
                "message), message,\n"
                "                 (long long)detail, gap + 2);\n    else\n"
                "        strncat(strcpy(state->message, \"\"), message, sizeof state->message - 1);\n    "
                "return check;\n}\n\n",
                prefix);
}

static void print_timers(Unit *unit) {
    const char *prefix = c_prefix(unit->module);
    unit_include(unit, "<time.h>");
    if (unit->module->state->timers)
        text_put(&unit->code,
                 "static double seconds_now(void) {\n    struct timespec now = {0};\n    timespec_get(&now, "
                 "TIME_UTC);\n"
                 "    return (double)(now.tv_sec % (1 << 20)) + 1e-9 * (double)now.tv_nsec;\n}\n\n");
    text_printf(&unit->code,
                "const double *%s_times(const %s_state *state) {\n    return state->seconds;\n}\n\n", prefix,
                prefix);
}

static void print_loadable(Unit *unit, const PassOptions *options) {
    const Module *module = unit->module;
    const char *prefix = c_prefix(module);
    Text *code = &unit->code, sizes = {.ctx = unit->ctx};
    for (int at = 0; at < module->sizes.count; at++) text_printf(&sizes, ", sizes[%d]", at);
    text_printf(
        code,
        "void *" LOADABLE_INIT
        "(const int64_t *sizes, int threads) {\n    (void)sizes;\n    return %s_init(%s%sthreads);\n}\n\n",
        prefix, text_string(&sizes) + (sizes.length ? 2 : 0), sizes.length ? ", " : "");
    text_printf(
        code, "int " LOADABLE_RUN
              "(void *state, const void *peers, int function, void *const *arguments, const int64_t *sizes,\n"
              "                       int64_t *detail) {\n    int status = 0;\n    (void)arguments, "
              "(void)sizes, (void)peers;\n");
    for (int number = 0; number < module->functions.count; number++) {
        const Function *fn = module->functions.at[number];
        text_printf(code, "    if (function == %d) status = %s%s%s", number, c_function_name(fn),
                    module->state->communicates ? "_on(state, peers" : "(state", text_string(&sizes));
        for (int at = 0; at < fn->arguments.count; at++) text_printf(code, ", arguments[%d]", at);
        text_put(code, ");\n");
    }
    text_printf(code, "    *detail = ((%s_state *)state)->detail;\n    return status;\n}\n\n", prefix);
    text_printf(code, "void " LOADABLE_EXIT "(void *state) {\n    %s_exit(state);\n}\n\n", prefix);
    if (options->instrument)
        text_printf(
            code, "const double *" LOADABLE_TIMES "(const void *state) {\n    return %s_times(state);\n}\n\n",
            prefix);
}

void print_entry_points(Unit *unit, const PassOptions *options) {
    unit_include(unit, "<stdlib.h>");
    unit_include(unit, format(unit->ctx, "\"%s.h\"", c_prefix(unit->module)));
    text_printf(&unit->code, "%s\n", unit->module->state->definition);
    print_init(unit);
    print_reports(unit);
    if (options->instrument) print_timers(unit);
    if (unit->module->state->communicates) print_peers(unit, options);
    if (options->loadable) print_loadable(unit, options);
}
