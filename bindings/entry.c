/* Every routine as a method of a handle: one binding, led by the routine table. Nothing here
 * allocates before the call is made, so no finalizer can close a buffer that has been checked. */
#include "bindings/objects.h"

typedef struct {
    lua_State *L;
    const char *name;
    const bb_handle *handle;
    bool host_pointers;
    bb_call call;
    bb_bits scalar[BB_SLOT_beta + 1];
    int64_t result;
} invocation;

/* The handle is the first value on the stack. */
static int place_of(const invocation *in, const bb_argument *argument)
{
    return 2 + (int)(argument - in->call.routine->arguments);
}

static bool is_given(const invocation *in, const bb_argument *argument)
{
    return argument->name && !(argument->kind == BB_ARG_INDEX && in->host_pointers);
}

static void check_count(const invocation *in)
{
    const bb_argument *first = in->call.routine->arguments;
    int count = 0;
    while (is_given(in, first + count))
        count++;
    if (lua_gettop(in->L) == 1 + count)
        return;
    char names[256] = "";
    for (int i = 0; i < count; i++)
        bb_append(names, sizeof names, "%s%s", i ? ", " : "", first[i].name);
    bb_refuse(in->L, in->name, "takes %d arguments (%s), but got %d", count, names,
              lua_gettop(in->L) - 1);
}

const bb_buffer *bb_check_operand(lua_State *L, int index, const bb_handle *handle,
                                  const char *what, const char *role)
{
    const bb_buffer *buffer = bb_check_buffer(L, index, what, role);
    if (buffer->memory->device != handle->device)
        bb_refuse(L, what,
                  "%s is on device %s, but the handle is on device %s; copy it to a buffer there",
                  role, buffer->memory->device->name, handle->device->name);
    return buffer;
}

bool bb_check_buffer_type(const bb_buffer *buffer, bb_type type, const char *role, bb_error *error)
{
    return bb_stored_type(buffer->type) == type ||
           bb_fail(error, BB_INVALID, "%s must be a buffer of %s (got %s)", role,
                   bb_type_name(type), bb_type_name(buffer->type));
}

static const bb_buffer *take_buffer(invocation *in, const bb_argument *argument, bb_type type)
{
    const bb_buffer *buffer =
        bb_check_operand(in->L, place_of(in, argument), in->handle, in->name, argument->name);
    bb_error error;
    if (!bb_check_buffer_type(buffer, type, argument->name, &error))
        bb_raise(in->L, in->name, &error);
    in->call.data[argument->id] = buffer->data;
    return buffer;
}

/* A scalar or a result in device pointer mode. */
static void take_cell(invocation *in, const bb_argument *argument, bb_type type, int64_t length)
{
    if (!lua_isuserdata(in->L, place_of(in, argument)))
        bb_refuse(in->L, in->name, "with pointer_mode=device, %s must be a buffer of %s (got %s)",
                  argument->name, bb_type_name(type), bb_shown(in->L, place_of(in, argument)).text);
    const bb_buffer *buffer = take_buffer(in, argument, type);
    if (buffer->length < length)
        bb_refuse(in->L, in->name, "%s is too short: it needs %s", argument->name,
                  length == 1 ? "one element" : "two elements, for a 64-bit index");
    if ((uintptr_t)buffer->data % bb_elements_bytes(type, length) != 0)
        bb_refuse(in->L, in->name, "%s is a 64-bit index, so its offset must be even",
                  argument->name);
}

static bool take_address(invocation *in, const bb_argument *argument, bb_error *error)
{
    bb_call *call = &in->call;
    int slot = argument->id;
    if (bb_is_operand(argument))
        return bb_call_check_length(call, (bb_slot)slot,
                                    take_buffer(in, argument, call->operand[slot].type)->length,
                                    error);
    if (argument->kind == BB_ARG_INDEX) {
        call->data[slot] = &in->result;
        if (!in->host_pointers)
            take_cell(in, argument, BB_I32, call->operand[slot].rows);
        return true;
    }
    bb_type type = bb_scale_type(call->value);
    if (!in->host_pointers) {
        take_cell(in, argument, type, 1);
        return true;
    }
    if (!bb_read_number(in->L, place_of(in, argument), argument->name, &call->scalar[slot], error))
        return false;
    bb_store(type, &in->scalar[slot], 0, bb_encode(type, call->scalar[slot]));
    call->data[slot] = &in->scalar[slot];
    return true;
}

static bool take_arguments(invocation *in, const bb_entry *entry, bb_error *error)
{
    bb_call *call = &in->call;
    const bb_argument *argument;
    for (argument = call->routine->arguments; argument->name; argument++)
        if (argument->kind == BB_ARG_KEY &&
            !bb_read_key(in->L, place_of(in, argument), (bb_key)argument->id,
                         &call->value[argument->id], error))
            return false;
    bb_precision_apply(entry->precision ? entry->precision : bb_precisions, call->value);
    if (!bb_call_resolve(call, error))
        return false;
    for (argument = call->routine->arguments; argument->name; argument++)
        if (argument->kind != BB_ARG_KEY && !take_address(in, argument, error))
            return false;
    return bb_call_check_scalars(call, error);
}

int bb_call_entry(lua_State *L)
{
    const bb_entry *entry = &bb_entries[lua_tointeger(L, lua_upvalueindex(1))];
    bb_handle *handle = bb_check_handle(L, 1, entry->name, NULL);
    invocation in = {L, entry->name, handle, handle->value[BB_KEY_pointer_mode] == BB_POINTER_HOST};
    bb_call_init(&in.call, entry->routine);
    check_count(&in);
    bb_error error;
    if (!take_arguments(&in, entry, &error) ||
        !bb_handle_call(handle, handle->device->backend->impls[0], &in.call, &error))
        bb_raise(L, entry->name, &error);
    if (in.call.data[BB_SLOT_result] != &in.result)
        return 0;
    lua_pushinteger(L, bb_call_load_index(&in.call, &in.result));
    return 1;
}
