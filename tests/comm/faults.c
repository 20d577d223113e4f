/* Scenarios that go wrong. Each rank prints "RANK STATUS MESSAGE" for the first error that it gets. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "scenario.h"

enum { ROOM = 1 << 20 };

static void report(PlaitComm *comm, const PlaitError *error) {
    printf("%d %d %s\n", plait_comm_info(comm)->rank, error ? (int)error->status : 0,
           error ? error->message : "no error");
    const PlaitError *again = error ? plait_comm_barrier(comm) : NULL;
    if (error && (!again || strcmp(again->message, error->message) != 0))
        give_up("the next call did not fail alike");
    plait_error_free(again);
    plait_error_free(error);
}

static bool is_last(const PlaitComm *comm) {
    return plait_comm_info(comm)->rank == plait_comm_info(comm)->ranks - 1;
}

static void change_call(PlaitComm *comm, PlaitCall *call, const char *field, const char *text) {
    const long value = strtol(text, NULL, 10);
    if (!strcmp(field, "collective")) call->collective = (PlaitCollective)value;
    if (!strcmp(field, "count")) call->count = (size_t)value;
    if (!strcmp(field, "type")) call->type = (PlaitType)value;
    if (!strcmp(field, "reduction")) call->reduction = (PlaitReduction)value;
    if (!strcmp(field, "root")) call->root = (int)value;
    if (!strcmp(field, "input")) call->input = value ? (char *)call->output + value : NULL;
    if (!strcmp(field, "algorithm")) must(plait_comm_find_algorithm(comm, text, &call->algorithm));
}

/* Arguments: own or private; a collective; a count; and a field with the value that the last rank gives it.
 */
static void differ(PlaitComm *comm, char **arguments) {
    const bool own = !strcmp(arguments[0], "own");
    char *memory = own ? NULL : calloc(2, ROOM);
    if (own) must(plait_comm_allocate(comm, 2 * (size_t)ROOM, (void **)&memory));
    PlaitCall call = {.input = memory, .output = memory + ROOM, .type = PLAIT_F32};
    change_call(comm, &call, "collective", arguments[1]);
    change_call(comm, &call, "count", arguments[2]);
    must(plait_comm_run(comm, &call));
    const PlaitError *error =
        plait_comm_barrier(comm); /* a slow rank may hear of the fault while still in it */
    if (is_last(comm)) change_call(comm, &call, arguments[3], arguments[4]);
    report(comm, error ? error : plait_comm_run(comm, &call));
    if (!own) free(memory);
}

/* The last rank stalls, leaves or aborts. */
static void desert(PlaitComm *comm, char **arguments) {
    must(plait_comm_barrier(comm));
    plait_comm_set_timeout(comm, strcmp(arguments[0], "stall") != 0 ? 60 : 0.2);
    if (is_last(comm)) nanosleep(&(struct timespec){.tv_nsec = 700000000}, NULL);
    if (is_last(comm) && !strcmp(arguments[0], "leave")) return;
    if (is_last(comm) && !strcmp(arguments[0], "abort")) plait_comm_abort(comm, "100% out of patience");
    report(comm, plait_comm_barrier(comm));
}

/* Makes calls of every kind and size until one fails. It says "running" first. */
static void endless(PlaitComm *comm, char **arguments) {
    (void)arguments;
    char *buffers[2] = {calloc(2, ROOM), NULL};
    must(plait_comm_allocate(comm, 2 * (size_t)ROOM, (void **)&buffers[1]));
    const int ranks = plait_comm_info(comm)->ranks;
    const PlaitError *error = NULL;
    puts("running");
    for (unsigned seed = 1; !error;) {
        char *memory = buffers[rand_r(&seed) % 2];
        PlaitCall call = {(PlaitCollective)(rand_r(&seed) % PLAIT_CUSTOM), memory, memory + ROOM,
                          .type = PLAIT_U8};
        call.count = (size_t)(ROOM / ranks) >> rand_r(&seed) % 20;
        call.root = rand_r(&seed) % ranks;
        error = plait_comm_run(comm, &call);
    }
    report(comm, error);
    free(buffers[0]);
}

const Scenario fault_scenarios[] = {
    {"differ", differ}, {"desert", desert}, {"endless", endless}, {NULL, NULL}};
