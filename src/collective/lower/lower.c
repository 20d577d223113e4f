/* The stages of lowering in their order, and the attempts to fit a runtime's limits. */
#include <inttypes.h>

#include "collective/lower/lowering.h"

enum { MAX_INSTANCES = 1024, MAX_FUSION_CHANNELS = 32, MAX_ATTEMPTS = 8 };

typedef struct {
    int steps, load; /* of the longest block, with and without nops */
    int blocks;      /* of the rank with most */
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

static Demand demand_of(const Lowering *lowering) {
    const int ranks = lowering->program->collective.ranks;
    int *steps = new_ints(lowering->ctx, lowering->blocks.count, 0),
        *blocks = new_ints(lowering->ctx, ranks, 0);
    Demand demand = {.steps = 1};
    for (int at = 0; at < lowering->first_instruction[ranks]; at++) {
        const Instruction *instruction = &lowering->instructions[at];
        steps[instruction->block] += steps_of(instruction);
        if (steps[instruction->block] <= demand.steps) continue;
        demand.steps = steps[instruction->block];
        demand.load = lowering->blocks.at[instruction->block].load;
    }
    EACH (block, lowering->blocks) {
        blocks[block->rank] += lowering->settings.instances;
        if (blocks[block->rank] > demand.blocks) demand.blocks = blocks[block->rank];
    }
    return demand;
}

/* Too many blocks call for fewer channels, and too many steps for more blocks. False if there is no way on.
 */
static bool tighten(Budget *budget, Demand demand, const Runtime *runtime) {
    if (demand.blocks > runtime->blocks_per_rank && budget->fusion_channels > 1) {
        budget->fusion_channels = 1;
        return true;
    }
    if (demand.blocks > runtime->blocks_per_rank || demand.load > 2 * (int64_t)budget->block_load)
        return false;
    const int load = demand.load < budget->block_load ? demand.load : budget->block_load;
    budget->block_load = (int)((int64_t)load * runtime->steps_per_block / demand.steps);
    return budget->block_load > 0;
}

/* Nops and fusions that are given up show only at the end, so a budget may turn out too generous. If none
 * fits, the result is the first, which is the fastest. */
static Lowering fit_to_runtime(const Lowering *start) {
    const Runtime *runtime = start->settings.runtime;
    const Budget first = {runtime->steps_per_block, MAX_FUSION_CHANNELS};
    Budget budget = first;
    for (int number = 0; number < MAX_ATTEMPTS; number++) {
        const Lowering lowering = attempt(start, budget);
        if (start->settings.manual) return lowering;
        const Demand demand = demand_of(&lowering);
        if (demand.steps <= runtime->steps_per_block && demand.blocks <= runtime->blocks_per_rank)
            return lowering;
        const bool goes_on = tighten(&budget, demand, runtime);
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
