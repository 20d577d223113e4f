/* Tells one build of Plait from another. The build system generates the definition. */
#ifndef PLAIT_BASE_BUILD_ID_H
#define PLAIT_BASE_BUILD_ID_H

extern const char build_id[]; /* a hash of the sources, in hexadecimal */

#endif
