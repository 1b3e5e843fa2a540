/* The work of a call. Work that BLAS may skip is not counted. */
#ifndef BB_CALL_FLOPS_H
#define BB_CALL_FLOPS_H

#include "core/call/call.h"

double bb_call_flops(const bb_call *call);

/* The least bytes moved. Single numbers, such as alpha or a dot product, do not count. */
double bb_call_bytes(const bb_call *call);

/* Whether the call reads an operand's old contents. */
bool bb_call_reads(const bb_call *call, bb_slot slot);

/* The bytes that it touches, each counted once. */
double bb_call_footprint(const bb_call *call);

#endif
