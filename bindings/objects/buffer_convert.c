/* The functions that convert and compare whole buffers, on their device. */
#include "core/runtime/buffer_convert.h"

#include "bindings/objects/objects.h"
#include "core/runtime/buffer_diff.h"

void bb_push_converted(lua_State *L, int index, bb_steps steps, bb_matrix layout,
                       const char *caller)
{
    bb_buffer *converted = bb_push_closed_buffer(L);
    bb_error error;
    for (int attempt = 0;; attempt++) {
        const bb_buffer *buffer = bb_check_buffer(L, index, caller, NULL);
        if (bb_buffer_convert(buffer, steps, layout, converted, &error))
            return;
        if (attempt > 0 || !bb_collect_if_out_of_memory(L, &error))
            bb_raise(L, caller, &error);
    }
}

int bb_buffer_convert_method(lua_State *L)
{
    int64_t length = bb_check_buffer(L, 1, "convert", NULL)->length;
    bb_type type = bb_check_type(L, 2, "convert");
    bb_push_converted(L, 1, (bb_steps){.row = 1}, bb_column(type, NULL, length), "convert");
    return 1;
}

bb_steps bb_check_order(lua_State *L, int index, int64_t batch_count, int64_t rows, int64_t columns)
{
    static const char *const orders[] = {"C", "F", "blas", NULL};
    luaL_argcheck(L, (double)batch_count * (double)rows * (double)columns < 0x1p60, index,
                  "the array is too large");
    const bb_steps steps[] = {{columns, 1, rows * columns},
                              {batch_count, batch_count * rows, 1},
                              {1, rows, rows * columns}};
    return steps[luaL_checkoption(L, index, NULL, orders)];
}

/* reorder(buffer, order, type, batch_count, rows, columns, caller) returns a new buffer in the
 * order "blas". */
static int core_reorder(lua_State *L)
{
    const char *caller = luaL_checkstring(L, 7);
    bb_matrix layout = {.type = bb_check_type(L, 3, caller)};
    layout.batch_count = bb_check_integer(L, 4, caller, "the batch count", 1, INT64_MAX);
    layout.rows = bb_check_integer(L, 5, caller, "the rows", 1, INT64_MAX);
    layout.columns = bb_check_integer(L, 6, caller, "the columns", 1, INT64_MAX);
    bb_steps steps = bb_check_order(L, 2, layout.batch_count, layout.rows, layout.columns);
    layout.ld = layout.rows;
    layout.stride = layout.rows * layout.columns;
    bb_push_converted(L, 1, steps, layout, caller);
    return 1;
}

static bb_difference check_difference(lua_State *L, bb_quantity distance)
{
    const bb_buffer *buffer = bb_check_buffer(L, 1, "difference", NULL);
    const bb_buffer *reference = bb_check_buffer(L, 2, "difference", "the reference");
    bb_difference difference;
    bb_error error;
    if (!bb_buffer_difference(buffer, reference, distance, &difference, &error))
        bb_raise(L, "difference", &error);
    return difference;
}

int bb_buffer_difference_method(lua_State *L)
{
    bb_difference difference = check_difference(L, BB_DISTANCE);
    lua_pushnumber(L, difference.largest);
    lua_pushnumber(L, isinf(difference.largest) || isnan(difference.relative)
                          ? INFINITY
                          : difference.relative);
    lua_pushinteger(L, difference.index + 1);
    return 3;
}

/* scaled_difference(buffer, reference) returns the largest BB_SCALED_DISTANCE, its index from 1,
 * and the number of elements whose bits differ. */
static int core_scaled_difference(lua_State *L)
{
    bb_difference difference = check_difference(L, BB_SCALED_DISTANCE);
    lua_pushnumber(L, difference.largest);
    lua_pushinteger(L, difference.index + 1);
    lua_pushinteger(L, difference.unequal_count);
    return 3;
}

/* guarded_copy(buffer, number) and has_intact_guards(copy, number); see bb_buffer_guarded_copy. */
static int core_guarded_copy(lua_State *L)
{
    int number = (int)bb_check_integer(L, 2, "copy", "the number", 0, INT32_MAX);
    bb_buffer *copy = bb_push_closed_buffer(L);
    bb_error error;
    for (int attempt = 0;; attempt++) {
        if (bb_buffer_guarded_copy(bb_check_buffer(L, 1, "copy", "a buffer"), number, copy, &error))
            return 1;
        if (attempt > 0 || !bb_collect_if_out_of_memory(L, &error))
            bb_raise(L, "copy", &error);
    }
}

static int core_has_intact_guards(lua_State *L)
{
    int number = (int)bb_check_integer(L, 2, "inspect", "the number", 0, INT32_MAX);
    bool intact;
    bb_error error;
    if (!bb_buffer_inspect_guards(bb_check_buffer(L, 1, "inspect", "a buffer"), number, &intact,
                                  &error))
        bb_raise(L, "inspect", &error);
    lua_pushboolean(L, intact);
    return 1;
}

void bb_open_buffer_convert(lua_State *L)
{
    static const luaL_Reg functions[] = {{"reorder", core_reorder},
                                         {"scaled_difference", core_scaled_difference},
                                         {"guarded_copy", core_guarded_copy},
                                         {"has_intact_guards", core_has_intact_guards},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
}
