/* The algorithms that `plait sim` compares. */
#ifndef PLAIT_CLI_CONTENDERS_H
#define PLAIT_CLI_CONTENDERS_H

#include "cli/cli.h"

enum { MAX_CONTENDERS = 256 };

typedef struct {
    PlaitSchedule *schedules[MAX_CONTENDERS]; /* all sound */
    char *labels[MAX_CONTENDERS];
    int count;
} Contenders;

/* Compiles what the files, -e and --collective name, and opens the job's topology for them. */
bool gather_contenders(Job *job, Contenders *contenders);
void contenders_free(Contenders *contenders);

const char *topology_spec(const Job *job); /* that of --topology, or the default */

#endif
