/* A grouped routine's groups may differ in m, n or k. The call then has the largest of each size,
 * and its operands are laid out as a batch of that size. Each group uses the top left corner of its
 * batch entries. Code that looks at the elements goes through the call part by part. */
#ifndef BB_CALL_GROUP_SIZES_H
#define BB_CALL_GROUP_SIZES_H

#include "core/call/call.h"

/* The keys m, n and k, and the names of the lists that give them for each group. */
extern const bb_key bb_group_size_keys[BB_GROUP_SIZE_LISTS];
extern const char *const bb_group_size_names[BB_GROUP_SIZE_LISTS];

/* Reads a list such as "3/40/17", and finds its length and its largest size. */
bool bb_group_sizes_read(int list, const char *text, int64_t *count, int64_t *largest,
                         bb_error *error);

bool bb_call_has_uneven_groups(const bb_call *call);

/* A part of a call in which all the batch entries have the same sizes. That is one group if the
 * groups are uneven, and otherwise the whole call. */
typedef struct {
    const bb_call *call; /* It has the part's sizes, and the addresses of its first batch entry. */
    int64_t index;       /* The parts are counted from 0. */
    bool is_last;
    const char *next_size[BB_GROUP_SIZE_LISTS];
    bb_call group;
} bb_call_part;

/* Loop over the parts with: for (bb_first_part(call, &part); part.call; bb_next_part(call, &part))
 */
void bb_first_part(const bb_call *call, bb_call_part *part);
void bb_next_part(const bb_call *call, bb_call_part *part);

/* Returns the number of elements from an operand's first to that of a part. */
int64_t bb_part_offset(const bb_call *call, int64_t index, bb_slot slot);

#endif
