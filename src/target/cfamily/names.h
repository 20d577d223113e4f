/* Users' names and text as they may appear in C. Whatever they hold, they stay names, comments and strings.
 */
#ifndef PLAIT_TARGET_CFAMILY_NAMES_H
#define PLAIT_TARGET_CFAMILY_NAMES_H

#include "ir/function.h"

/* The name itself, unless C, its library or the generated code might mean something else by it. Different
 * names stay different. */
const char *c_name(const Module *module, const char *name);

const char *c_prefix(const Module *module);      /* of every exported name, and the stem of the files */
const char *c_function_name(const Function *fn); /* exported */
const char *c_element_type(DType type);          /* in memory */
const char *c_comment_text(Context *ctx, const char *text, size_t length);
const char *c_string(Context *ctx, const char *text, size_t length); /* with its quotes */
const char *c_place(Context *ctx, Pos pos);       /* file:line: part, without the folder; raw */
const char *c_exact_place(Context *ctx, Pos pos); /* with the column */
bool is_cpp_keyword(const char *name);

/* "int NAME_run(NAME_state *state, sizes, arguments)" */
const char *c_signature(const Function *fn);
const char *c_signature_on_comm(const Function *fn);  /* with a communicator after the state */
const char *c_signature_on_peers(const Function *fn); /* static, as NAME_run_on(state, peers, ...) */
const char *c_init_signature(const Module *module);

#endif
