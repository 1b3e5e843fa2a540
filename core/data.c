#include "core/data.h"

void bb_fit_patterns(const bb_call *call, bb_pattern pattern[BB_SLOT_COUNT])
{
    const bb_form *form = &call->form;
    if (form->traits & BB_PAIRED) {
        pattern[form->right] = pattern[form->left];
        pattern[form->right].column_signs = true;
    }
    if (form->kind < BB_FORM_LU)
        return;
    const bb_matrix *a = &call->operand[BB_SLOT_A];
    pattern[BB_SLOT_A] =
        (bb_pattern){.kind = BB_DOMINANT,
                     .key = pattern[BB_SLOT_A].key,
                     .amplitude = 0.4 / sqrt((double)bb_max(1, bb_max(a->rows, a->columns))),
                     .diagonal_spread = 1,
                     .half = call->value[BB_KEY_pivoting] && !(form->traits & BB_FACTORED)};
    if (form->traits & BB_FACTORED)
        pattern[BB_SLOT_P].kind = BB_PIVOTS;
}

void bb_give_numbers(const bb_call *call, const bb_number scalar[BB_NUMBERS],
                     bb_pattern pattern[BB_SLOT_COUNT])
{
    for (int slot = BB_SLOT_c; slot < BB_NUMBERS; slot++)
        if (call->operand[slot].step && bb_routine_takes_number(call->routine, (bb_slot)slot))
            pattern[slot] = (bb_pattern){.kind = BB_CONSTANT, .constant = scalar[slot]};
}
