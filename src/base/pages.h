/* Large arrays are read all over, and on small pages each read would miss the TLB too. */
#ifndef PLAIT_BASE_PAGES_H
#define PLAIT_BASE_PAGES_H

#include <stddef.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* Only a hint, for the whole huge pages that lie within the memory. */
void ask_for_huge_pages(void *memory, size_t bytes);

#endif
