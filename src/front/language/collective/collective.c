/* A collective as an entry: choosing it, settling its ranks and root, and running it as far as is asked.
 *
 * The order is: the parameters, the ranks and the root, the requirements, the other settings, the body. What
 * the head does not fix of the ranks and the root is known from the start, so that defaults can use it. */
#include <inttypes.h>
#include <string.h>

#include "front/language/collective/head.h"

typedef enum { UNTIL_RANKS, UNTIL_REQUIREMENTS, UNTIL_END } Extent;

typedef struct {
    const Routine *routine;
    Defines defines;
    int64_t ranks, root;
    Extent extent;
    Head head;
    Tracer tracer;
    const char *refusal; /* why the ranks, the root or the parameters will not do */
    Pos refusal_pos;
} Job;

const char *language_collective_at(const Program *program, int number) {
    return number >= 0 && number < program->collectives.count ? program->collectives.at[number]->name : NULL;
}

bool language_is_collective(const Program *program, const char *entry) {
    if (!entry) return program->collectives.count && !program->definitions.count;
    EACH (collective, program->collectives)
        if (!strcmp((*collective)->name, entry)) return true;
    return false;
}

static const Routine *find_collective(Context *ctx, const Program *program, const char *entry) {
    const char *name = choose_entry(ctx, program, entry);
    const Routine *collective = table_get(&program->routine_named, name);
    if (!collective)
        fail(ctx, STATUS_USAGE, (Pos){.source = program->source}, "'%s' is a function, not a collective",
             name);
    return collective;
}

Pos language_collective_pos(Context *ctx, const Program *program, const char *entry) {
    return find_collective(ctx, program, entry)->pos;
}

bool language_collective_takes(Context *ctx, const Program *program, const char *entry, const char *name) {
    const Routine *collective = find_collective(ctx, program, entry);
    EACH (parameter, collective->parameters)
        if (!strcmp(parameter->name, name)) return true;
    return false;
}

static void resolve_collective(Context *ctx, const Routine *routine, Head *head) {
    Resolver resolver = {.ctx = ctx};
    head->kind = head_kind(ctx, routine);
    head->procedure.routine = routine;
    resolve_locals(&resolver, &head->procedure);
    resolve_settings(&resolver, head);
    Statements body = routine->body;
    for (; body.count && body.at->kind == STATEMENT_REQUIRE; body.at++, body.count--)
        PUSH(ctx, head->requirements, resolve_claim(&resolver, body.at));
    head->procedure.body = resolve_block(&resolver, body);
    resolve_callees(&resolver);
    head->code_count = resolver.code_count;
}

/* ---- Ranks, root and requirements. Each step is false once it has refused. ---- */

static bool refuse(Job *job, Pos pos, const char *reason) {
    job->refusal = reason;
    job->refusal_pos = pos;
    return false;
}

static bool set_ranks(Job *job, Pos pos, int64_t ranks) {
    job->tracer.globals[GLOBAL_RANKS] = integer_datum(ranks);
    return (ranks >= 1 && ranks <= MAX_RANKS) ||
           refuse(job, pos,
                  format(job->tracer.ctx, "the number of ranks must be from 1 to %d, not %" PRId64, MAX_RANKS,
                         ranks));
}

static bool take_given_ranks(Job *job) {
    const Routine *routine = job->routine;
    if (job->ranks == NOT_GIVEN && !job->tracer.topology)
        fail(job->tracer.ctx, STATUS_USAGE, routine->pos, "'%s' needs a number of ranks: give one with -n",
             routine->name);
    return set_ranks(job, routine->pos,
                     job->ranks == NOT_GIVEN ? topology_ranks(job->tracer.topology) : job->ranks);
}

static bool take_fixed_ranks(Job *job, const Code *fixed) {
    const int64_t ranks = integer_of(&job->tracer, fixed);
    if (job->ranks == NOT_GIVEN || job->ranks == ranks) return set_ranks(job, fixed->pos, ranks);
    return refuse(job, fixed->pos,
                  format(job->tracer.ctx, "'%s' is written for %" PRId64 " ranks, not %" PRId64,
                         job->routine->name, ranks, job->ranks));
}

