/* A grouped routine takes its arguments as host arrays, with one value for each group. This module
 * holds those arrays. */
#ifndef BB_CALL_GROUPED_ARGS_H
#define BB_CALL_GROUPED_ARGS_H

#include "core/call/call.h"

/* A struct that is all zeros is valid and empty. */
struct bb_grouped_args {
    char *arrays;
    int64_t capacity;
};

/* Makes room for `count` groups. If the arrays have to grow, their contents are lost. */
bool bb_grouped_args_reserve(bb_grouped_args *groups, int64_t count, bb_error *error);

void bb_grouped_args_free(bb_grouped_args *groups);

/* `put` stores a resolved call's keys and scalars as those of one group. `get` copies a group's
 * keys into a call, and sets the addresses of the call's alpha and beta to the group's. */
void bb_grouped_args_put(const bb_grouped_args *groups, int64_t group, const bb_call *call);
void bb_grouped_args_get(const bb_grouped_args *groups, int64_t group, bb_call *call);

/* Stores the keys and scalars of every group of a resolved call. */
void bb_grouped_args_put_all(const bb_grouped_args *groups, const bb_call *call);

/* Returns the array of a key's values. They are int64_t if `ilp64` is set, or else int32_t. */
void *bb_grouped_args_keys(const bb_grouped_args *groups, bb_key key, bool ilp64);

/* Returns the array of alpha or of beta. */
void *bb_grouped_args_scalars(const bb_grouped_args *groups, bb_slot slot);

#endif
