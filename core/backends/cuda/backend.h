/* The CUDA backend, which runs cuBLAS and cuBLASLt. This header needs no CUDA Toolkit. */
#ifndef BB_BACKENDS_CUDA_BACKEND_H
#define BB_BACKENDS_CUDA_BACKEND_H

#include "core/runtime/impl.h"

extern const bb_backend bb_cuda_backend;
extern const bb_capabilities bb_cuda_capabilities;
extern const bb_impl bb_cublas_impl, bb_cublaslt_impl;

/* The version of the toolkit that made this build, as 13000 for 13.0. It is 0 if there was none. */
extern const int bb_cuda_toolkit;

/* Returns whether this machine has an NVIDIA driver, even one that does not work. */
bool bb_cuda_driver_installed(void);

/* Loads the driver and counts its GPUs. */
bool bb_cuda_count(int *count, bb_error *error);

/* Returns whether cuBLASLt has a function for the routine. */
bool bb_cublaslt_has(const bb_routine *routine);

#endif
