/* What a compiled module shows of itself: its arguments, remarks, steps, texts and files. */
#include "driver/module.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "ir/ir_text.h"

#define ITEM_OR_NULL(module, list, number) \
    ((module) && (number) >= 0 && (number) < (module)->list.count ? &(module)->list.at[number] : NULL)

enum { MAX_FUNCTIONS = 16 }; /* each has a bit in PlaitArgument's sets */

PlaitModule *module_handle_new(void) {
    PlaitModule *module = calloc(1, sizeof *module);
    if (!module) return NULL;
    module->ctx = context_new();
    module->lock = module->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (module->ctx) return module;
    free(module);
    return NULL;
}

void plait_module_free(PlaitModule *module) {
    if (!module) return;
    plait_reset(module);
    pthread_mutex_destroy(&module->lock);
    pthread_mutex_destroy(&module->turn);
    context_free(module->ctx);
    free(module);
}

typedef struct {
    PlaitModule *module;
    Table declared; /* name to tensor */
    Table inner;    /* the sizes that do not only lead */
    Table numbers;  /* name to its number among the module's arguments, plus one */
} Describer;

/* A gradient is declared like the value that it belongs to. */
static const Tensor *declaration_of(Describer *describer, const Tensor *tensor) {
    const Tensor *declared = table_get(&describer->declared, tensor->name);
    if (!declared && !strncmp(tensor->name, "d_", 2))
        declared = table_get(&describer->declared, intern(describer->module->ctx, tensor->name + 2));
    return declared && !tensor->saved && declared->rank == tensor->rank ? declared : tensor;
}

static bool has_batch_axis(Describer *describer, const Tensor *declared) {
    Exprs names = {0};
    if (declared->rank) expr_collect(describer->module->ctx, declared->shape[0], OP_VAR, &names);
    EACH (name, names)
        if (!table_get(&describer->inner, *name)) return true;
    return false;
}

static PlaitRole shown_role(const Tensor *tensor) {
    if (tensor->role == ROLE_INPUT) return tensor->inout ? PLAIT_INOUT : PLAIT_INPUT;
    return tensor->saved ? PLAIT_SAVED : PLAIT_OUTPUT;
}

static int argument_number(Describer *describer, const Tensor *tensor) {
    PlaitModule *module = describer->module;
    Context *ctx = module->ctx;
    int *known = RECORD(ctx, &describer->numbers, tensor->name, int);
    if (*known) return *known - 1;
    const PlaitArgument shown = {.name = tensor->name,
                                 .declaration = tensor_type_text(ctx, tensor),
                                 .type = tensor->type == TYPE_INDEX ? PLAIT_I64 : (PlaitType)tensor->type,
                                 .rank = tensor->rank,
                                 .role = shown_role(tensor),
                                 .replicated = tensor->replicated};
    const Tensor *declared = declaration_of(describer, tensor);
    PUSH(ctx, module->arguments, (Argument){shown, tensor, declared, has_batch_axis(describer, declared)});
    *known = module->arguments.count;
    return *known - 1;
}

/* Generated code trusts that the functions agree, which hand-written IR might not. */
static void check_agreement(Context *ctx, const Tensor *first, const Tensor *again) {
    if (first->type != again->type || !tensor_same_shape(first, again))
        fail(ctx, STATUS_INPUT, again->pos, "'%s' is %s here, but %s in an earlier function", again->name,
             tensor_type_text(ctx, again), tensor_type_text(ctx, first));
    if (first != again && tensor_is_given_back(again))
        fail(ctx, STATUS_INPUT, again->pos, "the output '%s' is already an argument of an earlier function",
             again->name);
}

static void add_timer(PlaitModule *module, const char *name) {
    EACH (timer, module->timers)
        if (timer->name == name) return;
    PUSH(module->ctx, module->timers, (Timer){.name = name});
}

static void collect_statements(Stmt *stmt, void *data) {
    PlaitModule *module = data;
    if (stmt->kind == STMT_TIMED) add_timer(module, stmt->timer);
    if (stmt->kind == STMT_CHECK) PUSH(module->ctx, LAST(module->callees).checks, stmt);
    if (stmt->kind == STMT_KERNEL)
        PUSH(module->ctx, module->kernels, (PlaitKernel){stmt->kernel.name, module->callees.count - 1});
}

