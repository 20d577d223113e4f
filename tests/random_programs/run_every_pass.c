/* Takes a program through the pipeline of each given machine. After every pass it checks the module, reads
 * its text back, and interprets it. The results go to an array file for a test to compare.
 *
 *     run_every_pass SOURCE INPUTS.npz OUTPUTS.npz [--grad] MACHINE... SIZE=VALUE...
 *
 * The arrays are named STAGE/NAME, starting with the stage "source". One is left out if an earlier stage
 * gave the same bits. The source is IR text, or has the entry "main". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/npz.h"
#include "base/text.h"
#include "driver/pipeline.h"
#include "front/language/language.h"
#include "ir/interpret.h"
#include "ir/ir_text.h"
#include "ir/verify.h"

/* Fills outputs beforehand, so that an element that nothing writes shows. */
enum { UNWRITTEN_BYTE = 0x7B, MANY_THREADS = 3 };

typedef struct {
    Context *ctx;
    char **words;
    bool gradients;
    VEC(const Machine *) machines;
    Defines sizes; /* they stay run-time sizes */
    Npz *inputs;
    Table seen; /* interned texts of modules, and hashes of arrays */
    VEC(Array) outputs;
    const char *stage;
    int passes;
} Job;

static size_t array_bytes(const Array *array) {
    size_t bytes = (size_t)dtype_bytes(array->type);
    for (int at = 0; at < array->rank; at++) bytes *= (size_t)array->shape[at];
    return bytes;
}

static int64_t run_time_size(const Job *job, const char *name) {
    EACH (size, job->sizes)
        if (!strcmp(size->name, name)) return strtoll(size->value, NULL, 10);
    fail(job->ctx, STATUS_USAGE, NOWHERE, "size '%s' has no value", name);
}

static Array *make_argument(Job *job, const Module *module, const Tensor *tensor, const int64_t *sizes) {
    Context *ctx = module->ctx;
    Array *array = NEW(ctx, Array);
    *array = (Array){.name = tensor->name, .type = tensor->type, .rank = tensor->rank};
    for (int at = 0; at < tensor->rank; at++)
        array->shape[at] = interpret_size(ctx, module, tensor->shape[at], sizes, 1);
    array->data = memset(allocate(ctx, array_bytes(array) + 1, 1), UNWRITTEN_BYTE, array_bytes(array));
    if (tensor->role == ROLE_OUTPUT) return array;
    for (int number = 0; number < npz_count(job->inputs); number++) {
        if (strcmp(npz_name(job->inputs, number), tensor->name) != 0) continue;
        if (memcmp(npz_describe(job->inputs, number)->shape, array->shape, sizeof array->shape) != 0) break;
        npz_read(job->inputs, number, tensor->type, array->data);
        return array;
    }
    fail(ctx, STATUS_INPUT, NOWHERE, "no input '%s' of type %s", tensor->name, tensor_type_text(ctx, tensor));
}

static void keep_if_new(Job *job, const Array *array, int threads) {
    Context *ctx = job->ctx;
    const unsigned long long hash = hash_bytes(array->data, array_bytes(array));
    if (!table_add(ctx, &job->seen, intern(ctx, format(ctx, "%s %llx", array->name, hash)))) return;
    Array kept = *array;
    kept.name = format(ctx, "%s%s/%s", job->stage, threads > 1 ? " on several threads" : "", array->name);
    kept.data = memcpy(allocate(ctx, array_bytes(array) + 1, 1), array->data, array_bytes(array));
    PUSH(ctx, job->outputs, kept);
}

static void run_module(Job *job, const Module *module, int threads) {
    Context *ctx = module->ctx;
    int64_t *sizes = NEW_ARRAY(ctx, int64_t, module->sizes.count + 1);
    for (int at = 0; at < module->sizes.count; at++)
        sizes[at] = run_time_size(job, module->sizes.at[at]->name);
    Table arrays = {0};
    EACH (fn, module->functions) {
        VEC(void *) arguments = {0};
        EACH (tensor, (*fn)->arguments) {
            if (!table_get(&arrays, (*tensor)->name))
                table_put(ctx, &arrays, (*tensor)->name, make_argument(job, module, *tensor, sizes));
            PUSH(ctx, arguments, ((Array *)table_get(&arrays, (*tensor)->name))->data);
        }
        interpret(ctx, *fn, arguments.at, sizes, threads);
        EACH (tensor, (*fn)->arguments)
            if (tensor_is_given_back(*tensor) && !(*tensor)->saved)
                keep_if_new(job, table_get(&arrays, (*tensor)->name), threads);
    }
}

