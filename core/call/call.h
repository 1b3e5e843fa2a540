/* One call of one routine: its arguments, and all that follows from them and the routine table. */
#ifndef BB_CALL_CALL_H
#define BB_CALL_CALL_H

#include "core/kernels/ref_gemm.h"
#include "core/routines/table.h"

typedef struct bb_grouped_args bb_grouped_args;

typedef struct {
    const bb_routine *routine;
    int64_t value[BB_KEY_COUNT];
    bb_number
        scalar[BB_SLOT_COUNT]; /* by slot, of alpha, beta and the other numbers that are read */
    /* The address of each operand, scalar and result, as the library takes it. */
    void *data[BB_SLOT_COUNT];
    const bb_grouped_args *groups; /* of a grouped routine */

    /* Set by bb_call_resolve. */
    bb_form form;          /* the routine's, with its factors on their sides */
    const bb_entry *entry; /* NULL if the classic API lacks these types */
    bb_key extension_key;  /* the first key that asks for more than classic BLAS, or BB_NO_KEY */
    bool ilp64;            /* it needs the 64-bit interface */
    uint64_t written,
        pointer_arrays; /* a bit for each slot that is an output; or an array of pointers */
    /* Without addresses. The step of an absent one is 0, and alpha and beta have only a type. */
    bb_matrix operand[BB_SLOT_COUNT];
} bb_call;

/* Every key and scalar at its default. */
void bb_call_init(bb_call *call, const bb_routine *routine);

/* Gives the precision's types to the type keys that are still BB_AUTO. */
void bb_call_set_precision(bb_call *call, const bb_precision *precision);

/* Fills in leading dimensions and strides, checks the arguments against each other, and describes
 * the operands. Dimensions and types must be set. A key that the call has no use for becomes
 * BB_AUTO. It may be repeated with other sizes, but not with other keys of cuBLASLt's. */
bool bb_call_resolve(bb_call *call, bb_error *error);

/* A short way to the same, for a resolved call of the classic API that is not grouped, and has
 * since got other dimensions or steps and nothing else. */
bool bb_call_resize(bb_call *call, bb_error *error);

/* Refuses a scalar that is not finite in its type, or does not belong to it. */
bool bb_call_check_scalars(const bb_call *call, bb_error *error);

/* Refuses a buffer of `length` elements that is too short for an operand. */
bool bb_call_check_length(const bb_call *call, bb_slot slot, int64_t length, bb_error *error);

/* An operand with its address. */
bb_matrix bb_call_matrix(const bb_call *call, bb_slot slot);

/* What a call of the form PRODUCT works out, without patterns or a tolerance. */
bb_product bb_call_product(const bb_call *call);

/* The terms in each sum; for a solve, the order of its triangle. */
int64_t bb_call_inner_dimension(const bb_call *call);

/* Whether a key means something for this resolved call. */
bool bb_call_uses_key(const bb_call *call, bb_key key);

/* What an implementation from outside may ask of a resolved call. */
bool bb_call_passes_key(const bb_call *call, bb_key key);
bool bb_call_passes_slot(const bb_call *call, bb_slot slot);

/* The slot of the call's result, and whether a slot is that or another output. */
bb_slot bb_call_output(const bb_call *call);
bool bb_call_writes(const bb_call *call, bb_slot slot);

/* An index result in host memory, which is as wide as the interface that the call uses. */
void bb_call_store_index(const bb_call *call, int64_t index);
int64_t bb_call_load_index(const bb_call *call, const void *result);

/* Whether the target's old contents are read. */
bool bb_call_reads_target(const bb_call *call);

/* An input that a call leaves unfit for another, as a factorisation does; or BB_SLOT_none. */
bb_slot bb_call_overwritten_input(const bb_call *call);

bool bb_call_is_grouped(const bb_call *call);

/* Whether the library takes the operand as an array of pointers; or from the host's memory. */
bool bb_call_has_pointer_array(const bb_call *call, bb_slot slot);
bool bb_call_has_on_host(const bb_call *call, bb_slot slot);

#endif
