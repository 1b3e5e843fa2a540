/* The parts of the implementation "reference". Each takes a call whose operands can be addressed
 * as they are described, with no array of pointers. */
#ifndef BB_BACKENDS_CPU_REFERENCE_H
#define BB_BACKENDS_CPU_REFERENCE_H

#include "core/runtime/impl.h"

/* Plain loops on the host, for every routine and type. */
extern const bb_impl bb_reference_impl;

bool bb_reference_product(const bb_call *call, bb_error *error);

/* x becomes the solution of triangle z = alpha x. */
void bb_reference_solve(const bb_matrix *triangle, const bb_matrix *x, bb_number alpha);

/* One member of any factorisation. */
void bb_reference_factorization(const bb_call *call);

#endif
