#include "core/check/check.h"

#include "core/check/checkers.h"
#include "core/check/compare.h"

double bb_check_scratch(const bb_call *call)
{
    double factors = call->form.kind >= BB_FORM_LU ? bb_factors_scratch(call) : 0;
    return factors + bb_compare_scratch(&call->operand[bb_call_output(call)], bb_call_depth(call));
}

bool bb_check(bb_rig *rig, const bb_call *call, double *error_ratio, bb_error *error)
{
    static bool (*const checkers[])(bb_trial *) = {
        [BB_FORM_PRODUCT] = bb_check_product, [BB_FORM_SOLVE] = bb_check_solve,
        [BB_FORM_EXTREME] = bb_check_extreme, [BB_FORM_ROTATE] = bb_check_rotation,
        [BB_FORM_GIVENS] = bb_check_givens,   [BB_FORM_MODIFIED_GIVENS] = bb_check_modified_givens,
        [BB_FORM_LU] = bb_check_factors};
    bb_trial trial = {.rig = rig, .call = call, .form = &call->form, .error = error};
    bool ok = checkers[bb_min(call->form.kind, BB_FORM_LU)](&trial);
    *error_ratio = trial.worst_ratio;
    return ok;
}
