/* Checks that a call computes the right result. An exact pass finds lost, doubled and misplaced
 * terms, and a rounding pass finds lost precision. The check fills the operands with its own data.
 * There is one checker for each form of mathematics, not for each routine. docs/checking.md
 * describes the method. */
#ifndef BB_CHECK_H
#define BB_CHECK_H

#include "core/fixture/fixture.h"

/* Returns how many bytes of the fixture's scratch memory the check needs. */
double bb_check_scratch(const bb_call *call);

/* Fails with BB_WRONG and a message that names the first wrong element. `call` has the scalars that
 * will be timed. `error_ratio` receives the largest ratio of an error to its tolerance. */
bool bb_check(bb_fixture *fixture, const bb_call *call, double *error_ratio, bb_error *error);

#endif
