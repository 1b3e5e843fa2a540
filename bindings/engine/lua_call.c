#include "bindings/engine/lua_call.h"

#include "core/call/givens.h"

void bb_push_call_keys(lua_State *L, const bb_call *call)
{
    lua_newtable(L);
    bb_set_string(L, "routine", call->routine->name);
    bb_set_string(L, "type", bb_precision_name(call->value));
    for (bb_key key = 0; key < BB_KEY_COUNT; key++) {
        if (bb_call_passes_key(call, key)) {
            bb_push_key(L, key, call->value[key]);
            lua_setfield(L, -2, bb_keys[key].name);
        }
    }
    /* A method takes false for pivots that are not used. */
    if (bb_slot_argument(call->routine, BB_SLOT_P))
        bb_set_boolean(L, "P", false);
}

static bool is_on_host(const bb_call *call, bb_slot slot)
{
    if (bb_slot_has(slot, BB_SLOT_IS_SCALAR))
        return call->value[BB_KEY_pointer_mode] == BB_POINTER_HOST;
    return bb_call_has_on_host(call, slot);
}

static void push_host_element(lua_State *L, const bb_call *call, bb_slot slot, int index)
{
    bb_type type = call->operand[slot].type;
    bb_number value = bb_decode(type, bb_load(type, call->data[slot], index));
    bb_push_number(L, value, bb_is_complex(type), bb_is_integer(type));
}

static void push_host_value(lua_State *L, const bb_call *call, bb_slot slot)
{
    if (slot != BB_SLOT_param) {
        push_host_element(L, call, slot, 0);
        return;
    }
    lua_createtable(L, BB_PARAM_LENGTH, 0);
    for (int i = 0; i < BB_PARAM_LENGTH; i++) {
        push_host_element(L, call, slot, i);
        bb_list_append(L);
    }
}

static void push_view(lua_State *L, const bb_lent_operands *lent, bb_type type, char *data,
                      double length)
{
    bb_buffer *view = bb_push_closed_buffer(L);
    *view = (bb_buffer){lent->memory.memory, data, type, (int64_t)length};
    view->memory->references++;
}

/* A pointer array becomes a list with a buffer for each batch entry. */
static void push_operand(lua_State *L, const bb_lent_operands *lent, const bb_call *call,
                         bb_slot slot, char *data)
{
    bb_matrix matrix = call->operand[slot];
    if (!bb_call_has_pointer_array(call, slot)) {
        bool is_scalar = bb_slot_has(slot, BB_SLOT_IS_SCALAR);
        push_view(L, lent, matrix.type, data, is_scalar ? 1 : bb_span(&matrix));
        return;
    }
    matrix.batch_count = 0;
    lua_newtable(L);
    for (int64_t i = 0; i < call->value[BB_KEY_batch]; i++) {
        char *entry = data + bb_elements_bytes(matrix.type, i * matrix.stride);
        push_view(L, lent, matrix.type, entry, bb_span(&matrix));
        bb_list_append(L);
    }
}

static void lend_memory(lua_State *L, bb_lent_operands *lent, bb_device *device)
{
    bb_error error;
    if (!bb_buffer_borrow(device, BB_I8, lent, 0, &lent->memory, &error))
        bb_raise(L, NULL, &error);
    lent->memory.memory->of_call = true;
}

void bb_set_call_operands(lua_State *L, bb_lent_operands *lent, const bb_prepared *prepared,
                          const bb_call *call)
{
    if (!lent->memory.memory)
        lend_memory(L, lent, prepared->handle->device);
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++) {
        if (!call->data[slot] || !bb_call_passes_slot(call, slot))
            continue;
        if (is_on_host(call, slot)) {
            const bb_argument *argument = bb_slot_argument(call->routine, slot);
            if (argument && argument->kind == BB_ARG_OUT)
                continue;
            push_host_value(L, call, slot);
        } else {
            bool is_scalar = bb_slot_has(slot, BB_SLOT_IS_SCALAR);
            void *address = is_scalar ? call->data[slot] : prepared->device_addresses[slot];
            if (address == lent->addresses[slot])
                continue;
            push_operand(L, lent, call, slot, address);
            lent->addresses[slot] = address;
        }
        lua_setfield(L, -2, bb_slot_name(slot));
    }
}

/* Stores the number on top of the stack, and pops it. */
static void store_host_element(lua_State *L, const bb_call *call, bb_slot slot, int index)
{
    bb_number value;
    bb_error error;
    if (!bb_read_number(L, -1, "", &value, &error))
        bb_usage_error(L, NULL, "impl: the function run must return the %s of %s (got %s)",
                       bb_slot_name(slot), call->routine->name, bb_value_text(L, -1).text);
    bb_type type = call->operand[slot].type;
    if (call->form.kind == BB_FORM_IAMAX)
        bb_call_store_index(call, lua_tointeger(L, -1));
    else
        bb_store(type, call->data[slot], index, bb_encode(type, value));
    lua_pop(L, 1);
}

void bb_store_host_results(lua_State *L, int index, const bb_call *call)
{
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        bb_slot slot = (bb_slot)argument->id;
        if (!bb_is_output(argument) || !is_on_host(call, slot))
            continue;
        if (index > lua_gettop(L))
            lua_pushnil(L);
        if (slot == BB_SLOT_param) {
            if (!lua_istable(L, index))
                bb_usage_error(L, NULL, "the function must return param as a list");
            for (int i = 0; i < BB_PARAM_LENGTH; i++) {
                lua_geti(L, index, i + 1);
                store_host_element(L, call, slot, i);
            }
        } else {
            lua_pushvalue(L, index);
            store_host_element(L, call, slot, 0);
        }
        index++;
    }
}

void bb_take_operands_back(bb_lent_operands *lent)
{
    if (lent->memory.memory)
        lent->memory.memory->taken_back = true;
    bb_buffer_close(&lent->memory);
    *lent = (bb_lent_operands){0};
}
