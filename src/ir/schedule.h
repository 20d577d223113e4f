/* A schedule: for each rank, threadblocks that run their steps in order. It means what MSCCL XML means
 * (docs/msccl-xml.md), which is its text form. Schedules have millions of steps, so all lie in flat arrays.
 *
 * A connection is (sender, receiver, channel): a queue without tags that holds a few messages. */
#ifndef PLAIT_IR_SCHEDULE_H
#define PLAIT_IR_SCHEDULE_H

#include "ir/collective.h"

/* A position, as a number in a table; a loop's million steps share a few. Site 0 is nowhere. */
typedef int32_t Site;
typedef VEC(Pos) Sites;

static inline Pos site_pos(const Sites *sites, Site site) {
    return site > 0 ? sites->at[site - 1] : NOWHERE;
}

static inline Site site_add(Context *ctx, Sites *sites, Pos pos) {
    PUSH(ctx, *sites, pos);
    return sites->count;
}

/* m is the message that the step receives. */
typedef enum {
    STEP_NOP,    /* only waits */
    STEP_SEND,   /* sends src */
    STEP_RECV,   /* dst = m */
    STEP_RCS,    /* dst = m, and sends it */
    STEP_RRS,    /* sends m + src */
    STEP_RRC,    /* dst = m + src */
    STEP_RRCS,   /* dst = m + src, and sends it */
    STEP_COPY,   /* dst = src */
    STEP_REDUCE, /* dst = dst + src */
    STEP_KIND_COUNT
} StepKind;

typedef struct {
    const char *name; /* as in XML: "rrcs" */
    bool receives, reads_src, reads_dst, writes_dst, sends;
} StepTraits;
extern const StepTraits step_traits[STEP_KIND_COUNT];

/* Addresses are local; those that the kind does not use mean nothing. A step waits until `wait_block`,
 * counted within its rank, has finished a step that publishes at `wait_step` or later. Further waits are nops
 * before it. */
typedef struct {
    uint8_t kind, src_area, dst_area;
    bool publishes;
    int32_t src, dst, count;
    int32_t wait_block, wait_step; /* -1 for no wait */
    Site site, send_site;          /* a fused step has two; otherwise they are equal */
} Step;

typedef struct {
    int rank;
    int send_peer, recv_peer; /* -1 for none */
    int channel;
    int first_step, step_count;
    Site site;
} Threadblock;

typedef struct {
    int first_block, block_count;
    int scratch_chunks;
} RankSchedule;

typedef enum { PROTOCOL_SIMPLE, PROTOCOL_LL, PROTOCOL_LL128, PROTOCOL_COUNT } Protocol;

typedef struct {
    const char *name;
    int slots;             /* the messages that a connection holds */
    int64_t message_bytes; /* the most that one carries */
} ProtocolTraits;
extern const ProtocolTraits protocol_traits[PROTOCOL_COUNT];
bool protocol_named(const char *name, Protocol *protocol);

/* Sizes are those of the larger of a rank's input and output. */
typedef struct {
    int64_t least, most; /* both included; `most` is 0 for no limit */
} ByteRange;

/* How many chunks one message carries in a call of this size. It is at least 1. */
int chunks_per_message(Protocol protocol, int loop_chunks, int64_t bytes);

/* Blocks lie in order of rank, and steps in order of block. */
typedef struct {
    const char *name;
    Pos pos;
    Collective collective;
    bool also_out_of_place; /* an in-place schedule that claims to serve both kinds of call */
    Protocol protocol;
    int channels;
    int threads;     /* of each threadblock, if a file names that for Microsoft's runtime; else 0 */
    ByteRange bytes; /* the calls that it declares itself for */
    RankSchedule *ranks;
    Threadblock *blocks;
    Step *steps;
    int block_count, step_count;
    Sites sites;
} Schedule;

/* A runtime that loads MSCCL XML, and what it can hold. A limit that does not apply is INT_MAX. */
typedef enum { RUNTIME_PORTABLE, RUNTIME_MICROSOFT, RUNTIME_AZURE, RUNTIME_RCCL, RUNTIME_NONE } RuntimeKind;

typedef struct {
    RuntimeKind kind;
    const char *name, *title; /* "rccl", "AMD's RCCL" */
    int steps_per_block;      /* nops included */
    int blocks_per_rank;
    int peers_per_channel; /* senders, and receivers, of one rank */
    int channels;
    int count, offset, wait_block; /* the largest values of those fields */
    int elements, children;        /* XML elements that one rank keeps; children of one element */
} Runtime;

const Runtime *runtime_at(int number);          /* by RuntimeKind; NULL past the last */
const Runtime *runtime_named(const char *name); /* NULL if there is none */

#endif
