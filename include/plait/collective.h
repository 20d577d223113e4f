/* Plait's C API for collective algorithms (docs/c-api.md): write one as copies and reduces of chunks, lower
 * it to a schedule, prove that, and write it as MSCCL XML. The conventions are those of plait.h.
 *
 * Callers own the structs that are passed by value or filled in for them; those never change. A chunk program
 * and a schedule keep the listener that they were made with. */
#ifndef PLAIT_COLLECTIVE_H
#define PLAIT_COLLECTIVE_H

#include <plait/plait.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PlaitTopology PlaitTopology; /* see topology.h */
typedef struct PlaitChunks PlaitChunks;     /* a chunk program; one thread uses it at a time */
typedef struct PlaitSchedule PlaitSchedule; /* steps for each rank, with the prover's verdict */
typedef struct PlaitEntries PlaitEntries;   /* what a source declares; one thread uses it at a time */

typedef enum {
    PLAIT_ALLREDUCE,
    PLAIT_ALLGATHER,
    PLAIT_REDUCESCATTER,
    PLAIT_ALLTOALL,
    PLAIT_BROADCAST,
    PLAIT_REDUCE,
    PLAIT_GATHER,
    PLAIT_SCATTER,
    PLAIT_CUSTOM
} PlaitCollective;

PLAIT_API const char *plait_collective_name(PlaitCollective collective); /* "allreduce"; NULL past the last */

enum { PLAIT_MAX_RANKS = 16384, PLAIT_MAX_INSTANCES = 1024 };

/* ---- Options. Each overrides what a source says, and is otherwise left to it. ---- */

PLAIT_API void plait_set_ranks(PlaitOptions *options, int64_t ranks); /* default: the topology's */
PLAIT_API void plait_set_root(PlaitOptions *options, int64_t root);   /* default: 0 */

/* Transfers need its links. It is borrowed, until the options and the chunk programs made with them are
 * freed. */
PLAIT_API void plait_set_topology(PlaitOptions *options, const PlaitTopology *topology);

PLAIT_API void plait_set_instances(PlaitOptions *options, int64_t instances); /* default: 1 */
PLAIT_API void plait_set_protocol(PlaitOptions *options, const char *name);   /* "Simple", "LL", "LL128" */
PLAIT_API void plait_set_manual_threadblocks(PlaitOptions *options, bool on); /* default: off */
PLAIT_API void plait_set_interleaved(PlaitOptions *options, bool on);         /* default: on */
PLAIT_API void plait_set_fusion(PlaitOptions *options, bool on);              /* default: on */
PLAIT_API void plait_set_hoist_waits(PlaitOptions *options, bool on);         /* default: off */

/* "portable" (the default), "microsoft", "azure", "rccl" or "none". */
PLAIT_API void plait_set_runtime(PlaitOptions *options, const char *name);
PLAIT_API const char *plait_runtime_name(int number);

/* The sizes of call that the schedule declares itself for, both included. By default there is no limit. */
PLAIT_API void plait_set_min_bytes(PlaitOptions *options, int64_t bytes);
PLAIT_API void plait_set_max_bytes(PlaitOptions *options, int64_t bytes);

/* The size of call that the prover judges. By default each step is one message. */
PLAIT_API void plait_set_proof_bytes(PlaitOptions *options, int64_t bytes);

/* ---- The entries of a source ---- */

/* By its text, or by the ending of its path. Such a source has one entry, a collective. */
PLAIT_API bool plait_source_is_xml(const PlaitSource *source);

typedef struct {
    const char *name;
    bool is_collective;         /* else it is a function */
    PlaitCollective collective; /* PLAIT_CUSTOM in a function */
} PlaitEntry;

/* Parses the source, which is not needed afterwards. Functions come first, then collectives. */
PLAIT_API const PlaitError *plait_entries_read(const PlaitSource *source, PlaitEntries **entries);
PLAIT_API const PlaitEntry *plait_entry(const PlaitEntries *entries, int number);
PLAIT_API void plait_entries_free(PlaitEntries *entries);

/* Whether plait_define() with this name and value would set a size or a constant of the entry. */
PLAIT_API bool plait_entry_takes(PlaitEntries *entries, int number, const char *name, const char *value);

/* Of a collective, with the options' defines; neither traces it. The first gives the number of ranks that it
 * fixes, or 0. The second says why it does not allow these ranks with the options' root, or gives NULL. */
PLAIT_API const PlaitError *plait_entry_ranks(PlaitEntries *entries, int number, const PlaitOptions *options,
                                              int *ranks);
PLAIT_API const PlaitError *plait_entry_refusal(PlaitEntries *entries, int number,
                                                const PlaitOptions *options, int64_t ranks,
                                                const char **reason);

/* One rank's inputs of a function, from a list in which each but the replicated ones has a leading axis for
 * the ranks of the options. It loads them into `all`, which must outlast it. A rank of -1 gives shapes alone.
 */
PLAIT_API const PlaitError *plait_inputs_of_rank(const PlaitSource *source, const PlaitOptions *options,
                                                 PlaitArrays *all, int rank, PlaitArrays **inputs);

