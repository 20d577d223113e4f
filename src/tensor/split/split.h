/* The parts of the pass that splits all-reduces. tensor/split_all_reduce.c says how they fit together. */
#ifndef PLAIT_TENSOR_SPLIT_SPLIT_H
#define PLAIT_TENSOR_SPLIT_SPLIT_H

#include "tensor/nodes.h"

/* ---- survey.c: what is known of a function's blocks before anything changes ---- */

typedef VEC(int) Numbers;

/* A node is known by its position. */
typedef struct {
    Function *fn;
    Nodes *nodes;
    const Table *differing;
    Table readers;  /* from a tensor to the Numbers of the nodes that read it, in order */
    Table definers; /* from a tensor to the number of its node */
    Table pinned;   /* outputs, and the next values of carries */
    const struct Region **owners;
} Survey;
typedef VEC(Survey *) Surveys;

/* The function's own block comes first. */
Surveys survey_function(Function *fn);
Numbers readers_of(const Survey *survey, const Tensor *tensor);

/* ---- region.c: choosing the work that is shared out ---- */

/* Nodes of one block, of which each rank computes only its rows. */
typedef struct Region {
    Survey *survey;
    const Expr *rows;
    Tensors seeds;   /* what is there as shares from the start */
    Numbers members; /* each after those that it reads, but for the producers that were drawn in last */
    Table shares;    /* the set of tensors that a rank holds only its rows of */
    Table row_axes;  /* from each compute node, in loops too, to the variable that runs over the rows */
    Tensors needed;  /* the shares that other nodes need whole, or that are results */
    Tensors saved;   /* the shares that only backward needs */

    struct Region *backward; /* the work on those, or NULL */
    const Algorithm *gather; /* or NULL */
    int last;                /* the greatest of the members */
} Region;

/* All the row-wise work on replicated values that follows from the seeds, or its first `most` nodes. */
Region *region_grow(Survey *survey, Tensors seeds, int most);

/* For each count of leading members, from 0: how many shares would be needed whole. */
Numbers region_needs(const Region *region);

/* Draws in the nodes that serve only the region's rows, and finds what is needed and what is saved. */
void region_close(Region *region);

bool can_be_halved(const Node *node); /* an all-reduce that nothing forbids to split */

/* ---- share_out.c ---- */

/* Rewrites the block for the regions that own its nodes. */
void share_out(Survey *survey);

#endif
