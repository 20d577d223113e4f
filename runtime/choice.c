/* Builds the library's algorithms for a job, and picks the one that the simulator finds fastest. */
#include "runtime/choice.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "collective/lower.h"
#include "front/language/language.h"
#include "front/language/library.h"
#include "runtime/choice_model.h"

/* Times that differ by less are a tie. */
#define SAME_TIME 1.001

enum {
    LARGEST_SIMULATED_CLASS = 40,
    PROBE_RANKS = 32,            /* up to twice as many, every algorithm is simulated */
    AFFORDABLE_TRANSFERS = 16384 /* beyond that, only one with about as few as any for its collective */
};

typedef struct {
    const char *name;
    CollectiveKind kind;
    bool is_candidate;
    const Schedule *schedule; /* with root 0; NULL until it is needed, like the next two */
    Verdict verdict;
    Cost cost;
} Algorithm;

struct Chooser {
    Context *ctx;
    JobLayout layout;
    const Program *library;
    const Topology *topology;
    VEC(Algorithm) algorithms;
    bool has_candidates[COLLECTIVE_CUSTOM];
    Preferences preferred, simulated;
};

static const Program *parse_library(Context *ctx) {
    const LibraryFile *file = library_files;
    while (file->name && strcmp(file->name, "collectives") != 0) file++;
    if (!file->name) fail_bug(ctx, "the library of collectives is missing");
    return language_parse(ctx,
                          source_from_text(ctx, "lib/collectives.plait", file->text, strlen(file->text)));
}

Chooser *chooser_new(Context *ctx, JobLayout layout) {
    int *host_of = NEW_ARRAY(ctx, int, layout.ranks);
    memcpy(host_of, layout.host_of, (size_t)layout.ranks * sizeof *host_of);
    layout.host_of = host_of;
    Chooser *chooser = NEW(ctx, Chooser);
    *chooser = (Chooser){ctx, layout, parse_library(ctx), .topology = layout_topology(ctx, layout)};
    for (int number = 0; language_collective_at(chooser->library, number); number++) {
        const char *name = language_collective_at(chooser->library, number);
        PUSH(ctx, chooser->algorithms,
             (Algorithm){name, .kind = language_collective_kind(ctx, chooser->library, name)});
    }
    return chooser;
}

void chooser_prefer(Chooser *chooser, const Preferences *preferences) {
    chooser->preferred = *preferences;
}

const char *chooser_name(const Chooser *chooser, int algorithm) {
    const bool exists = algorithm >= 0 && algorithm < chooser->algorithms.count;
    return exists ? chooser->algorithms.at[algorithm].name : NULL;
}

CollectiveKind chooser_kind(const Chooser *chooser, int algorithm) {
    return chooser->algorithms.at[algorithm].kind;
}

int chooser_find(const Chooser *chooser, const char *name) {
    EACH (algorithm, chooser->algorithms)
        if (!strcmp(algorithm->name, name)) return (int)(algorithm - chooser->algorithms.at);
    return -1;
}

JobLayout chooser_layout(const Chooser *chooser) {
    return chooser->layout;
}

Context *chooser_context(const Chooser *chooser) {
    return chooser->ctx;
}

/* ---- Building ---- */

/* 0 unless there are several hosts, each with the same number of consecutive ranks. */
static int ranks_per_host(JobLayout layout) {
    const int each = layout.ranks / layout.hosts;
    for (int rank = 0; rank < layout.ranks; rank++)
        if (layout.host_of[rank] != rank / each) return 0;
    return layout.hosts > 1 ? each : 0;
}

static const Schedule *build(Context *ctx, const Chooser *chooser, const Algorithm *algorithm, int root,
                             Verdict *verdict) {
    Context *work = context_child(ctx);
    const int per_host = ranks_per_host(chooser->layout);
    Defines defines = {0};
    if (per_host && language_collective_takes(work, chooser->library, algorithm->name, "per_node"))
        PUSH(work, defines, (Define){"per_node", format(work, "%d", per_host)});
    const ChunkProgram *program =
        language_collective(work, chooser->library, algorithm->name, defines, chooser->layout.ranks,
                            collective_is_rooted(algorithm->kind) ? root : NOT_GIVEN, NULL);
    LowerSettings settings = program->settings;
    settings.runtime = runtime_at(RUNTIME_NONE);
    const Schedule *schedule = lower_chunks(ctx, program, settings).schedule;
    context_free(work);
    *verdict = prove(ctx, schedule, (ProofTerms){protocol_traits[schedule->protocol].slots, 0});
    if (verdict->kind != VERDICT_OK)
        fail_bug(ctx, "the library's '%s' is not sound on %d ranks: %s", algorithm->name,
                 chooser->layout.ranks, verdict->summary);
    return schedule;
}

