/* One end of a connection: a ring of slots, each a header and room for a message.
 *
 * On one host the ring is shared. The sender fills a slot and then writes its number; the receiver reads it
 * where it lies, and then raises its count of released slots. A tiny message shares the cache line of its
 * number. Between hosts each end has a ring of its own, and the transport carries the slots across. */
#ifndef PLAIT_RUNTIME_CHANNEL_H
#define PLAIT_RUNTIME_CHANNEL_H

#include "runtime/communicator.h"

enum { LINE_BYTES = 64, TINY_BYTES = 40 };

typedef struct {
    _Atomic uint64_t number; /* of the message, from 1 */
    Signature signature;
    union {
        char tiny[TINY_BYTES];
        uint8_t traded; /* the buffer that holds the message */
    };
} SlotHeader;

/* Two ranks that send each other equally many messages trade buffers: each answers in the one that it has
 * just read. Reading brought its cache lines over, so writing moves none, and the traffic between the cores
 * is halved. */
typedef struct {
    char *buffers[2 * CONNECTION_SLOTS];
    uint8_t owned[2 * CONNECTION_SLOTS]; /* a stack, with the latest on top */
    int owned_count;
    uint8_t taken; /* for the message that is being written */
} Trade;

struct Channel {
    char *slots;
    size_t stride;
    uint64_t opened;   /* slots that this end has begun to write or read */
    uint64_t released; /* by the receiver, as far as this end knows */
    _Atomic uint64_t *shared_released;
    RankRecord *peer_record; /* NULL if the peer is on another host */
    Endpoint route;
    Trade *trade; /* shared with the end that goes the other way; NULL until some table trades */
    void *requests[CONNECTION_SLOTS]; /* the transport's, for each slot */
};

Channel *channel_for(PlaitComm *comm, Endpoint route); /* fails in the context */
void channels_allow_trade(PlaitComm *comm, Channel *sending, Channel *receiving);
bool channels_flush(PlaitComm *comm); /* waits until the transport needs no more help to deliver */
void channels_close(PlaitComm *comm);

bool channel_send_remote(PlaitComm *comm, Channel *channel, size_t bytes);
bool channel_receive_remote(PlaitComm *comm, Channel *channel);

static inline SlotHeader *slot_of_message(const Channel *channel, uint64_t number) {
    return (SlotHeader *)(channel->slots + number % CONNECTION_SLOTS * channel->stride);
}

static inline char *payload_of(SlotHeader *slot, size_t bytes) {
    return bytes <= TINY_BYTES ? slot->tiny : (char *)slot + LINE_BYTES;
}

/* The two that give a message give NULL if the communicator has failed. */
static inline char *channel_reserve(PlaitComm *comm, Channel *channel, size_t bytes, bool trades) {
    const uint64_t number = ++channel->opened;
    if (!LIKELY(channel->peer_record)) {
        if (!await_request(comm, channel->route.peer, &channel->requests[number % CONNECTION_SLOTS]))
            return NULL;
    } else if (number - channel->released > CONNECTION_SLOTS) {
        if (!await_counter(comm, channel->route.peer, channel->shared_released, number - CONNECTION_SLOTS))
            return NULL;
        channel->released = atomic_load_explicit(channel->shared_released, memory_order_acquire);
    }
    if (!trades) return payload_of(slot_of_message(channel, number), bytes);
    channel->trade->taken = channel->trade->owned[--channel->trade->owned_count];
    return channel->trade->buffers[channel->trade->taken];
}

static inline bool channel_post(PlaitComm *comm, Channel *channel, size_t bytes, bool trades) {
    SlotHeader *slot = slot_of_message(channel, channel->opened);
    slot->signature = *own_signature(comm);
    if (trades) slot->traded = channel->trade->taken;
    if (!LIKELY(channel->peer_record)) return channel_send_remote(comm, channel, bytes);
    atomic_store_explicit(&slot->number, channel->opened, memory_order_release);
    wake(channel->peer_record);
    return true;
}

static inline char *channel_await(PlaitComm *comm, Channel *channel, size_t bytes, bool trades) {
    const uint64_t number = ++channel->opened;
    SlotHeader *slot = slot_of_message(channel, number);
    if (!(LIKELY(channel->peer_record) ? await_counter(comm, channel->route.peer, &slot->number, number)
                                       : channel_receive_remote(comm, channel)))
        return NULL;
    if (LIKELY(same_signature(&slot->signature, own_signature(comm))))
        return trades ? channel->trade->buffers[slot->traded] : payload_of(slot, bytes);
    comm_disagree(comm, channel->route.peer, &slot->signature);
    return NULL;
}

static inline void channel_release(Channel *channel, bool trades) {
    if (!LIKELY(channel->peer_record)) return;
    if (trades)
        channel->trade->owned[channel->trade->owned_count++] =
            slot_of_message(channel, channel->released + 1)->traded;
    atomic_store_explicit(channel->shared_released, ++channel->released, memory_order_release);
    wake(channel->peer_record);
}

#endif
