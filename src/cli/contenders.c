/* Chooses and compiles the algorithms for `plait sim`. One that the user named must work. One that is merely
 * among a file's algorithms is left out, with a note, if it does not allow the ranks or the topology. */
#include "cli/contenders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    PlaitSource *source;
    PlaitEntries *entries;
} File;

typedef struct {
    const File *file;
    int number;
    const PlaitEntry *entry;
    bool is_optional;
    PlaitOptions *options;
} Pick;

typedef struct {
    Job *job;
    File *files;
    Pick picks[MAX_CONTENDERS];
    int pick_count;
    bool has_programs; /* and not XML alone */
} Choice;

const char *topology_spec(const Job *job) {
    return job->values[FLAG_TOPOLOGY] ? job->values[FLAG_TOPOLOGY] : "switch";
}

/* ---- Choosing ---- */

static bool know_collective(Job *job) {
    const char *wanted = job->values[FLAG_COLLECTIVE];
    char names[256] = "";
    for (PlaitCollective kind = 0; wanted && plait_collective_name(kind); kind++) {
        if (!strcmp(plait_collective_name(kind), wanted)) return true;
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", kind ? ", " : "",
                 plait_collective_name(kind));
    }
    return !wanted ||
           refuse(job, PLAIT_BAD_USAGE, "there is no collective '%s'; the collectives are %s", wanted, names);
}

static bool is_named(const Job *job, const PlaitEntry *entry) {
    for (int at = 0; at < job->entry_names.count; at++)
        if (!strcmp(job->entry_names.at[at], entry->name)) return true;
    return false;
}

static bool is_of_wanted_kind(const Job *job, const PlaitEntry *entry) {
    const char *wanted = job->values[FLAG_COLLECTIVE];
    return !wanted || !strcmp(wanted, plait_collective_name(entry->collective));
}

static bool pick_from(Choice *choice, const File *file) {
    Job *job = choice->job;
    const bool has_one = count_collectives(file->entries) == 1;
    const int before = choice->pick_count;
    const PlaitEntry *entry = NULL;
    for (int number = 0; (entry = plait_entry(file->entries, number)); number++) {
        const bool named = is_named(job, entry);
        if (named && !entry->is_collective)
            return refuse(job, PLAIT_BAD_USAGE, "'%s' is a function, not a collective", entry->name);
        if (named && !is_of_wanted_kind(job, entry))
            return refuse(job, PLAIT_BAD_USAGE, "'%s' implements %s, not %s", entry->name,
                          plait_collective_name(entry->collective), job->values[FLAG_COLLECTIVE]);
        if (!entry->is_collective || !is_of_wanted_kind(job, entry)) continue;
        if (!named && !has_one && job->entry_names.count) continue;
        if (choice->pick_count == MAX_CONTENDERS)
            return refuse(job, PLAIT_BAD_USAGE, "at most %d algorithms can be compared", MAX_CONTENDERS);
        const bool is_optional = !named && (!has_one || job->values[FLAG_COLLECTIVE]);
        choice->picks[choice->pick_count++] = (Pick){file, number, entry, is_optional, NULL};
        choice->has_programs |= !plait_source_is_xml(file->source);
    }
    if (choice->pick_count == before && job->files.count > 1)
        give_note(job, "nothing is taken from %s, which has no such collective", file->path);
    return true;
}

static bool all_names_are_found(const Choice *choice) {
    Job *job = choice->job;
    for (int at = 0; at < job->entry_names.count; at++) {
        int file = 0;
        while (file < job->files.count &&
               find_entry(choice->files[file].entries, job->entry_names.at[at]) < 0)
            file++;
        if (file == job->files.count)
            return refuse(job, PLAIT_BAD_USAGE, "there is no collective '%s'; `plait check %s` lists them",
                          job->entry_names.at[at], job->files.count == 1 ? job->files.at[0] : "FILE");
    }
    return true;
}

static bool all_are_alike(const Choice *choice) {
    Job *job = choice->job;
    const char *wanted = job->values[FLAG_COLLECTIVE];
    if (!choice->pick_count)
        return refuse(job, PLAIT_BAD_USAGE, "there is no %s to simulate", wanted ? wanted : "collective");
    const PlaitEntry *first = choice->picks[0].entry;
    for (const Pick *pick = choice->picks; pick < choice->picks + choice->pick_count; pick++)
        if (pick->entry->collective != first->collective)
            return refuse(job, PLAIT_BAD_USAGE,
                          "'%s' implements %s, but '%s' implements %s; choose with --collective or -e",
                          first->name, plait_collective_name(first->collective), pick->entry->name,
                          plait_collective_name(pick->entry->collective));
    return true;
}

static bool all_defines_are_taken(const Choice *choice) {
    const Pick *end = choice->picks + choice->pick_count;
    for (int define = 0; define < choice->job->define_names.count; define++) {
        const Pick *pick = choice->picks;
        while (pick < end && !define_is_taken(choice->job, define, pick->file->entries, pick->number)) pick++;
        if (pick == end) return refuse_unused_define(choice->job, define);
    }
    return true;
}

/* Beside programs, XML is spared the flags that only programs can take. */
static bool make_each_options(Choice *choice) {
    for (Pick *pick = choice->picks; pick < choice->picks + choice->pick_count; pick++) {
        const bool is_spared = choice->has_programs && plait_source_is_xml(pick->file->source);
        if (!options_for_entry(choice->job, pick->file->entries, pick->number, is_spared ? LOWERING_FLAGS : 0,
                               &pick->options))
            return false;
    }
    return true;
}

