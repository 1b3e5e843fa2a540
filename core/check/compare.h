/* Comparing a product's result with the reference, by whichever job suits its size. */
#ifndef BB_COMPARE_H
#define BB_COMPARE_H

#include "core/fixture/fixture.h"

/* The scratch memory that either comparison needs for a result that is made of sums of `depth`. */
double bb_compare_scratch(const bb_matrix *result, int64_t depth);

/* Whether bb_compare_sampled reaches every element of such a result. */
bool bb_compare_is_small(const bb_matrix *result, int64_t depth);
/* Any data: every element of a small product, or its edges and a grid that meets every 32 x 32
 * tile. */
bool bb_compare_sampled(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                        bb_error *error);

/* Every element of a product that is not small, whose factors' patterns give only -1, 0 and 1. */
bool bb_compare_popcount(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                         bb_error *error);

#endif
