/* The kernel object holds a kernel that is loaded on a device. The launch object adds its shape and
 * parameters, which scripts/blasbench/kernel/launch.lua lays out. */
#include "bindings/objects/objects.h"

/* CUDA's limit on the total size of a kernel's parameters. */
enum { MAX_PARAMETER_BYTES = 32764 };

static const bb_class kernel_class, launch_class;

static bb_user_kernel *check_kernel(lua_State *L, const char *caller)
{
    return *(bb_user_kernel **)bb_object_check(L, 1, &kernel_class, caller, NULL);
}

bb_bound_kernel *bb_check_launch(lua_State *L, int index, const char *caller, const char *arg_name)
{
    return *(bb_bound_kernel **)bb_object_check(L, index, &launch_class, caller, arg_name);
}

/* Returns nil and the message to Lua for BB_UNSUPPORTED, and raises any other error. */
static int push_unsupported_or_raise(lua_State *L, const bb_error *error)
{
    if (error->status != BB_UNSUPPORTED)
        bb_raise(L, NULL, error);
    return bb_push_failure(L, error);
}

/* load(device, image) returns nil and the reason on a device that runs no kernels. */
static int core_load(lua_State *L)
{
    lua_settop(L, 2);
    bb_user_kernel **object = bb_object_new(L, &kernel_class, sizeof(bb_user_kernel *));
    bb_error error;
    if (bb_kernel_load(bb_check_device(L, 1, "load", "device"), bb_check_image(L, 2, "load"),
                       object, &error))
        return 1;
    return push_unsupported_or_raise(L, &error);
}

static unsigned check_shape_element(lua_State *L, int position, int minimum, const char *caller)
{
    lua_rawgeti(L, 2, position);
    unsigned value = (unsigned)bb_check_integer(L, -1, caller, "an extent", minimum, INT32_MAX);
    lua_pop(L, 1);
    return value;
}

/* Reads the list at index 2: the grid's x, y and z, the block's x, y and z, and the bytes of
 * dynamic shared memory. */
static bb_launch check_shape(lua_State *L, const char *caller)
{
    luaL_checktype(L, 2, LUA_TTABLE);
    bb_launch launch = {0};
    for (int axis = 0; axis < 3; axis++)
        launch.grid[axis] = check_shape_element(L, 1 + axis, 0, caller);
    for (int axis = 0; axis < 3; axis++)
        launch.block[axis] = check_shape_element(L, 4 + axis, 1, caller);
    launch.shared = check_shape_element(L, 7, 0, caller);
    return launch;
}

/* If the shape cannot be launched, this returns nil and a message that names the exceeded limit. */
static int kernel_occupancy(lua_State *L)
{
    bb_launch launch = check_shape(L, "occupancy");
    double occupancy = 0;
    bb_error error;
    if (bb_kernel_occupancy(check_kernel(L, "occupancy"), &launch, &occupancy, &error)) {
        lua_pushnumber(L, occupancy);
        return 1;
    }
    return push_unsupported_or_raise(L, &error);
}

static size_t check_offset(lua_State *L, const bb_launch *launch, size_t bytes)
{
    return (size_t)bb_check_integer(L, -3, "bind", "an offset", 0,
                                    (int64_t)launch->size - (int64_t)bytes);
}

/* Adds the parameter that the top three values on the stack describe. The first is its offset in
 * bytes. The second is a buffer, or the name of a slot for a late-bound argument. The third is the
 * type of a late-bound number that is passed by value, and nil otherwise. */
