/* An .npz file is a zip archive of .npy arrays. Whatever must be converted or reordered passes through a
 * small buffer, so no array is ever in memory twice. */
#include "base/npz.h"

#include <string.h>

#include "base/npy.h"
#include "base/table.h"
#include "base/vec.h"
#include "base/zip.h"

#define SUFFIX ".npy"

enum { BUFFER_BYTES = 64 * 1024 };

typedef struct {
    const ZipMember *member;
    NpyHeader header;
    size_t header_bytes;
    const char *problem; /* why the array cannot be read, or NULL */
} Entry;

struct Npz {
    Context *ctx;
    Source file;
    Zip *zip;
    VEC(Entry *) entries;
    Table named;
    unsigned char *buffer;
};

/* Leaves the dictionary in the buffer. */
static const char *read_dictionary(Npz *npz, Entry *entry) {
    unsigned char start[NPY_MAGIC_BYTES + 2], length_field[4];
    zip_start(npz->zip, entry->member);
    if (entry->member->bytes < sizeof start + sizeof length_field) return "is too short to be an .npy array";
    zip_read(npz->zip, start, sizeof start);
    if (memcmp(start, NPY_MAGIC, NPY_MAGIC_BYTES) != 0) return "is not in the .npy format";
    const int version = start[NPY_MAGIC_BYTES];
    if (version < 1 || version > 3)
        return format(npz->ctx, "is in version %d of the .npy format; 1 to 3 can be read", version);
    const int field_bytes = version == 1 ? 2 : 4;
    zip_read(npz->zip, length_field, (size_t)field_bytes);
    const size_t length = little_endian(length_field, field_bytes);
    if (length >= BUFFER_BYTES) return format(npz->ctx, "has a header of over %d bytes", BUFFER_BYTES - 1);
    zip_read(npz->zip, npz->buffer, length);
    npz->buffer[length] = '\0';
    entry->header_bytes = sizeof start + (size_t)field_bytes + length;
    return NULL;
}

static const char *read_header(Npz *npz, Entry *entry) {
    const char *problem = read_dictionary(npz, entry);
    if (!problem) problem = npy_parse(npz->ctx, (const char *)npz->buffer, &entry->header);
    if (problem) return problem;
    const long long needed = entry->header.elements * dtype_bytes(entry->header.array.type);
    const long long present = (long long)(entry->member->bytes - entry->header_bytes);
    if (needed == present) return NULL;
    return format(npz->ctx, "is truncated or damaged: its shape needs %lld bytes, but it has %lld", needed,
                  present);
}

/* Of two members with one name the later counts, as in NumPy. */
static void add_member(Npz *npz, const ZipMember *member) {
    const size_t length = strlen(member->name), suffix = strlen(SUFFIX);
    if (length < suffix || strcmp(member->name + length - suffix, SUFFIX) != 0) return;
    const char *name = intern_bytes(npz->ctx, member->name, length - suffix);
    Entry *entry = RECORD(npz->ctx, &npz->named, name, Entry);
    if (!entry->member) PUSH(npz->ctx, npz->entries, entry);
    *entry = (Entry){.member = member};
    entry->problem = read_header(npz, entry);
    entry->header.array.name = name;
}

Npz *npz_open(Context *ctx, const char *path) {
    Npz *npz = NEW(ctx, Npz);
    npz->ctx = ctx;
    npz->file.path = format(ctx, "%s", path);
    npz->zip = zip_open(ctx, &npz->file);
    npz->buffer = allocate(ctx, BUFFER_BYTES, 1);
    for (int number = 0; zip_member_at(npz->zip, number); number++)
        add_member(npz, zip_member_at(npz->zip, number));
    return npz;
}

int npz_count(const Npz *npz) {
    return npz->entries.count;
}

const char *npz_name(const Npz *npz, int number) {
    return npz->entries.at[number]->header.array.name;
}

const Array *npz_describe(const Npz *npz, int number) {
    const Entry *entry = npz->entries.at[number];
    if (entry->problem)
        fail(npz->ctx, STATUS_INPUT, (Pos){.source = &npz->file}, "the array '%s' %s", npz_name(npz, number),
             entry->problem);
    return &entry->header.array;
}

