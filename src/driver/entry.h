/* From a source to the module that the passes start from, with its sizes settled. */
#ifndef PLAIT_DRIVER_ENTRY_H
#define PLAIT_DRIVER_ENTRY_H

#include "driver/module.h"
#include "driver/options.h"

/* These set the module's `ir`, `declared` and `settled`. With `to_run`, run-time sizes get values too. */
void entry_from_program(PlaitModule *module, const Program *program, const PlaitOptions *options,
                        bool to_run);
void entry_from_ir_text(PlaitModule *module, const Source *source, const PlaitOptions *options, bool to_run);

/* Whether the function has a size or a constant that the define can set; else context_error() says why. */
bool entry_takes_define(Context *ctx, const Program *program, const char *entry, Define define);

#endif
