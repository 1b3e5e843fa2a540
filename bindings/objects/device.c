/* The device object, and the functions that open devices and ask what they can do. */
#include <limits.h>
#include <stdlib.h>

#include "bindings/objects/objects.h"
#include "core/backends/cuda/library_search.h"
#include "core/check/memory_test.h"

static const bb_class device_class;

/* A device object holds a reference to a harness, which holds one to the device. */
bb_harness *bb_check_harness(lua_State *L, int index, const char *caller, const char *arg_name)
{
    return *(bb_harness **)bb_object_check(L, index, &device_class, caller, arg_name);
}

bb_device *bb_check_device(lua_State *L, int index, const char *caller, const char *arg_name)
{
    return bb_check_harness(L, index, caller, arg_name)->device;
}

bool bb_read_device_number(lua_State *L, int index, int *number, bb_error *error)
{
    if (lua_type(L, index) == LUA_TSTRING && bb_device_find(lua_tostring(L, index), number))
        return true;
    int64_t value;
    if (!bb_read_integer(L, index, "device", 0, INT32_MAX, &value, error))
        return bb_fail(error, BB_INVALID, "device must be a GPU's number, from 0, or cpu (got %s)",
                       bb_value_text(L, index).text);
    *number = (int)value;
    return true;
}

void bb_push_device_number(lua_State *L, int number)
{
    const char *name = bb_device_name(number);
    if (name)
        lua_pushstring(L, name);
    else
        lua_pushinteger(L, number);
}

int bb_lua_synchronize(lua_State *L, bb_device *device, bb_stream *stream)
{
    bb_deadline deadline = {.cancel = &bb_script_state_of(L)->cancel};
    bb_error error;
    if (!bb_synchronize(device, stream, &deadline, &error))
        bb_raise(L, "sync", &error);
    return 0;
}

static int device_sync(lua_State *L)
{
    return bb_lua_synchronize(L, bb_check_device(L, 1, "sync", NULL), NULL);
}

static int device_info(lua_State *L)
{
    bb_device *device = bb_check_device(L, 1, "info", NULL);
    const bb_device_info info = device->info;
    int number = device->number;
    lua_newtable(L);
    bb_push_device_number(L, number);
    lua_setfield(L, -2, "device");
    bb_set_string(L, "card", info.model);
    bb_set_string(L, "uuid", info.uuid);
    bb_set_string(L, "capability", info.capability);
    bb_set_string(L, "driver_version", info.driver_version);
    bb_set_string(L, "cuda_version", info.cuda_version);
    bb_set_string(L, "library", info.library);
    bb_set_string(L, "library_version", info.library_version);
    bb_set_known(L, "memory_bytes", (double)info.memory_bytes);
    bb_set_known(L, "l2_bytes", (double)info.l2_bytes);
    bb_set_known(L, "processors", info.processors);
    bb_set_known(L, "power_limit_w", info.power_limit_w);
    bb_set_known(L, "max_clock_mhz", info.max_clock_mhz);
    bb_set_known(L, "memory_gbps", info.memory_gbps);
    bb_set_known(L, "event_resolution_ns", info.event_resolution_ns);
    bb_set_known(L, "launch_overhead_ns", info.launch_overhead_ns);
    return 1;
}

/* Returns a table of the fields that the device reports. */
static int device_health(lua_State *L)
{
    bb_device *device = bb_check_device(L, 1, "health", NULL);
    bb_health health = {0};
    if (device->backend->read_health)
        health = device->backend->read_health(device);
    lua_newtable(L);
    if (health.knows_remapping) {
        bb_set_count(L, "remapped_rows", health.remapped_rows);
        bb_set_boolean(L, "remap_pending", health.remap_is_pending);
        bb_set_boolean(L, "remap_failed", health.remap_has_failed);
    }
    bb_set_known(L, "pcie_width", health.pcie_width);
    bb_set_known(L, "pcie_max_width", health.pcie_max_width);
    return 1;
}

