#include "core/call/grouped_args.h"

#include <stdlib.h>

#include "core/runtime/buffer.h"

/* Each array has this much for a group: a scalar of any type, or a key in both widths. */
enum { ROOM = 16, KEYS = BB_KEY_ldc - BB_KEY_transa + 1, ARRAYS = KEYS + 2 };

bool bb_grouped_args_reserve(bb_grouped_args *groups, int64_t count, bb_error *error)
{
    if (groups->arrays && count <= groups->capacity)
        return true;
    bb_grouped_args_free(groups);
    groups->arrays = calloc((size_t)bb_max(1, count), (size_t)ARRAYS * ROOM);
    groups->capacity = bb_max(1, count);
    return groups->arrays || bb_fail(error, BB_NO_MEMORY, "needs more host memory than there is");
}

void bb_grouped_args_free(bb_grouped_args *groups)
{
    free(groups->arrays);
    *groups = (bb_grouped_args){0};
}

void *bb_grouped_args_keys(const bb_grouped_args *groups, bb_key key, bool ilp64)
{
    return groups->arrays + groups->capacity * ((key - BB_KEY_transa) * ROOM + (ilp64 ? 0 : 8));
}

void *bb_grouped_args_scalars(const bb_grouped_args *groups, bb_slot slot)
{
    return groups->arrays + groups->capacity * (KEYS + slot - BB_SLOT_alpha) * ROOM;
}

void bb_grouped_args_put(const bb_grouped_args *groups, int64_t group, const bb_call *call)
{
    for (int key = BB_KEY_transa; key <= BB_KEY_ldc; key++) {
        ((int64_t *)bb_grouped_args_keys(groups, (bb_key)key, true))[group] = call->value[key];
        ((int32_t *)bb_grouped_args_keys(groups, (bb_key)key, false))[group] =
            (int32_t)call->value[key];
    }
    for (int slot = BB_SLOT_alpha; slot <= BB_SLOT_beta; slot++) {
        bb_type type = call->operand[slot].type;
        bb_store(type, bb_grouped_args_scalars(groups, (bb_slot)slot), group,
                 bb_encode(type, call->scalar[slot]));
    }
}

void bb_grouped_args_get(const bb_grouped_args *groups, int64_t group, bb_call *call)
{
    for (int key = BB_KEY_transa; key <= BB_KEY_ldc; key++)
        call->value[key] = ((int64_t *)bb_grouped_args_keys(groups, (bb_key)key, true))[group];
    for (int slot = BB_SLOT_alpha; slot <= BB_SLOT_beta; slot++)
        call->data[slot] = (char *)bb_grouped_args_scalars(groups, (bb_slot)slot) +
                           bb_elements_bytes(call->operand[slot].type, group);
}
