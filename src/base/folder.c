/* Scratch folders, removal of trees, and checks of ownership along a path. */
#include "base/folder.h"

#include <errno.h>
#include <ftw.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum { OPEN_FOLDERS = 8, ACCOUNT_BYTES = 4096 };

static int remove_one(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void release_folder(void *path) {
    remove_tree(path);
}

const char *scratch_folder_new(Context *ctx, const char *prefix) {
    Text path = {.ctx = ctx};
    text_printf(&path, "%sXXXXXX", prefix);
    if (!mkdtemp(path.bytes))
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot make the folder %sXXXXXX: %s", prefix, strerror(errno));
    defer(ctx, release_folder, path.bytes);
    return path.bytes;
}

void scratch_folder_remove(Context *ctx, const char *folder) {
    undefer(ctx, folder);
    remove_tree(folder);
}

/* Many systems give each user a group of the same name, and a umask that lets this group write. */
static bool is_personal_group(gid_t id) {
    char user_strings[ACCOUNT_BYTES], group_strings[ACCOUNT_BYTES];
    struct passwd user_record, *user = NULL;
    struct group group_record, *group = NULL;
    getpwuid_r(geteuid(), &user_record, user_strings, sizeof user_strings, &user);
    getgrgid_r(id, &group_record, group_strings, sizeof group_strings, &group);
    if (!user || !group || user->pw_gid != id || strcmp(user->pw_name, group->gr_name) != 0) return false;
    for (char **member = group->gr_mem; *member; member++)
        if (strcmp(*member, user->pw_name) != 0) return false;
    return true;
}

static _Noreturn void fail_to_examine(Context *ctx, const char *path) {
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot examine %s: %s", path, strerror(errno));
}

static void require_safe(Context *ctx, const char *path, uid_t administrator) {
    struct stat about;
    if (lstat(path, &about) != 0) fail_to_examine(ctx, path);
    if (about.st_uid != geteuid() && about.st_uid != 0 && about.st_uid != administrator)
        fail(ctx, STATUS_MACHINE, NOWHERE, "%s belongs to another user", path);
    if (about.st_mode & S_ISVTX) return;
    if ((about.st_mode & S_IWOTH) || ((about.st_mode & S_IWGRP) && !is_personal_group(about.st_gid)))
        fail(ctx, STATUS_MACHINE, NOWHERE, "other users can write to %s", path);
}

const char *folder_require_safe(Context *ctx, const char *folder) {
    char path[PATH_MAX];
    struct stat root; /* in a container, its owner need not be user 0 */
    if (!realpath(folder, path) || stat("/", &root) != 0) fail_to_examine(ctx, folder);
    for (int at = 1; path[at]; at++)
        if (path[at] == '/') require_safe(ctx, format(ctx, "%.*s", at, path), root.st_uid);
    require_safe(ctx, path, root.st_uid);
    return format(ctx, "%s", path);
}
