/* Compares the result of a product with the reference. There are two methods, for different sizes
 * and data. In these functions, `k` is the number of terms in each sum. */
#ifndef BB_COMPARE_H
#define BB_COMPARE_H

#include "core/fixture/fixture.h"

/* Returns how many bytes of scratch memory are enough for either method. */
double bb_compare_scratch(const bb_matrix *result, int64_t k);

/* Returns whether the product is so small that bb_compare_sampled covers every element. */
bool bb_compare_is_small(const bb_matrix *result, int64_t k);

/* Works for any data. It compares every element of a small product. Of a larger one, it compares
 * the four edges and a grid that meets every 32 x 32 tile. */
bool bb_compare_sampled(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                        bb_error *error);

/* Compares every element of a product that is not small. The patterns of its factors must give only
 * -1, 0 and 1. */
bool bb_compare_popcount(bb_fixture *fixture, const bb_product *product, bb_job_stats *stats,
                         bb_error *error);

#endif
