/* Arbitrary chunk programs with arbitrary settings. Each is a custom collective that promises what it does.
 */
#ifndef PLAIT_TESTS_RANDOM_CHUNKS_H
#define PLAIT_TESTS_RANDOM_CHUNKS_H

#include "ir/chunks.h"

ChunkProgram *random_chunk_program(Context *ctx, uint64_t seed);

#endif
