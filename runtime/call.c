/* One collective call: checks it, finds its tables, announces it, and runs it. */
#include "driver/error.h"
#include "runtime/algorithm.h"

/* Below the first, a message is quicker than the two barriers around direct access. */
enum { LEAST_DIRECT_BYTES = 8 << 10, ALIGNED_CHUNK_BYTES = 1024 };

static const size_t MAX_BYTES = (size_t)1 << 56;

const char *plait_reduction_name(PlaitReduction reduction) {
    static const char *const names[] = {"sum", "product", "min", "max", "average"};
    return (unsigned)reduction < (unsigned)COUNT_OF(names) ? names[reduction] : NULL;
}

#define KIND_BIT(kind) (1U << COLLECTIVE_##kind)
enum {
    ROOTED = KIND_BIT(BROADCAST) | KIND_BIT(REDUCE) | KIND_BIT(GATHER) | KIND_BIT(SCATTER),
    REDUCING = KIND_BIT(ALLREDUCE) | KIND_BIT(REDUCESCATTER) | KIND_BIT(REDUCE) | KIND_BIT(CUSTOM),
    SINGLE_SHARE = KIND_BIT(ALLREDUCE) | KIND_BIT(BROADCAST) | KIND_BIT(REDUCE),
    ALL_HEAR_ALL = KIND_BIT(ALLREDUCE) | KIND_BIT(ALLGATHER) | KIND_BIT(REDUCESCATTER) | KIND_BIT(ALLTOALL)
};

static inline bool is_of(const PlaitCall *call, unsigned kinds) {
    return kinds >> call->collective & 1;
}

/* What is wrong with the call's description, or NULL. */
static inline const char *fault_of(const PlaitComm *comm, const PlaitCall *call) {
    if ((unsigned)call->collective > PLAIT_CUSTOM) return "there is no such collective";
    if ((unsigned)call->type >= TYPE_COUNT) return "there is no such element type";
    if (is_of(call, REDUCING) && (unsigned)call->reduction > PLAIT_AVERAGE)
        return "there is no such reduction";
    if (is_of(call, REDUCING) && call->reduction == PLAIT_AVERAGE &&
        (call->type == PLAIT_BOOL || call->collective == PLAIT_CUSTOM))
        return "an average needs numbers, and a standard collective";
    if (is_of(call, ROOTED) && (unsigned)call->root >= (unsigned)comm->info.ranks)
        return "the root is not a rank of the communicator";
    if (call->stride && call->stride < call->count) return "the stride is less than the count";
    if ((call->count | call->stride) >= MAX_BYTES / MAX_RANKS)
        return "the count is beyond any memory; is it negative?";
    const PlaitAlgorithm *algorithm = call->algorithm;
    if (algorithm && algorithm->comm != comm) return "the algorithm belongs to another communicator";
    if (algorithm && algorithm->kind != (CollectiveKind)call->collective)
        return "the algorithm is for another collective";
    if (call->collective == PLAIT_CUSTOM && !algorithm && !comm->named[PLAIT_CUSTOM])
        return "a custom collective needs an algorithm";
    return NULL;
}

static inline PlaitAlgorithm *automatic_choice(PlaitComm *comm, CollectiveKind kind, size_t bytes) {
    PlaitAlgorithm *known = comm->chosen[kind][size_class_of(bytes)];
    return LIKELY(known) ? known : choose_algorithm(comm, kind, size_class_of(bytes));
}

static inline PlaitAlgorithm *algorithm_of(PlaitComm *comm, const PlaitCall *call) {
    if (call->algorithm) return call->algorithm;
    if (comm->named[call->collective]) return comm->named[call->collective];
    const size_t shares = is_of(call, SINGLE_SHARE) ? 1 : (size_t)comm->info.ranks;
    return automatic_choice(comm, (CollectiveKind)call->collective,
                            shares * call->count << comm->arithmetic[call->type].shift);
}

static inline Tables *tables_of(PlaitComm *comm, PlaitAlgorithm *algorithm, int root) {
    if (!LIKELY(algorithm)) return NULL;
    return LIKELY(algorithm->by_root[root]) ? algorithm->by_root[root]
                                            : prepare_tables(comm, algorithm, root);
}

