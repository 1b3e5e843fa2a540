/* Reads cases from flat Lua tables. Keys that a routine does not have are ignored here;
 * scripts/blasbench/sweep/expand.lua reports them. */
#include <inttypes.h>

#include "bindings/engine/engine.h"
#include "core/call/group_sizes.h"
#include "core/check/determinism.h"

static const double MAX_SECONDS = 1e6, MAX_AMPLITUDE = 1e30;

/* Replaces the value on top of the stack by a field of the case, which is at index 1. Returns
 * whether the case has that field. */
static bool fetch_field(lua_State *L, const char *field)
{
    lua_pop(L, 1);
    return lua_getfield(L, 1, field) != LUA_TNIL;
}

/* The registry has the table under this address, from its first use on. */
static const char KEY_NAMES = 0;

void bb_push_key_names(lua_State *L)
{
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &KEY_NAMES) == LUA_TTABLE)
        return;
    lua_pop(L, 1);
    lua_createtable(L, BB_KEY_COUNT, BB_KEY_COUNT);
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        lua_pushstring(L, bb_keys[key].name);
        lua_rawseti(L, -2, key + 1);
        lua_pushinteger(L, key + 1);
        lua_setfield(L, -2, bb_keys[key].name);
    }
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &KEY_NAMES);
}

/* Finds out which keys the case has. A case usually gives only a few, so this is faster than
 * fetching each. If it has a metatable, it may have any of them. */
static void find_given_keys(lua_State *L, bool is_given[BB_KEY_COUNT])
{
    int top = lua_gettop(L);
    bool has_metatable = lua_getmetatable(L, 1);
    memset(is_given, has_metatable, BB_KEY_COUNT * sizeof *is_given);
    lua_settop(L, top);
    bb_push_key_names(L);
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        lua_copy(L, -2, -1);
        if (lua_rawget(L, top + 1) == LUA_TNUMBER)
            is_given[lua_tointeger(L, -1) - 1] = true;
    }
    lua_settop(L, top);
}

static const char *top_string(lua_State *L)
{
    return lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

/* Returns the precision for a case without `type`. It is that of the first operand whose type is
 * given, or else that of the routine's first entry point. */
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
    const bb_precision *entry_precision =
        entry && !entry->takes_type_arguments ? entry->precision : NULL;
    const bb_precision *precision = entry_precision;
    if (fetch_field(L, "type")) {
        const bb_precision *named = bb_precision_find(top_string(L));
        if (!named) {
            char names[320] = "";
            for (const bb_precision *p = bb_precisions; p->name; p++)
                bb_append(names, sizeof names, "%s%s", *names ? ", " : "", p->name);
            return bb_fail(error, BB_INVALID, "unknown type %s; use one of %s",
                           bb_value_text(L, -1).text, names);
        }
        /* A `type` that names the entry point's input type does not replace its precision. For
         * example, hgemm with type=f16 or type=h keeps its own compute type. */
        int64_t type;
        if (!entry_precision || !bb_key_choose(BB_KEY_atype, top_string(L), &type) ||
            type != entry_precision->input)
            precision = named;
    } else if (!precision) {
        precision = implied_precision(call);
    }
    bb_call_set_precision(call, precision);
    if (entry_precision && !bb_precision_matches(entry_precision, call->value))
        return bb_fail(error, BB_INVALID, "its type is %s; for other types, use routine=%s",
                       entry_precision->name, entry->routine->name);
    return true;
}

/* Returns whether the case has a script's var of this name, which then is not a key. */
static bool is_var(lua_State *L, const char *name)
{
    fetch_field(L, "vars");
    for (const char *var = top_string(L); *var; var += strspn(var, ",")) {
        size_t length = strcspn(var, ",");
        if (length == strlen(name) && strncmp(var, name, length) == 0)
            return true;
        var += length;
    }
    return false;
}

static bool yields_to_var(lua_State *L, bb_key key)
{
    return bb_key_has(key, BB_KEY_YIELDS_TO_VAR) && is_var(L, bb_keys[key].name);
}

/* Sets a key to the value that a list of sizes implies. The case must not give it another. */
static bool imply_key(lua_State *L, const char *list, bb_key key, int64_t value, bb_call *call,
                      bb_error *error)
{
    int64_t given = call->value[key];
    if (fetch_field(L, bb_keys[key].name) && !bb_read_key(L, -1, key, &given, error))
        return false;
    if (given != BB_AUTO && given != value)
        return bb_fail(error, BB_INVALID, "%s implies %s=%" PRId64 ", but the case has %" PRId64,
                       list, bb_keys[key].name, value, given);
    call->value[key] = value;
    return true;
}

