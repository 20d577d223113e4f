/* Writes the instructions out as a schedule, once for each instance. */
#include <stdlib.h>

#include "base/text.h"
#include "collective/lower/lowering.h"
#include "ir/reduce_runs.h"

/* One instance of a block. They are numbered within their rank in the order of these fields. */
typedef struct {
    int rank;
    bool last; /* nothing waits for it, on a rank with more blocks than a wait can name */
    int send_peer, recv_peer, channel;
    int block, instance;
} Copy;

typedef struct {
    const Lowering *lowering;
    Schedule *schedule;
    int channels;  /* of one instance */
    int *first;    /* instruction of each block */
    int *position; /* of each instruction in its block, nops included */
    int *id;       /* of each instance of each block */
} Emitter;

static int compare_copies(const void *left, const void *right) {
    const Copy *one = left, *other = right;
    const int differences[] = {one->rank - other->rank,           one->last - other->last,
                               one->send_peer - other->send_peer, one->recv_peer - other->recv_peer,
                               one->channel - other->channel,     one->block - other->block};
    for (int at = 0; at < COUNT_OF(differences); at++)
        if (differences[at]) return differences[at];
    return 0;
}

/* Gives whether each block is awaited. */
static bool *place_steps(Context *temporary, const Emitter *emitter, int64_t *step_count) {
    const Lowering *lowering = emitter->lowering;
    bool *awaited = NEW_ARRAY(temporary, bool, lowering->blocks.count);
    int *length = new_ints(temporary, lowering->blocks.count, 0);
    for (int at = 0; at < lowering->first_instruction[lowering->program->collective.ranks]; at++) {
        const Instruction *instruction = &lowering->instructions[at];
        if (!length[instruction->block]) emitter->first[instruction->block] = at;
        length[instruction->block] += steps_of(instruction);
        emitter->position[at] = length[instruction->block] - 1;
        awaited[instruction->block] |= instruction->awaited;
        *step_count += (int64_t)steps_of(instruction) * lowering->settings.instances;
    }
    return awaited;
}

static Copy *number_blocks(Context *temporary, const Emitter *emitter, const bool *awaited) {
    const Lowering *lowering = emitter->lowering;
    const Schedule *schedule = emitter->schedule;
    const int instances = lowering->settings.instances;
    Copy *copies = NEW_ARRAY(temporary, Copy, schedule->block_count);
    EACH (block, lowering->blocks) schedule->ranks[block->rank].block_count += instances;
    for (int rank = 1; rank < schedule->collective.ranks; rank++)
        schedule->ranks[rank].first_block =
            schedule->ranks[rank - 1].first_block + schedule->ranks[rank - 1].block_count;
    for (int at = 0; at < schedule->block_count; at++) {
        const int block = at / instances, instance = at % instances;
        const Lane *lane = &lowering->blocks.at[block];
        copies[at] = (Copy){
            .rank = lane->rank,
            .last = !awaited[block] &&
                    schedule->ranks[lane->rank].block_count - 1 > lowering->settings.runtime->wait_block,
            .send_peer = lane->out == NONE ? -1 : lowering->connections.at[lane->out].receiver,
            .recv_peer = lane->in == NONE ? -1 : lowering->connections.at[lane->in].sender,
            .channel = instance * emitter->channels + lane->channel,
            .block = block,
            .instance = instance,
        };
    }
    qsort(copies, (size_t)schedule->block_count, sizeof *copies, compare_copies);
    for (int at = 0; at < schedule->block_count; at++)
        emitter->id[copies[at].block * instances + copies[at].instance] =
            at - schedule->ranks[copies[at].rank].first_block;
    return copies;
}

static int final_index(const Lowering *lowering, const Copy *copy, Address address) {
    if (address.area == AREA_SCRATCH)
        return copy->instance * lowering->scratch_chunks[copy->rank] +
               lowering->scratch_offset[address.index];
    const int run = lowering->report.interleave;
    return (address.index / run * lowering->settings.instances + copy->instance) * run + address.index % run;
}

/* An address that the step does not use repeats the other, since loaders check some that are not used. */
static Step step_for(const Lowering *lowering, const Copy *copy, const Instruction *instruction) {
    const Move *move = &lowering->moves[instruction->tail != NONE ? instruction->tail : instruction->send];
    const StepTraits *traits = &step_traits[instruction->kind];
    const Address src = traits->receives ? move->operand : move->src,
                  dst = traits->writes_dst ? move->dst : src;
    const Move *sent = instruction->send != NONE ? &lowering->moves[instruction->send] : move;
    return (Step){
        .kind = (uint8_t)instruction->kind,
        .src_area = (uint8_t)src.area,
        .dst_area = (uint8_t)dst.area,
        .publishes = instruction->awaited,
        .src = final_index(lowering, copy, src),
        .dst = final_index(lowering, copy, dst),
        .count = move->count,
        .wait_block = -1,
        .wait_step = -1,
        .site = move->transfer->site,
        .send_site = sent->transfer->site,
    };
}

