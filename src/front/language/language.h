/* The front end for Plait's language (docs/language.md): source text to a graph or a chunk program. */
#ifndef PLAIT_FRONT_LANGUAGE_LANGUAGE_H
#define PLAIT_FRONT_LANGUAGE_LANGUAGE_H

#include "ir/chunks.h"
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

/* Numbers of ranks that are none. A function that needs a number is a usage error with NOT_GIVEN; with
 * ANY_RANKS, which serves to check it, it gets one that suits it. */
enum { NOT_GIVEN = -1, ANY_RANKS = -2 };

/* Both give a module with one graph, "forward", in which every size that no define pins is a run-time
 * size. The entry may be NULL if the file has only one function. A signature has arguments but no nodes. */
Module *language_signature(Context *ctx, const Program *program, const char *entry, Defines defines,
                           int64_t ranks);
Module *language_elaborate(Context *ctx, const Program *program, const char *entry, Defines defines,
                           int64_t ranks);

/* ---- Collectives. The entry may be NULL if the file has one collective and no function. ---- */

/* The collectives of the file itself, in order. NULL past the last. */
const char *language_collective_at(const Program *program, int number);

/* Without an entry: whether the file has collectives and no function. It never fails; whichever half is then
 * asked for a wrong or missing entry lists the functions and the collectives. */
bool language_is_collective(const Program *program, const char *entry);

/* Where it is declared, and whether a define of this name is meant for it. */
Pos language_collective_pos(Context *ctx, const Program *program, const char *entry);
bool language_collective_takes(Context *ctx, const Program *program, const char *entry, const char *name);

/* Runs the declaration, and gives its transfers and its settings. If the ranks are NOT_GIVEN they are those
 * that it fixes, else the topology's, else it is a usage error. A root that is NOT_GIVEN is the one that it
 * fixes, else 0. The topology may be NULL. */
ChunkProgram *language_collective(Context *ctx, const Program *program, const char *entry, Defines defines,
                                  int64_t ranks, int64_t root, const Topology *topology);

/* These read only the declaration's head and its leading requirements, and trace nothing. */
CollectiveKind language_collective_kind(Context *ctx, const Program *program, const char *entry);
int64_t language_collective_ranks(Context *ctx, const Program *program, const char *entry,
                                  Defines defines); /* those that it fixes, or NOT_GIVEN */

/* Why the collective does not allow these ranks and this root; NULL if it does. Other mistakes fail. */
const char *language_collective_refusal(Context *ctx, const Program *program, const char *entry,
                                        Defines defines, int64_t ranks, int64_t root);

/* A straight-line collective that reads back to the same transfers, settings and custom conditions. */
const char *language_print_chunks(Context *ctx, const ChunkProgram *program);

#endif
