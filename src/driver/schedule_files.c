/* Writes a schedule's files for a target that takes collectives. */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "driver/catalog.h"
#include "driver/schedule.h"
#include "target/mpi/write.h"

typedef struct {
    const PlaitSchedule *handle;
    const char *target, *folder;
    const char **names;
} Output;

static void write_mpi(Context *ctx, const Output *output) {
    const PlaitSchedule *handle = output->handle;
    const Verdict *verdict = &handle->verdict;
    if (verdict->kind != VERDICT_OK)
        fail(ctx, STATUS_INPUT, verdict->pos, "%s: %s", verdict_word(verdict->kind), verdict->summary);
    Context *scratch = context_child(ctx);
    MpiFile files[MPI_FILE_COUNT];
    mpi_write(scratch, handle->schedule, verdict->overwrites_input, files);
    make_folders(scratch, output->folder, 0777);
    NewFile *written[MPI_FILE_COUNT];
    for (int at = 0; at < MPI_FILE_COUNT; at++) {
        output->names[at] = intern(ctx, files[at].name);
        written[at] = new_file_open(scratch, format(scratch, "%s/%s", output->folder, files[at].name));
        new_file_write(written[at], files[at].text, strlen(files[at].text));
    }
    for (int at = 0; at < MPI_FILE_COUNT; at++) new_file_commit(written[at]);
    context_free(scratch);
}

static void write_files(Context *ctx, void *data) {
    Output *output = data;
    if (!catalog_target(ctx, output->target)->takes_collectives)
        fail(ctx, STATUS_USAGE, NOWHERE, "target '%s' does not take collectives", output->target);
    output->names = NEW_ARRAY(ctx, const char *, MPI_FILE_COUNT + 1);
    if (!strcmp(output->target, "mpi")) write_mpi(ctx, output);
}

const PlaitError *plait_schedule_write_files(PlaitSchedule *schedule, const char *target, const char *folder,
                                             const char *const **names) {
    if (names) *names = NULL;
    REQUIRE(schedule);
    REQUIRE(target);
    REQUIRE(folder);
    if (!*folder) return error_of_usage("the name of the folder is empty");
    Output output = {schedule, target, folder, NULL};
    const PlaitError *error = attempt_anew(&schedule->names_memory, write_files, &output);
    if (!error && !strcmp(target, "msccl")) error = plait_schedule_write(schedule, folder, &output.names[0]);
    if (names && !error) *names = output.names;
    return error;
}