/* ---- Verdicts ---- */

typedef enum {
    PLAIT_SOUND,
    PLAIT_MALFORMED,
    PLAIT_DEADLOCK,
    PLAIT_RACE,
    PLAIT_WRONG_RESULT
} PlaitVerdictKind;

typedef struct {
    const char *path; /* may be NULL */
    int line, column;
    const char *text;
} PlaitStoryLine;

typedef struct {
    PlaitVerdictKind kind;
    const char *word;    /* "ok", "malformed", "deadlock", "race" or "wrong-result" */
    const char *summary; /* one line; empty if sound */
    const char *text;    /* the error and its story, with source lines, for a terminal; empty if sound */
    const PlaitStoryLine *story;
    int story_length;
    int64_t deadlocks_above; /* a size in bytes; 0 if it deadlocks at none */
    bool result_checked;     /* false for a custom collective without a postcondition */
    bool same_order;         /* all ranks add in the same order, and so get the same bits */
    bool overwrites_input;
    const char *path; /* the first place to look; may be NULL */
    int line, column;
} PlaitVerdict;

/* ---- Chunk programs. A call that fails leaves the program as it was. ---- */

/* Buffers. Larger numbers come from plait_add_slice(). */
enum { PLAIT_BUFFER_INPUT, PLAIT_BUFFER_OUTPUT, PLAIT_BUFFER_SCRATCH };
enum { PLAIT_KEEP = -1 };

/* An address, not a value: after an overwrite it means the new data. */
typedef struct {
    int rank, buffer, index, size;
} PlaitRef;

/* Each may be -1, and NULL stands for all three being so. */
typedef struct {
    int64_t send_threadblock, recv_threadblock, channel;
} PlaitHints;

typedef struct {
    int rank, index;
} PlaitOrigin;

typedef struct {
    PlaitOrigin origin;
    int64_t times;
} PlaitContribution;

/* Reads the root, the topology and the listener from the options. The chunk factor is the chunk count of one
 * rank's share. */
PLAIT_API const PlaitError *plait_chunks_new(const char *name, PlaitCollective collective, int64_t ranks,
                                             int64_t chunk_factor, bool in_place, const PlaitOptions *options,
                                             PlaitChunks **chunks);

/* `given` says, rank by rank, which input chunks hold data at the start; NULL if all do. */
PLAIT_API const PlaitError *plait_chunks_new_custom(const char *name, int64_t ranks, int64_t input_chunks,
                                                    int64_t output_chunks, bool in_place, const bool *given,
                                                    const PlaitOptions *options, PlaitChunks **chunks);
PLAIT_API void plait_chunks_free(PlaitChunks *chunks);

/* Errors and stories place the following calls at this line, and quote it if the file can be read. The first
 * place is also that of the program as a whole. */
PLAIT_API void plait_chunks_at(PlaitChunks *chunks, const char *path, int line);
#define PLAIT_HERE(chunks) (plait_chunks_at(chunks, __FILE__, __LINE__), (chunks))

PLAIT_API const PlaitError *plait_add_slice(PlaitChunks *chunks, const char *name, int *buffer);
PLAIT_API int plait_buffer_length(const PlaitChunks *chunks, int rank, int buffer); /* 0 if it has none */

PLAIT_API const PlaitError *plait_chunk(PlaitChunks *chunks, int64_t rank, int buffer, int64_t index,
                                        int64_t size, PlaitRef *ref);

/* PLAIT_KEEP is the source's buffer, or its index; but it appends to scratch that the call names. `to` may be
 * NULL. */
PLAIT_API const PlaitError *plait_copy(PlaitChunks *chunks, PlaitRef from, int64_t rank, int buffer,
                                       int64_t index, const PlaitHints *hints, PlaitRef *to);
PLAIT_API const PlaitError *plait_reduce(PlaitChunks *chunks, PlaitRef into, PlaitRef other,
                                         const PlaitHints *hints);
PLAIT_API const PlaitError *plait_split(PlaitChunks *chunks, PlaitRef whole, int64_t parts, int64_t part,
                                        PlaitRef *ref);
PLAIT_API const PlaitError *plait_group(PlaitChunks *chunks, PlaitRef one, PlaitRef other, PlaitRef *ref);

/* Of the chunk at `offset` in the reference. The origin and the destination are errors unless it holds a
 * single input chunk; the destination's rank is -1 for every rank. Contributions last until the next call. */
PLAIT_API bool plait_is_written(PlaitChunks *chunks, PlaitRef ref, int64_t offset);
PLAIT_API const PlaitError *plait_origin(PlaitChunks *chunks, PlaitRef ref, int64_t offset,
                                         PlaitOrigin *origin);
PLAIT_API const PlaitError *plait_destination(PlaitChunks *chunks, PlaitRef ref, int64_t offset,
                                              PlaitOrigin *destination);
PLAIT_API const PlaitError *plait_contributions(PlaitChunks *chunks, PlaitRef ref, int64_t offset,
                                                const PlaitContribution **contributions, int *count);

