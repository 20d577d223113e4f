/* The <algo> tag, in any runtime's dialect. */
#ifndef PLAIT_FRONT_XML_ALGO_H
#define PLAIT_FRONT_XML_ALGO_H

#include "front/xml/element.h"
#include "ir/schedule.h"

/* A schedule that has everything but its ranks. The root is as for xml_read(). */
Schedule read_algo(const Element *algo, int root);

#endif
