/* Loads users' kernels as CUDA modules, checks their launch configurations, and launches them. */
#include "core/backends/cuda/state.h"
#include "core/runtime/user_kernel.h"

bool bb_module_load(bb_user_kernel *kernel, const void *image, const char *symbol, bb_error *error)
{
    const bb_driver *driver = &bb_gpu_of(kernel->device)->driver;
    CUmodule module;
    CUfunction function;
    if (!BB_DRIVER(driver, error, cuModuleLoadData, &module, image))
        return false;
    kernel->module = module;
    if (!BB_DRIVER(driver, error, cuModuleGetFunction, &function, module, symbol))
        return false;
    kernel->function = function;
    return true;
}

void bb_module_unload(bb_user_kernel *kernel)
{
    bb_gpu_of(kernel->device)->driver.cuModuleUnload(kernel->module);
}

static int kernel_attribute(const bb_user_kernel *kernel, CUfunction_attribute which)
{
    int value = 0;
    bb_gpu_of(kernel->device)->driver.cuFuncGetAttribute(&value, which, kernel->function);
    return value;
}

static bool check_limit(const char *what, double value, int maximum, bb_error *error)
{
    if (value <= maximum)
        return true;
    return bb_fail(error, BB_UNSUPPORTED, "%s can be at most %d here (got %.0f)", what, maximum,
                   value);
}

static bool check_dimensions(const bb_gpu *gpu, const bb_launch *launch, bb_error *error)
{
    static const char *const names[][3] = {{"the block's x", "the block's y", "the block's z"},
                                           {"the grid's x", "the grid's y", "the grid's z"}};
    for (int axis = 0; axis < 3; axis++)
        if (!check_limit(names[0][axis], launch->block[axis],
                         bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis),
                         error) ||
            !check_limit(names[1][axis], launch->grid[axis],
                         bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis), error))
            return false;
    return true;
}

bool bb_module_fit(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                   bb_error *error)
{
    const bb_gpu *gpu = bb_gpu_of(kernel->device);
    double threads = (double)launch->block[0] * launch->block[1] * launch->block[2];
    int max_dynamic_shared =
        bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
        kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (!check_limit("the threads of a block", threads,
                     kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), error))
        return false;
    if (!check_dimensions(gpu, launch, error) ||
        !check_limit("shared", launch->shared, max_dynamic_shared, error))
        return false;
    /* A kernel must opt in to more than 48 KiB of shared memory. */
    CUfunction_attribute shared_limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    if ((int)launch->shared > kernel_attribute(kernel, shared_limit) &&
        !BB_DRIVER(&gpu->driver, error, cuFuncSetAttribute, kernel->function, shared_limit,
                   (int)launch->shared))
        return false;
    int blocks_per_sm = 0, warp_size = bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
    if (!BB_DRIVER(&gpu->driver, error, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_per_sm,
                   kernel->function, (int)threads, launch->shared))
        return false;
    *occupancy = blocks_per_sm * ceil(threads / warp_size) * warp_size /
                 bb_gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
    return true;
}

bool bb_module_launch(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *launch,
                      bb_error *error)
{
    size_t size = launch->size;
    /* NOLINTBEGIN(performance-no-int-to-ptr): cuda.h defines these markers as casts */
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->parameters,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    /* NOLINTEND(performance-no-int-to-ptr) */
    const unsigned *grid = launch->grid, *block = launch->block;
    return BB_DRIVER(&bb_gpu_of(kernel->device)->driver, error, cuLaunchKernel, kernel->function,
                     grid[0], grid[1], grid[2], block[0], block[1], block[2], launch->shared,
                     bb_cuda_stream(stream), NULL, size ? extra : NULL);
}
