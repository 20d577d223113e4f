/* The part of DLPack's binary interface, major version 1, that reads a tensor. Fields are in the standard's
 * order; what this binding never calls is an untyped pointer. */
#ifndef PLAIT_PYTHON_DLPACK_H
#define PLAIT_PYTHON_DLPACK_H

#include <stdint.h>

#define DLPACK_EXCHANGE_ATTRIBUTE "__dlpack_c_exchange_api__"
#define DLPACK_EXCHANGE_CAPSULE "dlpack_exchange_api"
#define DLPACK_TENSOR_CAPSULE "dltensor" /* it holds a struct that starts with a DlpackTensor */

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_CPU = 1, DLPACK_PINNED_BY_CUDA = 3, DLPACK_PINNED_BY_ROCM = 11 };
enum { DLPACK_SIGNED = 0, DLPACK_UNSIGNED = 1, DLPACK_FLOAT = 2, DLPACK_BFLOAT = 4, DLPACK_BOOL = 6 };

typedef struct {
    void *data;
    int32_t device_kind, device_number;
    int32_t rank;
    uint8_t kind, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* strides count elements; NULL stands for C order */
    uint64_t byte_offset;
} DlpackTensor;

/* Past `older`, the layout holds only if the major version is the one above. */
typedef struct DlpackExchange {
    uint32_t major, minor;
    const struct DlpackExchange *older;
    const void *allocate, *export_owned, *import_owned;
    int (*borrow)(void *object, DlpackTensor *tensor); /* 0, or -1 with an exception; may be NULL */
} DlpackExchange;

#endif
