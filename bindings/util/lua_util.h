/* What the bindings share: errors, objects, and reading Lua values.
 *
 * Any Lua call that allocates can raise, or run a finalizer that closes an object. So a binding
 * makes its userdata first, fetches its objects after that, and raises last. */
#ifndef BB_BINDINGS_UTIL_LUA_UTIL_H
#define BB_BINDINGS_UTIL_LUA_UTIL_H

#include <lauxlib.h>
#include <lua.h>

#include "core/base/format.h"
#include "core/routines/lt_algo.h"
#include "core/runtime/buffer.h"
#include "core/runtime/handle.h"

/* What a cancellation ends: the run, or at a prompt only the line. */
enum { BB_CANCEL_RUN = 1, BB_CANCEL_LINE };

/* One to a lua_State. */
typedef struct {
    atomic_int cancel;
    double cancelled_at; /* by a signal, on bb_now's clock; 0 if it has not been */
    bool stuck; /* a device was lost, and whatever waits for it as the process ends may hang */

    /* The rest is for a state that we have made, whose hooks are ours to set. */
    struct blasbench *owner;
    atomic_int in_script; /* as against settling its results, which must not be cut short */
    bool polls;           /* a hook looks for a cancellation every so often */
    bool redirected;      /* the host takes what is printed */
    bool stopping;
    int stop_status;
    lua_CFunction deliver; /* gives a row to the host; may be NULL */
} bb_script_state;

bb_script_state *bb_script_state_of(lua_State *L);

/* A hook that, once a script is to end, raises at every instruction, so that no pcall can keep it
 * going. */
void bb_unwind(lua_State *L, lua_Debug *debug);

/* Sets the hook that a script has until then. */
void bb_set_idle_hook(lua_State *L, const bb_script_state *host);

/* Whether an error's text is that of the last failure of a device, library or output. */
bool bb_is_failure(lua_State *L, const char *message);

/* Raises "WHAT: the error's message", at the script's line. `what` may be NULL. */
_Noreturn void bb_raise(lua_State *L, const char *what, const bb_error *error);
_Noreturn void bb_raise_text(lua_State *L, const char *what, bb_status status, const char *message);

/* The same for a mistake of the caller's. */
_Noreturn void bb_usage_error(lua_State *L, const char *what, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* If memory ran out, collects garbage, which may hold device memory, and says to try again. */
bool bb_collect_if_out_of_memory(lua_State *L, const bb_error *error);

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

/* Set a field of the table on top of the stack. An empty string is left out. A count is an
 * integer where it can be. */
void bb_set_string(lua_State *L, const char *field, const char *value);
void bb_set_count(lua_State *L, const char *field, double value);
void bb_set_float(lua_State *L, const char *field, double value);
void bb_set_boolean(lua_State *L, const char *field, bool value);

/* A count that is left out unless it is above 0. */
void bb_set_known(lua_State *L, const char *field, double value);

#endif
