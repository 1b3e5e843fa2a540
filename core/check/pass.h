/* One trial of a check: give the operands patterns, make the call, and judge what it left. */
#ifndef BB_CHECK_PASS_H
#define BB_CHECK_PASS_H

#include "core/fixture/fixture.h"

typedef enum {
    BB_PASS_EXACT,
    BB_PASS_ROUNDING,
    BB_PASS_ONE_TERM, /* a rounding pass whose sums have one non-zero term */
} bb_pass_kind;

typedef struct {
    bb_fixture *fixture;
    const bb_call *call;
    const bb_form *form;
    bb_error *error;
    double worst_ratio; /* of all trials so far */

    bb_pass_kind pass_kind;
    int round;
    bb_number scalar[BB_SLOT_COUNT]; /* the case's, as far as the pass can bear them */
    bb_pattern pattern[BB_SLOT_COUNT];
    bb_job_stats found[BB_SLOT_COUNT]; /* in each operand, after the call */
} bb_check_pass;

/* Starts a trial with every operand poisoned but the case's numbers. The same pass and round give
 * the same data. */
void bb_pass_begin(bb_check_pass *pass, bb_pass_kind pass_kind, int round);

bb_pattern *bb_pass_set_pattern(bb_check_pass *pass, bb_slot slot, bb_pattern_kind kind,
                                double amplitude);

/* A random number, which depends on the seed and the index alone. */
uint64_t bb_pass_random(const bb_check_pass *pass, int64_t index);

/* Fills the operands, makes the call, and sees that it changed nothing but its outputs. */
bool bb_pass_run(bb_check_pass *pass);

/* Holds the output against a product, within the pass's tolerance. */
bool bb_pass_compare_product(bb_check_pass *pass, bb_product *product);

/* Holds one output against a product that has its tolerance, on a grid. */
bool bb_pass_compare_other(bb_check_pass *pass, bb_slot slot, const bb_product *product);

/* Holds one element of a short output against a value. */
bool bb_pass_compare_value(bb_check_pass *pass, bb_slot slot, int index, bb_number expected,
                           double tolerance);

/* Runs a job whose faults are in one output. */
bool bb_pass_job(bb_check_pass *pass, bb_slot slot, bb_job_kind kind, const void *description,
                 int64_t items);

bool bb_pass_compare_index(bb_check_pass *pass, int64_t expected);

/* Whether the factors' patterns, and not their memory, will be read in judging this product. */
bool bb_pass_uses_popcount(const bb_check_pass *pass, const bb_product *product);

#endif
