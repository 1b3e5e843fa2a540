/* iamax and iamin, which are tried with winners planted among losers. */
#include "core/check/checkers.h"

enum { STRATA = 64 };

static bool wants_least(const bb_trial *trial)
{
    return trial->form->traits & BB_LEAST;
}

static void plant(bb_pattern *pattern, int64_t row, bb_number value)
{
    pattern->plant_row[pattern->plants] = row;
    pattern->plant_value[pattern->plants++] = value;
}

static int64_t random_below(const bb_trial *trial, int64_t index, int64_t limit)
{
    return (int64_t)(bb_trial_random(trial, index) % (uint64_t)limit);
}

/* A new and better winner in each part of the vector in turn, at the cost of one call each. */
static bool try_strata(bb_trial *trial, int64_t length)
{
    int64_t width = bb_divide_up(length, STRATA);
    for (int64_t stratum = 0; stratum * width < length; stratum++) {
        int64_t first = stratum * width;
        int64_t row = first + random_below(trial, first, bb_min(width, length - first));
        double size = wants_least(trial) ? 5 - (double)stratum / 16 : (double)(8 + stratum);
        bb_number value = bb_complex(bb_sign((uint64_t)stratum) * size, 0);
        if (!bb_rig_put(trial->rig, trial->form->left, row, 0, value, trial->error) ||
            !bb_rig_call(trial->rig, 0, trial->error) || !bb_trial_judge_index(trial, row + 1))
            return false;
    }
    return true;
}

/* A tie, which the first wins, and a decoy that would win by its complex modulus. */
static bool try_tie(bb_trial *trial, const bb_matrix *x, int64_t decoy)
{
    bool complex = bb_is_complex(x->type), least = wants_least(trial);
    int64_t a = random_below(trial, -2, x->rows), b = random_below(trial, -3, x->rows);
    bb_number tied = complex && !least ? bb_complex(-3, 3) : bb_complex(-6, 0);
    bb_number second = !least ? bb_complex(5, 0) : complex ? bb_complex(4, 4) : bb_complex(7, 0);
    bb_pattern *pattern = bb_trial_give(trial, trial->form->left, BB_SIGNS, least ? 16 : 1);
    plant(pattern, decoy, second);
    plant(pattern, bb_max(a, b), bb_scale(tied, -1));
    plant(pattern, bb_min(a, b), tied);
    return bb_trial_run(trial) && bb_trial_judge_index(trial, bb_min(a, b) + 1);
}

bool bb_check_extreme(bb_trial *trial)
{
    bb_slot slot = trial->form->left;
    const bb_matrix *x = &trial->call->operand[slot];
    bb_trial_begin(trial, BB_PASS_EXACT, 0);
    if (x->rows == 0)
        return bb_trial_run(trial) && bb_trial_judge_index(trial, 0);
    int64_t decoy = random_below(trial, -1, x->rows);
    if (!try_tie(trial, x, decoy) || !try_strata(trial, x->rows))
        return false;

    /* A winner at each end, by the least margin that the type has. */
    bool least = wants_least(trial);
    double low = least ? 0.25 : 4, high = low * (1 + 2 * bb_roundoff(x->type));
    for (int last = 0; last < 2; last++) {
        int64_t winner = last * (x->rows - 1);
        bb_trial_begin(trial, BB_PASS_ROUNDING, last);
        bb_pattern *pattern = bb_trial_give(trial, slot, least ? BB_FACTORS : BB_UNIFORM, 1);
        plant(pattern, decoy, bb_complex(least ? high : low, 0));
        plant(pattern, winner, bb_complex(least ? -low : -high, 0));
        if (!bb_trial_run(trial) || !bb_trial_judge_index(trial, winner + 1))
            return false;
    }
    return true;
}
