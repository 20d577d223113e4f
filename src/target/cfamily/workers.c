/* What each thread keeps in the state: memory that only grows, the user's timers, and its failure. No two
 * threads touch one worker, so none of this needs a lock. */
#include <string.h>

#include "plan/allocation.h"
#include "target/cfamily/printer.h"
#include "target/loadable.h"

void need_worker(Unit *unit) {
    if (unit_lacks(unit, "plait_worker")) text_put(&unit->helpers, unit->module->state->worker_definition);
}

void need_clock(Unit *unit) {
    if (!unit_lacks(unit, "seconds_now")) return;
    unit->wants_posix = true;
    unit_include(unit, "<time.h>");
    text_put(&unit->helpers, "static double seconds_now(void) {\n"
                             "    struct timespec now = {0};\n"
                             "#ifdef CLOCK_MONOTONIC\n"
                             "    clock_gettime(CLOCK_MONOTONIC, &now);\n"
                             "#else\n"
                             "    timespec_get(&now, TIME_UTC);\n"
                             "#endif\n"
                             "    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;\n"
                             "}\n\n");
}

static int number_of(const Unit *unit, const void *key) {
    return *(const int *)table_get(&unit->module->state->numbers, key);
}

static void need_rooms(Unit *unit) {
    if (!unit_lacks(unit, "plait_room")) return;
    need_worker(unit);
    unit_include(unit, "<stdio.h>");
    unit_include(unit, "<stdlib.h>");
    text_printf(
        &unit->helpers,
        "/* A negative extent is empty. INT64_MAX stands for any product that is more. */\n"
        "static inline int64_t plait_scaled(int64_t bytes, int64_t extent) {\n"
        "    if (bytes == 0 || extent <= 0) return 0;\n"
        "    return (bytes | extent) >> 31 == 0 || extent <= INT64_MAX / bytes ? bytes * extent : "
        "INT64_MAX;\n"
        "}\n\n"
        "static void *plait_enlarge(plait_worker *worker, int room, int64_t bytes, const char *what) {\n"
        "    const bool fits = (uint64_t)bytes < SIZE_MAX / 8;\n"
        "    const int64_t doubled = 2 * worker->rooms[room].bytes, least = fits ? bytes / 64 * 64 + 64 : "
        "0;\n"
        "    int64_t size = doubled > least ? doubled : least;\n"
        "    free(worker->rooms[room].data);\n"
        "    void *data = fits ? aligned_alloc(64, (size_t)size) : NULL;\n"
        "    if (!data && fits && size > least) data = aligned_alloc(64, (size_t)(size = least));\n"
        "    worker->rooms[room].data = data;\n"
        "    worker->rooms[room].bytes = data ? size : 0;\n"
        "    if (data) return data;\n"
        "    worker->status = %d;\n"
        "    snprintf(worker->message, sizeof worker->message, \"%%s needs %%s%%lld bytes\", what,\n"
        "             bytes == INT64_MAX ? \"more than \" : \"\", (long long)bytes);\n"
        "    return NULL;\n"
        "}\n\n"
        "static inline void *plait_room(plait_worker *worker, int room, int64_t bytes, const char *what) {\n"
        "    return bytes < worker->rooms[room].bytes ? worker->rooms[room].data\n"
        "                                             : plait_enlarge(worker, room, bytes, what);\n"
        "}\n\n",
        RUN_NO_MEMORY);
}

static void print_room(Printer *printer, const Stmt *create) {
    enum { MAX_WHAT = 400 }; /* leaves room in the message */
    Unit *unit = printer->unit;
    Context *ctx = unit->ctx;
    const Tensor *tensor = create->created;
    const char *name = unit_name(unit, tensor->name), *bytes = format(ctx, "%d", dtype_bytes(tensor->type));
    need_rooms(unit);
    for (int at = 0; at < tensor->rank; at++)
        bytes = format(ctx, "plait_scaled(%s, %s)", bytes, expr_code(printer, tensor->shape[at], 1).text);
    const char *what = format(ctx, "%s: out of memory: '%s'", c_exact_place(ctx, create->pos), tensor->name);
    text_printf(&unit->code, "%s *%s = plait_room(worker, %d, %s,\n    %s);\nif (!%s) %s\n",
                c_element_type(tensor->type), name, number_of(unit, tensor), bytes,
                c_string(ctx, what, strnlen(what, MAX_WHAT)), name, printer->give_up);
}

