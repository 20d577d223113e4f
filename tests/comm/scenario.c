/* Runs a scenario on ranks that are threads or processes, or as one rank of a job that somebody else starts.
 *
 * Usage: comm_scenario threads|processes RANKS SCENARIO [ARGUMENT...]
 *        comm_scenario ID:RANK RANKS SCENARIO [ARGUMENT...] */
#include "scenario.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_RANKS = 64 };

typedef struct {
    const Scenario *scenario;
    char **arguments;
    PlaitComm *comm;
} Rank;

static const Scenario *scenario_named(const char *name) {
    const Scenario *const lists[] = {result_scenarios, fault_scenarios};
    for (size_t list = 0; list < 2; list++)
        for (const Scenario *scenario = lists[list]; scenario->name; scenario++)
            if (!strcmp(scenario->name, name)) return scenario;
    give_up("there is no scenario '%s'", name);
}

static void *run_rank(void *argument) {
    const Rank *rank = argument;
    rank->scenario->run(rank->comm, rank->arguments);
    plait_comm_free(rank->comm);
    return NULL;
}

static int run_threads(Rank model, int count) {
    PlaitComm *comms[MOST_RANKS];
    Rank ranks[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    must(plait_comm_init_all(count, 0, comms));
    for (int rank = 0; rank < count; rank++) {
        ranks[rank] = (Rank){model.scenario, model.arguments, comms[rank]};
        if (pthread_create(&threads[rank], NULL, run_rank, &ranks[rank])) give_up("cannot start a thread");
    }
    for (int rank = 0; rank < count; rank++) pthread_join(threads[rank], NULL);
    return 0;
}

static int join_and_run(Rank rank, const PlaitCommId *id, int count, int number) {
    must(plait_comm_init(id, count, number, 0, &rank.comm));
    run_rank(&rank);
    return 0;
}

static int run_processes(Rank model, int count) {
    PlaitCommId id;
    must(plait_comm_new_id(&id));
    for (int rank = 0; rank < count; rank++)
        if (!fork()) return join_and_run(model, &id, count, rank);
    int worst = 0;
    for (int status = 0; wait(&status) > 0;) worst |= status != 0;
    return worst;
}

int main(int count, char **arguments) {
    const int ranks = count < 4 ? 0 : (int)strtol(arguments[2], NULL, 10);
    if (ranks < 1 || ranks > MOST_RANKS)
        give_up("usage: comm_scenario threads|processes|ID:RANK RANKS SCENARIO [ARGUMENT...]");
    setvbuf(stdout, NULL, _IOLBF, 0);
    const Rank model = {scenario_named(arguments[3]), &arguments[4], NULL};
    const char *colon = strchr(arguments[1], ':');
    if (!colon)
        return strcmp(arguments[1], "threads") ? run_processes(model, ranks) : run_threads(model, ranks);
    PlaitCommId id;
    snprintf(id.text, sizeof id.text, "%.*s", (int)(colon - arguments[1]), arguments[1]);
    return join_and_run(model, &id, ranks, (int)strtol(colon + 1, NULL, 10));
}
