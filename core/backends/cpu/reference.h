/* The implementation "reference", which computes every routine in every type with plain loops on
 * the CPU. The functions here take calls without pointer arrays. */
#ifndef BB_BACKENDS_CPU_REFERENCE_H
#define BB_BACKENDS_CPU_REFERENCE_H

#include "core/runtime/impl.h"

extern const bb_impl bb_reference_impl;

bool bb_reference_product(const bb_call *call, bb_error *error);

/* Solves triangle * z = alpha * x for z, and overwrites x with it. */
void bb_reference_solve(const bb_matrix *triangle, const bb_matrix *x, bb_number alpha);

/* Runs a factorization, or a solve or inverse that is based on one, for one batch entry. */
void bb_reference_factorization(const bb_call *call);

#endif
