/* The passes and analyses on plans. driver/pipeline.c has their order. */
#ifndef PLAIT_PLAN_PASSES_H
#define PLAIT_PLAN_PASSES_H

#include "ir/pass.h"

extern const Analysis analysis_uses, analysis_metadata, analysis_allocation;

extern const Pass pass_validate;
extern const Pass pass_raise_control_flow;
extern const Pass pass_forward_scalars;
extern const Pass pass_count_loops;
extern const Pass pass_guard_subscripts;
extern const Pass pass_infer_types;
extern const Pass pass_expand_library;
extern const Pass pass_copy_to_map;
extern const Pass pass_form_nests;
extern const Pass pass_forward_copies;
extern const Pass pass_call_blas;

extern const Pass pass_split_axes;
extern const Pass pass_roll_loops;
extern const Pass pass_form_fma;
extern const Pass pass_unroll_short;
extern const Pass pass_inline;
extern const Pass pass_write_in_place;
extern const Pass pass_pipeline;
extern const Pass pass_lower_transfers;
extern const Pass pass_spread_maps;
extern const Pass pass_few_rows;
extern const Pass pass_fuse_rows;
extern const Pass pass_shadow_results;
extern const Pass pass_fuse_stages;
extern const Pass pass_merge_maps;
extern const Pass pass_lay_out;
extern const Pass pass_write_out_phases;
extern const Pass pass_split_ranges;
extern const Pass pass_unswitch;
extern const Pass pass_pack;
extern const Pass pass_vectorise;
extern const Pass pass_prefetch;
extern const Pass pass_lower_tasklets;
extern const Pass pass_keep_scalars;
extern const Pass pass_share_values;
extern const Pass pass_dead_stores;
extern const Pass pass_stream_stores;
extern const Pass pass_assign_streams;
extern const Pass pass_hoist_allocations;

extern const Pass pass_collect_metadata;
extern const Pass pass_analyse_allocation;
extern const Pass pass_lower_allocations;
extern const Pass pass_lower_memlets;
extern const Pass pass_name_strides;
extern const Pass pass_split_files;

#endif