/* The postcondition of a custom collective: a chunk must end as the sum of these input chunks. */
PLAIT_API const PlaitError *plait_expect(PlaitChunks *chunks, PlaitRef chunk, const PlaitOrigin *terms,
                                         int count);

/* For callers who judge the traced contents themselves: the schedule must then give just those. */
PLAIT_API const PlaitError *plait_expect_traced(PlaitChunks *chunks);

/* Judges the program as it is written so far. The verdict lasts until the next such call. */
PLAIT_API const PlaitError *plait_chunks_check(PlaitChunks *chunks, const PlaitVerdict **verdict);

/* The program in Plait's language. The text lasts until the next such call. */
PLAIT_API const PlaitError *plait_chunks_text(PlaitChunks *chunks, const char **text);

/* ---- Schedules. Both calls prove what they make: a fault is not their error, but the schedule's verdict.
 * A schedule needs neither its program, its source nor its options afterwards. Any number of threads may use
 * it at once through the functions that take it as const. ---- */

PLAIT_API const PlaitError *plait_lower(PlaitChunks *chunks, const PlaitOptions *options,
                                        PlaitSchedule **schedule);

/* From a collective in Plait's language, or from MSCCL XML. XML is a schedule already: options may replace
 * its protocol, its sizes and its root, and those that steer lowering are errors. */
PLAIT_API const PlaitError *plait_compile_collective(const PlaitSource *source, const PlaitOptions *options,
                                                     PlaitSchedule **schedule);
PLAIT_API void plait_schedule_free(PlaitSchedule *schedule);

PLAIT_API const PlaitVerdict *plait_verdict(const PlaitSchedule *schedule);

/* For the runtime of the options. Fails unless the schedule is sound at every size that it declares and
 * within the runtime's limits. */
PLAIT_API const PlaitError *plait_schedule_xml(PlaitSchedule *schedule, const char **text);

/* Writes that XML into the folder, all at once or not at all, and makes the folder if need be. The file is
 * named after the schedule; `name`, which may be NULL, gets that name. */
PLAIT_API const PlaitError *plait_schedule_write(PlaitSchedule *schedule, const char *folder,
                                                 const char **name);

/* The same for any target that takes collectives: "msccl" or "mpi". `names`, which may be NULL, gets those of
 * the files, and a NULL after them; they last until the next such call. */
PLAIT_API const PlaitError *plait_schedule_write_files(PlaitSchedule *schedule, const char *target,
                                                       const char *folder, const char *const **names);

/* Fails, with the name of the limit, unless the runtime of the options can hold the schedule. */
PLAIT_API const PlaitError *plait_schedule_fits(const PlaitSchedule *schedule);

/* For people: what was proved, what lowering did, the counts of each rank, and the steps of this one. Long
 * lists are cut short. The text lasts until the next such call. */
PLAIT_API const PlaitError *plait_schedule_explain(PlaitSchedule *schedule, int rank, const char **text);

typedef struct {
    const char *name, *protocol;
    PlaitCollective collective;
    int ranks, root;
    bool in_place;
    int input_chunks, output_chunks, channels;
    int threadblock_count, step_count; /* of all ranks */
    int64_t min_bytes, max_bytes;      /* max_bytes is 0 for no limit */
    const char *runtime;
} PlaitScheduleInfo;
PLAIT_API const PlaitScheduleInfo *plait_schedule_info(const PlaitSchedule *schedule);

/* What lowering did. Counts are of one instance. */
typedef struct {
    int transfers, instances;
    int split_transfers; /* cut in pieces, for the runtime's largest count or for instances */
    int folded_copies;   /* local copies that a following remote reduce absorbed */
    int fused, unfused;  /* receives joined to a send; those kept apart because they could deadlock */
    int waits, waits_dropped;
    int scratch_before, scratch_after; /* chunks of all ranks, before and after reuse */
} PlaitLowering;
PLAIT_API const PlaitLowering *plait_schedule_lowering(const PlaitSchedule *schedule); /* NULL for XML */

typedef struct {
    int threadblock_count, scratch_chunks;
} PlaitRank;

typedef struct {
    int send_peer, recv_peer; /* -1 for none */
    int channel, step_count;
} PlaitThreadblock;

typedef struct {
    const char *type; /* as in XML: "s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re" or "nop" */
    int src_buffer, src_index, dst_buffer, dst_index, count;
    int wait_threadblock, wait_step; /* -1 for no wait */
    bool publishes;
} PlaitInstruction;

/* Each is false past the end of its list. */
PLAIT_API bool plait_schedule_rank(const PlaitSchedule *schedule, int rank, PlaitRank *out);
PLAIT_API bool plait_schedule_threadblock(const PlaitSchedule *schedule, int rank, int threadblock,
                                          PlaitThreadblock *out);
PLAIT_API bool plait_schedule_instruction(const PlaitSchedule *schedule, int rank, int threadblock, int step,
                                          PlaitInstruction *out);

#ifdef __cplusplus
}
#endif

#endif
