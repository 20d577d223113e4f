/* Writes transfers at random, mostly on from the last, so that flows form. */
#include "random_chunks.h"

#include <stdlib.h>

#include "ir_support.h"

typedef struct {
    uint64_t seed;
    ChunkProgram *program;
    LowerSettings settings;
    int unit;   /* of most counts, so that wide transfers line up and fuse */
    int length; /* of a buffer, in units */
    int labelling;
    bool hints_channels, keeps_to_a_ring;
    ChunkRef last;
} Author;

static int below(Author *author, int limit) {
    return ir_random(&author->seed, limit);
}

static bool is_written(Author *author, ChunkRef ref) {
    for (int offset = 0; offset < ref.count; offset++)
        if (chunks_content(author->program, ref, offset) == UNWRITTEN) return false;
    return true;
}

static ChunkRef any_chunks(Author *author, int rank, int count) {
    const int room = author->unit * author->length - count;
    const int index =
        below(author, 8) ? below(author, room / author->unit + 1) * author->unit : below(author, room + 1);
    return chunks_refer(author->program, rank, below(author, AREA_SCRATCH + 3), index, count);
}

/* Labels that can always be honoured: a block for each end, for each peer, or for the whole ring. */
static Hints any_hints(Author *author, int from, int to) {
    const int channel = author->hints_channels ? below(author, 3) - 1 : NO_HINT;
    if (!author->settings.manual) return (Hints){NO_HINT, NO_HINT, channel};
    const int base = channel > 0 ? 100 : 0;
    if (from == to) return (Hints){below(author, 4), NO_HINT, NO_HINT};
    if (author->keeps_to_a_ring) return (Hints){base, base, channel};
    return (Hints){base + to, base + from + (author->labelling ? 50 : 0), channel};
}

static ChunkRef any_source(Author *author) {
    if (author->last.count && below(author, 3)) return author->last;
    const int most = author->unit * author->length;
    const int count = below(author, 6) ? author->unit : 1 + below(author, most);
    return any_chunks(author, below(author, author->program->collective.ranks), count);
}

static void try_transfer(Author *author) {
    const int ranks = author->program->collective.ranks;
    const ChunkRef from = any_source(author);
    const int peer = author->keeps_to_a_ring ? (from.at.rank + 1) % ranks : below(author, ranks);
    const ChunkRef to = any_chunks(author, below(author, 5) ? peer : from.at.rank, from.count);
    const int apart = abs(from.at.index - to.at.index);
    const bool overlaps =
        from.at.rank == to.at.rank && from.at.buffer == to.at.buffer && apart && apart < from.count;
    if (overlaps || !is_written(author, from)) return;
    const Hints hints = any_hints(author, from.at.rank, to.at.rank);
    if (is_written(author, to) && below(author, 2))
        chunks_reduce(author->program, to, from, hints);
    else
        chunks_copy(author->program, from, to.at.rank, to.at.buffer, to.at.index, hints);
    author->last = to;
}

static LowerSettings any_settings(Author *author) {
    LowerSettings settings = lower_defaults();
    settings.instances = below(author, 4) ? 1 : 2 + below(author, 2);
    settings.protocol = below(author, 3) ? PROTOCOL_SIMPLE : PROTOCOL_LL;
    settings.manual = !below(author, 3);
    settings.interleaved = below(author, 2);
    settings.fuse = below(author, 8);
    settings.hoist_waits = below(author, 2);
    settings.runtime = runtime_at(below(author, RUNTIME_NONE + 1));
    if (!below(author, 4)) settings.bytes.most = (int64_t)1 << (10 + below(author, 18));
    return settings;
}

ChunkProgram *random_chunk_program(Context *ctx, uint64_t seed) {
    static const int units[] = {1, 1, 1, 2, 3, 5, 9, 80}, lengths[] = {10, 30, 60, 100, 250};
    Author author = {.seed = seed};
    author.settings = any_settings(&author);
    author.unit = IR_PICK(&author.seed, units);
    author.length = 1 + below(&author, 6);
    author.labelling = below(&author, 2);
    author.hints_channels = !below(&author, 3);
    author.keeps_to_a_ring = !below(&author, 3);
    const int ranks = 1 + below(&author, 6), chunks = author.unit * author.length;
    const Collective collective = collective_custom(ctx, NOWHERE, ranks, chunks, chunks, below(&author, 2));
    author.program = chunks_new(ctx, NOWHERE, "random", collective, NULL);
    chunks_add_slice(author.program, "one");
    chunks_add_slice(author.program, "two");
    for (int left = IR_PICK(&author.seed, lengths) / (author.unit > 50 ? 4 : 1); left > 0; left--)
        try_transfer(&author);
    chunks_expect_traced(author.program);
    author.program->settings = author.settings;
    return author.program;
}
