/* A precision is a set of types for a call's operands and for its arithmetic. It gives values to
 * the keys atype, btype, ctype, outtype and compute. */
#ifndef BB_ROUTINES_PRECISION_H
#define BB_ROUTINES_PRECISION_H

#include "core/numeric/dtype.h"
#include "core/routines/keys.h"

typedef struct {
    const char *name;          /* The name that rows use. */
    const char *code, *letter; /* Its names in cublasMatmulBench and in BLAS. Each may be NULL. */
    bb_type input, c, out;     /* The types of A and B, of C, and of the result. */
    bb_compute compute;
    bb_scale_mode scale; /* The scale mode of A and B, if the precision requires one. */
} bb_precision;

/* Indices in bb_precisions, which starts with the precisions that have their own entry points. */
enum {
    BB_LETTER_S,
    BB_LETTER_D,
    BB_LETTER_C,
    BB_LETTER_Z,
    BB_LETTER_H,
    BB_LETTER_HSH,
    BB_LETTER_HSS,
    BB_LETTER_TST,
    BB_LETTER_TSS
};

/* Ends with a null name. */
extern const bb_precision bb_precisions[];

/* Finds a precision by its name, code or letter. Returns NULL if there is none. */
const bb_precision *bb_precision_find(const char *name);

/* Sets the type keys and scale modes that are still BB_AUTO to the precision's values. */
void bb_precision_apply(const bb_precision *precision, int64_t value[BB_KEY_COUNT]);

/* This is bb_precision_apply for a routine that only converts and adds. An operand whose type is
 * not given gets the type of A. */
void bb_precision_apply_conversion(const bb_precision *precision, int64_t value[BB_KEY_COUNT]);

bool bb_precision_matches(const bb_precision *precision, const int64_t value[BB_KEY_COUNT]);

/* Returns the name of the precision that these keys match, or else the name of A's type. */
const char *bb_precision_name(const int64_t value[BB_KEY_COUNT]);

/* Returns the type of the accumulator: f16, f32, f64 or i32. */
bb_type bb_sum_type(const int64_t value[BB_KEY_COUNT]);

/* Returns the type of alpha and beta. */
bb_type bb_scale_type(const int64_t value[BB_KEY_COUNT]);

/* Returns whether the manual of cublasGemmEx lists this combination of types. */
bool bb_precision_is_classic(const int64_t value[BB_KEY_COUNT]);

/* Returns the type that elements have in memory. It differs only for tf32, which is stored as
 * f32. */
bb_type bb_stored_type(bb_type type);

#endif
