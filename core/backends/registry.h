/* The list of backends. It maps a device's number or name to its backend, and finds implementations
 * by name. */
#ifndef BB_BACKENDS_REGISTRY_H
#define BB_BACKENDS_REGISTRY_H

#include "core/backends/cpu/backend.h"
#include "core/backends/cuda/backend.h"
#include "core/runtime/impl.h"

/* GPUs are numbered from 0. A device that has a name in place of a number gets a negative one. */
enum { BB_DEVICE_CPU = -1 };

/* Returns the name of a named device, such as "cpu", or NULL for a GPU. */
const char *bb_device_name(int number);

/* Finds the number of a named device. Returns false if no device has that name. */
bool bb_device_find(const char *name, int *number);

const bb_backend *bb_backend_of(int number);

/* Returns GPU 0, or the CPU if no NVIDIA driver is installed. */
int bb_device_default(void);

/* `library` is the cuBLAS or CBLAS to load, or NULL to search for one. */
bool bb_device_open(int number, const char *library, bb_device **device, bb_error *error);

/* Finds an implementation of any backend. The error lists the names that exist. */
bool bb_impl_find(const char *name, const bb_impl **impl, bb_error *error);

/* Fails if the implementation belongs to another kind of device. */
bool bb_impl_check_device(const bb_impl *impl, const bb_device *device, bb_error *error);

#endif
