/* The 2 x 2 matrices that swap, rot and rotm apply, and the references for rotg and rotmg, which
 * construct such matrices. */
#ifndef BB_CALL_GIVENS_H
#define BB_CALL_GIVENS_H

#include "core/call/call.h"

/* x becomes h[0][0] x + h[0][1] y, and y becomes h[1][0] x + h[1][1] y. */
typedef struct {
    bb_number h[2][2];
} bb_rotation;

/* rotm's `param` holds a flag, and then h11, h21, h12 and h22. The flag can imply the values of
 * some of these, which are then not read. */
enum { BB_PARAM_LENGTH = 5 };

/* rotmg's inputs, in the order of its arguments. It changes all but the last. */
static const bb_slot BB_ROTMG_INPUTS[] = {BB_SLOT_d1, BB_SLOT_d2, BB_SLOT_x1, BB_SLOT_y1};

/* Returns the matrix of a call of the form ROTATE. `numbers` holds c and s, or the elements of
 * `param`. */
bb_rotation bb_rotation_of(const bb_call *call, const bb_number numbers[BB_PARAM_LENGTH]);

/* Returns the pattern of a `param` with these elements. Those that the flag implies are NaN. */
bb_pattern bb_param_pattern(int64_t flag, double h11, double h21, double h12, double h22);

/* rotg's outputs. r replaces a, and z replaces b. For complex types, z equals b. */
typedef struct {
    bb_number r, z, c, s;
} bb_givens;

bb_givens bb_make_givens(bb_number a, bb_number b, bool complex);

/* Computes rotmg. `numbers` holds d1, d2, x1 and y1, and the first three are updated. The elements
 * of `param` that its flag implies are set to NaN. */
void bb_make_modified_givens(double numbers[4], double param[BB_PARAM_LENGTH]);

#endif
