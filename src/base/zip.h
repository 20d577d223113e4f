/* Zip archives, as far as array files need them. Members are streamed, so they may be of any size. */
#ifndef PLAIT_BASE_ZIP_H
#define PLAIT_BASE_ZIP_H

#include "base/context.h"

typedef struct Zip Zip;

typedef struct {
    const char *name;
    uint64_t bytes; /* when unpacked; never more than the packed bytes could hold */
    uint64_t packed_bytes, header_at;
    uint32_t crc;
    unsigned method, flags;
} ZipMember;

/* Reads the directory. The file stays open as long as the context. Errors are reported at `file`. */
Zip *zip_open(Context *ctx, const Source *file);
const ZipMember *zip_member_at(const Zip *zip, int number); /* NULL past the last */

/* One member is read at a time, from its start. Reading its last byte checks its CRC. */
void zip_start(Zip *zip, const ZipMember *member);
void zip_read(Zip *zip, void *bytes, size_t length);

/* Members are stored without compression or dates. Since a member's CRC comes before its bytes, `produce`
 * is called twice, and must give the same bytes to zip_write() both times. */
typedef struct ZipWriter ZipWriter;
ZipWriter *zip_create(Context *ctx, const char *path);
void zip_add(ZipWriter *writer, const char *name, void (*produce)(ZipWriter *, const void *),
             const void *what);
void zip_write(ZipWriter *writer, const void *bytes, size_t length);
void zip_commit(ZipWriter *writer);

/* The format's own numbers, which reader and writer share. */
enum {
    ZIP_LOCAL_HEADER = 0x04034B50,
    ZIP_DIRECTORY_ENTRY = 0x02014B50,
    ZIP_END = 0x06054B50,
    ZIP64_END = 0x06064B50,
    ZIP64_LOCATOR = 0x07064B50,
    ZIP64_EXTRA = 1,
    ZIP_STORED = 0,
    ZIP_DEFLATED = 8,
    ZIP_FLAG_ENCRYPTED = 1,
    ZIP_FLAG_UTF8 = 0x800,
    ZIP_LOCAL_HEADER_BYTES = 30,
    ZIP_DIRECTORY_ENTRY_BYTES = 46,
    ZIP_END_BYTES = 22,
    ZIP64_END_BYTES = 56,
    ZIP64_LOCATOR_BYTES = 20,
};

static inline uint64_t little_endian(const unsigned char *bytes, int length) {
    uint64_t value = 0;
    while (length--) value = value << 8 | bytes[length];
    return value;
}

#endif
