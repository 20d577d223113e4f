/* Common datatypes come from a table, without a call of MPI. */
#include "runtime/mpi/interposer/datatypes.h"

#define SIGNED_OF(bytes) \
    ((bytes) == 8 ? PLAIT_I64 : (bytes) == 4 ? PLAIT_I32 : (bytes) == 2 ? PLAIT_I16 : PLAIT_I8)
#define SIGNED(Type) \
    { SIGNED_OF(sizeof(Type)), 1, sizeof(Type) }
#define UNSIGNED(Type) \
    { SIGNED_OF(sizeof(Type)) - PLAIT_I8 + PLAIT_U8, 1, sizeof(Type) }

static const struct {
    MPI_Datatype handle;
    Number number;
} known[] = {
    {MPI_LONG, SIGNED(long)},
    {MPI_CHAR, {PLAIT_U8, 0, 1}},
    {MPI_LONG_LONG, SIGNED(long long)},
    {MPI_UNSIGNED, UNSIGNED(int)},
    {MPI_UNSIGNED_LONG, UNSIGNED(long)},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED(long long)},
    {MPI_INT64_T, SIGNED(int64_t)},
    {MPI_INT32_T, SIGNED(int32_t)},
    {MPI_UINT64_T, UNSIGNED(int64_t)},
    {MPI_UINT32_T, UNSIGNED(int32_t)},
    {MPI_SHORT, SIGNED(short)},
    {MPI_UNSIGNED_SHORT, UNSIGNED(short)},
    {MPI_SIGNED_CHAR, SIGNED(char)},
    {MPI_UNSIGNED_CHAR, UNSIGNED(char)},
    {MPI_INT16_T, SIGNED(int16_t)},
    {MPI_INT8_T, SIGNED(int8_t)},
    {MPI_UINT16_T, UNSIGNED(int16_t)},
    {MPI_UINT8_T, UNSIGNED(int8_t)},
    {MPI_AINT, SIGNED(MPI_Aint)},
    {MPI_OFFSET, SIGNED(MPI_Offset)},
    {MPI_COUNT, SIGNED(MPI_Count)},
    {MPI_C_FLOAT_COMPLEX, {PLAIT_F32, 2, 8}},
    {MPI_C_DOUBLE_COMPLEX, {PLAIT_F64, 2, 16}},
};

/* The sizes of Fortran's types are chosen when MPI is built. */
static Number fortran_number(MPI_Datatype type) {
    const bool is_integer = type == MPI_INTEGER;
    const int parts = is_integer || type == MPI_REAL || type == MPI_DOUBLE_PRECISION ? 1
                      : type == MPI_COMPLEX || type == MPI_DOUBLE_COMPLEX            ? 2
                                                                                     : 0;
    int bytes = 0;
    if (!parts || type == MPI_DATATYPE_NULL || PMPI_Type_size(type, &bytes) != MPI_SUCCESS ||
        (bytes != 4 * parts && bytes != 8 * parts))
        return (Number){0};
    return (Number){is_integer ? SIGNED_OF(bytes) : bytes == 4 * parts ? PLAIT_F32 : PLAIT_F64, parts, bytes};
}

Number number_look_up(MPI_Datatype type) {
    for (size_t at = 0; at < sizeof known / sizeof known[0]; at++)
        if (known[at].handle == type) return known[at].number;
    return fortran_number(type);
}

/* MPICH refuses the older call on a type with large counts. */
static int combiner_of(MPI_Datatype type, bool *has_large_counts) {
    int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
    MPI_Count integers = 0, addresses = 0, large_counts = 0, types = 0;
    PMPI_Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner);
#else
    int integers = 0, addresses = 0, large_counts = 0, types = 0;
    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
    *has_large_counts = large_counts > 0;
    return combiner;
}

/* Fortran's kinds have no names, but may no more be freed than the types that do. */
static bool is_predefined(int combiner) {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

/* Whether it only repeats a predefined type. Equal size and extent would not do: an indexed type may have no
 * gaps, and still put its elements in another order. */
static bool repeats_a_predefined_type(MPI_Datatype type) {
    for (bool is_ours = false;; is_ours = true) {
        bool has_large_counts = false;
        const int combiner = combiner_of(type, &has_large_counts);
        if (is_predefined(combiner)) return true;
        MPI_Datatype inner = MPI_DATATYPE_NULL;
        int count = 0;
        MPI_Aint no_address = 0;
        const bool repeats = (combiner == MPI_COMBINER_CONTIGUOUS || combiner == MPI_COMBINER_DUP) &&
                             !has_large_counts &&
                             PMPI_Type_get_contents(type, combiner == MPI_COMBINER_CONTIGUOUS, 0, 1, &count,
                                                    &no_address, &inner) == MPI_SUCCESS;
        if (is_ours) PMPI_Type_free(&type);
        if (!repeats) return false;
        type = inner;
    }
}

Layout layout_look_up(MPI_Datatype type) {
    MPI_Count bytes = 0, lower = 0, extent = 0;
    if (type == MPI_DATATYPE_NULL || PMPI_Type_size_x(type, &bytes) != MPI_SUCCESS ||
        PMPI_Type_get_extent_x(type, &lower, &extent) != MPI_SUCCESS)
        return (Layout){-1, false};
    return (Layout){bytes, lower == 0 && extent == bytes && repeats_a_predefined_type(type)};
}
