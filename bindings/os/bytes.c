/* Work on long strings of binary data, which would be slow in Lua. */
#include "bindings/os/os.h"

/* hash(bytes, hash) continues a 64-bit hash with more bytes. It tells data apart, and is no defence
 * against forgery. */
static int core_hash(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    uint64_t hash = bb_hash((uint64_t)luaL_checkinteger(L, 2), length);

    /* The words are hashed apart and then added, so that the processor can overlap them. */
    uint64_t sum = 0, word;
    size_t whole = length / sizeof word;
    for (size_t i = 0; i < whole; i++) {
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        sum += bb_hash(word, i);
    }
    word = 0;
    memcpy(&word, bytes + whole * sizeof word, length % sizeof word);
    sum += bb_hash(word, whole);
    lua_pushinteger(L, (lua_Integer)bb_hash(hash, sum));
    return 1;
}

/* swap_bytes(bytes, width) reverses each group of `width` bytes. */
static int core_swap_bytes(lua_State *L)
{
    size_t length;
    const char *bytes = luaL_checklstring(L, 1, &length);
    size_t width = (size_t)bb_check_integer(L, 2, "swap_bytes", "the width", 1, 8);
    luaL_argcheck(L, length % width == 0, 1, "not a whole number of groups");
    luaL_Buffer result;
    char *swapped = luaL_buffinitsize(L, &result, length);
    for (size_t start = 0; start < length; start += width)
        for (size_t i = 0; i < width; i++)
            swapped[start + i] = bytes[start + width - 1 - i];
    luaL_pushresultsize(&result, length);
    return 1;
}

void bb_open_bytes(lua_State *L)
{
    static const luaL_Reg functions[] = {{"hash", core_hash}, {"swap_bytes", core_swap_bytes}, {0}};
    luaL_setfuncs(L, functions, 0);
}
