/* The text form of graphs and plans (docs/ir.md). What is printed reads back to the same module. */
#ifndef PLAIT_IR_IR_TEXT_H
#define PLAIT_IR_IR_TEXT_H

#include "ir/function.h"

const char *module_text(const Module *module);
const char *expr_text(Context *ctx, const Expr *expr);
const char *tensor_type_text(Context *ctx, const Tensor *tensor); /* f32[B, 4] */
const char *value_type_text(Context *ctx, const Expr *value);     /* f32, or f32x8 */

/* The word that starts a tensor's declaration or a statement; "store" for a store. */
const char *tensor_keyword(const Tensor *tensor);
const char *stmt_keyword(const struct Stmt *stmt);

/* Whether the text can hold the name: ASCII letters, digits and `_`, with no digit in front. */
bool is_ir_name(const char *name);

/* Whether the source starts with the header line of IR text. */
bool is_ir_text(const Source *source);

/* Reads and checks. */
Module *module_parse(Context *ctx, const Source *source);

#endif
