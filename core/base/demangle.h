/* Turns the symbol of a C++ function into the name that its source has. */
#ifndef BB_BASE_DEMANGLE_H
#define BB_BASE_DEMANGLE_H

#include <stddef.h>

/* Writes the function's name with its template arguments, but without its parameters. The symbol is
 * written as it is if it is not mangled, or if the system has no C++ library. */
void bb_demangle(const char *symbol, char *name, size_t size);

#endif
