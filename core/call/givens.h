/* The 2 x 2 matrices of swap, rot and rotm, and how rotg and rotmg make them. */
#ifndef BB_CALL_GIVENS_H
#define BB_CALL_GIVENS_H

#include "core/call/call.h"

/* x, y become h[0][0] x + h[0][1] y and h[1][0] x + h[1][1] y. */
typedef struct {
    bb_number h[2][2];
} bb_rotation;

/* rotm's param: a flag, then h11, h21, h12 and h22, of which the flag may fix some. */
enum { BB_PARAM_LENGTH = 5 };

/* rotmg's inputs, in the order of its arguments. It changes all but the last. */
static const bb_slot BB_ROTMG_INPUTS[] = {BB_SLOT_d1, BB_SLOT_d2, BB_SLOT_x1, BB_SLOT_y1};

/* For a call of the form ROTATE. `cells` are the values of c and s, or of param. */
bb_rotation bb_rotation_of(const bb_call *call, const bb_number cells[BB_PARAM_LENGTH]);

/* A param with these elements, and NaN where its flag says that they are not read. */
bb_pattern bb_param_pattern(int64_t flag, double h11, double h21, double h12, double h22);

/* What rotg makes of a and b. A complex rotation leaves b as it is. */
typedef struct {
    bb_number r, z, c, s;
} bb_givens;

bb_givens bb_make_givens(bb_number a, bb_number b, bool complex);

/* What rotmg makes of d1, d2, x1 and y1, the first three of which it changes. The elements of param
 * that its flag fixes are NaN. */
void bb_make_modified_givens(double numbers[4], double param[BB_PARAM_LENGTH]);

#endif
