/* iamax and iamin, which are tried with winners planted among losers. */
#include "core/check/checkers.h"

enum { STRATA = 64 };

static bool wants_least(const bb_check_pass *pass)
{
    return pass->form->traits & BB_SMALLEST;
}

static void plant(bb_pattern *pattern, int64_t row, bb_number value)
{
    pattern->plant_row[pattern->plants] = row;
    pattern->plant_value[pattern->plants++] = value;
}

static int64_t random_below(const bb_check_pass *pass, int64_t index, int64_t limit)
{
    return (int64_t)(bb_pass_random(pass, index) % (uint64_t)limit);
}

/* A new and better winner in each part of the vector in turn, at the cost of one call each. */
static bool try_strata(bb_check_pass *pass, int64_t length)
{
    int64_t width = bb_divide_up(length, STRATA);
    for (int64_t stratum = 0; stratum * width < length; stratum++) {
        int64_t first = stratum * width;
        int64_t row = first + random_below(pass, first, bb_min(width, length - first));
        double size = wants_least(pass) ? 5 - (double)stratum / 16 : (double)(8 + stratum);
        bb_number value = bb_complex(bb_sign((uint64_t)stratum) * size, 0);
        if (!bb_fixture_put(pass->fixture, pass->form->left, row, 0, value, pass->error) ||
            !bb_fixture_call(pass->fixture, 0, pass->error) ||
            !bb_pass_compare_index(pass, row + 1))
            return false;
    }
    return true;
}

/* A tie, which the first wins, and a decoy that would win by its complex modulus. */
static bool try_tie(bb_check_pass *pass, const bb_matrix *x, int64_t decoy)
{
    bool complex = bb_is_complex(x->type), minimum = wants_least(pass);
    int64_t a = random_below(pass, -2, x->rows), b = random_below(pass, -3, x->rows);
    bb_number tied = complex && !minimum ? bb_complex(-3, 3) : bb_complex(-6, 0);
    bb_number second = !minimum ? bb_complex(5, 0) : complex ? bb_complex(4, 4) : bb_complex(7, 0);
    bb_pattern *pattern = bb_pass_set_pattern(pass, pass->form->left, BB_SIGNS, minimum ? 16 : 1);
    plant(pattern, decoy, second);
    plant(pattern, bb_max(a, b), bb_scale(tied, -1));
    plant(pattern, bb_min(a, b), tied);
    return bb_pass_run(pass) && bb_pass_compare_index(pass, bb_min(a, b) + 1);
}

bool bb_check_iamax(bb_check_pass *pass)
{
    bb_slot slot = pass->form->left;
    const bb_matrix *x = &pass->call->operand[slot];
    bb_pass_begin(pass, BB_PASS_EXACT, 0);
    if (x->rows == 0)
        return bb_pass_run(pass) && bb_pass_compare_index(pass, 0);
    int64_t decoy = random_below(pass, -1, x->rows);
    if (!try_tie(pass, x, decoy) || !try_strata(pass, x->rows))
        return false;

    /* A winner at each end, by the least margin that the type has. */
    bool minimum = wants_least(pass);
    double low = minimum ? 0.25 : 4, high = low * (1 + 2 * bb_roundoff(x->type));
    for (int last = 0; last < 2; last++) {
        int64_t winner = last * (x->rows - 1);
        bb_pass_begin(pass, BB_PASS_ROUNDING, last);
        bb_pattern *pattern = bb_pass_set_pattern(pass, slot, minimum ? BB_FACTORS : BB_UNIFORM, 1);
        plant(pattern, decoy, bb_complex(minimum ? high : low, 0));
        plant(pattern, winner, bb_complex(minimum ? -low : -high, 0));
        if (!bb_pass_run(pass) || !bb_pass_compare_index(pass, winner + 1))
            return false;
    }
    return true;
}
