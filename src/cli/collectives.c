/* What the commands share for collectives, and the collective halves of `build` and `explain`. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

int find_entry(const PlaitEntries *entries, const char *name) {
    for (int number = 0; plait_entry(entries, number); number++)
        if (!strcmp(plait_entry(entries, number)->name, name)) return number;
    return -1;
}

int count_collectives(const PlaitEntries *entries) {
    int count = 0;
    for (int number = 0; plait_entry(entries, number); number++)
        count += plait_entry(entries, number)->is_collective;
    return count;
}

int chosen_entry(const Job *job) {
    const char *name = job->values[FLAG_ENTRY];
    for (int number = 0; plait_entry(job->entries, number); number++) {
        const PlaitEntry *entry = plait_entry(job->entries, number);
        if (entry->is_collective &&
            (name ? !strcmp(entry->name, name) : count_collectives(job->entries) == 1))
            return number;
    }
    return -1;
}

static bool has_target(const Job *job, const char *name) {
    return job->values[FLAG_TARGET] && !strcmp(job->values[FLAG_TARGET], name);
}

static bool targets_collectives(const Job *job) {
    return has_target(job, "msccl") || has_target(job, "mpi");
}

/* Where the file cannot tell, the flags do. A file that does not parse is left for the compile to report. */
bool choose_half(Job *job, bool *is_collective) {
    const FlagId flag = first_given(job, COLLECTIVE_FLAGS);
    *is_collective = plait_source_is_xml(job->source);
    if (*is_collective) return true;
    if (plait_source_is_sdfg(job->source))
        return flag == FLAG_COUNT ||
               refuse(job, PLAIT_BAD_USAGE, "--%s is for collectives, but %s is an SDFG", flags[flag].name,
                      job->files.at[0]);
    const bool hints_at_function = job->values[FLAG_GRAD] || job->values[FLAG_INPUT] || job->values[FLAG_DOT];
    *is_collective = flag != FLAG_COUNT || targets_collectives(job) ||
                     (job->ranks && job->command->prefers_collectives && !hints_at_function);
    plait_error_free(plait_entries_read(job->source, &job->entries));
    if (!plait_entry(job->entries, 0)) return true;

    const char *name = job->values[FLAG_ENTRY];
    const PlaitEntry *named = name ? plait_entry(job->entries, find_entry(job->entries, name)) : NULL;
    if (named)
        *is_collective = named->is_collective;
    else if (plait_entry(job->entries, 0)->is_collective || !count_collectives(job->entries))
        *is_collective = plait_entry(job->entries, 0)->is_collective;
    if (*is_collective || flag == FLAG_COUNT || targets_collectives(job)) return true;
    return named ? refuse(job, PLAIT_BAD_USAGE, "--%s is for collectives, but '%s' is a function",
                          flags[flag].name, name)
                 : refuse(job, PLAIT_BAD_USAGE, "--%s is for collectives, but %s has none", flags[flag].name,
                          job->files.at[0]);
}

bool open_topology(Job *job, const char *spec, int ranks) {
    if (!succeeded(job, plait_topology_open(spec, job->ranks ? job->ranks : ranks, &job->topology)))
        return false;
    plait_set_topology(job->options, job->topology);
    return true;
}

/* An entry that cannot say how many ranks it has is left for the compile to report. */
bool open_topology_for_entry(Job *job) {
    if (!job->values[FLAG_TOPOLOGY]) return true;
    int ranks = job->ranks;
    if (!ranks && !job->entries) {
        const PlaitError *error = plait_entries_read(job->source, &job->entries);
        plait_error_free(error);
        if (error) return true;
    }
    if (!ranks && chosen_entry(job) >= 0)
        plait_error_free(plait_entry_ranks(job->entries, chosen_entry(job), job->options, &ranks));
    return open_topology(job, job->values[FLAG_TOPOLOGY], ranks);
}

static json_t *json_story(const PlaitVerdict *verdict) {
    json_t *story = json_array();
    for (int at = 0; at < verdict->story_length; at++) {
        const PlaitStoryLine *line = &verdict->story[at];
        json_array_append_new(story,
                              json_pack("{so so si si}", "text", json_text(line->text), "path",
                                        json_text(line->path), "line", line->line, "column", line->column));
    }
    return story;
}

bool has_root(PlaitCollective kind) {
    return kind == PLAIT_BROADCAST || kind == PLAIT_REDUCE || kind == PLAIT_GATHER || kind == PLAIT_SCATTER;
}

static json_t *json_size_or_null(int64_t bytes) {
    return bytes ? json_integer(bytes) : json_null();
}

