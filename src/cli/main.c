/* The table of commands, and the start and the end of every invocation. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/ranks.h"

#define ALWAYS (FLAG_BIT(FLAG_JSON) | FLAG_BIT(FLAG_HELP))
#define ANY_ENTRY (ALWAYS | FLAG_BIT(FLAG_ENTRY) | FLAG_BIT(FLAG_DEFINE) | FLAG_BIT(FLAG_TIME_PASSES))
#define COMPILING \
    (ANY_ENTRY | FLAG_BIT(FLAG_INPUT) | FLAG_BIT(FLAG_GRAD) | FLAG_BIT(FLAG_TARGET) | \
     FLAGS_FROM(FLAG_MACHINE, FLAG_NO_PIPELINE) | FLAG_BIT(FLAG_DUMP_AFTER) | FLAG_BIT(FLAG_VERIFY) | \
     FLAG_BIT(FLAG_INSTRUMENT))
#define LOWERING (FLAGS_FROM(FLAG_RANKS, FLAG_TOPOLOGY) | FLAGS_FROM(FLAG_MIN_BYTES, FLAG_NO_HOIST_WAITS))
#define SIZE_RANGE FLAGS_FROM(FLAG_MIN_BYTES, FLAG_MAX_BYTES)
#define RUNNING \
    (COMPILING | FLAGS_FROM(FLAG_RANKS, FLAG_BYTES) | FLAGS_FROM(FLAG_RUNTIME, FLAG_OP) | \
     FLAG_BIT(FLAG_THREADS) | FLAG_BIT(FLAG_SEED))

static const Command commands[] = {
    {"run", "FILE [-i IN.npz] [-o OUT.npz] [-n RANKS]", "compile a function or a collective, and run it",
     "plait run lib/nn.plait -e softmax -D C=1000\n"
     "plait run lib/mhc.plait -e mhc_layer --grad -i in.npz -o out.npz\n"
     "plait run lib/collectives.plait -e ring_allreduce -n 4 --op max -i in.npz -o out.npz\n"
     "mpiexec -n 8 plait run allreduce.xml -i in.npz -o out.npz\n",
     RUNNING | FLAG_BIT(FLAG_OUTPUT), .run = command_run, .runs_ranks = true},
    {"build", "FILE -o DIR", "write a function as C, or a collective as MSCCL XML or as C for MPI",
     "plait build lib/nn.plait -e layernorm --grad -D C=1024 -o layernorm\n"
     "plait build lib/nn.plait -e softmax --machine neon -D C=1000 -o softmax\n"
     "plait build lib/collectives.plait -e ring_allreduce -n 8 --target msccl -o xml\n"
     "plait build lib/collectives.plait -e ring_allreduce -n 8 --target mpi -o ring\n"
     "plait build xml/ring_allreduce.xml --target msccl --runtime rccl -o rccl\n",
     COMPILING | LOWERING | FLAG_BIT(FLAG_OUTPUT), .run = command_build},
    {"check", "FILE [-n RANKS]", "validate functions, and prove collectives and MSCCL XML",
     "plait check lib/collectives.plait -e ring_allreduce -n 8\n"
     "plait check allreduce.xml --bytes 64M --runtime rccl\n"
     "plait check lib/mhc.plait -e mhc_layer --grad -D n=4\n",
     COMPILING | LOWERING | FLAG_BIT(FLAG_BYTES), .run = command_check, .prefers_collectives = true},
    {"sim", "FILE... [-n RANKS] [--topology SPEC]", "predict the time of collectives, and rank them",
     "plait sim lib/collectives.plait --collective allreduce -n 16 --topology dgx-a100:nodes=2\n"
     "plait sim lib/collectives.plait -e ring_allreduce -n 8 --bytes 4M --html ring.html\n"
     "plait sim mine.xml theirs.xml --topology topo.txt --min-bytes 1K --max-bytes 64M\n",
     ANY_ENTRY | FLAG_BIT(FLAG_RANKS) | (COLLECTIVE_FLAGS & ~FLAGS_FROM(FLAG_TYPE, FLAG_SHOW_RANK)),
     .run = command_sim, .compares = true},
    {"bench", "FILE [--check] [-n RANKS]", "time a function and its gradients, or a collective at many sizes",
     "plait bench lib/mhc.plait -e mhc_layer --grad -D B=256 -D n=4 -D C=1024 --check\n"
     "plait bench lib/nn.plait -e layernorm -D B=2048 -D C=1024 --threads 2 --instrument\n"
     "plait bench --collective allreduce -n 2 --max-bytes 16M\n"
     "plait bench lib/collectives.plait -e ring_allgather -n 4 --type bf16 --own-buffers\n",
     RUNNING | FLAG_BIT(FLAG_CHECK) | FLAG_BIT(FLAG_REPEAT) | SIZE_RANGE | FLAG_BIT(FLAG_OWN_BUFFERS),
     .run = command_bench, .runs_ranks = true},
    {"tune", "-n RANKS [--collective KIND]",
     "measure the library's algorithms, so that later jobs take the fastest",
     "plait tune -n 4\n"
     "mpiexec -n 16 plait tune --collective allreduce --max-bytes 256M\n",
     ALWAYS | FLAG_BIT(FLAG_RANKS) | FLAG_BIT(FLAG_COLLECTIVE) | FLAG_BIT(FLAG_BYTES) | SIZE_RANGE,
     .run = command_tune, .runs_ranks = true},
    {"opt", "FILE [-p PASS,... | --until PASS]", "run passes on source or IR text, and print IR text",
     "plait opt lib/nn.plait -e softmax -p simplify,differentiate\n"
     "plait opt lib/nn.plait -e softmax -D C=64 --until lower-graph\n"
     "plait opt --list-passes\n",
     COMPILING | FLAG_BIT(FLAG_RANKS) | FLAG_BIT(FLAG_PASSES) | FLAG_BIT(FLAG_UNTIL) |
         FLAG_BIT(FLAG_LIST_PASSES),
     .run = command_opt},
    {"explain", "FILE [--dot]", "show what was saved, fused, placed or scheduled, and why",
     "plait explain lib/mhc.plait -e mhc_layer --grad -D n=4 -D C=1024\n"
     "plait explain lib/nn.plait -e layernorm --dot | dot -Tsvg > layernorm.svg\n"
     "plait explain lib/collectives.plait -e ring_allreduce -n 4 --show-rank 2\n",
     COMPILING | LOWERING | FLAG_BIT(FLAG_DOT) | FLAG_BIT(FLAG_SHOW_RANK), .run = command_explain,
     .prefers_collectives = true},
    {"targets", "", "list the targets and machines, and what can run here", "plait targets\n", ALWAYS,
     .run = command_targets},
};

const Command *command_at(int number) {
    return number < COUNT_OF(commands) ? &commands[number] : NULL;
}

static bool find_command(Job *job, const char *name) {
    for (int number = 0; command_at(number); number++)
        if (!strcmp(command_at(number)->name, name)) job->command = command_at(number);
    return job->command ||
           refuse(job, PLAIT_BAD_USAGE, "there is no command '%s'; `plait --help` lists them", name);
}

/* Known before the other words are judged, so that a usage error comes out as JSON too. */
static bool asks_for_json(int count, char **words) {
    for (int at = 0; at < count && strcmp(words[at], "--") != 0; at++)
        if (!strcmp(words[at], "--json")) return true;
    return false;
}

