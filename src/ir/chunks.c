/* Traces a chunk program: checks each call, and keeps what every chunk holds. */
#include "ir/chunks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"

enum { MAX_HINT = 1 << 20 };

#define REFUSE(program, ...) \
    fail((program)->ctx, STATUS_INPUT, site_pos(&(program)->sites, (program)->site), __VA_ARGS__)

LowerSettings lower_defaults(void) {
    return (LowerSettings){
        .instances = 1, .interleaved = true, .fuse = true, .runtime = runtime_at(RUNTIME_PORTABLE)};
}

static void place_inputs(ChunkProgram *program) {
    const Collective *collective = &program->collective;
    for (int rank = 0; rank < collective->ranks; rank++) {
        Content *input = &program->cells[collective_cell(collective, rank, (Address){AREA_INPUT, 0})];
        for (Origin origin = {rank, 0}; origin.index < collective->input_chunks; origin.index++)
            if (collective_gives(collective, origin))
                input[origin.index] = content_of_origin(&program->contents, origin);
    }
}

ChunkProgram *chunks_new(Context *ctx, Pos pos, const char *name, Collective collective,
                         const Topology *topology) {
    if (topology && topology_ranks(topology) < collective.ranks)
        fail(ctx, STATUS_INPUT, pos, "the collective has %d ranks, but the topology '%s' has only %d",
             collective.ranks, topology_name(topology), topology_ranks(topology));
    ChunkProgram *program = NEW(ctx, ChunkProgram);
    *program = (ChunkProgram){
        .ctx = ctx,
        .name = intern(ctx, name),
        .pos = pos,
        .collective = collective,
        .topology = topology,
        .settings = lower_defaults(),
        .contents = {.ctx = ctx, .ranks = collective.ranks, .input_chunks = collective.input_chunks},
        .cells = NEW_ARRAY(ctx, Content, collective_cell_count(&collective)),
        .writers = NEW_ARRAY(ctx, Site, collective_cell_count(&collective)),
    };
    place_inputs(program);
    chunks_at(program, pos);
    return program;
}

static bool same_pos(Pos one, Pos other) {
    return one.source == other.source && one.line == other.line && one.column == other.column;
}

void chunks_at(ChunkProgram *program, Pos pos) {
    const uint64_t key = hash_mix(hash_mix(0, (uintptr_t)pos.source), key_of_two(pos.line, pos.column));
    Site *site = number_map_at(program->ctx, &program->site_numbers, key, 0);
    if (!same_pos(site_pos(&program->sites, *site), pos))
        *site = site_add(program->ctx, &program->sites, pos);
    program->site = *site;
}

/* ---- Buffers ---- */

int chunks_add_slice(ChunkProgram *program, const char *name) {
    PUSH(program->ctx, program->slice_names, intern(program->ctx, name));
    return AREA_SCRATCH + program->slice_names.count;
}

const char *chunks_buffer_name(const ChunkProgram *program, int buffer) {
    static const char *const areas[] = {"input", "output", "scratch"};
    return buffer <= AREA_SCRATCH ? areas[buffer] : program->slice_names.at[buffer - AREA_SCRATCH - 1];
}

static SlicePart *find_part(const ChunkProgram *program, int rank, int buffer) {
    const int number = number_map_get(&program->part_numbers, key_of_two(rank, buffer), -1);
    return number < 0 ? NULL : &program->parts.at[number];
}

int chunks_buffer_length(const ChunkProgram *program, int rank, int buffer) {
    if (buffer < AREA_SCRATCH) return collective_chunks(&program->collective, rank, (Area)buffer);
    const SlicePart *part = find_part(program, rank, buffer);
    return part ? part->cells.count : 0;
}

/* By value, so that a refused call allocates nothing. */
typedef struct {
    char text[256];
} Description;

static Description describe(const ChunkProgram *program, int rank, int buffer, int64_t index, int64_t count) {
    const char *quote = buffer > AREA_SCRATCH ? "'" : "";
    char end[32] = "";
    if (count > 1) snprintf(end, sizeof end, "..%" PRId64, index + count);
    Description description;
    snprintf(description.text, sizeof description.text, "%s%.160s%s[%" PRId64 "%s] of rank %d", quote,
             chunks_buffer_name(program, buffer), quote, index, end, rank);
    return description;
}

