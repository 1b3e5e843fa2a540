/* Counts the floating-point operations and the bytes of a call. Work that BLAS may skip is not
 * counted. */
#ifndef BB_CALL_FLOPS_H
#define BB_CALL_FLOPS_H

#include "core/call/call.h"

double bb_call_flops(const bb_call *call);

/* Returns the minimum number of bytes that the call reads and writes. Single numbers, such as alpha
 * or the result of a dot product, are not counted. */
double bb_call_bytes(const bb_call *call);

/* Returns whether the call reads an operand's old contents. */
bool bb_call_reads(const bb_call *call, bb_slot slot);

/* Returns the number of bytes that the call touches. A byte that is both read and written counts
 * once. */
double bb_call_footprint(const bb_call *call);

#endif
