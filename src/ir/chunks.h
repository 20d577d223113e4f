/* A chunk program: a list of copies and reduces that means what it would mean if run in order.
 *
 * Building one traces it: each call is checked, and the contents of every chunk are known at once. A call
 * that fails, at the position last given to chunks_at(), leaves the program as it was. */
#ifndef PLAIT_IR_CHUNKS_H
#define PLAIT_IR_CHUNKS_H

#include "base/number_map.h"
#include "ir/schedule.h"
#include "ir/topology.h"

/* A buffer is an Area, or a later number for a named slice of scratch. A rank has those that it writes. */
typedef struct {
    int32_t rank, buffer, index;
} ChunkPlace;

/* An address, not a value: after an overwrite it means the new data. In-place aliases are resolved. */
typedef struct {
    ChunkPlace at;
    int32_t count;
} ChunkRef;

enum { KEEP = -1, NO_HINT = -1 };

/* Threadblocks are labels, not numbers in the schedule. A local transfer goes by `send_block`. */
typedef struct {
    int32_t send_block, recv_block, channel;
} Hints;
#define NO_HINTS ((Hints){NO_HINT, NO_HINT, NO_HINT})

typedef struct {
    ChunkPlace from, to;
    int32_t count;
    Hints hints;
    Site site;
    bool reduces;
} Transfer;

enum { MAX_INSTANCES = 1024 };

/* How the author wants the program lowered. */
typedef struct {
    int instances;
    Protocol protocol;
    bool manual;      /* threadblocks are as the labels say */
    bool interleaved; /* instances lie side by side where they can, not one whole buffer after another */
    bool fuse;
    bool hoist_waits; /* gathers the waits of a run of local reduces, so that a runtime can merge the run */
    ByteRange bytes;
    const Runtime *runtime; /* whose limits to keep to, where there is a choice */
} LowerSettings;
LowerSettings lower_defaults(void);

/* One rank's part of a scratch slice. */
typedef struct {
    int rank, buffer;
    VEC(Content) cells;
    Site *writers;
} SlicePart;

typedef struct ChunkProgram {
    Context *ctx;
    const char *name;
    Pos pos;
    Collective collective;
    const Topology *topology; /* borrowed; NULL if all ranks are linked */
    LowerSettings settings;
    VEC(Transfer) transfers;
    int64_t moved; /* the sum of their counts */
    Sites sites;
    Site site;
    NumberMap site_numbers;

    Contents contents;
    Content *cells; /* by collective_cell() */
    Site *writers;  /* the last transfer to write each of them */
    VEC(const char *) slice_names;
    VEC(SlicePart) parts; /* in order of creation */
    NumberMap part_numbers;
    int64_t scratch_cells;
} ChunkProgram;

/* Fails if the topology has fewer ranks than the collective. */
ChunkProgram *chunks_new(Context *ctx, Pos pos, const char *name, Collective collective,
                         const Topology *topology);
void chunks_at(ChunkProgram *program, Pos pos);

int chunks_add_slice(ChunkProgram *program, const char *name); /* a new buffer, whatever the name */
const char *chunks_buffer_name(const ChunkProgram *program, int buffer);
int chunks_buffer_length(const ChunkProgram *program, int rank, int buffer);

/* Numbers come as users wrote them, so that one out of range is reported as it is. The chunks must exist, but
 * they need not be written yet; scratch exists wherever it could be written. */
ChunkRef chunks_refer(ChunkProgram *program, int64_t rank, int buffer, int64_t index, int64_t count);
Hints chunks_hints(ChunkProgram *program, int64_t send_block, int64_t recv_block, int64_t channel);

/* Gives the destination. KEEP for the buffer is the source's buffer. KEEP for the index is the source's
 * index, except that it appends to scratch which the call names. A copy onto itself does nothing. In place,
 * the input of a peer in a gather means the sender's part of the output. */
ChunkRef chunks_copy(ChunkProgram *program, ChunkRef from, int64_t rank, int buffer, int64_t index,
                     Hints hints);
void chunks_reduce(ChunkProgram *program, ChunkRef into, ChunkRef other, Hints hints);

ChunkRef chunks_split(ChunkProgram *program, ChunkRef whole, int64_t parts, int64_t part);
ChunkRef chunks_group(ChunkProgram *program, ChunkRef one, ChunkRef other); /* they must touch */

Content chunks_content(ChunkProgram *program, ChunkRef ref, int64_t offset);
Origin chunks_origin(ChunkProgram *program, ChunkRef ref, int64_t offset); /* fails on a sum, or nothing */

/* Of custom collectives. The first says that a chunk must end as the sum of these input chunks. The second
 * makes the postcondition whatever inputs and outputs hold now, for callers who judge that themselves. */
void chunks_expect(ChunkProgram *program, ChunkRef chunk, const Origin *terms, int term_count);
void chunks_expect_traced(ChunkProgram *program);

#endif
