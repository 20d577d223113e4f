/* The hint for huge pages, where the system has one. */
#define _GNU_SOURCE /* madvise */
#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

void ask_for_huge_pages(void *memory, size_t bytes) {
    const size_t skipped = -(uintptr_t)memory % HUGE_PAGE_BYTES;
    if (bytes < skipped + HUGE_PAGE_BYTES) return;
#ifdef MADV_HUGEPAGE
    (void)madvise((char *)memory + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                  MADV_HUGEPAGE);
#endif
}
