/* The source files: each kernel as a function in its translation unit, and in the first unit the functions
 * that call them. A kernel that is a map over the cores is printed as the work of one part. */
#include <string.h>

#include "target/cfamily/dace.h"
#include "target/cfamily/printer.h"
#include "target/loadable.h"

typedef struct {
    const KernelInfo *info;
    Head head;
} Kernel;

typedef struct {
    const Dialect *dialect;
    const PassOptions *options;
    VEC(Unit *) units;
    Table kernels; /* by their statements */
    Foreign *foreign;
    Printer *caller;
    int kernels_called, transfers_printed;
} Frame;

/* A kernel's buffers never overlap. That is said where the C compiler, and no pass, arranges the loads. */
static Head kernel_head(Unit *unit, const KernelInfo *info) {
    Head head = {.name = format(unit->ctx, "%s_kernel_%s", c_prefix(unit->module),
                                c_name(unit->module, info->kernel->kernel.name))};
    if (info->may_fail || info->has_timers) head_add_worker(unit, &head);
    head_add_symbols(unit, &head, info->symbols);
    if (info->allocates) head_add(unit, &head, "char *", "workspace");
    EACH (tensor, info->buffers)
        head_add_buffer(unit, &head, *tensor, use_of(info->uses, *tensor).writes,
                        info->has_vectors ? "" : "restrict ");
    return head;
}

static Unit *unit_of(Frame *frame, const Module *module, int number) {
    while (frame->units.count < number) {
        PUSH(module->ctx, frame->units, unit_new(module, frame->dialect));
        LAST(frame->units)->foreign = frame->foreign;
    }
    return frame->units.at[number - 1];
}

static void print_kernel(Frame *frame, const Function *fn, const KernelInfo *info) {
    const int number = info->kernel->kernel.unit;
    Unit *main = frame->units.at[0], *unit = number > 1 ? unit_of(frame, fn->module, number) : main;
    Kernel *kernel = RECORD(unit->ctx, &frame->kernels, info->kernel, Kernel);
    *kernel = (Kernel){info, kernel_head(main, info)};
    const char *declared = head_declared(unit->ctx, unit == main ? kernel->head : kernel_head(unit, info));
    if (unit != main) {
        text_printf(&main->code, "void %s;\n\n", declared);
        text_printf(&unit->code, "void %s;\n\n", declared);
    }
    text_printf(&unit->code, "%svoid %s {\n", unit == main ? "static " : "", declared);
    unit->code.indent++;
    Printer printer = {.unit = unit, .fn = fn, .give_up = "return;"};
    print_block(&printer, info->work);
    print_fence(&printer);
    unit->code.indent--;
    text_put(&unit->code, "}\n\n");
}

/* One part needs no team of threads. The team always has one size, so that OpenMP keeps its threads. */
static void print_parts(const Frame *frame, Axis parts, Head head) {
    Printer *printer = frame->caller;
    Text *code = &printer->unit->code;
    const char *part = expr_code(printer, parts.var, 1).text,
               *count = expr_code(printer, parts.extent, 1).text;
    const char *each =
        format(code->ctx, "for (int64_t %s = 0; %s < %s; %s++)\n    ", part, part, count, part);
    const char *loop = format(code->ctx, "%s%s;\n", each, head_called(code->ctx, head, "worker"));
    if (!frame->dialect->has_openmp || expr_integer_or(parts.extent, 2) < 2) {
        text_put(code, loop);
        return;
    }
    text_printf(code, "if (threads > 1 && %s > 1) {\n", count);
    code->indent++;
    text_printf(code, "#pragma omp parallel for schedule(static) num_threads((int)threads)\n%s%s;\n", each,
                head_called(code->ctx, head, "worker + omp_get_thread_num()"));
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
    const Kernel *known = table_get(&frame->kernels, kernel);
    const int timer = frame->kernels_called++;
    if (frame->options->instrument) text_put(&unit->code, "state->started = seconds_now();\n");
    if (known->info->parts)
        print_parts(frame, *known->info->parts, known->head);
    else
        text_printf(&unit->code, "%s;\n", head_called(unit->ctx, known->head, "worker"));
    if (known->info->may_fail)
        text_put(&unit->code,
                 "{\n    const int status = plait_outcome(state);\n    if (status) return status;\n}\n");
    if (frame->options->instrument)
        text_printf(&unit->code, "state->seconds[%d] += seconds_now() - state->started;\n", timer);
}

