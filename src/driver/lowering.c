/* From a chunk program to a proved schedule, and the stages that every schedule goes through. */
#include "driver/lowering.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "collective/lower.h"
#include "driver/catalog.h"
#include "driver/chunks.h"
#include "driver/settings.h"
#include "driver/verdict.h"

void end_timed_step(Compilation *compile, const char *name, const char *kind) {
    const double now = clock_seconds();
    PUSH(compile->made->ctx, compile->steps, (PlaitStep){name, kind, now - compile->step_start});
    compile->step_start = now;
}

/* ---- Options that do not apply ---- */

void refuse_option(Context *ctx, Pos pos, bool given, const char *option, const char *subject) {
    if (given) fail(ctx, STATUS_USAGE, pos, "%s cannot apply to %s", option, subject);
}

void refuse_tensor_options(Context *ctx, const PlaitOptions *options) {
    settings_from(ctx, options, lower_defaults());
    const char *subject = "a collective";
    if (options->target && !catalog_target(ctx, options->target)->takes_collectives)
        fail(ctx, STATUS_USAGE, NOWHERE,
             "target '%s' does not take collectives; theirs are 'msccl' and 'mpi'", options->target);
    refuse_option(ctx, NOWHERE, options->gradients, "gradients", subject);
    refuse_option(ctx, NOWHERE, options->machine, "a machine", subject);
    refuse_option(ctx, NOWHERE, options->inputs, "input arrays", subject);
    refuse_option(ctx, NOWHERE, options->dumps.count, "a dump after a pass", subject);
    refuse_option(ctx, NOWHERE, options->instrument, "the timing of kernels", subject);
}

void require_same_ranks(Context *ctx, Pos pos, const Collective *collective, const CollectiveOptions *given) {
    if (setting_or(given->ranks, collective->ranks) != collective->ranks)
        fail(ctx, STATUS_USAGE, pos, "this collective has %d ranks, not %" PRId64, collective->ranks,
             given->ranks.value);
}

/* ---- Proving ---- */

/* For a schedule that was not traced on this topology. Its form must have been checked. */
static void require_links(Context *ctx, const Schedule *schedule, const Topology *topology) {
    if (topology_ranks(topology) < schedule->collective.ranks)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "the collective has %d ranks, but the topology '%s' has only %d", schedule->collective.ranks,
             topology_name(topology), topology_ranks(topology));
    for (const Threadblock *block = schedule->blocks; block < schedule->blocks + schedule->block_count;
         block++) {
        if (block->send_peer < 0 || topology_connects(topology, block->rank, block->send_peer)) continue;
        for (int at = block->first_step; at < block->first_step + block->step_count; at++)
            if (step_traits[schedule->steps[at].kind].sends)
                fail(ctx, STATUS_INPUT, site_pos(&schedule->sites, schedule->steps[at].send_site),
                     "no link from rank %d to rank %d in the topology '%s'", block->rank, block->send_peer,
                     topology_name(topology));
    }
}

Verdict prove_at(Context *ctx, const Schedule *schedule, int64_t bytes) {
    return prove(ctx, schedule, (ProofTerms){protocol_traits[schedule->protocol].slots, bytes});
}

void require_promise_kept(Context *ctx, const Schedule *schedule, Verdict verdict, int64_t bytes) {
    const int64_t most = schedule->bytes.most;
    if (verdict.kind == VERDICT_DEADLOCK && most && bytes > most) verdict = prove_at(ctx, schedule, most);
    if (verdict.kind != VERDICT_OK)
        fail(ctx, STATUS_BUG, verdict.pos, "the program is right, but its schedule is not: %s: %s",
             verdict_word(verdict.kind), verdict.summary);
    if (deadlocks_in_range(schedule, &verdict))
        fail(ctx, STATUS_BUG, schedule->pos, "the program is right, but its schedule deadlocks above %s",
             limit_text(ctx, verdict.deadlocks_above));
}

void conclude_schedule(Context *ctx, Compilation *compile, const Topology *traced_on) {
    PlaitSchedule *made = compile->made;
    const Topology *topology = settings_topology(compile->options);
    if (topology && topology != traced_on && made->verdict.kind != VERDICT_MALFORMED)
        require_links(ctx, made->schedule, topology);
    verdict_warn(ctx, made->schedule, &made->verdict);
    schedule_describe(made);
    progress_end(&compile->progress);
    if (compile->options->time_passes)
        listener_send_times(made->listener, ctx, compile->steps.at, compile->steps.count);
}

/* ---- From a chunk program ---- */

