/* Running an exchange: the calls that it stands for go to the caller's communicator. */
#include <string.h>

#include "ir/interpret/run.h"

void peers_call(Run *run, const PeerCall *call) {
    if (!run->peers)
        fail(run->ctx, STATUS_USAGE, run->pos, "%s needs a communicator", exchange_name(call->kind));
    run->peers->call(run->ctx, run->peers->self, run->pos, call);
}

void exchange_run(Run *run, const Exchange *exchange, const Buffer *input, Buffer *output) {
    PeerCall call = {exchange->kind, exchange->combiner, exchange->algorithm,     input->type,
                     input->data,    output->data,       .count = input->elements};
    if (exchange->kind == COLLECTIVE_ALLREDUCE) {
        peers_call(run, &call);
        return;
    }
    const int ranks = run->fn->module->ranks;
    const bool gathers = exchange->kind == COLLECTIVE_ALLGATHER;
    const Buffer *larger = gathers ? output : input;
    const int64_t rows = larger->shape[0], row = rows ? larger->elements / rows : 0;
    if (rows % ranks && !exchange->uneven)
        fail(run->ctx, STATUS_INPUT, run->pos, "%d ranks cannot share the %lld rows of '%s'", ranks,
             (long long)rows, larger->tensor->name);
    call.count = rows / ranks * row;
    peers_call(run, &call);

    const int64_t remaining = rows % ranks * row, size = dtype_bytes(input->type), share = call.count * size;
    if (!remaining) return;
    const char *from = (const char *)input->data + (gathers ? share : share * ranks);
    char *to = (char *)output->data + (gathers ? share * ranks : share);
    if (gathers)
        memmove(to, from, (size_t)(remaining * size));
    else
        peers_call(run, &(PeerCall){COLLECTIVE_ALLREDUCE, exchange->combiner, exchange->remainder,
                                    input->type, from, to, .count = remaining});
}
