/* Reads zip archives. Sizes and CRCs come from the directory at the end of the file, which has them even
 * where a streaming writer left them out of the members' own headers. */
#include "base/zip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "base/vec.h"

enum {
    BUFFER_BYTES = 128 * 1024, /* holds the longest end record, and the longest name with its extra fields */
    PIECE_BYTES = 256 * 1024,  /* still in cache when its CRC is taken */
    BEST_DEFLATE_RATIO = 1032,
    MAX_MEMBERS = 1 << 20,
};

struct Zip {
    Context *ctx;
    Pos pos;
    int descriptor;
    uint64_t file_bytes;
    VEC(ZipMember) members;
    unsigned char buffer[BUFFER_BYTES];

    const ZipMember *member; /* the one being read */
    uint64_t packed_at, packed_left, left;
    uint32_t crc;
    z_stream inflater;
};

static _Noreturn void fail_damaged(const Zip *zip, const char *cause) {
    fail(zip->ctx, STATUS_INPUT, zip->pos, "the file is truncated or damaged: %s", cause);
}

static _Noreturn void fail_in_member(const Zip *zip, const ZipMember *member, const char *cause) {
    fail_damaged(zip, format(zip->ctx, "'%s' %s", member->name, cause));
}

static void read_at(const Zip *zip, uint64_t at, void *bytes, size_t length) {
    if (at > zip->file_bytes) fail_damaged(zip, "it ends too early");
    for (size_t done = 0; done < length;) {
        const ssize_t got = pread(zip->descriptor, (char *)bytes + done, length - done, (off_t)(at + done));
        if (got == 0) fail_damaged(zip, "it ends too early");
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            fail(zip->ctx, STATUS_INPUT, zip->pos, "cannot read the file: %s", strerror(errno));
    }
}

static _Noreturn void fail_without_directory(Zip *zip) {
    char start[6] = {0};
    if (!zip->file_bytes) fail(zip->ctx, STATUS_INPUT, zip->pos, "the file is empty, not an .npz file");
    read_at(zip, 0, start, zip->file_bytes < sizeof start ? (size_t)zip->file_bytes : sizeof start);
    if (!memcmp(start, "PK", 2)) fail_damaged(zip, "the zip directory at its end is missing");
    if (!memcmp(start, "\x93NUMPY", sizeof start))
        fail(zip->ctx, STATUS_INPUT, zip->pos,
             "this is a single .npy array, not an .npz file; name the arrays with numpy.savez(file, x=...)");
    fail(zip->ctx, STATUS_INPUT, zip->pos, "this is not an .npz file; write one with numpy.savez");
}

/* The end record is followed only by its own comment, or by padding. */
static uint64_t find_end_record(Zip *zip) {
    const size_t tail = zip->file_bytes < BUFFER_BYTES ? (size_t)zip->file_bytes : BUFFER_BYTES;
    read_at(zip, zip->file_bytes - tail, zip->buffer, tail);
    for (size_t from_end = ZIP_END_BYTES; from_end <= tail; from_end++) {
        const unsigned char *record = zip->buffer + tail - from_end;
        if (little_endian(record, 4) == ZIP_END && ZIP_END_BYTES + little_endian(record + 20, 2) <= from_end)
            return zip->file_bytes - from_end;
    }
    fail_without_directory(zip);
}

typedef struct {
    uint64_t at, bytes;
} Extent;

static Extent find_directory(Zip *zip) {
    const uint64_t end_at = find_end_record(zip);
    unsigned char record[ZIP64_END_BYTES] = {0};
    if (end_at >= ZIP64_LOCATOR_BYTES)
        read_at(zip, end_at - ZIP64_LOCATOR_BYTES, record, ZIP64_LOCATOR_BYTES);
    if (little_endian(record, 4) != ZIP64_LOCATOR) {
        read_at(zip, end_at, record, ZIP_END_BYTES);
        return (Extent){little_endian(record + 16, 4), little_endian(record + 12, 4)};
    }
    read_at(zip, little_endian(record + 8, 8), record, ZIP64_END_BYTES);
    if (little_endian(record, 4) != ZIP64_END) fail_damaged(zip, "its Zip64 end record is missing");
    return (Extent){little_endian(record + 48, 8), little_endian(record + 40, 8)};
}

