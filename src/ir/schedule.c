/* The tables of steps, protocols and runtimes. The figures come from the runtimes' sources. */
#include "ir/schedule.h"

#include <limits.h>
#include <string.h>

const StepTraits step_traits[STEP_KIND_COUNT] = {
    [STEP_NOP] = {.name = "nop"},
    [STEP_SEND] = {"s", .reads_src = true, .sends = true},
    [STEP_RECV] = {"r", .receives = true, .writes_dst = true},
    [STEP_RCS] = {"rcs", .receives = true, .writes_dst = true, .sends = true},
    [STEP_RRS] = {"rrs", .receives = true, .reads_src = true, .sends = true},
    [STEP_RRC] = {"rrc", .receives = true, .reads_src = true, .writes_dst = true},
    [STEP_RRCS] = {"rrcs", .receives = true, .reads_src = true, .writes_dst = true, .sends = true},
    [STEP_COPY] = {"cpy", .reads_src = true, .writes_dst = true},
    [STEP_REDUCE] = {"re", .reads_src = true, .reads_dst = true, .writes_dst = true},
};

const ProtocolTraits protocol_traits[PROTOCOL_COUNT] = {
    [PROTOCOL_SIMPLE] = {"Simple", 2, 2 << 20},
    [PROTOCOL_LL] = {"LL", 8, 32 << 10},
    [PROTOCOL_LL128] = {"LL128", 8, 576000},
};

bool protocol_named(const char *name, Protocol *protocol) {
    for (int number = 0; number < PROTOCOL_COUNT; number++)
        if (!strcmp(protocol_traits[number].name, name)) {
            *protocol = (Protocol)number;
            return true;
        }
    return false;
}

int chunks_per_message(Protocol protocol, int loop_chunks, int64_t bytes) {
    const int64_t chunk_bytes = bytes / loop_chunks + (bytes % loop_chunks != 0);
    if (chunk_bytes < 1) return INT_MAX;
    const int64_t chunks = protocol_traits[protocol].message_bytes / chunk_bytes;
    return chunks > 1 ? (int)chunks : 1;
}

#define COMMON_LIMITS \
    .peers_per_channel = 32, .count = 71, .offset = 32767, .wait_block = 127, .elements = 4096, \
    .children = 1024

static const Runtime runtimes[] = {
    {RUNTIME_PORTABLE, "portable", "Microsoft's MSCCL", 256, 216, .channels = 32, COMMON_LIMITS},
    {RUNTIME_MICROSOFT, "microsoft", "Microsoft's MSCCL", 256, 216, .channels = 32, COMMON_LIMITS},
    {RUNTIME_AZURE, "azure", "Azure's MSCCL executor", 64, 1024, .channels = 32, COMMON_LIMITS},
    {RUNTIME_RCCL, "rccl", "AMD's RCCL", 64, 64, .channels = 128, COMMON_LIMITS},
    {RUNTIME_NONE, "none", "no runtime", INT_MAX, INT_MAX, INT_MAX, INT_MAX, INT_MAX, INT_MAX, INT_MAX,
     INT_MAX, INT_MAX},
};

const Runtime *runtime_at(int number) {
    return number >= 0 && number < COUNT_OF(runtimes) ? &runtimes[number] : NULL;
}

const Runtime *runtime_named(const char *name) {
    for (int number = 0; runtime_at(number); number++)
        if (!strcmp(runtimes[number].name, name)) return &runtimes[number];
    return NULL;
}
