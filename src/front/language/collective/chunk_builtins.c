/* What is built in for chunks: references, transfers, queries and postconditions. The chunk program checks
 * them all. Arguments are evaluated before program_at(), since they may move the program's position. */
#include <inttypes.h>

#include "front/language/collective/tracer.h"

ChunkProgram *program_at(Tracer *tracer, const Code *code) {
    if (!tracer->program)
        TRACE_ERROR(tracer, code, "there are no chunks yet: the head and the requirements come before them");
    Site *site = &tracer->sites[code->number];
    if (!*site) {
        chunks_at(tracer->program, code->pos);
        *site = tracer->program->site;
    }
    tracer->program->site = *site;
    return tracer->program;
}

static inline ChunkRef reference_of(Tracer *tracer, const Code *code) {
    return datum_reference(datum_of_kind(tracer, code, DATUM_REFERENCE));
}

static inline int buffer_of(Tracer *tracer, const Code *code) {
    const Datum buffer = datum_of(tracer, code);
    if (buffer.kind == DATUM_STRING) return buffer_named(tracer, code, buffer.text);
    if (buffer.kind != DATUM_BUFFER) reject_datum(tracer, code, buffer, "a buffer, or the name of a slice");
    return buffer.buffer;
}

/* ---- References ---- */

static Datum builtin_chunk(Tracer *tracer, const Code *call) {
    const int64_t rank = integer_of(tracer, call->parts[0]);
    const int buffer = buffer_of(tracer, call->parts[1]);
    const int64_t index = integer_of(tracer, call->parts[2]), size = integer_or(tracer, call->parts[3], 1);
    return reference_datum(chunks_refer(program_at(tracer, call), rank, buffer, index, size));
}

static Datum builtin_split(Tracer *tracer, const Code *call) {
    const ChunkRef whole = reference_of(tracer, call->parts[0]);
    const int64_t count = integer_of(tracer, call->parts[1]);
    ChunkProgram *program = program_at(tracer, call);
    chunks_split(program, whole, count, 0); /* a wrong count is reported as that, not as a long list */
    const Datum parts = list_new(tracer, call, (uint64_t)count);
    for (int64_t part = 0; part < count; part++)
        list_append(tracer, call, parts.list, reference_datum(chunks_split(program, whole, count, part)));
    return parts;
}

bool part_of_split(Tracer *tracer, const Code *subscript, Datum *part) {
    const Code *call = subscript->parts[0];
    if (call->kind != CODE_BUILTIN || call->builtin->run != builtin_split ||
        subscript->parts[1]->kind == CODE_RANGE)
        return false;
    const ChunkRef whole = reference_of(tracer, call->parts[0]);
    const int64_t count = integer_of(tracer, call->parts[1]),
                  position = integer_of(tracer, subscript->parts[1]);
    *part = reference_datum(chunks_split(program_at(tracer, call), whole, count, position));
    return true;
}

static Datum builtin_group(Tracer *tracer, const Code *call) {
    const ChunkRef one = reference_of(tracer, call->parts[0]), other = reference_of(tracer, call->parts[1]);
    return reference_datum(chunks_group(program_at(tracer, call), one, other));
}

/* ---- Transfers ---- */

static Hints evaluate_hints(Tracer *tracer, const Code *call, const Code *const given[3]) {
    const int64_t send_block = integer_or(tracer, given[0], NO_HINT);
    const int64_t recv_block = integer_or(tracer, given[1], NO_HINT);
    const int64_t channel = integer_or(tracer, given[2], NO_HINT);
    return chunks_hints(program_at(tracer, call), send_block, recv_block, channel);
}

/* From the last three arguments. */
static inline Hints hints_of(Tracer *tracer, const Code *call) {
    const Code *const *given = call->parts + call->count - 3;
    return given[0] || given[1] || given[2] ? evaluate_hints(tracer, call, given) : NO_HINTS;
}

