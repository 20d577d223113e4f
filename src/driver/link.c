/* A module's transfers and events, as calls on a communicator. */
#include "driver/link.h"

_Static_assert((int)PLAIT_ALLTOALL == (int)COLLECTIVE_ALLTOALL && (int)PLAIT_AVERAGE == (int)COMBINE_AVERAGE,
               "collectives and reductions convert by a cast");

static bool make_call(Link *link, const PeerCall *wanted, bool queued) {
    PlaitCall call = {.collective = (PlaitCollective)wanted->kind,
                      .input = wanted->input,
                      .output = wanted->output,
                      .count = (size_t)wanted->count,
                      .type = (PlaitType)wanted->type,
                      .reduction = (PlaitReduction)wanted->combiner,
                      .stride = (size_t)wanted->stride};
    if (wanted->algorithm)
        link->error =
            plait_comm_load_algorithm(link->comm, table_get(&link->module->algorithm_keys, wanted->algorithm),
                                      wanted->algorithm->text, &call.algorithm);
    if (link->error) return false;
    uint64_t ticket = link->ticket;
    link->error = queued ? plait_comm_start(link->comm, &call, &ticket) : plait_comm_run(link->comm, &call);
    if (!link->error) link->ticket = ticket;
    return !link->error;
}

static char *workspace(void *self, int64_t bytes) {
    Link *link = self;
    void *memory = NULL;
    link->error = plait_comm_workspace(link->comm, (size_t)bytes, &memory);
    return memory;
}

static bool transfer(void *self, int number, void *output, const void *input, int64_t count, int64_t stride) {
    Link *link = self;
    const Stmt *stmt = link->module->transfers.at[number];
    const Exchange *exchange = &stmt->transfer.exchange;
    const PeerCall call = {
        exchange->kind, exchange->combiner, exchange->algorithm, exchange->input->type, input, output, count,
        stride};
    return make_call(link, &call, stmt->transfer.stream != STREAM_MAIN);
}

static void record(void *self, int64_t event) {
    Link *link = self;
    link->events[(uint64_t)event % MAX_EVENTS] = link->ticket;
}

static bool await(void *self, int64_t event) {
    Link *link = self;
    const uint64_t ticket = link->events[(uint64_t)event % MAX_EVENTS];
    link->error = ticket ? plait_comm_wait(link->comm, ticket) : NULL;
    return !link->error;
}

static int rank_of(const Link *link) {
    return link->comm ? plait_comm_info(link->comm)->rank : 0;
}

LoadablePeers link_for_code(Link *link) {
    return (LoadablePeers){link, rank_of(link), workspace, transfer, record, await};
}

static void interpreted_call(Context *ctx, void *self, Pos pos, const PeerCall *call) {
    if (!make_call(self, call, false)) fail(ctx, STATUS_MACHINE, pos, "the communicator failed");
}

Peers link_for_interpreter(Link *link) {
    return (Peers){rank_of(link), link, interpreted_call};
}

const PlaitError *abort_on_error(PlaitComm *comm, const PlaitError *error) {
    if (comm && error) plait_comm_abort(comm, error->message);
    return error;
}

/* The caller may free its arrays as soon as it has the error, so queued transfers must be over by then. */
const PlaitError *link_finish(Link *link, const PlaitError *error) {
    if (link->error) {
        plait_error_free(error);
        error = link->error;
    }
    abort_on_error(link->comm, error);
    const PlaitError *late = link->ticket ? plait_comm_wait(link->comm, link->ticket) : NULL;
    if (!error) return late;
    plait_error_free(late);
    return error;
}

const PlaitError *comm_mismatch(const PlaitModule *module, const PlaitComm *comm) {
    const PlaitInfo *info = &module->info;
    if (!comm && info->communicates)
        return error_of_usage("'%s' runs on %d ranks, and so needs a communicator", info->entry, info->ranks);
    if (comm && info->ranks && plait_comm_info(comm)->ranks != info->ranks)
        return error_of_usage("'%s' was compiled for %d ranks, but the communicator has %d", info->entry,
                              info->ranks, plait_comm_info(comm)->ranks);
    return NULL;
}
