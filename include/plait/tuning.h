/* Timing collectives, and choosing a communicator's algorithms by measurement (docs/tuning.md). The
 * conventions are those of plait.h. Every function here but the `free` is collective, and a failure aborts
 * the communicator. */
#ifndef PLAIT_TUNING_H
#define PLAIT_TUNING_H

#include <plait/comm.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the call many times, one after another, and gives all ranks the slowest rank's mean time. With a
 * `repeat` of 0, that is the best of a few rounds of some milliseconds. */
PLAIT_API const PlaitError *plait_comm_time(PlaitComm *comm, const PlaitCall *call, int repeat,
                                            double *seconds);

typedef struct PlaitTuning PlaitTuning; /* measurements; it borrows the communicator */

/* Fails at once if the tuning file could not be written. */
PLAIT_API const PlaitError *plait_tuning_new(PlaitComm *comm, PlaitTuning **tuning);
PLAIT_API void plait_tuning_free(PlaitTuning *tuning);

typedef struct {
    int64_t bytes; /* of the call that was timed */
    int count;     /* of the algorithms in which all ranks add in the same order */
    const char *const *names;
    const double *seconds;
    int simulated, chosen; /* the simulator's choice stays unless another is clearly faster */
} PlaitMeasurement;

/* Times those algorithms in turn, on f32 sums of about this size. The choice will serve the calls up to the
 * next power of two, and above the one before. The measurement lasts until the next such call. */
PLAIT_API const PlaitError *plait_tuning_measure(PlaitTuning *tuning, PlaitCollective collective,
                                                 int64_t bytes, const PlaitMeasurement **measurement);

/* Rank 0 adds the choices to the tuning file, for communicators that are made later. `path` may be NULL; on
 * other ranks it gets NULL. */
PLAIT_API const PlaitError *plait_tuning_save(PlaitTuning *tuning, const char **path);

#ifdef __cplusplus
}
#endif

#endif
