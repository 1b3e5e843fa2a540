/* Describes a case to Lua before it runs: its planned row, and the arguments of its call. */
#include "bindings/engine/engine.h"
#include "core/call/array_view.h"
#include "core/call/flops.h"
#include "core/call/group_sizes.h"

static void push_row(lua_State *L, const bb_case *bench_case, int64_t size)
{
    const bb_call *call = &bench_case->call;
    lua_createtable(L, 0, 64);
    bb_set_string(L, "routine", call->routine->name);
    if (bb_routine_has_operands(call->routine))
        bb_set_string(L, "type", bb_precision_name(call->value));
    if (bench_case->impl)
        bb_set_string(L, "impl", bench_case->impl->name);
    if (size != BB_AUTO)
        bb_set_count(L, "size", (double)size);
    bb_push_key_names(L);
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (bb_call_uses_key(call, (bb_key)key)) {
            lua_rawgeti(L, -1, key + 1);
            bb_push_key(L, (bb_key)key, call->value[key]);
            lua_rawset(L, -4);
        }
    }
    lua_pop(L, 1);
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        if (bb_is_number(argument)) {
            bb_number number = call->scalar[argument->id];
            bb_push_number(L, number, number.im != 0, true);
            lua_setfield(L, -2, bb_slot_name(argument->id));
        }
    }
    for (int list = 0; list < BB_GROUP_SIZE_LISTS; list++)
        bb_set_string(L, bb_group_size_names[list], call->group_sizes[list]);
    if (call->value[BB_KEY_mode] == BB_MODE_SUSTAINED)
        bb_set_count(L, "seconds", bench_case->sampling.seconds);
    if (bb_mode_settles(call->value[BB_KEY_mode])) {
        bb_set_float(L, "precision", bench_case->sampling.precision);
        bb_set_count(L, "budget", bench_case->sampling.budget);
    }
    if (bench_case->sampling.raw)
        bb_set_boolean(L, "raw", true);
    if (bench_case->sampling.recheck)
        bb_set_boolean(L, "recheck", true);
    if (bench_case->amplitude > 0)
        bb_set_count(L, "amplitude", bench_case->amplitude);
    if (!bb_routine_has_operands(call->routine))
        return;
    bb_set_count(L, "flops", bb_call_flops(call));
    bb_set_count(L, "bytes", bb_call_bytes(call));
    bb_set_count(L, "footprint", bb_call_footprint(call));
}

/* plan(case, custom) returns the case as a row, or nil and a message. If `custom` is true, the
 * caller brings the implementation, and the row gets no `impl`. */
static int core_plan(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    bb_case bench_case;
    bb_error error;
    int64_t size;
    if (!bb_read_case(L, lua_toboolean(L, 2), &bench_case, &size, &error))
        return bb_push_failure(L, &error);
    push_row(L, &bench_case, size);
    return 1;
}

/* add_unusual_keys(row, names, set) adds to the set those of some integer keys in which the row
 * differs from a case that gives only its routine, type, dimensions and flags. */
static int core_add_unusual_keys(lua_State *L)
{
    enum { ROW = 1, NAMES, SET };
    for (int argument = ROW; argument <= SET; argument++)
        luaL_checktype(L, argument, LUA_TTABLE);
    bb_call call;
    bb_error error;
    bool is_resolved = bb_read_default_call(L, &call, &error);
    for (lua_Integer i = 1; lua_rawgeti(L, NAMES, i) == LUA_TSTRING; i++, lua_pop(L, 2)) {
        const char *name = lua_tostring(L, -1);
        if (lua_getfield(L, ROW, name) == LUA_TNIL)
            continue;
        bb_key key = bb_key_find(name);
        if (!is_resolved || key >= BB_KEY_COUNT || lua_tointeger(L, -1) != call.value[key]) {
            lua_pushboolean(L, true);
            lua_setfield(L, SET, name);
        }
    }
    return 0;
}

/* spell(key, value) returns the value of one of the core's keys as rows spell it, or nil and a
 * message. */
static int core_spell(lua_State *L)
{
    bb_key key = bb_key_find(luaL_checkstring(L, 1));
    luaL_argcheck(L, key < BB_KEY_COUNT, 1, "not a key");
    int64_t value;
    bb_error error;
    if (!bb_read_key(L, 2, key, &value, &error))
        return bb_push_failure(L, &error);
    bb_push_key(L, key, value);
    return 1;
}

static void set_list(lua_State *L, const char *field, const int64_t *values, int count)
{
    lua_newtable(L);
    for (int i = 0; i < count; i++) {
        lua_pushinteger(L, values[i]);
        bb_list_append(L);
    }
    lua_setfield(L, -2, field);
}

/* passed(case) returns what a user's kernel can take from the case, by name. Each key is an
 * integer, and each operand or scalar is a table that describes it. */
static int core_passed(lua_State *L)
{
    bb_case bench_case = bb_check_case(L, true, "passed");
    const bb_call *call = &bench_case.call;
    lua_newtable(L);
    for (bb_key key = 0; key < BB_KEY_COUNT; key++) {
        if (bb_call_passes_key(call, key)) {
            lua_pushinteger(L, call->value[key]);
            lua_setfield(L, -2, bb_keys[key].name);
        }
    }
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++) {
        if (!bb_call_passes_slot(call, slot))
            continue;
        lua_newtable(L);
        bb_set_string(L, "type", bb_type_name(call->operand[slot].type));
        bb_set_boolean(L, "is_pointer_array", bb_call_has_pointer_array(call, slot));
        bb_set_boolean(L, "is_number", bb_routine_takes_number(call->routine, slot));
        if (call->operand[slot].ld) {
            bb_array_view view = bb_call_array_view(call, slot);
            set_list(L, "sizes", view.sizes, view.rank);
            set_list(L, "strides", view.strides, view.rank);
            bb_set_count(L, "length", bb_span(&call->operand[slot]));
        }
        lua_setfield(L, -2, bb_slot_name(slot));
    }
    return 1;
}

void bb_open_plan(lua_State *L)
{
    static const luaL_Reg functions[] = {{"plan", core_plan},
                                         {"spell", core_spell},
                                         {"passed", core_passed},
                                         {"add_unusual_keys", core_add_unusual_keys},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