/* The Zip64 field holds, in this order, just those numbers that did not fit in 32 bits. */
static void read_zip64_field(const Zip *zip, ZipMember *member, const unsigned char *field, size_t length) {
    uint64_t *const numbers[] = {&member->bytes, &member->packed_bytes, &member->header_at};
    size_t at = 0;
    for (int each = 0; each < COUNT_OF(numbers); each++) {
        if (*numbers[each] != UINT32_MAX) continue;
        if (at + 8 > length) fail_in_member(zip, member, "has too short a Zip64 field");
        *numbers[each] = little_endian(field + at, 8);
        at += 8;
    }
}

static void read_extra_fields(const Zip *zip, ZipMember *member, const unsigned char *fields, size_t length) {
    for (size_t at = 0; at + 4 <= length;) {
        const size_t field_bytes = little_endian(fields + at + 2, 2);
        if (at + 4 + field_bytes > length) return;
        if (little_endian(fields + at, 2) == ZIP64_EXTRA)
            read_zip64_field(zip, member, fields + at + 4, field_bytes);
        at += 4 + field_bytes;
    }
}

/* Readers allocate by what a member claims, so the claim must be one that this file could make good. */
static void check_sizes(const Zip *zip, const ZipMember *member) {
    if (member->header_at > zip->file_bytes || member->packed_bytes > zip->file_bytes - member->header_at)
        fail_in_member(zip, member, "reaches past the end of the file");
    if ((member->method == ZIP_STORED && member->bytes > member->packed_bytes) ||
        (member->method == ZIP_DEFLATED && member->bytes / BEST_DEFLATE_RATIO > member->packed_bytes))
        fail_in_member(zip, member, "claims more bytes than it can hold");
}

/* Returns the place of the next entry. */
static uint64_t read_directory_entry(Zip *zip, uint64_t at) {
    unsigned char entry[ZIP_DIRECTORY_ENTRY_BYTES];
    read_at(zip, at, entry, sizeof entry);
    if (little_endian(entry, 4) != ZIP_DIRECTORY_ENTRY) fail_damaged(zip, "its zip directory is not valid");
    const size_t name_bytes = little_endian(entry + 28, 2), extra_bytes = little_endian(entry + 30, 2);
    read_at(zip, at + sizeof entry, zip->buffer, name_bytes + extra_bytes);
    ZipMember member = {
        .name = format(zip->ctx, "%.*s", (int)name_bytes, (const char *)zip->buffer),
        .flags = (unsigned)little_endian(entry + 8, 2),
        .method = (unsigned)little_endian(entry + 10, 2),
        .crc = (uint32_t)little_endian(entry + 16, 4),
        .packed_bytes = little_endian(entry + 20, 4),
        .bytes = little_endian(entry + 24, 4),
        .header_at = little_endian(entry + 42, 4),
    };
    read_extra_fields(zip, &member, zip->buffer + name_bytes, extra_bytes);
    check_sizes(zip, &member);
    PUSH(zip->ctx, zip->members, member);
    return at + sizeof entry + name_bytes + extra_bytes + little_endian(entry + 32, 2);
}

static void read_directory(Zip *zip) {
    const Extent directory = find_directory(zip);
    for (uint64_t at = directory.at; at - directory.at < directory.bytes;) {
        if (zip->members.count == MAX_MEMBERS)
            fail(zip->ctx, STATUS_INPUT, zip->pos, "the file has more than %d members", MAX_MEMBERS);
        at = read_directory_entry(zip, at);
    }
}

static void close_zip(void *resource) {
    Zip *zip = resource;
    inflateEnd(&zip->inflater);
    close(zip->descriptor);
}