static bool choose(Choice *choice) {
    Job *job = choice->job;
    for (int at = 0; at < job->files.count; at++) {
        File *file = &choice->files[at];
        file->path = job->files.at[at];
        if (!succeeded(job, plait_source_read(file->path, &file->source)) ||
            !succeeded(job, plait_entries_read(file->source, &file->entries)) || !pick_from(choice, file))
            return false;
    }
    return all_names_are_found(choice) && all_are_alike(choice) && all_defines_are_taken(choice) &&
           make_each_options(choice);
}

/* ---- Compiling ---- */

/* Without -n, the first algorithm that must be there and that fixes its ranks says how many there are; else
 * the topology does. */
static bool settle_ranks(const Choice *choice, int *ranks) {
    Job *job = choice->job;
    *ranks = job->ranks;
    for (const Pick *pick = choice->picks; !*ranks && pick < choice->picks + choice->pick_count; pick++)
        if ((!pick->is_optional || !choice->has_programs) &&
            !succeeded(job, plait_entry_ranks(pick->file->entries, pick->number, pick->options, ranks)))
            return false;
    if (!*ranks && !job->values[FLAG_TOPOLOGY])
        return refuse(job, PLAIT_BAD_USAGE, "`plait sim` needs a number of ranks: give -n");
    if (!open_topology(job, topology_spec(job), *ranks)) return false;
    if (!*ranks) *ranks = plait_topology_ranks(job->topology);
    return true;
}

static void leave_out(Job *job, const Pick *pick, const char *reason) {
    give_note(job, "'%s' is left out: %s", pick->entry->name, reason);
    if (job->result)
        json_array_append_new(result_list(job, "left_out"),
                              json_pack("{so so so}", "name", json_text(pick->entry->name), "path",
                                        json_text(pick->file->path), "reason", json_text(reason)));
}

/* A compile that fails, but succeeds without the topology, lacked only a link. */
static bool lacks_only_links(const Pick *pick) {
    PlaitSchedule *schedule = NULL;
    plait_set_topology(pick->options, NULL);
    plait_set_listener(pick->options, NULL, NULL);
    plait_error_free(plait_compile_collective(pick->file->source, pick->options, &schedule));
    const bool compiles = schedule;
    plait_schedule_free(schedule);
    return compiles;
}

/* The schedule stays NULL for one that is left out. */
static bool compile_pick(Job *job, const Pick *pick, int ranks, PlaitSchedule **schedule) {
    const char *refusal = NULL;
    if (pick->is_optional && !succeeded(job, plait_entry_refusal(pick->file->entries, pick->number,
                                                                 pick->options, ranks, &refusal)))
        return false;
    if (refusal) {
        leave_out(job, pick, refusal);
        return true;
    }
    plait_set_ranks(pick->options, ranks);
    plait_set_topology(pick->options, job->topology);
    const PlaitError *error = plait_compile_collective(pick->file->source, pick->options, schedule);
    if (!error || error->status != PLAIT_BAD_INPUT || !pick->is_optional || !lacks_only_links(pick))
        return succeeded(job, error);
    leave_out(job, pick, error->message);
    plait_error_free(error);
    return true;
}

/* Files often give their algorithms the same name, or none. */
static char *label_for(const Choice *choice, const Pick *pick) {
    const char *name = pick->entry->name;
    bool is_unique = *name;
    for (const Pick *other = choice->picks; other < choice->picks + choice->pick_count; other++)
        is_unique &= other == pick || strcmp(other->entry->name, name) != 0;
    if (is_unique) return strdup(name);
    if (plait_source_is_xml(pick->file->source)) return strdup(pick->file->path);
    const size_t bytes = strlen(pick->file->path) + strlen(name) + 2;
    char *label = malloc(bytes);
    if (label) snprintf(label, bytes, "%s:%s", pick->file->path, name);
    return label;
}

static bool compile_all(const Choice *choice, Contenders *contenders) {
    Job *job = choice->job;
    int ranks = 0;
    if (!settle_ranks(choice, &ranks)) return false;
    for (int at = 0; at < choice->pick_count; at++) {
        const Pick *pick = &choice->picks[at];
        PlaitSchedule *schedule = NULL;
        show_count(job, "compiling", pick->entry->name, at, choice->pick_count);
        if (!compile_pick(job, pick, ranks, &schedule)) return false;
        if (!schedule) continue;
        char *label = label_for(choice, pick);
        contenders->labels[contenders->count] = label;
        contenders->schedules[contenders->count++] = schedule;
        if (!label) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
        if (!is_sound(job, plait_verdict(schedule))) return false;
    }
    return contenders->count ||
           refuse(job, PLAIT_BAD_INPUT, "no algorithm is left for %d ranks on this topology", ranks);
}

bool gather_contenders(Job *job, Contenders *contenders) {
    if (!has_file(job) || !know_collective(job)) return false;
    Choice choice = {.job = job, .files = calloc((size_t)job->files.count, sizeof(File))};
    if (!choice.files) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    const bool done = choose(&choice) && compile_all(&choice, contenders);
    for (int at = 0; at < choice.pick_count; at++) plait_options_free(choice.picks[at].options);
    for (int at = 0; at < job->files.count; at++) {
        plait_entries_free(choice.files[at].entries);
        plait_source_free(choice.files[at].source);
    }
    free(choice.files);
    return done;
}

void contenders_free(Contenders *contenders) {
    for (int at = 0; at < contenders->count; at++) {
        plait_schedule_free(contenders->schedules[at]);
        free(contenders->labels[at]);
    }
}
