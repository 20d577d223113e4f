/* The source files: each kernel as a function in its translation unit, and in the first unit the functions
 * that call them. A kernel that is a map over the cores is printed as the work of one part. */
#include <string.h>

#include "target/cfamily/printer.h"

typedef struct {
    const Dialect *dialect;
    const PassOptions *options;
    VEC(Unit *) units;
    Table infos; /* of kernels */
    Printer *caller;
    int kernels_called, transfers_printed;
} Frame;

static const Axis *parts_axis(const Stmt *kernel) {
    const Stmt *map = kernel->body.count == 1 ? kernel->body.at[0] : NULL;
    return map && map->kind == STMT_MAP && map->map.level == MAP_CORES && map->map.axes.count == 1
               ? map->map.axes.at
               : NULL;
}

static Block kernel_work(const Stmt *kernel) {
    return parts_axis(kernel) ? kernel->body.at[0]->body : kernel->body;
}

/* The kernel's name and list of parameters, or of arguments for them. */
static const char *kernel_head(Unit *unit, const KernelInfo *info, bool typed) {
    Context *ctx = unit->ctx;
    VEC(const char *) items = {0};
    const Exprs symbols = free_symbols(ctx, kernel_work(info->kernel));
    EACH (symbol, symbols) {
        const char *type =
            typed ? format(ctx, "%s ", c_type(unit, (Shape){(*symbol)->type, (*symbol)->lanes})) : "";
        PUSH(ctx, items, format(ctx, "%s%s", type, c_name(unit->module, (*symbol)->name)));
    }
    if (info->allocates) PUSH(ctx, items, typed ? "char *workspace" : "workspace");
    EACH (tensor, info->buffers) {
        const char *type = format(ctx, "%s%s *", use_of(info->uses, *tensor).writes ? "" : "const ",
                                  c_element_type((*tensor)->type));
        PUSH(ctx, items, format(ctx, "%s%s", typed ? type : "", c_name(unit->module, (*tensor)->name)));
    }
    Text text = {.ctx = ctx};
    for (int at = 0; at < items.count; at++)
        text_printf(&text, "%s%s", !at ? "" : at % (typed ? 4 : 10) ? ", " : ",\n        ", items.at[at]);
    return format(ctx, "%s_kernel_%s(%s)", c_prefix(unit->module),
                  c_name(unit->module, info->kernel->kernel.name),
                  typed && !items.count ? "void" : text_string(&text));
}

static Unit *unit_of(Frame *frame, const Module *module, int number) {
    while (frame->units.count < number) PUSH(module->ctx, frame->units, unit_new(module, frame->dialect));
    return frame->units.at[number - 1];
}

static void print_kernel(Frame *frame, const Function *fn, const KernelInfo *info) {
    const int number = info->kernel->kernel.unit;
    Unit *main = frame->units.at[0], *unit = number > 1 ? unit_of(frame, fn->module, number) : main;
    if (unit != main) {
        text_printf(&main->code, "void %s;\n\n", kernel_head(main, info, true));
        text_printf(&unit->code, "void %s;\n\n", kernel_head(unit, info, true));
    }
    text_printf(&unit->code, "%svoid %s {\n", unit == main ? "static " : "", kernel_head(unit, info, true));
    unit->code.indent++;
    Printer printer = {.unit = unit, .fn = fn};
    print_block(&printer, kernel_work(info->kernel));
    print_fence(&printer);
    unit->code.indent--;
    text_put(&unit->code, "}\n\n");
    table_put(unit->ctx, &frame->infos, info->kernel, info);
}

/* One part needs no team of threads. The team always has one size, so that OpenMP keeps its threads. */
static void print_parts(const Frame *frame, Axis parts, const char *call) {
    Printer *printer = frame->caller;
    Text *code = &printer->unit->code;
    const char *part = expr_code(printer, parts.var, 1).text,
               *count = expr_code(printer, parts.extent, 1).text;
    const char *loop =
        format(code->ctx, "for (int64_t %s = 0; %s < %s; %s++)\n    %s;\n", part, part, count, part, call);
    if (!frame->dialect->has_openmp || expr_integer_or(parts.extent, 2) < 2) {
        text_put(code, loop);
        return;
    }
    text_printf(code, "if (threads > 1 && %s > 1) {\n", count);
    code->indent++;
    text_printf(code, "#pragma omp parallel for schedule(static) num_threads((int)threads)\n%s", loop);
    code->indent--;
    text_put(code, "} else {\n");
    code->indent++;
    text_put(code, loop);
    code->indent--;
    text_put(code, "}\n");
}

