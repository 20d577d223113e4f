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
    int rank, block, step; /* each counted within the one before; -1 for the whole */
    Site site;
} Place;

typedef struct {
    const Limit *limit;
    int figure;
    Place at;
} Excess;

typedef struct {
    Context *ctx;
    const Schedule *schedule;
    const Runtime *runtime;
    Place at;
    Excess first; /* its limit is NULL while all is well */
} Survey;

static int limit_of(const Runtime *runtime, const Limit *limit) {
    return *(const int *)((const char *)runtime + limit->field) - limit->spare;
}

static void require(Survey *survey, const Limit *limit, int figure) {
    if (figure > limit_of(survey->runtime, limit) && !survey->first.limit)
        survey->first = (Excess){limit, figure, survey->at};
}

static void survey_block(Survey *survey, const Threadblock *block) {
    const Step *steps = &survey->schedule->steps[block->first_step];
    const int most_steps = limit_of(survey->runtime, &STEPS);
    if (block->step_count > most_steps) survey->at.site = steps[most_steps].site;
    require(survey, &STEPS, block->step_count);
    for (survey->at.step = 0; survey->at.step < block->step_count; survey->at.step++) {
        const Step *step = &steps[survey->at.step];
        survey->at.site = step->site;
        require(survey, &WAIT, step->wait_block);
        if (step->kind != STEP_NOP) require(survey, &COUNT, step->count);
        if (step_traits[step->kind].reads_src) require(survey, &OFFSET, step->src);
        if (step_traits[step->kind].writes_dst) require(survey, &OFFSET, step->dst);
    }
    survey->at.step = -1;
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
            survey->at.site = block->site;
        }
    context_free(work);
    require(survey, &PEERS, most);
}

static void survey_rank(Survey *survey) {
    const Schedule *schedule = survey->schedule;
    const RankSchedule *rank = &schedule->ranks[survey->at.rank];
    const Threadblock *blocks = &schedule->blocks[rank->first_block];
    survey->at.site = 0;
    require(survey, &BLOCKS, rank->block_count);
    survey_peers(survey, blocks, rank->block_count);
    int elements = 1 + schedule->collective.ranks + rank->block_count; /* a rank keeps every <gpu> */
    for (survey->at.block = 0; survey->at.block < rank->block_count; survey->at.block++) {
        survey_block(survey, &blocks[survey->at.block]);
        elements += blocks[survey->at.block].step_count;
    }
    survey->at.block = -1;
    survey->at.site = 0;
    require(survey, &ELEMENTS, elements);
}

static Excess first_excess(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    Survey survey = {.ctx = ctx, .schedule = schedule, .runtime = runtime, .at = {-1, -1, -1, 0}};
    const int ranks = schedule->collective.ranks;
    require(&survey, &CHILDREN, ranks); /* the limits on blocks and steps are no larger */
    require(&survey, &CHANNELS, schedule->channels);
    for (survey.at.rank = 0; survey.at.rank < ranks && !survey.first.limit; survey.at.rank++)
        survey_rank(&survey);
    return survey.first;
}

/* ---- Errors ---- */

static const char *describe_place(Context *ctx, Place at) {
    if (at.rank < 0) return "the schedule";
    Text text = {.ctx = ctx};
    text_printf(&text, "rank %d", at.rank);
    if (at.block >= 0) text_printf(&text, " threadblock %d", at.block);
    if (at.step >= 0) text_printf(&text, " step %d", at.step);
    return text_string(&text);
}

static Pos place_pos(const Schedule *schedule, Place at) {
    return at.site ? site_pos(&schedule->sites, at.site) : schedule->pos;
}

static bool has_collective(RuntimeKind runtime, CollectiveKind kind) {
    if (runtime == RUNTIME_AZURE || runtime == RUNTIME_RCCL) return kind != COLLECTIVE_CUSTOM;
    return runtime == RUNTIME_NONE || (kind != COLLECTIVE_GATHER && kind != COLLECTIVE_SCATTER);
}

static void require_collective(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    const CollectiveKind kind = schedule->collective.kind;
    if (has_collective(runtime->kind, kind)) return;
    if (kind == COLLECTIVE_CUSTOM)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "%s has no custom collectives; Microsoft's MSCCL has them (--runtime microsoft)",
             runtime->title);
    if (runtime->kind == RUNTIME_MICROSOFT)
        fail(ctx, STATUS_INPUT, schedule->pos,
             "%s has no %s; Azure's executor and RCCL have it (--runtime azure, --runtime rccl)",
             runtime->title, collective_kind_name(kind));
    warn(ctx, schedule->pos,
         "%s has no %s, so only Azure's executor and RCCL can load this file; --runtime azure or --runtime "
         "rccl "
         "keeps to their limits",
         runtime->title, collective_kind_name(kind));
}

static void require_room(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    const Excess excess = first_excess(ctx, schedule, runtime);
    if (!excess.limit) return;
    const Runtime *other = runtime_at(RUNTIME_MICROSOFT);
    while (other->kind != RUNTIME_NONE && (!has_collective(other->kind, schedule->collective.kind) ||
                                           first_excess(ctx, schedule, other).limit))
        other = runtime_at((int)other->kind + 1);
    fail(ctx, STATUS_INPUT, place_pos(schedule, excess.at),
         "%s passes the limit on %s: it needs %d, and %s allows %d; %s, or %s (--runtime %s)",
         describe_place(ctx, excess.at), excess.limit->name, excess.figure, runtime->title,
         limit_of(runtime, excess.limit), excess.limit->remedy,
         other->kind == RUNTIME_NONE ? "write it for no runtime" : "choose a runtime with room for it",
         other->name);
}

static void require_sound_merges(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    const BadMerge merge = find_bad_merge(schedule);
    if (!merge.reason) return;
    const Threadblock *block = &schedule->blocks[merge.block];
    const Place at = {block->rank, merge.block - schedule->ranks[block->rank].first_block,
                      merge.step - block->first_step, schedule->steps[merge.step].site};
    fail(ctx, STATUS_INPUT, place_pos(schedule, at),
         "%s would merge the reduce at %s into the one before it, %s; let that one publish (hasdep), or "
         "choose "
         "no runtime (--runtime none)",
         runtime->title, describe_place(ctx, at), merge.reason);
}

void msccl_check_limits(Context *ctx, const Schedule *schedule, const Runtime *runtime) {
    if (runtime->kind == RUNTIME_NONE) return;
    require_collective(ctx, schedule, runtime);
    require_room(ctx, schedule, runtime);
    require_sound_merges(ctx, schedule, runtime);
}
