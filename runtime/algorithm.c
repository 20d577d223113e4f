/* Makes a communicator's algorithms, from the library or from a schedule. */
#include "runtime/algorithm.h"

#include "base/table.h"
#include "base/text.h"
#include "driver/schedule.h"

enum { LARGEST_ELEMENT = 8 };

/* Both ranks come to the same answer. With so few messages, neither can run out of buffers within a slice,
 * and both have all theirs back at its end. */
static void find_trades(PlaitComm *comm, const BoundTable *bound) {
    const ActionTable *table = &bound->table;
    for (int out = 0; out < table->routes.count; out++)
        for (int in = 0; in < table->routes.count && table->routes.at[out].sends; in++) {
            const Endpoint sending = table->routes.at[out], receiving = table->routes.at[in];
            if (receiving.sends || receiving.peer != sending.peer || receiving.lane != sending.lane) continue;
            if (table->messages.at[in] != table->messages.at[out] ||
                table->messages.at[in] > CONNECTION_SLOTS || comm->local_of[sending.peer] == REMOTE)
                continue;
            channels_allow_trade(comm, bound->channels[out], bound->channels[in]);
            bound->trades[out] = bound->trades[in] = true;
        }
}

static BoundTable bind(PlaitComm *comm, ActionTable table, size_t slice_bytes) {
    Context *ctx = comm->ctx;
    const BoundTable bound = {table, NEW_ARRAY(ctx, Channel *, table.routes.count),
                              NEW_ARRAY(ctx, bool, table.routes.count),
                              NEW_ARRAY(ctx, Base, table.base_count), slice_bytes};
    for (int route = 0; route < table.routes.count; route++)
        bound.channels[route] = channel_for(comm, table.routes.at[route]);
    find_trades(comm, &bound);
    char *temporaries = allocate(ctx, (size_t)table.temporaries * slice_bytes + LINE_BYTES, 1);
    bound.bases[temporary_base(&table)].start = temporaries + -(uintptr_t)temporaries % LINE_BYTES;
    for (int base = 0; base < table.buffer_count; base++) bound.bases[base].moves = SIZE_MAX;
    return bound;
}

/* Partial sums should stay in the first cache. Without any, long slices keep the processor's prefetching
 * going. */
static BoundTable bind_direct(PlaitComm *comm, ActionTable table) {
    return bind(comm, table, table.temporaries ? 8 << 10 : 128 << 10);
}

/* Small enough that every step is one message, which is how every schedule is proved. */
static size_t staged_slice_bytes(const PlaitComm *comm, const Schedule *schedule, const Dataflow *flow) {
    const size_t most = comm->slot_bytes / (size_t)dataflow_widest_message(flow);
    if (most < LARGEST_ELEMENT)
        fail(comm->ctx, STATUS_INPUT, schedule->pos,
             "a step sends %d chunks, and this communicator's limit is %zu", dataflow_widest_message(flow),
             comm->slot_bytes / LARGEST_ELEMENT);
    return most >= LINE_BYTES ? most / LINE_BYTES * LINE_BYTES : most / LARGEST_ELEMENT * LARGEST_ELEMENT;
}

static void describe_buffers(Tables *tables, const Collective *collective, int rank) {
    const bool is_custom = collective->kind == COLLECTIVE_CUSTOM;
    Collective apart = *collective, together = *collective;
    apart.in_place = false;
    together.in_place = true;
    const int columns = tables->columns = is_custom ? 1 : collective_chunk_factor(collective);
    tables->input_shares = collective_chunks(&apart, rank, AREA_INPUT) / columns;
    tables->output_shares = collective_chunks(&apart, rank, AREA_OUTPUT) / columns;
    tables->input_part = collective_resolve(&together, rank, (Address){AREA_INPUT, 0}).index / columns;
    tables->output_part = collective_resolve(&together, rank, (Address){AREA_OUTPUT, 0}).index / columns;
    tables->must_be_in_place = is_custom && collective->in_place;
    tables->may_be_in_place = !is_custom || collective->in_place;
}

