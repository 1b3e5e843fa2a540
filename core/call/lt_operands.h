/* The operands that a call has beside its routine's: those of cuBLASLt's epilogues and scales, and
 * the count of bits that FP64 emulation kept. docs/cublaslt.md has their layouts. */
#ifndef BB_CALL_LT_OPERANDS_H
#define BB_CALL_LT_OPERANDS_H

#include "core/call/call.h"

typedef enum {
    BB_BIAS_NONE,
    BB_BIAS_ADDED,
    BB_BIAS_SUMS_RESULT, /* each row of the result */
    BB_BIAS_SUMS_A,      /* each row of op(A) */
    BB_BIAS_SUMS_B,      /* each column of op(B) */
} bb_bias_use;

/* Returns whether the call writes the bias vector, as the sums of an input or of the result. */
static inline bool bb_is_bias_gradient(bb_bias_use use)
{
    return use != BB_BIAS_NONE && use != BB_BIAS_ADDED;
}

/* Returns whether those sums are of A or of B. */
static inline bool bb_bias_sums_input(bb_bias_use use)
{
    return use == BB_BIAS_SUMS_A || use == BB_BIAS_SUMS_B;
}

typedef struct {
    bb_activation activation;
    bb_bias_use bias;
    bool aux;
} bb_epilogue;

bb_epilogue bb_epilogue_of(const bb_call *call);

/* The last step of bb_call_resolve, which describes these operands. */
bool bb_lt_operands_resolve(bb_call *call, bb_error *error);

bool bb_lt_operands_writes(const bb_call *call, bb_slot slot);

/* With the operands' addresses. */
bb_lt_operands bb_lt_operands_of(const bb_call *call);

/* The gradient of the bias, as the product of a matrix and a column of ones. For
 * BB_BIAS_SUMS_RESULT that matrix is the result as stored, with its scalar scale still in it. */
bb_product bb_bias_gradient(const bb_call *call);

#endif
