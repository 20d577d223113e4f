/* What compiled functions keep in a communicator from one call to the next: their temporaries, and the
 * algorithms that they name. */
#include "base/text.h"
#include "driver/error.h"
#include "runtime/communicator.h"

const PlaitError *plait_comm_workspace(PlaitComm *comm, size_t bytes, void **memory) {
    REQUIRE(memory);
    *memory = NULL;
    REQUIRE(comm);
    comm_settle(comm);
    if (!comm->workspace || bytes > comm->workspace_bytes) {
        const PlaitError *error = plait_comm_release(comm, comm->workspace);
        comm->workspace = NULL;
        if (!error) error = plait_comm_allocate(comm, bytes, &comm->workspace);
        if (error) return error;
        comm->workspace_bytes = bytes;
    }
    *memory = comm->workspace;
    return NULL;
}

static const PlaitError *compile_and_add(PlaitComm *comm, const char *name, const char *text,
                                         PlaitAlgorithm **algorithm) {
    PlaitSource *source = NULL;
    PlaitOptions *options = NULL;
    PlaitSchedule *schedule = NULL;
    const PlaitError *error = plait_source_from_text(name, text, strlen(text), &source);
    if (!error) error = plait_options_new(&options);
    plait_set_ranks(options, comm->info.ranks);
    if (!error) error = plait_compile_collective(source, options, &schedule);
    if (!error) error = plait_comm_add_algorithm(comm, schedule, algorithm);
    plait_schedule_free(schedule);
    plait_options_free(options);
    plait_source_free(source);
    return error;
}

typedef struct {
    PlaitComm *comm;
    LoadedAlgorithm loaded;
} Entry;

static void remember(Context *ctx, void *argument) {
    const Entry *entry = argument;
    PUSH(ctx, entry->comm->loaded,
         (LoadedAlgorithm){format(ctx, "%s", entry->loaded.name), entry->loaded.algorithm});
}

/* Finding one does not wait for queued calls, since their thread never touches the list. */
const PlaitError *plait_comm_load_algorithm(PlaitComm *comm, const char *name, const char *text,
                                            PlaitAlgorithm **algorithm) {
    REQUIRE(algorithm);
    *algorithm = NULL;
    REQUIRE(comm);
    REQUIRE(name);
    REQUIRE(text);
    EACH (loaded, comm->loaded) {
        if (strcmp(loaded->name, name) != 0) continue;
        *algorithm = loaded->algorithm;
        return NULL;
    }
    Entry entry = {.comm = comm, .loaded.name = name};
    const PlaitError *error = compile_and_add(comm, name, text, &entry.loaded.algorithm);
    if (!error) error = attempt(comm->ctx, remember, &entry);
    if (!error) *algorithm = entry.loaded.algorithm;
    return error;
}
