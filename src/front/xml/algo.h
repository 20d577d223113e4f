/* The <algo> tag, in any runtime's dialect. */
#ifndef PLAIT_FRONT_XML_ALGO_H
#define PLAIT_FRONT_XML_ALGO_H

#include "front/xml/element.h"
#include "ir/schedule.h"

typedef struct {
    Schedule schedule; /* without its collective and its ranks */
    CollectiveKind kind;
    int64_t ranks, loop_chunks, root;
    bool in_place;
} Algo;

Algo read_algo(const Element *element, int root); /* the root is as for xml_read() */

/* Adds the collective. `longest` is the largest i_chunks or o_chunks in the file. */
Schedule algo_schedule(Context *ctx, const Algo *algo, int64_t longest);

#endif