static bool settle_root(Job *job) {
    Tracer *tracer = &job->tracer;
    const Code *fixed = job->head.settings[SETTING_ROOT];
    const int64_t ranks = tracer->globals[GLOBAL_RANKS].number;
    const int64_t root = integer_or(tracer, fixed, tracer->globals[GLOBAL_ROOT].number);
    const Pos pos = fixed ? fixed->pos : job->routine->pos;
    tracer->globals[GLOBAL_ROOT] = integer_datum(root);
    if (job->root != NOT_GIVEN && job->root != root)
        return refuse(job, pos,
                      format(tracer->ctx, "'%s' is written for root %" PRId64 ", not %" PRId64,
                             job->routine->name, root, job->root));
    return (root >= 0 && root < ranks) ||
           refuse(
               job, pos,
               format(tracer->ctx, "the root must be from 0 to %" PRId64 ", not %" PRId64, ranks - 1, root));
}

static bool meets_requirements(Job *job) {
    Tracer *tracer = &job->tracer;
    EACH (requirement, job->head.requirements) {
        const char *message = broken_claim(tracer, *requirement, "this requirement is not met");
        if (message)
            return refuse(job, (*requirement)->pos,
                          format(tracer->ctx, "'%s' cannot run on %" PRId64 " ranks: %s", job->routine->name,
                                 tracer->globals[GLOBAL_RANKS].number, message));
    }
    return true;
}

/* ---- Running ---- */

static void run_job(Context *ctx, void *argument) {
    Job *job = argument;
    Tracer *tracer = &job->tracer;
    const Head *head = &job->head;
    resolve_collective(tracer->ctx, job->routine, &job->head);
    tracer->slots = NEW_ARRAY(tracer->ctx, Datum, head->procedure.slot_count);
    tracer->running_depth = head->procedure.depth;

    const Code *fixed_ranks = head->settings[SETTING_RANKS];
    if (!fixed_ranks && (job->extent == UNTIL_RANKS || !take_given_ranks(job))) return;
    if (!head->settings[SETTING_ROOT])
        tracer->globals[GLOBAL_ROOT] = integer_datum(job->root == NOT_GIVEN ? 0 : job->root);
    bind_parameters(tracer, &head->procedure, job->defines);
    if ((fixed_ranks && !take_fixed_ranks(job, fixed_ranks)) || job->extent == UNTIL_RANKS) return;
    if (!settle_root(job) || !meets_requirements(job) || job->extent == UNTIL_REQUIREMENTS) return;
    tracer->sites = NEW_ARRAY(tracer->ctx, Site, head->code_count);
    tracer->program = program_of_settings(ctx, tracer, head);
    trace_body(tracer, head->procedure.body);
}

/* An error inside a procedure also names the line of the collective that led there. */
static _Noreturn void fail_with_caller(Context *ctx, const Code *call) {
    const Diagnostic error = *context_error(ctx);
    if (!call || error.status != STATUS_INPUT) fail_with(ctx, &error);
    fail(ctx, error.status, error.pos, "%s (in the call of '%s' at %s:%d)", error.message, call->name,
         call->pos.source->path, call->pos.line);
}

static void run(Context *ctx, Job *job) {
    job->tracer.ctx = context_child(ctx);
    job->tracer.steps_left = FREE_STEPS;
    if (!context_try(ctx, run_job, job)) fail_with_caller(ctx, job->tracer.outermost_call);
    if (job->refusal) job->refusal = format(ctx, "%s", job->refusal);
    context_free(job->tracer.ctx);
    if (job->refusal && job->extent != UNTIL_REQUIREMENTS)
        fail(ctx, STATUS_INPUT, job->refusal_pos, "%s", job->refusal);
}

ChunkProgram *language_collective(Context *ctx, const Program *program, const char *entry, Defines defines,
                                  int64_t ranks, int64_t root, const Topology *topology) {
    Job job = {find_collective(ctx, program, entry), defines, ranks, root, UNTIL_END,
               .tracer.topology = topology};
    run(ctx, &job);
    return job.tracer.program;
}

CollectiveKind language_collective_kind(Context *ctx, const Program *program, const char *entry) {
    return head_kind(ctx, find_collective(ctx, program, entry));
}

int64_t language_collective_ranks(Context *ctx, const Program *program, const char *entry, Defines defines) {
    Job job = {find_collective(ctx, program, entry), defines, NOT_GIVEN, NOT_GIVEN, .extent = UNTIL_RANKS};
    run(ctx, &job);
    return job.head.settings[SETTING_RANKS] ? job.tracer.globals[GLOBAL_RANKS].number : NOT_GIVEN;
}

const char *language_collective_refusal(Context *ctx, const Program *program, const char *entry,
                                        Defines defines, int64_t ranks, int64_t root) {
    Job job = {find_collective(ctx, program, entry), defines, ranks, root, .extent = UNTIL_REQUIREMENTS};
    run(ctx, &job);
    return job.refusal;
}
