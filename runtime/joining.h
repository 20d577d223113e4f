/* What the ways of making a communicator share. These fail in its context. */
#ifndef PLAIT_RUNTIME_JOINING_H
#define PLAIT_RUNTIME_JOINING_H

#include "runtime/communicator.h"

enum { CORE_WORDS = 16 };

typedef struct {
    uint64_t machine, host; /* keys: of the kernel, and of those on it that can share memory */
    uint64_t cores[CORE_WORDS];
} Introduction;

Introduction introduce_self(int rank);
void settle_layout(PlaitComm *comm, const Introduction *all);

/* The error says which argument is wrong. Until its layout is settled, a communicator has all ranks on one
 * host. */
const PlaitError *comm_new(int ranks, int rank, double timeout, PlaitComm *parent, PlaitComm **comm);

/* Takes the segment over, and this rank's place on its board. */
void comm_take_seat(PlaitComm *comm, Segment *segment);

/* Waits for the segment to come over the connection, and takes a seat. */
void enter_host(PlaitComm *comm, int connection);

const PlaitError *comm_join_by_id(const PlaitCommId *id, PlaitComm **comm);
const PlaitError *comm_join_by_transport(const PlaitTransport *transport, double timeout, PlaitComm *parent,
                                         PlaitComm **comm);

#endif
