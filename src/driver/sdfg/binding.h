/* Holds what a caller gives against a signature, and finds every symbol. The same code serves a compile and
 * every call; once a binding is made, it allocates only to report a mismatch. */
#ifndef PLAIT_DRIVER_SDFG_BINDING_H
#define PLAIT_DRIVER_SDFG_BINDING_H

#include <plait/comm.h>

#include "driver/sdfg/signature.h"

typedef enum { INPUT_ARRAYS, ALL_ARRAYS, NO_ARRAYS } ArraysGiven;

typedef struct {
    const PlaitTensor *tensors;    /* for each parameter. A value whose data is NULL is not given. */
    const int64_t *const *strides; /* of each, in elements. The list or an item may be NULL, for C order. */
    ArraysGiven arrays;            /* the tensors of the others are not looked at */
    int rank, ranks;               /* of the job; both 0 without one */
} Given;

Given given_on(const PlaitComm *comm, Given given); /* with the communicator's rank, if there is one */

typedef struct {
    const Signature *signature;
    Sizes sizes;
    Scalar *values; /* of each parameter that is no array, in its type */
    bool *is_known;
    Shape *shapes;
    const char **earlier_origins;
} Binding;

Binding binding_new(Context *ctx, const Signature *signature);

/* Finds all that the arguments determine, and fails on any that disagree. */
void binding_infer(Context *ctx, Binding *binding, Given given);

/* Fails on the first scalar or symbol that is still unknown. */
void binding_require(Context *ctx, const Binding *binding, bool only_sizes);

/* ---- layout.c: where the elements of an array lie ---- */

typedef struct {
    int rank;
    int64_t shape[MAX_RANK], strides[MAX_RANK];
} Layout;

void layout_given(Given given, int number, Layout *layout);
void layout_declared(Context *ctx, const Module *ir, const Parameter *parameter, const int64_t *sizes,
                     Layout *layout);
bool layouts_agree(const Layout *a, const Layout *b); /* of one shape */

/* The memory from the lowest element to the end of the highest, in bytes from element 0. */
typedef struct {
    int64_t begin, end;
} Reach;
Reach layout_reach(Context *ctx, const Tensor *tensor, const Layout *layout);

/* Whether its elements plainly lie apart. Its reach must be known not to overflow. */
bool layout_is_nested(const Layout *layout);

/* Between two layouts of one shape. */
void layout_copy(void *to, const Layout *to_layout, const void *from, const Layout *from_layout, DType type);
bool layout_equal(const void *a, const Layout *a_layout, const void *b, const Layout *b_layout, DType type);

#endif