static bool read_group_sizes(lua_State *L, bb_call *call, bb_error *error)
{
    for (int list = 0; list < BB_GROUP_SIZE_LISTS; list++) {
        const char *name = bb_group_size_names[list];
        if (is_var(L, name) || !fetch_field(L, name))
            continue;
        /* A single size is a number. It is stored in the case as text, which keeps that alive. */
        const char *text = lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
        lua_pushstring(L, name);
        lua_pushvalue(L, -2);
        lua_rawset(L, 1);
        if (!bb_call_has_uneven_groups(call))
            call->value[BB_KEY_group_count] = BB_AUTO;
        call->group_sizes[list] = text;
        int64_t count, largest;
        if (!bb_group_sizes_read(list, text, &count, &largest, error) ||
            !imply_key(L, name, BB_KEY_group_count, count, call, error) ||
            !imply_key(L, name, bb_group_size_keys[list], largest, call, error))
            return false;
    }
    return true;
}

static bool read_keys(lua_State *L, const bool *is_given, bb_call *call, int64_t *size,
                      bb_error *error)
{
    if (bb_routine_has_key(call->routine, BB_KEY_group_count) && !read_group_sizes(L, call, error))
        return false;
    if (fetch_field(L, "size") &&
        !bb_read_integer(L, -1, "size", 0, bb_keys[BB_KEY_n].maximum, size, error))
        return false;
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        const char *name = bb_keys[key].name;
        bool is_needed = is_given[key] || bb_keys[key].group == BB_GROUP_DIMENSION;
        if (!is_needed || !bb_routine_has_key(call->routine, (bb_key)key) ||
            yields_to_var(L, (bb_key)key))
            continue;
        if (fetch_field(L, name)) {
            if (!bb_read_key(L, -1, (bb_key)key, &call->value[key], error))
                return false;
        } else if (key == BB_KEY_k && bb_routine_has_band(call->routine)) {
            call->value[key] = BB_BAND_WIDTH;
        } else if (bb_keys[key].group == BB_GROUP_DIMENSION && call->value[key] == BB_AUTO) {
            if (*size == BB_AUTO)
                return bb_fail(error, BB_INVALID, "%s is missing; give it, or size", name);
            call->value[key] = *size;
        }
    }
    /* A C that is broadcast cannot be the result too. */
    if (call->value[BB_KEY_ldc] == 0 && bb_key_is_optional(call->routine, BB_KEY_out_of_place))
        call->value[BB_KEY_out_of_place] = true;
    for (const bb_argument *argument = call->routine->arguments; argument->name; argument++) {
        if (!bb_is_number(argument))
            continue;
        const char *name = bb_slot_name(argument->id);
        if (fetch_field(L, name) &&
            !bb_read_number(L, -1, name, &call->scalar[argument->id], error))
            return false;
    }
    return true;
}

/* Leaves `*value` as it is if the field is absent. */
static bool read_positive(lua_State *L, const char *field, double maximum, double *value,
                          bb_error *error)
{
    if (!fetch_field(L, field))
        return true;
    *value = lua_tonumber(L, -1);
    if (*value > 0 && *value <= maximum)
        return true;
    return bb_fail(error, BB_INVALID, "%s must be a number above 0, up to %.7g (got %s)", field,
                   maximum, bb_value_text(L, -1).text);
}

static bool read_boolean(lua_State *L, const char *field, bool *value, bb_error *error)
{
    bool given = fetch_field(L, field);
    *value = lua_toboolean(L, -1);
    if (!given || lua_isboolean(L, -1))
        return true;
    return bb_fail(error, BB_INVALID, "%s must be true or false (got %s)", field,
                   bb_value_text(L, -1).text);
}

static void apply_defaults(bb_case *bench_case)
{
    int64_t *value = bench_case->call.value;
    bool has_heuristic = bench_case->impl && bench_case->impl->has_heuristic;
    if (has_heuristic && bb_key_is_optional(bench_case->call.routine, BB_KEY_algo) &&
        value[BB_KEY_algo] == BB_ALGO_DEFAULT)
        value[BB_KEY_algo] = BB_RANKED + 1; /* h1, the heuristic's first choice */
    if (value[BB_KEY_mode] == BB_MODE_COUNTED && value[BB_KEY_warmup] == BB_AUTO)
        value[BB_KEY_warmup] = BB_DEFAULT_WARMUP;
    if (value[BB_KEY_mode] == BB_MODE_COUNTED && value[BB_KEY_repeats] == BB_AUTO)
        value[BB_KEY_repeats] = BB_DEFAULT_REPEATS;
    bench_case->sampling = BB_DEFAULT_SAMPLING;
}