/* test_memory(fraction, seed) */
static int device_test_memory(lua_State *L)
{
    bb_device *device = bb_check_device(L, 1, "test_memory", NULL);
    double fraction = lua_tonumber(L, 2);
    int64_t seed = 1;
    if (!lua_isnoneornil(L, 3))
        seed = bb_check_integer(L, 3, "test_memory", "the seed", 0, INT64_MAX);
    bb_deadline deadline = {.cancel = &bb_script_state_of(L)->cancel};
    bb_memory_test test;
    bb_error error;
    if (!bb_test_memory(device, fraction, (uint64_t)seed, &deadline, &test, &error))
        bb_raise(L, "test_memory", &error);
    lua_newtable(L);
    bb_set_count(L, "free_bytes", test.free_bytes);
    bb_set_count(L, "tested_bytes", test.tested_bytes);
    bb_set_count(L, "wrong_words", (double)test.wrong_words);
    return 1;
}

/* Returns the corrected and the uncorrected ECC errors, or nothing if they are not counted. */
static int device_ecc_errors(lua_State *L)
{
    bb_device *device = bb_check_device(L, 1, "ecc_errors", NULL);
    uint64_t counts[2];
    if (!device->backend->count_ecc_errors || !device->backend->count_ecc_errors(device, counts))
        return 0;
    lua_pushinteger(L, (lua_Integer)counts[0]);
    lua_pushinteger(L, (lua_Integer)counts[1]);
    return 2;
}

static int device_get_field(lua_State *L)
{
    if (strcmp(lua_tostring(L, 2), "name") != 0)
        return 0;
    bb_push_device_number(L, bb_check_device(L, 1, "name", NULL)->number);
    return 1;
}

static int device_close(lua_State *L)
{
    bb_harness **object = luaL_checkudata(L, 1, device_class.name);
    bb_harness_release(*object);
    *object = NULL;
    return 0;
}

static int device_describe(lua_State *L)
{
    const bb_harness *harness = *(bb_harness **)luaL_checkudata(L, 1, device_class.name);
    char text[320] = "closed device";
    if (harness)
        bb_snprintf(text, sizeof text, "device %s (%s)", harness->device->name,
                    harness->device->info.model);
    lua_pushstring(L, text);
    return 1;
}

static const luaL_Reg methods[] = {{"buffer", bb_new_buffer},
                                   {"stream", bb_new_stream},
                                   {"handle", bb_new_handle},
                                   {"sync", device_sync},
                                   {"info", device_info},
                                   {"ecc_errors", device_ecc_errors},
                                   {"health", device_health},
                                   {"test_memory", device_test_memory},
                                   {0}};

static const bb_class device_class = {"blasbench.device", methods, device_close, device_get_field,
                                      device_describe};

static int core_open(lua_State *L)
{
    const char *library = luaL_optstring(L, 2, NULL);
    lua_settop(L, 2);
    bb_harness **object = bb_object_new(L, &device_class, sizeof(bb_harness *));
    int number;
    bb_error error;
    if (!bb_read_device_number(L, 1, &number, &error))
        bb_raise(L, NULL, &error);
    if (!bb_harness_open(number, library, object, &error)) {
        error.status = BB_FAILED;
        bb_raise(L, NULL, &error);
    }
    return 1;
}

/* share(device) returns a second object for the same device. Each can be closed independently. */
static int core_share(lua_State *L)
{
    lua_settop(L, 1);
    bb_harness **object = bb_object_new(L, &device_class, sizeof(bb_harness *));
    *object = bb_harness_retain(bb_check_harness(L, 1, "share", "the argument"));
    return 1;
}

/* library_family(name, library) returns the family of the library that a device would load, and
 * that library's path if it is known. It returns nothing if the library cannot be loaded. */
static int core_library_family(lua_State *L)
{
    const char *library = luaL_optstring(L, 2, NULL);
    int number;
    bb_error error;
    if (!bb_read_device_number(L, 1, &number, &error))
        bb_raise(L, NULL, &error);
    const bb_backend *backend = bb_backend_of(number);
    char path[1024] = "";
    const char *family = backend->capabilities->library;
    if (backend->library_family)
        family = backend->library_family(library, path, sizeof path);
    lua_pushstring(L, family);
    lua_pushstring(L, *path ? path : NULL);
    return 2;
}

static int core_use_legacy_stream(lua_State *L)
{
    bb_error error;
    if (!bb_device_use_legacy_stream(bb_check_device(L, 1, "device", "device"), &error))
        bb_raise(L, NULL, &error);
    return 0;
}

