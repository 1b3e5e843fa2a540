/* The implementation "cblas". It calls OpenBLAS, or any other CBLAS with 32-bit integers. */
#ifndef BB_BACKENDS_CPU_CBLAS_H
#define BB_BACKENDS_CPU_CBLAS_H

#include "core/runtime/impl.h"

/* The CPU device's state. An entry point that the library lacks is NULL. */
typedef struct {
    void *library;
    void *functions[BB_ENTRY_COUNT];
} bb_cblas;

/* Loads the library at `path`, or searches for one if that is NULL. Writes the library's path,
 * version and thread count to `info`. */
bool bb_cblas_load(bb_cblas *cblas, const char *path, bb_device_info *info, bb_error *error);

/* These implement the functions of the same names in bb_backend. */
const char *bb_cblas_library_family(const char *library, char *path, size_t size);
void bb_cblas_set_threads(bb_device *device, int threads);

extern const bb_impl bb_cblas_impl;

#endif
