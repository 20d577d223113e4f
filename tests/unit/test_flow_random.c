/* Random control flow against the interpreter: after each pass of plan/flow/, and as generated code. A run
 * must fail just if the literal plan's does. PLAIT_SEEDS=START:END gives each test that range of seeds. */
#include <plait/plait.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/pipeline.h"
#include "ir/interpret.h"
#include "ir/plan.h"
#include "plan/passes.h"
#include "random_flow.h"

enum { CASES = 10, MAX_SIZE = 6, ARGUMENTS = 6 };

typedef struct {
    int64_t sizes[2];
    int32_t p, at[MAX_SIZE];
    uint32_t x[MAX_SIZE], w[MAX_SIZE * MAX_SIZE], y[MAX_SIZE], total;
    bool failed;
} Case;

typedef struct {
    Context *ctx;
    const char *text;
    const Module *module; /* that the passes work on */
    Case given[CASES], wanted[CASES];
    int seed, failures;
} Trial;

static Case random_case(uint64_t *seed) {
    Case made = {0};
    for (int at = 0; at < 2; at++) made.sizes[at] = ir_random(seed, 12) ? 1 + ir_random(seed, MAX_SIZE) : 0;
    made.p = ir_random(seed, 6) - 2;
    for (int at = 0; at < MAX_SIZE * MAX_SIZE; at++) {
        made.at[at % MAX_SIZE] = ir_random(seed, 12) ? ir_random(seed, 3) : ir_random(seed, 9) - 2;
        made.x[at % MAX_SIZE] = (uint32_t)ir_random(seed, 1000);
        made.y[at % MAX_SIZE] = (uint32_t)ir_random(seed, 1000);
        made.w[at] = (uint32_t)ir_random(seed, 1000);
    }
    return made;
}

typedef struct {
    const Function *fn;
    Case *values;
} Run;

static void run_interpreter(Context *ctx, void *data) {
    Case *values = ((Run *)data)->values;
    void *arguments[ARGUMENTS] = {&values->p, values->at, values->x, values->w, values->y, &values->total};
    interpret(ctx, ((Run *)data)->fn, arguments, values->sizes, 1);
}

/* Once the plan is guarded, only its own checks may fail it: those do not say what the interpreter says. */
static Case interpreted(const Module *module, Case values) {
    Context *ctx = context_new();
    values.failed = !context_try(ctx, run_interpreter, &(Run){module->functions.at[0], &values});
    const bool strayed = values.failed && strstr(context_error(ctx)->message, "is out of range: axis");
    context_free(ctx);
    if (strayed && !module->unguarded) fail_bug(module->ctx, "a subscript strays after %s", module->stage);
    return values;
}

static void expect_same(const Trial *trial, int number, Case got, const char *stage) {
    const Case *wanted = &trial->wanted[number];
    const bool same = got.total == wanted->total && !memcmp(got.y, wanted->y, sizeof got.y);
    if (got.failed == wanted->failed && (got.failed || same)) return;
    fail_bug(trial->ctx, "N = %d, M = %d, p = %d, after %s: %s", (int)got.sizes[0], (int)got.sizes[1], got.p,
             stage,
             got.failed       ? "it fails"
             : wanted->failed ? "it does not fail"
                              : "the results differ");
}

static void prepare(Trial *trial) {
    static const int risks[] = {0, 10, 30, 100};
    Context *ctx = trial->ctx;
    const int seed = trial->seed;
    uint64_t state = (uint64_t)seed;
    trial->text =
        random_flow(ctx, hash_mix(1, state), (FlowStyle){seed % 2, risks[seed / 2 % COUNT_OF(risks)]});
    const Module *module = ir_parse(ctx, trial->text);
    for (int at = 0; at < CASES; at++) {
        trial->given[at] = random_case(&state);
        trial->wanted[at] = interpreted(module, trial->given[at]);
        trial->failures += trial->wanted[at].failed;
    }
}

static void compare_after_pass(Module *module, const Pass *pass, void *data) {
    const Trial *trial = data;
    for (int at = 0; at < CASES; at++)
        expect_same(trial, at, interpreted(module, trial->given[at]), pass->name);
}

typedef struct {
    Context *ctx;
    Table passed;
    int count;
} JumpsBack;

static void count_jump_back(Stmt *stmt, void *data) {
    JumpsBack *jumps = data;
    if (stmt->kind == STMT_LABEL) table_add(jumps->ctx, &jumps->passed, stmt->label);
    jumps->count += stmt->kind == STMT_JUMP && table_get(&jumps->passed, stmt->label);
}

