/* Source text, rendered diagnostics, and files that are replaced all at once. */
#include "sandbox.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/folder.h"

#define TEXT_OF(box, bytes) source_from_text((box)->ctx, "a.plait", bytes, sizeof(bytes) - 1)->text

static void text_comes_to_one_form(Sandbox *box) {
    assert_string_equal(TEXT_OF(box, "\xEF\xBB\xBFx\r\ny\rz\n\r"), "x\ny\nz\n\n");
    assert_string_equal(TEXT_OF(box, "\xFF\xFEx\0\r\0\n\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE"), "x\né€😀");
    assert_string_equal(TEXT_OF(box, "\xFE\xFF\0x\x20\xAC"), "x€");
    assert_string_equal(TEXT_OF(box, "\xFF\xFE"), "");
    assert_string_equal(TEXT_OF(box, ""), "");
}

static void take_text(Context *ctx, void *bytes) {
    const Source *given = bytes;
    source_from_text(ctx, "a.plait", given->text, given->length);
}

static void read_source(Context *ctx, void *path) {
    source_read(ctx, path);
}

static void what_is_not_text_is_refused(Sandbox *box) {
    assert_step_fails(box, take_text, &(Source){NULL, "a\0b", .length = 3}, STATUS_INPUT, "binary");
    assert_step_fails(box, take_text, &(Source){NULL, "\xFF\xFEx", .length = 3}, STATUS_INPUT, "truncated");
    assert_step_fails(box, take_text, &(Source){NULL, "\xFF\xFE\x3D\xD8", .length = 4}, STATUS_INPUT,
                      "UTF-16");
    assert_step_fails(box, read_source, box->folder, STATUS_INPUT, "folder");
    assert_step_fails(box, read_source, sandbox_path(box, "absent"), STATUS_INPUT, "No such file");
    const char *huge = sandbox_write(box, "huge", "");
    assert_int_equal(truncate(huge, MAX_SOURCE_BYTES + 1), 0);
    assert_step_fails(box, read_source, huge, STATUS_INPUT, "limit of 64 MiB");
}

static const char *rendered(Sandbox *box, const char *text, int line, int column, size_t capacity) {
    const Source source = {"a.plait", text, .length = text ? strlen(text) : 0};
    char *out = allocate(box->ctx, capacity, 1);
    diagnostic_render(&(Diagnostic){STATUS_INPUT, false, {&source, line, column}, "no"}, out, capacity);
    return out;
}

static void the_caret_counts_characters_and_keeps_tabs(Sandbox *box) {
    assert_string_equal(rendered(box, "one\n\té = x\n", 2, 6, 99),
                        "a.plait:2:6: error: no\n\té = x\n\t    ^\n");
    assert_string_equal(rendered(box, "a\x1B", 1, 9, 99), "a.plait:1:9: error: no\na?\n  ^\n");
    assert_string_equal(rendered(box, "\xC2\x9Bm", 1, 2, 99), "a.plait:1:2: error: no\n?m\n ^\n");
    assert_string_equal(rendered(box, "one", 0, 0, 99), "a.plait: error: no\n");
    assert_string_equal(rendered(box, "one", 7, 1, 99), "a.plait:7:1: error: no\n");
    assert_string_equal(rendered(box, NULL, 1, 1, 99), "a.plait:1:1: error: no\n");
    assert_string_equal(rendered(box, "one", 1, 1, 5), "a.p\n");
}

static void a_long_line_is_cut_around_the_caret(Sandbox *box) {
    const char *line =
        strchr(rendered(box, format(box->ctx, "%5000s%5000s", "X", "y"), 1, 5000, 999), '\n') + 1;
    const char *caret_line = strchr(line, '\n') + 1;
    assert_contains(line, " ...\n");
    assert_int_equal(strchr(line, 'X') - line, strchr(caret_line, '^') - caret_line);
}

static void write_then_fail(Context *ctx, void *path) {
    new_file_write(new_file_open(ctx, path), "new", 3);
    fail(ctx, STATUS_INPUT, NOWHERE, "given up");
}

static void a_failure_leaves_the_old_file(Sandbox *box) {
    assert_step_fails(box, write_then_fail, sandbox_write(box, "out", "old"), STATUS_INPUT, "given up");
    assert_string_equal(sandbox_read(box, "out"), "old");
    assert_int_equal(sandbox_count(box, "."), 1);
    assert_step_fails(box, write_then_fail, sandbox_path(box, "absent/out"), STATUS_INPUT, "No such file");
    assert_step_fails(box, write_then_fail, box->folder, STATUS_INPUT, "Is a directory");
}

static void replacing_keeps_links_and_modes(Sandbox *box) {
    const char *target = sandbox_write(box, "target", "old");
    assert_int_equal(chmod(target, 0640) | symlink("target", sandbox_path(box, "link")), 0);
    sandbox_write(box, "link", "new");
    assert_string_equal(sandbox_read(box, "target"), "new");
    struct stat about;
    assert_int_equal(stat(target, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0640);
}

static void a_pipe_is_written_and_not_replaced(Sandbox *box) {
    assert_int_equal(mkfifo(sandbox_path(box, "pipe"), 0600), 0);
    const int reader = open(sandbox_path(box, "pipe"), O_RDONLY | O_NONBLOCK);
    sandbox_write(box, "pipe", "through");
    char got[16] = "";
    assert_int_equal(read(reader, got, sizeof got - 1), strlen("through"));
    close(reader);
}

static void make_private_folders(Context *ctx, void *path) {
    make_folders(ctx, path, 0700);
}

static void folders_are_made_on_the_way(Sandbox *box) {
    make_folders(box->ctx, sandbox_path(box, "a//b/c/"), 0700);
    make_folders(box->ctx, sandbox_path(box, "a/b"), 0700);
    assert_int_equal(sandbox_count(box, "a/b"), 1);
    assert_step_fails(box, make_private_folders, sandbox_write(box, "file", ""), STATUS_INPUT,
                      "Not a directory");
}

static void removing_a_tree_follows_no_link(Sandbox *box) {
    make_folders(box->ctx, sandbox_path(box, "doomed/inner"), 0700);
    sandbox_write(box, "kept", "still here");
    assert_int_equal(symlink(box->folder, sandbox_path(box, "doomed/inner/link")), 0);
    remove_tree(sandbox_path(box, "doomed"));
    assert_int_equal(sandbox_count(box, "."), 1);
    assert_string_equal(sandbox_read(box, "kept"), "still here");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOX_TEST(text_comes_to_one_form),
        SANDBOX_TEST(what_is_not_text_is_refused),
        SANDBOX_TEST(the_caret_counts_characters_and_keeps_tabs),
        SANDBOX_TEST(a_long_line_is_cut_around_the_caret),
        SANDBOX_TEST(a_failure_leaves_the_old_file),
        SANDBOX_TEST(replacing_keeps_links_and_modes),
        SANDBOX_TEST(a_pipe_is_written_and_not_replaced),
        SANDBOX_TEST(folders_are_made_on_the_way),
        SANDBOX_TEST(removing_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
