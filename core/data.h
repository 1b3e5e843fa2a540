/* What some routines ask of their data, for the check and the timing alike. */
#ifndef BB_DATA_H
#define BB_DATA_H

#include "core/call.h"

/* Changes the patterns of operands that cannot take just any data: the matrix and the pivots of a
 * factorisation, and the second factor of a product that must be symmetric. */
void bb_fit_patterns(const bb_call *call, bb_pattern pattern[BB_SLOT_COUNT]);

/* Gives c, s and the other numbers that are operands their values. */
void bb_give_numbers(const bb_call *call, const bb_number scalar[BB_NUMBERS],
                     bb_pattern pattern[BB_SLOT_COUNT]);

#endif
