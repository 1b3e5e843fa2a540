#include "core/call/givens.h"

static bb_rotation real_rotation(double h11, double h21, double h12, double h22)
{
    return (bb_rotation){{{{h11}, {h12}}, {{h21}, {h22}}}};
}

static bb_rotation rotation_of_param(const bb_number param[BB_PARAM_LENGTH])
{
    double flag = param[0].re;
    if (flag == -2)
        return real_rotation(1, 0, 0, 1);
    if (flag == 0)
        return real_rotation(1, param[2].re, param[3].re, 1);
    if (flag > 0)
        return real_rotation(param[1].re, -1, 1, param[4].re);
    return real_rotation(param[1].re, param[2].re, param[3].re, param[4].re);
}

bb_rotation bb_rotation_of(const bb_call *call, const bb_number numbers[BB_PARAM_LENGTH])
{
    if (call->form.traits & BB_MOVES)
        return real_rotation(0, 1, 1, 0);
    if (call->operand[BB_SLOT_c].ld) {
        bb_number c = bb_complex(numbers[0].re, 0), s = numbers[1];
        return (bb_rotation){{{c, s}, {bb_scale(bb_conjugate(s), -1), c}}};
    }
    return rotation_of_param(numbers);
}

bb_pattern bb_param_pattern(int64_t flag, double h11, double h21, double h12, double h22)
{
    bool reads_diagonal = flag == -1 || flag == 1;
    bool reads_off_diagonal = flag == -1 || flag == 0;
    return (bb_pattern){.kind = BB_ZEROS,
                        .fixed_count = BB_PARAM_LENGTH,
                        .fixed_row = {0, 1, 2, 3, 4},
                        .fixed_value = {{(double)flag},
                                        {reads_diagonal ? h11 : NAN},
                                        {reads_off_diagonal ? h21 : NAN},
                                        {reads_off_diagonal ? h12 : NAN},
                                        {reads_diagonal ? h22 : NAN}}};
}

bb_givens bb_make_givens(bb_number a, bb_number b, bool complex)
{
    double size_a = bb_modulus(a), size_b = bb_modulus(b), length = hypot(size_a, size_b);
    if (size_b == 0)
        return (bb_givens){a, {0}, {1}, {0}};
    /* For complex types, r has the phase of a, unless a is 0. For real types, it has the sign of
     * the input with the larger magnitude. */
    bool from_a = complex ? size_a > 0 : size_a > size_b;
    bb_number phase = from_a ? bb_scale(a, 1 / size_a) : bb_scale(b, 1 / size_b);
    bb_givens givens = {.r = bb_scale(phase, length),
                        .c.re = (complex ? size_a : a.re * phase.re) / length,
                        .s = bb_scale(bb_multiply(phase, bb_conjugate(b)), 1 / length)};
    if (complex)
        givens.z = b;
    else if (from_a)
        givens.z = givens.s;
    else
        givens.z = bb_complex(givens.c.re != 0 ? 1 / givens.c.re : 1, 0);
    return givens;
}

/* Brings `factor`, which is d1 or d2, between 2^-24 and 2^24. To compensate, it scales a row of H
 * and the matching component of the vector. Returns whether it changed anything. */
static bool rescale(double *factor, bb_number row[2], double *component)
{
    bool changed = false;
    while (*factor != 0 && isfinite(*factor) &&
           (fabs(*factor) <= 0x1p-24 || fabs(*factor) >= 0x1p24)) {
        double root = fabs(*factor) < 1 ? 0x1p-12 : 0x1p12;
        *factor /= root * root;
        row[0].re *= root;
        row[1].re *= root;
        *component *= root;
        changed = true;
    }
    return changed;
}

void bb_make_modified_givens(double numbers[4], double param[BB_PARAM_LENGTH])
{
    double d1 = numbers[0], d2 = numbers[1], x = numbers[2], y = numbers[3];
    bool x_is_larger = fabs(d1 * x * x) > fabs(d2 * y * y);
    double ratio = x_is_larger ? d2 * y / (d1 * x) : d1 * x / (d2 * y);
    double growth = 1 + ratio * (x_is_larger ? y / x : x / y);
    int64_t flag = x_is_larger ? 0 : 1;
    bb_rotation rotation =
        x_is_larger ? real_rotation(1, -y / x, ratio, 1) : real_rotation(ratio, -1, 1, x / y);
    if (d1 >= 0 && d2 * y == 0) {
        flag = -2;
    } else if (d1 < 0 || growth <= 0 || (!x_is_larger && d2 < 0)) {
        flag = -1;
        rotation = real_rotation(0, 0, 0, 0);
        numbers[0] = numbers[1] = numbers[2] = 0;
    } else {
        numbers[0] = (x_is_larger ? d1 : d2) / growth;
        numbers[1] = (x_is_larger ? d2 : d1) / growth;
        numbers[2] = (x_is_larger ? x : y) * growth;
        double rotated_y = 0;
        bool rescaled_d1 = rescale(&numbers[0], rotation.h[0], &numbers[2]);
        bool rescaled_d2 = rescale(&numbers[1], rotation.h[1], &rotated_y);
        if (rescaled_d1 || rescaled_d2)
            flag = -1;
    }
    bb_pattern elements = bb_param_pattern(flag, rotation.h[0][0].re, rotation.h[1][0].re,
                                           rotation.h[0][1].re, rotation.h[1][1].re);
    for (int i = 0; i < BB_PARAM_LENGTH; i++)
        param[i] = elements.fixed_value[i].re;
}
