/* The rules of labels and jumps. Of the paths that miss a declaration, it finds those that jump forward. */
#include "ir/verify/checker.h"

typedef struct {
    const int *scope_before_stmt; /* of its block; NULL outside that */
    int walls;
    bool awaited, passed;
    int scope_at_first_jump;
} Label;

void open_labels(Checker *checker, Block block, int walls, const int *scope_before_stmt) {
    EACH (stmt, block) {
        if ((*stmt)->kind != STMT_LABEL) continue;
        checker->pos = (*stmt)->pos;
        check_name(checker, (*stmt)->label);
        if (table_get(&checker->labels, (*stmt)->label))
            REJECT(checker, "there is another label '%s'", (*stmt)->label);
        *RECORD(checker->ctx, &checker->labels, (*stmt)->label, Label) =
            (Label){.scope_before_stmt = scope_before_stmt, .walls = walls};
    }
}

void close_labels(Checker *checker, Block block) {
    EACH (stmt, block)
        if ((*stmt)->kind == STMT_LABEL)
            RECORD(checker->ctx, &checker->labels, (*stmt)->label, Label)->scope_before_stmt = NULL;
}

void check_label(Checker *checker, const char *name) {
    Label *label = RECORD(checker->ctx, &checker->labels, name, Label);
    label->passed = true;
    if (!label->awaited) return;
    /* The entries stay, so that the counts which other labels hold keep their meaning. */
    for (int at = label->scope_at_first_jump; at < checker->scope.count; at++)
        checker->scope.at[at]->var = NULL;
}

void check_jump(Checker *checker, const char *name, int walls) {
    check_name(checker, name);
    const Label *known = table_get(&checker->labels, name);
    if (!known || !known->scope_before_stmt)
        REJECT(checker, "there is no label '%s' in this block or one around it", name);
    if (known->walls != walls)
        REJECT(checker, "the jump to '%s' would leave a map, a kernel, a masked or a timed block", name);
    if (known->passed || known->awaited) return;
    Label *label = RECORD(checker->ctx, &checker->labels, name, Label);
    label->awaited = true;
    label->scope_at_first_jump = *label->scope_before_stmt;
}
