/* A compile, from a source to loaded code, generated files or IR: one path, which each goal leaves at its
 * own point. */
#include "driver/compile.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "driver/algorithms.h"
#include "driver/catalog.h"
#include "driver/entry.h"
#include "driver/native.h"
#include "driver/pipeline.h"
#include "ir/ir_text.h"
#include "ir/verify.h"
#include "tensor/passes.h"

typedef struct {
    Goal goal;
    const PlaitSource *given;
    const PlaitOptions *options;
    const char *const *pass_names; /* those to run, or the one to stop after */
    int pass_count;

    PlaitModule *module;
    const Source *source;
    const Program *program; /* these two are NULL for IR text */
    const Sdfg *sdfg;
    const Machine *machine; /* that the options give; NULL if they leave it to the interpreter */
    Extensions extensions;
    BuildSetup setup;
    VEC(const Pass *) passes;
    PassManager manager;
    bool stopped;
    Table dumped; /* passes */
} Compile;

static void add_step(PlaitModule *module, const char *name, const char *kind, double start) {
    PUSH(module->ctx, module->steps, (PlaitStep){name, kind, clock_seconds() - start});
}

static void read_options(Context *ctx, Compile *compile) {
    const PlaitOptions *options = compile->options;
    if (options->spoiled) fail_with(ctx, context_error(options->ctx));
    compile->extensions = extensions_of(ctx, options->requests);
    compile->module->target = extended_target(ctx, &compile->extensions, options->target);
    compile->machine = catalog_machine(ctx, compile->module->target, options->machine);
    EACH (name, options->dumps)
        if (strcmp(*name, "all") != 0) extended_pass(ctx, &compile->extensions, *name);
    for (int at = 0; at < compile->pass_count; at++) {
        if (!compile->pass_names[at]) fail(ctx, STATUS_USAGE, NOWHERE, "the name of a pass is NULL");
        PUSH(ctx, compile->passes, extended_pass(ctx, &compile->extensions, compile->pass_names[at]));
    }
}

static _Noreturn void refuse_collective(Context *ctx, const Compile *compile, const char *what) {
    const Target *target = compile->module->target;
    const char *why =
        compile->goal == GOAL_RUN || compile->goal == GOAL_SIGNATURE ? "which only a communicator runs"
        : compile->goal == GOAL_CHECK ? "which plait_compile_collective() proves"
        : compile->goal != GOAL_FILES ? "on which no passes run"
        : target->takes_collectives   ? "which plait_compile_collective() compiles"
                                      : format(ctx, "which target '%s' does not take", target->name);
    fail(ctx, STATUS_USAGE, (Pos){.source = compile->given->source},
         "%s, %s; `plait check` proves it, `plait sim` predicts its time, and `plait build --target msccl` "
         "writes it as XML",
         what, why);
}

static void require_function(Context *ctx, const Compile *compile) {
    const char *entry = compile->options->entry ? intern(ctx, compile->options->entry) : NULL;
    if (compile->program && language_is_collective(compile->program, entry))
        refuse_collective(ctx, compile,
                          entry ? format(ctx, "'%s' is a collective", entry)
                                : "the file's entry is a collective");
    if (compile->module->target->takes_collectives)
        fail(ctx, STATUS_USAGE, (Pos){.source = compile->source},
             "target '%s' takes only collectives, not functions", compile->module->target->name);
}

static void release_source(void *source) {
    plait_source_free(source);
}

/* Positions point into the source for as long as the module lives, so the module has a share in it. */
static void parse(Context *ctx, Compile *compile) {
    const double start = clock_seconds();
    if (plait_source_is_xml(compile->given)) refuse_collective(ctx, compile, "MSCCL XML holds a collective");
    defer(ctx, release_source, source_retain(compile->given));
    const Source *source = compile->source = compile->module->source = compile->given->source;
    if (is_ir_text(source)) return;
    if (plait_source_is_sdfg(compile->given))
        compile->sdfg = sdfg_parse(ctx, source);
    else
        compile->program = language_parse(ctx, source);
    add_step(compile->module, "parse", "front end", start);
}

static bool is_as_imported(const Module *ir) {
    return ir->interface && !ir->stage;
}

/* IR text keeps its machine. Only what no machine has shaped yet may move to another. */
static void choose_machine(Context *ctx, const Compile *compile) {
    Module *ir = compile->module->ir;
    const Target *target = compile->module->target;
    const bool named = compile->options->machine;
    const bool needs_target = compile->goal != GOAL_PASSES && compile->goal != GOAL_CHECK;
    const bool fits = !needs_target || !target->default_machine || target->plans_for(ir->machine);
    const bool is_text = !compile->program && !compile->sdfg;
    if (!compile->machine || ir->machine == compile->machine || (is_text && !named && fits)) return;
    if (ir->functions.at[0]->level == LEVEL_PLAN && !is_as_imported(ir))
        fail(ctx, STATUS_USAGE, (Pos){.source = compile->source}, "this plan is for machine '%s', %s",
             ir->machine->name,
             named ? format(ctx, "not '%s'", compile->machine->name)
                   : format(ctx, "which target '%s' does not plan for", target->name));
    ir->machine = compile->machine;
}

