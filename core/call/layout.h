/* Where the elements of a call's operands lie: order, leading dimensions and batch strides. These
 * are steps of bb_call_resolve. */
#ifndef BB_CALL_LAYOUT_H
#define BB_CALL_LAYOUT_H

#include "core/call/call.h"

/* For an operand among the routine's arguments that has its extents and its type. */
bool bb_lay_out_argument(bb_call *call, const bb_argument *operand, bb_error *error);

/* The same for one of cuBLASLt's matrices. `key` is its leading dimension. */
bool bb_lay_out(bb_call *call, bb_slot slot, bb_key key, bb_error *error);

/* Describes D, if the call is out of place, after C. */
bool bb_lay_out_result(bb_call *call, bb_error *error);

/* Makes an operand a batch. `*stride` is filled in if it is BB_AUTO, and becomes that if the call
 * is no batch. `name` is its key's. */
bool bb_lay_out_batch(bb_call *call, bb_slot slot, const char *name, int64_t *stride,
                      bb_error *error);

/* The same for members that follow each other. */
bool bb_pack_batch(bb_call *call, bb_slot slot, bb_error *error);

/* The members of an array of pointers start at multiples of this many bytes, as cuBLAS asks. */
enum { BB_POINTER_ARRAY_ALIGNMENT = 16 };

/* Whether the `pinned` key puts an operand in the host's memory. */
bool bb_is_pinned(const bb_call *call, bb_slot slot);

enum { BB_USUAL_ALIGNMENT = 256 };

bool bb_resolve_alignments(bb_call *call, bb_error *error);

/* How many bytes after the usual alignment an operand starts. */
int64_t bb_misalignment(const bb_call *call, bb_slot slot);

#endif
