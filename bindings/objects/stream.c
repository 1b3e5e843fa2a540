/* The stream object, which gives Lua a stream of a device. */
#include "bindings/objects/objects.h"

static const bb_class stream_class;

bb_stream *bb_check_stream(lua_State *L, int index, const char *caller, const char *arg_name)
{
    bb_stream *stream = *(bb_stream **)bb_object_check(L, index, &stream_class, caller, arg_name);
    if (stream->taken_back)
        bb_usage_error(L, caller, "the host has taken this stream back");
    return stream;
}

bb_stream **bb_push_closed_stream(lua_State *L)
{
    return bb_object_new(L, &stream_class, sizeof(bb_stream *));
}

int bb_new_stream(lua_State *L)
{
    lua_settop(L, 1);
    bb_stream **object = bb_push_closed_stream(L);
    bb_device *device = bb_check_device(L, 1, "stream", NULL);
    bb_error error;
    if (!bb_device_use_legacy_stream(device, &error) ||
        !bb_stream_open(device, false, object, &error))
        bb_raise(L, "stream", &error);
    bb_device_retain(device);
    return 1;
}

static int stream_sync(lua_State *L)
{
    bb_stream *stream = bb_check_stream(L, 1, "sync", NULL);
    return bb_lua_synchronize(L, stream->device, stream);
}

static int stream_close(lua_State *L)
{
    bb_stream **object = luaL_checkudata(L, 1, stream_class.name);
    bb_device *device = *object ? (*object)->device : NULL;
    bb_stream_release(*object);
    bb_device_release(device);
    *object = NULL;
    return 0;
}

static int stream_equals(lua_State *L)
{
    bb_stream **a = luaL_testudata(L, 1, stream_class.name);
    bb_stream **b = luaL_testudata(L, 2, stream_class.name);
    lua_pushboolean(L, a && b && *a && *a == *b);
    return 1;
}

static int stream_describe(lua_State *L)
{
    const bb_stream *stream = *(bb_stream **)luaL_checkudata(L, 1, stream_class.name);
    char text[64] = "closed stream";
    if (stream)
        bb_snprintf(text, sizeof text, "stream on device %s", stream->device->name);
    lua_pushstring(L, text);
    return 1;
}

static const luaL_Reg methods[] = {{"sync", stream_sync}, {0}};

static const bb_class stream_class = {"blasbench.stream", methods, stream_close, NULL,
                                      stream_describe};

void bb_open_stream(lua_State *L)
{
    bb_class_register(L, &stream_class);
    lua_pushcfunction(L, stream_equals);
    lua_setfield(L, -3, "__eq");
    lua_pop(L, 2);
}
