/* Which of the library's algorithms a communicator runs. Every rank must come to the same choice, so it
 * depends on nothing but the layout and the preferences, which are the same on all of them. */
#ifndef PLAIT_RUNTIME_CHOICE_H
#define PLAIT_RUNTIME_CHOICE_H

#include "ir/schedule.h"

typedef struct {
    int ranks, hosts;
    const int *host_of; /* each rank; hosts are numbered in order of their first ranks */
    bool crowded;       /* some host has more ranks than cores */
} JobLayout;

/* Class c holds the calls of more than 2^(c - 1) and up to 2^c bytes, in the larger of input and output. */
enum { SIZE_CLASSES = 64 };
static inline int size_class_of(uint64_t bytes) {
    return bytes <= 1 ? 0 : 64 - __builtin_clzll(bytes - 1);
}

/* What the user named or `plait tune` measured. Rank 0 reads it and sends it to the others as bytes. */
typedef struct {
    uint8_t algorithm[COLLECTIVE_CUSTOM][SIZE_CLASSES]; /* one more than its number; 0 asks the simulator */
} Preferences;

/* It lives in the context, and fails there. */
typedef struct Chooser Chooser;
Chooser *chooser_new(Context *ctx, JobLayout layout);
Preferences chooser_read_preferences(Chooser *chooser);
void chooser_prefer(Chooser *chooser, const Preferences *preferences);

/* The library's algorithms are numbered from 0. The name is NULL past the last. */
const char *chooser_name(const Chooser *chooser, int algorithm);
CollectiveKind chooser_kind(const Chooser *chooser, int algorithm);
int chooser_find(const Chooser *chooser, const char *name); /* -1 if there is none */
bool chooser_is_same_order(Chooser *chooser, int algorithm);
JobLayout chooser_layout(const Chooser *chooser);
Context *chooser_context(const Chooser *chooser);

/* Only one in which all ranks add in the same order. */
int chooser_pick(Chooser *chooser, CollectiveKind kind, int size_class);

/* Lowered for no runtime's limits and proved, in `ctx`. Its placement does not matter to the communicator. */
const Schedule *chooser_build(Context *ctx, const Chooser *chooser, int algorithm, int root);

#endif
