/* The arrays on the host in which a grouped routine takes the arguments of each group. */
#ifndef BB_CALL_GROUPED_ARGS_H
#define BB_CALL_GROUPED_ARGS_H

#include "core/call/call.h"

/* All zeros is an empty one. */
struct bb_groups {
    char *arrays;
    int64_t capacity;
};

bool bb_groups_reserve(bb_groups *groups, int64_t count, bb_error *error);
void bb_groups_free(bb_groups *groups);

/* Stores a resolved call's keys and scalars as those of one group, or reads them back. */
void bb_groups_put(const bb_groups *groups, int64_t group, const bb_call *call);
void bb_groups_get(const bb_groups *groups, int64_t group, bb_call *call);

/* The array of a key, in either width; and that of alpha or beta. */
void *bb_groups_keys(const bb_groups *groups, bb_key key, bool wide);
void *bb_groups_scalars(const bb_groups *groups, bb_slot slot);

#endif