Zip *zip_open(Context *ctx, const Source *file) {
    Zip *zip = NEW(ctx, Zip);
    zip->ctx = ctx;
    zip->pos.source = file;
    zip->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hang us */
    if (zip->descriptor < 0) fail(ctx, STATUS_INPUT, zip->pos, "cannot open the file: %s", strerror(errno));
    defer(ctx, close_zip, zip);
    struct stat about = {0};
    if (fstat(zip->descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        fail(ctx, STATUS_INPUT, zip->pos, "this is %s, not an .npz file",
             S_ISDIR(about.st_mode) ? "a folder" : "a pipe or a device");
    zip->file_bytes = (uint64_t)about.st_size;
    if (inflateInit2(&zip->inflater, -MAX_WBITS) != Z_OK) fail(ctx, STATUS_MACHINE, NOWHERE, "out of memory");
    read_directory(zip);
    return zip;
}

const ZipMember *zip_member_at(const Zip *zip, int number) {
    return number < zip->members.count ? &zip->members.at[number] : NULL;
}

void zip_start(Zip *zip, const ZipMember *member) {
    if (member->flags & ZIP_FLAG_ENCRYPTED)
        fail(zip->ctx, STATUS_INPUT, zip->pos, "'%s' is encrypted", member->name);
    if (member->method != ZIP_STORED && member->method != ZIP_DEFLATED)
        fail(zip->ctx, STATUS_INPUT, zip->pos,
             "'%s' is compressed with zip method %u; only stored and deflated members can be read",
             member->name, member->method);
    unsigned char header[ZIP_LOCAL_HEADER_BYTES];
    read_at(zip, member->header_at, header, sizeof header);
    if (little_endian(header, 4) != ZIP_LOCAL_HEADER) fail_in_member(zip, member, "has no zip header");
    zip->member = member;
    zip->packed_at =
        member->header_at + sizeof header + little_endian(header + 26, 2) + little_endian(header + 28, 2);
    zip->packed_left = member->packed_bytes;
    zip->left = member->bytes;
    zip->crc = 0;
    inflateReset(&zip->inflater);
    zip->inflater.avail_in = 0;
}

static void read_packed(Zip *zip, unsigned char *bytes, size_t length) {
    read_at(zip, zip->packed_at, bytes, length);
    zip->packed_at += length;
    zip->packed_left -= length;
}

static void read_deflated(Zip *zip, unsigned char *bytes, size_t length) {
    z_stream *inflater = &zip->inflater;
    inflater->next_out = bytes;
    inflater->avail_out = (uInt)length;
    while (inflater->avail_out) {
        if (!inflater->avail_in) {
            inflater->next_in = zip->buffer;
            inflater->avail_in = zip->packed_left < BUFFER_BYTES ? (uInt)zip->packed_left : BUFFER_BYTES;
            read_packed(zip, zip->buffer, inflater->avail_in);
        }
        const int status = inflate(inflater, Z_NO_FLUSH);
        if (status == Z_MEM_ERROR) fail(zip->ctx, STATUS_MACHINE, NOWHERE, "out of memory");
        if (status != Z_OK && (status != Z_STREAM_END || inflater->avail_out))
            fail_in_member(zip, zip->member, "cannot be decompressed");
    }
}

void zip_read(Zip *zip, void *bytes, size_t length) {
    if (length > zip->left) fail_in_member(zip, zip->member, "ends too early");
    for (size_t done = 0; done < length; done += PIECE_BYTES) {
        unsigned char *piece = (unsigned char *)bytes + done;
        const size_t piece_bytes = length - done < PIECE_BYTES ? length - done : PIECE_BYTES;
        (zip->member->method == ZIP_STORED ? read_packed : read_deflated)(zip, piece, piece_bytes);
        zip->crc = (uint32_t)crc32(zip->crc, piece, (uInt)piece_bytes);
    }
    zip->left -= length;
    if (!zip->left && zip->crc != zip->member->crc) fail_in_member(zip, zip->member, "fails its CRC check");
}