static void through_the_passes(Context *ctx, void *data) {
    Trial *trial = data;
    prepare(trial);
    const Pass *const passes[] = {&pass_raise_control_flow, &pass_forward_scalars, &pass_count_loops,
                                  &pass_guard_subscripts, &pass_keep_scalars};
    Module *module = ir_parse(ctx, trial->text);
    trial->module = module;
    PassManager manager = pipeline_manager((PassOptions){0});
    manager.verify = true, manager.after_pass = compare_after_pass, manager.data = trial;
    for (int at = 0; at < COUNT_OF(passes); at++) pass_run(&manager, module, passes[at]);
    JumpsBack jumps = {.ctx = ctx};
    block_visit(module->functions.at[0]->body, count_jump_back, &jumps);
    if (jumps.count && trial->seed % 2 == 0) fail_bug(ctx, "reducible flow keeps a jump backwards");
}

static void succeeds(const PlaitError *error, const Trial *trial) {
    if (error) fail_bug(trial->ctx, "%s", error->text);
}

static Case called(PlaitModule *module, Case values) {
    const int64_t *sizes = values.sizes;
    const PlaitTensor tensors[ARGUMENTS] = {
        {&values.p, NULL, 0, PLAIT_I32},     {values.at, sizes, 1, PLAIT_I32},
        {values.x, sizes, 1, PLAIT_U32},     {values.w, sizes, 2, PLAIT_U32},
        {values.y, sizes + 1, 1, PLAIT_U32}, {&values.total, NULL, 0, PLAIT_U32}};
    const PlaitError *error = plait_call(module, PLAIT_FORWARD, tensors, ARGUMENTS, 2);
    values.failed = error != NULL;
    plait_error_free(error);
    return values;
}

static const char *for_target(Context *ctx, const char *text, const char *target) {
    int number = 0;
    while (strcmp(plait_target_name(number), target) != 0) number++;
    return format(ctx, IR_PREAMBLE "machine %s\n%s", plait_target_machine(number),
                  text + strlen(IR_PREAMBLE));
}

static void as_generated_code(Context *ctx, void *data) {
    Trial *trial = data;
    prepare(trial);
    const char *target = trial->seed % 3 ? "c" : "cpu";
    trial->text = for_target(ctx, trial->text, target);
    PlaitOptions *options = NULL;
    PlaitSource *source = NULL;
    PlaitModule *module = NULL;
    succeeds(plait_options_new(&options), trial);
    plait_set_target(options, target);
    plait_set_verify(options, true);
    succeeds(plait_source_from_text("test.ir", trial->text, strlen(trial->text), &source), trial);
    succeeds(plait_compile(source, options, &module), trial);
    for (int at = 0; at < CASES; at++) expect_same(trial, at, called(module, trial->given[at]), target);
    plait_module_free(module);
    plait_source_free(source);
    plait_options_free(options);
}

/* Runs that fail and runs that do not must both be common, or the comparison would say little. */
static void for_seeds(int first, int end, void (*test)(Context *ctx, void *trial)) {
    char *chosen = getenv("PLAIT_SEEDS");
    if (chosen)
        first = (int)strtol(chosen, &chosen, 10), end = (int)strtol(chosen + (*chosen == ':'), NULL, 10);
    int failures = 0;
    for (int seed = first; seed < end; seed++) {
        Context *ctx = context_new();
        Trial trial = {ctx, .seed = seed};
        if (!context_try(ctx, test, &trial)) {
            fprintf(stderr, "%s\n%s\nseed %d: %s\n", trial.text,
                    trial.module ? module_text(trial.module) : "", seed, context_error(ctx)->message);
            _fail(__FILE__, __LINE__);
        }
        failures += trial.failures;
        context_free(ctx);
    }
    if (!chosen) assert_in_range(failures, (end - first) * CASES / 10, (end - first) * CASES * 2 / 3);
}

static void each_pass_keeps_results_and_failures(void **state) {
    (void)state;
    for_seeds(0, 1500, through_the_passes);
}

static void generated_code_keeps_results_and_failures(void **state) {
    (void)state;
    for_seeds(0, 32, as_generated_code);
}

int main(int count, char **words) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pass_keeps_results_and_failures),
        cmocka_unit_test(generated_code_keeps_results_and_failures),
    };
    if (count > 1) cmocka_set_test_filter(words[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
