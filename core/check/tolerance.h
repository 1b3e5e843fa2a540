/* Says which sums a call's arithmetic computes exactly, and how large the errors of other sums may
 * be. docs/checking.md states the main bounds for users. */
#ifndef BB_TOLERANCE_H
#define BB_TOLERANCE_H

#include "core/runtime/impl.h"

/* Returns the largest number of terms of +-1 that can be added exactly in any order. This leaves
 * room for beta C and a bias. */
int64_t bb_exact_terms(const bb_call *call);

/* Returns the tolerance for sums of this many products of zero-mean random numbers. */
bb_tolerance bb_tolerance_of(const bb_call *call, const bb_prepared *prepared, int64_t products);

/* Returns the tolerance for sums of one non-zero product, added to a C of zeros. The number of
 * splits of such a sum does not affect its error. */
bb_tolerance bb_tolerance_of_one_term(const bb_call *call, const bb_prepared *prepared);

/* Returns the tolerance for exact sums. It is zero, unless a square root, GELU or a block scale
 * turns them into fractions. */
bb_tolerance bb_tolerance_of_exact(const bb_call *call);

/* Returns the tolerance for the gradient of the bias, which is compared with sums of `terms` stored
 * elements. */
bb_tolerance bb_tolerance_of_gradient(const bb_call *call, const bb_prepared *prepared,
                                      int64_t terms, bool exact);

/* Returns the absolute tolerance for the residual of a factorisation that is multiplied back. It
 * holds only for the check's own matrices. */
double bb_tolerance_of_factorization(const bb_call *call, const bb_prepared *prepared);

/* Returns whether the inputs could lose half of their bits, and the result still be within this
 * tolerance. */
bool bb_tolerance_is_wide(const bb_call *call, bb_tolerance tolerance);

#endif