static Tables *compile(PlaitComm *comm, Context *temporary, const Schedule *schedule) {
    Tables *tables = NEW(comm->ctx, Tables);
    const Dataflow *flow = dataflow_of(temporary, schedule, comm->info.rank);
    describe_buffers(tables, &schedule->collective, comm->info.rank);
    for (int in_place = tables->must_be_in_place; in_place <= tables->may_be_in_place; in_place++) {
        tables->staged[in_place] = bind(comm, table_with_messages(comm->ctx, flow, in_place),
                                        staged_slice_bytes(comm, schedule, flow));
        if (comm->info.hosts == 1)
            tables->direct[in_place] = bind_direct(comm, table_without_messages(comm->ctx, flow, in_place));
    }
    return tables;
}

static PlaitAlgorithm *algorithm_new(const PlaitComm *comm, const char *name, CollectiveKind kind,
                                     uint64_t hash) {
    PlaitAlgorithm *algorithm = NEW(comm->ctx, PlaitAlgorithm);
    *algorithm = (PlaitAlgorithm){
        .comm = comm,
        .name = intern(comm->ctx, name),
        .kind = kind,
        .fingerprint = (uint32_t)(hash ^ hash >> 32),
        .library_number = -1,
        .by_root = NEW_ARRAY(comm->ctx, Tables *, collective_is_rooted(kind) ? comm->info.ranks : 1),
    };
    return algorithm;
}

typedef struct {
    PlaitComm *comm;
    PlaitAlgorithm *algorithm;
    CollectiveKind kind;
    int number; /* a size class, or a root */
    const char *name;
    const Schedule *schedule;
} Request;

/* ---- From the library ---- */

static PlaitAlgorithm *library_algorithm(PlaitComm *comm, int number) {
    while (comm->library.count <= number) {
        const char *name = chooser_name(comm->chooser, comm->library.count);
        PlaitAlgorithm *algorithm = algorithm_new(
            comm, name, chooser_kind(comm->chooser, comm->library.count), hash_bytes(name, strlen(name)));
        algorithm->library_number = comm->library.count;
        PUSH(comm->ctx, comm->library, algorithm);
    }
    return comm->library.at[number];
}

static void pick(Context *ctx, void *argument) {
    (void)ctx;
    Request *request = argument;
    PlaitComm *comm = request->comm;
    comm->chosen[request->kind][request->number] =
        library_algorithm(comm, chooser_pick(comm->chooser, request->kind, request->number));
}

PlaitAlgorithm *choose_algorithm(PlaitComm *comm, CollectiveKind kind, int size_class) {
    if (!comm->chosen[kind][size_class])
        comm_try(comm, pick, &(Request){.comm = comm, .kind = kind, .number = size_class});
    return comm->chosen[kind][size_class];
}

static void build(Context *ctx, void *argument) {
    Request *request = argument;
    Context *temporary = context_child(ctx);
    const Schedule *schedule =
        chooser_build(temporary, request->comm->chooser, request->algorithm->library_number, request->number);
    request->algorithm->by_root[request->number] = compile(request->comm, temporary, schedule);
    context_free(temporary);
}

Tables *prepare_tables(PlaitComm *comm, PlaitAlgorithm *algorithm, int root) {
    if (algorithm->library_number >= 0)
        comm_try(comm, build, &(Request){.comm = comm, .algorithm = algorithm, .number = root});
    else
        comm_give_up(comm, PLAIT_BAD_USAGE, "the algorithm '%s' is for root %d, not %d", algorithm->name,
                     algorithm->root, root);
    return algorithm->by_root[root];
}

const char *plait_comm_algorithm_name(PlaitComm *comm, PlaitCollective collective, int number) {
    for (int at = 0; comm && chooser_name(comm->chooser, at); at++)
        if (chooser_kind(comm->chooser, at) == (CollectiveKind)collective && !number--)
            return chooser_name(comm->chooser, at);
    return NULL;
}

static const char *library_name_at(const void *chooser, int number) {
    return chooser_name(chooser, number);
}

