/* The memory that the ranks of one host share.
 *
 * It is one sparse file without a name, so it takes nothing from /dev/shm, only those who are handed it can
 * reach it, and it is gone with the last of them however they end. Every connection and every rank's heap has
 * a fixed place in it, and is mapped when first used. Ranks are numbered within their host here. */
#ifndef PLAIT_RUNTIME_SEGMENT_H
#define PLAIT_RUNTIME_SEGMENT_H

#include <plait/comm.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "base/context.h"

enum {
    MAX_LOCAL_RANKS = 1024,
    MAX_LANES = 1024,
    CONNECTION_SPAN = 8 << 20,
    HEAP_ARENAS = 14,
    FIRST_ARENA_BITS = 26,
    MAILBOX_BYTES = 1024,
    MAX_REASON = 400,
    APART = 128 /* two cache lines, which some processors fetch together */
};

/* All that ranks must agree on. It has no padding, so that it compares as bytes. */
typedef struct {
    uint64_t count;
    uint32_t algorithm; /* a fingerprint */
    uint16_t root;
    uint8_t collective;
    uint8_t type : 4, reduction : 4;
} Signature;

/* What a rank says as it starts a call. No rank ends a call before all have started it, so two take turns. */
typedef struct {
    alignas(APART) _Atomic uint64_t call; /* counted from 1 */
    Signature signature;
    uint64_t input, output, stride; /* places in its heap; and bytes */
    bool is_shared, in_place;
} Announcement;

typedef struct {
    Announcement announcements[2];
    alignas(APART) _Atomic uint64_t finished; /* its last whole call */
    alignas(APART) _Atomic uint32_t sleeping;
    _Atomic int process;            /* 0 until it has joined */
    _Atomic uint64_t process_space; /* the namespace in which that number holds */
    _Atomic bool has_left;
    _Atomic int core;                        /* on which it last waited, from 1 */
    alignas(APART) _Atomic uint64_t letters; /* how many of its mailboxes are filled */
    char mailboxes[2][MAILBOX_BYTES];
} RankRecord;

typedef enum { ALL_WELL, FAILURE_CLAIMED, FAILURE_WRITTEN } FailureState;

/* The first failure on the host. */
typedef struct {
    _Atomic uint32_t state;
    PlaitStatus status, status_elsewhere; /* for the rank that met it, and for the others */
    int rank;                             /* that met it, in the whole job */
    char reason[MAX_REASON];
} Failure;

typedef struct {
    char version[32];
    int ranks;
    alignas(APART) Failure failure;
    RankRecord records[];
} Board;

typedef struct Segment Segment;

/* Both fail in the context. The second takes the file over. Threads that share a segment share its addresses.
 */
Segment *segment_create(Context *ctx, int ranks);
Segment *segment_open(Context *ctx, int file);
Segment *segment_share(Segment *segment);
void segment_close(Segment *segment);

Board *segment_board(const Segment *segment);
int segment_file(const Segment *segment);

/* NULL with errno set if there is no room for the mapping. Arena a has 2^(FIRST_ARENA_BITS + a) bytes. */
char *segment_connection(Segment *segment, int sender, int receiver, int lane, size_t bytes);
char *segment_arena(Segment *segment, int rank, int arena);

/* A rank holds a lock in the file, which the kernel drops when its process ends and no child inherits. */
void segment_mark_alive(Context *ctx, Segment *segment, int rank);
bool segment_has_died(const Segment *segment, int rank);

#endif
