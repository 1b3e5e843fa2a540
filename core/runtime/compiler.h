/* CUDA C++ to machine code, by NVRTC. It needs neither a GPU nor, to be built, a toolkit. */
#ifndef BB_RUNTIME_COMPILER_H
#define BB_RUNTIME_COMPILER_H

#include <stddef.h>

#include "core/base/error.h"

typedef struct {
    void *library;
    char path[1024];
    int version; /* 13000 for 13.0 */
} bb_compiler;

typedef struct {
    const char *text, *file;
    const char *kernel; /* a name or a template's instance, as C++ spells it */
    const char *const *options;
    int option_count;
    /* Headers that are found before any file, all with the same text. */
    const char *const *stub_headers, *stub_header_text;
    int stub_header_count;
} bb_cuda_source;

/* All but the log are NULL if the source has errors. */
typedef struct {
    char *image, *symbol, *ptx, *log;
} bb_compiled;

/* A driver cannot load the code of a later generation than its own, `newest`. */
bool bb_compiler_load(int newest, bb_compiler *compiler, bb_error *error);

/* Errors in the source are no failure. Free the result even after one. */
bool bb_compile(const bb_compiler *compiler, const bb_cuda_source *source, bb_compiled *compiled,
                bb_error *error);
void bb_compiled_free(bb_compiled *compiled);

#endif
