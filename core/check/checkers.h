/* The checker of each form of mathematics. */
#ifndef BB_CHECK_CHECKERS_H
#define BB_CHECK_CHECKERS_H

#include "core/check/pass.h"

/* With its epilogue, its scales and its other outputs. */
bool bb_check_product(bb_trial *trial);

bool bb_check_solve(bb_trial *trial);
bool bb_check_extreme(bb_trial *trial);
bool bb_check_rotation(bb_trial *trial);
bool bb_check_givens(bb_trial *trial);
bool bb_check_modified_givens(bb_trial *trial);

/* All the factorisations, and the scratch memory that they need beside that of a comparison. */
bool bb_check_factors(bb_trial *trial);
double bb_factors_scratch(const bb_call *call);

#endif
