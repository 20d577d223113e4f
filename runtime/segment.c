/* Makes and maps the shared file. */
#define _GNU_SOURCE /* memfd_create */
#include "runtime/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/build_id.h"

#define BOARD_SPAN ((off_t)1 << FIRST_ARENA_BITS)
#define HEAP_SPAN ((off_t)1 << (FIRST_ARENA_BITS + HEAP_ARENAS))

typedef struct Mapping {
    struct Mapping *next;
    off_t offset;
    size_t bytes;
    char *memory;
} Mapping;

struct Segment {
    int file;
    uint64_t process_space;
    Board *board;
    _Atomic int users;
    pthread_mutex_t lock;
    Mapping *mappings;
};

static char *add_mapping(Segment *segment, off_t offset, size_t bytes) {
    Mapping *mapping = malloc(sizeof *mapping);
    char *memory =
        mapping ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, segment->file, offset)
                : MAP_FAILED;
    if (memory == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    *mapping = (Mapping){segment->mappings, offset, bytes, memory};
    segment->mappings = mapping;
    return memory;
}

static char *map(Segment *segment, off_t offset, size_t bytes) {
    pthread_mutex_lock(&segment->lock);
    const Mapping *known = segment->mappings;
    while (known && known->offset != offset) known = known->next;
    char *memory = known ? known->memory : add_mapping(segment, offset, bytes);
    pthread_mutex_unlock(&segment->lock);
    return memory;
}

static off_t connection_offset(int ranks, int sender, int receiver, int lane) {
    return BOARD_SPAN + ranks * HEAP_SPAN +
           (((off_t)sender * ranks + receiver) * MAX_LANES + lane) * CONNECTION_SPAN;
}

char *segment_connection(Segment *segment, int sender, int receiver, int lane, size_t bytes) {
    return map(segment, connection_offset(segment->board->ranks, sender, receiver, lane), bytes);
}

char *segment_arena(Segment *segment, int rank, int arena) {
    const size_t bytes = (size_t)1 << (FIRST_ARENA_BITS + arena);
    return map(segment, BOARD_SPAN + rank * HEAP_SPAN + (off_t)bytes, bytes);
}

/* Containers that share a network are one host, but each numbers its processes from 1. */
static uint64_t own_process_space(void) {
    struct stat space;
    return stat("/proc/self/ns/pid", &space) ? 0 : space.st_ino;
}

static Segment *wrap(Context *ctx, int file) {
    Segment *segment = calloc(1, sizeof *segment);
    if (segment) {
        *segment = (Segment){file, own_process_space(), .users = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
        segment->board = (Board *)map(segment, 0, sizeof(Board) + MAX_LOCAL_RANKS * sizeof(RankRecord));
    }
    if (segment && segment->board) return segment;
    const int cause = errno;
    free(segment);
    close(file);
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot map the ranks' shared memory: %s", strerror(cause));
}

Segment *segment_create(Context *ctx, int ranks) {
    if (ranks > MAX_LOCAL_RANKS)
        fail(ctx, STATUS_USAGE, NOWHERE, "a host can have at most %d ranks, not %d", MAX_LOCAL_RANKS, ranks);
    const off_t size = connection_offset(ranks, ranks, 0, 0);
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY && limit.rlim_cur < (rlim_t)size)
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "the ranks share one sparse file in memory, which needs `ulimit -f unlimited`; it takes no disk "
             "space");
    const int file = memfd_create("plait", MFD_CLOEXEC);
    if (file < 0 || fchmod(file, S_IRUSR | S_IWUSR) || ftruncate(file, size)) {
        const int cause = errno;
        if (file >= 0) close(file);
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot make the ranks' shared memory: %s", strerror(cause));
    }
    Segment *segment = wrap(ctx, file);
    segment->board->ranks = ranks;
    snprintf(segment->board->version, sizeof segment->board->version, "%.30s", build_id);
    return segment;
}

Segment *segment_open(Context *ctx, int file) {
    return wrap(ctx, file);
}

Segment *segment_share(Segment *segment) {
    segment->users++;
    return segment;
}

void segment_close(Segment *segment) {
    if (!segment || --segment->users) return;
    while (segment->mappings) {
        Mapping *mapping = segment->mappings;
        segment->mappings = mapping->next;
        munmap(mapping->memory, mapping->bytes);
        free(mapping);
    }
    close(segment->file);
    pthread_mutex_destroy(&segment->lock);
    free(segment);
}

Board *segment_board(const Segment *segment) {
    return segment->board;
}

int segment_file(const Segment *segment) {
    return segment->file;
}

static struct flock lock_of(int rank) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

void segment_mark_alive(Context *ctx, Segment *segment, int rank) {
    struct flock lock = lock_of(rank);
    int nobody = 0;
    const bool is_locked = !fcntl(segment->file, F_SETLK, &lock);
    if (!is_locked && errno != EAGAIN && errno != EACCES)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot lock the ranks' shared memory: %s", strerror(errno));
    RankRecord *record = &segment->board->records[rank];
    if (is_locked) record->process_space = segment->process_space;
    if (!is_locked || !atomic_compare_exchange_strong(&record->process, &nobody, getpid()))
        fail(ctx, STATUS_USAGE, NOWHERE, "two ranks joined as rank %d", rank);
}

static bool runs_in(const RankRecord *record, int process, uint64_t space) {
    return record->process == process && record->process_space == space;
}

/* A process sees no locks of its own, and loses them all when one of its ranks closes the file. */
bool segment_has_died(const Segment *segment, int rank) {
    const RankRecord *records = segment->board->records;
    const int process = records[rank].process;
    struct flock lock = lock_of(rank);
    if (!process || runs_in(&records[rank], getpid(), segment->process_space)) return false;
    if (fcntl(segment->file, F_GETLK, &lock) || lock.l_type != F_UNLCK) return false;
    for (int other = 0; other < segment->board->ranks; other++)
        if (records[other].has_left && runs_in(&records[other], process, records[rank].process_space))
            return false;
    return true;
}