static void elaborate(Context *ctx, Compile *compile, const PlaitOptions *options) {
    const double start = clock_seconds();
    const Purpose purpose = compile->goal == GOAL_RUN         ? TO_RUN
                            : compile->goal == GOAL_CHECK     ? TO_CHECK
                            : compile->goal == GOAL_SIGNATURE ? TO_DECLARE
                                                              : TO_TRANSFORM;
    if (compile->program)
        entry_from_program(compile->module, compile->program, options, purpose);
    else if (compile->sdfg)
        entry_from_sdfg(compile->module, compile->sdfg, options, purpose);
    else
        entry_from_ir_text(compile->module, compile->source, options, purpose);
    add_step(compile->module,
             compile->program ? "elaborate"
             : compile->sdfg  ? "import"
                              : "read IR",
             "front end", start);
    prove_algorithms(compile->module->ir);
    choose_machine(ctx, compile);
}

static void capture_graph(const Compile *compile) {
    PlaitModule *module = compile->module;
    if (compile->goal == GOAL_FILES && module->ir->functions.at[0]->level == LEVEL_GRAPH)
        module->drawing = drawing_capture(module->ir);
}

static void dump_if_asked(Compile *compile, Module *ir, const Pass *pass) {
    EACH (name, compile->options->dumps) {
        if (strcmp(*name, "all") != 0 && strcmp(*name, pass->name) != 0) continue;
        table_add(ir->ctx, &compile->dumped, pass);
        listener_send(compile->module->listener, PLAIT_DUMP, format(ir->ctx, "%s\n", module_text(ir)));
        return;
    }
}

static void after_pass(Module *ir, const Pass *pass, void *data) {
    Compile *compile = data;
    dump_if_asked(compile, ir, pass);
    capture_graph(compile);
    compile->stopped = compile->goal == GOAL_UNTIL && pass == compile->passes.at[0];
    if (compile->stopped) fail(ir->ctx, STATUS_OK, NOWHERE, "stopped"); /* leaves pipeline_run() */
}

static void run_pipeline(Context *ctx, void *data) {
    (void)ctx;
    Compile *compile = data;
    pipeline_run(&compile->manager, compile->module->ir, compile->module->target, compile->options->gradients,
                 compile->extensions.edits);
}

static void run_until(Context *ctx, Compile *compile) {
    if (context_try(ctx, run_pipeline, compile))
        fail(ctx, STATUS_USAGE, NOWHERE, "pass '%s' is not in what target '%s' has to do for this input",
             compile->passes.at[0]->name, compile->module->target->name);
    if (!compile->stopped) fail_with(ctx, context_error(ctx));
}

static void run_named_passes(Compile *compile) {
    Module *ir = compile->module->ir;
    bool differentiates = ir->functions.count > 1;
    EACH (pass, compile->passes) differentiates |= *pass == &pass_differentiate;
    if (compile->options->gradients && !differentiates) pass_run(&compile->manager, ir, &pass_differentiate);
    EACH (pass, compile->passes) pass_run(&compile->manager, ir, *pass);
}

static void run_passes(Context *ctx, Compile *compile) {
    const PlaitOptions *options = compile->options;
    PlaitModule *module = compile->module;
    const BuildSetup setup = compile->setup =
        build_setup(ctx, (BuildChoices){options->blas, options->units, options->builder}, module->ir);
    compile->manager = pipeline_manager((PassOptions){
        options->instrument, .loadable = compile->goal == GOAL_RUN, .no_split = options->no_split,
        .no_pipeline = options->no_pipeline, .frozen = options->frozen.at,
        .frozen_count = options->frozen.count, .blas = setup.blas.path, .why_no_blas = setup.blas.why_not,
        .unit_operations = setup.unit_operations});
    compile->manager.verify = options->verify;
    compile->manager.after_pass = after_pass;
    compile->manager.data = compile;
    if (options->verify || compile->goal == GOAL_CHECK) module_verify(module->ir);
    capture_graph(compile);
    if (compile->goal == GOAL_UNTIL) {
        run_until(ctx, compile);
    } else if (compile->goal == GOAL_PASSES || compile->goal == GOAL_CHECK) {
        run_named_passes(compile);
    } else {
        run_pipeline(ctx, compile);
    }
    EACH (time, compile->manager.times)
        PUSH(ctx, module->steps,
             (PlaitStep){time->name, time->is_analysis ? "analysis" : "pass", time->seconds});
}