static void find(Context *ctx, void *argument) {
    Request *request = argument;
    const Chooser *chooser = request->comm->chooser;
    for (int at = 0; chooser_name(chooser, at); at++)
        if (!strcmp(chooser_name(chooser, at), request->name))
            request->algorithm = library_algorithm(request->comm, at);
    if (!request->algorithm)
        fail(ctx, STATUS_USAGE, NOWHERE, "the library has no algorithm '%.100s'; it has %s", request->name,
             name_list(context_child(ctx), library_name_at, chooser));
}

const PlaitError *plait_comm_find_algorithm(PlaitComm *comm, const char *name, PlaitAlgorithm **algorithm) {
    REQUIRE(algorithm);
    *algorithm = NULL;
    REQUIRE(comm);
    REQUIRE(name);
    comm_settle(comm);
    Request request = {.comm = comm, .name = name};
    const PlaitError *error = attempt(comm->ctx, find, &request);
    *algorithm = request.algorithm;
    return error;
}

/* ---- From a schedule ---- */

static uint64_t fingerprint_of(const Schedule *schedule) {
    uint64_t hash = hash_mix(schedule->collective.in_place, key_of_two(schedule->collective.input_chunks,
                                                                       schedule->collective.output_chunks));
    for (const Threadblock *block = schedule->blocks; block < schedule->blocks + schedule->block_count;
         block++) {
        hash = hash_mix(hash_mix(hash, key_of_two(block->rank, block->step_count)),
                        key_of_two(block->send_peer, block->recv_peer));
        hash = hash_mix(hash, (uint64_t)block->channel);
    }
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->step_count; step++) {
        const int areas = step->kind | step->src_area << 8 | step->dst_area << 16 | step->publishes << 24;
        hash = hash_mix(hash_mix(hash, key_of_two(areas, step->count)), key_of_two(step->src, step->dst));
        hash = hash_mix(hash, key_of_two(step->wait_block, step->wait_step));
    }
    return hash;
}

static void add(Context *ctx, void *argument) {
    Request *request = argument;
    const Schedule *schedule = request->schedule;
    const Collective *collective = &schedule->collective;
    if (collective->ranks != request->comm->info.ranks)
        fail(ctx, STATUS_USAGE, schedule->pos, "the schedule is for %d ranks, and the communicator has %d",
             collective->ranks, request->comm->info.ranks);
    Context *temporary = context_child(ctx);
    PlaitAlgorithm *algorithm = algorithm_new(request->comm, schedule->name ? schedule->name : "",
                                              collective->kind, fingerprint_of(schedule));
    algorithm->root = collective_is_rooted(collective->kind) ? collective->root : 0;
    algorithm->by_root[algorithm->root] = compile(request->comm, temporary, schedule);
    context_free(temporary);
    request->algorithm = algorithm;
}

const PlaitError *plait_comm_add_algorithm(PlaitComm *comm, const PlaitSchedule *schedule,
                                           PlaitAlgorithm **algorithm) {
    REQUIRE(algorithm);
    *algorithm = NULL;
    REQUIRE(comm);
    REQUIRE(schedule);
    if (schedule->verdict.kind != VERDICT_OK)
        return error_of_status(PLAIT_BAD_INPUT, "only a sound schedule can run: %s: %s",
                               verdict_word(schedule->verdict.kind), schedule->verdict.summary);
    comm_settle(comm);
    Request request = {.comm = comm, .schedule = schedule->schedule};
    const PlaitError *error = attempt(comm->ctx, add, &request);
    *algorithm = request.algorithm;
    return error;
}

const PlaitError *plait_comm_set_algorithm(PlaitComm *comm, PlaitCollective collective,
                                           PlaitAlgorithm *algorithm) {
    REQUIRE(comm);
    if (!plait_collective_name(collective))
        return error_of_usage("there is no collective number %d", (int)collective);
    if (algorithm && algorithm->comm != comm)
        return error_of_usage("the algorithm belongs to another communicator");
    if (algorithm && algorithm->kind != (CollectiveKind)collective)
        return error_of_usage("'%s' is an algorithm for %s, not %s", algorithm->name,
                              collective_kind_name(algorithm->kind), plait_collective_name(collective));
    comm_settle(comm);
    comm->named[collective] = algorithm;
    return NULL;
}