static void check_text_reads_back(Context *ctx, const char *text) {
    const char *again =
        module_text(module_parse(ctx, source_from_text(ctx, "module.ir", text, strlen(text))));
    size_t line = 0;
    for (size_t at = 0; text[at] == again[at]; at++) {
        if (!text[at]) return;
        if (text[at] == '\n') line = at + 1;
    }
    fail_bug(ctx, "the text '%.200s' reads back as '%.200s'", text + line, again + line);
}

static void examine(Job *job, const Module *module) {
    const char *text = module_text(module);
    const char *functions = strstr(text, "\n\n"); /* the header changes with every pass */
    if (!table_add(job->ctx, &job->seen, intern(job->ctx, functions))) return;
    check_text_reads_back(module->ctx, text);
    if (strstr(functions, ": auto")) return; /* types are yet to be inferred */
    run_module(job, module, 1);
    if (module->functions.at[0]->level == LEVEL_PLAN && module->machine->parallel)
        run_module(job, module, MANY_THREADS);
}

static void after_pass(Module *module, const Pass *pass, void *data) {
    Job *job = data;
    job->stage = format(job->ctx, "%s, pass %d, %s", module->machine->name, ++job->passes, pass->name);
    examine(job, module);
}

static void run_pipeline(Job *job, const Source *source, const Machine *machine) {
    Module *module = is_ir_text(source) ? module_parse(job->ctx, source)
                                        : language_elaborate(job->ctx, language_parse(job->ctx, source),
                                                             "main", (Defines){0}, NOT_GIVEN);
    module->machine = machine;
    job->stage = "source";
    job->passes = 0;
    module_verify(module);
    examine(job, module);
    PassManager manager = pipeline_manager((PassOptions){0});
    manager.verify = true;
    manager.after_pass = after_pass;
    manager.data = job;
    pipeline_run(&manager, module, target_named(machine->vector_bytes ? "cpu" : "c"), job->gradients,
                 (PipelineEdits){0});
}

static void read_option(Job *job, const char *word) {
    const size_t length = strcspn(word, "=");
    if (word[length])
        PUSH(job->ctx, job->sizes, (Define){intern_bytes(job->ctx, word, length), word + length + 1});
    else if (!strcmp(word, "--grad"))
        job->gradients = true;
    else if (machine_named(word))
        PUSH(job->ctx, job->machines, machine_named(word));
    else
        fail(job->ctx, STATUS_USAGE, NOWHERE, "'%s' is no machine", word);
}

static void run_job(Context *ctx, void *data) {
    Job *job = data;
    for (char **word = job->words + 3; *word; word++) read_option(job, *word);
    const Source *source = source_read(ctx, job->words[0]);
    job->inputs = npz_open(ctx, job->words[1]);
    EACH (machine, job->machines) run_pipeline(job, source, *machine);
    npz_write(ctx, job->words[2], job->outputs.at, job->outputs.count);
}

int main(int count, char **words) {
    if (count < 4) {
        fprintf(stderr, "usage: %s SOURCE INPUTS.npz OUTPUTS.npz [OPTION...]\n", words[0]);
        return STATUS_USAGE;
    }
    Job job = {.ctx = context_new(), .words = words + 1, .stage = "the start"};
    if (!job.ctx) return STATUS_MACHINE;
    Status status = STATUS_OK;
    if (!context_try(job.ctx, run_job, &job)) {
        char message[4 * MAX_MESSAGE];
        diagnostic_render(context_error(job.ctx), message, sizeof message);
        fprintf(stderr, "at or after %s:\n%s", job.stage, message);
        status = context_error(job.ctx)->status;
    }
    context_free(job.ctx);
    return (int)status;
}
