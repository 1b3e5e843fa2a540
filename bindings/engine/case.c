/* Cases as flat Lua tables, which core.plan spells as rows. Keys that a routine does not have are
 * ignored here; scripts/blasbench/sweep/expand.lua reports them. */
#include "bindings/engine/engine.h"
#include "core/call/flops.h"
#include "core/check/determinism.h"

static const double MAX_SECONDS = 1e6, MAX_AMPLITUDE = 1e30;

/* Puts a field of the case on top of the stack, in place of the last one. */
static bool fetch(lua_State *L, const char *field)
{
    lua_pop(L, 1);
    return lua_getfield(L, 1, field) != LUA_TNIL;
}

static const char *top_text(lua_State *L)
{
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

/* That of the first operand whose type is given, or else of the routine's first entry point. */
static const bb_precision *implied_precision(const bb_call *call)
{
    for (bb_key key = 0; key < BB_KEY_COUNT; key++)
        if (bb_key_has(key, BB_KEY_IMPLIES_PRECISION) && call->value[key] != BB_AUTO)
            return bb_precision_find(bb_type_name(call->value[key]));
    const bb_entry *first = bb_next_entry(call->routine, NULL);
    return first ? first->precision : bb_precisions;
}

static bool read_precision(lua_State *L, const bb_entry *entry, bb_call *call, bb_error *error)
{
    const bb_precision *own = entry && !entry->typed ? entry->precision : NULL;
    const bb_precision *precision = own;
    if (fetch(L, "type")) {
        const bb_precision *named = bb_precision_find(top_text(L));
        if (!named) {
            char names[320] = "";
            for (const bb_precision *p = bb_precisions; p->name; p++)
                bb_append(names, sizeof names, "%s%s", *names ? ", " : "", p->name);
            return bb_fail(error, BB_INVALID, "unknown type %s; use one of %s",
                           bb_value_text(L, -1).text, names);
        }
        /* f16 and h name only the operands of hgemm, which has its own arithmetic. */
        int64_t type;
        if (!own || !bb_key_choose(BB_KEY_atype, top_text(L), &type) || type != own->input)
            precision = named;
    } else if (!precision) {
        precision = implied_precision(call);
    }
    bb_call_set_precision(call, precision);
    if (own && !bb_precision_matches(own, call->value))
        return bb_fail(error, BB_INVALID, "its type is %s; for other types, use routine=%s",
                       own->name, entry->routine->name);
    return true;
}

static bool read_keys(lua_State *L, bb_call *call, int64_t *size, bb_error *error)
{
    if (fetch(L, "size") &&
        !bb_read_integer(L, -1, "size", 0, bb_keys[BB_KEY_n].maximum, size, error))
        return false;
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        const char *name = bb_keys[key].name;
        if (!bb_routine_has_key(call->routine, (bb_key)key))
            continue;
        if (fetch(L, name)) {
            if (!bb_read_key(L, -1, (bb_key)key, &call->value[key], error))
                return false;
        } else if (key == BB_KEY_k && bb_routine_has_band(call->routine)) {
            call->value[key] = BB_BAND_WIDTH;
        } else if (bb_keys[key].group == BB_GROUP_DIMENSION) {
            if (*size == BB_AUTO)
                return bb_fail(error, BB_INVALID, "%s is missing; give it, or size", name);
            call->value[key] = *size;
        }
    }
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (bb_routine_takes_number(call->routine, (bb_slot)slot) && fetch(L, bb_slot_name(slot)) &&
            !bb_read_number(L, -1, bb_slot_name(slot), &call->scalar[slot], error))
            return false;
    return true;
}

/* Leaves `*value` as it is if the field is absent. */
static bool read_positive(lua_State *L, const char *field, double maximum, double *value,
                          bb_error *error)
{
    if (!fetch(L, field))
        return true;
    *value = lua_tonumber(L, -1);
    return (*value > 0 && *value <= maximum) ||
           bb_fail(error, BB_INVALID, "%s must be a number above 0, up to %.7g (got %s)", field,
                   maximum, bb_value_text(L, -1).text);
}

static bool read_switch(lua_State *L, const char *field, bool *value, bb_error *error)
{
    bool given = fetch(L, field);
    *value = lua_toboolean(L, -1);
    return !given || lua_isboolean(L, -1) ||
           bb_fail(error, BB_INVALID, "%s must be true or false (got %s)", field,
                   bb_value_text(L, -1).text);
}

static void give_defaults(bb_case *what)
{
    int64_t *value = what->call.value;
    bool has_heuristic = what->impl && what->impl->has_heuristic;
    if (has_heuristic && bb_key_is_optional(what->call.routine, BB_KEY_algo) &&
        value[BB_KEY_algo] == BB_ALGO_DEFAULT)
        value[BB_KEY_algo] = BB_RANKED + 1;
    if (value[BB_KEY_mode] == BB_MODE_COUNTED && value[BB_KEY_warmup] == BB_AUTO)
        value[BB_KEY_warmup] = BB_DEFAULT_WARMUP;
    if (value[BB_KEY_mode] == BB_MODE_COUNTED && value[BB_KEY_repeats] == BB_AUTO)
        value[BB_KEY_repeats] = BB_DEFAULT_REPEATS;
    what->sampling = BB_DEFAULT_SAMPLING;
}

