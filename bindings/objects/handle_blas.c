/* Every routine as a method of a handle: one binding, led by the routine table. Nothing here
 * allocates from Lua before the call is made, so no finalizer can close a buffer that has been
 * checked. */
#include <inttypes.h>

#include "bindings/objects/objects.h"
#include "core/call/givens.h"
#include "core/call/layout.h"
#include "core/runtime/impl.h"

enum { MAX_ARGUMENTS = 24, MAX_CELLS = 6, CELL_BITS = BB_PARAM_LENGTH };

typedef struct {
    lua_State *L;
    const char *name;
    bb_handle *handle;
    const bb_argument *arguments;
    int place[MAX_ARGUMENTS]; /* of each on the stack; 0 for an output that is returned */
    int cells, returned;
    bb_bits cell[MAX_CELLS][CELL_BITS]; /* the scalars and results that lie on the host */
    bb_call *call;
} invocation;

static bool is_on_host(const bb_call *call, const bb_argument *argument)
{
    if (argument->kind == BB_ARG_SCALAR)
        return call->value[BB_KEY_pointer_mode] == BB_POINTER_HOST;
    return argument->kind != BB_ARG_KEY && bb_call_has_on_host(call, (bb_slot)argument->id);
}

/* A method returns the outputs that are on the host. */
static bool is_returned(const bb_call *call, const bb_argument *argument)
{
    return bb_is_output(argument) && is_on_host(call, argument);
}

/* The script passes every argument, except a returned one that is not also an input. */
static bool is_passed(const bb_call *call, const bb_argument *argument)
{
    return argument->kind != BB_ARG_OUT || !is_on_host(call, argument);
}

int bb_method_signature(lua_State *L)
{
    static const int64_t no_sizes[BB_KEY_COUNT];
    const bb_routine *routine = bb_routine_find(luaL_checkstring(L, 1));
    luaL_argcheck(L, routine, 1, "not a routine");
    bb_call call;
    bb_call_init(&call, routine);
    routine->shape(no_sizes, call.operand);
    bb_error error;
    if (!bb_read_key(L, 2, BB_KEY_pointer_mode, &call.value[BB_KEY_pointer_mode], &error))
        bb_raise(L, "signature", &error);
    bool (*const tests[])(const bb_call *, const bb_argument *) = {is_passed, is_returned};
    for (int list = 0; list < 2; list++) {
        lua_newtable(L);
        for (int i = 0; routine->arguments[i].name; i++) {
            if (tests[list](&call, &routine->arguments[i])) {
                lua_pushinteger(L, i + 1);
                bb_list_append(L);
            }
        }
    }
    return 2;
}

static void find_places(invocation *in)
{
    int count = 0;
    for (int i = 0; in->arguments[i].name; i++)
        in->place[i] = is_passed(in->call, &in->arguments[i]) ? 2 + count++ : 0;
    if (lua_gettop(in->L) == 1 + count)
        return;
    char names[256] = "";
    for (int i = 0; in->arguments[i].name; i++)
        if (in->place[i])
            bb_append(names, sizeof names, "%s%s", *names ? ", " : "", in->arguments[i].name);
    bb_usage_error(in->L, in->name, "takes %d arguments (%s), but got %d", count, names,
                   lua_gettop(in->L) - 1);
}

static int place_of(const invocation *in, const bb_argument *argument)
{
    return in->place[argument - in->arguments];
}

/* Pushes element `index`, from 0, of an argument that is a list of `count`. */
static void push_element(const invocation *in, const bb_argument *argument, int64_t index,
                         int64_t count, const char *of)
{
    int place = place_of(in, argument);
    if (!lua_istable(in->L, place) || lua_rawlen(in->L, place) < (lua_Unsigned)count)
        bb_usage_error(in->L, in->name, "%s must be a list of %" PRId64 " %s (got %s%s)",
                       argument->name, count, of, bb_value_text(in->L, place).text,
                       lua_istable(in->L, place) ? " that is shorter" : "");
    lua_rawgeti(in->L, place, index + 1);
}