static void print_prologue(Printer *printer) {
    Unit *unit = printer->unit;
    const Function *fn = printer->fn;
    Text refusal = {.ctx = unit->ctx};
    EACH (size, unit->module->sizes) text_printf(&refusal, "%s < 0 || ", c_name(unit->module, (*size)->name));
    const StateStruct *state = unit->module->state;
    Text *code = &unit->code;
    text_put(code, "const int64_t threads = state->threads;\n");
    if (state->grows) {
        if (refusal.length)
            text_printf(code, "if (%.*s) return -1;\n", (int)(refusal.length - strlen(" || ")),
                        refusal.bytes);
        text_printf(code, "if (!plait_reserve(state, plait_capacity(threads%s))) return %d;\n",
                    size_list(unit, ""), RUN_NO_MEMORY);
    } else {
        text_printf(code, "if (%s%s > state->capacity) return -1;\n", text_string(&refusal),
                    expr_code(printer, fn->workspace, 1).text);
    }
    text_put(code, state->communicates
                       ? "const int64_t this_rank = peers->rank;\n"
                         "char *const workspace = peers->workspace(peers->self, state->capacity);\n"
                         "if (!workspace) return -2;\n"
                       : "char *const workspace = state->workspace;\n");
    if (state->worker_definition) text_put(code, "plait_worker *const worker = state->workers;\n");
    text_printf(code, "(void)threads, (void)workspace%s%s", state->communicates ? ", (void)this_rank" : "",
                state->worker_definition ? ", (void)worker" : "");
    const Uses *uses = analysis_result(fn, ANALYSIS_USES);
    EACH (tensor, fn->arguments)
        if (!use_of(uses, *tensor).reads && !use_of(uses, *tensor).writes)
            text_printf(code, ", (void)%s", unit_name(unit, (*tensor)->name));
    text_put(code, ";\n");
}

static void print_to_the_end(Printer *printer, Block block) {
    print_block(printer, block);
    print_fence(printer);
    text_put(&printer->unit->code, "return 0;\n");
}

static bool stores_in_a_loop(Block block, bool in_loop) {
    EACH (each, block) {
        const Stmt *stmt = *each;
        in_loop |= stmt->kind == STMT_LABEL;
        if (stmt->kind == STMT_KERNEL) continue;
        if (stmt->kind == STMT_STORE && in_loop) return true;
        if (stores_in_a_loop(stmt->body, in_loop || stmt->kind == STMT_LOOP || stmt->kind == STMT_WHILE) ||
            (stmt->kind == STMT_IF && stores_in_a_loop(stmt->branch.otherwise, in_loop)))
            return true;
    }
    return false;
}

static Head sequential_head(Unit *unit, const Function *fn, Text *body) {
    Head head = {.name = format(unit->ctx, "plait_in_order_%s", c_name(unit->module, fn->name))};
    if (unit->module->state->worker_definition) head_add_worker(unit, &head);
    head_add(unit, &head, format(unit->ctx, "%s_state *", c_prefix(unit->module)), "state");
    head_add(unit, &head, "int64_t ", "threads");
    head_add_symbols(unit, &head, unit->module->sizes);
    head_add(unit, &head, "char *", "workspace");
    EACH (parameter, head.parameters)
        text_printf(body, "%s(void)%s", parameter == head.parameters.at ? "" : ", ", parameter->name);
    text_put(body, ";\n");
    const Uses *uses = analysis_result(fn, ANALYSIS_USES);
    EACH (tensor, fn->arguments)
        if (use_of(uses, *tensor).reads || use_of(uses, *tensor).writes)
            head_add_buffer(unit, &head, *tensor, tensor_is_given_back(*tensor), "restrict ");
    return head;
}

/* The statements that lower-allocations puts first: the names of some offsets, then the allocations. */
static int leading_allocations(Block body) {
    int lets = 0;
    while (lets < body.count && body.at[lets]->kind == STMT_LET) lets++;
    int end = lets;
    while (end < body.count && body.at[end]->kind == STMT_ALLOCATE) end++;
    return end > lets ? end : 0;
}

