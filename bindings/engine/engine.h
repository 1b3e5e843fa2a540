/* Passes cases from Lua to the core, and rows back. Each bb_open_... function adds its functions to
 * the table on top of the stack. */
#ifndef BB_BINDINGS_ENGINE_ENGINE_H
#define BB_BINDINGS_ENGINE_ENGINE_H

#include "bindings/blasbench.h"
#include "bindings/objects/objects.h"
#include "core/measure/measure.h"

/* Reads the case at index 1, and leaves one more value on the stack. If `custom` is set, the caller
 * brings the implementation, and the case's `impl` is left NULL. */
bb_case bb_check_case(lua_State *L, bool custom, const char *caller);

/* The same, but it returns false in place of raising an error. `*size` gets the case's `size`, or
 * BB_AUTO if it has none. */
bool bb_read_case(lua_State *L, bool custom, bb_case *bench_case, int64_t *size, bb_error *error);

/* Resolves the row at index 1 with only its routine, type, dimensions and flags. */
bool bb_read_default_call(lua_State *L, bb_call *call, bb_error *error);

/* Pushes a table that gives the name of each key by its number plus 1, and that number by its name.
 * Lua then need not look up a name's text in every use. */
void bb_push_key_names(lua_State *L);

/* Adds the result fields to the row on top of the stack. */
void bb_set_results(lua_State *L, const bb_call *call, const bb_measurement *result,
                    bool device_lost);

/* Pushes an application's function as an implementation. */
void bb_push_callback_impl(lua_State *L, blasbench_function *function, void *user, bool blocks);

/* Returns NULL unless the value is such an implementation. */
const bb_impl *bb_test_callback_impl(lua_State *L, int index);

/* Returns NULL unless the value is from core.lua_impl. `L` is the thread that will measure it. */
const bb_impl *bb_test_lua_impl(lua_State *L, int index);

/* If such an implementation's function raised an error in its measurement, raises it again. */
void bb_raise_script_error(lua_State *L, const bb_impl *impl);

/* Returns the harness of a device, for a new measurement. Raises an error inside timed code, whose
 * own measurement is using it. */
bb_harness *bb_check_idle_harness(lua_State *L, int index, const char *caller);

void bb_open_plan(lua_State *L);
void bb_open_operands(lua_State *L);
void bb_open_lua_impl(lua_State *L);
void bb_open_measure(lua_State *L);
void bb_open_algorithms(lua_State *L);
void bb_open_catalog(lua_State *L);

#endif
