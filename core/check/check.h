/* The check: an exact pass that finds lost, doubled and misplaced terms, and a rounding pass that
 * finds lost precision. It brings its own data. There is one checker for each form of mathematics,
 * and none for a routine. docs/checking.md describes the method. */
#ifndef BB_CHECK_H
#define BB_CHECK_H

#include "core/fixture/fixture.h"

double bb_check_scratch(const bb_call *call);

/* Fails with BB_WRONG and the first bad element. `call` has the scalars that will be timed. */
bool bb_check(bb_fixture *fixture, const bb_call *call, double *error_ratio, bb_error *error);

#endif
