#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/dynlib.h"
#include "core/base/format.h"
#include "core/numeric/dtype.h"
#include "core/runtime/compiler.h"

/* Without the header, the prototypes below stand alone. With it, they are held against it. */
#if __has_include(<nvrtc.h>)
#include <nvrtc.h>
#define AS_IN_HEADER(name, ...)                                                                    \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), nvrtcResult(__VA_ARGS__)), #name);
#else
typedef enum { NVRTC_SUCCESS, NVRTC_ERROR_OUT_OF_MEMORY } nvrtcResult;
typedef struct nvrtc_program *nvrtcProgram;
#define AS_IN_HEADER(name, ...)
#endif

#define FUNCTIONS(_)                                                                               \
    _(nvrtcVersion, int *, int *)                                                                  \
    _(nvrtcCreateProgram, nvrtcProgram *, const char *, const char *, int, const char *const *,    \
      const char *const *)                                                                         \
    _(nvrtcDestroyProgram, nvrtcProgram *)                                                         \
    _(nvrtcAddNameExpression, nvrtcProgram, const char *)                                          \
    _(nvrtcCompileProgram, nvrtcProgram, int, const char *const *)                                 \
    _(nvrtcGetLoweredName, nvrtcProgram, const char *, const char **)                              \
    _(nvrtcGetProgramLogSize, nvrtcProgram, size_t *)                                              \
    _(nvrtcGetProgramLog, nvrtcProgram, char *)                                                    \
    _(nvrtcGetPTXSize, nvrtcProgram, size_t *)                                                     \
    _(nvrtcGetPTX, nvrtcProgram, char *)                                                           \
    _(nvrtcGetCUBINSize, nvrtcProgram, size_t *)                                                   \
    _(nvrtcGetCUBIN, nvrtcProgram, char *)

FUNCTIONS(AS_IN_HEADER)

#define POINTER(name, ...) nvrtcResult (*(name))(__VA_ARGS__);
typedef struct {
    FUNCTIONS(POINTER)
} interface;

enum { NEWEST = 13, OLDEST = 12, PLACES = 3, PATH_SIZE = 1024 };

static bool look_up(void *library, interface *nvrtc)
{
    bool found = true;
#define LOOK_UP(name, ...) found &= (nvrtc->name = dlsym(library, #name)) != NULL;
    FUNCTIONS(LOOK_UP)
    return found;
}

bool bb_compiler_load(int newest, bb_compiler *compiler, bb_error *error)
{
    const char *home = getenv("CUDA_HOME");
    const char *const folders[PLACES] = {home, NULL, "/usr/local/cuda"};
    char paths[PLACES * (NEWEST - OLDEST + 1)][PATH_SIZE];
    const char *names[PLACES * (NEWEST - OLDEST + 1) + 1] = {0};
    int count = 0;
    for (int major = (int)bb_min(NEWEST, newest); major >= OLDEST; major--) {
        for (int place = !home; place < PLACES; place++, count++) {
            bb_snprintf(paths[count], PATH_SIZE, "%s%slibnvrtc.so.%d",
                        folders[place] ? folders[place] : "", folders[place] ? "/lib64/" : "",
                        major);
            names[count] = paths[count];
        }
    }
    *compiler = (bb_compiler){0};
    if (!bb_dynlib_open("NVRTC", names, "nvrtcVersion",
                        "install it, or set CUDA_HOME to a CUDA Toolkit", &compiler->library,
                        error))
        return false;
    bb_dynlib_path(compiler->library, "nvrtcVersion", compiler->path, sizeof compiler->path);
    interface nvrtc;
    int major = 0, minor = 0;
    if (!look_up(compiler->library, &nvrtc) || nvrtc.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return bb_fail(error, BB_FAILED, "%s is not a whole NVRTC; reinstall it", compiler->path);
    compiler->version = 1000 * major + 10 * minor;
    return true;
}

static nvrtcResult fetch(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t *),
                         nvrtcResult (*get)(nvrtcProgram, char *), char **bytes)
{
    size_t size = 0;
    nvrtcResult result = measure(program, &size);
    if (result != NVRTC_SUCCESS || size == 0)
        return result;
    *bytes = calloc(size + 1, 1);
    return *bytes ? get(program, *bytes) : NVRTC_ERROR_OUT_OF_MEMORY;
}

static nvrtcResult create(const interface *nvrtc, const bb_cuda_source *source,
                          nvrtcProgram *program)
{
    const char **texts =
        (const char **)calloc((size_t)source->stub_header_count + 1, sizeof *texts);
    if (!texts)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    for (int i = 0; i < source->stub_header_count; i++)
        texts[i] = source->stub_header_text;
    nvrtcResult result =
        nvrtc->nvrtcCreateProgram(program, source->text, source->file, source->stub_header_count,
                                  texts, source->stub_headers);
    free((void *)texts);
    return result ? result : nvrtc->nvrtcAddNameExpression(*program, source->kernel);
}

static nvrtcResult collect(const interface *nvrtc, nvrtcProgram program, const char *kernel,
                           bb_compiled *compiled)
{
    const char *symbol = NULL;
    nvrtcResult result = nvrtc->nvrtcGetLoweredName(program, kernel, &symbol);
    if (!result && !(compiled->symbol = strdup(symbol)))
        result = NVRTC_ERROR_OUT_OF_MEMORY;
    if (!result)
        result = fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, &compiled->ptx);
    if (!result)
        result = fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, &compiled->image);
    return result;
}

bool bb_compile(const bb_compiler *compiler, const bb_cuda_source *source, bb_compiled *compiled,
                bb_error *error)
{
    *compiled = (bb_compiled){0};
    interface nvrtc;
    nvrtcProgram program = NULL;
    look_up(compiler->library, &nvrtc);
    nvrtcResult result = create(&nvrtc, source, &program);
    if (!result) {
        bool right = !nvrtc.nvrtcCompileProgram(program, source->option_count, source->options);
        result =
            fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &compiled->log);
        if (!result && right)
            result = collect(&nvrtc, program, source->kernel, compiled);
    }
    if (program)
        nvrtc.nvrtcDestroyProgram(&program);
    return !result || bb_fail(error, BB_FAILED, "NVRTC failed with nvrtcResult %d", (int)result);
}

void bb_compiled_free(bb_compiled *compiled)
{
    free(compiled->image);
    free(compiled->symbol);
    free(compiled->ptx);
    free(compiled->log);
    *compiled = (bb_compiled){0};
}
