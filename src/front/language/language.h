/* The front end for Plait's language (docs/language.md): source text to a graph. */
#ifndef PLAIT_FRONT_LANGUAGE_LANGUAGE_H
#define PLAIT_FRONT_LANGUAGE_LANGUAGE_H

#include "ir/function.h"

typedef struct Program Program;

/* Pins a size or sets a constant of the entry. The value is the text of a literal. */
typedef struct {
    const char *name, *value;
} Define;
typedef VEC(Define) Defines;

/* Parses the source and what it imports. */
const Program *language_parse(Context *ctx, const Source *source);

/* The functions of the file itself, in order. NULL past the last. */
const char *language_entry_at(const Program *program, int number);

/* The file itself, then each that it imports, directly or not. NULL past the last. */
const Source *language_source_at(const Program *program, int number);

/* Both give a module with one graph, "forward", in which every size that no define pins is a run-time
 * size. The entry may be NULL if the file has only one function. A signature has arguments but no nodes. */
Module *language_signature(Context *ctx, const Program *program, const char *entry, Defines defines);
Module *language_elaborate(Context *ctx, const Program *program, const char *entry, Defines defines);

#endif
