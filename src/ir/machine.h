/* What the passes know of the processor that they plan for. */
#ifndef PLAIT_IR_MACHINE_H
#define PLAIT_IR_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { ISA_PORTABLE, ISA_X86, ISA_ARM } Isa;

typedef struct {
    const char *name;
    Isa isa;
    bool parallel;    /* has cores to spread a kernel over */
    int vector_bytes; /* 0 without vectors */
    int registers;
    bool has_fma, has_bf16_dot;
    int64_t near_cache_bytes; /* the first level, of one core */
    int64_t far_cache_bytes;  /* the last level, typically; 0 if no store can go past it */
    const char *flags;        /* that the C compiler needs, separated by spaces */
} Machine;

const Machine *machine_named(const char *name); /* NULL if there is none */
const Machine *machine_at(int number);          /* NULL past the last */

#endif
