/* Writes files so that readers see the old or the new one and never a part, and makes folders. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

struct NewFile {
    Context *ctx;
    const char *path;      /* as the user gave it */
    const char *target;    /* with links followed */
    const char *temporary; /* NULL while writing straight to a device or a pipe */
    int descriptor;
};

static _Noreturn void fail_on_path(Context *ctx, const char *path, const char *action, int error) {
    Source *source = NEW(ctx, Source);
    source->path = format(ctx, "%s", path);
    const bool machine_lacks = error == ENOSPC || error == EDQUOT || error == EIO || error == ENOMEM ||
                               error == EMFILE || error == ENFILE || error == EFBIG;
    fail(ctx, machine_lacks ? STATUS_MACHINE : STATUS_INPUT, (Pos){.source = source}, "cannot %s: %s", action,
         strerror(error));
}

static _Noreturn void fail_to_write(const NewFile *file) {
    fail_on_path(file->ctx, file->path, "write the file", errno);
}

static void discard(void *resource) {
    NewFile *file = resource;
    if (file->descriptor >= 0) close(file->descriptor);
    if (file->temporary) unlink(file->temporary);
}

/* Not mkstemp(), whose files ignore the umask. */
static void open_temporary(NewFile *file) {
    const char *slash = strrchr(file->target, '/');
    const int folder_length = slash ? (int)(slash + 1 - file->target) : 0;
    for (unsigned attempt = 0; file->descriptor < 0; attempt++) {
        const char *name =
            format(file->ctx, "%.*s.plait-%ld-%u.tmp", folder_length, file->target, (long)getpid(), attempt);
        file->descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->descriptor >= 0)
            file->temporary = name;
        else if (errno != EEXIST)
            fail_to_write(file);
    }
}

NewFile *new_file_open(Context *ctx, const char *path) {
    NewFile *file = NEW(ctx, NewFile);
    *file = (NewFile){.ctx = ctx, .path = format(ctx, "%s", path), .descriptor = -1};
    defer(ctx, discard, file);
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { /* a rename would put a file in place of /dev/null */
        file->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        if (file->descriptor < 0) fail_to_write(file);
        return file;
    }
    char resolved[PATH_MAX];
    file->target = exists && realpath(path, resolved) ? format(ctx, "%s", resolved) : file->path;
    open_temporary(file);
    if (exists) fchmod(file->descriptor, old.st_mode & 0777); /* some file systems have no modes to keep */
    return file;
}

void new_file_write(NewFile *file, const void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        const ssize_t written = write(file->descriptor, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            fail_to_write(file);
    }
}

void new_file_commit(NewFile *file) {
    const int descriptor = file->descriptor;
    file->descriptor = -1;
    if (close(descriptor) != 0) fail_to_write(file);
    if (file->temporary && rename(file->temporary, file->target) != 0) fail_to_write(file);
    undefer(file->ctx, file);
}

static void make_folder(Context *ctx, const char *path, unsigned mode) {
    if (mkdir(path, (mode_t)mode) == 0) return;
    const int error = errno == EEXIST ? ENOTDIR : errno;
    struct stat existing;
    if (stat(path, &existing) != 0 || !S_ISDIR(existing.st_mode))
        fail_on_path(ctx, path, "make the folder", error);
}

void make_folders(Context *ctx, const char *path, unsigned mode) {
    for (size_t at = 1; path[0] && path[at]; at++)
        if (path[at] == '/') make_folder(ctx, format(ctx, "%.*s", (int)at, path), mode);
    make_folder(ctx, path, mode);
}
