/* What a call's arithmetic can hold exactly, and how far it may stray when it cannot.
 * docs/checking.md states these bounds for users. */
#ifndef BB_TOLERANCE_H
#define BB_TOLERANCE_H

#include "core/runtime/impl.h"

/* The most non-zero products of signs that a sum may have, if it is to be exact in any order, with
 * room left for beta C and a bias. */
int64_t bb_exact_terms(const bb_call *call);

/* For sums of `terms` products of zero-mean random numbers. */
bb_tolerance bb_tolerance_of(const bb_call *call, const bb_prepared *prepared, int64_t terms);

/* For sums of one non-zero product, added to a C of zeros, which no splitting can make worse. */
bb_tolerance bb_tolerance_of_one(const bb_call *call, const bb_prepared *prepared);

/* For sums that are exact: none, unless a root, GELU or a block scale makes fractions of them. */
bb_tolerance bb_tolerance_of_exact(const bb_call *call);

/* For the gradient of the bias, held against sums of `terms` stored elements. */
bb_tolerance bb_tolerance_of_gradient(const bb_call *call, const bb_prepared *prepared,
                                      int64_t terms, bool exact);

/* For what is left when a factorisation of the check's matrices is multiplied back. */
double bb_tolerance_of_factorization(const bb_call *call);

/* Whether inputs that had lost half their bits could stay within a tolerance. */
bool bb_tolerance_is_wide(const bb_call *call, bb_tolerance tolerance);

#endif
