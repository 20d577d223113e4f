/* Opens the ends of connections, and carries their slots between hosts. All algorithms use the same
 * connections. */
#include "runtime/channel.h"

#include <errno.h>
#include <stdlib.h>

static void give_ring(PlaitComm *comm, Channel *channel) {
    const Endpoint route = channel->route;
    const int own = comm->local_of[comm->info.rank], peer = comm->local_of[route.peer];
    const size_t bytes = CONNECTION_SLOTS * channel->stride;
    if (peer == REMOTE) {
        channel->slots = calloc(1, bytes);
        if (!channel->slots) fail(comm->ctx, STATUS_MACHINE, NOWHERE, "out of memory");
        return;
    }
    char *ring = segment_connection(comm->segment, route.sends ? own : peer, route.sends ? peer : own,
                                    route.lane, APART + 2 * bytes);
    if (!ring)
        fail(comm->ctx, STATUS_MACHINE, NOWHERE, "cannot map the connection with rank %d: %s", route.peer,
             strerror(errno));
    channel->shared_released = (_Atomic uint64_t *)ring;
    channel->slots = ring + APART;
    channel->peer_record = &comm->board->records[peer];
}

Channel *channel_for(PlaitComm *comm, Endpoint route) {
    if (route.lane >= MAX_LANES)
        fail(comm->ctx, STATUS_INPUT, NOWHERE,
             "the algorithm passes the communicator's limit of %d channels between two ranks", MAX_LANES);
    int *number = number_map_at(comm->ctx, &comm->channel_numbers,
                                key_of_two(route.peer, 2 * route.lane + route.sends), comm->channels.count);
    if (*number == comm->channels.count) {
        Channel *channel = NEW(comm->ctx, Channel);
        *channel = (Channel){.stride = comm->slot_bytes + APART, .route = route};
        PUSH(comm->ctx, comm->channels, channel);
    }
    Channel *channel = comm->channels.at[*number];
    if (!channel->slots) give_ring(comm, channel);
    return channel;
}

/* Each ring is followed by as many buffers again, which its sender owns at first. */
void channels_allow_trade(PlaitComm *comm, Channel *sending, Channel *receiving) {
    if (sending->trade) return;
    Trade *trade = sending->trade = receiving->trade = NEW(comm->ctx, Trade);
    const int own = comm->info.rank < sending->route.peer ? 0 : CONNECTION_SLOTS,
              other = CONNECTION_SLOTS - own;
    for (int slot = 0; slot < CONNECTION_SLOTS; slot++) {
        const size_t offset = (size_t)(CONNECTION_SLOTS + slot) * sending->stride;
        trade->buffers[own + slot] = sending->slots + offset;
        trade->buffers[other + slot] = receiving->slots + offset;
        trade->owned[trade->owned_count++] = (uint8_t)(own + slot);
    }
}

static bool report(PlaitComm *comm, const Channel *channel, const char *error) {
    return comm_declare(comm, PLAIT_RANK_FAILED, "rank %d lost touch with rank %d: %s", comm->info.rank,
                        channel->route.peer, error);
}

bool channel_send_remote(PlaitComm *comm, Channel *channel, size_t bytes) {
    SlotHeader *slot = slot_of_message(channel, channel->opened);
    const int length = (int)(payload_of(slot, bytes) + bytes - (char *)slot);
    void *request = NULL;
    const char *error = comm->transport.send(comm->transport.self, channel->route.peer, channel->route.lane,
                                             slot, length, &request);
    if (error) return report(comm, channel, error);
    channel->requests[channel->opened % CONNECTION_SLOTS] = request;
    return true;
}

/* With room for the largest message, so that a peer in another call is found out by its signature. */
bool channel_receive_remote(PlaitComm *comm, Channel *channel) {
    void *request = NULL;
    const char *error = comm->transport.receive(
        comm->transport.self, channel->route.peer, channel->route.lane,
        slot_of_message(channel, channel->opened), (int)(LINE_BYTES + comm->slot_bytes), &request);
    if (error) return report(comm, channel, error);
    if (await_request(comm, channel->route.peer, &request)) return true;
    if (request) comm->transport.abandon(comm->transport.self, request);
    return false;
}

bool channels_flush(PlaitComm *comm) {
    EACH (each, comm->channels) {
        Channel *channel = *each;
        for (int slot = 0; !channel->peer_record && channel->route.sends && slot < CONNECTION_SLOTS; slot++)
            if (channel->requests[slot] &&
                !await_request(comm, channel->route.peer, &channel->requests[slot]))
                return false;
    }
    return true;
}

/* Sends are left over only after a failure. The transport may still read their ring, which is then never
 * freed. */
void channels_close(PlaitComm *comm) {
    EACH (each, comm->channels) {
        Channel *channel = *each;
        bool is_in_use = false;
        for (int slot = 0; slot < CONNECTION_SLOTS; slot++) {
            bool done = !channel->requests[slot];
            if (!done) comm->transport.test(comm->transport.self, channel->requests[slot], &done);
            if (!done) comm->transport.abandon(comm->transport.self, channel->requests[slot]);
            is_in_use |= !done;
        }
        if (!channel->peer_record && !is_in_use) free(channel->slots);
    }
}
