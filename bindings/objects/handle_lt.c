/* cuBLASLt's calls as methods of a handle. Each takes one table: the keys of a case, and a buffer
 * under the name of each operand. As in entry.c, nothing allocates before the call is made. */
#include "bindings/objects/objects.h"
#include "core/call/lt_operands.h"
#include "core/runtime/impl.h"

enum { TABLE = 2, EXTRA_ALIGNMENT = 16 };

typedef struct {
    lua_State *L;
    const char *name;
    bb_handle *handle;
    bb_call call;
    bool given[BB_KEY_COUNT];
    const bb_buffer *buffer[BB_SLOT_COUNT];
    bb_bits scalar[BB_SLOT_COUNT];
} request;

/* The key that each of these operands implies, unless it is given. */
static const struct {
    bb_slot slot;
    bb_key key;
} implied[] = {{BB_SLOT_scaleA, BB_KEY_ascale},     {BB_SLOT_scaleB, BB_KEY_bscale},
               {BB_SLOT_scaleC, BB_KEY_cscale},     {BB_SLOT_scaleD, BB_KEY_dscale},
               {BB_SLOT_scaleAux, BB_KEY_auxscale}, {BB_SLOT_amaxD, BB_KEY_amax},
               {BB_SLOT_amaxAux, BB_KEY_auxamax}};

static bool on_host(const request *r)
{
    return r->handle->value[BB_KEY_pointer_mode] == BB_POINTER_HOST;
}

static bool is_own_key(const request *r, bb_key key)
{
    /* The handle has the settings, and the buffers show where the operands are. */
    if (bb_key_is_setting(key) || bb_key_has(key, BB_KEY_PINS | BB_KEY_ALIGNS) ||
        key == BB_KEY_out_of_place)
        return false;
    return bb_routine_has_key(r->call.routine, key);
}

/* Reads the field that lua_next has just pushed. */
static bool read_field(request *r, bb_error *error)
{
    lua_State *L = r->L;
    const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "?";
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (strcmp(name, bb_keys[key].name) == 0 && is_own_key(r, (bb_key)key)) {
            r->given[key] = true;
            return bb_read_key(L, -1, (bb_key)key, &r->call.value[key], error);
        }
    }
    bb_slot slot = bb_slot_find(name);
    if (slot != BB_SLOT_none) {
        if (bb_slot_has(slot, BB_SLOT_IS_SCALAR) && on_host(r))
            return bb_read_number(L, -1, name, &r->call.scalar[slot], error);
        r->buffer[slot] = bb_check_operand(L, -1, r->handle, r->name, name);
        return true;
    }
    return bb_fail(error, BB_INVALID,
                   "unknown field %s; give operands such as A and keys such as m, but not type, "
                   "size, pinned or out_of_place, which the buffers show, or the handle's settings",
                   bb_value_text(L, -2).text);
}

static void take_type(request *r, bb_key key, bb_slot slot)
{
    const bb_buffer *buffer = r->buffer[slot];
    if (!buffer || r->call.value[key] != BB_AUTO)
        return;
    /* These two are types of scales and masks alone, and no values of a type key. */
    if (buffer->type != BB_UE8M0 && buffer->type != BB_BIT)
        r->call.value[key] = buffer->type;
}

