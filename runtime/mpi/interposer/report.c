/* The counts behind PLAIT_MPI_REPORT. */
#include "runtime/mpi/interposer/report.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const route_names[ROUTE_COUNT] = {
    [TAKEN] = "by Plait",
    [PASS_OPERATION] = "by MPI (operation)",
    [PASS_DATATYPE] = "by MPI (datatype)",
    [PASS_EMPTY] = "by MPI (no data)",
    [PASS_HUGE] = "by MPI (2 GiB or more)",
    [PASS_ONE_RANK] = "by MPI (one rank)",
    [PASS_INTERCOMMUNICATOR] = "by MPI (intercommunicator)",
    [PASS_MANY_COMMUNICATORS] = "by MPI (many communicators)",
    [PASS_SET_UP_FAILED] = "by MPI (set-up failed)",
    [PASS_NOT_RUNNING] = "by MPI (outside MPI_Init)",
    [PASS_INVALID] = "by MPI (invalid arguments)",
};

bool report_wanted;
static atomic_ullong counts[CALL_COUNT][ROUTE_COUNT];
static atomic_ullong on_one_host, across_hosts;

__attribute__((constructor)) static void read_setting(void) {
    const char *setting = getenv("PLAIT_MPI_REPORT");
    report_wanted = setting && *setting && strcmp(setting, "0") != 0;
}

const char *call_name(Call call) {
    static const char *const names[CALL_COUNT] = {"MPI_Allreduce", "MPI_Allgather",
                                                  "MPI_Reduce_scatter_block", "MPI_Alltoall", "MPI_Bcast"};
    return names[call];
}

void report_count(Call call, Route route) {
    atomic_fetch_add_explicit(&counts[call][route], 1, memory_order_relaxed);
}

void report_communicator(int hosts) {
    atomic_fetch_add(hosts > 1 ? &across_hosts : &on_one_host, 1);
}

/* All in one write, so that the ranks' lines do not mix. */
void report_print(void) {
    if (!report_wanted) return;
    enum { LONGEST_LINE = 128 };
    char text[(CALL_COUNT * ROUTE_COUNT + 1) * LONGEST_LINE];
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int length =
        snprintf(text, LONGEST_LINE, "plait: rank %d: communicators: %llu on one host, %llu across hosts\n",
                 rank, atomic_load(&on_one_host), atomic_load(&across_hosts));
    for (Call call = 0; call < CALL_COUNT; call++)
        for (Route route = 0; route < ROUTE_COUNT; route++) {
            const unsigned long long count = atomic_load(&counts[call][route]);
            if (count)
                length += snprintf(text + length, LONGEST_LINE, "plait: rank %d: %s: %llu %s\n", rank,
                                   call_name(call), count, route_names[route]);
        }
    fputs(text, stderr);
}
