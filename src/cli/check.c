/* `plait check`: validates functions and proves collectives. The verdict on the whole comes first on stdout,
 * so the lines on the entries wait in memory until all are judged. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"

enum { LINE_BYTES = 2048, MOST_RANKS_TRIED = 1024 };

/* Without -n, an open collective is proved for those of these that it allows. */
static const int sample_ranks[] = {2, 3, 4, 5, 6, 7, 8, 12, 16};

#define FUNCTION_FLAGS \
    (FLAG_BIT(FLAG_INPUT) | FLAG_BIT(FLAG_GRAD) | FLAG_BIT(FLAG_TARGET) | \
     FLAGS_FROM(FLAG_MACHINE, FLAG_NO_PIPELINE) | FLAG_BIT(FLAG_DUMP_AFTER) | FLAG_BIT(FLAG_INSTRUMENT))

typedef struct {
    const char *word; /* NULL while nothing was judged */
    char summary[LINE_BYTES];
    bool result_unchecked;
} Outcome;

typedef struct {
    Job *job;
    Outcome whole; /* the first fault */
    int proved;    /* collectives */
    FILE *lines;   /* one for each entry */
    int name_width;
} Checker;

static bool is_fault(const Outcome *outcome) {
    return outcome->word && strcmp(outcome->word, "ok") != 0;
}

static void set_outcome(Outcome *outcome, const char *word, const char *summary) {
    outcome->word = word;
    snprintf(outcome->summary, sizeof outcome->summary, "%.*s", LINE_BYTES - 1, summary);
    make_printable(outcome->summary);
}

/* Wrong usage, or a lack in this machine, says nothing about the file, so it gets no verdict. */
static bool can_go_on(const Job *job) {
    return job->status == PLAIT_OK || job->status == PLAIT_BAD_INPUT;
}

static bool passes(Job *job, const PlaitError *error, Outcome *outcome) {
    if (error) set_outcome(outcome, "malformed", error->message);
    return succeeded(job, error);
}

static void prove(Job *job, const PlaitOptions *options, Outcome *outcome) {
    PlaitSchedule *schedule = NULL;
    if (!passes(job, plait_compile_collective(job->source, options, &schedule), outcome)) return;
    const PlaitVerdict *verdict = plait_verdict(schedule);
    set_outcome(outcome, verdict->word, verdict->summary);
    outcome->result_unchecked = !verdict->result_checked;
    const bool fits = !is_sound(job, verdict) || !job->values[FLAG_RUNTIME] ||
                      passes(job, plait_schedule_fits(schedule), outcome);
    if (job->result) {
        json_t *proof = json_proof(schedule);
        if (job->values[FLAG_RUNTIME] && verdict->kind == PLAIT_SOUND)
            json_object_set_new(proof, "fits_runtime", json_boolean(fits));
        json_array_append_new(result_list(job, "proofs"), proof);
    }
    plait_schedule_free(schedule);
}

/* ---- One entry among several, or for several numbers of ranks ---- */

typedef struct {
    int number;
    const PlaitEntry *entry;
    PlaitOptions *options;
    Outcome outcome;
    int ranks[COUNT_OF(sample_ranks)], rank_count; /* that it was tried for; only the last may have failed */
    const char *refusal;                           /* the last */
} Trial;

static void try_ranks(Job *job, Trial *trial, int ranks) {
    const PlaitError *error =
        plait_entry_refusal(job->entries, trial->number, trial->options, ranks, &trial->refusal);
    if (!error && trial->refusal) return;
    trial->ranks[trial->rank_count++] = ranks;
    plait_set_ranks(trial->options, ranks);
    if (passes(job, error, &trial->outcome)) prove(job, trial->options, &trial->outcome);
}

