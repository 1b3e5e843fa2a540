/* The handle object and its state. Its routines are in entry.c. */
#include "bindings/objects/objects.h"
#include "core/runtime/impl.h"

static const bb_class handle_class;

bb_handle *bb_check_handle(lua_State *L, int index, const char *what, const char *role)
{
    return *(bb_handle **)bb_object_check(L, index, &handle_class, what, role);
}

/* The settings that are no keys. */
enum { STREAM = BB_KEY_COUNT, IMPL };

static int check_setting(lua_State *L, int index, const char *what)
{
    const char *name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    char names[128] = "stream, impl";
    if (strcmp(name, "stream") == 0 || strcmp(name, "impl") == 0)
        return *name == 's' ? STREAM : IMPL;
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (bb_keys[key].group != BB_GROUP_HANDLE)
            continue;
        if (strcmp(name, bb_keys[key].name) == 0)
            return key;
        bb_append(names, sizeof names, ", %s", bb_keys[key].name);
    }
    bb_usage_error(L, what, "unknown setting %s; use one of %s", bb_value_text(L, index).text,
                   names);
}

static bool read_impl(lua_State *L, bb_handle *handle, bb_error *error)
{
    const char *name = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "";
    return bb_impl_find(name, &handle->impl, error) &&
           bb_impl_check_device(handle->impl, handle->device, error);
}

static bool try_settings(lua_State *L, int object, int settings, const char *what, bb_error *error)
{
    bb_handle *handle = bb_check_handle(L, object, what, NULL);
    if (!lua_istable(L, settings))
        bb_usage_error(L, what, "the settings must be a table, such as { math = 'tf32' } (got %s)",
                       bb_value_text(L, settings).text);
    bb_handle next = *handle;
    for (lua_pushnil(L); lua_next(L, settings); lua_pop(L, 1)) {
        int key = check_setting(L, -2, what);
        if (key == STREAM)
            next.stream = lua_toboolean(L, -1) ? bb_check_stream(L, -1, what, "stream") : NULL;
        else if (!(key == IMPL ? read_impl(L, &next, error)
                               : bb_read_key(L, -1, (bb_key)key, &next.value[key], error)))
            bb_raise(L, what, error);
    }
    if (next.stream && next.stream->device != handle->device)
        bb_usage_error(L, what, "the stream is on device %s, but the handle is on device %s",
                       next.stream->device->name, handle->device->name);
    if (!bb_handle_configure(handle, next.stream, next.value, error))
        return false;
    handle->impl = next.impl;
    return true;
}

static void apply_settings(lua_State *L, int object, int settings, const char *what)
{
    bb_error error;
    for (int tries = 0; !try_settings(L, object, settings, what, &error);)
        if (tries++ > 0 || !bb_collect_if_out_of_memory(L, &error))
            bb_raise(L, what, &error);
}

int bb_new_handle(lua_State *L)
{
    lua_settop(L, 2);
    bb_handle **slot = bb_object_new(L, &handle_class, sizeof(bb_handle *));
    bb_error error;
    for (int tries = 0; !bb_handle_open(bb_check_device(L, 1, "handle", NULL), slot, &error);)
        if (tries++ > 0 || !bb_collect_if_out_of_memory(L, &error))
            bb_raise(L, "handle", &error);
    bb_device_retain((*slot)->device);
    if (!lua_isnil(L, 2))
        apply_settings(L, 3, 2, "handle");
    return 1;
}

static int handle_set(lua_State *L)
{
    lua_settop(L, 2);
    apply_settings(L, 1, 2, "set");
    lua_settop(L, 1);
    return 1;
}

static int handle_get(lua_State *L)
{
    lua_settop(L, 2);
    bb_stream **slot = bb_push_closed_stream(L);
    const bb_handle *handle = bb_check_handle(L, 1, "get", NULL);
    int key = check_setting(L, 2, "get");
    if (key == IMPL) {
        lua_pushstring(L, handle->impl->name);
    } else if (key != STREAM) {
        bb_push_key(L, (bb_key)key,
                    key == BB_KEY_workspace ? handle->workspace_bytes : handle->value[key]);
    } else if (handle->stream) {
        *slot = bb_stream_retain(handle->stream);
        bb_device_retain(handle->device);
    } else {
        lua_pushboolean(L, false);
    }
    return 1;
}

static int handle_sync(lua_State *L)
{
    bb_handle *handle = bb_check_handle(L, 1, "sync", NULL);
    return bb_lua_synchronize(L, handle->device, handle->stream);
}

static int handle_close(lua_State *L)
{
    bb_handle **slot = luaL_checkudata(L, 1, handle_class.name);
    bb_device *device = *slot ? (*slot)->device : NULL;
    bb_handle_close(*slot);
    bb_device_release(device);
    *slot = NULL;
    return 0;
}

static int handle_describe(lua_State *L)
{
    const bb_handle *handle = *(bb_handle **)luaL_checkudata(L, 1, handle_class.name);
    char text[64] = "closed handle";
    if (handle)
        bb_snprintf(text, sizeof text, "handle on device %s", handle->device->name);
    lua_pushstring(L, text);
    return 1;
}

static const luaL_Reg methods[] = {{"set", handle_set},
                                   {"get", handle_get},
                                   {"sync", handle_sync},
                                   {"matmul", bb_call_matmul},
                                   {"transform", bb_call_transform},
                                   {0}};

static const bb_class handle_class = {"blasbench.handle", methods, handle_close, NULL,
                                      handle_describe};

void bb_open_handle(lua_State *L)
{
    lua_pushcfunction(L, bb_method_signature);
    lua_setfield(L, -2, "signature");
    bb_class_register(L, &handle_class);
    for (int id = 0; id < BB_ENTRY_COUNT; id++) {
        for (int ilp64 = 0; ilp64 <= (bb_entries[id].symbol_64 != NULL); ilp64++) {
            lua_pushfstring(L, ilp64 ? "%s_64" : "%s", bb_entries[id].name);
            lua_pushinteger(L, id);
            lua_pushvalue(L, -2);
            lua_pushboolean(L, ilp64);
            lua_pushcclosure(L, bb_call_entry, 3);
            lua_rawset(L, -3);
        }
    }
    lua_pop(L, 2);
}
