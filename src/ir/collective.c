/* The geometry of the standard collectives. */
#include "ir/collective.h"

#include <inttypes.h>
#include <string.h>

/* A buffer is whole if it has a share for every rank. */
static const struct {
    const char *name;
    bool whole_input, whole_output, sums, only_root_gives, only_root_gets;
} kinds[] = {
    [COLLECTIVE_ALLREDUCE] = {"allreduce", .sums = true},
    [COLLECTIVE_ALLGATHER] = {"allgather", .whole_output = true},
    [COLLECTIVE_REDUCESCATTER] = {"reducescatter", .whole_input = true, .sums = true},
    [COLLECTIVE_ALLTOALL] = {"alltoall", .whole_input = true, .whole_output = true},
    [COLLECTIVE_BROADCAST] = {"broadcast", .only_root_gives = true},
    [COLLECTIVE_REDUCE] = {"reduce", .sums = true, .only_root_gets = true},
    [COLLECTIVE_GATHER] = {"gather", .whole_output = true, .only_root_gets = true},
    [COLLECTIVE_SCATTER] = {"scatter", .whole_input = true, .only_root_gives = true},
    [COLLECTIVE_CUSTOM] = {.name = "custom"},
};

const char *collective_kind_name(CollectiveKind kind) {
    return kinds[kind].name;
}

bool collective_kind_named(const char *name, CollectiveKind *kind) {
    for (int number = 0; number < COUNT_OF(kinds); number++)
        if (!strcmp(kinds[number].name, name)) {
            *kind = (CollectiveKind)number;
            return true;
        }
    return false;
}

bool collective_is_rooted(CollectiveKind kind) {
    return kinds[kind].only_root_gives || kinds[kind].only_root_gets;
}

bool collective_sums(CollectiveKind kind) {
    return kinds[kind].sums;
}

static void require_range(Context *ctx, Pos pos, const char *what, int64_t value, int64_t least,
                          int64_t most) {
    if (value < least || value > most)
        fail(ctx, STATUS_INPUT, pos, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, what, least,
             most, value);
}

static void set_sizes(Context *ctx, Pos pos, Collective *collective, int64_t input, int64_t output) {
    const int64_t larger = input > output ? input : output;
    const int64_t cells = collective->ranks * (collective->in_place ? larger : input + output);
    if (cells > MAX_CELLS)
        fail(ctx, STATUS_INPUT, pos, "the buffers of all ranks have %" PRId64 " chunks, and the limit is %d",
             cells, MAX_CELLS);
    collective->input_chunks = (int)input;
    collective->output_chunks = (int)output;
}

Collective collective_standard(Context *ctx, Pos pos, CollectiveKind kind, int64_t ranks,
                               int64_t chunk_factor, bool in_place, int64_t root) {
    require_range(ctx, pos, "the number of ranks", ranks, 1, MAX_RANKS);
    require_range(ctx, pos, "the chunk factor", chunk_factor, 1, MAX_CELLS);
    require_range(ctx, pos, "the root", root, 0, ranks - 1);
    Collective collective = {.kind = kind, .ranks = (int)ranks, .root = (int)root, .in_place = in_place};
    set_sizes(ctx, pos, &collective, chunk_factor * (kinds[kind].whole_input ? ranks : 1),
              chunk_factor * (kinds[kind].whole_output ? ranks : 1));
    return collective;
}

Collective collective_custom(Context *ctx, Pos pos, int64_t ranks, int64_t input_chunks,
                             int64_t output_chunks, bool in_place) {
    require_range(ctx, pos, "the number of ranks", ranks, 1, MAX_RANKS);
    if (in_place) input_chunks = output_chunks = input_chunks > output_chunks ? input_chunks : output_chunks;
    require_range(ctx, pos, "the number of input chunks", input_chunks, 1, MAX_CELLS);
    require_range(ctx, pos, "the number of output chunks", output_chunks, 0, MAX_CELLS);
    Collective collective = {.kind = COLLECTIVE_CUSTOM, .ranks = (int)ranks, .in_place = in_place};
    set_sizes(ctx, pos, &collective, input_chunks, output_chunks);
    return collective;
}

int collective_chunk_factor(const Collective *collective) {
    return collective->input_chunks / (kinds[collective->kind].whole_input ? collective->ranks : 1);
}

int collective_loop_chunks(const Collective *collective) {
    const int input = collective->input_chunks, output = collective->output_chunks;
    return input > output ? input : output;
}

static bool rank_gives(const Collective *collective, int rank) {
    return !kinds[collective->kind].only_root_gives || rank == collective->root;
}

static bool rank_gets(const Collective *collective, int rank) {
    return !kinds[collective->kind].only_root_gets || rank == collective->root;
}

int collective_chunks(const Collective *collective, int rank, Area area) {
    if (area == AREA_INPUT)
        return collective->in_place || rank_gives(collective, rank) ? collective->input_chunks : 0;
    return collective->in_place || rank_gets(collective, rank) ? collective->output_chunks : 0;
}

Address collective_resolve(const Collective *collective, int rank, Address address) {
    if (!collective->in_place || address.area == AREA_SCRATCH) return address;
    const bool whole_input = kinds[collective->kind].whole_input;
    const bool whole_output = kinds[collective->kind].whole_output;
    const Area holder = whole_output && !whole_input ? AREA_OUTPUT : AREA_INPUT;
    if (address.area == holder) return address;
    const int part = whole_input != whole_output ? rank * collective_chunk_factor(collective) : 0;
    return (Address){holder, part + address.index};
}

static int cells_per_rank(const Collective *collective) {
    return collective->in_place ? collective_loop_chunks(collective)
                                : collective->input_chunks + collective->output_chunks;
}

int collective_cell(const Collective *collective, int rank, Address address) {
    address = collective_resolve(collective, rank, address);
    const int before = !collective->in_place && address.area == AREA_OUTPUT ? collective->input_chunks : 0;
    return rank * cells_per_rank(collective) + before + address.index;
}

int collective_cell_count(const Collective *collective) {
    return collective->ranks * cells_per_rank(collective);
}

bool collective_gives(const Collective *collective, Origin origin) {
    const bool *given = collective->custom.given;
    if (!given) return rank_gives(collective, origin.rank);
    return given[collective_cell(collective, origin.rank, (Address){AREA_INPUT, origin.index})];
}

Wanted collective_wants(const Collective *collective, int rank, int output_index) {
    if (collective->kind == COLLECTIVE_CUSTOM || !rank_gets(collective, rank)) return (Wanted){0};
    const int factor = collective_chunk_factor(collective);
    const int index = (kinds[collective->kind].whole_input ? rank * factor : 0) + output_index % factor;
    if (kinds[collective->kind].sums) return (Wanted){0, collective->ranks, index};
    return (Wanted){kinds[collective->kind].whole_output ? output_index / factor : collective->root, 1,
                    index};
}

Origin collective_destination(const Collective *collective, Origin origin) {
    if (collective->kind == COLLECTIVE_CUSTOM) return (Origin){-1, -1};
    const int factor = collective_chunk_factor(collective);
    const int index =
        (kinds[collective->kind].whole_output ? origin.rank * factor : 0) + origin.index % factor;
    if (kinds[collective->kind].whole_input) return (Origin){origin.index / factor, index};
    return (Origin){kinds[collective->kind].only_root_gets ? collective->root : -1, index};
}
