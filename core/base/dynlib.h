/* Finding shared libraries at run time. A library that has been loaded stays loaded. */
#ifndef BB_BASE_DYNLIB_H
#define BB_BASE_DYNLIB_H

#include <stddef.h>

#include "core/base/error.h"

/* Loads the first of `names`, which ends with NULL, that exports `symbol`. The error says what
 * was looked for and why any file that was found would not do, and ends with `advice`. */
bool bb_dynlib_open(const char *what, const char *const *names, const char *symbol,
                    const char *advice, void **library, bb_error *error);

/* Whether the loader's last error means that the named file does not exist. */
bool bb_dynlib_is_absent(const char *name, const char *loader_error);

/* The file from which a symbol was loaded. */
void bb_dynlib_path(void *library, const char *symbol, char *path, size_t size);

#endif
