/* A schedule for people: what was proved, what lowering did, each rank's counts, and one rank's steps. */
#include <string.h>

#include "base/quote.h"
#include "base/text.h"
#include "driver/schedule.h"
#include "driver/verdict.h"

enum { MAX_RANK_ROWS = 32, MAX_BLOCKS = 32, MAX_STEPS_IN_BLOCK = 48 };

static const char *plural(int count) {
    return count == 1 ? "" : "s";
}

static void put_heading(Text *text, const PlaitSchedule *handle) {
    const PlaitScheduleInfo *info = &handle->info;
    const Schedule *schedule = handle->schedule;
    text_printf(text, "%s: %s on %d rank%s", printable(text->ctx, info->name),
                plait_collective_name(info->collective), info->ranks, plural(info->ranks));
    if (collective_is_rooted(schedule->collective.kind)) text_printf(text, ", root %d", info->root);
    text_printf(text, ", %s\n",
                schedule->also_out_of_place ? "in place or not"
                : info->in_place            ? "in place"
                                            : "not in place");
    text->indent++;
    text_printf(text, "chunks of a rank: %d in, %d out\n", info->input_chunks, info->output_chunks);
    text_printf(text, "protocol %s, %d channel%s, for %s\n", info->protocol, info->channels,
                plural(info->channels), range_text(text->ctx, schedule->bytes));
    text_printf(text, "%d threadblock%s and %d step%s in all\n", info->threadblock_count,
                plural(info->threadblock_count), info->step_count, plural(info->step_count));
    text->indent--;
}

static bool sums(CollectiveKind kind) {
    return kind == COLLECTIVE_ALLREDUCE || kind == COLLECTIVE_CUSTOM;
}

static void put_proof(Text *text, const PlaitSchedule *handle) {
    const Verdict *verdict = &handle->verdict;
    text_put(text, "\nproof\n");
    text->indent++;
    if (verdict->kind != VERDICT_OK) {
        text_printf(text, "%s: %s\n", handle->shown_verdict.word, handle->shown_verdict.summary);
    } else {
        text_printf(text, "ok: no race, and %s\n",
                    verdict->result_checked ? "the right result"
                                            : "no postcondition to hold the result against");
        if (verdict->deadlocks_above)
            text_printf(text, "deadlocks above %s\n", limit_text(text->ctx, verdict->deadlocks_above));
        else
            text_put(text, "deadlocks at no size\n");
        if (sums(handle->schedule->collective.kind))
            text_put(text,
                     verdict->same_order
                         ? "ranks that get the same sum add it in the same order\n"
                         : "ranks add the same sum in different orders, so their last bits may differ\n");
        if (verdict->overwrites_input) text_put(text, "overwrites the caller's input\n");
    }
    text->indent--;
}

static void put_lowering(Text *text, const PlaitLowering *lowering) {
    text_printf(text, "\nlowering, for each of %d instance%s\n", lowering->instances,
                plural(lowering->instances));
    const struct {
        int count;
        const char *what;
    } rows[] = {{lowering->transfers, "copies and reduces in the program"},
                {lowering->split_transfers, "of them cut in pieces, for the runtime or for instances"},
                {lowering->folded_copies, "local copies folded into a remote reduce"},
                {lowering->fused, "receives fused with a send"},
                {lowering->unfused, "receives kept apart from a send, since that could deadlock"},
                {lowering->waits, "waits between threadblocks"},
                {lowering->waits_dropped, "waits dropped, since others imply them"},
                {lowering->scratch_before, "chunks of scratch as written, on all ranks"},
                {lowering->scratch_after, "chunks of scratch after reuse"}};
    for (int row = 0; row < COUNT_OF(rows); row++)
        text_printf(text, "%12d  %s\n", rows[row].count, rows[row].what);
}

/* ---- Ranks ---- */

typedef struct {
    int64_t blocks, steps, longest, waits, sent, received, scratch;
} Counts;

static Counts counts_of(const Schedule *schedule, int rank) {
    const RankSchedule *own = &schedule->ranks[rank];
    Counts counts = {.blocks = own->block_count, .scratch = own->scratch_chunks};
    for (int number = 0; number < own->block_count; number++) {
        const Threadblock *block = &schedule->blocks[own->first_block + number];
        counts.steps += block->step_count;
        if (block->step_count > counts.longest) counts.longest = block->step_count;
        for (int at = 0; at < block->step_count; at++) {
            const Step *step = &schedule->steps[block->first_step + at];
            counts.waits += step->wait_block >= 0;
            counts.sent += step_traits[step->kind].sends ? step->count : 0;
            counts.received += step_traits[step->kind].receives ? step->count : 0;
        }
    }
    return counts;
}

