/* Wraps an application's C function as an implementation. The blasbench_call_... functions give
 * that function its arguments. */
#include <stdlib.h>

#include "bindings/engine/engine.h"

typedef struct {
    bb_impl impl; /* It must be first, because a pointer to it is cast to the whole. */
    blasbench_function *function;
    void *user;
    bool is_blocking; /* It was added with BLASBENCH_BLOCKS. */
    bb_script_state *state;
} callback_impl;

struct blasbench_call {
    const bb_call *call;
    void *stream;
    bb_error *error;
    bb_text text[BB_KEY_COUNT]; /* Holds the strings that blasbench_call_string returns. */
};

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)call, (void)error;
    prepared->is_blocking = ((const callback_impl *)prepared->impl)->is_blocking;
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    const callback_impl *callback = (const callback_impl *)prepared->impl;
    bb_stream *stream = prepared->handle->stream;
    /* A function that blocks may use any stream, so its operands must be ready before it starts. */
    if (callback->is_blocking && !bb_stream_wait(stream, BB_ALL_WORK, NULL, error))
        return false;
    /* This is not cleared, because that would add to the measured time. */
    blasbench_call public_call;
    public_call.call = call;
    public_call.stream = stream->native;
    public_call.error = error;
    error->status = BB_OK;
    int status = callback->function(&public_call, callback->user);
    /* A blasbench_call_... function may have set the error. */
    if (error->status != BB_OK)
        return false;
    if (status != 0)
        return bb_fail(error, BB_FAILED, "the function returned %d", status);
    return true;
}

static bb_key find_key(blasbench_call *public_call, const char *name)
{
    bb_key key = bb_key_find(name);
    if (key != BB_NO_KEY && bb_call_passes_key(public_call->call, key))
        return key;
    bb_error_set(public_call->error, BB_FAILED,
                 "the function asked for '%.40s', which is no key of %s", name,
                 public_call->call->routine->name);
    return BB_NO_KEY;
}

int64_t blasbench_call_integer(blasbench_call *call, const char *name)
{
    bb_key key = find_key(call, name);
    return key == BB_NO_KEY ? 0 : call->call->value[key];
}

const char *blasbench_call_string(blasbench_call *call, const char *name)
{
    if (strcmp(name, "routine") == 0)
        return call->call->routine->name;
    if (strcmp(name, "type") == 0)
        return bb_precision_name(call->call->value);
    bb_key key = find_key(call, name);
    if (key == BB_NO_KEY)
        return "";
    call->text[key] = bb_key_text(key, call->call->value[key]);
    return call->text[key].text;
}

void *blasbench_call_pointer(blasbench_call *call, const char *name)
{
    bb_slot slot = bb_slot_find(name);
    if (bb_call_passes_slot(call->call, slot))
        return call->call->data[slot];
    bb_error_set(call->error, BB_FAILED,
                 "the function asked for '%.40s', which is no operand or scalar of %s", name,
                 call->call->routine->name);
    return NULL;
}

void *blasbench_call_stream(blasbench_call *call)
{
    return call->stream;
}

int blasbench_call_refuse(blasbench_call *call, const char *reason)
{
    bb_error_set(call->error, BB_UNSUPPORTED, "%s", reason);
    return 1;
}

static const bb_class function_class;

/* After a device is lost, the memory is not freed. A call that the watchdog abandoned may still
 * return and use it. */
static int function_close(lua_State *L)
{
    callback_impl **object = luaL_checkudata(L, 1, function_class.name);
    if (*object && !(*object)->state->device_lost)
        free(*object);
    *object = NULL;
    return 0;
}

static int function_describe(lua_State *L)
{
    lua_pushliteral(L, "host's function");
    return 1;
}

static const luaL_Reg methods[] = {{0}};
static const bb_class function_class = {"blasbench.function", methods, function_close, NULL,
                                        function_describe};

void bb_push_callback_impl(lua_State *L, blasbench_function *function, void *user, bool is_blocking)
{
    bb_script_state *state = bb_script_state_of(L);
    bb_class_register(L, &function_class);
    lua_pop(L, 2);
    callback_impl **object = bb_object_new(L, &function_class, sizeof(callback_impl *));
    *object = malloc(sizeof **object);
    if (!*object)
        bb_usage_error(L, NULL, "out of host memory");
    bb_impl impl = {
        .name = "function", .is_application_code = true, .prepare = prepare, .run = run};
    **object = (callback_impl){impl, function, user, is_blocking, state};
}

const bb_impl *bb_test_callback_impl(lua_State *L, int index)
{
    callback_impl **object = luaL_testudata(L, index, function_class.name);
    return object && *object ? &(*object)->impl : NULL;
}
