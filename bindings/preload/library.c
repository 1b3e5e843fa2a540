#include "bindings/preload/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>

#include "bindings/preload/counts.h"
#include "bindings/preload/tuning_file.h"

typedef struct {
    int skipped; /* So many libraries of that name are still to be passed over. */
    char path[PATH_MAX];
} library_search;

static int copy_library_path(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    library_search *search = context;
    if (!strstr(loaded->dlpi_name, "libcublas") || search->skipped-- > 0)
        return 0;
    bb_snprintf(search->path, sizeof search->path, "%s", loaded->dlpi_name);
    return 1;
}

/* RTLD_NEXT would not find a library that Python has loaded privately. A library that has the
 * function is never closed, so that the address stays valid. */
void *bb_find_function(const char *name, const char *version)
{
    for (int index = 0;; index++) {
        library_search search = {index};
        /* dlopen must not be called while dl_iterate_phdr holds the loader's lock. */
        if (!dl_iterate_phdr(copy_library_path, &search))
            return NULL;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        void *function = library ? dlvsym(library, name, version) : NULL;
        if (function)
            return function;
        if (library)
            dlclose(library);
    }
}

static bool is_tuned_version(const bb_library *library)
{
    const bb_tuning *tuning = bb_tuning_of_process();
    if (!tuning)
        return false;
    int major = 0, minor = 0, patch = 0;
    library->cublasLtGetProperty(MAJOR_VERSION, &major);
    library->cublasLtGetProperty(MINOR_VERSION, &minor);
    library->cublasLtGetProperty(PATCH_LEVEL, &patch);
    char version[64];
    bb_snprintf(version, sizeof version, "cuBLAS %d.%d.%d", major, minor, patch);
    if (strcmp(version, tuning->library_version) == 0)
        return true;
    bb_warn_once("the tuning is for %s, but the program has %s, so no call is changed; tune again "
                 "with --library and the program's own libcublas",
                 tuning->library_version, version);
    return false;
}

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

#define FIND_LT(name) library->name = bb_find_function(#name, library->lt_version);
#define FIND_IN_BLAS(name) library->blas.name = bb_find_function(#name, library->lt_version);
#define FIND_CLASSIC(name) library->name = bb_find_function(#name, library->classic_version);

bool bb_library_open_lt(bb_library *library)
{
    if (library->has_lt)
        return library->is_tuned;
    pthread_mutex_lock(&opening);
    if (!library->has_lt) {
        BB_LT_GETTERS(FIND_LT)
        BB_BLAS_FUNCTIONS(FIND_IN_BLAS)
        library->is_tuned = library->cublasLtGetProperty && is_tuned_version(library);
        library->has_lt = true;
    }
    pthread_mutex_unlock(&opening);
    return library->is_tuned;
}

bool bb_library_open_classic(bb_library *library)
{
    if (!library->has_classic) {
        pthread_mutex_lock(&opening);
        if (!library->has_classic) {
            BB_CLASSIC_GETTERS(FIND_CLASSIC)
        }
        library->has_classic = true;
        pthread_mutex_unlock(&opening);
    }
    return bb_library_open_lt(library);
}

static bb_preload_driver driver;
static bool has_driver;

#define FIND_IN_DRIVER(name)                                                                       \
    driver.name = dlsym(library, #name);                                                           \
    if (!driver.name)                                                                              \
        return;

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
    BB_PRELOAD_DRIVER_FUNCTIONS(FIND_IN_DRIVER)
    has_driver = true;
}

const bb_preload_driver *bb_preload_driver_of_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return has_driver ? &driver : NULL;
}

static bool is_tuned_model(CUdevice gpu)
{
    const char *tuned_model = bb_tuning_of_process()->card;
    char model[256];
    if (driver.cuDeviceGetName(model, sizeof model, gpu) != CUDA_SUCCESS)
        return false;
    if (strcmp(model, tuned_model) == 0)
        return true;
    bb_warn_once("the tuning is for the %s, but GPU %d is the %s, so no call on it is changed",
                 tuned_model, gpu, model);
    return false;
}

int bb_current_tuned_gpu(void)
{
    enum { UNKNOWN, TUNED, OTHER };
    static atomic_int models[BB_MAX_GPUS];
    CUdevice gpu;
    if (!bb_preload_driver_of_process() || driver.cuCtxGetDevice(&gpu) != CUDA_SUCCESS || gpu < 0 ||
        gpu >= BB_MAX_GPUS)
        return -1;
    if (models[gpu] == UNKNOWN)
        models[gpu] = is_tuned_model(gpu) ? TUNED : OTHER;
    return models[gpu] == TUNED ? gpu : -1;
}
