/* The checker of each form of mathematics. */
#ifndef BB_CHECK_CHECKERS_H
#define BB_CHECK_CHECKERS_H

#include "core/check/pass.h"

/* With its epilogue, its scales and its other outputs. */
bool bb_check_product(bb_check_pass *pass);

bool bb_check_solve(bb_check_pass *pass);
bool bb_check_iamax(bb_check_pass *pass);
bool bb_check_rotation(bb_check_pass *pass);
bool bb_check_givens(bb_check_pass *pass);
bool bb_check_modified_givens(bb_check_pass *pass);

/* All the factorisations, and the scratch memory that they need beside that of a comparison. */
bool bb_check_factorization(bb_check_pass *pass);
double bb_factorization_scratch(const bb_call *call);

#endif