static void print_help_alone(Job *job) {
    json_decref(job->result);
    job->result = NULL;
    print_help(job->command);
}

static void dispatch(Job *job, int count, char **words) {
    if (!count) {
        refuse(job, PLAIT_BAD_USAGE, "no command was given; `plait --help` lists them");
    } else if (!strcmp(words[0], "--version")) {
        printf("plait %s\n", plait_version());
    } else if (!strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help")) {
        if (count == 1 || find_command(job, words[1])) print_help_alone(job);
    } else {
        if (asks_for_json(count, words)) job->result = json_pack("{sb}", "ok", true);
        if (!find_command(job, words[0]) || (job->command->runs_ranks && !join_mpi_job(job)) ||
            !parse_arguments(job, count - 1, words + 1))
            return;
        if (job->values[FLAG_HELP])
            print_help_alone(job);
        else if (make_options(job))
            job->command->run(job);
    }
}

void finish_output(Job *job) {
    erase_progress(job);
    if (job->result) {
        json_object_set_new(job->result, "ok", json_boolean(job->status == PLAIT_OK));
        json_dumpf(job->result, stdout, JSON_INDENT(2));
        putchar('\n');
        json_decref(job->result);
        job->result = NULL;
    }
    if (fflush(stdout) == 0 && !ferror(stdout)) return;
    const PlaitStatus status = job->status ? job->status : PLAIT_UNAVAILABLE;
    refuse(job, status, "cannot write to standard output: %s", strerror(errno));
    clearerr(stdout);
}

int main(int count, char **words) {
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is a failed write, which is cleaned up */
    Job job = {.shows_progress = stderr_is_terminal()};
    dispatch(&job, count > 0 ? count - 1 : 0, words + 1);
    end_ranks(&job);
    finish_output(&job);
    json_decref(job.warnings);
    plait_schedule_free(job.schedule);
    plait_entries_free(job.entries);
    plait_module_free(job.module);
    plait_arrays_free(job.inputs);
    plait_arrays_free(job.all_inputs);
    plait_source_free(job.source);
    plait_options_free(job.options);
    plait_topology_free(job.topology);
    free((void *)job.passes);
    free((void *)job.word_memory);
    return (int)job.status;
}
