/* The collectives that the interposer replaces. If one rank took a call that another passed on, both would
 * hang; so the choice rests only on what MPI requires to be the same on all ranks. In a reduction that is the
 * count, the datatype and the operation. In the other calls it is the number of bytes, but not the datatype:
 * one rank may pass four integers where another passes one strided vector. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtime/mpi/interposer/datatypes.h"
#include "runtime/mpi/interposer/groups.h"

/* A tiny call takes little more than 100 ns, so each of MPI's functions gets its own copy of the short path.
 */
#define FAST static inline __attribute__((always_inline))

enum { NOT_TAKEN = -1 }; /* MPI's codes are not negative */

FAST bool takes(Call call, Group *group, Route route) {
    if (route == TAKEN && !group->comm) route = group_set_up(group);
    if (report_wanted) report_count(call, route);
    return route == TAKEN;
}

static int raise_error(Call call, const Group *group, int code, const char *message) {
    fprintf(stderr, "plait: error: %s on rank %d of %d: %s\n", call_name(call), group->rank, group->ranks,
            message);
    PMPI_Comm_call_errhandler(group->handle, code);
    return code;
}

FAST int code_of(Call call, const Group *group, const PlaitError *error) {
    if (!error) return MPI_SUCCESS;
    const int code = raise_error(call, group, MPI_ERR_OTHER, error->message);
    plait_error_free(error);
    return code;
}

static int lack_memory(Call call, const Group *group) {
    plait_comm_abort(group->comm, "out of memory");
    return raise_error(call, group, MPI_ERR_NO_MEM, "out of memory");
}

static bool overlap(const void *one, size_t one_bytes, const void *other, size_t other_bytes) {
    return (uintptr_t)one < (uintptr_t)other + other_bytes && (uintptr_t)other < (uintptr_t)one + one_bytes;
}

/* ---- Reductions ---- */

FAST Route route_reduction(const Group *group, MPI_Count count, Number number, MPI_Op op,
                           PlaitReduction *reduction) {
    if (count <= 0) return count ? PASS_INVALID : PASS_EMPTY;
    if (op != MPI_SUM && op != MPI_MAX && op != MPI_MIN && op != MPI_PROD) return PASS_OPERATION;
    if (number.parts != 1 && (number.parts != 2 || op != MPI_SUM)) return PASS_DATATYPE;
    if (count > INT_MAX && count > PTRDIFF_MAX / number.bytes / group->ranks) return PASS_INVALID;
    *reduction = op == MPI_SUM   ? PLAIT_SUM
                 : op == MPI_MAX ? PLAIT_MAX
                 : op == MPI_MIN ? PLAIT_MIN
                                 : PLAIT_PRODUCT;
    return TAKEN;
}

FAST int reduce(Call call, const void *input, void *output, MPI_Count count, MPI_Datatype type, MPI_Op op,
                MPI_Comm handle) {
    Group *group = group_of(handle);
    const Number number = number_of(type);
    PlaitReduction reduction = PLAIT_SUM;
    Route route = group->route ? group->route : route_reduction(group, count, number, op, &reduction);
    if (route == TAKEN && (!input || !output || output == MPI_IN_PLACE)) route = PASS_INVALID;
    if (!takes(call, group, route)) return NOT_TAKEN;

    /* In place, MPI's reduce-scatter leaves its result at the start of the buffer, and not in the rank's
     * share. */
    if (input == MPI_IN_PLACE) input = output;
    const size_t elements = (size_t)count * number.parts, bytes = (size_t)count * number.bytes;
    const bool scatters = call == CALL_REDUCE_SCATTER_BLOCK;
    const bool is_staged = scatters ? overlap(input, bytes * group->ranks, output, bytes)
                                    : input != output && overlap(input, bytes, output, bytes);
    void *result = is_staged ? group_scratch(group, bytes) : output;
    if (!result) return lack_memory(call, group);
    const PlaitError *error =
        scatters ? plait_comm_reduce_scatter(group->comm, input, result, elements, number.type, reduction)
                 : plait_comm_all_reduce(group->comm, input, result, elements, number.type, reduction);
    if (is_staged) {
        if (!error) memcpy(output, result, bytes);
        group_trim(group);
    }
    return code_of(call, group, error);
}

/* ---- Moving data ---- */

