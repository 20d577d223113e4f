/* The passes on graphs. driver/pipeline.c has their order. */
#ifndef PLAIT_TENSOR_PASSES_H
#define PLAIT_TENSOR_PASSES_H

#include "ir/pass.h"

extern const Pass pass_simplify;
extern const Pass pass_common_values;
extern const Pass pass_dead_values;
extern const Pass pass_differentiate;
extern const Pass pass_split_all_reduce;
extern const Pass pass_drop_algorithms;
extern const Pass pass_lower_graph;

#endif