/* set_threads(device, threads) returns the number that the library has then, or nothing if it does
 * not say. */
static int core_set_threads(lua_State *L)
{
    bb_device *device = bb_check_device(L, 1, "threads", "device");
    int threads = (int)bb_check_integer(L, 2, NULL, "threads", 1, INT32_MAX);
    if (!device->backend->set_threads)
        return 0;
    device->backend->set_threads(device, threads);
    lua_pushinteger(L, device->info.processors);
    return device->info.processors > 0;
}

static int core_default_device(lua_State *L)
{
    bb_push_device_number(L, bb_device_default());
    return 1;
}

/* capabilities(name) returns what a device is and can do, without opening it. It returns nil and a
 * message if no device can have that name. */
static int core_capabilities(lua_State *L)
{
    int number;
    bb_error error;
    if (!bb_read_device_number(L, 1, &number, &error))
        return bb_push_failure(L, &error);
    const bb_capabilities *can = bb_backend_of(number)->capabilities;
    lua_newtable(L);
    bb_set_string(L, "kind", can->kind);
    bb_set_string(L, "library", can->library);
    bb_set_string(L, "visible_devices_variable", can->visible_devices_variable);
    bb_set_boolean(L, "is_asynchronous", can->is_asynchronous);
    bb_set_boolean(L, "runs_cuda_kernels", can->runs_cuda_kernels);
    bb_set_boolean(L, "has_threads", can->has_threads);
    bb_set_boolean(L, "has_64_bit_variants", can->has_64_bit_variants);
    for (const bb_impl *const *impl = can->impls; *impl; impl++)
        if ((*impl)->has_heuristic)
            bb_set_string(L, "tunable_impl", (*impl)->name);
    lua_newtable(L);
    for (const bb_impl *const *impl = can->impls; *impl; impl++) {
        lua_newtable(L);
        bb_set_boolean(L, "is_reference", (*impl)->is_reference);
        lua_setfield(L, -2, (*impl)->name);
    }
    lua_setfield(L, -2, "impls");
    return 1;
}

/* is_library_impl(name) returns whether any backend has an implementation of that name. */
static int core_is_library_impl(lua_State *L)
{
    const bb_impl *impl;
    bb_error ignored;
    lua_pushboolean(L, lua_type(L, 1) == LUA_TSTRING &&
                           bb_impl_find(lua_tostring(L, 1), &impl, &ignored));
    return 1;
}

static int core_gpu_count(lua_State *L)
{
    int count = 0;
    bb_error error;
    if (bb_cuda_driver_installed() && !bb_cuda_count(&count, &error))
        bb_raise(L, NULL, &error);
    lua_pushinteger(L, count);
    return 1;
}

/* find_cublas() returns the path of each cuBLAS that is installed, the preferred one first. */
static int core_find_cublas(lua_State *L)
{
    bb_found_libraries found;
    bb_list_cuda_libraries("libcublas", &found);
    lua_newtable(L);
    for (int i = 0; i < found.count; i++) {
        char real[PATH_MAX];
        lua_pushstring(L, realpath(found.files[i].path, real));
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

void bb_open_device(lua_State *L)
{
    static const luaL_Reg functions[] = {{"open", core_open},
                                         {"share", core_share},
                                         {"library_family", core_library_family},
                                         {"set_threads", core_set_threads},
                                         {"use_legacy_stream", core_use_legacy_stream},
                                         {"default_device", core_default_device},
                                         {"capabilities", core_capabilities},
                                         {"is_library_impl", core_is_library_impl},
                                         {"gpu_count", core_gpu_count},
                                         {"find_cublas", core_find_cublas},
                                         {0}};
    luaL_setfuncs(L, functions, 0);
    if (bb_cuda_toolkit) {
        /* CUDA encodes a version as 1000 * major + 10 * minor. */
        lua_pushfstring(L, "%d.%d", bb_cuda_toolkit / 1000, bb_cuda_toolkit % 1000 / 10);
        lua_setfield(L, -2, "toolkit");
    }
    bb_class_register(L, &device_class);
    lua_setfield(L, -3, "device_methods");
    lua_pop(L, 1);
}
