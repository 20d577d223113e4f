/* The frame that makes the code of an SDFG a drop-in for DaCe's: its entry points, at the end of the first
 * source file. They call only what the header declares. */
#ifndef PLAIT_TARGET_CFAMILY_DACE_H
#define PLAIT_TARGET_CFAMILY_DACE_H

#include "ir/interface.h"
#include "target/cfamily/printer.h"

/* Code that Plait loads has no use for the frame, and DaCe's signatures have no place for a communicator. */
static inline bool has_dace_frame(const Module *module, const PassOptions *options) {
    return module->interface && !options->loadable && !module->state->communicates;
}

/* ---- DaCe's names and signatures (dace_signatures.c) ---- */

Tensor *dace_argument(const Module *module, const InterfaceItem *item); /* NULL for a size or a pinned one */
bool dace_by_address(const Module *module, const InterfaceItem *item);
bool dace_uses_mpi(const Module *module);
const char *dace_type(DType type);

/* The parameters in DaCe's order, each after ", ": declared, or as a caller passes variables of their names.
 */
typedef enum { DACE_SYMBOLS, DACE_EVERYTHING } DaceList;
const char *dace_parameters(const Module *module, DaceList list);
const char *dace_arguments(const Module *module, DaceList list);

static inline const char *without_comma(const char *list) {
    return *list ? list + 2 : list;
}

/* DaCe's names of the kinds of memory that callers lend, and the kind of one PASSED_EXTERNAL. */
typedef VEC(const char *) DaceStorages;
DaceStorages dace_lent_storages(const Module *module);
const char *dace_storage(const Module *module, const InterfaceItem *item);

const char *dace_init_signature(const Module *module);
const char *dace_program_signature(const Module *module);
const char *dace_exit_signature(const Module *module);
const char *dace_size_signature(const Module *module, const char *storage);
const char *dace_lend_signature(const Module *module, const char *storage);

void dace_declare(Text *header, const Module *module);

/* ---- The definitions (dace_frame.c, dace_report.c) ---- */

void print_dace_frame(Unit *unit);
void print_with_prefix(Unit *unit, const char *pattern); /* in which `@` is the module's prefix */
void print_dace_report(Unit *unit);                      /* defines @_report(frame) */

const char *dace_sample_text(const Module *module); /* sample.c */

#endif
