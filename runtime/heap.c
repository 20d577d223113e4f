/* The communicator's own buffers. Each rank has a heap in the shared file, made of arenas that double in size
 * and never move. A place is an offset in that heap; arena a starts at its own size. Pages cost nothing until
 * touched. */
#define _GNU_SOURCE /* MADV_REMOVE */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/error.h"
#include "runtime/communicator.h"

static uint64_t arena_bytes(int arena) {
    return (uint64_t)1 << (FIRST_ARENA_BITS + arena);
}

static int arena_of(uint64_t place) {
    return 63 - __builtin_clzll(place) - FIRST_ARENA_BITS;
}

static char *map_place(PlaitComm *comm, int local_rank, uint64_t place) {
    const int arena = arena_of(place);
    char **start = &comm->arenas[local_rank][arena];
    if (!*start) *start = segment_arena(comm->segment, local_rank, arena);
    return *start ? *start + (place - arena_bytes(arena)) : NULL;
}

char *heap_address(PlaitComm *comm, int local_rank, uint64_t place) {
    char *address = map_place(comm, local_rank, place);
    if (!address)
        comm_give_up(comm, PLAIT_UNAVAILABLE, "cannot map the buffers of rank %d: %s",
                     comm->rank_of[local_rank], strerror(errno));
    return address;
}

bool heap_find(const PlaitComm *comm, uintptr_t memory, size_t bytes, uint64_t *place) {
    char *const *starts = comm->arenas[comm->local_of[comm->info.rank]];
    for (int arena = 0; arena < HEAP_ARENAS; arena++) {
        const uint64_t offset = memory - (uintptr_t)starts[arena];
        if (!starts[arena] || offset >= arena_bytes(arena) || bytes > arena_bytes(arena) - offset) continue;
        *place = arena_bytes(arena) + offset;
        return true;
    }
    return false;
}

/* The first place from `place` on at which the block would lie within one arena. */
static uint64_t fit_in_arena(uint64_t place, uint64_t bytes) {
    while (place + bytes > 2 * arena_bytes(arena_of(place))) place = 2 * arena_bytes(arena_of(place));
    return place;
}

typedef struct {
    PlaitComm *comm;
    size_t bytes;
    void *memory;
} Allocation;

static void allocate_block(Context *ctx, void *argument) {
    Allocation *allocation = argument;
    PlaitComm *comm = allocation->comm;
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE),
                   installed = page * (uint64_t)sysconf(_SC_PHYS_PAGES);
    if (allocation->bytes > installed)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot allocate %zu bytes: this machine has %llu",
             allocation->bytes, (unsigned long long)installed);
    const uint64_t bytes = allocation->bytes ? (allocation->bytes + page - 1) / page * page : page;
    uint64_t place = fit_in_arena(arena_bytes(0), bytes);
    int at = 0;
    for (; at < comm->blocks.count && place + bytes > comm->blocks.at[at].place; at++) {
        const uint64_t end = comm->blocks.at[at].place + comm->blocks.at[at].bytes;
        if (end > place) place = fit_in_arena(end, bytes);
    }
    if (arena_of(place) >= HEAP_ARENAS)
        fail(ctx, STATUS_MACHINE, NOWHERE, "a rank's buffers would pass the limit of 1 TiB");
    void *memory = map_place(comm, comm->local_of[comm->info.rank], place);
    if (!memory)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot map %zu bytes: %s", allocation->bytes, strerror(errno));
    PUSH(ctx, comm->blocks, (HeapBlock){0});
    memmove(&comm->blocks.at[at + 1], &comm->blocks.at[at],
            (size_t)(comm->blocks.count - 1 - at) * sizeof(HeapBlock));
    comm->blocks.at[at] = (HeapBlock){place, bytes};
    allocation->memory = memory;
}

const PlaitError *plait_comm_allocate(PlaitComm *comm, size_t bytes, void **memory) {
    REQUIRE(memory);
    *memory = NULL;
    REQUIRE(comm);
    comm_settle(comm);
    Allocation allocation = {comm, bytes, NULL};
    const PlaitError *error = attempt(comm->ctx, allocate_block, &allocation);
    *memory = allocation.memory;
    return error;
}

const PlaitError *plait_comm_release(PlaitComm *comm, void *memory) {
    REQUIRE(comm);
    if (!memory) return NULL;
    comm_settle(comm);
    uint64_t place = 0;
    int at = heap_find(comm, (uintptr_t)memory, 1, &place) ? 0 : comm->blocks.count;
    while (at < comm->blocks.count && comm->blocks.at[at].place != place) at++;
    if (at == comm->blocks.count)
        return error_of_usage(
            "plait_comm_release() was given memory that this communicator has not allocated");
    if (madvise(memory, comm->blocks.at[at].bytes, MADV_REMOVE)) memset(memory, 0, comm->blocks.at[at].bytes);
    memmove(&comm->blocks.at[at], &comm->blocks.at[at + 1],
            (size_t)(--comm->blocks.count - at) * sizeof(HeapBlock));
    return NULL;
}

/* The file lives on while another rank has it. */
void heap_close(PlaitComm *comm) {
    EACH (block, comm->blocks)
        madvise(map_place(comm, comm->local_of[comm->info.rank], block->place), block->bytes, MADV_REMOVE);
}