static void describe_function(Describer *describer, const Function *fn) {
    PlaitModule *module = describer->module;
    Context *ctx = module->ctx;
    if (module->callees.count == MAX_FUNCTIONS)
        fail(ctx, STATUS_INPUT, fn->pos, "a module has at most %d functions", MAX_FUNCTIONS);
    const unsigned bit = 1u << module->callees.count;
    const Tensors arguments = module->signature ? module->signature->seen.arguments : fn->arguments;
    int *slots = NEW_ARRAY(ctx, int, arguments.count);
    for (int at = 0; at < arguments.count; at++) {
        const Tensor *tensor = arguments.at[at];
        slots[at] = argument_number(describer, tensor);
        Argument *argument = &module->arguments.at[slots[at]];
        check_agreement(ctx, argument->tensor, tensor);
        if (tensor->role == ROLE_INPUT) argument->shown.read_by |= bit;
        if (tensor_is_given_back(tensor)) argument->shown.written_by |= bit;
    }
    PUSH(ctx, module->callees, (Callee){.fn = fn, .slots = slots, .checks_late = function_checks_late(fn)});
    block_visit(fn->body, collect_statements, module);
    block_transfers(ctx, fn->body, &module->transfers);
}

static void describe_passing(PlaitModule *module) {
    static const PlaitPassing passings[PASSED_COUNT] = {[PASSED_ARRAY] = PLAIT_AS_ARRAY,
                                                        [PASSED_SCALAR] = PLAIT_AS_SCALAR,
                                                        [PASSED_SYMBOL] = PLAIT_AS_SYMBOL,
                                                        [PASSED_RANK] = PLAIT_AS_RANK,
                                                        [PASSED_RANKS] = PLAIT_AS_RANKS};
    for (int number = 0; number < module->arguments.count; number++) {
        const Parameter *parameter = &module->signature->parameters.at[number];
        const InterfaceItem *item = parameter->item;
        PlaitArgument *shown = &module->arguments.at[number].shown;
        shown->passing = passings[item->passing];
        shown->position = item->position;
        shown->has_strides = item->strides.count;
        shown->is_optional =
            parameter->size >= 0 || item->unused || (parameter->preset && !parameter->preset->is_default);
    }
}

static void describe_remarks(PlaitModule *module) {
    static const char *const topics[TOPIC_COUNT] = {
        [TOPIC_GRADIENT] = "gradient", [TOPIC_FUSED] = "fused",   [TOPIC_NOT_FUSED] = "not-fused",
        [TOPIC_SCHEDULE] = "schedule", [TOPIC_BUFFER] = "buffer", [TOPIC_COLLECTIVE] = "collective"};
    EACH (each, module->ir->remarks) {
        const Pos pos = each->pos;
        PUSH(module->ctx, module->remarks,
             (PlaitRemark){topics[each->topic], each->function, each->kernel, each->subject,
                           pos.source ? pos.source->path : NULL, pos.line, pos.column, each->text});
    }
}

static void describe_files(PlaitModule *module) {
    static const char *const kinds[] = {[FILE_SOURCE] = "source",
                                        [FILE_HEADER] = "header",
                                        [FILE_SAMPLE] = "sample",
                                        [FILE_BUILD] = "build",
                                        [FILE_OTHER] = "other"};
    EACH (file, module->ir->files)
        PUSH(module->ctx, module->files, (PlaitFile){file->name, file->text, kinds[file->kind]});
}

static void describe_info(PlaitModule *module) {
    const Module *ir = module->ir;
    const char **names = NEW_ARRAY(module->ctx, const char *, ir->sizes.count);
    for (int number = 0; number < ir->sizes.count; number++) names[number] = ir->sizes.at[number]->name;
    module->info = (PlaitInfo){.entry = ir->name,
                               .target = module->target->name,
                               .machine = module->target->default_machine ? ir->machine->name : NULL,
                               .function_count = ir->functions.count,
                               .argument_count = module->arguments.count,
                               .size_count = ir->sizes.count,
                               .size_names = names,
                               .ranks = ir->ranks,
                               .communicates = module_communicates(ir),
                               .is_sdfg = ir->interface != NULL};
}