static bool names_extension_key(lua_State *L, const bb_routine *routine)
{
    for (bb_key key = 0; key < BB_KEY_COUNT; key++)
        if (bb_key_is_extension(routine, key) && fetch(L, bb_keys[key].name))
            return true;
    return false;
}

static bool read_impl(lua_State *L, bool custom, bb_case *what, bb_error *error)
{
    int device;
    fetch(L, "device");
    if (!bb_read_device_number(L, -1, &device, error))
        return false;
    if (custom)
        return true;
    const bb_call *call = &what->call;
    if (!fetch(L, "impl"))
        what->impl =
            bb_backend_of(device)->can->default_impl(call, names_extension_key(L, call->routine));
    else if (!bb_impl_find(top_text(L), &what->impl, error))
        return false;
    if (!bb_routine_has_operands(call->routine))
        return bb_fail(error, BB_INVALID, "impl must be a kernel, from bb.kernel");
    return true;
}

static bool read_sampling(lua_State *L, bb_case *what, bb_error *error)
{
    give_defaults(what);
    if (!read_switch(L, "raw", &what->sampling.raw, error) ||
        !read_switch(L, "recheck", &what->sampling.recheck, error) ||
        (what->sampling.recheck && !bb_determinism_applies(&what->call, error)))
        return false;
    if (fetch(L, "precision") && bb_precision_find(top_text(L)))
        return bb_fail(error, BB_INVALID, "precision is that of the time; write type=%s",
                       top_text(L));
    return read_positive(L, "seconds", MAX_SECONDS, &what->sampling.seconds, error) &&
           read_positive(L, "precision", 1, &what->sampling.precision, error) &&
           read_positive(L, "budget", MAX_SECONDS, &what->sampling.budget, error) &&
           read_positive(L, "amplitude", MAX_AMPLITUDE, &what->amplitude, error);
}

/* Reads the table at index 1. `size` must be BB_AUTO, and stays so unless it is given. */
static bool read_case(lua_State *L, bool custom, bb_case *what, int64_t *size, bb_error *error)
{
    lua_getfield(L, 1, "routine");
    const bb_routine *routine = bb_routine_find(top_text(L));
    const bb_entry *entry = routine ? NULL : bb_entry_find(top_text(L));
    if (!routine && !entry)
        return bb_fail(error, BB_INVALID, "unknown routine %s", bb_value_text(L, -1).text);
    *what = (bb_case){0};
    bb_call *call = &what->call;
    bb_call_init(call, routine ? routine : entry->routine);
    if (!read_keys(L, call, size, error) || !read_precision(L, entry, call, error))
        return false;
    if (!bb_call_resolve(call, error) || !bb_call_check_scalars(call, error))
        return false;
    return read_impl(L, custom, what, error) && read_sampling(L, what, error);
}

static void push_row(lua_State *L, const bb_case *what, int64_t size)
{
    const bb_call *call = &what->call;
    lua_createtable(L, 0, 64);
    bb_set_string(L, "routine", call->routine->name);
    if (bb_routine_has_operands(call->routine))
        bb_set_string(L, "type", bb_precision_name(call->value));
    if (what->impl)
        bb_set_string(L, "impl", what->impl->name);
    if (size != BB_AUTO)
        bb_set_count(L, "size", (double)size);
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (bb_call_uses_key(call, (bb_key)key)) {
            bb_push_key(L, (bb_key)key, call->value[key]);
            lua_setfield(L, -2, bb_keys[key].name);
        }
    }
    for (int slot = 0; slot < BB_SLOT_COUNT; slot++) {
        if (bb_routine_takes_number(call->routine, (bb_slot)slot)) {
            bb_push_number(L, call->scalar[slot], call->scalar[slot].im != 0, true);
            lua_setfield(L, -2, bb_slot_name(slot));
        }
    }
    if (call->value[BB_KEY_mode] == BB_MODE_SUSTAINED)
        bb_set_count(L, "seconds", what->sampling.seconds);
    if (bb_mode_settles(call->value[BB_KEY_mode])) {
        bb_set_float(L, "precision", what->sampling.precision);
        bb_set_count(L, "budget", what->sampling.budget);
    }
    if (what->sampling.raw)
        bb_set_boolean(L, "raw", true);
    if (what->sampling.recheck)
        bb_set_boolean(L, "recheck", true);
    if (what->amplitude > 0)
        bb_set_count(L, "amplitude", what->amplitude);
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
    bb_case what;
    bb_error error;
    int64_t size = BB_AUTO;
    if (!read_case(L, lua_toboolean(L, 2), &what, &size, &error))
        return bb_push_failure(L, &error);
    push_row(L, &what, size);
    return 1;
}

/* spell(key, value) returns the value of one of the core's keys as rows have it, or nil and the
 * mistake. */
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

bb_case bb_check_case(lua_State *L, bool custom, const char *name)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    bb_case what;
    bb_error error;
    int64_t size = BB_AUTO;
    if (!read_case(L, custom, &what, &size, &error))
        bb_raise(L, name, &error);
    return what;
}

/* passed(case) returns what a kernel may take of it, by name: the number of each key, and a
 * description of each operand and scalar. */
static int core_passed(lua_State *L)
{
    bb_case what = bb_check_case(L, true, "passed");
    const bb_call *call = &what.call;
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
        lua_setfield(L, -2, bb_slot_name(slot));
    }
    return 1;
}

void bb_open_case(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"plan", core_plan}, {"spell", core_spell}, {"passed", core_passed}, {0}};
    luaL_setfuncs(L, functions, 0);
}
