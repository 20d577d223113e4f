/* The file of measured choices (docs/tuning.md). It has an entry for each kind of job that was tuned. */
#ifndef PLAIT_RUNTIME_TUNING_FILE_H
#define PLAIT_RUNTIME_TUNING_FILE_H

#include "runtime/choice.h"

/* What the file has for the chooser's job on this processor; nothing if there is no file. */
Preferences tuning_file_read(Chooser *chooser);

/* Makes its folder, and gives its path. Fails if it is turned off or could not be written. */
const char *tuning_file_prepare(Context *ctx);

/* Keeps all that the file has for other jobs, collectives and sizes. */
void tuning_file_merge(Chooser *chooser, const char *path, const Preferences *measured);

#endif