const Schedule *chooser_build(Context *ctx, const Chooser *chooser, int algorithm, int root) {
    Verdict verdict;
    return build(ctx, chooser, &chooser->algorithms.at[algorithm], root, &verdict);
}

bool chooser_is_same_order(Chooser *chooser, int algorithm) {
    Algorithm *own = &chooser->algorithms.at[algorithm];
    if (own->kind != COLLECTIVE_ALLREDUCE) return true; /* no two ranks get the same sum */
    if (!own->schedule) own->schedule = build(chooser->ctx, chooser, own, 0, &own->verdict);
    return own->verdict.same_order;
}

/* ---- Picking ---- */

static double count_transfers(const Chooser *chooser, const Algorithm *algorithm, int ranks) {
    Context *work = context_child(chooser->ctx);
    const int count =
        language_collective(work, chooser->library, algorithm->name, (Defines){0}, ranks, NOT_GIVEN, NULL)
            ->transfers.count;
    context_free(work);
    return count;
}

/* In a large job, from how the algorithm grows between two small ones. */
static double expected_transfers(const Chooser *chooser, const Algorithm *algorithm) {
    if (chooser->layout.ranks <= 2 * PROBE_RANKS) return 0;
    double transfers = count_transfers(chooser, algorithm, PROBE_RANKS);
    const double growth = transfers / count_transfers(chooser, algorithm, PROBE_RANKS / 2);
    for (int ranks = PROBE_RANKS; ranks < chooser->layout.ranks; ranks *= 2) transfers *= growth;
    return transfers;
}

static void find_candidates(Chooser *chooser, CollectiveKind kind) {
    Context *ctx = chooser->ctx;
    double *transfers = NEW_ARRAY(ctx, double, chooser->algorithms.count), fewest = INFINITY;
    for (int number = 0; number < chooser->algorithms.count; number++) {
        const Algorithm *algorithm = &chooser->algorithms.at[number];
        transfers[number] = algorithm->kind == kind ? expected_transfers(chooser, algorithm) : INFINITY;
        fewest = fmin(fewest, transfers[number]);
    }
    for (int number = 0; number < chooser->algorithms.count; number++) {
        Algorithm *own = &chooser->algorithms.at[number];
        if (transfers[number] > fmax(AFFORDABLE_TRANSFERS, 2 * fewest)) continue;
        if (!chooser_is_same_order(chooser, number)) continue;
        if (!own->schedule) own->schedule = build(ctx, chooser, own, 0, &own->verdict);
        own->cost = cost_new(ctx, chooser->layout, chooser->topology, own->schedule, &own->verdict);
        own->is_candidate = true;
    }
    chooser->has_candidates[kind] = true;
}

static int simulate_candidates(Chooser *chooser, CollectiveKind kind, int64_t bytes) {
    if (!chooser->has_candidates[kind]) find_candidates(chooser, kind);
    const Algorithm *best = NULL;
    double least = INFINITY;
    EACH (algorithm, chooser->algorithms) {
        if (algorithm->kind != kind || !algorithm->is_candidate) continue;
        const double seconds = cost_at(chooser->ctx, &algorithm->cost, bytes);
        const bool is_shorter = best && algorithm->schedule->step_count < best->schedule->step_count;
        if (is_shorter ? seconds > least * SAME_TIME : seconds * SAME_TIME >= least) continue;
        best = algorithm;
        least = seconds;
    }
    if (!best) fail_bug(chooser->ctx, "the library has no %s for this job", collective_kind_name(kind));
    return (int)(best - chooser->algorithms.at);
}

int chooser_pick(Chooser *chooser, CollectiveKind kind, int size_class) {
    if (size_class >= SIZE_CLASSES) size_class = SIZE_CLASSES - 1;
    const int preferred = chooser->preferred.algorithm[kind][size_class];
    if (preferred) return preferred - 1;
    if (size_class > LARGEST_SIMULATED_CLASS) size_class = LARGEST_SIMULATED_CLASS;
    uint8_t *simulated = &chooser->simulated.algorithm[kind][size_class];
    if (!*simulated) *simulated = (uint8_t)(1 + simulate_candidates(chooser, kind, (int64_t)1 << size_class));
    return *simulated - 1;
}
