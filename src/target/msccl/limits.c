/* Holds a schedule to a runtime's limits. Several are of fields that the loaders fill without a check, so
 * passing one would corrupt data and give no message. */
#include "target/msccl/msccl.h"

#include <stddef.h>

#include "base/number_map.h"
#include "base/text.h"
#include "ir/reduce_runs.h"

typedef struct {
    size_t field; /* of a Runtime */
    const char *name, *remedy;
    int spare; /* how much of the limit the loader needs for itself */
} Limit;

#define FIELD(name) offsetof(Runtime, name)
static const Limit STEPS = {FIELD(steps_per_block), "steps per threadblock",
                            "spread the work over more channels", 0},
                   BLOCKS = {FIELD(blocks_per_rank), "threadblocks per rank",
                             "use fewer instances, channels or peers", 0},
                   PEERS = {FIELD(peers_per_channel), "peers per channel",
                            "spread the peers over more channels", 0},
                   CHANNELS = {FIELD(channels), "channels", "use fewer instances or channels", 0},
                   COUNT = {FIELD(count), "chunks per step (cnt)", "move fewer chunks at a time", 0},
                   OFFSET = {FIELD(offset), "the offset of a chunk", "use fewer chunks or instances", 0},
                   WAIT = {FIELD(wait_block), "the threadblock of a dependency (depid)",
                           "use fewer instances or channels", 0},
                   ELEMENTS = {FIELD(elements), "XML elements per rank", "use fewer instances or steps", 1},
                   CHILDREN = {FIELD(children), "children of one XML element",
                               "use fewer ranks or threadblocks", 0};

typedef struct {
    Context *ctx;
    const Schedule *schedule;
    const Runtime *runtime;
    int rank, block, step; /* what is being looked at, each counted within the one before; or -1 */
    Site site;
} Survey;

static int limit_of(const Runtime *runtime, const Limit *limit) {
    return *(const int *)((const char *)runtime + limit->field) - limit->spare;
}

static const char *describe_place(const Survey *survey) {
    if (survey->rank < 0) return "the schedule";
    Text text = {.ctx = survey->ctx};
    text_printf(&text, "rank %d", survey->rank);
    if (survey->block >= 0) text_printf(&text, " threadblock %d", survey->block);
    if (survey->step >= 0) text_printf(&text, " step %d", survey->step);
    return text_string(&text);
}

static Pos survey_pos(const Survey *survey) {
    return survey->site ? site_pos(&survey->schedule->sites, survey->site) : survey->schedule->pos;
}

static void require(const Survey *survey, const Limit *limit, int figure) {
    const int most = limit_of(survey->runtime, limit);
    if (figure <= most) return;
    const Runtime *roomier = runtime_at(RUNTIME_MICROSOFT);
    while (roomier->kind != RUNTIME_NONE && limit_of(roomier, limit) < figure)
        roomier = runtime_at((int)roomier->kind + 1);
    fail(survey->ctx, STATUS_INPUT, survey_pos(survey),
         "%s passes the limit on %s: it needs %d, and %s allows %d; %s, or choose the runtime '%s' "
         "(--runtime %s), "
         "which %s",
         describe_place(survey), limit->name, figure, survey->runtime->title, most, limit->remedy,
         roomier->name, roomier->name, roomier->kind == RUNTIME_NONE ? "has no limits" : "allows that many");
}

static void survey_block(Survey *survey, const Threadblock *block) {
    const Step *steps = &survey->schedule->steps[block->first_step];
    const int most_steps = limit_of(survey->runtime, &STEPS);
    if (block->step_count > most_steps) survey->site = steps[most_steps].site;
    require(survey, &STEPS, block->step_count);
    for (survey->step = 0; survey->step < block->step_count; survey->step++) {
        const Step *step = &steps[survey->step];
        survey->site = step->site;
        require(survey, &WAIT, step->wait_block);
        if (step->kind != STEP_NOP) require(survey, &COUNT, step->count);
        if (step_traits[step->kind].reads_src) require(survey, &OFFSET, step->src);
        if (step_traits[step->kind].writes_dst) require(survey, &OFFSET, step->dst);
    }
    survey->step = -1;
}

