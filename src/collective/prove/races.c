/* Races: two steps touch one chunk, one of them writes it, and neither is sure to finish first.
 *
 * In the order of completion, a step need only follow the chunk's last write, and a write also the reads
 * since then. Such a pair is settled as cheaply as it can be: by being in one block or by a direct wait; then
 * by the waits within its rank; and only then by following messages through the whole schedule. */
#include "collective/prove/proof.h"

#include "base/text.h"
#include "collective/prove/reach.h"

enum { FIRST_READERS = 1024 };

typedef struct {
    int step, next;
} Reader;

typedef struct {
    int user;         /* the rank that the rest is about, counted from 1 */
    int writer;       /* a step, or NO_LINK */
    int first_reader; /* of those since that write, or NO_LINK */
} History;

typedef struct {
    Proof *proof;
    const Collective *placement;
    Context *work;
    int rank, first_cell[3]; /* by Area */
    History *cells;          /* of one rank: input and output, then scratch */
    VEC(Reader) readers;
    int *node_of;             /* by step */
    ReachNode *nodes;         /* the graph that is being asked */
    int *last_rival;          /* by step: the last step, counted from 1, that it was paired with */
    NodePairs local, distant; /* of steps */
} Races;

static void enter_rank(Races *races, int rank) {
    const Collective *placement = races->placement;
    const int per_rank = collective_cell_count(placement) / placement->ranks;
    races->rank = rank;
    races->readers.count = races->local.count = 0;
    for (Area area = AREA_INPUT; area <= AREA_OUTPUT; area++)
        races->first_cell[area] = collective_cell(placement, rank, (Address){area, 0}) - rank * per_rank;
    races->first_cell[AREA_SCRATCH] = per_rank;
}

static int cell_of(const Races *races, Address address) {
    return races->first_cell[address.area] + address.index;
}

static History *history_of(Races *races, int cell) {
    History *history = &races->cells[cell];
    if (history->user != races->rank + 1) *history = (History){races->rank + 1, NO_LINK, NO_LINK};
    return history;
}

static void require_order(Races *races, int earlier, int later) {
    const Links *links = &races->proof->links;
    if (earlier == NO_LINK || links->block_of[earlier] == links->block_of[later]) return;
    const int signaller = links->signaller[later];
    if (signaller >= earlier && links->block_of[signaller] == links->block_of[earlier]) return;
    if (races->last_rival[earlier] == later + 1) return;
    races->last_rival[earlier] = later + 1;
    PUSH(races->work, races->local, (NodePair){earlier, later});
}

/* A block's last read stands for its earlier ones. Neighbouring chunks with the same readers share their
 * list, so that wide steps cost little memory. */
static void record_read(Races *races, History *history, int step) {
    const int *block_of = races->proof->links.block_of;
    require_order(races, history->writer, step);
    int next = history->first_reader;
    if (next != NO_LINK && block_of[races->readers.at[next].step] == block_of[step])
        next = races->readers.at[next].next;
    if (!races->readers.count || LAST(races->readers).step != step || LAST(races->readers).next != next)
        PUSH(races->work, races->readers, (Reader){step, next});
    history->first_reader = races->readers.count - 1;
}

static void record_write(Races *races, History *history, int step) {
    if (history->first_reader == NO_LINK) require_order(races, history->writer, step); /* or through a read */
    for (int at = history->first_reader; at != NO_LINK; at = races->readers.at[at].next)
        require_order(races, races->readers.at[at].step, step);
    history->writer = step;
    history->first_reader = NO_LINK;
}

static bool record_step(Races *races, int at) {
    Proof *proof = races->proof;
    const Step *step = &proof->schedule->steps[at];
    const StepTraits *traits = &step_traits[step->kind];
    const int src = traits->reads_src ? cell_of(races, step_src(step)) : NO_LINK;
    const int dst = traits->writes_dst ? cell_of(races, step_dst(step)) : NO_LINK;
    if (src != NO_LINK && dst != NO_LINK && src != dst && src < dst + step->count && dst < src + step->count)
        return convict(&proof->open, VERDICT_RACE, step_pos(proof, at),
                       "%s races with itself: it reads %s and writes %s, which overlap in part",
                       step_name(proof, at), chunks_name(races->work, step_src(step), step->count),
                       chunks_name(races->work, step_dst(step), step->count));
    if (src != NO_LINK && src != dst)
        for (int offset = 0; offset < step->count; offset++)
            record_read(races, history_of(races, src + offset), at);
    if (dst != NO_LINK)
        for (int offset = 0; offset < step->count; offset++)
            record_write(races, history_of(races, dst + offset), at);
    return true;
}

/* Keeps the pairs of steps that no path through these steps joins. They come in the order of completion. */
static void keep_unordered(Races *races, const int *steps, int count, bool with_messages, NodePairs *pairs) {
    if (!pairs->count) return;
    const Links *links = &races->proof->links;
    int *node_of = races->node_of;
    for (int node = 0; node < count; node++) {
        const int step = steps[node], block = links->block_of[step];
        const int from[NODE_EDGES] = {step && links->block_of[step - 1] == block ? step - 1 : NO_LINK,
                                      links->signaller[step], with_messages ? links->sender[step] : NO_LINK};
        node_of[step] = node;
        races->nodes[node].chain = block;
        for (int edge = 0; edge < NODE_EDGES; edge++)
            races->nodes[node].from[edge] = from[edge] == NO_LINK ? -1 : node_of[from[edge]];
    }
    EACH (pair, *pairs) *pair = (NodePair){node_of[pair->earlier], node_of[pair->later]};
    drop_ordered_pairs(races->work, races->nodes, pairs, with_messages);
    EACH (pair, *pairs) *pair = (NodePair){steps[pair->earlier], steps[pair->later]};
}

