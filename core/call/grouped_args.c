#include "core/call/grouped_args.h"

#include <stdlib.h>

#include "core/call/group_sizes.h"

/* The arguments that have a value for each group. Each has one array. */
static const bb_key KEYS[] = {BB_KEY_transa, BB_KEY_transb, BB_KEY_m,   BB_KEY_n,         BB_KEY_k,
                              BB_KEY_lda,    BB_KEY_ldb,    BB_KEY_ldc, BB_KEY_group_size};
static const bb_slot SCALARS[] = {BB_SLOT_alpha, BB_SLOT_beta};

enum { KEY_ARRAYS = sizeof KEYS / sizeof *KEYS, SCALAR_ARRAYS = sizeof SCALARS / sizeof *SCALARS };

/* This is enough for a scalar of any type, or for a key as both a 64-bit and a 32-bit integer. */
enum { BYTES_PER_GROUP = 16 };

bool bb_grouped_args_reserve(bb_grouped_args *groups, int64_t count, bb_error *error)
{
    if (groups->arrays && count <= groups->capacity)
        return true;
    bb_grouped_args_free(groups);
    groups->capacity = bb_max(1, count);
    groups->arrays =
        calloc((size_t)groups->capacity, (size_t)(KEY_ARRAYS + SCALAR_ARRAYS) * BYTES_PER_GROUP);
    if (!groups->arrays)
        return bb_fail(error, BB_NO_MEMORY, "needs more host memory than there is");
    return true;
}

void bb_grouped_args_free(bb_grouped_args *groups)
{
    free(groups->arrays);
    *groups = (bb_grouped_args){0};
}

static char *array_at(const bb_grouped_args *groups, int index)
{
    return groups->arrays + groups->capacity * index * BYTES_PER_GROUP;
}

void *bb_grouped_args_keys(const bb_grouped_args *groups, bb_key key, bool ilp64)
{
    int index = 0;
    while (index < KEY_ARRAYS - 1 && KEYS[index] != key)
        index++;
    /* The 32-bit values follow the 64-bit ones. */
    return array_at(groups, index) + (ilp64 ? 0 : (size_t)groups->capacity * sizeof(int64_t));
}

void *bb_grouped_args_scalars(const bb_grouped_args *groups, bb_slot slot)
{
    return array_at(groups, slot == BB_SLOT_beta ? KEY_ARRAYS + 1 : KEY_ARRAYS);
}

void bb_grouped_args_put(const bb_grouped_args *groups, int64_t group, const bb_call *call)
{
    for (int i = 0; i < KEY_ARRAYS; i++) {
        int64_t value = call->value[KEYS[i]];
        ((int64_t *)bb_grouped_args_keys(groups, KEYS[i], true))[group] = value;
        ((int32_t *)bb_grouped_args_keys(groups, KEYS[i], false))[group] = (int32_t)value;
    }
    for (int i = 0; i < SCALAR_ARRAYS; i++) {
        bb_slot slot = SCALARS[i];
        bb_type type = call->operand[slot].type;
        bb_store(type, bb_grouped_args_scalars(groups, slot), group,
                 bb_encode(type, call->scalar[slot]));
    }
}

void bb_grouped_args_put_all(const bb_grouped_args *groups, const bb_call *call)
{
    int64_t group = 0;
    bb_call_part part;
    for (bb_first_part(call, &part); part.call; bb_next_part(call, &part))
        for (int64_t i = 0; i < part.call->value[BB_KEY_group_count]; i++)
            bb_grouped_args_put(groups, group++, part.call);
}

void bb_grouped_args_get(const bb_grouped_args *groups, int64_t group, bb_call *call)
{
    for (int i = 0; i < KEY_ARRAYS; i++)
        call->value[KEYS[i]] = ((int64_t *)bb_grouped_args_keys(groups, KEYS[i], true))[group];
    for (int i = 0; i < SCALAR_ARRAYS; i++) {
        bb_slot slot = SCALARS[i];
        call->data[slot] = (char *)bb_grouped_args_scalars(groups, slot) +
                           bb_elements_bytes(call->operand[slot].type, group);
    }
}