const bb_buffer *bb_check_operand(lua_State *L, int index, const bb_handle *handle,
                                  const char *what, const char *role)
{
    const bb_buffer *buffer = bb_check_buffer(L, index, what, role);
    if (buffer->memory->device != handle->device)
        bb_usage_error(
            L, what,
            "%s is on device %s, but the handle is on device %s; copy it to a buffer there", role,
            buffer->memory->device->name, handle->device->name);
    return buffer;
}

bool bb_check_buffer_type(const bb_buffer *buffer, bb_type type, const char *role, bb_error *error)
{
    return bb_stored_type(buffer->type) == type ||
           bb_fail(error, BB_INVALID, "%s must be a buffer of %s (got %s)", role,
                   bb_type_name(type), bb_type_name(buffer->type));
}

/* The buffer at a place on the stack, which must be fit for one member of an operand, or all. */
static const bb_buffer *take_buffer(invocation *in, int index, const bb_argument *argument)
{
    const bb_buffer *buffer = bb_check_operand(in->L, index, in->handle, in->name, argument->name);
    bb_slot slot = (bb_slot)argument->id;
    bb_error error;
    if (!bb_check_buffer_type(buffer, in->call->operand[slot].type, argument->name, &error) ||
        !bb_call_check_length(in->call, slot, buffer->length, &error))
        bb_raise(in->L, in->name, &error);
    return buffer;
}

/* A scalar or a result in device pointer mode. */
static void take_device_cell(invocation *in, const bb_argument *argument)
{
    const bb_matrix *matrix = &in->call->operand[argument->id];
    int place = place_of(in, argument);
    if (!lua_isuserdata(in->L, place))
        bb_usage_error(
            in->L, in->name, "with pointer_mode=device, %s must be a buffer of %s (got %s)",
            argument->name, bb_type_name(matrix->type), bb_value_text(in->L, place).text);
    const bb_buffer *buffer = bb_check_operand(in->L, place, in->handle, in->name, argument->name);
    bool is_64_bit_index = matrix->type == BB_I32 && matrix->rows == 2;
    if (buffer->length < (is_64_bit_index ? 2 : 1))
        bb_usage_error(in->L, in->name, "%s is too short: it needs %s", argument->name,
                       is_64_bit_index ? "two elements, for a 64-bit index" : "one element");
    if (is_64_bit_index && (uintptr_t)buffer->data % sizeof(int64_t) != 0)
        bb_usage_error(in->L, in->name, "%s is a 64-bit index, so its offset must be even",
                       argument->name);
    in->call->data[argument->id] = take_buffer(in, place, argument)->data;
}

static bool take_host_cell(invocation *in, const bb_argument *argument, bb_error *error)
{
    int slot = argument->id;
    bb_type type = in->call->operand[slot].type;
    void *cell = in->call->data[slot] = memset(in->cell[in->cells++], 0, sizeof *in->cell);
    in->returned += bb_is_output(argument);
    if (argument->kind == BB_ARG_OUT)
        return true;
    if (slot != BB_SLOT_param) {
        if (!bb_read_number(in->L, place_of(in, argument), argument->name, &in->call->scalar[slot],
                            error))
            return false;
        bb_store(type, cell, 0, bb_encode(type, in->call->scalar[slot]));
        return true;
    }
    for (int i = 0; i < BB_PARAM_LENGTH; i++) {
        bb_number value;
        push_element(in, argument, i, BB_PARAM_LENGTH, "numbers");
        if (!bb_read_number(in->L, -1, argument->name, &value, error))
            return false;
        bb_store(type, cell, i, bb_encode(type, value));
        lua_pop(in->L, 1);
    }
    return true;
}

