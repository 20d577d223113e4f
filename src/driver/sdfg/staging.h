/* The memory of one call of a module with an interface: from the caller's tensors to the plan's arguments. */
#ifndef PLAIT_DRIVER_SDFG_STAGING_H
#define PLAIT_DRIVER_SDFG_STAGING_H

#include "driver/sdfg/binding.h"

/* It serves one call at a time, and holds what the plan keeps between calls. */
typedef struct Staging Staging;
Staging *staging_new(Context *ctx, const Signature *signature);
void staging_free(Staging *staging); /* the memory that is not the context's */

Binding *staging_binding(Staging *staging);

/* Checks everything, and gives the data of the plan's arguments. An array that lies otherwise than it is
 * declared is copied. */
void *const *staging_enter(Context *ctx, Staging *staging, Given given);

/* Copies back the copies that the plan may have written. */
void staging_leave(Context *ctx, Staging *staging, Given given);

#endif
