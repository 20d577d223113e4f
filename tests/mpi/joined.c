/* Runs a scenario of tests/comm on the ranks of an MPI job. Rank 0 first prints how many hosts it has. */
#include <plait/mpi.h>
#include <stdio.h>
#include <string.h>

#include "../comm/scenario.h"

static void expect_refusal(MPI_Comm ranks, const char *words) {
    PlaitComm *comm = NULL;
    const PlaitError *error = plait_comm_init_mpi(ranks, 0, &comm);
    if (!error || comm || error->status != PLAIT_BAD_USAGE || !strstr(error->text, words))
        give_up("no error says '%s'", words);
    plait_error_free(error);
}

static const Scenario *find_scenario(const Scenario *list, const char *name) {
    while (list->name && strcmp(list->name, name) != 0) list++;
    return list->name ? list : NULL;
}

int main(int argc, char **argv) {
    expect_refusal(MPI_COMM_WORLD, "between MPI_Init() and MPI_Finalize()");
    if (argc < 2) give_up("usage: joined SCENARIO ARGUMENTS...");
    const Scenario *scenario = find_scenario(result_scenarios, argv[1]);
    if (!scenario) scenario = find_scenario(fault_scenarios, argv[1]);
    if (!scenario) give_up("there is no scenario '%s'", argv[1]);

    int threads = 0;
    MPI_Init_thread(NULL, NULL, strcmp(argv[1], "queued") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                    &threads);
    expect_refusal(MPI_COMM_NULL, "needs an intracommunicator");
    MPI_Comm ranks;
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks);
    PlaitComm *comm = NULL;
    must(plait_comm_init_mpi(ranks, 0, &comm));
    MPI_Comm_free(&ranks);
    if (plait_comm_info(comm)->rank == 0) printf("hosts: %d\n", plait_comm_info(comm)->hosts);
    fflush(stdout);
    scenario->run(comm, argv + 2);
    plait_comm_free(comm);
    return MPI_Finalize();
}