void module_describe(PlaitModule *module, bool instrumented) {
    Context *ctx = module->ctx;
    Describer describer = {.module = module, .inner = inner_sizes(ctx, module->declared)};
    EACH (tensor, module->declared->arguments) table_put(ctx, &describer.declared, (*tensor)->name, *tensor);
    if (module->ir->interface)
        module->signature = signature_new(ctx, module->ir, module->declared, module->presets);
    EACH (fn, module->ir->functions) describe_function(&describer, *fn);
    if (module->signature) describe_passing(module);
    EACH (algorithm, module->ir->algorithms)
        table_put(ctx, &module->algorithm_keys, *algorithm, algorithm_key(ctx, *algorithm));
    if (!instrumented) module->kernels.count = 0;
    module->kernel_seconds = NEW_ARRAY(ctx, double, module->kernels.count);
    describe_files(module);
    describe_remarks(module);
    describe_info(module);
}

const PlaitInfo *plait_info(const PlaitModule *module) {
    return module ? &module->info : NULL;
}

const PlaitArgument *plait_argument(const PlaitModule *module, int number) {
    const Argument *argument = ITEM_OR_NULL(module, arguments, number);
    return argument ? &argument->shown : NULL;
}

const PlaitFile *plait_file(const PlaitModule *module, int number) {
    return ITEM_OR_NULL(module, files, number);
}

const PlaitRemark *plait_remark(const PlaitModule *module, int number) {
    return ITEM_OR_NULL(module, remarks, number);
}

const PlaitStep *plait_step(const PlaitModule *module, int number) {
    return ITEM_OR_NULL(module, steps, number);
}

const PlaitKernel *plait_kernel(const PlaitModule *module, int number) {
    return ITEM_OR_NULL(module, kernels, number);
}

double plait_kernel_seconds(PlaitModule *module, int number) {
    if (!plait_kernel(module, number)) return 0;
    pthread_mutex_lock(&module->lock);
    const double seconds = module->kernel_seconds[number];
    pthread_mutex_unlock(&module->lock);
    return seconds;
}

const char *plait_timer(PlaitModule *module, int number, double *seconds, int64_t *count) {
    const Timer *timer = ITEM_OR_NULL(module, timers, number);
    if (!timer) return NULL;
    pthread_mutex_lock(&module->lock);
    if (seconds) *seconds = timer->seconds;
    if (count) *count = timer->count;
    pthread_mutex_unlock(&module->lock);
    return timer->name;
}

typedef struct {
    PlaitModule *module;
    PlaitTextKind kind;
} TextJob;

static void make_text(Context *ctx, void *data) {
    const TextJob *job = data;
    PlaitModule *module = job->module;
    if (job->kind == PLAIT_TEXT_GRAPHVIZ && !module->drawing)
        fail(ctx, STATUS_USAGE, NOWHERE, "there is no graph to draw: %s",
             module->signature  ? "an SDFG is imported as a plan"
             : module->runnable ? "only plait_generate() keeps it"
                                : "it was lowered to a plan, or not kept");
    module->texts[job->kind] = job->kind == PLAIT_TEXT_IR ? module_text(module->ir)
                               : job->kind == PLAIT_TEXT_EXPLANATION
                                   ? explanation_text(module->ir)
                                   : drawing_text(module->drawing, module->ir);
}

const PlaitError *plait_module_text(PlaitModule *module, PlaitTextKind kind, const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(module);
    if ((unsigned)kind >= (unsigned)COUNT_OF(module->texts))
        return error_of_usage("there is no kind of text %d", (int)kind);
    pthread_mutex_lock(&module->lock);
    const PlaitError *error =
        module->texts[kind] ? NULL : attempt(module->ctx, make_text, &(TextJob){module, kind});
    *text = module->texts[kind];
    pthread_mutex_unlock(&module->lock);
    return error;
}

typedef struct {
    const PlaitModule *module;
    const char *folder;
} WriteJob;

static void write_files(Context *ctx, void *data) {
    const WriteJob *job = data;
    if (!job->module->files.count)
        fail(ctx, STATUS_USAGE, NOWHERE, "there are no files to write: no code was generated for target '%s'",
             job->module->target->name);
    make_folders(ctx, job->folder, 0777);
    VEC(NewFile *) written = {0};
    EACH (file, job->module->files) {
        PUSH(ctx, written, new_file_open(ctx, format(ctx, "%s/%s", job->folder, file->name)));
        new_file_write(LAST(written), file->text, strlen(file->text));
    }
    EACH (file, written) new_file_commit(*file);
}

const PlaitError *plait_write_files(const PlaitModule *module, const char *folder) {
    REQUIRE(module);
    REQUIRE(folder);
    if (!*folder) return error_of_usage("the name of the folder is empty");
    return attempt_alone(write_files, &(WriteJob){module, folder});
}