static inline Work work_of(const PlaitComm *comm, const PlaitCall *call, const Tables *tables) {
    const Arithmetic *arithmetic = &comm->arithmetic[call->type];
    const size_t columns = (size_t)tables->columns;
    size_t chunk = (columns == 1 ? call->count : (call->count + columns - 1) / columns) << arithmetic->shift;
    if (chunk >= ALIGNED_CHUNK_BYTES) chunk = (chunk + LINE_BYTES - 1) / LINE_BYTES * LINE_BYTES;
    return (Work){call->count << arithmetic->shift,
                  chunk,
                  0,
                  chunk,
                  arithmetic,
                  is_of(call, REDUCING) ? call->reduction : PLAIT_SUM};
}

/* ---- Buffers ---- */

typedef struct {
    uintptr_t input, output;
    size_t input_bytes, output_bytes, stride;
    bool in_place;
} Buffers;

static inline Buffers buffers_of(const PlaitCall *call, const Tables *tables, const Work *work) {
    const size_t stride = call->stride ? call->stride << work->arithmetic->shift : work->share;
    Buffers buffers = {.input = (uintptr_t)call->input, .output = (uintptr_t)call->output, .stride = stride};
    if (work->share && tables->input_shares)
        buffers.input_bytes = (size_t)(tables->input_shares - 1) * stride + work->share;
    if (work->share && tables->output_shares)
        buffers.output_bytes = (size_t)(tables->output_shares - 1) * stride + work->share;
    buffers.in_place = tables->must_be_in_place || (buffers.input_bytes && buffers.output_bytes &&
                                                    buffers.input < buffers.output + buffers.output_bytes &&
                                                    buffers.output < buffers.input + buffers.input_bytes);
    return buffers;
}

static inline const char *fault_of_buffers(const Buffers *buffers, const Tables *tables) {
    if (buffers->input_bytes && !buffers->input) return "the input is NULL";
    if (buffers->output_bytes && !buffers->output) return "the output is NULL";
    if (!buffers->in_place || !buffers->input_bytes) return NULL;
    if (!tables->may_be_in_place)
        return "the input and the output overlap, and this custom collective is not in place";
    if (buffers->input - (size_t)tables->input_part * buffers->stride ==
        buffers->output - (size_t)tables->output_part * buffers->stride)
        return NULL;
    return tables->must_be_in_place ? "this custom collective is in place, so the input must be the output"
                                    : "the input and the output overlap, but not as in a call in place";
}

/* ---- Running ---- */

static inline Announcement *announce(PlaitComm *comm, Signature signature, const Buffers *buffers,
                                     bool may_share) {
    Announcement *own = &comm->own->announcements[++comm->calls % 2];
    own->signature = signature;
    own->is_shared =
        may_share &&
        (!buffers->input_bytes || heap_find(comm, buffers->input, buffers->input_bytes, &own->input)) &&
        (!buffers->output_bytes || heap_find(comm, buffers->output, buffers->output_bytes, &own->output));
    if (own->is_shared) {
        if (!buffers->input_bytes) own->input = 0;
        if (!buffers->output_bytes) own->output = 0;
        own->stride = buffers->stride;
        own->in_place = buffers->in_place;
    }
    atomic_store_explicit(&own->call, comm->calls, memory_order_release);
    return own;
}

/* A rank with private buffers goes ahead without looking, so it costs nothing that others might have shared
 * ones. */
static bool all_share(PlaitComm *comm, bool *shared, bool *in_place) {
    wake_host(comm);
    for (int rank = 0; rank < comm->info.ranks && *shared; rank++) {
        const Announcement *theirs = &comm->board->records[rank].announcements[comm->calls % 2];
        if (!await_counter(comm, rank, &theirs->call, comm->calls)) return false;
        if (!same_signature(&theirs->signature, own_signature(comm)))
            return comm_disagree(comm, rank, &theirs->signature);
        *shared = theirs->is_shared;
        *in_place |= theirs->in_place;
    }
    return true;
}

static bool point_at(PlaitComm *comm, Base *base, int rank, uint64_t place, uint64_t stride) {
    base->stride = stride;
    base->start = place ? heap_address(comm, rank, place) : NULL;
    return !place || base->start;
}

static inline void finish(PlaitComm *comm) {
    atomic_store_explicit(&comm->own->finished, comm->calls, memory_order_release);
}

