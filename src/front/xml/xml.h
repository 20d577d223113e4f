/* Reads MSCCL XML (docs/msccl-xml.md), as written for any of the runtimes. */
#ifndef PLAIT_FRONT_XML_XML_H
#define PLAIT_FRONT_XML_XML_H

#include "ir/schedule.h"

bool looks_like_xml(const Source *source);

/* What cannot be held in a schedule is an input error; the rest is for the prover to judge. A root of -1 is
 * the file's own, or else 0. */
Schedule *xml_read(Context *ctx, const Source *source, int root);

#endif
