/* From a source to the module that the passes start from, with its sizes settled. */
#ifndef PLAIT_DRIVER_ENTRY_H
#define PLAIT_DRIVER_ENTRY_H

#include "driver/module.h"
#include "driver/options.h"
#include "front/sdfg/sdfg.h"

/* To run, run-time sizes get values too. To check, a function that needs ranks gets some if none are given.
 * To declare, the body is left out. */
typedef enum { TO_TRANSFORM, TO_RUN, TO_CHECK, TO_DECLARE } Purpose;

enum { DEFAULT_LEADING_SIZE = 64, DEFAULT_INNER_SIZE = 8 };

/* These set the module's `ir`, `declared`, and `settled` or `presets`. */
void entry_from_program(PlaitModule *module, const Program *program, const PlaitOptions *options,
                        Purpose purpose);
void entry_from_ir_text(PlaitModule *module, const Source *source, const PlaitOptions *options,
                        Purpose purpose);
void entry_from_sdfg(PlaitModule *module, const Sdfg *sdfg, const PlaitOptions *options, Purpose purpose);

/* The rest of entry_from_ir_text(), for a module with an interface. */
void entry_from_interface(PlaitModule *module, const PlaitOptions *options, Purpose purpose);

int64_t ranks_for(Context *ctx, const PlaitOptions *options, Purpose purpose); /* or ANY_RANKS or NOT_GIVEN */

/* Whether the function has a size or a constant that the define can set; else context_error() says why. */
bool entry_takes_define(Context *ctx, const Program *program, const char *entry, Define define);

#endif
