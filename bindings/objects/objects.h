/* The Lua objects, and the parts of the module blasbench.core. Each bb_open_* function registers
 * its class, or adds its functions to the table on top of the stack. */
#ifndef BB_BINDINGS_OBJECTS_OBJECTS_H
#define BB_BINDINGS_OBJECTS_OBJECTS_H

#include "bindings/blasbench.h"
#include "bindings/util/lua_util.h"
#include "core/measure/measure.h"
#include "core/runtime/user_kernel.h"

/* As in bb_object_check; a null role means the method's own object. */
bb_device *bb_check_device(lua_State *L, int index, const char *what, const char *role);
bb_stream *bb_check_stream(lua_State *L, int index, const char *what, const char *role);
bb_buffer *bb_check_buffer(lua_State *L, int index, const char *what, const char *role);
bb_handle *bb_check_handle(lua_State *L, int index, const char *what, const char *role);

const bb_compiled *bb_check_image(lua_State *L, int index, const char *what);

/* A case with the field "(own)" has this for its implementation, until core.measure takes its
 * runner: a kernel's launch, or a host's function. */
extern const bb_impl bb_own_impl;
const bb_impl *bb_check_runner(lua_State *L, int index);
const bb_impl *bb_test_function(lua_State *L, int index);
void bb_push_function(lua_State *L, blasbench_function *function, void *user, bool blocks);

/* A buffer for a call of this handle, which must be on its device; and one of the right type. */
const bb_buffer *bb_check_operand(lua_State *L, int index, const bb_handle *handle,
                                  const char *what, const char *role);
bool bb_check_buffer_type(const bb_buffer *buffer, bb_type type, const char *role, bb_error *error);

/* A GPU's number, or "cpu". */
bool bb_read_device_number(lua_State *L, int index, int *number, bb_error *error);
void bb_push_device_number(lua_State *L, int number);

/* An open stream object holds a reference to its stream and one to its device. */
bb_stream **bb_push_closed_stream(lua_State *L);
bb_buffer *bb_push_closed_buffer(lua_State *L);

/* A buffer's type, by its name. */
bb_type bb_check_type(lua_State *L, int index, const char *what);

/* Waits for a stream, or for NULL the device's default one, unless the run is interrupted. */
int bb_lua_synchronize(lua_State *L, bb_device *device, bb_stream *stream);

/* The methods of a device that make the other objects. */
int bb_new_buffer(lua_State *L);
int bb_new_stream(lua_State *L);
int bb_new_handle(lua_State *L);

/* The method of a handle whose upvalues are an entry point, its name, and whether it is the twin.
 */
int bb_call_entry(lua_State *L);

/* Its methods for cuBLASLt. */
int bb_call_matmul(lua_State *L);
int bb_call_transform(lua_State *L);

void bb_open_device(lua_State *L);
void bb_open_stream(lua_State *L);
void bb_open_buffer(lua_State *L);
void bb_open_handle(lua_State *L);
void bb_open_compiler(lua_State *L);
void bb_open_kernel(lua_State *L);
void bb_open_case(lua_State *L);
void bb_open_measure(lua_State *L);
void bb_open_algorithms(lua_State *L);

/* Reads the row at index 1, which plan has made, and leaves one more value on the stack. */
bb_case bb_check_case(lua_State *L, const char *name);
void bb_open_catalog(lua_State *L);
void bb_open_posix(lua_State *L);
void bb_open_process(lua_State *L);
void bb_open_json_fast(lua_State *L);

/* os.exit, for a state of ours: it ends the script and not the process. */
int bb_stop(lua_State *L);

#endif