static Description describe_ref(const ChunkProgram *program, ChunkRef ref) {
    return describe(program, ref.at.rank, ref.at.buffer, ref.at.index, ref.count);
}

static void require_buffer(ChunkProgram *program, int64_t rank, int buffer) {
    if (rank < 0 || rank >= program->collective.ranks)
        REFUSE(program, "there is no rank %" PRId64 ": the ranks are 0 to %d", rank,
               program->collective.ranks - 1);
    if (buffer < 0 || buffer > AREA_SCRATCH + program->slice_names.count)
        REFUSE(program, "there is no buffer number %d", buffer);
}

static void require_chunks(ChunkProgram *program, int rank, int buffer, int64_t index, int64_t count) {
    const Collective *collective = &program->collective;
    if (count < 1 || count > MAX_CELLS)
        REFUSE(program, "the size of a reference must be from 1 to %d, not %" PRId64, MAX_CELLS, count);
    const int length = buffer < AREA_SCRATCH ? collective_chunks(collective, rank, (Area)buffer) : MAX_CELLS;
    if (index >= 0 && index <= length - count) return;
    if (!length && collective_is_rooted(collective->kind))
        REFUSE(program, "rank %d has no %s: in a %s that is not in place, only the root has one", rank,
               chunks_buffer_name(program, buffer), collective_kind_name(collective->kind));
    REFUSE(program, "%s is out of range: %s %d chunk%s",
           describe(program, rank, buffer, index, index > MAX_CELLS ? 1 : count).text,
           buffer < AREA_SCRATCH ? "the buffer has" : "scratch has at most", length, length == 1 ? "" : "s");
}

/* `owner` is the rank whose part an in-place alias means. */
static ChunkRef refer(ChunkProgram *program, int rank, int owner, int buffer, int64_t index, int64_t count) {
    require_chunks(program, rank, buffer, index, count);
    if (buffer >= AREA_SCRATCH) return (ChunkRef){{rank, buffer, (int)index}, (int)count};
    const Address at = collective_resolve(&program->collective, owner, (Address){(Area)buffer, (int)index});
    return (ChunkRef){{rank, (int)at.area, at.index}, (int)count};
}

ChunkRef chunks_refer(ChunkProgram *program, int64_t rank, int buffer, int64_t index, int64_t count) {
    require_buffer(program, rank, buffer);
    return refer(program, (int)rank, (int)rank, buffer, index, count);
}

/* References come back from callers, who may have changed them. */
static ChunkRef checked(ChunkProgram *program, ChunkRef ref) {
    return chunks_refer(program, ref.at.rank, ref.at.buffer, ref.at.index, ref.count);
}

typedef struct {
    Content *contents;
    Site *writers;
} Cells;

/* Of chunks that exist. */
static Cells cells_at(const ChunkProgram *program, ChunkPlace at) {
    if (at.buffer < AREA_SCRATCH) {
        const int cell = collective_cell(&program->collective, at.rank, (Address){(Area)at.buffer, at.index});
        return (Cells){&program->cells[cell], &program->writers[cell]};
    }
    const int number = number_map_get(&program->part_numbers, key_of_two(at.rank, at.buffer), 0);
    const SlicePart *part = &program->parts.at[number];
    return (Cells){&part->cells.at[at.index], &part->writers[at.index]};
}

static Content content_at(const ChunkProgram *program, ChunkPlace at, int offset) {
    const bool exists = at.index + offset < chunks_buffer_length(program, at.rank, at.buffer);
    return exists ? cells_at(program, at).contents[offset] : UNWRITTEN;
}

static void extend_scratch(ChunkProgram *program, ChunkRef ref) {
    const int added = ref.at.index + ref.count - chunks_buffer_length(program, ref.at.rank, ref.at.buffer);
    if (added <= 0) return;
    if (program->scratch_cells + added > MAX_CELLS)
        REFUSE(program, "the scratch of all ranks would pass the limit of %d chunks", MAX_CELLS);
    if (!find_part(program, ref.at.rank, ref.at.buffer)) {
        PUSH(program->ctx, program->parts, (SlicePart){.rank = ref.at.rank, .buffer = ref.at.buffer});
        *number_map_at(program->ctx, &program->part_numbers, key_of_two(ref.at.rank, ref.at.buffer), 0) =
            program->parts.count - 1;
    }
    SlicePart *part = find_part(program, ref.at.rank, ref.at.buffer);
    while (part->cells.capacity < part->cells.count + added) {
        int capacity = part->cells.capacity;
        part->writers = vec_grow(program->ctx, part->writers, &capacity, sizeof(Site));
        part->cells.at = vec_grow(program->ctx, part->cells.at, &part->cells.capacity, sizeof(Content));
    }
    part->cells.count += added;
    program->scratch_cells += added;
}

