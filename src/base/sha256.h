/* SHA-256 (FIPS 180-4), for names and checksums that must never collide. */
#ifndef PLAIT_BASE_SHA256_H
#define PLAIT_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum { SHA256_BLOCK_BYTES = 64, DIGEST_CHARACTERS = 64 };

typedef struct {
    uint32_t state[8];
    uint64_t length;
    unsigned char block[SHA256_BLOCK_BYTES];
} Sha256;

typedef struct {
    char hex[DIGEST_CHARACTERS + 1];
} Digest;

Sha256 sha256_start(void);
void sha256_add(Sha256 *hash, const void *bytes, size_t length);
void sha256_add_string(Sha256 *hash, const char *string); /* with its NUL, so that neighbours stay apart */
Digest sha256_finish(Sha256 *hash);

#endif
