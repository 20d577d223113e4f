/* The batched search for paths, against the whole transitive closure. */
#include "sandbox.h"

#include "base/table.h"
#include "collective/prove/reach.h"

enum { NODES = 1500, QUESTIONS = 4000 };

typedef struct {
    ReachNode nodes[NODES];
    bool follows[NODES][NODES];
} Graph;

static int draw(uint64_t *state, int below) {
    *state = hash_mix(*state, 1);
    return (int)((*state >> 20) % (uint64_t)below);
}

/* Half of the nodes lie on a dozen long chains and the rest on many short ones, so that both kinds of clock
 * need several batches. */
static Graph *random_graph(Context *ctx, uint64_t *state) {
    Graph *graph = NEW(ctx, Graph);
    int *last_of_chain = NEW_ARRAY(ctx, int, NODES);
    for (int node = 0; node < NODES; node++) {
        const int chain = draw(state, draw(state, 2) ? 12 : NODES / 4);
        ReachNode *made = &graph->nodes[node];
        *made = (ReachNode){{last_of_chain[chain] - 1, -1, -1}, chain};
        last_of_chain[chain] = node + 1;
        for (int edge = 0; edge < NODE_EDGES; edge++) {
            if (edge && node && !draw(state, 3)) made->from[edge] = draw(state, node);
            const int from = made->from[edge];
            for (int other = 0; other <= from; other++)
                graph->follows[node][other] |= other == from || graph->follows[from][other];
        }
    }
    return graph;
}

static void just_the_unordered_pairs_are_kept(Sandbox *box) {
    for (uint64_t seed = 0; seed < 5; seed++) {
        uint64_t state = seed;
        const Graph *graph = random_graph(box->ctx, &state);
        NodePairs pairs = {0}, again = {0};
        int unordered = 0;
        for (int number = 0; number < QUESTIONS; number++) {
            const int later = 1 + draw(&state, NODES - 1), earlier = draw(&state, later);
            PUSH(box->ctx, pairs, (NodePair){earlier, later});
            PUSH(box->ctx, again, LAST(pairs));
            unordered += !graph->follows[later][earlier];
        }
        assert_in_range(unordered, QUESTIONS / 10, QUESTIONS - QUESTIONS / 10);
        drop_ordered_pairs(box->ctx, graph->nodes, &pairs, false);
        assert_int_equal(pairs.count, unordered);
        EACH (pair, pairs) assert_false(graph->follows[pair->later][pair->earlier]);
        drop_ordered_pairs(box->ctx, graph->nodes, &again, true);
        assert_in_range(again.count, 1, unordered - 1);
        EACH (pair, again) assert_false(graph->follows[pair->later][pair->earlier]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {SANDBOX_TEST(just_the_unordered_pairs_are_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
