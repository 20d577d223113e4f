/* An entry is one file, KEY.so or KEY.o: the library or the object, followed by a checksum of the key and
 * those bytes, which the loader ignores. It enters by a rename, and its time of modification is that of its
 * last use. */
#define _GNU_SOURCE
#include "driver/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/text.h"
#include "base/vec.h"

#define LIBRARY_SUFFIX ".so"
#define OBJECT_SUFFIX ".o"
#define SCRATCH_PREFIX "build-"

enum {
    DEFAULT_MAX_MB = 512,
    LOCK_PATIENCE_SECONDS = 60,
    LOCK_RETRY_NANOSECONDS = 2 * 1000 * 1000,
    STALE_SECONDS = 6 * 60 * 60,
};

struct Cache {
    Context *ctx;
    const char *folder;
    double max_bytes;
    int locks; /* a file with one byte to lock for each key; open between cache_lock() and cache_unlock() */
};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static const char *chosen_root(Context *ctx) {
    const char *own = variable("PLAIT_CACHE_DIR"), *xdg = variable("XDG_CACHE_HOME"),
               *home = variable("HOME");
    if (own) return own;
    if (xdg && xdg[0] == '/') return format(ctx, "%s/plait", xdg); /* XDG says to ignore a relative path */
    return home ? format(ctx, "%s/.cache/plait", home) : NULL;
}

static const char *own_folder(Context *ctx, const char *root) {
    return format(ctx, "%s/user-%lu", root, (unsigned long)geteuid());
}

const char *cache_folder(Context *ctx) {
    const char *root = chosen_root(ctx);
    return root ? own_folder(ctx, root) : NULL;
}

static double chosen_max_bytes(Context *ctx) {
    const char *text = variable("PLAIT_CACHE_MAX_MB"), *end = "";
    const double megabytes = text ? parse_real(ctx, text, &end) : DEFAULT_MAX_MB;
    if (*end || !(megabytes >= 0))
        fail(ctx, STATUS_USAGE, NOWHERE, "PLAIT_CACHE_MAX_MB is '%s', but must be a number of megabytes",
             text);
    return megabytes * (1 << 20);
}

static bool is_ours_alone(const struct stat *about) {
    return about->st_uid == geteuid() && !(about->st_mode & (S_IWGRP | S_IWOTH));
}

static _Noreturn void fail_to_write(Context *ctx, const char *path) {
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot write %s: %s", path, strerror(errno));
}

/* The root may be open to readers or shared among users, so each user has a private folder in it. */
Cache *cache_open(Context *ctx) {
    const double max_bytes = chosen_max_bytes(ctx);
    const char *root = chosen_root(ctx);
    if (!root) fail(ctx, STATUS_MACHINE, NOWHERE, "none of PLAIT_CACHE_DIR, XDG_CACHE_HOME and HOME is set");
    make_folders(ctx, root, S_IRWXU);
    const char *folder = own_folder(ctx, folder_require_safe(ctx, root));
    make_folders(ctx, folder, S_IRWXU);
    struct stat about;
    if (lstat(folder, &about) != 0 || !S_ISDIR(about.st_mode) || !is_ours_alone(&about))
        fail(ctx, STATUS_MACHINE, NOWHERE, "%s is not a folder that only this user can write to", folder);
    if ((about.st_mode & (S_IRWXG | S_IRWXO)) && chmod(folder, about.st_mode & S_IRWXU) != 0)
        fail_to_write(ctx, folder);
    Cache *cache = NEW(ctx, Cache);
    *cache = (Cache){.ctx = ctx, .folder = folder, .max_bytes = max_bytes, .locks = -1};
    return cache;
}

static const char *entry_path(const Cache *cache, const Digest *key, const char *suffix) {
    return format(cache->ctx, "%s/%s%s", cache->folder, key->hex, suffix);
}

/* Of the key and the file's next bytes. False if there are too few. */
static bool take_checksum(FILE *file, off_t length, const Digest *key, Digest *checksum) {
    Sha256 hash = sha256_start();
    sha256_add_string(&hash, key->hex);
    while (length > 0) {
        char piece[16 * 1024];
        const size_t wanted = length < (off_t)sizeof piece ? (size_t)length : sizeof piece;
        if (fread(piece, 1, wanted, file) != wanted) return false;
        sha256_add(&hash, piece, wanted);
        length -= (off_t)wanted;
    }
    *checksum = sha256_finish(&hash);
    return true;
}

static bool has_valid_checksum(const char *path, off_t length, const Digest *key) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    Digest expected = {0}, stored = {0};
    const bool whole = take_checksum(file, length - DIGEST_CHARACTERS, key, &expected) &&
                       fread(stored.hex, DIGEST_CHARACTERS, 1, file) == 1;
    fclose(file);
    return whole && !strcmp(expected.hex, stored.hex);
}

static const char *usable_entry(const char *path, const Digest *key) {
    struct stat about;
    if (lstat(path, &about) != 0 || !S_ISREG(about.st_mode) || !is_ours_alone(&about)) return NULL;
    if (!has_valid_checksum(path, about.st_size, key)) return NULL;
    utimensat(AT_FDCWD, path, NULL, 0); /* a cache that is only readable still serves */
    return path;
}

const char *cache_find(Cache *cache, const Digest *key) {
    return usable_entry(entry_path(cache, key, LIBRARY_SUFFIX), key);
}

