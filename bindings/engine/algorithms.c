/* Lists and describes a library's algorithms, and converts their spellings, for tuning. */
#include "bindings/engine/engine.h"
#include "core/measure/algo_query.h"

/* Indices on the Lua stack. */
enum { ROW = 1, DEVICE, ALGOS };

enum { MAX_ALGOS = 1 << 20 };

/* Returns false for a case that cannot be set up, and so has no algorithms. That is not an error
 * here, because the case's row will give the reason. */
static bool query(lua_State *L, const int64_t *algos, int64_t count,
                  bb_algo_description *descriptions, bb_algo_family *families)
{
    bb_case bench_case = bb_check_case(L, false, "algorithms");
    luaL_argcheck(L, bb_key_is_optional(bench_case.call.routine, BB_KEY_algo), ROW,
                  "its routine has no list of algorithms");
    bb_error error;
    bool ok = bb_algo_query(bb_check_idle_harness(L, DEVICE, "algorithms"), &bench_case, algos,
                            count, descriptions, families, &error);
    if (!ok && error.status == BB_FAILED)
        bb_raise(L, "algorithms", &error);
    return ok;
}

/* algorithms(row, device, algos) returns two tables with the same indices as `algos`. The first
 * describes each algorithm in words, and the second spells it in full. An algorithm that the
 * library does not accept is in neither. */
static int core_algorithms(lua_State *L)
{
    luaL_checktype(L, ALGOS, LUA_TTABLE);
    luaL_argcheck(L, lua_rawlen(L, ALGOS) <= MAX_ALGOS, ALGOS, "too many");
    size_t count = lua_rawlen(L, ALGOS);
    int64_t *algos = lua_newuserdatauv(L, count * sizeof *algos, 0);
    bb_algo_description *descriptions = lua_newuserdatauv(L, count * sizeof *descriptions, 0);
    for (size_t i = 0; i < count; i++) {
        bb_error error;
        lua_rawgeti(L, ALGOS, (lua_Integer)i + 1);
        /* An invalid value becomes a heuristic rank that cannot exist. */
        if (!bb_read_key(L, -1, BB_KEY_algo, &algos[i], &error) || algos[i] <= BB_RANKED)
            algos[i] = BB_RANKED + BB_MAX_RANKS + 1;
        lua_pop(L, 1);
    }
    if (!query(L, algos, (int64_t)count, descriptions, NULL))
        count = 0;
    lua_newtable(L);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        if (!*descriptions[i].text)
            continue;
        lua_pushstring(L, descriptions[i].text);
        lua_rawseti(L, -3, (lua_Integer)i + 1);
        lua_pushstring(L, descriptions[i].algo_value ? bb_algo_text(descriptions[i].algo_value).text
                                                     : NULL);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 2;
}

static void set_integer_list(lua_State *L, const char *field, const uint32_t *numbers, int count)
{
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        lua_pushinteger(L, numbers[i]);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, field);
}

/* Sets a field to a table of the names of one setting's values, by cuBLASLt's number. */
static void set_enum_names(lua_State *L, const char *field, int setting)
{
    const bb_algo_value_name *names =
        bb_check_device(L, DEVICE, "families", "device")->backend->algo_names;
    lua_newtable(L);
    for (const bb_algo_value_name *name = names; name && name->name; name++) {
        if (name->setting == setting) {
            lua_pushstring(L, name->name);
            lua_rawseti(L, -2, name->id);
        }
    }
    lua_setfield(L, -2, field);
}

/* families(row, device) returns the list of algorithm families. That table also has the names of
 * tiles and clusters. */
static int core_families(lua_State *L)
{
    lua_settop(L, DEVICE);
    bb_algo_family *families = lua_newuserdatauv(L, (BB_MAX_FAMILIES + 1) * sizeof *families, 0);
    if (!query(L, NULL, 0, NULL, families))
        families->id = -1; /* This ends the list. */
    lua_newtable(L);
    for (const bb_algo_family *family = families; family->id >= 0; family++) {
        lua_newtable(L);
        bb_set_count(L, "id", family->id);
        bb_set_count(L, "max_option", family->max_option);
        bb_set_count(L, "reductions", family->splits ? family->reductions : 0);
        bb_set_boolean(L, "swizzles", family->swizzles);
        set_integer_list(L, "tiles", family->tiles, family->tile_count);
        set_integer_list(L, "stages", family->stages, family->stage_count);
        lua_rawseti(L, -2, family - families + 1);
    }
    set_enum_names(L, "tile_names", BB_ALGO_TILE_ID);
    set_enum_names(L, "cluster_names", BB_ALGO_CLUSTER_SHAPE_ID);
    return 1;
}

/* parse_algo(spelling) returns a table of all the algorithm's settings by name. It returns nothing
 * if the text does not spell an algorithm in full. */
static int core_parse_algo(lua_State *L)
{
    int64_t packed = bb_algo_parse(luaL_checkstring(L, 1));
    if (packed == 0)
        return 0;
    bb_lt_algo algo = bb_algo_unpack(packed);
    lua_createtable(L, 0, BB_ALGO_SETTING_COUNT);
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++)
        bb_set_count(L, bb_algo_settings[i].name, algo.setting[i]);
    return 1;
}

/* spell_algo(settings, changes) is the reverse. A setting comes from `changes`, or else from
 * `settings`, or else is the default. It returns nil if a setting is out of range. */
static int core_spell_algo(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    bool has_changes = lua_istable(L, 2);
    bb_lt_algo algo;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        const bb_algo_setting *setting = &bb_algo_settings[i];
        lua_settop(L, 2);
        if (!has_changes || lua_getfield(L, 2, setting->name) == LUA_TNIL)
            lua_getfield(L, 1, setting->name);
        algo.setting[i] = setting->default_value;
        if (!lua_isnil(L, -1))
            algo.setting[i] =
                (int32_t)bb_check_integer(L, -1, "spell_algo", setting->name, INT32_MIN, INT32_MAX);
    }
    int64_t packed = bb_algo_pack(&algo);
    lua_pushstring(L, packed ? bb_algo_text(packed).text : NULL);
    return 1;
}

void bb_open_algorithms(lua_State *L)
{
    static const luaL_Reg functions[] = {{"algorithms", core_algorithms},
                                         {"families", core_families},
                                         {"parse_algo", core_parse_algo},
                                         {"spell_algo", core_spell_algo},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
    lua_newtable(L);
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        lua_newtable(L);
        bb_set_string(L, "name", bb_algo_settings[i].name);
        bb_set_string(L, "attribute", bb_algo_settings[i].attribute);
        bb_set_string(L, "c_type", bb_algo_settings[i].c_type);
        bb_list_append(L);
    }
    lua_setfield(L, -2, "algo_settings");
}