static Datum builtin_copy(Tracer *tracer, const Code *call) {
    const ChunkRef from = reference_of(tracer, call->parts[0]);
    const int64_t rank = integer_of(tracer, call->parts[1]);
    const int buffer = call->parts[2] ? buffer_of(tracer, call->parts[2]) : KEEP;
    const int64_t index = integer_or(tracer, call->parts[3], KEEP);
    const Hints hints = hints_of(tracer, call);
    ChunkProgram *program = program_at(tracer, call);
    if (call->parts[3] && index == KEEP) /* a computed -1 is out of range like any other */
        chunks_refer(program, rank, buffer == KEEP ? from.at.buffer : buffer, index, from.count);
    const int before = program->transfers.count;
    const ChunkRef to = chunks_copy(program, from, rank, buffer, index, hints);
    tracer->steps_left += program->transfers.count > before ? STEPS_PER_TRANSFER : -from.count;
    return reference_datum(to);
}

static Datum builtin_reduce(Tracer *tracer, const Code *call) {
    const ChunkRef into = reference_of(tracer, call->parts[0]), other = reference_of(tracer, call->parts[1]);
    const Hints hints = hints_of(tracer, call);
    chunks_reduce(program_at(tracer, call), into, other, hints);
    tracer->steps_left += STEPS_PER_TRANSFER;
    return reference_datum(into);
}

/* ---- Queries ---- */

static Datum builtin_rank(Tracer *tracer, const Code *call) {
    return integer_datum(reference_of(tracer, call->parts[0]).at.rank);
}

static Datum builtin_buffer(Tracer *tracer, const Code *call) {
    return (Datum){DATUM_BUFFER, .buffer = reference_of(tracer, call->parts[0]).at.buffer};
}

static Datum builtin_index(Tracer *tracer, const Code *call) {
    return integer_datum(reference_of(tracer, call->parts[0]).at.index);
}

static Datum builtin_size(Tracer *tracer, const Code *call) {
    return integer_datum(reference_of(tracer, call->parts[0]).count);
}

static Datum builtin_written(Tracer *tracer, const Code *call) {
    const ChunkRef ref = reference_of(tracer, call->parts[0]);
    ChunkProgram *program = program_at(tracer, call);
    for (int offset = 0; offset < ref.count; offset++) {
        spend_steps(tracer, call, 4);
        if (chunks_content(program, ref, offset) == UNWRITTEN) return bool_datum(false);
    }
    return bool_datum(true);
}

static Origin origin_of(Tracer *tracer, const Code *call) {
    const ChunkRef ref = reference_of(tracer, call->parts[0]);
    return chunks_origin(program_at(tracer, call), ref, 0);
}

static Origin destination_of(Tracer *tracer, const Code *call) {
    const Origin origin = origin_of(tracer, call);
    if (tracer->program->collective.kind == COLLECTIVE_CUSTOM)
        TRACE_ERROR(tracer, call, "the chunks of a custom collective have no known destination");
    return collective_destination(&tracer->program->collective, origin);
}

static Datum builtin_origin_rank(Tracer *tracer, const Code *call) {
    return integer_datum(origin_of(tracer, call).rank);
}

static Datum builtin_origin_index(Tracer *tracer, const Code *call) {
    return integer_datum(origin_of(tracer, call).index);
}

static Datum builtin_destination_rank(Tracer *tracer, const Code *call) {
    return integer_datum(destination_of(tracer, call).rank);
}

static Datum builtin_destination_index(Tracer *tracer, const Code *call) {
    return integer_datum(destination_of(tracer, call).index);
}

static int rank_of(Tracer *tracer, const Code *code) {
    const int64_t rank = integer_of(tracer, code);
    const Datum ranks = tracer->globals[GLOBAL_RANKS];
    if (ranks.kind == DATUM_NOTHING)
        TRACE_ERROR(tracer, code, "the ranks are not known yet: the head settles them after this");
    if (rank < 0 || rank >= ranks.number)
        TRACE_ERROR(tracer, code, "there is no rank %" PRId64 ": the ranks are 0 to %" PRId64, rank,
                    ranks.number - 1);
    return (int)rank;
}