/* The zeros keep a C compiler from warning of reads that it cannot match with writes. */
void print_create(Printer *printer, const Stmt *create) {
    Unit *unit = printer->unit;
    const Tensor *tensor = create->created;
    const int64_t elements = elements_on_stack(tensor);
    if (elements < 0) {
        print_room(printer, create);
        return;
    }
    const char *name = unit_name(unit, tensor->name);
    text_printf(&unit->code, "%s%s %s[%lld] = {0};\n",
                elements * dtype_bytes(tensor->type) >= 64 ? "_Alignas(64) " : "",
                c_element_type(tensor->type), name, (long long)(elements ? elements : 1));
    if (!use_of(analysis_result(printer->fn, ANALYSIS_USES), tensor).reads)
        text_printf(&unit->code, "(void)%s;\n", name);
}

void print_timed(Printer *printer, const Stmt *timed) {
    Unit *unit = printer->unit;
    Text *code = &unit->code;
    const int timer = number_of(unit, timed->timer), depth = ++printer->open_timers;
    need_clock(unit);
    text_printf(code, "{ /* timer: %s */\n", c_comment_text(unit->ctx, timed->timer, strlen(timed->timer)));
    code->indent++;
    text_printf(code, "const double plait_start%d = seconds_now();\n", depth);
    print_block(printer, timed->body);
    text_printf(code, "worker->seconds[%d] += seconds_now() - plait_start%d;\nworker->counts[%d]++;\n", timer,
                depth, timer);
    code->indent--;
    text_put(code, "}\n");
    printer->open_timers--;
}

static void print_outcome(Unit *unit) {
    text_printf(
        &unit->code,
        "/* The status of the first worker that has failed, or 0. All can then work again. */\n"
        "static inline int plait_outcome(%s_state *state) {\n"
        "    int status = 0;\n"
        "    for (plait_worker *worker = state->workers + state->threads; worker > state->workers;) {\n"
        "        if (!(--worker)->status) continue;\n"
        "        memcpy(state->message, worker->message, sizeof worker->message);\n"
        "        status = worker->status;\n"
        "        worker->status = 0;\n"
        "    }\n"
        "    return status;\n"
        "}\n\n",
        c_prefix(unit->module));
}

static void print_timer_totals(Unit *unit) {
    const StateStruct *state = unit->module->state;
    const char *prefix = c_prefix(unit->module);
    text_printf(&unit->code,
                "const char *%s_timer(const %s_state *state, int number, double *seconds, int64_t *count) {\n"
                "    static const char *const names[] = {\n",
                prefix, prefix);
    EACH (name, state->timer_names)
        text_printf(&unit->code, "        %s,\n", c_string(unit->ctx, *name, strlen(*name)));
    text_printf(&unit->code,
                "    };\n"
                "    if (number < 0 || number >= %d) return NULL;\n"
                "    *seconds = 0;\n"
                "    *count = 0;\n"
                "    for (int64_t thread = 0; thread < state->threads; thread++) {\n"
                "        *seconds += state->workers[thread].seconds[number];\n"
                "        *count += state->workers[thread].counts[number];\n"
                "    }\n"
                "    return names[number];\n"
                "}\n\n",
                state->timer_names.count);
}

void print_worker_functions(Unit *unit) {
    if (unit->module->state->may_fail) print_outcome(unit);
    if (unit->module->state->timer_names.count) print_timer_totals(unit);
}
