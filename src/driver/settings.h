/* What the options say about collectives, judged. A wrong one is a usage error. */
#ifndef PLAIT_DRIVER_SETTINGS_H
#define PLAIT_DRIVER_SETTINGS_H

#include "driver/options.h"
#include "ir/chunks.h"

/* Those of a source, overridden by the options that were given. */
LowerSettings settings_from(Context *ctx, const PlaitOptions *options, LowerSettings own);

const Topology *settings_topology(const PlaitOptions *options); /* NULL if there is none */

#endif
