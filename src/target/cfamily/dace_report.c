/* The user's timers, written after each call as a report in the trace format that DaCe reads, and where DaCe
 * looks for it. A timer is one event, with its total in that call. */
#include <string.h>

#include "target/cfamily/dace.h"

static const char report_functions[] =
    "/* Reports are named for their millisecond, or for the next that is free. */\n"
    "static FILE *@_create(const char *folder, long long milliseconds) {\n"
    "    char path[4096];\n"
    "    if (strlen(folder) > sizeof path - 64) return NULL;\n"
    "    for (size_t end = 1; folder[end - 1]; end++)\n"
    "        if (!folder[end] || folder[end] == '/') {\n"
    "            snprintf(path, sizeof path, \"%.*s\", (int)end, folder);\n"
    "            mkdir(path, 0777);\n"
    "        }\n"
    "    for (;; milliseconds++) {\n"
    "        snprintf(path, sizeof path, \"%s/report-%lld.json\", folder, milliseconds);\n"
    "        FILE *file = fopen(path, \"wx\");\n"
    "        if (file || errno != EEXIST) return file;\n"
    "    }\n"
    "}\n\n"
    "static void @_report(@_frame *frame) {\n"
    "    struct timespec now = {0};\n"
    "    timespec_get(&now, TIME_UTC);\n"
    "    const long long end = now.tv_sec * 1000000LL + now.tv_nsec / 1000;\n"
    "    const char *folder = getenv(\"PLAIT_REPORT_DIR\"), *comma = \"\";\n"
    "    if (!folder || !*folder) folder = @_report_folder;\n"
    "    FILE *file = @_create(folder, end / 1000);\n"
    "    if (!file) {\n"
    "        fprintf(stderr, \"@: warning: no report of the timers can be written in %s\\n\", folder);\n"
    "        return;\n"
    "    }\n"
    "    fputs(\"{\\\"sdfgHash\\\": \\\"\\\", \\\"traceEvents\\\": [\", file);\n"
    "    double seconds = 0;\n"
    "    int64_t count = 0;\n"
    "    for (int at = 0; @_timer(frame->state, at, &seconds, &count); at++) {\n"
    "        if (count == frame->counts[at]) continue;\n"
    "        const long long nanoseconds = (long long)((seconds - frame->seconds[at]) * 1e9);\n"
    "        fprintf(file,\n"
    "                \"%s\\n  {\\\"name\\\": \\\"%s\\\", \\\"cat\\\": \\\"Timer\\\", \\\"ph\\\": \\\"X\\\", "
    "\"\n"
    "                \"\\\"ts\\\": %lld, \\\"dur\\\": %llde-3, \\\"pid\\\": %ld, \\\"tid\\\": 0, \"\n"
    "                \"\\\"args\\\": {\\\"count\\\": %lld}}\",\n"
    "                comma, @_timer_names[at], end - nanoseconds / 1000, nanoseconds, (long)getpid(),\n"
    "                (long long)(count - frame->counts[at]));\n"
    "        frame->seconds[at] = seconds;\n"
    "        frame->counts[at] = count;\n"
    "        comma = \",\";\n"
    "    }\n"
    "    fputs(\"\\n]}\\n\", file);\n"
    "    if (fclose(file)) fprintf(stderr, \"@: warning: the report of the timers in %s is cut short\\n\", "
    "folder);\n"
    "}\n\n";

/* A C string of what stands between JSON's quotes. */
static const char *json_name(Context *ctx, const char *name) {
    Text text = {.ctx = ctx};
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        text_printf(&text, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    return c_string(ctx, text_string(&text), text.length);
}

void print_dace_report(Unit *unit) {
    const Module *module = unit->module;
    static const char *const headers[] = {"<errno.h>", "<sys/stat.h>", "<time.h>", "<unistd.h>"};
    for (int at = 0; at < COUNT_OF(headers); at++) unit_include(unit, headers[at]);
    text_printf(&unit->code, "static const char %s_report_folder[] = \".dacecache/%s/perf\";\n",
                c_prefix(module), module->name);
    print_with_prefix(unit, "static const char *const @_timer_names[] = {\n");
    EACH (name, module->state->timer_names)
        text_printf(&unit->code, "    %s,\n", json_name(unit->ctx, *name));
    text_put(&unit->code, "};\n\n");
    print_with_prefix(unit, report_functions);
}
