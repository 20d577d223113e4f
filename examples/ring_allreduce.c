/* Writes a ring all-reduce as copies and reduces of chunks. Plait lowers it, proves the schedule, and gives
 * it as MSCCL XML.
 *
 *     cc ring_allreduce.c $(pkg-config --cflags --libs plait) -o ring && ./ring [RANKS [RUNTIME]] > ring.xml
 */
#include <plait/collective.h>
#include <stdio.h>
#include <stdlib.h>

static void check(const PlaitError *error) {
    if (!error) return;
    fputs(error->text, stderr);
    const int status = (int)error->status;
    plait_error_free(error);
    exit(status);
}

static void print_warning(void *stream, PlaitMessageKind kind, const char *text) {
    if (kind == PLAIT_WARNING) fputs(text, (FILE *)stream);
}

/* The chunk goes round once to be summed, and once more to be handed out. PLAIT_HERE lets an error or a
 * verdict name the line. */
static void send_round(PlaitChunks *ring, long ranks, long index) {
    PlaitRef sum, own;
    check(plait_chunk(PLAIT_HERE(ring), (index + 1) % ranks, PLAIT_BUFFER_INPUT, index, 1, &sum));
    for (long step = 2; step <= ranks; step++) {
        check(plait_chunk(PLAIT_HERE(ring), (index + step) % ranks, PLAIT_BUFFER_INPUT, index, 1, &own));
        check(plait_reduce(PLAIT_HERE(ring), own, sum, NULL));
        sum = own;
    }
    for (long step = 1; step < ranks; step++)
        check(plait_copy(PLAIT_HERE(ring), sum, (index + step) % ranks, PLAIT_KEEP, PLAIT_KEEP, NULL, &sum));
}

int main(int count, char **words) {
    const long ranks = count > 1 ? strtol(words[1], NULL, 10) : 8;
    PlaitOptions *options = NULL;
    check(plait_options_new(&options));
    plait_set_listener(options, print_warning, stderr);
    if (count > 2) plait_set_runtime(options, words[2]);

    PlaitChunks *ring = NULL;
    check(plait_chunks_new("ring", PLAIT_ALLREDUCE, ranks, ranks, true, options, &ring));
    for (long index = 0; index < ranks; index++) send_round(ring, ranks, index);

    PlaitSchedule *schedule = NULL;
    check(plait_lower(ring, options, &schedule));
    plait_chunks_free(ring);
    plait_options_free(options);

    const PlaitVerdict *verdict = plait_verdict(schedule);
    const bool is_sound = verdict->kind == PLAIT_SOUND;
    if (is_sound) {
        const char *xml = NULL;
        check(plait_schedule_xml(schedule, &xml));
        fputs(xml, stdout);
    } else {
        fputs(verdict->text, stderr);
    }
    plait_schedule_free(schedule);
    return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
