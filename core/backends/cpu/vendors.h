/* What CBLAS does not standardize: a library's version, and its number of threads. OpenBLAS, BLIS
 * and MKL each have their own functions for these. */
#ifndef BB_BACKENDS_CPU_VENDORS_H
#define BB_BACKENDS_CPU_VENDORS_H

#include <stddef.h>

/* Each function takes the handle that dlopen returned. */
typedef struct {
    const char *name;
    const char *marker; /* A symbol that only this vendor's library has. */
    void (*read_version)(void *library, char *text, size_t size);
    int (*get_threads)(void *library); /* Returns 0 if the number is not known. */
    void (*set_threads)(void *library, int threads);
} bb_vendor;

/* Returns a library's vendor. For one that is not known, the functions do nothing. */
const bb_vendor *bb_vendor_of(void *library);

#endif
