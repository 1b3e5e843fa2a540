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

bb_rotation bb_rotation_of(const bb_call *call, const bb_number cells[BB_PARAM_LENGTH])
{
    if (call->form.traits & BB_MOVES)
        return real_rotation(0, 1, 1, 0);
    if (call->operand[BB_SLOT_c].ld) {
        bb_number c = bb_complex(cells[0].re, 0), s = cells[1];
        return (bb_rotation){{{c, s}, {bb_scale(bb_conjugate(s), -1), c}}};
    }
    return rotation_of_param(cells);
}

bb_pattern bb_param_pattern(int64_t flag, double h11, double h21, double h12, double h22)
{
    bool diagonal = flag == -1 || flag == 1, others = flag == -1 || flag == 0;
    return (bb_pattern){.kind = BB_ZEROS,
                        .plants = BB_PARAM_LENGTH,
                        .plant_row = {0, 1, 2, 3, 4},
                        .plant_value = {{(double)flag},
                                        {diagonal ? h11 : NAN},
                                        {others ? h21 : NAN},
                                        {others ? h12 : NAN},
                                        {diagonal ? h22 : NAN}}};
}

bb_givens bb_make_givens(bb_number a, bb_number b, bool complex)
{
    double size_a = bb_modulus(a), size_b = bb_modulus(b), length = hypot(size_a, size_b);
    if (size_b == 0)
        return (bb_givens){a, {0}, {1}, {0}};
    /* r points as a does, or for real numbers as the larger does. */
    bool from_a = complex ? size_a > 0 : size_a > size_b;
    bb_number phase = from_a ? bb_scale(a, 1 / size_a) : bb_scale(b, 1 / size_b);
    bb_givens made = {.r = bb_scale(phase, length),
                      .c.re = (complex ? size_a : a.re * phase.re) / length,
                      .s = bb_scale(bb_multiply(phase, bb_conjugate(b)), 1 / length)};
    made.z = complex ? b : from_a ? made.s : bb_complex(made.c.re != 0 ? 1 / made.c.re : 1, 0);
    return made;
}

/* Keeps a factor between 2^-24 and 2^24, by moving its excess to a row of H and to `also`. */
static bool rescale(double *factor, bb_number row[2], double *also)
{
    bool changed = false;
    while (*factor != 0 && isfinite(*factor) &&
           (fabs(*factor) <= 0x1p-24 || fabs(*factor) >= 0x1p24)) {
        double root = fabs(*factor) < 1 ? 0x1p-12 : 0x1p12;
        *factor /= root * root;
        row[0].re *= root;
        row[1].re *= root;
        *also *= root;
        changed = true;
    }
    return changed;
}

void bb_make_modified_givens(double numbers[4], double param[BB_PARAM_LENGTH])
{
    double d1 = numbers[0], d2 = numbers[1], x = numbers[2], y = numbers[3], unused = 0;
    bool x_leads = fabs(d1 * x * x) > fabs(d2 * y * y);
    double ratio = x_leads ? d2 * y / (d1 * x) : d1 * x / (d2 * y);
    double growth = 1 + ratio * (x_leads ? y / x : x / y);
    int64_t flag = x_leads ? 0 : 1;
    bb_rotation made =
        x_leads ? real_rotation(1, -y / x, ratio, 1) : real_rotation(ratio, -1, 1, x / y);
    if (d1 >= 0 && d2 * y == 0) {
        flag = -2;
    } else if (d1 < 0 || growth <= 0 || (!x_leads && d2 < 0)) {
        flag = -1;
        made = real_rotation(0, 0, 0, 0);
        numbers[0] = numbers[1] = numbers[2] = 0;
    } else {
        numbers[0] = (x_leads ? d1 : d2) / growth;
        numbers[1] = (x_leads ? d2 : d1) / growth;
        numbers[2] = (x_leads ? x : y) * growth;
        bool first = rescale(&numbers[0], made.h[0], &numbers[2]);
        if (rescale(&numbers[1], made.h[1], &unused) || first)
            flag = -1;
    }
    bb_pattern elements =
        bb_param_pattern(flag, made.h[0][0].re, made.h[1][0].re, made.h[0][1].re, made.h[1][1].re);
    for (int i = 0; i < BB_PARAM_LENGTH; i++)
        param[i] = elements.plant_value[i].re;
}