/* Members `first` to before `end` of an array of pointers, which has `total`. */
static bool take_members(invocation *in, const bb_argument *argument, int64_t first, int64_t end,
                         int64_t total, bb_error *error)
{
    bb_slot slot = (bb_slot)argument->id;
    push_element(in, argument, 0, total, "buffers");
    lua_pop(in->L, 1);
    void **members = bb_handle_list(in->handle, in->call, slot, total, error);
    if (!members)
        return false;
    in->call->operand[slot].batch_count = 0;
    for (int64_t member = first; member < end; member++) {
        push_element(in, argument, member, total, "buffers");
        members[member] = take_buffer(in, -1, argument)->data;
        lua_pop(in->L, 1);
        if ((uintptr_t)members[member] % BB_POINTER_ARRAY_ALIGNMENT != 0)
            return bb_fail(error, BB_INVALID,
                           "member %" PRId64 " of %s must start at a multiple of %d bytes",
                           member + 1, argument->name, BB_POINTER_ARRAY_ALIGNMENT);
    }
    return true;
}

static void set_key(invocation *in, int key, int64_t value)
{
    if (in->call->value[key] == value)
        return;
    in->call->value[key] = value;
    if (bb_keys[key].group == BB_GROUP_DIMENSION || bb_keys[key].group == BB_GROUP_LD)
        in->handle->resized = true;
    else
        in->handle->resolved = false;
}

/* Reads the keys that are, or are not, given for each group. */
static bool take_keys(invocation *in, int grouped, int64_t group, int64_t groups, bb_error *error)
{
    for (const bb_argument *argument = in->arguments; argument->name; argument++) {
        if (bb_is_operand(argument) || (argument->is & BB_IS_GROUPED) != grouped ||
            (argument->kind == BB_ARG_SCALAR && !grouped))
            continue;
        if (grouped)
            push_element(in, argument, group, groups, "values");
        int index = grouped ? -1 : place_of(in, argument), id = argument->id;
        int64_t value;
        if (!(argument->kind == BB_ARG_KEY
                  ? bb_read_key(in->L, index, (bb_key)id, &value, error)
                  : bb_read_number(in->L, index, argument->name, &in->call->scalar[id], error)))
            return false;
        if (argument->kind == BB_ARG_KEY)
            set_key(in, id, value);
        if (grouped)
            lua_pop(in->L, 1);
    }
    return true;
}

static bool take_operands(invocation *in, bb_error *error)
{
    bb_call *call = in->call;
    int64_t batch = call->value[BB_KEY_batch];
    for (const bb_argument *argument = in->arguments; argument->name; argument++) {
        int slot = argument->id;
        if (argument->kind == BB_ARG_KEY)
            continue;
        call->data[slot] = NULL;
        if (slot == BB_SLOT_P && !call->value[BB_KEY_pivoting])
            continue;
        if (is_on_host(in->call, argument)) {
            if (!take_host_cell(in, argument, error))
                return false;
        } else if (argument->kind == BB_ARG_SCALAR || call->operand[slot].place) {
            take_device_cell(in, argument);
        } else if (argument->is & BB_IS_POINTER_ARRAY) {
            if (!take_members(in, argument, 0, batch, batch, error))
                return false;
        } else {
            call->data[slot] = take_buffer(in, place_of(in, argument), argument)->data;
        }
    }
    return bb_call_check_scalars(call, error);
}

