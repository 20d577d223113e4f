/* Folders that only this user can touch: scratch folders, and the test of whether a path is safe. */
#ifndef PLAIT_BASE_FOLDER_H
#define PLAIT_BASE_FOLDER_H

#include "base/context.h"

/* A new private folder whose name begins with the prefix. A failure removes it, and so does
 * scratch_folder_remove(). */
const char *scratch_folder_new(Context *ctx, const char *prefix);
void scratch_folder_remove(Context *ctx, const char *folder);

void remove_tree(const char *path); /* as much as can be removed; follows no links */

/* Fails if another user, the administrator apart, could replace what the folder holds by writing to it or
 * to one above it. A sticky folder such as /tmp is safe for the files that one owns. Returns the
 * folder's absolute path without links. */
const char *folder_require_safe(Context *ctx, const char *folder);

#endif
