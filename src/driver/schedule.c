/* What a schedule shows of itself: its verdict, its steps and its XML. */
#include "driver/schedule.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "driver/progress.h"
#include "driver/verdict.h"
#include "target/msccl/msccl.h"

enum { MAX_FILE_STEM = 200 };

void plait_schedule_free(PlaitSchedule *schedule) {
    if (!schedule) return;
    context_free(schedule->xml_memory);
    context_free(schedule->explanation_memory);
    context_free(schedule->names_memory);
    context_free(schedule->ctx);
    plait_source_free(schedule->source);
    free(schedule);
}

/* A name from a user's file must not lead out of the folder, hide the file, or read as an option. */
static const char *file_name_for(Context *ctx, const char *name) {
    static const char kept[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    char stem[MAX_FILE_STEM + 1] = "";
    for (int at = 0; at < MAX_FILE_STEM && name[at]; at++)
        stem[at] = (char)(strchr(kept, name[at]) && (at || !strchr("-.", name[at])) ? name[at] : '_');
    return format(ctx, "%s.xml", *stem ? stem : "collective");
}

void schedule_describe(PlaitSchedule *handle) {
    const Schedule *schedule = handle->schedule;
    const Collective *collective = &schedule->collective;
    handle->shown_verdict = verdict_shown(handle->ctx, &handle->verdict);
    handle->file_name = file_name_for(handle->ctx, schedule->name);
    handle->info = (PlaitScheduleInfo){.name = schedule->name,
                                       .protocol = protocol_traits[schedule->protocol].name,
                                       .collective = (PlaitCollective)collective->kind,
                                       .ranks = collective->ranks,
                                       .root = collective->root,
                                       .in_place = collective->in_place,
                                       .input_chunks = collective->input_chunks,
                                       .output_chunks = collective->output_chunks,
                                       .channels = schedule->channels,
                                       .threadblock_count = schedule->block_count,
                                       .step_count = schedule->step_count,
                                       .min_bytes = schedule->bytes.least,
                                       .max_bytes = schedule->bytes.most,
                                       .runtime = handle->runtime->name};
}

const PlaitVerdict *plait_verdict(const PlaitSchedule *schedule) {
    return schedule ? &schedule->shown_verdict : NULL;
}

const PlaitScheduleInfo *plait_schedule_info(const PlaitSchedule *schedule) {
    return schedule ? &schedule->info : NULL;
}

const PlaitLowering *plait_schedule_lowering(const PlaitSchedule *schedule) {
    return schedule ? schedule->lowering : NULL;
}

/* ---- Steps ---- */

static const RankSchedule *find_rank(const PlaitSchedule *handle, int rank) {
    return handle && rank >= 0 && rank < handle->info.ranks ? &handle->schedule->ranks[rank] : NULL;
}

static const Threadblock *find_block(const PlaitSchedule *handle, int rank, int block) {
    const RankSchedule *found = find_rank(handle, rank);
    if (!found || block < 0 || block >= found->block_count) return NULL;
    return &handle->schedule->blocks[found->first_block + block];
}

bool plait_schedule_rank(const PlaitSchedule *schedule, int rank, PlaitRank *out) {
    const RankSchedule *found = find_rank(schedule, rank);
    if (found && out) *out = (PlaitRank){found->block_count, found->scratch_chunks};
    return found;
}

bool plait_schedule_threadblock(const PlaitSchedule *schedule, int rank, int threadblock,
                                PlaitThreadblock *out) {
    const Threadblock *found = find_block(schedule, rank, threadblock);
    if (found && out)
        *out = (PlaitThreadblock){found->send_peer, found->recv_peer, found->channel, found->step_count};
    return found;
}

bool plait_schedule_instruction(const PlaitSchedule *schedule, int rank, int threadblock, int step,
                                PlaitInstruction *out) {
    const Threadblock *block = find_block(schedule, rank, threadblock);
    if (!block || step < 0 || step >= block->step_count) return false;
    const Step *found = &schedule->schedule->steps[block->first_step + step];
    if (out)
        *out = (PlaitInstruction){.type = step_traits[found->kind].name,
                                  .src_buffer = found->src_area,
                                  .src_index = found->src,
                                  .dst_buffer = found->dst_area,
                                  .dst_index = found->dst,
                                  .count = found->count,
                                  .wait_threadblock = found->wait_block,
                                  .wait_step = found->wait_step,
                                  .publishes = found->publishes};
    return true;
}

/* ---- XML ---- */

static void refuse_verdict(Context *ctx, const Verdict *verdict) {
    fail(ctx, STATUS_INPUT, verdict->pos, "%s: %s", verdict_word(verdict->kind), verdict->summary);
}

static void check_limits(Context *ctx, void *data) {
    const PlaitSchedule *handle = data;
    if (handle->verdict.kind == VERDICT_MALFORMED) refuse_verdict(ctx, &handle->verdict);
    msccl_check_limits(ctx, handle->schedule, handle->runtime);
    listener_send_notes(handle->listener, ctx);
}

const PlaitError *plait_schedule_fits(const PlaitSchedule *schedule) {
    REQUIRE(schedule);
    return attempt_alone(check_limits, (void *)schedule);
}

typedef struct {
    PlaitSchedule *handle;
    Progress progress;
    const char *folder;
} Output;

static void make_xml(Context *ctx, void *data) {
    Output *output = data;
    PlaitSchedule *handle = output->handle;
    const Schedule *schedule = handle->schedule;
    if (handle->verdict.kind != VERDICT_OK) refuse_verdict(ctx, &handle->verdict);
    if (deadlocks_in_range(schedule, &handle->verdict))
        fail(ctx, STATUS_INPUT, schedule->pos,
             "this declares %s, but deadlocks above %s; give it that as its largest size (--max-bytes)",
             range_text(ctx, schedule->bytes), limit_text(ctx, handle->verdict.deadlocks_above));
    progress_watch(&output->progress, ctx);
    const Text text = msccl_write(ctx, schedule, handle->runtime);
    progress_watch(NULL, ctx);
    handle->xml = text_string(&text);
}

const PlaitError *plait_schedule_xml(PlaitSchedule *schedule, const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(schedule);
    const PlaitError *error = NULL;
    if (!schedule->xml) {
        Output output = {schedule, .progress = progress_start(schedule->listener)};
        error = attempt_anew(&schedule->xml_memory, make_xml, &output);
        progress_end(&output.progress);
        if (schedule->xml_memory) listener_send_notes(schedule->listener, schedule->xml_memory);
    }
    *text = schedule->xml;
    return error;
}

static bool same_file(const char *one, const char *other) {
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void write_xml(Context *ctx, void *data) {
    const Output *output = data;
    const PlaitSchedule *handle = output->handle;
    const char *path = format(ctx, "%s/%s", output->folder, handle->file_name);
    const Source *source = handle->schedule->pos.source;
    if (source && same_file(source->path, path))
        fail(ctx, STATUS_USAGE, (Pos){.source = source},
             "the output would replace this file, which it is made from; choose another folder");
    make_folders(ctx, output->folder, 0777);
    NewFile *file = new_file_open(ctx, path);
    new_file_write(file, handle->xml, strlen(handle->xml));
    new_file_commit(file);
}

const PlaitError *plait_schedule_write(PlaitSchedule *schedule, const char *folder, const char **name) {
    if (name) *name = NULL;
    REQUIRE(schedule);
    REQUIRE(folder);
    if (!*folder) return error_of_usage("the name of the folder is empty");
    const char *text = NULL;
    const PlaitError *error = plait_schedule_xml(schedule, &text);
    if (!error) error = attempt_alone(write_xml, &(Output){schedule, .folder = folder});
    if (name && !error) *name = schedule->file_name;
    return error;
}