static void add_parameter(lua_State *L, bb_bound_kernel *bound)
{
    if (lua_type(L, -2) != LUA_TSTRING) {
        const bb_buffer *buffer = bb_check_buffer(L, -2, "bind", "a parameter");
        if (!bb_same_device(buffer->memory->device, bound->kernel->device))
            bb_usage_error(L, NULL, "a buffer is on device %s, but the kernel runs on device %s",
                           buffer->memory->device->name, bound->kernel->device->name);
        bb_bound_kernel_set_buffer(bound, check_offset(L, &bound->launch, sizeof(void *)), buffer);
        return;
    }
    bb_late_bound_arg late_arg = {.slot = bb_slot_find(lua_tostring(L, -2)),
                                  .by_value = !lua_isnil(L, -1)};
    bool is_number = false;
    if (bb_slot_has(late_arg.slot, BB_SLOT_IS_NUMBER) && lua_type(L, -1) == LUA_TSTRING)
        is_number = bb_type_find(lua_tostring(L, -1), &late_arg.type);
    luaL_argcheck(L, late_arg.slot && late_arg.by_value == is_number, 4, "not an argument");
    size_t bytes = is_number ? bb_elements_bytes(late_arg.type, 1) : sizeof(void *);
    late_arg.offset = check_offset(L, &bound->launch, bytes);
    bound->late_args[bound->late_arg_count++] = late_arg;
}

/* bind(shape, bytes, parameters) returns a launch. `bytes` is the whole parameter block, with the
 * constants filled in. `parameters` lists the others, each as the three values of add_parameter. */
static int kernel_bind(lua_State *L)
{
    bb_launch launch = check_shape(L, "bind");
    const char *bytes = luaL_checklstring(L, 3, &launch.size);
    luaL_checktype(L, 4, LUA_TTABLE);
    lua_Unsigned count = lua_rawlen(L, 4);
    luaL_argcheck(L, launch.size <= MAX_PARAMETER_BYTES && count <= launch.size, 3, "too long");
    bb_bound_kernel **object = bb_object_new(L, &launch_class, sizeof(bb_bound_kernel *));
    *object = bb_kernel_bind(check_kernel(L, "bind"), &launch, (int)count);
    if (!*object)
        return luaL_error(L, "not enough memory");
    memcpy((*object)->launch.parameters, bytes, launch.size);
    for (lua_Integer i = 1; i <= (lua_Integer)count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, 4, i) == LUA_TTABLE, 4, "not a list of lists");
        /* Each push moves the inner list one further from the top. */
        for (int part = 1; part <= 3; part++)
            lua_rawgeti(L, -part, part);
        add_parameter(L, *object);
        lua_pop(L, 4);
    }
    return 1;
}

static int launch_run(lua_State *L)
{
    bb_bound_kernel *bound = bb_check_launch(L, 1, "run", NULL);
    bb_stream *stream = lua_isnoneornil(L, 2) ? NULL : bb_check_stream(L, 2, "launch", "stream");
    luaL_argcheck(L, bound->late_arg_count == 0, 1, "it takes a routine's arguments");
    if (stream && !bb_same_device(stream->device, bound->kernel->device))
        bb_usage_error(L, "launch", "the stream is on device %s, but the kernel runs on device %s",
                       stream->device->name, bound->kernel->device->name);
    bb_error error;
    if (!bb_bound_kernel_launch(bound, stream, &error))
        bb_raise(L, "launch", &error);
    return 0;
}

static int kernel_close(lua_State *L)
{
    bb_user_kernel **object = luaL_checkudata(L, 1, kernel_class.name);
    bb_kernel_release(*object);
    *object = NULL;
    return 0;
}

static int launch_close(lua_State *L)
{
    bb_bound_kernel **object = luaL_checkudata(L, 1, launch_class.name);
    bb_bound_kernel_free(*object);
    *object = NULL;
    return 0;
}

static int describe(lua_State *L)
{
    lua_pushliteral(L, "loaded kernel");
    return 1;
}

static const luaL_Reg kernel_methods[] = {
    {"occupancy", kernel_occupancy}, {"bind", kernel_bind}, {0}};
static const luaL_Reg launch_methods[] = {{"run", launch_run}, {0}};
static const bb_class kernel_class = {"blasbench.kernel", kernel_methods, kernel_close, NULL,
                                      describe};
static const bb_class launch_class = {"blasbench.launch", launch_methods, launch_close, NULL,
                                      describe};

void bb_open_kernel(lua_State *L)
{
    lua_pushcfunction(L, core_load);
    lua_setfield(L, -2, "load");
    bb_class_register(L, &kernel_class);
    bb_class_register(L, &launch_class);
    lua_pop(L, 4);
}
