/* Works out, from what each rank says of itself, which ranks share a host and whether they have cores enough.
 */
#define _GNU_SOURCE /* sched_getaffinity */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "runtime/joining.h"

/* Slots shrink as connections multiply. Between hosts they are large, since each slice waits for the network.
 */
static size_t slot_bytes_for(const PlaitCommInfo *info) {
    if (info->hosts > 1) return 256 << 10;
    return info->ranks <= 4 ? 64 << 10 : info->ranks <= 16 ? 32 << 10 : 8 << 10;
}

static uint64_t kernel_key(void) {
    char text[256] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(text, sizeof text, file)) gethostname(text, sizeof text - 1);
    if (file) fclose(file);
    return hash_bytes(text, strlen(text));
}

/* The socket that hands the memory over reaches one user's processes in one network namespace. */
static uint64_t host_key(uint64_t kernel, int rank) {
    const char *name = getenv("PLAIT_HOST"), *shares = getenv("PLAIT_SHARED_MEMORY");
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    uint64_t key = hash_mix(hash_mix(kernel, network.st_ino), geteuid());
    if (name) key = hash_mix(key, hash_bytes(name, strlen(name)));
    return shares && !strcmp(shares, "0") ? hash_mix(key, (uint64_t)rank + 1) : key;
}

uint64_t plait_comm_host_key(int rank) {
    return host_key(kernel_key(), rank);
}

Introduction introduce_self(int rank) {
    Introduction self = {.machine = kernel_key()};
    self.host = host_key(self.machine, rank);
    cpu_set_t cores;
    const bool is_known = !sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; core < 64 * CORE_WORDS; core++)
        if (!is_known || CPU_ISSET(core, &cores)) self.cores[core / 64] |= (uint64_t)1 << core % 64;
    return self;
}

typedef struct {
    int ranks;
    uint64_t cores[CORE_WORDS];
} Crowd;

static int core_count(const Crowd *crowd) {
    int count = 0;
    for (int word = 0; word < CORE_WORDS; word++) count += __builtin_popcountll(crowd->cores[word]);
    return count;
}

/* Numbers the hosts or the machines in order of their first ranks. */
static Crowd *gather_crowds(Context *ctx, const Introduction *all, int ranks, bool by_host, int *crowd_of) {
    Crowd *crowds = NEW_ARRAY(ctx, Crowd, ranks);
    NumberMap numbers = {0};
    for (int rank = 0; rank < ranks; rank++) {
        const int next = (int)numbers.count;
        crowd_of[rank] = *number_map_at(ctx, &numbers, by_host ? all[rank].host : all[rank].machine, next);
        crowds[crowd_of[rank]].ranks++;
        for (int word = 0; word < CORE_WORDS; word++)
            crowds[crowd_of[rank]].cores[word] |= all[rank].cores[word];
    }
    return crowds;
}

/* A group that was split off knows only of its own ranks, but shares their cores with the rest. */
static void judge_crowding(Context *temporary, PlaitComm *comm, const Introduction *all) {
    const int ranks = comm->info.ranks;
    int *machine_of = NEW_ARRAY(temporary, int, ranks);
    const Crowd *machines = gather_crowds(temporary, all, ranks, false, machine_of),
                *own = &machines[machine_of[comm->info.rank]];
    for (int rank = 0; rank < ranks; rank++)
        comm->layout.crowded |= machines[rank].ranks > core_count(&machines[rank]);
    comm->spins = own->ranks <= core_count(own);
    comm->wants_thread = own->ranks < core_count(own);
    if (!comm->parent) return;
    comm->layout.crowded |= comm->parent->layout.crowded;
    comm->spins &= comm->parent->spins;
    comm->wants_thread &= comm->parent->wants_thread;
}

void settle_layout(PlaitComm *comm, const Introduction *all) {
    PlaitCommInfo *info = &comm->info;
    Context *temporary = context_child(comm->ctx);
    int *host_of = NEW_ARRAY(comm->ctx, int, info->ranks);
    const Crowd *hosts = gather_crowds(temporary, all, info->ranks, true, host_of);
    info->host = host_of[info->rank];
    info->cores = core_count(&hosts[info->host]);
    info->local_ranks = 0;
    for (int rank = 0; rank < info->ranks; rank++) {
        if (host_of[rank] >= info->hosts) info->hosts = host_of[rank] + 1;
        comm->local_of[rank] = host_of[rank] == info->host ? info->local_ranks : REMOTE;
        if (host_of[rank] == info->host) comm->rank_of[info->local_ranks++] = rank;
    }
    comm->layout = (JobLayout){.ranks = info->ranks, .hosts = info->hosts, .host_of = host_of};
    judge_crowding(temporary, comm, all);
    context_free(temporary);
    const char *thread = getenv("PLAIT_COMM_THREAD");
    if (thread && *thread) comm->wants_thread = strcmp(thread, "0") != 0;
    comm->slot_bytes = slot_bytes_for(info);
    comm->chooser = chooser_new(comm->ctx, comm->layout);
    if (info->hosts > 1) comm->courier = courier_new(comm->ctx);
}
