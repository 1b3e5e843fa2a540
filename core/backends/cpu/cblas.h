/* The implementation "cblas". It calls OpenBLAS, or any other CBLAS with 32-bit integers. */
#ifndef BB_BACKENDS_CPU_CBLAS_H
#define BB_BACKENDS_CPU_CBLAS_H

#include "core/runtime/impl.h"

/* The CPU device's state. An entry point that the library lacks is NULL. */
typedef struct {
    void *functions[BB_ENTRY_COUNT];
} bb_cblas;

/* Loads the library at `path`, or searches for one if that is NULL. Writes the library's path,
 * version and thread count to `info`. */
bool bb_cblas_load(bb_cblas *cblas, const char *path, bb_device_info *info, bb_error *error);

extern const bb_impl bb_cblas_impl;

#endif