/* Neighbours with equal counts share a row. */
static void put_ranks(Text *text, const Schedule *schedule) {
    const int ranks = schedule->collective.ranks;
    text_printf(text, "\n%-14s %12s %9s %9s %9s %12s %9s %9s\n", "ranks", "threadblocks", "steps", "longest",
                "waits", "chunks sent", "received", "scratch");
    int rank = 0;
    for (int row = 0; rank < ranks && row < MAX_RANK_ROWS; row++) {
        const int first = rank;
        const Counts counts = counts_of(schedule, first);
        for (rank++; rank < ranks; rank++) {
            const Counts next = counts_of(schedule, rank);
            if (memcmp(&counts, &next, sizeof counts) != 0) break;
        }
        text_printf(text, "%-14s %12lld %9lld %9lld %9lld %12lld %9lld %9lld\n",
                    rank - 1 > first ? format(text->ctx, "%d to %d", first, rank - 1)
                                     : format(text->ctx, "%d", first),
                    (long long)counts.blocks, (long long)counts.steps, (long long)counts.longest,
                    (long long)counts.waits, (long long)counts.sent, (long long)counts.received,
                    (long long)counts.scratch);
    }
    if (rank < ranks) text_printf(text, "... and %d more rank%s\n", ranks - rank, plural(ranks - rank));
}

/* ---- Steps ---- */

static const char *chunks_text(Context *ctx, int area, int index, int count) {
    static const char *const areas[] = {"input", "output", "scratch"};
    return count == 1 ? format(ctx, "%s[%d]", areas[area], index)
                      : format(ctx, "%s[%d..%lld]", areas[area], index, (long long)index + count);
}

static const char *action_text(Context *ctx, const Step *step) {
    if (step->kind == STEP_NOP) return "wait";
    const StepTraits *traits = &step_traits[step->kind];
    const char *src = traits->reads_src ? chunks_text(ctx, step->src_area, step->src, step->count) : "";
    const char *value = !traits->receives   ? src
                        : traits->reads_src ? format(ctx, "received + %s", src)
                                            : "received";
    if (!traits->writes_dst) return format(ctx, "send %s", value);
    return format(ctx, "%s %s %s%s", chunks_text(ctx, step->dst_area, step->dst, step->count),
                  traits->reads_dst ? "+=" : "=", value, traits->sends ? ", send it" : "");
}

static void put_step(Text *text, const Schedule *schedule, const Step *step, int position) {
    Context *ctx = text->ctx;
    const char *action = action_text(ctx, step);
    if (step->wait_block >= 0)
        action =
            format(ctx, "%s, after step %d of threadblock %d", action, step->wait_step, step->wait_block);
    const Pos pos = site_pos(&schedule->sites, step->site);
    text_printf(text, "%5d  %-4s  ", position, step_traits[step->kind].name);
    if (pos.source && pos.line > 0)
        text_printf(text, "%-44s  %s:%d\n", action, printable(ctx, pos.source->path), pos.line);
    else
        text_printf(text, "%s\n", action);
}

static void put_block(Text *text, const Schedule *schedule, const Threadblock *block, int number) {
    text_printf(text, "threadblock %d, channel %d", number, block->channel);
    if (block->recv_peer >= 0) text_printf(text, ", receives from rank %d", block->recv_peer);
    if (block->send_peer >= 0) text_printf(text, ", sends to rank %d", block->send_peer);
    text_put(text, "\n");
    const int more = block->step_count - MAX_STEPS_IN_BLOCK;
    for (int at = 0; at < block->step_count && at < MAX_STEPS_IN_BLOCK; at++)
        put_step(text, schedule, &schedule->steps[block->first_step + at], at);
    if (more > 0) text_printf(text, "  ... and %d more step%s\n", more, plural(more));
}

static void put_rank(Text *text, const Schedule *schedule, int rank) {
    const RankSchedule *own = &schedule->ranks[rank];
    const int more = own->block_count - MAX_BLOCKS;
    text_printf(text, "\nrank %d%s\n", rank, own->block_count ? "" : " does nothing");
    text->indent++;
    for (int number = 0; number < own->block_count && number < MAX_BLOCKS; number++)
        put_block(text, schedule, &schedule->blocks[own->first_block + number], number);
    if (more > 0) text_printf(text, "... and %d more threadblock%s\n", more, plural(more));
    text->indent--;
}

typedef struct {
    const PlaitSchedule *handle;
    int rank;
    const char *text;
} Explanation;

static void explain(Context *ctx, void *data) {
    Explanation *explanation = data;
    const PlaitSchedule *handle = explanation->handle;
    Text text = {.ctx = ctx};
    put_heading(&text, handle);
    put_proof(&text, handle);
    if (handle->lowering) put_lowering(&text, handle->lowering);
    put_ranks(&text, handle->schedule);
    put_rank(&text, handle->schedule, explanation->rank);
    explanation->text = text_string(&text);
}

const PlaitError *plait_schedule_explain(PlaitSchedule *schedule, int rank, const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(schedule);
    if (rank < 0 || rank >= schedule->info.ranks)
        return error_of_usage("there is no rank %d: the ranks are 0 to %d", rank, schedule->info.ranks - 1);
    Explanation explanation = {schedule, .rank = rank};
    const PlaitError *error = attempt_anew(&schedule->explanation_memory, explain, &explanation);
    *text = explanation.text;
    return error;
}
