/* The sandbox fixture. */
#include "sandbox.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/folder.h"

static void run_in_folder(Context *ctx, void *test) {
    const char *parent = getenv("TMPDIR");
    Sandbox box = {ctx,
                   scratch_folder_new(ctx, format(ctx, "%s/plait's \"test\" $x ", parent ? parent : "/tmp"))};
    ((const SandboxTest *)test)->body(&box);
}

void sandbox_run(void **state) {
    Context *ctx = context_new();
    assert_non_null(ctx);
    const bool passed = context_try(ctx, run_in_folder, *state);
    if (!passed) print_error("%s\n", context_error(ctx)->message);
    context_free(ctx);
    assert_true(passed);
}

const char *sandbox_path(Sandbox *box, const char *name) {
    return format(box->ctx, "%s/%s", box->folder, name);
}

const char *sandbox_write(Sandbox *box, const char *name, const char *text) {
    const char *path = sandbox_path(box, name);
    NewFile *file = new_file_open(box->ctx, path);
    new_file_write(file, text, strlen(text));
    new_file_commit(file);
    return path;
}

const char *sandbox_read(Sandbox *box, const char *name) {
    return source_read(box->ctx, sandbox_path(box, name))->text;
}

int sandbox_count(Sandbox *box, const char *folder) {
    DIR *listing = opendir(sandbox_path(box, folder));
    if (!listing) return -1;
    int count = -2; /* "." and ".." */
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) print_error("\"%s\" is not in:\n%s\n", part, text);
    assert_non_null(strstr(text, part));
}

void assert_step_fails(Sandbox *box, void (*step)(Context *, void *), const void *argument, Status status,
                       const char *words) {
    assert_false(context_try(box->ctx, step, (void *)argument));
    assert_contains(context_error(box->ctx)->message, words);
    assert_int_equal(context_error(box->ctx)->status, status);
}
