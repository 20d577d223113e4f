/* Making and reading the survey of a block. */
#include "plan/normal/survey.h"

static void add_kind(Stmt *stmt, void *kinds) {
    *(uint32_t *)kinds |= KIND(stmt->kind);
}

uint32_t kinds_in(Block block) {
    uint32_t kinds = 0;
    block_visit(block, add_kind, &kinds);
    return kinds;
}

Users *users_of(Survey *survey, const Tensor *tensor) {
    return RECORD(survey->ctx, &survey->users, tensor, Users);
}

void survey_note(Survey *survey, const Tensor *tensor, bool writes, int position) {
    Users *users = users_of(survey, tensor);
    if ((!users->readers.count && !users->writers.count) || position < users->first) users->first = position;
    if (position > users->last) users->last = position;
    Positions *positions = writes ? &users->writers : &users->readers;
    if (!positions->count || LAST(*positions) != position) PUSH(survey->ctx, *positions, position);
}

Survey survey_of(Context *ctx, Block block) {
    const uint32_t leaving = KIND(STMT_JUMP) | KIND(STMT_CHECK) | KIND(STMT_FOREIGN);
    Survey survey = {ctx, block, .labels = NEW_ARRAY(ctx, int, block.count + 1),
                     .exits = NEW_ARRAY(ctx, int, block.count + 1)};
    for (int at = 0; at < block.count; at++) {
        Stmt *stmt = block.at[at];
        const Accesses accesses = all_accesses(ctx, stmt);
        EACH (access, accesses) {
            survey_note(&survey, access->tensor, access->writes, at);
            if (!access->place) users_of(&survey, access->tensor)->used_whole = true;
        }
        if (stmt->kind == STMT_CREATE)
            *users_of(&survey, stmt->created) = (Users){.created = true, .creation = at};
        survey.labels[at + 1] = survey.labels[at] + (stmt->kind == STMT_LABEL);
        survey.exits[at + 1] = survey.exits[at] + !!(kinds_in((Block){&stmt, 1, 0}) & leaving);
    }
    return survey;
}

Block survey_remaining(const Survey *survey) {
    Block block = {0};
    EACH (stmt, survey->block)
        if (*stmt) PUSH(survey->ctx, block, *stmt);
    return block;
}

bool label_between(const Survey *survey, int from, int to) {
    return survey->labels[to] > survey->labels[from];
}

bool exit_between(const Survey *survey, int from, int to) {
    return survey->exits[to] > survey->exits[from];
}

bool any_between(Positions positions, int from, int to) {
    EACH (position, positions)
        if (*position > from && *position < to) return true;
    return false;
}
