/* The transfers of an all-reduce that move a complete sum are its all-gather, and the rest its
 * reduce-scatter. The program is traced again, chunk by chunk, to tell them apart. */
#include "collective/halves.h"

#include "base/text.h"

/* What a chunk holds: the sum of so many ranks' input chunks of one index. */
typedef struct {
    int index, terms;
} Partial;

typedef struct {
    const Transfer *transfer;
    ChunkPlace from, to;
    int index;          /* of the chunk that it moves */
    bool spreads, ends; /* the sum was complete before; it is complete now */
} Move;

typedef struct {
    Context *ctx;
    const ChunkProgram *whole;
    int ranks, chunks, share;
    Partial *sums; /* in the order of the trace's contents */
    VEC(Move) moves;
    int *renumbered;
} Cut;

static ChunkProgram *program_like(const Cut *cut, const char *suffix, Collective collective) {
    const ChunkProgram *whole = cut->whole;
    ChunkProgram *program =
        chunks_new(cut->ctx, whole->pos, format(cut->ctx, "%s_%s", whole->name, suffix), collective, NULL);
    EACH (name, whole->slice_names) chunks_add_slice(program, *name);
    return program;
}

static ChunkRef chunk_at(ChunkProgram *program, ChunkPlace at) {
    return chunks_refer(program, at.rank, at.buffer, at.index, 1);
}

static void add_move(ChunkProgram *program, ChunkPlace from, ChunkPlace to, bool reduces) {
    if (reduces)
        chunks_reduce(program, chunk_at(program, to), chunk_at(program, from), NO_HINTS);
    else
        chunks_copy(program, chunk_at(program, from), to.rank, to.buffer, to.index, NO_HINTS);
}

static Partial partial_at(const Cut *cut, ChunkProgram *trace, ChunkPlace at) {
    const Contents *contents = &trace->contents;
    const Content content = chunks_content(trace, chunk_at(trace, at), 0);
    if (content_is_sum(contents, content)) return cut->sums[content - contents_first_sum(contents)];
    return (Partial){content_origin(contents, content).index, 1};
}

/* False if it adds what belongs in no result. */
static bool trace_move(Cut *cut, ChunkProgram *trace, Move move) {
    Partial moved = partial_at(cut, trace, move.from);
    move.index = moved.index;
    move.spreads = moved.terms == cut->ranks;
    if (move.transfer->reduces) {
        const Partial there = partial_at(cut, trace, move.to);
        moved.terms += there.terms;
        if (there.index != moved.index || moved.terms > cut->ranks) return false;
        move.ends = moved.terms == cut->ranks;
        cut->sums[trace->contents.sums.count] = moved;
    }
    add_move(trace, move.from, move.to, move.transfer->reduces);
    PUSH(cut->ctx, cut->moves, move);
    return true;
}

static bool trace_moves(Cut *cut) {
    ChunkProgram *trace = program_like(cut, "trace", cut->whole->collective);
    cut->sums = NEW_ARRAY(cut->ctx, Partial, cut->whole->moved);
    EACH (transfer, cut->whole->transfers) {
        Move move = {.transfer = transfer, .from = transfer->from, .to = transfer->to};
        for (int at = 0; at < transfer->count; at++, move.from.index++, move.to.index++)
            if (!trace_move(cut, trace, move)) return false;
    }
    return true;
}

static bool renumber(Cut *cut) {
    int *owners = NEW_ARRAY(cut->ctx, int, cut->chunks), *owned = NEW_ARRAY(cut->ctx, int, cut->ranks),
        ends = 0;
    EACH (move, cut->moves) {
        ends += move->ends;
        if (move->ends) owners[move->index] = move->to.rank;
    }
    if (ends != cut->chunks) return false;
    cut->renumbered = NEW_ARRAY(cut->ctx, int, cut->chunks);
    for (int index = 0; index < cut->chunks; index++) {
        if (owned[owners[index]] == cut->share) return false;
        cut->renumbered[index] = owners[index] * cut->share + owned[owners[index]]++;
    }
    return true;
}

/* A reduce-scatter's output is too small to work in, so a slice of scratch takes its place. */
static ChunkPlace scatter_place(const Cut *cut, ChunkPlace at, int work) {
    if (at.buffer >= AREA_SCRATCH) return at;
    return (ChunkPlace){at.rank, at.buffer == AREA_OUTPUT ? work : AREA_INPUT, cut->renumbered[at.index]};
}

static ChunkProgram *scatter_half(const Cut *cut) {
    const ChunkProgram *whole = cut->whole;
    ChunkProgram *half =
        program_like(cut, "scatter",
                     collective_standard(cut->ctx, whole->pos, COLLECTIVE_REDUCESCATTER, cut->ranks,
                                         cut->share, whole->collective.in_place, 0));
    const int work = whole->collective.in_place ? AREA_INPUT : chunks_add_slice(half, "work");
    EACH (move, cut->moves) {
        if (move->spreads) continue;
        const ChunkPlace to = scatter_place(cut, move->to, work);
        chunks_at(half, site_pos(&whole->sites, move->transfer->site));
        add_move(half, scatter_place(cut, move->from, work), to, move->transfer->reduces);
        if (move->ends)
            add_move(half, to, (ChunkPlace){to.rank, AREA_OUTPUT, cut->renumbered[move->index] % cut->share},
                     false);
    }
    return half;
}

static ChunkProgram *gather_half(const Cut *cut) {
    const ChunkProgram *whole = cut->whole;
    ChunkProgram *half = program_like(
        cut, "gather",
        collective_standard(cut->ctx, whole->pos, COLLECTIVE_ALLGATHER, cut->ranks, cut->share, true, 0));
    EACH (move, cut->moves) {
        const int index = cut->renumbered[move->index];
        const ChunkPlace from = {move->from.rank, AREA_OUTPUT, index},
                         to = {move->to.rank, AREA_OUTPUT, index};
        if (!move->spreads || chunks_content(half, chunk_at(half, to), 0) != UNWRITTEN) continue;
        chunks_at(half, site_pos(&whole->sites, move->transfer->site));
        add_move(half, from, to, false);
    }
    return half;
}

Halves allreduce_halves(Context *ctx, const ChunkProgram *whole) {
    const int ranks = whole->collective.ranks, chunks = whole->collective.input_chunks;
    Cut cut = {.ctx = ctx, .whole = whole, .ranks = ranks, .chunks = chunks, .share = chunks / ranks};
    if (chunks % ranks || !trace_moves(&cut) || !renumber(&cut)) return (Halves){0};
    return (Halves){scatter_half(&cut), gather_half(&cut)};
}
