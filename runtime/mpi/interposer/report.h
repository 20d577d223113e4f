/* Who served each call, and why; PLAIT_MPI_REPORT prints the counts at the end. */
#ifndef PLAIT_RUNTIME_MPI_INTERPOSER_REPORT_H
#define PLAIT_RUNTIME_MPI_INTERPOSER_REPORT_H

#include <stdbool.h>

typedef enum {
    CALL_ALLREDUCE,
    CALL_ALLGATHER,
    CALL_REDUCE_SCATTER_BLOCK,
    CALL_ALLTOALL,
    CALL_BCAST,
    CALL_COUNT
} Call;
const char *call_name(Call call);

/* All but the first are reasons to pass a call on. In a correct program, each holds on all ranks or on none.
 */
typedef enum {
    TAKEN,
    PASS_OPERATION,
    PASS_DATATYPE,
    PASS_EMPTY,
    PASS_HUGE,
    PASS_ONE_RANK,
    PASS_INTERCOMMUNICATOR,
    PASS_MANY_COMMUNICATORS,
    PASS_SET_UP_FAILED,
    PASS_NOT_RUNNING,
    PASS_INVALID,
    ROUTE_COUNT
} Route;

extern bool report_wanted; /* settled when the library is loaded */
void report_count(Call call, Route route);
void report_communicator(int hosts);
void report_print(void);

#endif