static void load(Context *ctx, PlaitModule *module, BuildSetup setup) {
    const double start = clock_seconds();
    const char *flags = format(ctx, "%s %s", module->target->flags, module->ir->machine->flags);
    const NativeLibrary library = native_build(ctx, module->ir, flags, setup);
    module->native = (NativeCode){
        .init = (LoadableInit *)native_symbol(ctx, library, LOADABLE_INIT),
        .run = (LoadableRun *)native_symbol(ctx, library, LOADABLE_RUN),
        .times = module->kernels.count ? (LoadableTimes *)native_symbol(ctx, library, LOADABLE_TIMES) : NULL,
        .timer = module->timers.count ? (LoadableTimer *)native_symbol(ctx, library, LOADABLE_TIMER) : NULL,
        .error = (LoadableError *)native_symbol(ctx, library, LOADABLE_ERROR),
        .exit = (LoadableExit *)native_symbol(ctx, library, LOADABLE_EXIT)};
    module->info.from_cache = library.from_cache;
    add_step(module, library.from_cache ? "cache hit" : "C compiler", "build", start);
}

static void note_unpinned_sizes(Context *ctx, const Module *ir) {
    const Table inner = inner_sizes(ctx, ir->functions.at[0]);
    Text names = {.ctx = ctx};
    EACH (size, ir->sizes)
        if (table_get(&inner, *size)) text_printf(&names, "%s%s", names.length ? ", " : "", (*size)->name);
    if (names.length)
        note(ctx, NOWHERE, "left to run time: %s; pinning such sizes with -D gives faster code",
             text_string(&names));
}

static void compile_entry(Context *ctx, Compile *compile) {
    PlaitModule *module = compile->module;
    const bool is_native = module->target->default_machine, to_run = compile->goal == GOAL_RUN;
    elaborate(ctx, compile, compile->options);
    if (to_run) require_runs_here(ctx, module->target, module->ir->machine);
    if (compile->goal == GOAL_FILES && is_native && compile->program) note_unpinned_sizes(ctx, module->ir);
    if (compile->goal != GOAL_SIGNATURE) run_passes(ctx, compile);
    module_describe(module, compile->options->instrument && is_native);
    if (to_run && is_native) load(ctx, module, compile->setup);
    if (to_run && !is_native && compile->options->instrument)
        note(ctx, NOWHERE, "the interpreter has no kernels to time");
    if (to_run && !is_native && module->timers.count) {
        note(ctx, NOWHERE, "the interpreter does not run timers");
        module->timers.count = 0;
    }
    module->runnable = to_run;
}

/* Each function gets the defines that it has a use for. One that none takes is left for the first to refuse.
 */
static void check_every_function(Context *ctx, Compile *compile) {
    const Defines all = compile->options->defines;
    bool *taken = NEW_ARRAY(ctx, bool, all.count);
    for (int number = 0; language_entry_at(compile->program, number); number++) {
        PlaitOptions options = *compile->options;
        options.entry = language_entry_at(compile->program, number);
        options.defines = (Defines){0};
        for (int at = 0; at < all.count; at++) {
            if (!entry_takes_define(ctx, compile->program, options.entry, all.at[at])) continue;
            PUSH(ctx, options.defines, all.at[at]);
            taken[at] = true;
        }
        compile->module->settled.count = 0;
        elaborate(ctx, compile, &options);
        run_passes(ctx, compile);
    }
    for (int at = 0; at < all.count; at++)
        if (!taken[at])
            fail(ctx, STATUS_USAGE, (Pos){.source = compile->source},
                 "no function has a size or a constant '%s' that can be %s", all.at[at].name,
                 all.at[at].value);
}

static void compile_source(Context *ctx, void *data) {
    Compile *compile = data;
    const PlaitOptions *options = compile->options;
    read_options(ctx, compile);
    parse(ctx, compile);
    require_function(ctx, compile);
    if (compile->goal == GOAL_CHECK && compile->program && !options->entry &&
        (language_entry_at(compile->program, 1) || language_collective_at(compile->program, 0)))
        check_every_function(ctx, compile);
    else
        compile_entry(ctx, compile);
    EACH (name, options->dumps)
        if (strcmp(*name, "all") != 0 &&
            !table_get(&compile->dumped, extended_pass(ctx, &compile->extensions, *name)))
            note(ctx, NOWHERE, "there is nothing to dump after '%s', which did not run", *name);
    if (options->time_passes)
        listener_send_times(options->listener, ctx, compile->module->steps.at, compile->module->steps.count);
}

const PlaitError *compile_for(CompileRequest request, PlaitModule **made) {
    Compile compile = {request.goal, request.source, options_or_defaults(request.options), request.pass_names,
                       .pass_count = request.pass_count};
    PlaitModule *module = compile.module = module_handle_new();
    if (!module) return error_without_memory();
    module->listener = compile.options->listener;
    const PlaitError *error = attempt(module->ctx, compile_source, &compile);
    listener_send_notes(module->listener, module->ctx);
    if (error || !made)
        plait_module_free(module);
    else
        *made = module;
    return error;
}
