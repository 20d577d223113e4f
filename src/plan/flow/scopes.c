/* The checker's rule of scopes, as a question about a block that has been rearranged (declared in states.h).
 */
#include "plan/access.h"
#include "plan/flow/states.h"

typedef struct {
    bool in_scope;
} Declaration;

typedef struct {
    const int *scope_before_stmt; /* of its block */
    bool reached;                 /* by a jump, or by the walk */
    int scope_at_first_jump;
} Label;

typedef struct {
    Context *ctx;
    Table declarations, labels;
    VEC(Declaration *) scope;
    bool holds;
} Scopes;

static const void *declared_by(const Stmt *stmt) {
    if (stmt->kind == STMT_CREATE) return stmt->created;
    return stmt->kind == STMT_LET ? stmt->assign.var->name : NULL;
}

static void note_declaration(Stmt *stmt, void *data) {
    Scopes *scopes = data;
    if (declared_by(stmt)) RECORD(scopes->ctx, &scopes->declarations, declared_by(stmt), Declaration);
}

static void use(Scopes *scopes, const void *key) {
    const Declaration *declaration = table_get(&scopes->declarations, key);
    scopes->holds &= !declaration || declaration->in_scope;
}

static void use_operands(const Expr **expr, void *scopes) {
    if ((*expr)->op == OP_VAR) use(scopes, (*expr)->name);
    for (int at = 0; at < (*expr)->count; at++) use_operands(&(const Expr *){(*expr)->args[at]}, scopes);
}

static void end_scopes_from(Scopes *scopes, int first) {
    for (int at = first; at < scopes->scope.count; at++) scopes->scope.at[at]->in_scope = false;
}

static void walk_stmt(Scopes *scopes, Stmt *stmt) {
    stmt_visit_exprs(stmt, use_operands, scopes);
    const Accesses accesses = own_accesses(scopes->ctx, stmt);
    EACH (access, accesses) use(scopes, access->tensor);
    if (declared_by(stmt)) {
        Declaration *declaration = table_get(&scopes->declarations, declared_by(stmt));
        scopes->holds &= !declaration->in_scope;
        declaration->in_scope = true;
        PUSH(scopes->ctx, scopes->scope, declaration);
    }
    Label *label =
        stmt->kind == STMT_JUMP || stmt->kind == STMT_LABEL ? table_get(&scopes->labels, stmt->label) : NULL;
    if (!label) return;
    if (!label->reached) label->reached = true, label->scope_at_first_jump = *label->scope_before_stmt;
    if (stmt->kind == STMT_LABEL) end_scopes_from(scopes, label->scope_at_first_jump);
}

static void walk_block(Scopes *scopes, Block block) {
    const int outer = scopes->scope.count;
    int scope_before_stmt = outer;
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_LABEL)
            RECORD(scopes->ctx, &scopes->labels, (*stmt)->label, Label)->scope_before_stmt =
                &scope_before_stmt;
    EACH (stmt, block) {
        scope_before_stmt = scopes->scope.count;
        walk_stmt(scopes, *stmt);
        walk_block(scopes, (*stmt)->body);
        if ((*stmt)->kind == STMT_IF) walk_block(scopes, (*stmt)->branch.otherwise);
    }
    end_scopes_from(scopes, outer);
    scopes->scope.count = outer;
}

bool declarations_reach_uses(Context *ctx, Block block) {
    Scopes scopes = {.ctx = ctx, .holds = true};
    block_visit(block, note_declaration, &scopes);
    if (scopes.declarations.count) walk_block(&scopes, block);
    return scopes.holds;
}
