/* Loads shared libraries at run time. A library that has been loaded stays loaded. */
#ifndef BB_BASE_DYNLIB_H
#define BB_BASE_DYNLIB_H

#include <stddef.h>

#include "core/base/error.h"

/* Loads the first library in `names` that exports `symbol`. The list ends with NULL. On failure,
 * the message calls the library `what`, lists the names that were tried, says why each file that
 * exists was rejected, and ends with `advice`. */
bool bb_dynlib_open(const char *what, const char *const *names, const char *symbol,
                    const char *advice, void **library, bb_error *error);

/* Returns whether `loader_error`, a message from dlerror, means that the named file does not
 * exist. */
bool bb_dynlib_is_absent(const char *name, const char *loader_error);

/* Writes the path of the file from which a symbol was loaded. If that is unknown, `path` is left
 * unchanged. */
void bb_dynlib_path(void *library, const char *symbol, char *path, size_t size);

#endif
