/* Loading and MPI_Init(): the interposer makes sure that the program's MPI is the one that it was built for.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/mpi/interposer/groups.h"

#ifdef OPEN_MPI
static const bool built_for_open_mpi = true;
#else
static const bool built_for_open_mpi = false;
#endif

typedef struct {
    int to_skip;
    char path[4096];
} Search;

static int copy_path(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    Search *search = data;
    if (search->to_skip-- > 0) return 0;
    snprintf(search->path, sizeof search->path, "%s", info->dlpi_name);
    return 1;
}

/* Only the library itself counts: a search by name also finds what its dependencies define. */
static bool is_other_mpi(const char *path) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library) return false;
    const void *init = dlsym(library, "PMPI_Init");
    Dl_info place;
    const bool is_mpi = init && dladdr(init, &place) && !strcmp(place.dli_fname, path);
    const bool is_open_mpi = dlsym(library, "ompi_mpi_comm_world");
    dlclose(library);
    return is_mpi && is_open_mpi != built_for_open_mpi;
}

/* The two families disagree on what a handle is, so nothing can be passed on and no error can be returned.
 * This runs at loading, and again in MPI_Init() for programs that load their MPI late, as Python does. The
 * loader's list is walked afresh for each library, since dlopen() may not be called from within a walk. */
__attribute__((constructor)) static void require_own_mpi(void) {
    for (int number = 0;; number++) {
        Search search = {.to_skip = number};
        if (!dl_iterate_phdr(copy_path, &search)) break;
        if (!search.path[0] || !is_other_mpi(search.path)) continue;
        fprintf(
            stderr,
            "plait: error: this libplait_mpi.so was built for %s, but the program uses %s; preload the one "
            "in Plait's folder mpi/%s\n",
            built_for_open_mpi ? "Open MPI" : "MPICH", search.path, built_for_open_mpi ? "mpich" : "openmpi");
        _exit(PLAIT_UNAVAILABLE);
    }
    dlerror(); /* leaves the program no message of ours */
}

PLAIT_API int MPI_Init(int *argc, char ***argv) {
    require_own_mpi();
    const int code = PMPI_Init(argc, argv);
    if (code == MPI_SUCCESS) groups_start();
    return code;
}

PLAIT_API int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    require_own_mpi();
    const int code = PMPI_Init_thread(argc, argv, required, provided);
    if (code == MPI_SUCCESS) groups_start();
    return code;
}
