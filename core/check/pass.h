/* One trial of a check: give the operands patterns, make the call, and judge what it left. */
#ifndef BB_CHECK_PASS_H
#define BB_CHECK_PASS_H

#include "core/fixture/fixture.h"

typedef enum {
    BB_PASS_EXACT,
    BB_PASS_ROUNDING,
    BB_PASS_ONE_TERM, /* a rounding pass whose sums have one non-zero term */
} bb_pass;

typedef struct {
    bb_rig *rig;
    const bb_call *call;
    const bb_form *form;
    bb_error *error;
    double worst_ratio; /* of all trials so far */

    bb_pass pass;
    int round;
    bb_number scalar[BB_NUMBERS]; /* the case's, as far as the pass can bear them */
    bb_pattern pattern[BB_SLOT_COUNT];
    bb_findings found[BB_SLOT_COUNT]; /* in each operand, after the call */
} bb_trial;

/* Starts a trial with every operand poisoned but the case's numbers. The same pass and round give
 * the same data. */
void bb_trial_begin(bb_trial *trial, bb_pass pass, int round);

bb_pattern *bb_trial_give(bb_trial *trial, bb_slot slot, bb_pattern_kind kind, double amplitude);

/* A random number, which depends on the seed and the index alone. */
uint64_t bb_trial_random(const bb_trial *trial, int64_t index);

/* Fills the operands, makes the call, and sees that it changed nothing but its outputs. */
bool bb_trial_run(bb_trial *trial);

/* Holds the output against a product, within the pass's tolerance. */
bool bb_trial_judge(bb_trial *trial, bb_product *product);

/* Holds one output against a product that has its tolerance, on a grid. */
bool bb_trial_judge_other(bb_trial *trial, bb_slot slot, const bb_product *product);

/* Holds one element of a short output against a value. */
bool bb_trial_judge_value(bb_trial *trial, bb_slot slot, int index, bb_number expected,
                          double tolerance);

/* Runs a job whose faults are in one output. */
bool bb_trial_job(bb_trial *trial, bb_slot slot, bb_job_kind kind, const void *description,
                  int64_t items);

bool bb_trial_judge_index(bb_trial *trial, int64_t expected);

/* Whether the factors' patterns, and not their memory, will be read in judging this product. */
bool bb_trial_packs(const bb_trial *trial, const bb_product *product);

#endif