/* ---- Transfers ---- */

Hints chunks_hints(ChunkProgram *program, int64_t send_block, int64_t recv_block, int64_t channel) {
    const int64_t values[] = {send_block, recv_block, channel};
    static const char *const names[] = {"sendtb", "recvtb", "ch"};
    for (int number = 0; number < COUNT_OF(values); number++)
        if (values[number] < NO_HINT || values[number] >= MAX_HINT)
            REFUSE(program, "%s must be from 0 to %d, or -1, not %" PRId64, names[number], MAX_HINT - 1,
                   values[number]);
    return (Hints){(int)send_block, (int)recv_block, (int)channel};
}

static void require_written(ChunkProgram *program, ChunkRef ref) {
    for (int offset = 0; offset < ref.count; offset++)
        if (content_at(program, ref.at, offset) == UNWRITTEN)
            REFUSE(program, "%s is read, but nothing has written it",
                   describe(program, ref.at.rank, ref.at.buffer, ref.at.index + offset, 1).text);
}

static bool same_buffer(ChunkPlace one, ChunkPlace other) {
    return one.rank == other.rank && one.buffer == other.buffer;
}

static void require_possible(ChunkProgram *program, ChunkRef from, ChunkRef to) {
    const int distance = to.at.index - from.at.index;
    if (same_buffer(from.at, to.at) && distance && distance < from.count && -distance < from.count)
        REFUSE(program, "%s and %s overlap in part; go through scratch", describe_ref(program, from).text,
               describe_ref(program, to).text);
    if (program->topology && from.at.rank != to.at.rank &&
        !topology_connects(program->topology, from.at.rank, to.at.rank))
        REFUSE(program, "no link from rank %d to rank %d in the topology '%s'", from.at.rank, to.at.rank,
               topology_name(program->topology));
    if (program->transfers.count == MAX_TRANSFERS)
        REFUSE(program, "the program passes the limit of %d copies and reduces", MAX_TRANSFERS);
    if (program->moved + from.count > MAX_MOVED / 2)
        REFUSE(program, "the program passes the limit of %d chunks moved", MAX_MOVED / 2);
}

static void transfer(ChunkProgram *program, ChunkRef from, ChunkRef to, bool reduces, Hints hints) {
    require_possible(program, from, to);
    if (to.at.buffer >= AREA_SCRATCH) extend_scratch(program, to);
    PUSH(program->ctx, program->transfers,
         (Transfer){from.at, to.at, from.count, hints, program->site, reduces});
    program->moved += from.count;
    const Cells source = cells_at(program, from.at), target = cells_at(program, to.at);
    for (int offset = 0; offset < from.count; offset++) {
        const Content moved = source.contents[offset];
        target.contents[offset] =
            reduces ? content_add(&program->contents, target.contents[offset], moved) : moved;
        target.writers[offset] = program->site;
    }
    PROGRESS(program->ctx, "tracing", program->transfers.count, 0);
}

ChunkRef chunks_copy(ChunkProgram *program, ChunkRef from, int64_t rank, int buffer, int64_t index,
                     Hints hints) {
    from = checked(program, from);
    const bool appends = index == KEEP && buffer >= AREA_SCRATCH;
    if (buffer == KEEP) buffer = from.at.buffer;
    require_buffer(program, rank, buffer);
    if (index == KEEP) index = appends ? chunks_buffer_length(program, (int)rank, buffer) : from.at.index;
    const int owner = buffer == AREA_INPUT ? from.at.rank : (int)rank;
    const ChunkRef to = refer(program, (int)rank, owner, buffer, index, from.count);
    require_written(program, from);
    if (!same_buffer(from.at, to.at) || from.at.index != to.at.index)
        transfer(program, from, to, false, hints);
    return to;
}

void chunks_reduce(ChunkProgram *program, ChunkRef into, ChunkRef other, Hints hints) {
    into = checked(program, into);
    other = checked(program, other);
    if (into.count != other.count)
        REFUSE(program, "cannot reduce %s into %s: the sizes are %d and %d",
               describe_ref(program, other).text, describe_ref(program, into).text, other.count, into.count);
    require_written(program, into);
    require_written(program, other);
    transfer(program, other, into, true, hints);
}