json_t *json_proof(const PlaitSchedule *schedule) {
    const PlaitScheduleInfo *info = plait_schedule_info(schedule);
    const PlaitVerdict *verdict = plait_verdict(schedule);
    json_t *proof =
        json_pack("{so ss si so ss so so}", "entry", json_text(info->name), "collective",
                  plait_collective_name(info->collective), "ranks", info->ranks, "root",
                  has_root(info->collective) ? json_integer(info->root) : json_null(), "verdict",
                  verdict->word, "summary", json_text(verdict->summary), "story", json_story(verdict));
    if (verdict->kind != PLAIT_SOUND) return proof;
    json_object_set_new(proof, "deadlocks_above", json_size_or_null(verdict->deadlocks_above));
    json_object_set_new(proof, "result_checked", json_boolean(verdict->result_checked));
    json_object_set_new(proof, "same_order", json_boolean(verdict->same_order));
    json_object_set_new(proof, "overwrites_input", json_boolean(verdict->overwrites_input));
    return proof;
}

static void report_schedule(Job *job) {
    if (!job->result) return;
    const PlaitScheduleInfo *info = plait_schedule_info(job->schedule);
    json_object_set_new(job->result, "entry", json_text(info->name));
    json_object_set_new(job->result, "proof", json_proof(job->schedule));
    json_object_set_new(job->result, "schedule",
                        json_pack("{ss ss sb si si si si si sI so}", "runtime", info->runtime, "protocol",
                                  info->protocol, "in_place", info->in_place, "input_chunks",
                                  info->input_chunks, "output_chunks", info->output_chunks, "channels",
                                  info->channels, "threadblocks", info->threadblock_count, "steps",
                                  info->step_count, "min_bytes", (json_int_t)info->min_bytes, "max_bytes",
                                  json_size_or_null(info->max_bytes)));
}

static bool compile_schedule(Job *job) {
    if (!open_topology_for_entry(job) ||
        !succeeded(job, plait_compile_collective(job->source, job->options, &job->schedule)))
        return false;
    report_schedule(job);
    return true;
}

bool build_collective(Job *job) {
    if (!job->values[FLAG_TARGET])
        return refuse(job, PLAIT_BAD_USAGE,
                      "the default target, cpu, does not take collectives; --target msccl writes MSCCL XML, "
                      "and --target mpi a C program");
    if (has_target(job, "mpi") && !job->values[FLAG_RUNTIME]) plait_set_runtime(job->options, "none");
    const char *const *names = NULL;
    if (!compile_schedule(job) || !is_sound(job, plait_verdict(job->schedule)) ||
        !succeeded(job, plait_schedule_write_files(job->schedule, job->values[FLAG_TARGET],
                                                   job->values[FLAG_OUTPUT], &names)))
        return false;
    if (job->result) json_object_set_new(job->result, "target", json_text(job->values[FLAG_TARGET]));
    json_t *files = result_list(job, "files");
    for (; *names; names++) report_file(job, files, *names);
    return true;
}

static json_t *json_lowering(const PlaitLowering *lowering) {
    if (!lowering) return json_null();
    return json_pack("{si si si si si si si si si si}", "transfers", lowering->transfers, "instances",
                     lowering->instances, "split_transfers", lowering->split_transfers, "folded_copies",
                     lowering->folded_copies, "fused", lowering->fused, "unfused", lowering->unfused, "waits",
                     lowering->waits, "waits_dropped", lowering->waits_dropped, "scratch_before",
                     lowering->scratch_before, "scratch_after", lowering->scratch_after);
}

static void report_ranks(Job *job) {
    json_t *ranks = result_list(job, "ranks");
    PlaitRank counts;
    for (int rank = 0; plait_schedule_rank(job->schedule, rank, &counts); rank++) {
        int steps = 0;
        PlaitThreadblock block;
        for (int number = 0; plait_schedule_threadblock(job->schedule, rank, number, &block); number++)
            steps += block.step_count;
        json_array_append_new(ranks, json_pack("{si si si}", "threadblocks", counts.threadblock_count,
                                               "steps", steps, "scratch_chunks", counts.scratch_chunks));
    }
}

/* A wrong schedule is explained too, since that is when its steps are wanted most. */
bool explain_collective(Job *job) {
    if (job->values[FLAG_DOT])
        return refuse(job, PLAIT_BAD_USAGE, "--dot draws functions; `plait sim --html` draws a collective");
    const char *text = NULL;
    if (!compile_schedule(job) ||
        !succeeded(job, plait_schedule_explain(job->schedule, job->shown_rank, &text)))
        return false;
    if (job->result) {
        json_object_set_new(job->result, "lowering", json_lowering(plait_schedule_lowering(job->schedule)));
        report_ranks(job);
        json_object_set_new(job->result, "text", json_text(text));
    } else {
        fputs(text, stdout);
    }
    return is_sound(job, plait_verdict(job->schedule));
}