static bool names_extension_key(lua_State *L, const bool *is_given, const bb_routine *routine)
{
    for (bb_key key = 0; key < BB_KEY_COUNT; key++)
        if (is_given[key] && bb_key_is_extension(routine, key) &&
            fetch_field(L, bb_keys[key].name) && !yields_to_var(L, key))
            return true;
    return false;
}

static bool read_impl(lua_State *L, const bool *is_given, bool custom, bb_case *bench_case,
                      bb_error *error)
{
    int device;
    fetch_field(L, "device");
    if (!bb_read_device_number(L, -1, &device, error))
        return false;
    if (custom)
        return true;
    const bb_call *call = &bench_case->call;
    if (!fetch_field(L, "impl"))
        bench_case->impl = bb_backend_of(device)->capabilities->default_impl(
            call, names_extension_key(L, is_given, call->routine));
    else if (!bb_impl_find(top_string(L), &bench_case->impl, error))
        return false;
    if (!bb_routine_has_operands(call->routine))
        return bb_fail(error, BB_INVALID, "impl must be a kernel, from bb.kernel");
    return true;
}

static bool read_sampling(lua_State *L, bb_case *bench_case, bb_error *error)
{
    apply_defaults(bench_case);
    bb_sampling_options *sampling = &bench_case->sampling;
    if (!read_boolean(L, "raw", &sampling->raw, error) ||
        !read_boolean(L, "recheck", &sampling->recheck, error))
        return false;
    if (sampling->recheck && !bb_determinism_validate(&bench_case->call, error))
        return false;
    if (fetch_field(L, "precision") && bb_precision_find(top_string(L)))
        return bb_fail(error, BB_INVALID, "precision is that of the time; write type=%s",
                       top_string(L));
    if (!read_positive(L, "seconds", MAX_SECONDS, &sampling->seconds, error) ||
        !read_positive(L, "precision", 1, &sampling->precision, error) ||
        !read_positive(L, "budget", MAX_SECONDS, &sampling->budget, error))
        return false;
    return read_positive(L, "amplitude", MAX_AMPLITUDE, &bench_case->amplitude, error);
}

bool bb_read_case(lua_State *L, bool custom, bb_case *bench_case, int64_t *size, bb_error *error)
{
    *size = BB_AUTO;
    lua_getfield(L, 1, "routine");
    const bb_routine *routine = bb_routine_find(top_string(L));
    const bb_entry *entry = routine ? NULL : bb_entry_find(top_string(L));
    if (!routine && !entry)
        return bb_fail(error, BB_INVALID, "unknown routine %s", bb_value_text(L, -1).text);
    *bench_case = (bb_case){0};
    bb_call *call = &bench_case->call;
    bb_call_init(call, routine ? routine : entry->routine);
    bool is_given[BB_KEY_COUNT];
    find_given_keys(L, is_given);
    if (!read_keys(L, is_given, call, size, error) || !read_precision(L, entry, call, error))
        return false;
    if (!bb_call_resolve(call, error) || !bb_call_check_scalars(call, error))
        return false;
    if (!read_impl(L, is_given, custom, bench_case, error))
        return false;
    return read_sampling(L, bench_case, error);
}

bool bb_read_default_call(lua_State *L, bb_call *call, bb_error *error)
{
    lua_getfield(L, 1, "routine");
    const bb_routine *routine = bb_routine_find(top_string(L));
    if (!routine)
        return false;
    bb_call_init(call, routine);
    for (bb_key key = 0; key < BB_KEY_COUNT; key++) {
        int group = bb_keys[key].group;
        if ((group != BB_GROUP_DIMENSION && group != BB_GROUP_FLAG) ||
            !bb_routine_has_key(routine, key))
            continue;
        if (fetch_field(L, bb_keys[key].name) && !bb_read_key(L, -1, key, &call->value[key], error))
            return false;
        if (group == BB_GROUP_DIMENSION && call->value[key] == BB_AUTO)
            return false;
    }
    return read_precision(L, NULL, call, error) && bb_call_resolve(call, error);
}

bb_case bb_check_case(lua_State *L, bool custom, const char *caller)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    bb_case bench_case;
    bb_error error;
    int64_t size;
    if (!bb_read_case(L, custom, &bench_case, &size, &error))
        bb_raise(L, caller, &error);
    return bench_case;
}
