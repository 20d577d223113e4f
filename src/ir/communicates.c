/* Whether a module needs a communicator to run, and whether a function needs a barrier at its end. */
#include "ir/graph.h"
#include "ir/plan.h"

typedef struct {
    const Expr *rank;
    bool found;
} Search;

static void search_expr(const Expr **expr, void *data) {
    Search *search = data;
    search->found = search->found || expr_contains(*expr, search->rank);
}

static void search_stmt(Stmt *stmt, void *data) {
    Search *search = data;
    search->found |= stmt->kind == STMT_TRANSFER || stmt->kind == STMT_RECORD || stmt->kind == STMT_WAIT;
    stmt_visit_exprs(stmt, search_expr, search);
}

static void search_nodes(Nodes nodes, Search *search) {
    EACH (each, nodes) {
        Node *node = *each;
        switch (node->kind) {
        case NODE_COMPUTE:
            EACH (axis, node->compute.axes) search_expr(&axis->extent, search);
            search_expr(&node->compute.place, search);
            search_expr(&node->compute.value, search);
            break;
        case NODE_REPEAT: search_nodes(node->repeat.body, search); break;
        case NODE_CHECK:
            search_expr(&node->check.condition, search);
            search_expr(&node->check.detail, search);
            break;
        case NODE_EXCHANGE: search->found = true; break;
        }
    }
}

bool module_communicates(const Module *module) {
    if (!module->ranks) return false;
    Search search = {.rank = module_rank(module)};
    EACH (fn, module->functions) {
        search_nodes((*fn)->nodes, &search);
        block_visit((*fn)->body, search_stmt, &search);
    }
    return search.found;
}

typedef struct {
    bool has_called, checks_late;
} Progress;

static void follow_stmt(Stmt *stmt, void *data) {
    Progress *progress = data;
    progress->has_called |= stmt->kind == STMT_TRANSFER;
    progress->checks_late |= stmt->kind == STMT_CHECK && progress->has_called;
}

static void follow_nodes(Nodes nodes, Progress *progress) {
    EACH (node, nodes) {
        progress->has_called |= (*node)->kind == NODE_EXCHANGE;
        progress->checks_late |= (*node)->kind == NODE_CHECK && progress->has_called;
        if ((*node)->kind == NODE_REPEAT) follow_nodes((*node)->repeat.body, progress);
    }
}

bool function_checks_late(const Function *fn) {
    Progress progress = {0};
    follow_nodes(fn->nodes, &progress);
    block_visit(fn->body, follow_stmt, &progress);
    return progress.checks_late;
}
