/* Turns JSON into Lua values. YAJL parses it, and this file builds the values from its events. */
#include <yajl/yajl_parse.h>

#include "bindings/os/os.h"

/* The items of an array or an object wait on the Lua stack, so that its table can be made with the
 * right size. If there are more than this many, they are moved into the table earlier. */
enum { MAX_WAITING_ITEMS = 256 };

/* The arguments of json_decode. */
enum { TEXT = 1, NULL_VALUE };

typedef struct {
    int table; /* The index on the stack of its table, which is nil until items are moved. */
    bool is_object;
    lua_Integer length; /* That of an array, without the items that wait. */
} container;

typedef struct {
    yajl_handle parser;
    lua_State *L;
    int depth;
    container open[BB_MAX_JSON_DEPTH];
} decoder;

static void move_items(lua_State *L, container *into)
{
    int first = into->table + 1, last = lua_gettop(L), count = last - into->table;
    if (lua_isnil(L, into->table)) {
        lua_createtable(L, into->is_object ? 0 : count, into->is_object ? count / 2 : 0);
        lua_replace(L, into->table);
    }
    for (int item = first; item <= last; item++) {
        lua_pushvalue(L, item);
        if (into->is_object) {
            lua_pushvalue(L, ++item);
            lua_rawset(L, into->table);
        } else {
            lua_rawseti(L, into->table, ++into->length);
        }
    }
    lua_settop(L, into->table);
}

/* Takes the value on top of the stack as the next item of the innermost container. */
static int add_item(decoder *state)
{
    lua_State *L = state->L;
    container *innermost = state->depth > 0 ? &state->open[state->depth - 1] : NULL;
    if (innermost && lua_gettop(L) - innermost->table >= MAX_WAITING_ITEMS)
        move_items(L, innermost);
    return true;
}

static int on_null(void *context)
{
    decoder *state = context;
    lua_pushvalue(state->L, NULL_VALUE);
    return add_item(state);
}

static int on_boolean(void *context, int value)
{
    decoder *state = context;
    lua_pushboolean(state->L, value);
    return add_item(state);
}

/* JSON has one kind of number, and other tools write 128 back as 128.0. So every whole number
 * becomes an integer. */
static int on_number(void *context, const char *digits, size_t length)
{
    decoder *state = context;
    lua_State *L = state->L;
    char text[400];
    if (length >= sizeof text)
        return false;
    memcpy(text, digits, length);
    text[length] = '\0';
    if (!lua_stringtonumber(L, text))
        lua_pushnumber(L, bb_strtod(text, NULL));
    if (!lua_isinteger(L, -1)) {
        double value = lua_tonumber(L, -1);
        lua_pop(L, 1);
        bb_push_number(L, bb_complex(value, 0), false, true);
    }
    return add_item(state);
}

static int on_name(void *context, const unsigned char *text, size_t length)
{
    const decoder *state = context;
    lua_pushlstring(state->L, (const char *)text, length);
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    on_name(context, text, length);
    return add_item(context);
}

static int open_container(decoder *state, bool is_object)
{
    if (state->depth == BB_MAX_JSON_DEPTH)
        return false;
    luaL_checkstack(state->L, MAX_WAITING_ITEMS + LUA_MINSTACK, NULL);
    lua_pushnil(state->L);
    state->open[state->depth++] = (container){lua_gettop(state->L), is_object};
    return true;
}

static int on_object(void *context)
{
    return open_container(context, true);
}

static int on_array(void *context)
{
    return open_container(context, false);
}

static int on_end(void *context)
{
    decoder *state = context;
    move_items(state->L, &state->open[--state->depth]);
    return add_item(state);
}

static int parser_close(lua_State *L)
{
    yajl_handle *parser = lua_touserdata(L, 1);
    if (*parser)
        yajl_free(*parser);
    *parser = NULL;
    return 0;
}

/* The parser is left on the Lua stack, so that a Lua error cannot leak it. */
static void open_decoder(lua_State *L, decoder *state)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_name,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    *state = (decoder){.L = L};
    yajl_handle *parser =
        bb_push_scoped(L, "blasbench.json_parser", sizeof(yajl_handle), parser_close);
    *parser = state->parser = yajl_alloc(&callbacks, NULL, state);
    if (!state->parser)
        luaL_error(L, "not enough memory");
    yajl_config(state->parser, yajl_allow_comments, 1);
    yajl_config(state->parser, yajl_dont_validate_strings, 1);
}

/* Pushes nil, the cause of the failure, and the number of bytes before it. */
static int push_failure(lua_State *L, const decoder *state, yajl_status status, size_t position)
{
    char cause[160] = "a number is too long";
    if (status == yajl_status_error) {
        unsigned char *message = yajl_get_error(state->parser, false, NULL, 0);
        bb_snprintf(cause, sizeof cause, "%s", message ? (const char *)message : "");
        yajl_free_error(state->parser, message);
    } else if (state->depth == BB_MAX_JSON_DEPTH) {
        bb_snprintf(cause, sizeof cause, "it is nested more than %d deep", BB_MAX_JSON_DEPTH);
    }
    lua_pushnil(L);
    lua_pushstring(L, cause);
    lua_pushinteger(L, (lua_Integer)position);
    return 3;
}

/* json_decode(text, null) returns the value, in which each null has become the second argument. */
static int core_json_decode(lua_State *L)
{
    size_t length;
    const char *text = luaL_checklstring(L, TEXT, &length);
    lua_settop(L, NULL_VALUE);
    decoder state;
    open_decoder(L, &state);
    yajl_status status = yajl_parse(state.parser, (const unsigned char *)text, length);
    if (status != yajl_status_ok)
        return push_failure(L, &state, status, yajl_get_bytes_consumed(state.parser));
    status = yajl_complete_parse(state.parser);
    /* YAJL overlooks an unclosed string after the value. A newline is illegal inside a string, so
     * adding one makes YAJL report it. */
    if (status == yajl_status_ok)
        status = yajl_parse(state.parser, (const unsigned char *)"\n", 1);
    if (status != yajl_status_ok)
        return push_failure(L, &state, status, length);
    return 1;
}

void bb_open_json_decode(lua_State *L)
{
    static const luaL_Reg functions[] = {{"json_decode", core_json_decode}, {0}};
    luaL_setfuncs(L, functions, 0);
}
