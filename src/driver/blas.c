/* Looks for the library's file in a few folders, and neither loads it nor runs anything. Only OpenBLAS is
 * taken unasked: what is installed as libblas may be the reference code, far slower than generated tiles. */
#include "driver/blas.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"

#define USUAL_BLAS "openblas"

enum { MAX_VERSION = 5 };

static bool is_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

/* Without the package for developers there is only the file with a version. */
static const char *library_in(Context *ctx, const char *folder, const char *name) {
    const char *path = format(ctx, "%s/lib%s.so", folder, name);
    if (is_file(path)) return path;
    for (int version = MAX_VERSION; version >= 0; version--) {
        const char *versioned = format(ctx, "%s.%d", path, version);
        if (is_file(versioned)) return versioned;
    }
    return NULL;
}

static const char *variable_or_empty(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static const char *search_folders(Context *ctx) {
    struct utsname system = {0};
    uname(&system);
    const char *conda = variable_or_empty("CONDA_PREFIX");
    return format(ctx, "%s:%s:/usr/local/lib64:/usr/local/lib:/usr/lib/%s-linux-gnu:/usr/lib64:/usr/lib:%s%s",
                  variable_or_empty("LD_LIBRARY_PATH"), variable_or_empty("LIBRARY_PATH"), system.machine,
                  conda, conda[0] ? "/lib" : "");
}

static const char *library_named(Context *ctx, const char *name) {
    for (const char *at = search_folders(ctx); *at; at += *at == ':') {
        const int length = (int)strcspn(at, ":");
        const char *path = *at == '/' ? library_in(ctx, format(ctx, "%.*s", length, at), name) : NULL;
        if (path) return path;
        at += length;
    }
    return NULL;
}

static const char *library_at(Context *ctx, const char *path) {
    char folder[PATH_MAX];
    if (!is_file(path)) return NULL;
    return path[0] == '/' ? path : getcwd(folder, sizeof folder) ? format(ctx, "%s/%s", folder, path) : NULL;
}

static const char *effective_choice(const char *choice) {
    if (!choice) choice = variable_or_empty("PLAIT_BLAS");
    return choice[0] ? choice : "auto";
}

static Blas find(Context *ctx, const char *choice) {
    if (!strcmp(choice, "off")) return (Blas){.why_not = "it is turned off"};
    if (strchr(choice, '/'))
        return (Blas){library_at(ctx, choice), format(ctx, "there is no file %s", choice)};
    const bool usual = !strcmp(choice, "auto") || !strcmp(choice, "on");
    return (Blas){library_named(ctx, usual ? USUAL_BLAS : choice),
                  usual ? "OpenBLAS is not installed" : format(ctx, "lib%s.so is not installed", choice)};
}

Blas blas_choose(Context *ctx, const char *choice, bool wanted) {
    choice = effective_choice(choice);
    const bool automatic = !strcmp(choice, "auto");
    if (automatic && !wanted) return (Blas){.why_not = "this program calls one only with --blas on"};
    const Blas blas = find(ctx, choice);
    if (!blas.path && !automatic && strcmp(choice, "off") != 0)
        fail(ctx, STATUS_MACHINE, NOWHERE,
             "the BLAS '%s' was asked for, but %s; --blas and PLAIT_BLAS take auto, on, off, or the name or "
             "the path of a CBLAS",
             choice, blas.why_not);
    return blas;
}
