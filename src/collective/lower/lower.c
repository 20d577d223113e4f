/* The stages of lowering in their order, and the attempts to fit a runtime's limits. */
#include <inttypes.h>

#include "collective/lower/lowering.h"

enum { MAX_FUSION_CHANNELS = 32, MAX_ATTEMPTS = 8 };

typedef struct {
    int steps, load;     /* of the longest block, with and without nops */
    int blocks, awaited; /* of the ranks with most blocks, and with most that others wait for */
} Demand;

static void require_sensible(Context *ctx, const ChunkProgram *program, LowerSettings settings) {
    if (settings.instances < 1 || settings.instances > MAX_INSTANCES)
        fail(ctx, STATUS_INPUT, program->pos, "the number of instances must be from 1 to %d, not %d",
             MAX_INSTANCES, settings.instances);
    if (settings.bytes.most && settings.bytes.least > settings.bytes.most)
        fail(ctx, STATUS_INPUT, program->pos,
             "the least size, %" PRId64 " bytes, is above the largest, %" PRId64, settings.bytes.least,
             settings.bytes.most);
    if (2 * program->moved * settings.instances > MAX_MOVED)
        fail(ctx, STATUS_INPUT, program->pos,
             "with its instances, the program passes the limit of %d chunks moved", MAX_MOVED / 2);
    if (program->scratch_cells * settings.instances > MAX_CELLS ||
        (int64_t)collective_cell_count(&program->collective) * settings.instances > MAX_CELLS)
        fail(ctx, STATUS_INPUT, program->pos,
             "with %d instances, the buffers of all ranks pass the limit of %d chunks", settings.instances,
             MAX_CELLS);
}

static Lowering attempt(const Lowering *start, Budget budget) {
    Lowering lowering = *start;
    lowering.ctx = context_child(start->ctx);
    join_flows(&lowering);
    if (lowering.settings.manual)
        assign_manually(&lowering);
    else
        assign_automatically(&lowering, budget);
    order_ops(&lowering);
    time_ops(&lowering);
    make_instructions(&lowering, budget);
    choose_waits_and_scratch(&lowering);
    return lowering;
}

static int most_of(int one, int other) {
    return one > other ? one : other;
}

static Demand demand_of(const Lowering *lowering) {
    const int ranks = lowering->program->collective.ranks, instances = lowering->settings.instances;
    int *steps = new_ints(lowering->ctx, lowering->blocks.count, 0);
    bool *is_awaited = NEW_ARRAY(lowering->ctx, bool, lowering->blocks.count);
    Demand demand = {.steps = 1};
    for (int rank = 0; rank < ranks; rank++) {
        int blocks = 0, awaited = 0;
        for (int at = lowering->first_instruction[rank]; at < lowering->first_instruction[rank + 1]; at++) {
            const Instruction *instruction = &lowering->instructions[at];
            const int block = instruction->block;
            blocks += !steps[block];
            awaited += instruction->awaited && !is_awaited[block];
            is_awaited[block] |= instruction->awaited;
            steps[block] += steps_of(instruction);
            if (steps[block] > demand.steps) demand.load = lowering->blocks.at[block].load;
            demand.steps = most_of(demand.steps, steps[block]);
        }
        demand.blocks = most_of(demand.blocks, blocks * instances);
        demand.awaited = most_of(demand.awaited, awaited * instances);
    }
    return demand;
}

static bool has_too_many_blocks(Demand demand, const Runtime *runtime) {
    return demand.blocks > runtime->blocks_per_rank || demand.awaited - 1 > runtime->wait_block;
}

/* Too many blocks call for more pairs or fewer channels, and too many steps for more blocks. False if there
 * is no way on. */
static bool tighten(Budget *budget, Demand demand, const LowerSettings *settings) {
    const Runtime *runtime = settings->runtime;
    if (demand.awaited - 1 > runtime->wait_block &&
        budget->blocks > (runtime->wait_block + 1) / settings->instances) {
        budget->blocks = (runtime->wait_block + 1) / settings->instances;
        return true;
    }
    if (has_too_many_blocks(demand, runtime)) {
        const bool had_more = budget->fusion_channels > 1;
        budget->fusion_channels = 1;
        return had_more;
    }
    if (demand.load > 2 * (int64_t)budget->block_load) return false; /* the budget is not what decides */
    const int load = demand.load < budget->block_load ? demand.load : budget->block_load;
    budget->block_load = (int)((int64_t)load * runtime->steps_per_block / demand.steps);
    return budget->block_load > 0;
}

/* Nops and fusions that are given up show only at the end, so a budget may turn out too generous. If none
 * fits, the result is the first, which is the fastest. */
static Lowering fit_to_runtime(const Lowering *start) {
    const Runtime *runtime = start->settings.runtime;
    const Budget first = {runtime->blocks_per_rank / start->settings.instances, runtime->steps_per_block,
                          MAX_FUSION_CHANNELS};
    Budget budget = first;
    for (int number = 0; number < MAX_ATTEMPTS; number++) {
        const Lowering lowering = attempt(start, budget);
        if (start->settings.manual) return lowering;
        const Demand demand = demand_of(&lowering);
        if (demand.steps <= runtime->steps_per_block && !has_too_many_blocks(demand, runtime))
            return lowering;
        const bool goes_on = tighten(&budget, demand, &start->settings);
        if (!goes_on && !number) return lowering;
        context_free(lowering.ctx);
        if (!goes_on) break;
    }
    return attempt(start, first);
}

Lowered lower_chunks(Context *ctx, const ChunkProgram *program, LowerSettings settings) {
    require_sensible(ctx, program, settings);
    Lowering start = {
        .ctx = context_child(ctx),
        .program = program,
        .settings = settings,
        .slots = protocol_traits[settings.protocol].slots,
    };
    start.report.interleave = choose_interleave(start.ctx, program, settings);
    make_moves(&start);
    find_dependencies(&start);
    const Lowering lowering = fit_to_runtime(&start);
    const Lowered lowered = {emit_schedule(ctx, &lowering), lowering.report};
    context_free(start.ctx);
    return lowered;
}