/* One of a call's two buffers. The count is that of one share. */
typedef struct {
    void *address;
    MPI_Count count;
    MPI_Datatype type;
    int shares;
    Layout layout;
} Side;

FAST Side side_of(const void *address, MPI_Count count, MPI_Datatype type, int shares) {
    return (Side){(void *)address, count, type, shares, layout_of(type)};
}

/* A null address is MPI_BOTTOM, which needs a datatype of absolute addresses. MPI_Pack() counts in ints, and
 * since any rank may need it, its limit holds for all. */
FAST Route route_side(const Side *side, size_t *share_bytes) {
    MPI_Count bytes = 0;
    if (side->count < 0 || side->layout.bytes < 0 || side->address == MPI_IN_PLACE) return PASS_INVALID;
    if (__builtin_mul_overflow(side->count, side->layout.bytes, &bytes) || bytes > INT_MAX ||
        bytes * side->shares > INT_MAX)
        return PASS_HUGE;
    *share_bytes = (size_t)bytes;
    return !bytes ? PASS_EMPTY : !side->address && side->layout.is_dense ? PASS_INVALID : TAKEN;
}

typedef enum { PACK, UNPACK } Direction;

/* MPICH packs nothing at MPI_BOTTOM, so such a datatype is shifted to count from a real address. */
static int convert(Direction direction, const Group *group, Side side, char *packed, size_t bytes) {
    int count = (int)side.count * side.shares, position = 0, code = MPI_SUCCESS;
    MPI_Datatype type = side.type;
    void *address = side.address;
    if (address == MPI_BOTTOM) {
        const MPI_Aint back = -(MPI_Aint)packed;
        code = PMPI_Type_create_hindexed(1, &count, &back, side.type, &type);
        if (code != MPI_SUCCESS) return code;
        PMPI_Type_commit(&type);
        address = packed;
        count = 1;
    }
    code = direction == PACK
               ? PMPI_Pack(address, count, type, packed, (int)bytes, &position, group->handle)
               : PMPI_Unpack(packed, (int)bytes, &position, address, count, type, group->handle);
    if (type != side.type) PMPI_Type_free(&type);
    return code;
}

/* The input of a call in place: the whole output, or this rank's share of it. */
static Side input_within(Call call, const Group *group, Side output) {
    if (call == CALL_ALLTOALL) return output;
    MPI_Count lower = 0, extent = output.layout.bytes;
    if (!output.layout.is_dense) PMPI_Type_get_extent_x(output.type, &lower, &extent);
    const uintptr_t address = (uintptr_t)output.address + (uintptr_t)(group->rank * output.count * extent);
    output.address = (void *)address; // NOLINT(performance-no-int-to-ptr): it may count from MPI_BOTTOM
    output.shares = 1;
    return output;
}

/* MPI forbids buffers that overlap, but programs get away with it, and it may be so on only some ranks. */
FAST bool needs_own_input(Call call, const Group *group, const Side *input, const Side *output,
                          size_t share) {
    if (!input->layout.is_dense) return true;
    if (!output->layout.is_dense) return false;
    const char *in_place = (char *)output->address + (call == CALL_ALLGATHER ? group->rank * share : 0);
    return input->address != in_place &&
           overlap(input->address, share * input->shares, output->address, share * output->shares);
}

FAST int run_exchange(Call call, Group *group, const Side *input, const Side *output, size_t share) {
    const size_t packed_input =
        needs_own_input(call, group, input, output, share) ? share * input->shares : 0;
    const size_t packed_output = output->layout.is_dense ? 0 : share * output->shares;
    char *from = input->address, *to = output->address;
    if (packed_input || packed_output) {
        char *scratch = group_scratch(group, packed_input + packed_output);
        if (!scratch) return lack_memory(call, group);
        if (packed_input) from = scratch;
        if (packed_output) to = scratch + packed_input;
    }
    int code = packed_input ? convert(PACK, group, *input, from, packed_input) : MPI_SUCCESS;
    if (code == MPI_SUCCESS)
        code =
            code_of(call, group,
                    call == CALL_ALLGATHER ? plait_comm_all_gather(group->comm, from, to, share, PLAIT_U8)
                                           : plait_comm_all_to_all(group->comm, from, to, share, PLAIT_U8));
    if (code == MPI_SUCCESS && packed_output) code = convert(UNPACK, group, *output, to, packed_output);
    if (packed_input || packed_output) group_trim(group);
    return code;
}