/* ---- References ---- */

ChunkRef chunks_split(ChunkProgram *program, ChunkRef whole, int64_t parts, int64_t part) {
    whole = checked(program, whole);
    if (parts < 1 || whole.count % parts)
        REFUSE(program, "cannot split %s into %" PRId64 " equal parts", describe_ref(program, whole).text,
               parts);
    if (part < 0 || part >= parts)
        REFUSE(program, "there is no part %" PRId64 ": the parts are 0 to %" PRId64, part, parts - 1);
    whole.count /= (int)parts;
    whole.at.index += (int)part * whole.count;
    return whole;
}

ChunkRef chunks_group(ChunkProgram *program, ChunkRef one, ChunkRef other) {
    one = checked(program, one);
    other = checked(program, other);
    const ChunkRef first = one.at.index < other.at.index ? one : other;
    const ChunkRef second = one.at.index < other.at.index ? other : one;
    const int first_end = first.at.index + first.count, second_end = second.at.index + second.count;
    if (!same_buffer(one.at, other.at) || second.at.index > first_end)
        REFUSE(program, "cannot group %s with %s: %s", describe_ref(program, one).text,
               describe_ref(program, other).text,
               same_buffer(one.at, other.at) ? "there is a gap between them"
                                             : "they are in different buffers");
    return (ChunkRef){first.at, (first_end > second_end ? first_end : second_end) - first.at.index};
}

Content chunks_content(ChunkProgram *program, ChunkRef ref, int64_t offset) {
    ref = checked(program, ref);
    if (offset < 0 || offset >= ref.count)
        REFUSE(program, "%s has no chunk at offset %" PRId64, describe_ref(program, ref).text, offset);
    return content_at(program, ref.at, (int)offset);
}

Origin chunks_origin(ChunkProgram *program, ChunkRef ref, int64_t offset) {
    const Content content = chunks_content(program, ref, offset);
    if (content == UNWRITTEN || content_is_sum(&program->contents, content))
        REFUSE(program, "%s holds %s, so it has no origin or destination",
               describe(program, ref.at.rank, ref.at.buffer, ref.at.index + offset, 1).text,
               content == UNWRITTEN ? "nothing" : "a sum");
    return content_origin(&program->contents, content);
}

/* ---- Postconditions ---- */

static Content *wanted_cells(ChunkProgram *program) {
    Collective *collective = &program->collective;
    if (collective->kind != COLLECTIVE_CUSTOM)
        REFUSE(program, "%s has its own postcondition; only a custom collective states one",
               collective_kind_name(collective->kind));
    if (!collective->custom.wanted)
        collective->custom.wanted = NEW_ARRAY(program->ctx, Content, collective_cell_count(collective));
    collective->custom.contents = &program->contents;
    return collective->custom.wanted;
}

static Content given_content(ChunkProgram *program, Origin origin) {
    chunks_refer(program, origin.rank, AREA_INPUT, origin.index, 1);
    if (!collective_gives(&program->collective, origin))
        REFUSE(program, "%s holds nothing at the start",
               describe(program, origin.rank, AREA_INPUT, origin.index, 1).text);
    return content_of_origin(&program->contents, origin);
}

void chunks_expect(ChunkProgram *program, ChunkRef chunk, const Origin *terms, int term_count) {
    chunk = checked(program, chunk);
    if (chunk.count != 1 || chunk.at.buffer >= AREA_SCRATCH)
        REFUSE(program, "a postcondition is about one chunk of an input or output, not %s",
               describe_ref(program, chunk).text);
    if (term_count < 1) REFUSE(program, "a postcondition needs at least one input chunk");
    for (int term = 0; term < term_count; term++) given_content(program, terms[term]);
    Content *wanted = wanted_cells(program), sum = given_content(program, terms[0]);
    for (int term = 1; term < term_count; term++)
        sum = content_add(&program->contents, sum, given_content(program, terms[term]));
    const Address address = {(Area)chunk.at.buffer, chunk.at.index};
    wanted[collective_cell(&program->collective, chunk.at.rank, address)] = sum;
}

void chunks_expect_traced(ChunkProgram *program) {
    memcpy(wanted_cells(program), program->cells,
           (size_t)collective_cell_count(&program->collective) * sizeof(Content));
}
