/* What a host gives its scripts: memory, streams and functions. */
#include "bindings/embed/interpreter.h"

/* Each name's own object, which no script can reach and so close. */
static const char LOANS_KEY[] = "blasbench.loans";

typedef struct {
    const char *name, *kind; /* the type of a buffer, or the routine of a function */
    int device, flags;
    void *address;
    int64_t length;
    blasbench_function *function;
} offer;

enum { LOANS = 2, DEVICE };

static const offer *check_offer(lua_State *L)
{
    const offer *given = lua_touserdata(L, 1);
    if (!given->name || !*given->name)
        bb_usage_error(L, NULL, "the name is missing");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LOANS_KEY);
    return given;
}

static bb_device *open_device(lua_State *L, const offer *given)
{
    if (lua_getfield(L, LOANS, given->name) != LUA_TNIL)
        bb_usage_error(L, NULL, "'%.60s' is lent already; take it back first", given->name);
    lua_pop(L, 1);
    bb_push_entry_point(L, "device");
    bb_push_device_number(L, given->device);
    lua_call(L, 1, 1);
    return bb_check_device(L, DEVICE, "lend", "device");
}

/* Takes the scripts' object from the top of the stack, and the host's from below it. */
static int publish(lua_State *L, const char *name)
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
    const offer *given = check_offer(L);
    bb_device *device = open_device(L, given);
    lua_pushstring(L, given->kind);
    bb_type type = bb_check_type(L, -1, given->name);
    bb_buffer *own = bb_push_closed_buffer(L), *theirs = bb_push_closed_buffer(L);
    bb_error error;
    if (!bb_buffer_borrow(device, type, given->address, given->length, own, &error) ||
        !bb_buffer_view(own, 0, own->length, theirs, &error))
        bb_raise(L, given->name, &error);
    return publish(L, given->name);
}

static int lend_stream(lua_State *L)
{
    const offer *given = check_offer(L);
    bb_device *device = open_device(L, given);
    bb_stream **own = bb_push_closed_stream(L), **theirs = bb_push_closed_stream(L);
    bb_error error;
    if (!bb_stream_borrow(device, given->address, own, &error))
        bb_raise(L, given->name, &error);
    *theirs = bb_stream_retain(*own);
    bb_device_retain(bb_device_retain(device));
    return publish(L, given->name);
}

/* A device that is lost does no more work, so that failure does not stop this. */
static int take_back(lua_State *L)
{
    const offer *given = check_offer(L);
    if (lua_getfield(L, LOANS, given->name) == LUA_TNIL)
        bb_usage_error(L, NULL, "nothing is lent as '%.60s'", given->name);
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
    return publish(L, given->name);
}

static int add_impl(lua_State *L)
{
    const offer *given = check_offer(L);
    if (!given->function)
        bb_usage_error(L, given->name, "the function is missing");
    bb_push_entry_point(L, "add_callback");
    lua_pushstring(L, given->name);
    lua_newtable(L);
    bb_set_string(L, "routine", given->kind);
    lua_newtable(L);
    bb_set_boolean(L, "gpu", given->flags & BLASBENCH_ON_GPU);
    bb_set_boolean(L, "cpu", given->flags & BLASBENCH_ON_CPU);
    lua_setfield(L, -2, "runs_on");
    bb_push_callback_impl(L, given->function, given->address, given->flags & BLASBENCH_BLOCKS);
    lua_setfield(L, -2, "runner");
    lua_call(L, 2, 0);
    return 0;
}

int blasbench_lend_memory(blasbench *bb, const char *name, int device, const char *type,
                          void *address, int64_t length)
{
    offer given = {name, type, device, .address = address, .length = length};
    return bb_interpreter_call(bb, lend_memory, &given);
}

int blasbench_lend_stream(blasbench *bb, const char *name, int device, void *stream)
{
    return bb_interpreter_call(bb, lend_stream,
                               &(offer){name, .device = device, .address = stream});
}

int blasbench_take_back(blasbench *bb, const char *name)
{
    return bb_interpreter_call(bb, take_back, &(offer){name});
}

int blasbench_add_impl(blasbench *bb, const char *name, const char *routine, int flags,
                       blasbench_function *function, void *user)
{
    offer given = {name, routine, .flags = flags, .address = user, .function = function};
    return bb_interpreter_call(bb, add_impl, &given);
}
