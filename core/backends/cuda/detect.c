/* Built with or without a toolkit: even a build that cannot use a GPU must notice one. */
#include <dlfcn.h>
#include <unistd.h>

#include "core/backends/cuda/backend.h"
#include "core/base/dynlib.h"

bool bb_cuda_driver_installed(void)
{
    const char *name = "libcuda.so.1";
    return dlopen(name, RTLD_NOW | RTLD_LOCAL) || !bb_dynlib_is_absent(name, dlerror()) ||
           access("/dev/nvidiactl", F_OK) == 0;
}