/* The keys that follow from the buffers. */
static void infer_keys(request *r)
{
    int64_t *value = r->call.value;
    const bb_routine *routine = r->call.routine;
    take_type(r, BB_KEY_atype, BB_SLOT_A);
    take_type(r, BB_KEY_btype, BB_SLOT_B);
    take_type(r, BB_KEY_ctype, BB_SLOT_C);
    take_type(r, BB_KEY_outtype, r->buffer[BB_SLOT_D] ? BB_SLOT_D : BB_SLOT_C);
    take_type(r, BB_KEY_biastype, BB_SLOT_bias);
    take_type(r, BB_KEY_auxtype, BB_SLOT_aux);
    value[BB_KEY_out_of_place] = r->buffer[BB_SLOT_D] && bb_operand_is_optional(routine, BB_SLOT_D);
    const bb_precision *precision = bb_precision_find(
        bb_type_name(value[BB_KEY_atype] == BB_AUTO ? BB_F32 : value[BB_KEY_atype]));
    if (!r->buffer[BB_SLOT_C] && value[BB_KEY_ctype] == BB_AUTO &&
        value[BB_KEY_outtype] != BB_AUTO && !bb_is_narrow((bb_type)value[BB_KEY_outtype]))
        value[BB_KEY_ctype] = value[BB_KEY_outtype];
    bb_call_set_precision(&r->call, precision);
    for (size_t i = 0; i < sizeof implied / sizeof *implied; i++)
        if (r->buffer[implied[i].slot] && !r->given[implied[i].key] && !value[implied[i].key] &&
            bb_operand_is_optional(routine, implied[i].slot))
            value[implied[i].key] = 1;
    for (int key = 0; key < BB_KEY_COUNT; key++)
        if (bb_keys[key].group == BB_GROUP_HANDLE)
            value[key] = r->handle->value[key];
}

/* What beta = 0 leaves unread may be left out, as may the count of emulation's bits. */
static bool is_optional(const request *r, bb_slot slot)
{
    const bb_call *call = &r->call;
    return bb_slot_has(slot, BB_SLOT_IS_DIAGNOSTIC) ||
           (slot == call->form.target && on_host(r) && !bb_call_writes(call, slot) &&
            !bb_call_reads_target(call));
}

static bool take_operand(request *r, bb_slot slot, bb_error *error)
{
    const bb_buffer *buffer = r->buffer[slot];
    const bb_matrix *matrix = &r->call.operand[slot];
    const char *name = bb_slot_name(slot);
    if (!matrix->ld)
        return !buffer || bb_fail(error, BB_INVALID, "this call has no use for %s", name);
    if (!buffer)
        return is_optional(r, slot) ||
               bb_fail(error, BB_INVALID, "%s is missing; this call needs it, as a buffer of %s",
                       name, bb_type_name(matrix->type));
    if (bb_slot_has(slot, BB_SLOT_IS_ATTRIBUTE) && (uintptr_t)buffer->data % EXTRA_ALIGNMENT != 0)
        return bb_fail(error, BB_INVALID, "%s must start at a multiple of %d bytes", name,
                       EXTRA_ALIGNMENT);
    r->call.data[slot] = buffer->data;
    return bb_check_buffer_type(buffer, matrix->type, name, error) &&
           bb_call_check_length(&r->call, slot, buffer->length, error);
}

static bool take_scalar(request *r, bb_slot slot, bb_error *error)
{
    bb_type type = bb_scale_type(r->call.value);
    const bb_buffer *buffer = r->buffer[slot];
    if (on_host(r)) {
        bb_store(type, &r->scalar[slot], 0, bb_encode(type, r->call.scalar[slot]));
        r->call.data[slot] = &r->scalar[slot];
        return true;
    }
    if (!buffer || buffer->length == 0)
        return bb_fail(error, BB_INVALID, "with pointer_mode=device, %s must be a buffer of one %s",
                       bb_slot_name(slot), bb_type_name(type));
    r->call.data[slot] = buffer->data;
    return bb_check_buffer_type(buffer, type, bb_slot_name(slot), error);
}

/* NVIDIA's release notes: before CUDA 13.2, this can hang a Hopper GPU. */
static bool check_scale_of_c(const request *r, bb_error *error)
{
    bb_number scale = {1, 0};
    bool unread = on_host(r) && !bb_call_reads_target(&r->call);
    if (r->buffer[BB_SLOT_scaleC] && !unread &&
        !bb_buffer_get(r->buffer[BB_SLOT_scaleC], 0, &scale, error))
        return false;
    return scale.re != 0 ||
           bb_fail(error, BB_INVALID, "a scaleC of 0 can hang the GPU; use beta=0 instead");
}

