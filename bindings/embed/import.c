/* Makes the application's memory, streams and functions available to scripts. */
#include "bindings/embed/interpreter.h"

/* Each loan has two objects. Scripts get one, and may close it. The other is kept by name in this
 * registry table, which scripts do not see. */
static const char LOANS_KEY[] = "blasbench.loans";

/* The arguments of one call of the public interface. */
typedef struct {
    const char *name;
    const char *type_or_routine; /* The type of a buffer, or the routine of a function. */
    int device, flags;
    void *address; /* The memory, the stream, or a function's user data. */
    int64_t length;
    blasbench_function *function;
} import_request;

/* Indices on the Lua stack. */
enum { LOANS = 2, DEVICE };

/* Returns the request at index 1, and pushes the table of loans. */
static const import_request *check_request(lua_State *L)
{
    const import_request *request = lua_touserdata(L, 1);
    if (!request->name || !*request->name)
        bb_usage_error(L, NULL, "the name is missing");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LOANS_KEY);
    return request;
}

/* Checks that the name is free, and pushes the device. */
static bb_device *open_device(lua_State *L, const import_request *request)
{
    if (lua_getfield(L, LOANS, request->name) != LUA_TNIL)
        bb_usage_error(L, NULL, "'%.60s' is lent already; take it back first", request->name);
    lua_pop(L, 1);
    bb_push_entry_point(L, "device");
    bb_push_device_number(L, request->device);
    lua_call(L, 1, 1);
    bb_device *device = bb_check_device(L, DEVICE, "lend", "device");
    bb_error error;
    if (!bb_device_use_legacy_stream(device, &error))
        bb_raise(L, request->name, &error);
    return device;
}

/* Pops the scripts' object into bb.lent, and then the private object into the table of loans. */
static int store_loan(lua_State *L, const char *name)
{
    bb_push_entry_point(L, "lent");
    lua_insert(L, -2);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
    lua_setfield(L, LOANS, name);
    return 0;
}

static int lend_memory(lua_State *L)
{
    const import_request *request = check_request(L);
    bb_device *device = open_device(L, request);
    lua_pushstring(L, request->type_or_routine);
    bb_type type = bb_check_type(L, -1, request->name);
    bb_buffer *private_object = bb_push_closed_buffer(L);
    bb_buffer *script_object = bb_push_closed_buffer(L);
    bb_error error;
    if (!bb_buffer_borrow(device, type, request->address, request->length, private_object,
                          &error) ||
        !bb_buffer_view(private_object, 0, private_object->length, script_object, &error))
        bb_raise(L, request->name, &error);
    return store_loan(L, request->name);
}

static int lend_stream(lua_State *L)
{
    const import_request *request = check_request(L);
    bb_device *device = open_device(L, request);
    bb_stream **private_object = bb_push_closed_stream(L);
    bb_stream **script_object = bb_push_closed_stream(L);
    bb_error error;
    if (!bb_stream_borrow(device, request->address, private_object, &error))
        bb_raise(L, request->name, &error);
    *script_object = bb_stream_retain(*private_object);
    /* Each of the two objects holds a reference to the device. */
    bb_device_retain(device);
    bb_device_retain(device);
    return store_loan(L, request->name);
}

/* A failure to synchronize is ignored, because a lost device does no more work. */
static int take_back(lua_State *L)
{
    const import_request *request = check_request(L);
    if (lua_getfield(L, LOANS, request->name) == LUA_TNIL)
        bb_usage_error(L, NULL, "nothing is lent as '%.60s'", request->name);
    bb_error ignored;
    if (luaL_testudata(L, -1, "blasbench.buffer")) {
        bb_memory *memory = bb_check_buffer(L, -1, "take_back", NULL)->memory;
        bb_synchronize(memory->device, NULL, NULL, &ignored);
        memory->taken_back = true;
    } else {
        bb_stream *stream = bb_check_stream(L, -1, "take_back", NULL);
        bb_synchronize(stream->device, stream, NULL, &ignored);
        bb_stream_give_back(stream);
    }
    lua_pushnil(L);
    lua_pushnil(L);
    return store_loan(L, request->name);
}

static int add_impl(lua_State *L)
{
    const import_request *request = check_request(L);
    if (!request->function)
        bb_usage_error(L, request->name, "the function is missing");
    bb_push_entry_point(L, "add_callback");
    lua_pushstring(L, request->name);
    lua_newtable(L);
    bb_set_string(L, "routine", request->type_or_routine);
    lua_newtable(L);
    bb_set_boolean(L, "gpu", request->flags & BLASBENCH_ON_GPU);
    bb_set_boolean(L, "cpu", request->flags & BLASBENCH_ON_CPU);
    lua_setfield(L, -2, "runs_on");
    bb_push_callback_impl(L, request->function, request->address,
                          request->flags & BLASBENCH_BLOCKS);
    lua_setfield(L, -2, "runner");
    lua_call(L, 2, 0);
    return 0;
}

int blasbench_lend_memory(blasbench *bb, const char *name, int device, const char *type,
                          void *address, int64_t length)
{
    import_request request = {name, type, device, .address = address, .length = length};
    return bb_interpreter_call(bb, lend_memory, &request);
}

int blasbench_lend_stream(blasbench *bb, const char *name, int device, void *stream)
{
    return bb_interpreter_call(bb, lend_stream,
                               &(import_request){name, .device = device, .address = stream});
}

int blasbench_take_back(blasbench *bb, const char *name)
{
    return bb_interpreter_call(bb, take_back, &(import_request){name});
}

int blasbench_add_impl(blasbench *bb, const char *name, const char *routine, int flags,
                       blasbench_function *function, void *user)
{
    import_request request = {name, routine, .flags = flags, .address = user, .function = function};
    return bb_interpreter_call(bb, add_impl, &request);
}
