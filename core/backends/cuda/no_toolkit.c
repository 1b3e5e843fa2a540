/* The CUDA backend of a build without the CUDA Toolkit. Opening a GPU fails, but the GPU's
 * implementations still have their names, so that dry runs work. */
#include "core/backends/cuda/backend.h"

const int bb_cuda_toolkit = 0;

static bool fail_no_toolkit(bb_error *error)
{
    return bb_fail(error, BB_FAILED,
                   "this build has no GPU support: install the CUDA Toolkit and run make again, or "
                   "use --device cpu");
}

bool bb_cuda_count(int *count, bb_error *error)
{
    *count = 0;
    return fail_no_toolkit(error);
}

static bool open_device(bb_device *device, const char *library, bb_error *error)
{
    (void)device, (void)library;
    return fail_no_toolkit(error);
}

static void close_device(bb_device *device)
{
    (void)device;
}

const bb_impl bb_cublas_impl = {.name = "cublas"};
const bb_impl bb_cublaslt_impl = {.name = "cublaslt", .has_heuristic = true};

const bb_backend bb_cuda_backend = {
    .capabilities = &bb_cuda_capabilities, .open = open_device, .close = close_device};