/* ---- The story ---- */

typedef struct {
    int step;
    bool writes;
    Address first; /* as the step spells it */
} Access;

static bool find_clash(const Races *races, Access *one, Access *other) {
    const Step *steps = races->proof->schedule->steps;
    Access *both[] = {one, other};
    int first[2], end[2];
    for (int side = 0; side < 2; side++) {
        const Step *step = &steps[both[side]->step];
        if (!(both[side]->writes ? step_traits[step->kind].writes_dst : step_traits[step->kind].reads_src))
            return false;
        both[side]->first = both[side]->writes ? step_dst(step) : step_src(step);
        first[side] = cell_of(races, both[side]->first);
        end[side] = first[side] + step->count;
    }
    const int cell = first[0] > first[1] ? first[0] : first[1];
    for (int side = 0; side < 2; side++) both[side]->first.index += cell - first[side];
    return cell < end[0] && cell < end[1];
}

static bool convict_race(Races *races, NodePair pair) {
    Proof *proof = races->proof;
    enter_rank(races, proof->schedule->blocks[proof->links.block_of[pair.earlier]].rank);
    Access both[] = {{.step = pair.earlier}, {.step = pair.later}};
    for (int writers = 3; writers > 0; writers--) {
        both[0].writes = writers & 1;
        both[1].writes = writers & 2;
        if (find_clash(races, &both[0], &both[1])) break;
    }
    for (int side = 0; side < 2; side++)
        tell(&proof->open, step_pos(proof, both[side].step), "%s %s %s%s", step_name(proof, both[side].step),
             both[side].writes ? "writes" : "reads", chunks_name(races->work, both[side].first, 1),
             side && both[0].first.area != both[1].first.area ? ", which in place is the same chunk" : "");
    return convict(&proof->open, VERDICT_RACE, step_pos(proof, pair.later), "nothing orders %s and %s on %s",
                   step_name(proof, pair.earlier), step_name(proof, pair.later),
                   chunks_name(races->work, both[0].first, 1));
}

/* ---- Rank by rank ---- */

/* A rank's steps keep their stretch of the array, but come in the order of completion. */
static int *order_within_ranks(const Races *races, int *ends) {
    const Proof *proof = races->proof;
    const Schedule *schedule = proof->schedule;
    for (int block = schedule->block_count - 1; block >= 0; block--)
        ends[schedule->blocks[block].rank] = schedule->blocks[block].first_step;
    int *order = NEW_ARRAY(races->work, int, schedule->step_count);
    for (int at = 0; at < schedule->step_count; at++)
        order[ends[schedule->blocks[proof->links.block_of[proof->order[at]]].rank]++] = proof->order[at];
    return order;
}

static bool search(Races *races) {
    const Schedule *schedule = races->proof->schedule;
    int *ends = NEW_ARRAY(races->work, int, races->placement->ranks);
    const int *order = order_within_ranks(races, ends);
    for (int rank = 0; rank < races->placement->ranks; rank++) {
        if (!schedule->ranks[rank].block_count) continue;
        const int first = schedule->blocks[schedule->ranks[rank].first_block].first_step;
        enter_rank(races, rank);
        for (int at = first; at < ends[rank]; at++) {
            PROGRESS(races->work, "looking for races", at, schedule->step_count);
            if (!record_step(races, order[at])) return false;
        }
        keep_unordered(races, &order[first], ends[rank] - first, false, &races->local);
        EACH (pair, races->local) PUSH(races->work, races->distant, *pair);
    }
    keep_unordered(races, races->proof->order, schedule->step_count, true, &races->distant);
    return !races->distant.count || convict_race(races, races->distant.at[0]);
}

bool check_races(Proof *proof, const Collective *placement) {
    const Schedule *schedule = proof->schedule;
    int most_scratch = 0;
    for (int rank = 0; rank < placement->ranks; rank++)
        if (schedule->ranks[rank].scratch_chunks > most_scratch)
            most_scratch = schedule->ranks[rank].scratch_chunks;
    Context *work = context_child(proof->open.work);
    Races races = {
        .proof = proof,
        .placement = placement,
        .work = work,
        .cells = NEW_ARRAY(work, History, collective_cell_count(placement) / placement->ranks + most_scratch),
        .readers = {NEW_ARRAY(work, Reader, FIRST_READERS), 0, FIRST_READERS},
        .node_of = NEW_ARRAY(work, int, schedule->step_count),
        .nodes = NEW_ARRAY(work, ReachNode, schedule->step_count),
        .last_rival = NEW_ARRAY(work, int, schedule->step_count),
    };
    const bool is_free = search(&races);
    context_free(work);
    return is_free;
}