static bool copy_without_checksum(FILE *from, FILE *to) {
    struct stat about;
    if (fstat(fileno(from), &about) != 0) return false;
    for (off_t length = about.st_size - DIGEST_CHARACTERS; length > 0;) {
        char piece[16 * 1024];
        const size_t wanted = length < (off_t)sizeof piece ? (size_t)length : sizeof piece;
        if (fread(piece, wanted, 1, from) != 1 || fwrite(piece, wanted, 1, to) != 1) return false;
        length -= (off_t)wanted;
    }
    return true;
}

bool cache_fetch_object(Cache *cache, const Digest *key, const char *file) {
    const char *path = usable_entry(entry_path(cache, key, OBJECT_SUFFIX), key);
    FILE *from = path ? fopen(path, "rbe") : NULL;
    if (!from) return false;
    FILE *to = fopen(file, "wbe");
    bool copied = to && copy_without_checksum(from, to);
    fclose(from);
    if (to) copied &= fclose(to) == 0;
    if (!copied) unlink(file);
    return copied;
}

/* Unlike the classic locks, these belong to the open file, so threads exclude each other too. Where the
 * file system has no locks, everyone gets them. */
static bool try_lock(const Cache *cache, const char *key) {
    char digits[8] = {0};
    memcpy(digits, key, sizeof digits - 1);
    struct flock range = {.l_type = F_WRLCK, .l_start = strtol(digits, NULL, 16), .l_len = 1};
    return fcntl(cache->locks, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* Closing is not enough if another thread has forked meanwhile. */
static void release_locks(void *resource) {
    Cache *cache = resource;
    fcntl(cache->locks, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(cache->locks);
    cache->locks = -1;
}

void cache_lock(Cache *cache, const Digest *key) {
    const char *path = format(cache->ctx, "%s/locks", cache->folder);
    cache->locks = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    if (cache->locks < 0) fail_to_write(cache->ctx, path);
    defer(cache->ctx, release_locks, cache);
    const double deadline = clock_seconds() + LOCK_PATIENCE_SECONDS;
    while (!try_lock(cache, key->hex) && clock_seconds() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = LOCK_RETRY_NANOSECONDS}, NULL);
}

void cache_unlock(Cache *cache) {
    undefer(cache->ctx, cache);
    release_locks(cache);
}

const char *cache_scratch_folder(Cache *cache) {
    return scratch_folder_new(cache->ctx, format(cache->ctx, "%s/" SCRATCH_PREFIX, cache->folder));
}

static bool append_checksum(const char *path, const Digest *key) {
    FILE *file = fopen(path, "r+be");
    if (!file) return false;
    struct stat about;
    Digest checksum;
    const bool written = fstat(fileno(file), &about) == 0 &&
                         take_checksum(file, about.st_size, key, &checksum) &&
                         fseek(file, 0, SEEK_END) == 0 && fputs(checksum.hex, file) >= 0;
    return fclose(file) == 0 && written;
}

static const char *store_at(Cache *cache, const Digest *key, const char *file, const char *path) {
    if (chmod(file, S_IRWXU) != 0 || !append_checksum(file, key)) fail_to_write(cache->ctx, file);
    if (rename(file, path) == 0) return path;
    remove_tree(path); /* whatever is in the way */
    if (rename(file, path) != 0) fail_to_write(cache->ctx, path);
    return path;
}

const char *cache_store(Cache *cache, const Digest *key, const char *file) {
    return store_at(cache, key, file, entry_path(cache, key, LIBRARY_SUFFIX));
}

void cache_store_object(Cache *cache, const Digest *key, const char *file) {
    store_at(cache, key, file, entry_path(cache, key, OBJECT_SUFFIX));
}

typedef struct {
    const char *name;
    struct stat about;
} Item;
typedef VEC(Item) Items;

static void close_listing(void *listing) {
    closedir(listing);
}

static Items list_folder(const Cache *cache) {
    Items items = {0};
    DIR *listing = opendir(cache->folder);
    if (!listing) return items;
    defer(cache->ctx, close_listing, listing);
    for (const struct dirent *each = readdir(listing); each; each = readdir(listing)) {
        Item item = {.name = format(cache->ctx, "%s", each->d_name)};
        if (fstatat(dirfd(listing), item.name, &item.about, AT_SYMLINK_NOFOLLOW) == 0)
            PUSH(cache->ctx, items, item);
    }
    undefer(cache->ctx, listing);
    closedir(listing);
    return items;
}

static int newest_first(const void *left, const void *right) {
    const struct timespec a = ((const Item *)left)->about.st_mtim, b = ((const Item *)right)->about.st_mtim;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec ? 1 : -1)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

static bool is_entry(const Item *item) {
    const char *suffix = strlen(item->name) > DIGEST_CHARACTERS ? item->name + DIGEST_CHARACTERS : "";
    return !strcmp(suffix, LIBRARY_SUFFIX) || !strcmp(suffix, OBJECT_SUFFIX);
}

static bool is_stale_scratch(const Item *item) {
    return !strncmp(item->name, SCRATCH_PREFIX, strlen(SCRATCH_PREFIX)) &&
           difftime(time(NULL), item->about.st_mtime) > STALE_SECONDS;
}

void cache_trim(Cache *cache) {
    Items items = list_folder(cache);
    if (items.count) qsort(items.at, (size_t)items.count, sizeof(Item), newest_first);
    double bytes = 0;
    EACH (item, items) {
        if (is_entry(item)) bytes += (double)item->about.st_size;
        if (is_entry(item) ? bytes > cache->max_bytes && try_lock(cache, item->name) : is_stale_scratch(item))
            remove_tree(format(cache->ctx, "%s/%s", cache->folder, item->name));
    }
}