/* C compilers believe `restrict` only of parameters, so loops outside kernels get a function that takes each
 * argument and each slot of the workspace as one. Gives its call, after the allocations that this needs. */
static const char *print_sequential(Printer *printer, Block *allocations) {
    Unit *unit = printer->unit;
    Text start = {.ctx = unit->ctx};
    Head head = sequential_head(unit, printer->fn, &start);
    Block body = printer->fn->body;
    Table slots = {0};
    for (int count = leading_allocations(body); count; count--, body.at++, body.count--) {
        if (body.at[0]->kind == STMT_LET) {
            head_add_symbols(unit, &head, (Exprs){&body.at[0]->assign.var, 1, 1});
            text_printf(&start, "(void)%s;\n", LAST(head.parameters).name);
            PUSH(unit->ctx, *allocations, body.at[0]);
            continue;
        }
        const Tensor *tensor = body.at[0]->allocate.tensor;
        const Tensor *first = table_get(&slots, body.at[0]->allocate.offset);
        const char *type = c_element_type(tensor->type);
        if (first) {
            text_printf(&start, "%s *%s = (%s *)%s;\n", type, unit_name(unit, tensor->name), type,
                        unit_name(unit, first->name));
            continue;
        }
        table_put(unit->ctx, &slots, body.at[0]->allocate.offset, tensor);
        head_add_buffer(unit, &head, tensor, true, "restrict ");
        PUSH(unit->ctx, *allocations, body.at[0]);
    }
    text_printf(&unit->code, "static int %s {\n", head_declared(unit->ctx, head));
    unit->code.indent++;
    text_put(&unit->code, text_string(&start));
    print_to_the_end(printer, body);
    unit->code.indent--;
    text_put(&unit->code, "}\n\n");
    return head_called(unit->ctx, head, "worker");
}

static void print_function(Frame *frame, const Function *fn) {
    Unit *unit = frame->units.at[0];
    const Metadata *metadata = analysis_result(fn, ANALYSIS_METADATA);
    EACH (info, metadata->kernels) print_kernel(frame, fn, info);
    Printer printer = {.unit = unit,
                       .fn = fn,
                       .print_call = print_call,
                       .frame = frame,
                       .transfers = frame->transfers_printed,
                       .give_up = "return plait_outcome(state);"};
    const bool communicates = fn->module->state->communicates;
    frame->caller = &printer;
    Block allocations = {0};
    const char *call =
        !communicates && stores_in_a_loop(fn->body, false) ? print_sequential(&printer, &allocations) : NULL;
    text_printf(&unit->code, "%s {\n", communicates ? c_signature_on_peers(fn) : c_signature(fn));
    unit->code.indent++;
    print_prologue(&printer);
    if (call) {
        print_block(&printer, allocations);
        text_printf(&unit->code, "return %s;\n", call);
    } else {
        print_to_the_end(&printer, fn->body);
    }
    unit->code.indent--;
    text_put(&unit->code, "}\n\n");
    frame->caller = NULL;
    frame->transfers_printed = printer.transfers;
    if (communicates && !frame->options->loadable) print_function_on_comm(unit, fn);
}

void emit_code(Module *module, const PassOptions *options, const Dialect *dialect) {
    Context *ctx = module->ctx;
    if (!module->state)
        fail(ctx, STATUS_USAGE, NOWHERE, "code cannot be printed before state-struct has run");
    Frame frame = {.dialect = dialect, .options = options};
    if (module->state->has_foreign) frame.foreign = foreign_new(module);
    print_entry_points(unit_of(&frame, module, 1), options);
    EACH (fn, module->functions) print_function(&frame, *fn);
    if (has_dace_frame(module, options)) print_dace_frame(frame.units.at[0]);
    const char *heading = format(ctx, "/* %s, generated by Plait for target %s and machine %s. */\n",
                                 c_prefix(module), dialect->name, module->machine->name);
    for (int at = 0; at < frame.units.count; at++) {
        const char *name =
            at ? format(ctx, "%s_%d.c", c_prefix(module), at + 1) : format(ctx, "%s.c", c_prefix(module));
        PUSH(ctx, module->files, (CodeFile){FILE_SOURCE, name, unit_text(frame.units.at[at], heading)});
    }
    if (frame.foreign) PUSH(ctx, module->files, foreign_file(frame.foreign, heading));
}
