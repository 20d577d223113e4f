/* What a collective promises: the buffers that each rank has, how they alias, and what must end up where. */
#ifndef PLAIT_IR_COLLECTIVE_H
#define PLAIT_IR_COLLECTIVE_H

#include "ir/contents.h"

enum {
    MAX_RANKS = 1 << 14,
    MAX_CELLS = 1 << 26, /* chunks of all ranks together, in inputs and outputs; as many again in scratch */
    MAX_TRANSFERS = 1 << 24, /* copies and reduces of a program, instances included */
    MAX_MOVED =
        1 << 28 /* chunks, by all steps of a schedule; a program, whose transfers have two ends, half */
};

typedef enum { AREA_INPUT, AREA_OUTPUT, AREA_SCRATCH } Area;

typedef enum {
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_REDUCESCATTER,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_CUSTOM
} CollectiveKind;

const char *collective_kind_name(CollectiveKind kind); /* "reducescatter" */
bool collective_kind_named(const char *name, CollectiveKind *kind);
bool collective_is_rooted(CollectiveKind kind);
bool collective_sums(CollectiveKind kind);

/* The conditions of a custom collective. Both arrays are indexed by collective_cell(). */
typedef struct {
    bool *given;              /* the input chunks that hold data at the start; NULL if all do */
    const Contents *contents; /* of the wanted values */
    Content *wanted;          /* UNWRITTEN where anything will do; NULL if there is no postcondition */
} CustomConditions;

typedef struct {
    CollectiveKind kind;
    int ranks, root;
    bool in_place;
    int input_chunks, output_chunks; /* on a rank that has the buffer */
    CustomConditions custom;
} Collective;

/* The chunk factor is the chunk count of one rank's share: the smaller of input and output, or what an
 * all-to-all sends to one peer. Both fail at `pos` on a size out of range. A custom collective in place has
 * one buffer, of the larger size. */
Collective collective_standard(Context *ctx, Pos pos, CollectiveKind kind, int64_t ranks,
                               int64_t chunk_factor, bool in_place, int64_t root);
Collective collective_custom(Context *ctx, Pos pos, int64_t ranks, int64_t input_chunks,
                             int64_t output_chunks, bool in_place);
int collective_chunk_factor(const Collective *collective);
int collective_loop_chunks(const Collective *collective); /* the larger of input and output */

/* The length of the input or the output. Out of place, it is 0 on a rank whose caller need not pass that
 * buffer, such as the output of a reduce away from the root. */
int collective_chunks(const Collective *collective, int rank, Area area);

typedef struct {
    Area area;
    int index;
} Address;

/* In place, one of input and output is part of the other; this gives the address in the larger one, or in the
 * input if they are equal. Other addresses come back unchanged. */
Address collective_resolve(const Collective *collective, int rank, Address address);

/* Numbers the input and output chunks of all ranks from 0, below collective_cell_count(). Aliases get one
 * number, and the chunks of one buffer consecutive numbers. */
int collective_cell(const Collective *collective, int rank, Address address);
int collective_cell_count(const Collective *collective);

bool collective_gives(const Collective *collective, Origin origin); /* it holds data at the start */

/* The input chunks whose sum a standard collective wants in an output chunk: `index` on each of
 * `rank_count` ranks from `first_rank`. The count is 0 if the rank gets no result. */
typedef struct {
    int first_rank, rank_count, index;
} Wanted;
Wanted collective_wants(const Collective *collective, int rank, int output_index);

/* The output chunk that an input chunk ends up in. The rank is -1 if that is every rank; both are -1 in a
 * custom collective. */
Origin collective_destination(const Collective *collective, Origin origin);

#endif
