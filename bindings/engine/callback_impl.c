/* A host's C function as an implementation, and the call as that function sees it. */
#include <stdlib.h>

#include "bindings/engine/engine.h"

typedef struct {
    bb_impl impl; /* first, so that its functions can find the rest */
    blasbench_function *function;
    void *user;
    bool blocks;
    bb_script_state *script;
} host_function;

struct blasbench_call {
    const bb_call *call;
    void *stream;
    bb_error *error;
    bb_text text[BB_KEY_COUNT];
};

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)call, (void)error;
    prepared->blocks = ((const host_function *)prepared->impl)->blocks;
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    const host_function *own = (const host_function *)prepared->impl;
    bb_stream *stream = prepared->handle->stream;
    /* One that blocks may work in any stream, so its operands must be ready. */
    if (own->blocks && !bb_stream_wait(stream, BB_ALL_WORK, NULL, error))
        return false;
    blasbench_call passed; /* not cleared, since that would count in the time */
    passed.call = call;
    passed.stream = stream->native;
    passed.error = error;
    error->status = 0;
    int status = own->function(&passed, own->user);
    return !error->status &&
           (status == 0 || bb_fail(error, BB_FAILED, "the function returned %d", status));
}

static bb_key find_key(blasbench_call *passed, const char *name)
{
    bb_key key = bb_key_find(name);
    if (key != BB_NO_KEY && bb_call_passes_key(passed->call, key))
        return key;
    bb_error_set(passed->error, BB_FAILED, "the function asked for '%.40s', which is no key of %s",
                 name, passed->call->routine->name);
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

/* A call that was left behind may yet return. */
static int function_close(lua_State *L)
{
    host_function **slot = luaL_checkudata(L, 1, function_class.name);
    if (*slot && !(*slot)->script->stuck)
        free(*slot);
    *slot = NULL;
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

void bb_push_callback_impl(lua_State *L, blasbench_function *function, void *user, bool blocks)
{
    bb_script_state *script = bb_script_state_of(L);
    bb_class_register(L, &function_class);
    lua_pop(L, 2);
    host_function **slot = bb_object_new(L, &function_class, sizeof(host_function *));
    if (!(*slot = malloc(sizeof **slot)))
        bb_usage_error(L, NULL, "out of host memory");
    bb_impl impl = {.name = "function", .is_foreign = true, .prepare = prepare, .run = run};
    **slot = (host_function){impl, function, user, blocks, script};
}

const bb_impl *bb_test_callback_impl(lua_State *L, int index)
{
    host_function **slot = luaL_testudata(L, index, function_class.name);
    return slot && *slot ? &(*slot)->impl : NULL;
}
