/* The arrays on the host in which a grouped routine takes the arguments of each group. */
#ifndef BB_CALL_GROUPED_ARGS_H
#define BB_CALL_GROUPED_ARGS_H

#include "core/call/call.h"

/* All zeros is an empty one. */
struct bb_grouped_args {
    char *arrays;
    int64_t capacity;
};

bool bb_grouped_args_reserve(bb_grouped_args *groups, int64_t count, bb_error *error);
void bb_grouped_args_free(bb_grouped_args *groups);

/* Stores a resolved call's keys and scalars as those of one group, or reads them back. */
void bb_grouped_args_put(const bb_grouped_args *groups, int64_t group, const bb_call *call);
void bb_grouped_args_get(const bb_grouped_args *groups, int64_t group, bb_call *call);

/* The array of a key, in either width; and that of alpha or beta. */
void *bb_grouped_args_keys(const bb_grouped_args *groups, bb_key key, bool ilp64);
void *bb_grouped_args_scalars(const bb_grouped_args *groups, bb_slot slot);

#endif