static void try_collective(Job *job, Trial *trial) {
    int ranks = job->ranks;
    if (!ranks &&
        !passes(job, plait_entry_ranks(job->entries, trial->number, trial->options, &ranks), &trial->outcome))
        return;
    if (!ranks && job->topology) ranks = plait_topology_ranks(job->topology);
    if (ranks) {
        try_ranks(job, trial, ranks);
        return;
    }
    for (int at = 0; at < COUNT_OF(sample_ranks) && !is_fault(&trial->outcome); at++)
        try_ranks(job, trial, sample_ranks[at]);
    for (ranks = 2; ranks <= MOST_RANKS_TRIED && !trial->rank_count; ranks++) try_ranks(job, trial, ranks);
}

static void print_ranks(FILE *out, const int *ranks, int count) {
    for (int at = 0; at < count; at++)
        fprintf(out, "%s%d", !at ? "" : at + 1 < count ? ", " : " and ", ranks[at]);
    fputs(count == 1 && ranks[0] == 1 ? " rank" : " ranks", out);
}

static void print_trial(const Checker *checker, const Trial *trial) {
    FILE *out = checker->lines;
    const Outcome *outcome = &trial->outcome;
    fprintf(out, "%-*s  ", checker->name_width, trial->entry->name);
    if (!outcome->word) {
        fprintf(out, "not checked: %s", outcome->summary);
    } else if (is_fault(outcome)) {
        fprintf(out, "%s: %s", outcome->word, outcome->summary);
    } else if (!trial->entry->is_collective) {
        fputs("a valid function", out);
    } else {
        fputs(outcome->result_unchecked ? "no race or deadlock, but no postcondition, for " : "proved for ",
              out);
        print_ranks(out, trial->ranks, trial->rank_count);
    }
    fputc('\n', out);
}

static void record_trial(Checker *checker, Trial *trial) {
    Job *job = checker->job;
    Outcome *outcome = &trial->outcome;
    char line[2 * LINE_BYTES];
    if (!outcome->word) set_outcome(outcome, NULL, trial->refusal);
    if (is_fault(outcome) && trial->rank_count && !job->ranks) {
        snprintf(line, sizeof line, "for %d ranks, %s", trial->ranks[trial->rank_count - 1],
                 outcome->summary);
        set_outcome(outcome, outcome->word, line);
    }
    if (is_fault(outcome) && !is_fault(&checker->whole)) {
        snprintf(line, sizeof line, "%s: %s", trial->entry->name, outcome->summary);
        set_outcome(&checker->whole, outcome->word, line);
    }
    checker->proved += trial->entry->is_collective && outcome->word;
    print_trial(checker, trial);
    if (job->result)
        json_array_append_new(result_list(job, "entries"),
                              json_pack("{so so so}", "name", json_text(trial->entry->name), "verdict",
                                        json_text(outcome->word), "summary", json_text(outcome->summary)));
}

/* In a file with both, the flags for functions are not held against the collectives. */
static void check_entry(Checker *checker, int number, bool is_alone) {
    Job *job = checker->job;
    Trial trial = {.number = number, .entry = plait_entry(job->entries, number), .options = job->options};
    const bool has_functions = !plait_entry(job->entries, 0)->is_collective;
    const FlagSet left_out = trial.entry->is_collective && has_functions ? FUNCTION_FLAGS : 0;
    if (!is_alone && !options_for_entry(job, job->entries, number, left_out, &trial.options)) return;
    if (trial.entry->is_collective)
        try_collective(job, &trial);
    else if (passes(job, plait_check(job->source, trial.options), &trial.outcome))
        trial.outcome.word = "ok";
    if (can_go_on(job)) record_trial(checker, &trial);
    if (!is_alone) plait_options_free(trial.options);
}

static bool all_defines_are_taken(Job *job) {
    for (int define = 0; define < job->define_names.count; define++) {
        int number = 0;
        while (plait_entry(job->entries, number) && !define_is_taken(job, define, job->entries, number))
            number++;
        if (!plait_entry(job->entries, number)) return refuse_unused_define(job, define);
    }
    return true;
}

