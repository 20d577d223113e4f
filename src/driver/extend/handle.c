/* Lending a module to a callback, and the calls that concern all of it. */
#include "driver/extend/handle.h"

#include <string.h>

#include "base/text.h"
#include "ir/ir_text.h"

void plan_handle_lend(Module *module, const char *pass, PlaitPassFunction *run, void *data) {
    PlaitPlan plan = {.ctx = module->ctx, .module = module, .pass = pass};
    run(&plan, data);
    if (plan.failed) fail_with(module->ctx, &plan.error);
}

bool plan_attempt(PlaitPlan *plan, void (*body)(Context *, void *), void *argument) {
    if (!plan || plan->failed) return false;
    if (!context_try(plan->ctx, body, argument) && !plan->failed) {
        plan->error = *context_error(plan->ctx);
        plan->failed = true;
    }
    return !plan->failed;
}

typedef struct {
    PlaitPlan *plan;
    const char *name, *text;
    int number;
    const PlaitStmt *where;
    const PlaitFunction *function;
} Job;

static void require_text(const Job *job, const char *text) {
    if (!text) fail(job->plan->ctx, STATUS_USAGE, NOWHERE, "pass '%s' gave NULL for a text", job->plan->pass);
}

static void get_function(Context *ctx, void *data) {
    (void)ctx;
    Job *job = data;
    const Module *module = job->plan->module;
    if (job->number >= 0 && job->number < module->functions.count)
        job->function = show_function(job->plan, module->functions.at[job->number]);
}

const PlaitFunction *plait_plan_function(PlaitPlan *plan, int number) {
    Job job = {plan, .number = number};
    return plan_attempt(plan, get_function, &job) ? job.function : NULL;
}

static void get_text(Context *ctx, void *data) {
    (void)ctx;
    Job *job = data;
    job->text = module_text(job->plan->module);
}

const char *plait_plan_text(PlaitPlan *plan) {
    Job job = {.plan = plan};
    return plan_attempt(plan, get_text, &job) ? job.text : NULL;
}

static bool same_argument(const Tensor *a, const Tensor *b) {
    return a->name == b->name && a->type == b->type && a->role == b->role && a->inout == b->inout &&
           a->saved == b->saved && a->replicated == b->replicated && tensor_same_shape(a, b);
}

static bool same_signature(const Function *a, const Function *b) {
    if (a->name != b->name || a->level != b->level || a->arguments.count != b->arguments.count) return false;
    for (int at = 0; at < a->arguments.count; at++)
        if (!same_argument(a->arguments.at[at], b->arguments.at[at])) return false;
    return true;
}

static bool same_outline(const Module *a, const Module *b) {
    if (a->ranks != b->ranks || a->machine != b->machine || a->sizes.count != b->sizes.count ||
        a->functions.count != b->functions.count)
        return false;
    for (int at = 0; at < a->sizes.count; at++)
        if (a->sizes.at[at] != b->sizes.at[at]) return false;
    for (int at = 0; at < a->functions.count; at++)
        if (!same_signature(a->functions.at[at], b->functions.at[at])) return false;
    return true;
}

static void replace_plan(Context *ctx, void *data) {
    const Job *job = data;
    const PlaitPlan *plan = job->plan;
    require_text(job, job->text);
    if (plan->rewriting)
        fail(ctx, STATUS_USAGE, NOWHERE, "pass '%s' replaces the plan in a rule", plan->pass);
    Source *source = NEW(ctx, Source);
    *source = (Source){format(ctx, "<the text of pass '%s'>", plan->pass), format(ctx, "%s", job->text),
                       .length = strlen(job->text)};
    const Module *read = module_parse(ctx, source);
    if (!same_outline(plan->module, read))
        fail(ctx, STATUS_USAGE, NOWHERE,
             "pass '%s' changes the machine, ranks, sizes, functions or arguments", plan->pass);
    EACH (fn, read->functions) (*fn)->module = plan->module;
    plan->module->functions = read->functions;
    plan->module->algorithms = read->algorithms;
}

void plait_plan_replace(PlaitPlan *plan, const char *text) {
    plan_attempt(plan, replace_plan, &(Job){plan, .text = text});
}

static void add_file(Context *ctx, void *data) {
    const Job *job = data;
    Module *module = job->plan->module;
    require_text(job, job->name);
    require_text(job, job->text);
    if (!job->name[strspn(job->name, ".")] || strchr(job->name, '/'))
        fail(ctx, STATUS_USAGE, NOWHERE, "'%s' is not the name of a file without a folder", job->name);
    EACH (file, module->files)
        if (!strcmp(file->name, job->name))
            fail(ctx, STATUS_USAGE, NOWHERE, "there is a file '%s' already", job->name);
    const CodeFile file = {FILE_OTHER, format(ctx, "%s", job->name), format(ctx, "%s", job->text)};
    PUSH(ctx, module->files, file);
}

void plait_plan_add_file(PlaitPlan *plan, const char *name, const char *text) {
    plan_attempt(plan, add_file, &(Job){plan, name, .text = text});
}

static void add_remark(Context *ctx, void *data) {
    (void)ctx;
    const Job *job = data;
    require_text(job, job->text);
    remark(job->plan->module->functions.at[0], TOPIC_SCHEDULE, NULL, NULL, "%s: %s", job->plan->pass,
           job->text);
}

void plait_plan_remark(PlaitPlan *plan, const char *text) {
    plan_attempt(plan, add_remark, &(Job){plan, .text = text});
}

static void refuse(Context *ctx, void *data) {
    const Job *job = data;
    require_text(job, job->text);
    fail(ctx, STATUS_INPUT, job->where ? shown_pos(job->where) : NOWHERE, "%s", job->text);
}

void plait_plan_fail(PlaitPlan *plan, const PlaitStmt *where, const char *message) {
    plan_attempt(plan, refuse, &(Job){plan, .text = message, .where = where});
}