static bool run_directly(PlaitComm *comm, BoundTable *bound, Work work) {
    const int ranks = comm->info.ranks;
    for (int rank = 0; rank < ranks; rank++) {
        const Announcement *theirs = &comm->board->records[rank].announcements[comm->calls % 2];
        if (!point_at(comm, &bound->bases[2 * rank], rank, theirs->input, theirs->stride) ||
            !point_at(comm, &bound->bases[2 * rank + 1], rank, theirs->output, theirs->stride))
            return false;
    }
    if (bound->table.shares_elements) {
        const size_t lines = (work.chunk + LINE_BYTES - 1) / LINE_BYTES, rank = (size_t)comm->info.rank;
        work.begin = lines * rank / (size_t)ranks * LINE_BYTES;
        work.end = rank + 1 < (size_t)ranks ? lines * (rank + 1) / (size_t)ranks * LINE_BYTES : work.chunk;
    }
    run_table(comm, bound, &work);
    finish(comm);
    wake_host(comm);
    for (int rank = 0; rank < ranks; rank++)
        if (!await_counter(comm, rank, &comm->board->records[rank].finished, comm->calls)) return false;
    return true;
}

/* An all-reduce of nothing, under the present call's signature. */
static bool agree(PlaitComm *comm) {
    Tables *tables = tables_of(comm, automatic_choice(comm, COLLECTIVE_ALLREDUCE, 0), 0);
    return tables && run_table(comm, &tables->staged[false], &(Work){.arithmetic = comm->arithmetic});
}

static inline bool conclude(PlaitComm *comm) {
    if (comm->courier && !channels_flush(comm)) return false;
    finish(comm);
    return true;
}

static bool refuse(PlaitComm *comm, const PlaitCall *call, const char *fault) {
    const char *name = plait_collective_name(call->collective);
    return comm_give_up(comm, PLAIT_BAD_USAGE, "%s: %s", name ? name : "a call", fault);
}

bool comm_perform(PlaitComm *comm, const PlaitCall *call) {
    if (!LIKELY(!comm_has_failed(comm))) return false;
    const char *fault = fault_of(comm, call);
    if (fault) return refuse(comm, call, fault);
    const int root = is_of(call, ROOTED) ? call->root : 0;
    PlaitAlgorithm *algorithm = algorithm_of(comm, call);
    Tables *tables = tables_of(comm, algorithm, root);
    if (!tables) return false;
    const Work work = work_of(comm, call, tables);
    const Buffers buffers = buffers_of(call, tables, &work);
    fault = fault_of_buffers(&buffers, tables);
    if (fault) return refuse(comm, call, fault);

    const Signature signature = {call->count,    algorithm->fingerprint,
                                 (uint16_t)root, (uint8_t)call->collective,
                                 call->type,     work.reduction};
    const bool may_share = comm->blocks.count && comm->info.hosts == 1 && work.share >= LEAST_DIRECT_BYTES;
    bool shared = announce(comm, signature, &buffers, may_share)->is_shared, any_in_place = false;
    if (shared && !all_share(comm, &shared, &any_in_place)) return false;
    if (shared) return run_directly(comm, &tables->direct[any_in_place], work);

    /* Otherwise a root could return without learning that another rank made a different call. */
    if (!is_of(call, ALL_HEAR_ALL) && !agree(comm)) return false;
    BoundTable *bound = &tables->staged[buffers.in_place];
    bound->bases[AREA_INPUT] = (Base){(char *)call->input, buffers.stride, SIZE_MAX};
    bound->bases[AREA_OUTPUT] = (Base){call->output, buffers.stride, SIZE_MAX};
    return run_table(comm, bound, &work) && conclude(comm);
}

/* ---- The API ---- */

const PlaitError *plait_comm_run(PlaitComm *comm, const PlaitCall *call) {
    REQUIRE(comm);
    REQUIRE(call);
    comm_settle(comm);
    return LIKELY(comm_perform(comm, call)) ? NULL : comm_error(comm);
}

const PlaitError *plait_comm_barrier(PlaitComm *comm) {
    REQUIRE(comm);
    comm_settle(comm);
    if (comm_has_failed(comm)) return comm_error(comm);
    announce(comm, (Signature){.collective = BARRIER}, NULL, false);
    return agree(comm) && conclude(comm) ? NULL : comm_error(comm);
}

const PlaitError *plait_comm_choice(PlaitComm *comm, const PlaitCall *call, const char **name) {
    REQUIRE(name);
    *name = NULL;
    REQUIRE(comm);
    REQUIRE(call);
    comm_settle(comm);
    const char *fault = fault_of(comm, call);
    if (fault) return error_of_usage("%s", fault);
    const PlaitAlgorithm *algorithm = algorithm_of(comm, call);
    if (!algorithm) return comm_error(comm);
    *name = algorithm->name;
    return NULL;
}
