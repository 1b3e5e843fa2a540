/* What the bindings share for making objects, and for reading and pushing Lua values.
 *
 * Any Lua call that allocates can raise, or run a finalizer that closes an object. So a binding
 * makes its userdata first, fetches its objects after that, and raises last. */
#ifndef BB_BINDINGS_UTIL_LUA_UTIL_H
#define BB_BINDINGS_UTIL_LUA_UTIL_H

#include "bindings/util/script.h"
#include "core/base/format.h"
#include "core/routines/lt_algo.h"
#include "core/runtime/buffer.h"
#include "core/runtime/handle.h"

typedef struct {
    const char *name; /* "blasbench.KIND" */
    const luaL_Reg *methods;
    lua_CFunction close; /* serves close, __close and __gc, and may be repeated */
    lua_CFunction field; /* __index for what is no method; may be NULL */
    lua_CFunction describe;
} bb_class;

/* Leaves the metatable on the stack, and the table of methods above it. */
void bb_class_register(lua_State *L, const bb_class *class);

/* A new object, all zeros, which is its closed state. */
void *bb_object_new(lua_State *L, const bb_class *class, size_t size);

/* Every object starts with a pointer that is NULL when it is closed. Raises unless the value is
 * an open object of this class; `role` is the argument's name. */
void *bb_object_check(lua_State *L, int index, const bb_class *class, const char *what,
                      const char *role);

/* A value as a message should show it. */
bb_text bb_value_text(lua_State *L, int index);

/* These never allocate, and their errors name `role`. */
bool bb_read_integer(lua_State *L, int index, const char *role, int64_t minimum, int64_t maximum,
                     int64_t *value, bb_error *error);
bool bb_read_number(lua_State *L, int index, const char *role, bb_number *value, bb_error *error);
bool bb_read_any_key(lua_State *L, int index, bb_key key, int64_t *value, bb_error *error);

/* The same, with short ways for the values that a handle's methods get call after call. */
static inline bool bb_read_key(lua_State *L, int index, bb_key key, int64_t *value, bb_error *error)
{
    const bb_key_info *info = &bb_keys[key];
    if (!info->choices && lua_isinteger(L, index)) {
        *value = lua_tointeger(L, index);
        if (*value >= info->minimum && *value <= info->maximum)
            return true;
    } else if (info->choices && lua_type(L, index) == LUA_TSTRING) {
        const char *text = lua_tostring(L, index), *name;
        for (*value = 0; (name = info->choices[*value].name) && !name[1]; ++*value)
            if (text[0] == name[0] && !text[1])
                return true;
    }
    return bb_read_any_key(L, index, key, value, error);
}

/* bb_read_integer, raising. */
int64_t bb_check_integer(lua_State *L, int index, const char *what, const char *role,
                         int64_t minimum, int64_t maximum);

/* A string if `complex` is set; otherwise a float, or an integer if `whole` is. */
void bb_push_number(lua_State *L, bb_number value, bool complex, bool whole);
void bb_push_key(lua_State *L, bb_key key, int64_t value);

/* Pops a value, and appends it to the list that is then on top of the stack. */
void bb_list_append(lua_State *L);

/* Set a field of the table on top of the stack. An empty string is left out. A count is an
 * integer where it can be. */
void bb_set_string(lua_State *L, const char *field, const char *value);
void bb_set_count(lua_State *L, const char *field, double value);
void bb_set_float(lua_State *L, const char *field, double value);
void bb_set_boolean(lua_State *L, const char *field, bool value);

/* A count that is left out unless it is above 0. */
void bb_set_known(lua_State *L, const char *field, double value);

#endif