/* A channel's senders and its receivers are counted apart. */
static void survey_peers(Survey *survey, const Threadblock *blocks, int count) {
    Context *work = context_child(survey->ctx);
    NumberMap peers = {0};
    int most = 0;
    for (const Threadblock *block = blocks; block < blocks + count; block++)
        for (int sends = 0; sends < 2; sends++) {
            if ((sends ? block->send_peer : block->recv_peer) < 0) continue;
            const int number = ++*number_map_at(work, &peers, key_of_two(block->channel, sends), 0);
            if (number <= most) continue;
            most = number;
            survey->site = block->site;
        }
    context_free(work);
    require(survey, &PEERS, most);
}

static void survey_rank(Survey *survey) {
    const Schedule *schedule = survey->schedule;
    const RankSchedule *rank = &schedule->ranks[survey->rank];
    const Threadblock *blocks = &schedule->blocks[rank->first_block];
    survey->site = 0;
    require(survey, &BLOCKS, rank->block_count);
    survey_peers(survey, blocks, rank->block_count);
    int elements = 1 + schedule->collective.ranks + rank->block_count; /* a rank keeps every <gpu> */
    for (survey->block = 0; survey->block < rank->block_count; survey->block++) {
        survey_block(survey, &blocks[survey->block]);
        elements += blocks[survey->block].step_count;
    }
    survey->block = -1;
    survey->site = 0;
    require(survey, &ELEMENTS, elements);
}

static void require_sound_merges(Survey *survey) {
    const Schedule *schedule = survey->schedule;
    const BadMerge merge = find_bad_merge(schedule);
    if (!merge.reason) return;
    const Threadblock *block = &schedule->blocks[merge.block];
    survey->rank = block->rank;
    survey->block = merge.block - schedule->ranks[block->rank].first_block;
    survey->step = merge.step - block->first_step;
    survey->site = schedule->steps[merge.step].site;
    fail(survey->ctx, STATUS_INPUT, survey_pos(survey),
         "%s would merge the reduce at %s into the one before it, %s; let that one publish (hasdep), or "
         "choose "
         "the runtime 'none' (--runtime none)",
         survey->runtime->title, describe_place(survey), merge.reason);
}

static void require_collective(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    const CollectiveKind kind = schedule->collective.kind;
    const char *name = collective_kind_name(kind);
    if (kind == COLLECTIVE_CUSTOM && (runtime->kind == RUNTIME_AZURE || runtime->kind == RUNTIME_RCCL))
        fail(ctx, STATUS_INPUT, schedule->pos,
             "%s has no custom collectives; Microsoft's MSCCL has them (--runtime microsoft)",
             runtime->title);
    if (kind != COLLECTIVE_GATHER && kind != COLLECTIVE_SCATTER) return;
    if (runtime->kind == RUNTIME_MICROSOFT)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "%s has no %s; Azure's executor and RCCL have it (--runtime azure, --runtime rccl)",
             runtime->title, name);
    if (runtime->kind == RUNTIME_PORTABLE)
        warn(ctx, schedule->pos,
             "%s has no %s, so only Azure's executor and RCCL can load this file; --runtime azure or "
             "--runtime rccl "
             "keeps to their limits",
             runtime->title, name);
}

void msccl_check_limits(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    if (runtime->kind == RUNTIME_NONE) return;
    Survey survey = {ctx, schedule, runtime, -1, -1, -1, 0};
    require_collective(ctx, schedule, runtime);
    require(&survey, &CHILDREN,
            schedule->collective.ranks); /* the limits on blocks and steps are no larger */
    require(&survey, &CHANNELS, schedule->channels);
    for (survey.rank = 0; survey.rank < schedule->collective.ranks; survey.rank++) survey_rank(&survey);
    require_sound_merges(&survey);
}
