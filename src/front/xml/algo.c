/* Reads what a file says of itself: its collective, protocol, placements and range of sizes. */
#include "front/xml/algo.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { MICROSOFT_DEFAULT_BYTES = 128 << 20, WARP_THREADS = 32 };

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

static int64_t read_root(const Element *algo, CollectiveKind kind, int root) {
    if (!collective_is_rooted(kind)) return 0;
    if (root >= 0) return root;
    return attribute_or_null(algo, "root") ? attribute_number(algo, "root") : 0;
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

static int read_threads(const Element *algo) {
    const char *text = attribute_or_null(algo, "nthreads");
    int64_t threads = 0;
    if (!text) return 0;
    if (read_decimal(text, &threads) && threads >= 0 && threads <= INT32_MAX && threads % WARP_THREADS == 0)
        return (int)threads;
    warn(algo->ctx, algo->pos,
         "nthreads is '%.40s', but Microsoft's runtime needs a multiple of %d, so it is ignored", text,
         WARP_THREADS);
    return 0;
}

Algo read_algo(const Element *element, int root) {
    if (strcmp(element->name, "algo") != 0)
        REFUSE(element, "this is not MSCCL XML: the root element is <%.40s>, not <algo>", element->name);
    Algo algo = {.kind = read_kind(element)};
    algo.ranks = read_count(element, "ngpus", MAX_RANKS);
    algo.loop_chunks = read_count(element, "nchunksperloop", MAX_CELLS);
    algo.root = read_root(element, algo.kind, root);
    algo.in_place = attribute_number(element, "inplace") != 0;

    Schedule *schedule = &algo.schedule;
    const char *name = attribute_or_null(element, "name"), *protocol = attribute_text(element, "proto");
    const char *out_of_place = attribute_or_null(element, "outofplace");
    schedule->name = intern(element->ctx, name ? name : "unnamed");
    schedule->pos = element->pos;
    schedule->channels = attribute_int(element, "nchannels");
    if (!protocol_named(protocol, &schedule->protocol))
        REFUSE(element, "unknown protocol '%.40s'; the protocols are Simple, LL and LL128", protocol);
    schedule->threads = read_threads(element);
    schedule->bytes = read_range(element);
    schedule->also_out_of_place = algo.in_place && out_of_place && !strcmp(out_of_place, "1");
    if (!algo.in_place && out_of_place && !strcmp(out_of_place, "0"))
        warn(element->ctx, element->pos,
             "inplace and outofplace are both 0, so Azure's executor and RCCL would never use this file");
    return algo;
}

static int64_t times_ranks(int64_t bytes, int64_t ranks) {
    return bytes > INT64_MAX / ranks ? INT64_MAX : bytes * ranks;
}

/* A file counts the chunks and bytes of the larger buffer. But the runtimes that have gather and scatter
 * count one rank's share of those, and so does a file that declares a buffer longer than its loop. */
Schedule algo_schedule(Context *ctx, const Algo *algo, int64_t longest) {
    Schedule schedule = algo->schedule;
    const CollectiveKind kind = algo->kind;
    const int64_t ranks = algo->ranks, chunks = algo->loop_chunks;
    if (kind == COLLECTIVE_CUSTOM) {
        schedule.collective = collective_custom(ctx, schedule.pos, ranks, chunks, chunks, algo->in_place);
        return schedule;
    }
    const bool may_count_share = (kind == COLLECTIVE_GATHER || kind == COLLECTIVE_SCATTER) && ranks > 1;
    const bool counts_share = may_count_share && longest > chunks;
    const bool has_shares =
        kind != COLLECTIVE_ALLREDUCE && kind != COLLECTIVE_BROADCAST && kind != COLLECTIVE_REDUCE;
    const int64_t shares = has_shares && !counts_share ? ranks : 1;
    if (chunks % shares)
        fail(ctx, STATUS_INPUT, schedule.pos,
             "%s needs ngpus (%" PRId64 ") to divide nchunksperloop (%" PRId64 ")",
             collective_kind_name(kind), ranks, chunks);
    schedule.collective =
        collective_standard(ctx, schedule.pos, kind, ranks, chunks / shares, algo->in_place, algo->root);
    if (counts_share)
        schedule.bytes =
            (ByteRange){times_ranks(schedule.bytes.least, ranks), times_ranks(schedule.bytes.most, ranks)};
    else if (may_count_share)
        warn(ctx, schedule.pos,
             "nchunksperloop is taken to count the chunks of the whole buffer; but in a %s, Azure's executor "
             "and RCCL "
             "take it to count one rank's share, and would misread this file",
             collective_kind_name(kind));
    return schedule;
}