/* The schedule outlives the program, so it has a copy of each source that it points into. */
static void keep_source(Compilation *compile, Pos *pos) {
    Context *ctx = compile->made->ctx;
    if (!pos->source) return;
    if (!table_get(&compile->copies, pos->source))
        table_put(ctx, &compile->copies, pos->source, source_copy(ctx, pos->source));
    pos->source = table_get(&compile->copies, pos->source);
}

static const PlaitLowering *lowering_shown(Context *ctx, const ChunkProgram *program, int instances,
                                           LowerReport report) {
    PlaitLowering *shown = NEW(ctx, PlaitLowering);
    *shown = (PlaitLowering){.transfers = program->transfers.count,
                             .instances = instances,
                             .split_transfers = report.split_transfers,
                             .folded_copies = report.folded_copies,
                             .fused = report.fused,
                             .unfused = report.unfused,
                             .waits = report.waits,
                             .waits_dropped = report.waits_dropped,
                             .scratch_before = report.scratch_before,
                             .scratch_after = report.scratch_after};
    return shown;
}

/* A wrong program keeps the verdict on itself, which speaks of the author's chunks and not of steps. */
void lower_and_prove(Context *ctx, void *data) {
    Compilation *compile = data;
    PlaitSchedule *made = compile->made;
    const ChunkProgram *program = compile->program;
    const LowerSettings settings = settings_from(ctx, compile->options, program->settings);
    made->runtime = settings.runtime;
    made->verdict = judge_chunks(ctx, program);
    keep_source(compile, &made->verdict.pos);
    keep_source(compile, &made->verdict.overwrite_pos);
    EACH (line, made->verdict.story) keep_source(compile, &line->pos);
    end_timed_step(compile, "judge", "analysis");

    const Lowered lowered = lower_chunks(ctx, program, settings);
    keep_source(compile, &lowered.schedule->pos);
    EACH (site, lowered.schedule->sites) keep_source(compile, site);
    made->schedule = lowered.schedule;
    made->lowering = lowering_shown(ctx, program, settings.instances, lowered.report);
    end_timed_step(compile, "lower", "pass");

    if (made->verdict.kind == VERDICT_OK) {
        made->verdict = prove_at(ctx, made->schedule, made->proof_bytes);
        require_promise_kept(ctx, made->schedule, made->verdict, made->proof_bytes);
        end_timed_step(compile, "prove", "analysis");
    }
    conclude_schedule(ctx, compile, program->topology);
}

static void lower_given_program(Context *ctx, void *data) {
    const Compilation *compile = data;
    const ChunkProgram *program = compile->program;
    const CollectiveOptions *given = &compile->options->collective;
    refuse_tensor_options(ctx, compile->options);
    require_same_ranks(ctx, program->pos, &program->collective, given);
    if (collective_is_rooted(program->collective.kind) &&
        setting_or(given->root, program->collective.root) != program->collective.root)
        fail(ctx, STATUS_USAGE, program->pos, "the program was written for root %d, not %" PRId64,
             program->collective.root, given->root.value);
    lower_and_prove(ctx, data);
}

/* ---- The API ---- */

const PlaitError *run_stage(Compilation *compile, Context *ctx, void (*stage)(Context *, void *)) {
    progress_watch(&compile->progress, ctx);
    const PlaitError *error = attempt(ctx, stage, compile);
    progress_watch(NULL, ctx);
    progress_end(&compile->progress);
    listener_send_notes(compile->made->listener, ctx);
    return error;
}

const PlaitError *compile_start(Compilation *compile, const PlaitOptions *options, Listener listener) {
    PlaitSchedule *made = calloc(1, sizeof *made);
    *compile = (Compilation){options, .made = made, .progress = progress_start(listener),
                             .step_start = clock_seconds()};
    if (!made || !(made->ctx = context_new())) return error_without_memory();
    made->listener = listener;
    made->proof_bytes = setting_or(options->collective.proof_bytes, 0);
    return NULL;
}

const PlaitError *compile_finish(Compilation *compile, const PlaitError *error, PlaitSchedule **schedule) {
    if (error)
        plait_schedule_free(compile->made);
    else
        *schedule = compile->made;
    return error;
}

const PlaitError *plait_lower(PlaitChunks *chunks, const PlaitOptions *options, PlaitSchedule **schedule) {
    REQUIRE(schedule);
    *schedule = NULL;
    REQUIRE(chunks);
    options = options_or_defaults(options);
    progress_end(&chunks->progress);
    const Listener listener = options->listener.function ? options->listener : chunks->progress.listener;
    Compilation compile;
    const PlaitError *error = compile_start(&compile, options, listener);
    compile.program = chunks->program;
    if (!error) error = run_stage(&compile, compile.made->ctx, lower_given_program);
    return compile_finish(&compile, error, schedule);
}
