/* Finding other programs and running them, several at a time and never through a shell. */
#ifndef PLAIT_DRIVER_PROCESS_H
#define PLAIT_DRIVER_PROCESS_H

#include "base/vec.h"

typedef VEC(const char *) Words;

/* Appends the words of a line. Blanks part them, except in quotes or after a backslash. */
void words_split(Context *ctx, Words *words, const char *line);

/* The executable file that a shell would run for this name, or NULL. */
const char *program_find(Context *ctx, const char *name);

int usable_cores(void);

typedef struct {
    Words command;      /* starts with the program's path */
    const char *output; /* standard output and error; NULL if the job never ran */
    bool failed;
    int signal; /* that ended it, or 0 */
} Job;

/* Runs the jobs in order, at most one per core, and starts no more once one has failed. Returns a job
 * that failed, or NULL. Where the host program ignores SIGCHLD, failures cannot be seen. */
const Job *jobs_run(Context *ctx, Job *jobs, int count);

#endif
