#include "core/base/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/format.h"

/* This is __cxa_demangle. It is loaded at run time, so that the program needs no C++ library. */
static char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status);

static void load_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    if (library)
        demangle = dlsym(library, "__cxa_demangle");
}

/* Cuts a declaration off at the parenthesis that matches its last one. */
static void remove_parameters(char *declaration)
{
    int depth = 0;
    for (size_t at = strlen(declaration); at-- > 0;) {
        if (declaration[at] == ')') {
            depth++;
        } else if (declaration[at] == '(' && --depth == 0) {
            declaration[at] = '\0';
            return;
        }
    }
}

void bb_demangle(const char *symbol, char *name, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bb_snprintf(name, size, "%s", symbol);
    if (strncmp(symbol, "_Z", 2) != 0)
        return;
    pthread_once(&once, load_demangler);
    char *declaration = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
    if (!declaration)
        return;
    remove_parameters(declaration);
    size_t skipped = strncmp(declaration, "void ", strlen("void ")) == 0 ? strlen("void ") : 0;
    bb_snprintf(name, size, "%s", declaration + skipped);
    free(declaration);
}
