/* Detects an NVIDIA driver. This is built even without the CUDA Toolkit, so that such a build
 * reports that it cannot use the GPU instead of silently measuring the CPU. */
#include <dlfcn.h>
#include <unistd.h>

#include "core/backends/cuda/backend.h"
#include "core/base/dynlib.h"

bool bb_cuda_driver_installed(void)
{
    const char *name = "libcuda.so.1";
    if (dlopen(name, RTLD_NOW | RTLD_LOCAL))
        return true;
    /* A library that exists but fails to load is a broken driver, not a missing one. */
    if (!bb_dynlib_is_absent(name, dlerror()))
        return true;
    return access("/dev/nvidiactl", F_OK) == 0;
}
