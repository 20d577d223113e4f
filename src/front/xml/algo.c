/* Reads what a file says of itself: its collective, protocol, placements and range of sizes. */
#include "front/xml/algo.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { MICROSOFT_DEFAULT_BYTES = 128 << 20 };

#define REFUSE(element, ...) fail((element)->ctx, STATUS_INPUT, (element)->pos, __VA_ARGS__)

static CollectiveKind read_kind(const Element *algo) {
    const char *spelled = attribute_text(algo, "coll");
    Text name = {.ctx = algo->ctx};
    for (const char *at = spelled; *at; at++)
        if (*at != '_') text_append(&name, at, 1);
    CollectiveKind kind = COLLECTIVE_CUSTOM;
    if (!collective_kind_named(text_string(&name), &kind))
        REFUSE(algo,
               "unsupported collective '%.40s'; Plait knows allreduce, allgather, reduce_scatter, alltoall, "
               "broadcast, reduce, gather, scatter and custom",
               spelled);
    return kind;
}

static int64_t read_count(const Element *algo, const char *name, int most) {
    const int64_t count = attribute_number(algo, name);
    if (count < 1 || count > most)
        REFUSE(algo, "%s must be from 1 to the limit of %d, not %.40s", name, most,
               attribute_text(algo, name));
    return count;
}

static Collective read_collective(const Element *algo, int64_t root) {
    const CollectiveKind kind = read_kind(algo);
    const int64_t ranks = read_count(algo, "ngpus", MAX_RANKS);
    const int64_t chunks = read_count(algo, "nchunksperloop", MAX_CELLS);
    const bool in_place = attribute_number(algo, "inplace") != 0;
    if (kind == COLLECTIVE_CUSTOM)
        return collective_custom(algo->ctx, algo->pos, ranks, chunks, chunks, in_place);
    if (!collective_is_rooted(kind))
        root = 0;
    else if (root < 0)
        root = attribute_or_null(algo, "root") ? attribute_number(algo, "root") : 0;
    const Collective unit = collective_standard(algo->ctx, algo->pos, kind, 2, 1, in_place, 0);
    const int64_t shares = collective_loop_chunks(&unit) > 1 ? ranks : 1;
    if (chunks % shares)
        REFUSE(algo, "%s needs ngpus (%" PRId64 ") to divide nchunksperloop (%" PRId64 ")",
               collective_kind_name(kind), ranks, chunks);
    return collective_standard(algo->ctx, algo->pos, kind, ranks, chunks / shares, in_place, root);
}

/* The range has no bearing on the verdict, so a bad one is only a warning. */
static int64_t read_size(const Element *algo, const char *name, int64_t if_absent) {
    const char *text = attribute_or_null(algo, name);
    int64_t size = if_absent;
    if (!text || (read_decimal(text, &size) && size >= 0)) return size;
    warn(algo->ctx, algo->pos, "%s is '%.40s', which is no size in bytes, so it is ignored", name, text);
    return if_absent;
}

/* Only Microsoft's runtime loads a file without `outofplace`, and it excludes the upper end. */
static ByteRange read_range(const Element *algo) {
    const bool is_microsofts = !attribute_or_null(algo, "outofplace");
    const bool excludes_end = is_microsofts || !attribute_or_null(algo, "maxBytes");
    const int64_t least = read_size(algo, "minBytes", 0);
    const int64_t end = read_size(algo, "maxBytes", MICROSOFT_DEFAULT_BYTES);
    if (end == INT64_MAX || (!end && !is_microsofts)) return (ByteRange){least, 0};
    const int64_t most = end - excludes_end;
    if (most > 0 && most >= least) return (ByteRange){least, most};
    warn(algo->ctx, algo->pos, "no call lies between minBytes and maxBytes, so the range is ignored");
    return (ByteRange){0};
}

Schedule read_algo(const Element *algo, int root) {
    if (strcmp(algo->name, "algo") != 0)
        REFUSE(algo, "this is not MSCCL XML: the root element is <%.40s>, not <algo>", algo->name);
    const char *name = attribute_or_null(algo, "name"), *out_of_place = attribute_or_null(algo, "outofplace");
    Schedule schedule = {
        .name = intern(algo->ctx, name ? name : "unnamed"),
        .pos = algo->pos,
        .collective = read_collective(algo, root),
    };
    schedule.channels = attribute_int(algo, "nchannels");
    if (!protocol_named(attribute_text(algo, "proto"), &schedule.protocol))
        REFUSE(algo, "unknown protocol '%.40s'; the protocols are Simple, LL and LL128",
               attribute_text(algo, "proto"));
    schedule.bytes = read_range(algo);
    schedule.also_out_of_place = schedule.collective.in_place && out_of_place && !strcmp(out_of_place, "1");
    if (!schedule.collective.in_place && out_of_place && !strcmp(out_of_place, "0"))
        warn(algo->ctx, algo->pos,
             "inplace and outofplace are both 0, so Azure's executor and RCCL would never use this file");
    return schedule;
}