/* Follows the file's order of elements through an array in C order. The first axis runs fastest. */
typedef struct {
    int rank;
    int64_t extent[MAX_RANK], stride[MAX_RANK], index[MAX_RANK];
    int64_t at;
} Walk;

static Walk walk_start(const NpyHeader *header) {
    if (!header->fortran_order) return (Walk){.rank = 1, .extent = {header->elements}, .stride = {1}};
    Walk walk = {.rank = header->array.rank};
    int64_t stride = 1;
    for (int axis = walk.rank - 1; axis >= 0; axis--) {
        walk.extent[axis] = header->array.shape[axis];
        walk.stride[axis] = stride;
        stride *= walk.extent[axis];
    }
    return walk;
}

static void walk_step(Walk *walk) {
    for (int axis = 0; axis < walk->rank; axis++) {
        walk->at += walk->stride[axis];
        if (++walk->index[axis] < walk->extent[axis]) return;
        walk->at -= walk->extent[axis] * walk->stride[axis];
        walk->index[axis] = 0;
    }
}

static void swap_bytes(unsigned char *elements, int64_t count, int width) {
    for (unsigned char *element = elements; element < elements + count * width; element += width)
        for (int low = 0, high = width - 1; low < high; low++, high--) {
            const unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static void read_converting(Npz *npz, const NpyHeader *header, DType type, void *data) {
    const DType stored = header->array.type;
    const int width = dtype_bytes(stored);
    Walk walk = walk_start(header);
    for (int64_t left = header->elements; left > 0;) {
        const int64_t count = left < BUFFER_BYTES / width ? left : BUFFER_BYTES / width;
        zip_read(npz->zip, npz->buffer, (size_t)(count * width));
        if (header->swapped) swap_bytes(npz->buffer, count, width);
        for (int64_t at = 0; at < count; at++, walk_step(&walk))
            scalar_store(data, walk.at, type,
                         scalar_convert(scalar_load(npz->buffer, at, stored), stored, type));
        left -= count;
    }
}

void npz_read(Npz *npz, int number, DType type, void *data) {
    const DType stored = npz_describe(npz, number)->type;
    Entry *entry = npz->entries.at[number];
    const NpyHeader *header = &entry->header;
    read_dictionary(npz, entry); /* again, since the CRC covers it */
    /* A bool in a file may be any byte, but generated code counts on 0 or 1. */
    if (type == stored && type != TYPE_BOOL && !header->swapped && !header->fortran_order)
        zip_read(npz->zip, data, (size_t)(header->elements * dtype_bytes(type)));
    else
        read_converting(npz, header, type, data);
}

typedef struct {
    const Array *array;
    Text header;
    int64_t elements;
    float *buffer;
} Outgoing;

static void write_widened(ZipWriter *writer, const Outgoing *out) {
    const int64_t most = BUFFER_BYTES / sizeof(float);
    for (int64_t first = 0; first < out->elements; first += most) {
        const int64_t count = out->elements - first < most ? out->elements - first : most;
        for (int64_t at = 0; at < count; at++)
            out->buffer[at] = (float)scalar_load(out->array->data, first + at, TYPE_BF16).real;
        zip_write(writer, out->buffer, (size_t)count * sizeof(float));
    }
}

static void write_array(ZipWriter *writer, const void *outgoing) {
    const Outgoing *out = outgoing;
    zip_write(writer, out->header.bytes, out->header.length);
    if (out->array->type == TYPE_BF16)
        write_widened(writer, out);
    else
        zip_write(writer, out->array->data, (size_t)(out->elements * dtype_bytes(out->array->type)));
}

void npz_write(Context *ctx, const char *path, const Array *arrays, int count) {
    ZipWriter *writer = zip_create(ctx, path);
    float *buffer = allocate(ctx, BUFFER_BYTES, 1);
    for (const Array *array = arrays; count > 0; array++, count--) {
        Array stored = *array;
        if (stored.type == TYPE_BF16) stored.type = TYPE_F32;
        Outgoing out = {array, npy_format(ctx, &stored), 1, buffer};
        for (int axis = 0; axis < array->rank; axis++) out.elements *= array->shape[axis];
        zip_add(writer, format(ctx, "%s" SUFFIX, array->name), write_array, &out);
    }
    zip_commit(writer);
}
