#include "core/call/group_sizes.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

const bb_key bb_group_size_keys[] = {BB_KEY_m, BB_KEY_n, BB_KEY_k};
const char *const bb_group_size_names[] = {"group_m", "group_n", "group_k"};

/* Returns the size at `*text`, and moves on to the next one. */
static int64_t take_size(const char **text)
{
    char *end;
    int64_t size = strtoll(*text, &end, 10);
    *text = *end == '/' && end[1] ? end + 1 : end;
    return size;
}

bool bb_group_sizes_read(int list, const char *text, int64_t *count, int64_t *largest,
                         bb_error *error)
{
    const char *name = bb_group_size_names[list];
    *count = *largest = 0;
    do {
        if (!isdigit((unsigned char)*text))
            return bb_fail(error, BB_INVALID,
                           "%s must be whole numbers with slashes between them, as in 3/40/17",
                           name);
        *largest = bb_max(*largest, take_size(&text));
        ++*count;
    } while (*text);
    if (*largest > INT32_MAX || *count > bb_keys[BB_KEY_group_count].maximum)
        return bb_fail(error, BB_INVALID, "%s can have up to %" PRId64 " sizes, each up to %d",
                       name, bb_keys[BB_KEY_group_count].maximum, INT32_MAX);
    return true;
}

bool bb_call_has_uneven_groups(const bb_call *call)
{
    for (int list = 0; list < BB_GROUP_SIZE_LISTS; list++)
        if (call->group_sizes[list])
            return true;
    return false;
}

int64_t bb_part_offset(const bb_call *call, int64_t index, bb_slot slot)
{
    /* An operand that is empty in every group has no memory, whatever its stride. */
    if (index == 0 || bb_span(&call->operand[slot]) == 0)
        return 0;
    return index * call->value[BB_KEY_group_size] * call->operand[slot].stride;
}

/* Gives `part->group` the sizes and the addresses of the group whose number is `part->index`. */
static void select_group(const bb_call *call, bb_call_part *part)
{
    bb_call *group = &part->group;
    for (int list = 0; list < BB_GROUP_SIZE_LISTS; list++)
        if (call->group_sizes[list])
            group->value[bb_group_size_keys[list]] = take_size(&part->next_size[list]);
    bb_matrix shapes[BB_SLOT_COUNT] = {0};
    call->routine->shape(group->value, shapes);
    int64_t batch = call->value[BB_KEY_group_size];
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++) {
        if (!bb_call_has_pointer_array(call, slot))
            continue;
        bb_matrix *matrix = &group->operand[slot];
        matrix->rows = batch > 0 ? shapes[slot].rows : 0;
        matrix->columns = batch > 0 ? shapes[slot].columns : 0;
        matrix->batch_count = batch > 1 ? batch : 0;
        matrix->stride = batch > 1 ? call->operand[slot].stride : 0;
        if (call->data[slot])
            group->data[slot] =
                (char *)call->data[slot] +
                bb_elements_bytes(matrix->type, bb_part_offset(call, part->index, slot));
    }
    part->call = group;
    part->is_last = part->index + 1 == call->value[BB_KEY_group_count];
}

void bb_first_part(const bb_call *call, bb_call_part *part)
{
    part->call = call;
    part->index = 0;
    part->is_last = true;
    if (!bb_call_has_uneven_groups(call))
        return;
    part->group = *call;
    part->group.value[BB_KEY_group_count] = 1;
    part->group.value[BB_KEY_batch] = call->value[BB_KEY_group_size];
    for (int list = 0; list < BB_GROUP_SIZE_LISTS; list++) {
        part->next_size[list] = call->group_sizes[list];
        part->group.group_sizes[list] = NULL;
    }
    select_group(call, part);
}

void bb_next_part(const bb_call *call, bb_call_part *part)
{
    part->call = NULL;
    part->index++;
    if (!part->is_last)
        select_group(call, part);
}
