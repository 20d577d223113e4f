/* Support for the tests of the graph passes. */
#include "graphs.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "ir/ir_text.h"

static void run_body(Context *ctx, void *test) {
    ((const GraphTest *)test)->body(ctx);
}

void run_graph_test(void **state) {
    char message[4 * MAX_MESSAGE] = "";
    Context *ctx = context_new();
    assert_non_null(ctx);
    if (!context_try(ctx, run_body, *state)) diagnostic_render(context_error(ctx), message, sizeof message);
    context_free(ctx);
    assert_string_equal(message, "");
}

Module *graph_of(Context *ctx, const char *lines) {
    const char *text = format(ctx, "plait-ir 1\nmodule test\nsizes B, T\n\ngraph forward {\n%s}\n", lines);
    return module_parse(ctx, source_from_text(ctx, "test.ir", text, strlen(text)));
}

Module *after_passes(Module *module, ...) {
    VEC(const Pass *) passes = {0};
    va_list arguments;
    va_start(arguments, module);
    for (const Pass *pass; (pass = va_arg(arguments, const Pass *));) PUSH(module->ctx, passes, pass);
    va_end(arguments);
    PassManager manager = {.verify = true};
    EACH (pass, passes) pass_run(&manager, module, *pass);
    return module;
}

static bool starts_with(const char *text, const char *word) {
    return !strncmp(text, word, strlen(word));
}

static void append_line(Text *text, const char *line, bool numbered) {
    while (*line != '\n') {
        if (starts_with(line, " @"))
            line += 2 + strspn(line + 2, "0123456789:-");
        else if (!numbered && *line == '_' && isdigit((unsigned char)line[1]))
            line += 1 + strspn(line + 1, "0123456789");
        else
            text_append(text, line++, 1);
    }
    text_put(text, "\n");
}

static const char *function_lines(const Module *module, int function, bool arguments, bool numbered) {
    Text text = {.ctx = module->ctx};
    const char *head = format(module->ctx, "\ngraph %s", module->functions.at[function]->name);
    const char *line = strstr(module_text(module), head) + 1;
    while (*(line = strchr(line, '\n') + 1) != '}') {
        line += strspn(line, " ");
        const bool is_argument = starts_with(line, "input ") || starts_with(line, "output ");
        if (is_argument == arguments && !starts_with(line, "temp ")) append_line(&text, line, numbered);
    }
    return text_string(&text);
}

const char *arguments_text(const Module *module, int function) {
    return function_lines(module, function, true, true);
}

const char *nodes_text(const Module *module, int function, bool numbered) {
    return function_lines(module, function, false, numbered);
}
