/* What a call's arithmetic can hold exactly, and how far it may stray when it cannot.
 * docs/checking.md states these bounds for users. */
#ifndef BB_TOLERANCE_H
#define BB_TOLERANCE_H

#include "core/impl.h"

/* The unit roundoff: half the distance from 1 to the next number. */
double bb_roundoff(bb_type type);

/* The most non-zero products of signs that a sum may have, if it is to be exact in any order, with
 * room left for beta C. */
int64_t bb_exact_terms(const bb_call *call);

/* For sums of `terms` products of zero-mean random numbers. */
bb_tolerance bb_tolerance_of(const bb_call *call, const bb_prepared *prepared, int64_t terms);

/* For sums of one non-zero product, added to a C of zeros, which no splitting can make worse. */
bb_tolerance bb_tolerance_of_one(const bb_call *call, const bb_prepared *prepared);

/* Whether inputs that had lost half their bits could stay within a tolerance. */
bool bb_tolerance_is_wide(const bb_call *call, bb_tolerance tolerance);

#endif
