/* An algorithm as one rank of a communicator holds it: tables, bound to that rank's connections. */
#ifndef PLAIT_RUNTIME_ALGORITHM_H
#define PLAIT_RUNTIME_ALGORITHM_H

#include "runtime/channel.h"

/* An operand is at `start + index * stride`; in a caller's buffer, `moves` lets the slice's position in too.
 */
typedef struct {
    char *start;
    size_t stride, moves;
} Base;

typedef struct {
    ActionTable table;
    Channel **channels; /* by route */
    bool *trades;       /* by route */
    Base *bases;
    size_t slice_bytes; /* the most of each chunk that one run of the table takes */
} BoundTable;

/* For one root. Sizes are in shares, and 0 for a buffer that this rank does not use. */
typedef struct {
    int columns;
    int input_shares, output_shares;
    int input_part, output_part; /* in place: the share of the larger buffer at which each starts */
    bool may_be_in_place, must_be_in_place;
    BoundTable staged[2], direct[2]; /* out of place, and in place */
} Tables;

struct PlaitAlgorithm {
    const PlaitComm *comm;
    const char *name;
    CollectiveKind kind;
    uint32_t fingerprint;
    int library_number; /* -1 for one that came from a schedule */
    int root;           /* of that schedule */
    Tables **by_root;   /* NULL until needed */
};

/* These give NULL if the communicator has failed. */
PlaitAlgorithm *choose_algorithm(PlaitComm *comm, CollectiveKind kind, int size_class);
Tables *prepare_tables(PlaitComm *comm, PlaitAlgorithm *algorithm, int root);

/* A call, as the executor needs it. Lengths are in bytes. */
typedef struct {
    size_t share, chunk; /* the last chunks of a share may be shorter, or empty */
    size_t begin, end;   /* within each chunk: the part to do */
    const Arithmetic *arithmetic;
    PlaitReduction reduction;
} Work;

/* The bases of the callers' buffers must be set. */
bool run_table(PlaitComm *comm, BoundTable *bound, const Work *work);

#endif
