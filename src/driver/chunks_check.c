/* What is asked of a chunk program as a whole: is it right, and how does it read? */
#include "driver/chunks.h"
#include "driver/verdict.h"
#include "front/language/language.h"

typedef struct {
    PlaitChunks *chunks;
    PlaitVerdict *verdict;
    const char *text;
} Question;

static void judge(Context *ctx, void *data) {
    Question *question = data;
    progress_watch(&question->chunks->progress, ctx);
    const Verdict verdict = judge_chunks(ctx, question->chunks->program);
    PlaitVerdict *shown = NEW(ctx, PlaitVerdict);
    *shown = verdict_shown(ctx, &verdict);
    question->verdict = shown;
}

const PlaitError *plait_chunks_check(PlaitChunks *chunks, const PlaitVerdict **verdict) {
    REQUIRE(verdict);
    *verdict = NULL;
    REQUIRE(chunks);
    Question question = {.chunks = chunks};
    const PlaitError *error = attempt_anew(&chunks->verdict_memory, judge, &question);
    progress_end(&chunks->progress);
    *verdict = question.verdict;
    return error;
}

static void print(Context *ctx, void *data) {
    Question *question = data;
    question->text = language_print_chunks(ctx, question->chunks->program);
}

const PlaitError *plait_chunks_text(PlaitChunks *chunks, const char **text) {
    REQUIRE(text);
    *text = NULL;
    REQUIRE(chunks);
    Question question = {.chunks = chunks};
    const PlaitError *error = attempt_anew(&chunks->text_memory, print, &question);
    progress_end(&chunks->progress);
    *text = question.text;
    return error;
}
