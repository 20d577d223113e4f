/* Writes zip archives. Every one is Zip64, so that small files take the path that huge ones need. */
#include "base/zip.h"

#include <string.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"

enum {
    VERSION_FOR_ZIP64 = 45,
    MADE_ON_UNIX = 3 << 8,
    EARLIEST_DATE = 1 << 5 | 1, /* 1 January 1980 */
    PLAIN_FILE_MODE = 0100644,
};

struct ZipWriter {
    Context *ctx;
    NewFile *file;
    uint64_t written, members;
    Text directory;
    ZipMember *measured; /* while this is set, bytes are only counted */
};

static void put_number(Text *record, uint64_t value, int length) {
    for (int at = 0; at < length; at++) text_append(record, &(char){(char)(value >> 8 * at & 0xFF)}, 1);
}

/* The fields that a member's header and its entry in the directory have in common. */
static void put_description(Text *record, const ZipMember *member, int wide_numbers) {
    put_number(record, VERSION_FOR_ZIP64, 2);
    put_number(record, ZIP_FLAG_UTF8, 2);
    put_number(record, ZIP_STORED, 2);
    put_number(record, 0, 2); /* midnight */
    put_number(record, EARLIEST_DATE, 2);
    put_number(record, member->crc, 4);
    put_number(record, UINT64_MAX, 8); /* both sizes are in the Zip64 field */
    put_number(record, strlen(member->name), 2);
    put_number(record, 4 + 8 * (uint64_t)wide_numbers, 2);
}

static void put_name_and_zip64_field(Text *record, const ZipMember *member, int wide_numbers) {
    const uint64_t numbers[] = {member->bytes, member->bytes, member->header_at};
    text_append(record, member->name, strlen(member->name));
    put_number(record, ZIP64_EXTRA, 2);
    put_number(record, 8 * (uint64_t)wide_numbers, 2);
    for (int each = 0; each < wide_numbers; each++) put_number(record, numbers[each], 8);
}

static void write_header(ZipWriter *writer, const ZipMember *member) {
    Text header = {.ctx = writer->ctx};
    put_number(&header, ZIP_LOCAL_HEADER, 4);
    put_description(&header, member, 2);
    put_name_and_zip64_field(&header, member, 2);
    zip_write(writer, header.bytes, header.length);
}

static void put_directory_entry(Text *directory, const ZipMember *member) {
    put_number(directory, ZIP_DIRECTORY_ENTRY, 4);
    put_number(directory, MADE_ON_UNIX | VERSION_FOR_ZIP64, 2);
    put_description(directory, member, 3);
    put_number(directory, 0, 6); /* no comment, the first disk, binary data */
    put_number(directory, (uint64_t)PLAIN_FILE_MODE << 16, 4);
    put_number(directory, UINT32_MAX, 4); /* the header's place is in the Zip64 field */
    put_name_and_zip64_field(directory, member, 3);
}

ZipWriter *zip_create(Context *ctx, const char *path) {
    ZipWriter *writer = NEW(ctx, ZipWriter);
    *writer = (ZipWriter){.ctx = ctx, .file = new_file_open(ctx, path), .directory = {.ctx = ctx}};
    return writer;
}

void zip_write(ZipWriter *writer, const void *bytes, size_t length) {
    if (!length) return; /* zlib would take a null pointer as a request to start anew */
    if (writer->measured) {
        writer->measured->crc = (uint32_t)crc32_z(writer->measured->crc, bytes, length);
        writer->measured->bytes += length;
    } else {
        new_file_write(writer->file, bytes, length);
        writer->written += length;
    }
}

void zip_add(ZipWriter *writer, const char *name, void (*produce)(ZipWriter *, const void *),
             const void *what) {
    if (strlen(name) > UINT16_MAX)
        fail(writer->ctx, STATUS_INPUT, NOWHERE, "the name '%.40s...' is too long for an .npz file", name);
    ZipMember member = {.name = name, .header_at = writer->written};
    writer->measured = &member;
    produce(writer, what);
    writer->measured = NULL;
    write_header(writer, &member);
    produce(writer, what);
    put_directory_entry(&writer->directory, &member);
    writer->members++;
}

static uint64_t at_most(uint64_t value, uint64_t limit) {
    return value < limit ? value : limit;
}

static void put_zip64_end(Text *tail, uint64_t members, uint64_t directory_at, uint64_t directory_bytes) {
    put_number(tail, ZIP64_END, 4);
    put_number(tail, ZIP64_END_BYTES - 12, 8); /* what follows this field */
    put_number(tail, MADE_ON_UNIX | VERSION_FOR_ZIP64, 2);
    put_number(tail, VERSION_FOR_ZIP64, 2);
    put_number(tail, 0, 8); /* this disk, and the directory's */
    put_number(tail, members, 8);
    put_number(tail, members, 8);
    put_number(tail, directory_bytes, 8);
    put_number(tail, directory_at, 8);

    put_number(tail, ZIP64_LOCATOR, 4);
    put_number(tail, 0, 4);
    put_number(tail, directory_at + directory_bytes, 8);
    put_number(tail, 1, 4); /* disks */
}

void zip_commit(ZipWriter *writer) {
    Text *tail = &writer->directory;
    const uint64_t directory_at = writer->written, directory_bytes = tail->length;
    /* NumPy knows an empty archive by the plain end record at its very start. */
    if (writer->members) put_zip64_end(tail, writer->members, directory_at, directory_bytes);
    put_number(tail, ZIP_END, 4);
    put_number(tail, 0, 4); /* this disk, and the directory's */
    put_number(tail, at_most(writer->members, UINT16_MAX), 2);
    put_number(tail, at_most(writer->members, UINT16_MAX), 2);
    put_number(tail, at_most(directory_bytes, UINT32_MAX), 4);
    put_number(tail, at_most(directory_at, UINT32_MAX), 4);
    put_number(tail, 0, 2); /* no comment */
    zip_write(writer, tail->bytes, tail->length);
    new_file_commit(writer->file);
}
