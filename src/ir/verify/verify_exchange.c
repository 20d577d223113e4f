/* The rules of exchange.h, which hold at both levels. */
#include "ir/verify/checker.h"

static void check_algorithm(Checker *checker, const Algorithm *algorithm, CollectiveKind kind) {
    if (!algorithm) return;
    bool listed = false;
    EACH (each, checker->fn->module->algorithms) listed |= *each == algorithm;
    if (!listed) REJECT(checker, "algorithm '%s' is not one of the module's", algorithm->name);
    if (algorithm->kind != kind)
        REJECT(checker, "algorithm '%s' is for %s, not %s", algorithm->name, exchange_name(algorithm->kind),
               exchange_name(kind));
    check_algorithm(checker, algorithm->scatter, COLLECTIVE_REDUCESCATTER);
    check_algorithm(checker, algorithm->gather, COLLECTIVE_ALLGATHER);
}

static bool rows_fit(const Module *module, const Exchange *exchange) {
    const bool gathers = exchange->kind == COLLECTIVE_ALLGATHER;
    const Expr *larger = (gathers ? exchange->output : exchange->input)->shape[0];
    const Expr *smaller = (gathers ? exchange->input : exchange->output)->shape[0];
    if (exchange->uneven) return smaller == held_rows(module, larger);
    if (expr_integer_or(larger, 0) % module->ranks) return false;
    if (exchange->kind == COLLECTIVE_ALLTOALL) return smaller == larger;
    return smaller == share_rows(module, larger) || larger == expr_times(module->ctx, smaller, module->ranks);
}

static bool shapes_fit(const Module *module, const Exchange *exchange) {
    const Tensor *input = exchange->input, *output = exchange->output;
    if (exchange->kind == COLLECTIVE_ALLREDUCE) return tensor_same_shape(input, output);
    if (!input->rank || input->rank != output->rank) return false;
    for (int at = 1; at < input->rank; at++)
        if (input->shape[at] != output->shape[at]) return false;
    return rows_fit(module, exchange);
}

static _Noreturn void reject_tensors(Checker *checker, const Exchange *exchange) {
    REJECT(checker, "on %d ranks, %s of %s cannot give %s", checker->fn->module->ranks,
           exchange_name(exchange->kind), tensor_text(checker, exchange->input),
           tensor_text(checker, exchange->output));
}

void check_exchange_call(Checker *checker, const Exchange *exchange) {
    const Module *module = checker->fn->module;
    const CollectiveKind kind = exchange->kind;
    const char *name = exchange_name(kind);
    if (!name || !exchange->input || !exchange->output)
        REJECT(checker, "an exchange lacks its kind or a tensor");
    if (!module->ranks) REJECT(checker, "%s needs a module with a number of ranks", name);
    if (exchange->uneven && kind != COLLECTIVE_ALLGATHER && kind != COLLECTIVE_REDUCESCATTER)
        REJECT(checker, "%s cannot be uneven", name);
    if (exchange->remainder && kind != COLLECTIVE_REDUCESCATTER)
        REJECT(checker, "%s needs no algorithm for a remainder", name);
    if (exchange->whole && kind != COLLECTIVE_ALLREDUCE) REJECT(checker, "only all_reduce can be kept whole");
    if (exchange->input->type == TYPE_INDEX || exchange->input->type == TYPE_AUTO)
        REJECT(checker, "%s cannot take %s", name, tensor_text(checker, exchange->input));
    if (exchange->input->type != exchange->output->type) reject_tensors(checker, exchange);
    check_algorithm(checker, exchange->algorithm, kind);
    check_algorithm(checker, exchange->remainder, COLLECTIVE_ALLREDUCE);
}

void check_exchange(Checker *checker, const Exchange *exchange) {
    check_exchange_call(checker, exchange);
    if (!shapes_fit(checker->fn->module, exchange)) reject_tensors(checker, exchange);
}