FAST int exchange(Call call, const void *from, MPI_Count from_count, MPI_Datatype from_type, void *to,
                  MPI_Count to_count, MPI_Datatype to_type, MPI_Comm handle) {
    Group *group = group_of(handle);
    Route route = group->route;
    Side input = {0}, output = {0};
    size_t share = 0, input_share = 0;
    if (route == TAKEN) {
        output = side_of(to, to_count, to_type, group->ranks);
        route = route_side(&output, &share);
    }
    if (route == TAKEN) {
        input = from == MPI_IN_PLACE
                    ? input_within(call, group, output)
                    : side_of(from, from_count, from_type, call == CALL_ALLTOALL ? group->ranks : 1);
        if (route_side(&input, &input_share) != TAKEN || input_share != share) route = PASS_INVALID;
    }
    return takes(call, group, route) ? run_exchange(call, group, &input, &output, share) : NOT_TAKEN;
}

FAST int run_broadcast(Group *group, const Side *side, size_t bytes, int root) {
    const bool is_packed = !side->layout.is_dense;
    char *data = is_packed ? group_scratch(group, bytes) : side->address;
    if (!data) return lack_memory(CALL_BCAST, group);
    int code = is_packed && group->rank == root ? convert(PACK, group, *side, data, bytes) : MPI_SUCCESS;
    if (code == MPI_SUCCESS)
        code =
            code_of(CALL_BCAST, group, plait_comm_broadcast(group->comm, data, data, bytes, PLAIT_U8, root));
    if (code == MPI_SUCCESS && is_packed && group->rank != root)
        code = convert(UNPACK, group, *side, data, bytes);
    if (is_packed) group_trim(group);
    return code;
}

FAST int broadcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm handle) {
    Group *group = group_of(handle);
    Route route = group->route;
    Side side = {0};
    size_t bytes = 0;
    if (route == TAKEN) {
        side = side_of(buffer, count, type, 1);
        route = root < 0 || root >= group->ranks ? PASS_INVALID : route_side(&side, &bytes);
    }
    return takes(CALL_BCAST, group, route) ? run_broadcast(group, &side, bytes, root) : NOT_TAKEN;
}

/* ---- MPI's names, with counts that are ints and, from MPI 4, with large ones ---- */

#define REDUCTION(name, call, Count) \
    PLAIT_API int name(const void *sendbuf, void *recvbuf, Count count, MPI_Datatype type, MPI_Op op, \
                       MPI_Comm comm) { \
        const int code = reduce(call, sendbuf, recvbuf, count, type, op, comm); \
        return code != NOT_TAKEN ? code : P##name(sendbuf, recvbuf, count, type, op, comm); \
    }

#define EXCHANGE(name, call, Count) \
    PLAIT_API int name(const void *sendbuf, Count sendcount, MPI_Datatype sendtype, void *recvbuf, \
                       Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) { \
        const int code = exchange(call, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm); \
        return code != NOT_TAKEN \
                   ? code \
                   : P##name(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm); \
    }

#define BROADCAST(name, Count) \
    PLAIT_API int name(void *buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm) { \
        const int code = broadcast(buffer, count, type, root, comm); \
        return code != NOT_TAKEN ? code : P##name(buffer, count, type, root, comm); \
    }

REDUCTION(MPI_Allreduce, CALL_ALLREDUCE, int)
REDUCTION(MPI_Reduce_scatter_block, CALL_REDUCE_SCATTER_BLOCK, int)
EXCHANGE(MPI_Allgather, CALL_ALLGATHER, int)
EXCHANGE(MPI_Alltoall, CALL_ALLTOALL, int)
BROADCAST(MPI_Bcast, int)

#if MPI_VERSION >= 4
REDUCTION(MPI_Allreduce_c, CALL_ALLREDUCE, MPI_Count)
REDUCTION(MPI_Reduce_scatter_block_c, CALL_REDUCE_SCATTER_BLOCK, MPI_Count)
EXCHANGE(MPI_Allgather_c, CALL_ALLGATHER, MPI_Count)
EXCHANGE(MPI_Alltoall_c, CALL_ALLTOALL, MPI_Count)
BROADCAST(MPI_Bcast_c, MPI_Count)
#endif
