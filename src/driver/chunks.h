/* A chunk program, as the files of the driver share it. */
#ifndef PLAIT_DRIVER_CHUNKS_H
#define PLAIT_DRIVER_CHUNKS_H

#include <plait/collective.h>

#include "base/table.h"
#include "driver/progress.h"
#include "ir/chunks.h"

struct PlaitChunks {
    Context *ctx;
    ChunkProgram *program;
    Progress progress;
    Pos place;
    Table sources; /* by interned path */

    /* Each holds the last answer of its kind, so that asking again and again takes no more memory. */
    Context *verdict_memory, *text_memory;
    PlaitContribution *contributions; /* from malloc() */
    int contribution_capacity;
};

#endif