static Datum builtin_buffer_size(Tracer *tracer, const Code *call) {
    const int rank = rank_of(tracer, call->parts[0]), buffer = buffer_of(tracer, call->parts[1]);
    return integer_datum(chunks_buffer_length(program_at(tracer, call), rank, buffer));
}

static Datum builtin_linked(Tracer *tracer, const Code *call) {
    const int from = rank_of(tracer, call->parts[0]), to = rank_of(tracer, call->parts[1]);
    const Topology *topology = tracer->topology;
    if (from == to || !topology) return bool_datum(true);
    return bool_datum(from < topology_ranks(topology) && to < topology_ranks(topology) &&
                      topology_connects(topology, from, to));
}

/* ---- Postconditions ---- */

static Origin term_origin(Tracer *tracer, const Code *code, Datum term, int size) {
    if (term.kind != DATUM_REFERENCE || term.buffer != AREA_INPUT)
        TRACE_ERROR(tracer, code, "expected a reference to an input, or a list of them");
    if (term.count != size)
        TRACE_ERROR(tracer, code, "a reference of size %d cannot be made of one of size %d", size,
                    term.count);
    return (Origin){term.rank, term.index};
}

static Datum builtin_expect(Tracer *tracer, const Code *call) {
    const ChunkRef result = reference_of(tracer, call->parts[0]);
    const Datum sum = datum_of(tracer, call->parts[1]);
    const Datum *terms = sum.kind == DATUM_LIST ? sum.list->at : &sum;
    const int count = sum.kind == DATUM_LIST ? sum.list->count : 1;
    if ((tracer->expected_terms += (int64_t)count * result.count) > MAX_EXPECTED_TERMS)
        TRACE_ERROR(tracer, call, "the postcondition passes the limit of %d terms", MAX_EXPECTED_TERMS);
    Origin *origins = NEW_ARRAY(tracer->ctx, Origin, count);
    for (int at = 0; at < count; at++)
        origins[at] = term_origin(tracer, call->parts[1], terms[at], result.count);
    ChunkProgram *program = program_at(tracer, call);
    for (ChunkRef one = {result.at, 1}; one.at.index < result.at.index + result.count; one.at.index++) {
        chunks_expect(program, one, origins, count);
        for (int at = 0; at < count; at++) origins[at].index++;
    }
    return NO_DATUM;
}

#define HINTS "sendtb", "recvtb", "ch"
#define PROPERTY(name) \
    { \
#name, builtin_##name, BUILTIN_PROPERTY, 1, .parameters = { "" } \
    }

const Builtin chunk_builtins[] = {
    {"chunk", builtin_chunk, BUILTIN_FUNCTION, 3, .parameters = {"rank", "buffer", "index", "size"}},
    {"copy", builtin_copy, BUILTIN_METHOD, 2, .parameters = {"", "rank", "buffer", "index", HINTS}},
    {"reduce", builtin_reduce, BUILTIN_METHOD, 2, .parameters = {"", "other", HINTS}},
    {"split", builtin_split, BUILTIN_METHOD, 2, .parameters = {"", "parts"}},
    {"group", builtin_group, BUILTIN_METHOD, 2, .parameters = {"", "other"}},
    {"slice", builtin_slice, BUILTIN_FUNCTION, 1, .parameters = {"name"}, .takes_more = true},
    {"new_slice", builtin_new_slice, BUILTIN_FUNCTION, 1, .parameters = {"name"}},
    {"buffer_size", builtin_buffer_size, BUILTIN_FUNCTION, 2, .parameters = {"rank", "buffer"}},
    {"linked", builtin_linked, BUILTIN_FUNCTION, 2, .parameters = {"sender", "receiver"}},
    {"expect", builtin_expect, BUILTIN_FUNCTION, 2, .parameters = {"result", "terms"}},
    PROPERTY(rank),
    PROPERTY(buffer),
    PROPERTY(index),
    PROPERTY(size),
    PROPERTY(written),
    PROPERTY(origin_rank),
    PROPERTY(origin_index),
    PROPERTY(destination_rank),
    PROPERTY(destination_index),
    {0},
};