static void print_call(void *data, const Stmt *kernel) {
    Frame *frame = data;
    Unit *unit = frame->caller->unit;
    const char *call = kernel_head(unit, table_get(&frame->infos, kernel), false);
    const int timer = frame->kernels_called++;
    if (frame->options->instrument) text_put(&unit->code, "state->started = seconds_now();\n");
    if (parts_axis(kernel))
        print_parts(frame, *parts_axis(kernel), call);
    else
        text_printf(&unit->code, "%s;\n", call);
    if (frame->options->instrument)
        text_printf(&unit->code, "state->seconds[%d] += seconds_now() - state->started;\n", timer);
}

static void print_prologue(Printer *printer) {
    Unit *unit = printer->unit;
    const Function *fn = printer->fn;
    Text refusal = {.ctx = unit->ctx};
    EACH (size, unit->module->sizes) text_printf(&refusal, "%s < 0 || ", c_name(unit->module, (*size)->name));
    const bool communicates = unit->module->state->communicates;
    text_put(&unit->code, "const int64_t threads = state->threads;\n");
    text_put(&unit->code, communicates
                              ? "const int64_t this_rank = peers->rank;\n(void)threads, (void)this_rank"
                              : "char *const workspace = state->workspace;\n(void)threads, (void)workspace");
    const Uses *uses = analysis_result(fn, ANALYSIS_USES);
    EACH (tensor, fn->arguments)
        if (!use_of(uses, *tensor).reads && !use_of(uses, *tensor).writes)
            text_printf(&unit->code, ", (void)%s", c_name(unit->module, (*tensor)->name));
    text_printf(&unit->code, ";\nif (%s%s > state->capacity) return -1;\n", text_string(&refusal),
                expr_code(printer, fn->workspace, 1).text);
    if (communicates)
        text_put(&unit->code, "char *const workspace = peers->workspace(peers->self, state->capacity);\n"
                              "if (!workspace) return -2;\n");
}

static void print_function(Frame *frame, const Function *fn) {
    Unit *unit = frame->units.at[0];
    const Metadata *metadata = analysis_result(fn, ANALYSIS_METADATA);
    EACH (info, metadata->kernels) print_kernel(frame, fn, info);
    Printer printer = {.unit = unit,
                       .fn = fn,
                       .print_call = print_call,
                       .frame = frame,
                       .transfers = frame->transfers_printed};
    const bool communicates = fn->module->state->communicates;
    frame->caller = &printer;
    text_printf(&unit->code, "%s {\n", communicates ? c_signature_on_peers(fn) : c_signature(fn));
    unit->code.indent++;
    print_prologue(&printer);
    print_block(&printer, fn->body);
    print_fence(&printer);
    unit->code.indent--;
    text_put(&unit->code, "    return 0;\n}\n\n");
    frame->caller = NULL;
    frame->transfers_printed = printer.transfers;
    if (communicates && !frame->options->loadable) print_function_on_comm(unit, fn);
}

void emit_code(Module *module, const PassOptions *options, const Dialect *dialect) {
    Context *ctx = module->ctx;
    if (!module->state)
        fail(ctx, STATUS_USAGE, NOWHERE, "code cannot be printed before state-struct has run");
    Frame frame = {.dialect = dialect, .options = options};
    print_entry_points(unit_of(&frame, module, 1), options);
    EACH (fn, module->functions) print_function(&frame, *fn);
    const char *heading = format(ctx, "/* %s, generated by Plait for target %s and machine %s. */\n",
                                 c_prefix(module), dialect->name, module->machine->name);
    for (int at = 0; at < frame.units.count; at++) {
        const char *name =
            at ? format(ctx, "%s_%d.c", c_prefix(module), at + 1) : format(ctx, "%s.c", c_prefix(module));
        PUSH(ctx, module->files, (CodeFile){FILE_SOURCE, name, unit_text(frame.units.at[at], heading)});
    }
}
