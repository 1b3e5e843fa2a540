/* Stands in for the rest of this folder in a build made without a CUDA Toolkit. It knows the names
 * of the GPU's implementations, so that dry runs work. */
#include "core/runtime/impl.h"

const int bb_cuda_toolkit = 0;

static bool no_toolkit(bb_error *error)
{
    return bb_fail(error, BB_FAILED,
                   "this build has no GPU support: install the CUDA Toolkit and run make again, or "
                   "use --device cpu");
}

bool bb_cuda_count(int *count, bb_error *error)
{
    *count = 0;
    return no_toolkit(error);
}

static bool open_device(bb_device *device, const char *library, bb_error *error)
{
    (void)device, (void)library;
    return no_toolkit(error);
}

static void close_device(bb_device *device)
{
    (void)device;
}

static const bb_impl cublas = {.name = "cublas"}, cublaslt = {.name = "cublaslt"};
static const bb_impl *const impls[] = {&cublas, &cublaslt, NULL};

const bb_backend bb_cuda_backend = {
    .impls = impls, .mixed = &cublaslt, .open = open_device, .close = close_device};