static void check_every_entry(Checker *checker) {
    Job *job = checker->job;
    if (!all_defines_are_taken(job)) return;
    int count = 0;
    for (; plait_entry(job->entries, count); count++) {
        const int width = (int)strlen(plait_entry(job->entries, count)->name);
        if (width > checker->name_width) checker->name_width = width;
    }
    for (int number = 0; number < count && can_go_on(job); number++) {
        show_count(job, "checking", plait_entry(job->entries, number)->name, number, count);
        check_entry(checker, number, false);
    }
}

/* ---- The whole ---- */

static void require_some_proof(Checker *checker) {
    Job *job = checker->job;
    if (checker->proved || job->status) return;
    if (job->ranks || job->topology)
        refuse(job, PLAIT_BAD_INPUT, "nothing was proved: no collective here allows %d ranks",
               job->ranks ? job->ranks : plait_topology_ranks(job->topology));
    else
        refuse(job, PLAIT_BAD_USAGE, "nothing was proved: give a number of ranks with -n");
    set_outcome(&checker->whole, "malformed", "no collective here allows that number of ranks");
}

static bool ranks_are_open(Job *job) {
    int ranks = 0;
    if (job->ranks || job->topology || chosen_entry(job) < 0) return false;
    const PlaitError *error = plait_entry_ranks(job->entries, chosen_entry(job), job->options, &ranks);
    plait_error_free(error);
    return !error && !ranks;
}

static void check_collectives(Checker *checker) {
    Job *job = checker->job;
    const bool has_several = !job->values[FLAG_ENTRY] && plait_entry(job->entries, 1);
    if (has_several && !plait_entry(job->entries, 0)->is_collective && !take_inputs_of_rank(job, -1)) return;
    if (!open_topology_for_entry(job)) return;
    if (!has_several && !ranks_are_open(job)) {
        prove(job, job->options, &checker->whole);
        return;
    }
    if (has_several)
        check_every_entry(checker);
    else
        check_entry(checker, chosen_entry(job), true);
    require_some_proof(checker);
}

static bool names_xml(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && !strcasecmp(ending, ".xml");
}

/* A file that cannot be read is malformed. For XML, the verdict says why. */
static bool open_source(Job *job, Outcome *outcome) {
    if (!has_file(job)) return false;
    if (names_xml(job->files.at[0]) && !job->values[FLAG_INPUT])
        return passes(job, plait_source_read(job->files.at[0], &job->source), outcome);
    if (!open_files(job)) outcome->word = "malformed";
    return !outcome->word;
}

static void judge(Checker *checker) {
    Job *job = checker->job;
    bool is_collective = false;
    if (!open_source(job, &checker->whole) || !choose_half(job, &is_collective)) return;
    if (is_collective || (!job->values[FLAG_ENTRY] && count_collectives(job->entries)))
        check_collectives(checker);
    else if (!take_inputs_of_rank(job, -1) || !succeeded(job, plait_check(job->source, job->options)))
        checker->whole.word = "malformed";
    if (!job->status) checker->whole.word = "ok";
}

static void print_verdict(Job *job, const Outcome *whole, const char *lines) {
    erase_progress(job);
    if (job->result) {
        json_object_set_new(job->result, "verdict", json_text(whole->word));
        json_object_set_new(job->result, "summary", json_text(whole->summary));
    } else {
        printf("%s%s%s\n%s", whole->word, *whole->summary ? ": " : "", whole->summary, lines);
    }
}

bool command_check(Job *job) {
    char *lines = NULL;
    size_t length = 0;
    Checker checker = {.job = job, .lines = open_memstream(&lines, &length)};
    if (!checker.lines) return refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    judge(&checker);
    if (fclose(checker.lines) != 0) refuse(job, PLAIT_UNAVAILABLE, "out of memory");
    if (can_go_on(job) && checker.whole.word) print_verdict(job, &checker.whole, lines);
    free(lines);
    return !job->status;
}
