/* Support for the tests of the graph passes: graphs from text, and their nodes as text again. */
#ifndef PLAIT_TESTS_GRAPHS_H
#define PLAIT_TESTS_GRAPHS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* cmocka's; the name is Plait's too */

#include "tensor/passes.h"

typedef struct {
    void (*body)(Context *ctx);
} GraphTest;

/* Runs the GraphTest in *state with a context of its own, and fails it on any error. */
void run_graph_test(void **state);
#define GRAPH_TEST(body) \
    { \
#body, run_graph_test, NULL, NULL, &(GraphTest) { \
            body \
        } \
    }

/* A module with the sizes B and T, from the lines of its function "forward". */
Module *graph_of(Context *ctx, const char *lines);

/* Runs the passes, up to a NULL, and checks the module after each. */
Module *after_passes(Module *module, ...);

/* Declarations or nodes of one function, a line each, without indentation or positions. In nodes, the
 * numbers that keep names apart (x_2) are dropped if `numbered` is false. */
const char *arguments_text(const Module *module, int function);
const char *nodes_text(const Module *module, int function, bool numbered);

#endif
