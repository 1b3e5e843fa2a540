/* A precision is the types of a call's operands and of its arithmetic: the keys atype to compute.
 */
#ifndef BB_ROUTINES_PRECISION_H
#define BB_ROUTINES_PRECISION_H

#include "core/numeric/dtype.h"
#include "core/routines/keys.h"

typedef struct {
    const char *name;          /* as rows spell it */
    const char *code, *letter; /* cublasMatmulBench's and BLAS's spellings, or NULL */
    bb_type input, c, out;
    bb_compute compute;
    bb_scale_mode scale; /* of A and B, where the type cannot do without */
} bb_precision;

/* Ends with a null name, and starts with the precisions that have entry points of their own. */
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
extern const bb_precision bb_precisions[];

/* By any of its spellings; NULL if there is none. */
const bb_precision *bb_precision_find(const char *name);

/* Gives its values to those type keys that are still BB_AUTO. */
void bb_precision_apply(const bb_precision *precision, int64_t value[BB_KEY_COUNT]);

/* The same for a routine that only converts and adds: all its operands have the type of A. */
void bb_precision_apply_alike(const bb_precision *precision, int64_t value[BB_KEY_COUNT]);

bool bb_precision_matches(const bb_precision *precision, const int64_t value[BB_KEY_COUNT]);

/* The name that rows use. Types that have none go by the name of A's type. */
const char *bb_precision_name(const int64_t value[BB_KEY_COUNT]);

/* The type in which sums are kept: f16, f32, f64 or i32. */
bb_type bb_sum_type(const int64_t value[BB_KEY_COUNT]);

/* The type of alpha and beta. */
bb_type bb_scale_type(const int64_t value[BB_KEY_COUNT]);

/* Whether cublasGemmEx's manual lists these types. */
bool bb_precision_is_classic(const int64_t value[BB_KEY_COUNT]);

/* tf32 is a way to compute: in memory it is f32. */
bb_type bb_stored_type(bb_type type);

#endif