/* A longer buffer may be meant for a kind of scale that was not named. */
static bool check_scale_kinds(const request *r, bb_error *error)
{
    for (int i = 0; i < 2; i++) {
        const bb_buffer *buffer = r->buffer[implied[i].slot];
        bb_key key = implied[i].key;
        if (buffer && buffer->length > 1 && !r->given[key] && r->call.value[key] == BB_SCALE_SCALAR)
            return bb_fail(error, BB_INVALID,
                           "%s has more than one element; say what kind of scales it holds with %s",
                           bb_slot_name(implied[i].slot), bb_keys[key].name);
    }
    return true;
}

/* Parts of one buffer may interleave without sharing an element, so only a shared start is a sure
 * sign. It does no harm where each element of the result comes from its own place. */
static bool check_aliases(const bb_call *call, bb_error *error)
{
    for (int out = 0; out < BB_SLOT_COUNT; out++) {
        const bb_matrix *a = &call->operand[out];
        for (int other = 0;
             bb_span(a) > 0 && bb_call_writes(call, (bb_slot)out) && other < BB_SLOT_COUNT;
             other++) {
            const bb_matrix *b = &call->operand[other];
            if (other == out || !call->data[out] || call->data[other] != call->data[out] ||
                bb_span(b) == 0)
                continue;
            bool added = other == (int)call->form.target || !call->form.right;
            bool alike = a->ld == b->ld && a->stride == b->stride && a->transposed == b->transposed;
            if (!added || !alike || out != (int)bb_call_output(call))
                return bb_fail(error, BB_INVALID,
                               "%s would be written over %s; give it memory of its own",
                               bb_slot_name(out), bb_slot_name(other));
        }
    }
    return true;
}

static bool take_arguments(request *r, bb_error *error)
{
    bb_call *call = &r->call;
    for (lua_pushnil(r->L); lua_next(r->L, TABLE); lua_pop(r->L, 1))
        if (!read_field(r, error))
            return false;
    for (int key = 0; key < BB_KEY_COUNT; key++)
        if (bb_keys[key].group == BB_GROUP_DIMENSION && call->value[key] == BB_AUTO &&
            is_own_key(r, (bb_key)key))
            return bb_fail(error, BB_INVALID, "%s is missing", bb_keys[key].name);
    infer_keys(r);
    if (!check_scale_kinds(r, error) || !bb_call_resolve(call, error) ||
        !bb_call_check_scalars(call, error))
        return false;
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++) {
        bool taken = bb_slot_has(slot, BB_SLOT_IS_SCALAR) ? take_scalar(r, slot, error)
                                                          : take_operand(r, slot, error);
        if (!taken)
            return false;
    }
    return check_aliases(call, error) && check_scale_of_c(r, error);
}

static int call_with_table(lua_State *L, const char *name, bb_routine_id routine)
{
    lua_settop(L, TABLE);
    request r = {L, name, bb_check_handle(L, 1, name, NULL)};
    if (!lua_istable(L, TABLE))
        bb_usage_error(L, name, "it takes a table, such as { m = 2, A = a, ... } (got %s)",
                       bb_value_text(L, TABLE).text);
    bb_call_init(&r.call, &bb_routines[routine]);
    bb_error error;
    if (!take_arguments(&r, &error) ||
        !bb_handle_call(r.handle, r.handle->device->backend->can->matmul_impl, &r.call, &error))
        bb_raise(L, name, &error);
    return 0;
}

int bb_call_matmul(lua_State *L)
{
    return call_with_table(L, "matmul", BB_ROUTINE_gemm);
}

int bb_call_transform(lua_State *L)
{
    return call_with_table(L, "transform", BB_ROUTINE_transform);
}