static void emit_instruction(const Emitter *emitter, const Copy *copy, const Instruction *instruction) {
    const Lowering *lowering = emitter->lowering;
    Schedule *schedule = emitter->schedule;
    const Step step = step_for(lowering, copy, instruction);
    const Step nop = {.kind = STEP_NOP, .src = -1, .dst = -1, .site = step.site, .send_site = step.site};
    if (!instruction->wait_count) schedule->steps[schedule->step_count++] = step;
    for (int wait = instruction->wait_count - 1; wait >= 0; wait--) {
        const int target = lowering->waits.at[instruction->first_wait + wait];
        Step *waiting = &schedule->steps[schedule->step_count++];
        *waiting = wait ? nop : step;
        waiting->wait_block =
            emitter->id[lowering->instructions[target].block * lowering->settings.instances + copy->instance];
        waiting->wait_step = emitter->position[target];
    }
}

/* Runtimes merge reduces into one place, unless the earlier publishes. That would be wrong for unequal
 * counts, for a source that is the target, and for a long run. */
static void end_unsafe_merges(Step *steps, int count) {
    int run = 1;
    for (Step *step = steps + 1; step < steps + count; step++) {
        Step *before = step - 1;
        const bool merges = reduces_merge(before, step);
        const bool reads_target = step->src_area == step->dst_area && step->src == step->dst;
        if (merges && (before->count != step->count || reads_target || run == MAX_MERGED_REDUCES))
            before->publishes = true;
        run = merges && !before->publishes ? run + 1 : 1;
    }
}

static Threadblock emit_block(const Emitter *emitter, const Copy *copy) {
    const Instruction *instructions = emitter->lowering->instructions;
    Schedule *schedule = emitter->schedule;
    const int first = schedule->step_count;
    for (int at = emitter->first[copy->block]; at != NONE; at = instructions[at].next)
        emit_instruction(emitter, copy, &instructions[at]);
    end_unsafe_merges(&schedule->steps[first], schedule->step_count - first);
    return (Threadblock){copy->rank,
                         copy->send_peer,
                         copy->recv_peer,
                         copy->channel,
                         first,
                         schedule->step_count - first,
                         schedule->steps[first].site};
}

static Schedule *empty_schedule(Context *ctx, const Lowering *lowering, int channels) {
    const ChunkProgram *program = lowering->program;
    const int instances = lowering->settings.instances;
    Schedule *schedule = NEW(ctx, Schedule);
    *schedule = (Schedule){
        .name = intern(ctx, program->name),
        .pos = program->pos,
        .collective = collective_of_instances(ctx, program, instances),
        .protocol = lowering->settings.protocol,
        .channels = channels * instances,
        .bytes = lowering->settings.bytes,
        .ranks = NEW_ARRAY(ctx, RankSchedule, program->collective.ranks),
        .blocks = NEW_ARRAY(ctx, Threadblock, lowering->blocks.count * instances),
        .block_count = lowering->blocks.count * instances,
    };
    EACH (pos, program->sites) site_add(ctx, &schedule->sites, *pos);
    for (int rank = 0; rank < program->collective.ranks; rank++)
        schedule->ranks[rank].scratch_chunks = lowering->scratch_chunks[rank] * instances;
    return schedule;
}

Schedule *emit_schedule(Context *ctx, const Lowering *lowering) {
    Context *temporary = context_child(lowering->ctx);
    int channels = 1;
    EACH (block, lowering->blocks)
        if (block->channel >= channels) channels = block->channel + 1;
    Schedule *schedule = empty_schedule(ctx, lowering, channels);
    const Emitter emitter = {
        .lowering = lowering,
        .schedule = schedule,
        .channels = channels,
        .first = NEW_ARRAY(temporary, int, lowering->blocks.count),
        .position = NEW_ARRAY(temporary, int, lowering->first_instruction[schedule->collective.ranks]),
        .id = NEW_ARRAY(temporary, int, schedule->block_count),
    };
    int64_t step_count = 0;
    const Copy *copies = number_blocks(temporary, &emitter, place_steps(temporary, &emitter, &step_count));
    if (step_count > 4 * (int64_t)MAX_TRANSFERS)
        fail(ctx, STATUS_INPUT, schedule->pos, "with its waits, the schedule passes the limit of %d steps",
             4 * MAX_TRANSFERS);
    schedule->steps = NEW_ARRAY(ctx, Step, step_count);
    for (int at = 0; at < schedule->block_count; at++)
        schedule->blocks[at] = emit_block(&emitter, &copies[at]);
    context_free(temporary);
    return schedule;
}
