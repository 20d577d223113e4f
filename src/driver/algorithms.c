/* Proving a module's algorithms, and finding their halves. */
#include "driver/algorithms.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "collective/halves.h"
#include "collective/lower.h"
#include "driver/lowering.h"
#include "front/language/language.h"
#include "ir/exchange.h"

static Verdict verdict_on(Context *ctx, const ChunkProgram *program) {
    const Verdict as_written = judge_chunks(ctx, program);
    if (as_written.kind != VERDICT_OK) return as_written;
    const Schedule *schedule = lower_chunks(ctx, program, program->settings).schedule;
    const Verdict verdict = prove_at(ctx, schedule, 0);
    require_promise_kept(ctx, schedule, verdict, 0);
    return verdict;
}

static const ChunkProgram *program_of_text(const Module *module, const Algorithm *algorithm) {
    Context *ctx = module->ctx;
    const Source *source = source_from_text(ctx, format(ctx, "<algorithm %s>", algorithm->name),
                                            algorithm->text, strlen(algorithm->text));
    const ChunkProgram *program = language_collective(ctx, language_parse(ctx, source), NULL, (Defines){0},
                                                      module->ranks, NOT_GIVEN, NULL);
    if (program->collective.kind != algorithm->kind)
        fail(ctx, STATUS_INPUT, algorithm->pos, "'%s' is listed for %s, but its text is of kind %s",
             algorithm->name, exchange_name(algorithm->kind), collective_kind_name(program->collective.kind));
    return program;
}

static void prove_algorithm(const Module *module, const Algorithm *algorithm) {
    Context *ctx = module->ctx;
    const Verdict verdict =
        verdict_on(ctx, algorithm->program ? algorithm->program : program_of_text(module, algorithm));
    if (verdict.kind != VERDICT_OK)
        fail(ctx, STATUS_INPUT, algorithm->program && verdict.pos.source ? verdict.pos : algorithm->pos,
             "the algorithm '%s' is wrong on %d ranks: %s", algorithm->name, module->ranks, verdict.summary);
    if (algorithm->kind == COLLECTIVE_ALLREDUCE && !verdict.same_order)
        fail(ctx, STATUS_INPUT, algorithm->pos,
             "'%s' adds in different orders on different ranks, so its result would not be replicated",
             algorithm->name);
}

static const Algorithm *add_half(Module *module, const Algorithm *whole, const char *suffix,
                                 const ChunkProgram *program) {
    Context *ctx = module->ctx;
    Algorithm *half = module_add_algorithm(module, format(ctx, "%s_%s", whole->name, suffix),
                                           program->collective.kind, language_print_chunks(ctx, program));
    half->program = program;
    half->pos = whole->pos;
    return half;
}

/* Halves can be wrong where the all-reduce borrows one chunk's place for another. It then stays whole. */
static void find_halves(Module *module, Algorithm *whole) {
    Context *ctx = module->ctx;
    if (!whole->program || whole->kind != COLLECTIVE_ALLREDUCE || module->ranks == 1 ||
        whole->program->moved + whole->program->collective.input_chunks > MAX_ALGORITHM_TRANSFERS)
        return;
    const Halves halves = allreduce_halves(ctx, whole->program);
    if (!halves.scatter || verdict_on(ctx, halves.scatter).kind != VERDICT_OK ||
        verdict_on(ctx, halves.gather).kind != VERDICT_OK)
        return;
    whole->scatter = add_half(module, whole, "scatter", halves.scatter);
    whole->gather = add_half(module, whole, "gather", halves.gather);
}

void prove_algorithms(Module *module) {
    const int named = module->algorithms.count;
    for (int at = 0; at < named; at++) {
        prove_algorithm(module, module->algorithms.at[at]);
        find_halves(module, module->algorithms.at[at]);
    }
}
