/* Tells the API's callers which BLAS this machine has. */
#include <stdio.h>

#include "driver/blas.h"
#include "driver/error.h"

typedef struct {
    char *path;
    size_t capacity;
} Probe;

static void find_blas(Context *ctx, void *data) {
    const Probe *probe = data;
    const Blas blas = blas_choose(ctx, NULL, true);
    if (!blas.path) fail(ctx, STATUS_MACHINE, NOWHERE, "%s", blas.why_not);
    snprintf(probe->path, probe->capacity, "%s", blas.path);
}

const PlaitError *plait_blas_probe(char *path, size_t capacity) {
    if (capacity) REQUIRE(path);
    if (capacity) path[0] = '\0';
    return attempt_alone(find_blas, &(Probe){path, capacity});
}
