/* What the stages of a proof share. Each stage relies on those before it, and gives false on a fault. */
#ifndef PLAIT_COLLECTIVE_PROVE_PROOF_H
#define PLAIT_COLLECTIVE_PROVE_PROOF_H

#include "collective/links.h"
#include "collective/prove/story.h"

typedef struct {
    Case open;
    const Schedule *schedule;
    Links links;
    int *order; /* all steps, in an order in which they can finish */
} Proof;

/* A placement is the schedule's collective, in place or not. */
bool check_form(Proof *proof, const Collective *placement);
bool check_messages(Proof *proof);
bool check_deadlock(Proof *proof, ProofTerms terms); /* finds the order */
bool check_races(Proof *proof, const Collective *placement);
bool check_values(Proof *proof, const Collective *placement);
int64_t find_deadlock_size(Proof *proof, int slots);

static inline Address step_src(const Step *step) {
    return (Address){(Area)step->src_area, step->src};
}

static inline Address step_dst(const Step *step) {
    return (Address){(Area)step->dst_area, step->dst};
}

const char *block_name(const Proof *proof, int block); /* "rank 1 threadblock 0" */
const char *step_name(const Proof *proof, int step);   /* "rank 1 threadblock 0 step 2 (rrc)" */
Pos block_pos(const Proof *proof, int block);
Pos step_pos(const Proof *proof, int step);
Pos send_pos(const Proof *proof, int step); /* of the part that sends */

#endif
