/* The generated code around the kernels: the state, reports, and the loadable wrappers. */
#include "target/cfamily/printer.h"
#include "target/loadable.h"

static void print_reports(Unit *unit) {
    const char *prefix = c_prefix(unit->module);
    text_printf(&unit->code, "const char *%s_error(const %s_state *state, int status) {\n", prefix, prefix);
    const bool has_message = unit->module->state->has_message;
    if (!has_message) text_put(&unit->code, "    (void)state;\n");
    text_printf(&unit->code, "    return status == -1 ? \"the sizes are negative%s\" : %s\"\";\n}\n\n",
                unit->module->state->grows ? "" : " or larger than those given to init",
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
    if (unit->module->state->timers) need_clock(unit);
    text_printf(&unit->code,
                "const double *%s_times(const %s_state *state) {\n    return state->seconds;\n}\n\n", prefix,
                prefix);
}

static void print_loadable_reports(Unit *unit) {
    const char *prefix = c_prefix(unit->module);
    Text *code = &unit->code;
    text_printf(code,
                "const char *" LOADABLE_ERROR
                "(const void *state, int status) {\n    return %s_error(state, status);\n}\n\n",
                prefix);
    text_put(code, "const char *" LOADABLE_TIMER
                   "(const void *state, int number, double *seconds, int64_t *count) {\n");
    if (unit->module->state->timer_names.count)
        text_printf(code, "    return %s_timer(state, number, seconds, count);\n}\n\n", prefix);
    else
        text_put(code, "    (void)state, (void)number, (void)seconds, (void)count;\n    return NULL;\n}\n\n");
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
    print_loadable_reports(unit);
    if (options->instrument)
        text_printf(
            code, "const double *" LOADABLE_TIMES "(const void *state) {\n    return %s_times(state);\n}\n\n",
            prefix);
}

void print_entry_points(Unit *unit, const PassOptions *options) {
    unit_include(unit, "<stdlib.h>");
    unit_include(unit, format(unit->ctx, "\"%s.h\"", c_prefix(unit->module)));
    if (unit->module->state->worker_definition) need_worker(unit);
    text_printf(&unit->code, "%s\n", unit->module->state->definition);
    print_life_cycle(unit);
    print_reports(unit);
    print_worker_functions(unit);
    if (options->instrument) print_timers(unit);
    if (unit->module->state->communicates) print_peers(unit, options);
    if (options->loadable) print_loadable(unit, options);
}