/* Each group is checked as a batch of its own. The first round only counts the members. */
static bool take_groups(invocation *in, bb_error *error)
{
    bb_call *call = in->call;
    int64_t groups = call->value[BB_KEY_group_count], total = 0;
    for (int64_t group = 0; group < groups; group++) {
        if (!take_keys(in, BB_IS_GROUPED, group, groups, error))
            return false;
        total += call->value[BB_KEY_group_size];
    }
    bool ilp64 = call->value[BB_KEY_int64];
    call->groups = &in->handle->groups;
    call->value[BB_KEY_group_count] = 1;
    if (!bb_grouped_args_reserve(&in->handle->groups, groups, error))
        return false;
    for (int64_t group = 0, first = 0; group < groups; group++) {
        if (!take_keys(in, BB_IS_GROUPED, group, groups, error) || !bb_call_resolve(call, error) ||
            !bb_call_check_scalars(call, error))
            return false;
        bb_grouped_args_put(call->groups, group, call);
        int64_t end = first + call->value[BB_KEY_group_size];
        for (const bb_argument *argument = in->arguments; argument->name; argument++)
            if (argument->is & BB_IS_POINTER_ARRAY &&
                !take_members(in, argument, first, end, total, error))
                return false;
        first = end;
        ilp64 |= call->ilp64;
    }
    call->ilp64 = ilp64;
    call->value[BB_KEY_group_count] = groups;
    call->value[BB_KEY_batch] = total;
    return true;
}

static bool take_arguments(invocation *in, bb_error *error)
{
    bb_call *call = in->call;
    if (!take_keys(in, 0, 0, 0, error))
        return false;
    call->value[BB_KEY_outtype] = call->value[BB_KEY_ctype];
    if (bb_call_is_grouped(call))
        return take_groups(in, error);
    if (bb_key_is_optional(call->routine, BB_KEY_pivoting)) {
        const bb_argument *pivots = bb_slot_argument(call->routine, BB_SLOT_P);
        set_key(in, BB_KEY_pivoting, lua_toboolean(in->L, place_of(in, pivots)));
    }
    /* A loop mostly repeats its keys, and resolving them is a third of a call's cost. */
    bb_handle *handle = in->handle;
    handle->resolved = handle->resolved ? !handle->resized || bb_call_resize(call, error)
                                        : bb_call_resolve(call, error);
    handle->resized = false;
    return handle->resolved && take_operands(in, error);
}

static void push_cell(const invocation *in, bb_slot slot)
{
    const bb_call *call = in->call;
    bb_type type = call->operand[slot].type;
    if (call->form.kind == BB_FORM_IAMAX) {
        lua_pushinteger(in->L, bb_call_load_index(call, call->data[slot]));
        return;
    }
    bool list = slot == BB_SLOT_param;
    if (list)
        lua_createtable(in->L, BB_PARAM_LENGTH, 0);
    for (int i = 0; i < (list ? BB_PARAM_LENGTH : 1); i++) {
        bb_number value = bb_decode(type, bb_load(type, call->data[slot], i));
        bb_push_number(in->L, value, bb_is_complex(type), bb_is_integer(type));
        if (list)
            lua_rawseti(in->L, -2, i + 1);
    }
}

int bb_call_entry(lua_State *L)
{
    const bb_entry *entry = &bb_entries[lua_tointeger(L, lua_upvalueindex(1))];
    const char *name = lua_tostring(L, lua_upvalueindex(2));
    bb_handle *handle = bb_check_handle(L, 1, name, NULL);
    invocation in; /* not cleared, since a call should cost little */
    in.L = L;
    in.name = name;
    in.handle = handle;
    in.arguments = entry->routine->arguments;
    in.cells = in.returned = 0;
    in.call = bb_handle_begin(handle, entry);
    set_key(&in, BB_KEY_int64, lua_toboolean(L, lua_upvalueindex(3)));
    find_places(&in);
    bb_error error;
    if (!take_arguments(&in, &error) ||
        !bb_handle_call(in.handle, in.handle->impl, in.call, &error))
        bb_raise(L, in.name, &error);
    int results = 0;
    if (in.returned == 0)
        return 0;
    /* A result allocates, and a finalizer could then use or close the handle. */
    bb_call made = *in.call;
    in.call = &made;
    for (const bb_argument *argument = in.arguments; argument->name; argument++) {
        if (is_returned(in.call, argument)) {
            push_cell(&in, (bb_slot)argument->id);
            results++;
        }
    }
    return results;
}
