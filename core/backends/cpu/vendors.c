#include "core/backends/cpu/vendors.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "core/base/format.h"

/* Calls a function that has no arguments and returns a number, or returns 0 if there is none.
 * BLIS's integers may have 32 or 64 bits. On a little-endian machine an int reads either. */
static int call_getter(void *library, const char *symbol)
{
    int (*get)(void) = dlsym(library, symbol);
    return get ? get() : 0;
}

static void call_setter(void *library, const char *symbol, int value)
{
    void (*set)(int64_t) = dlsym(library, symbol);
    if (set)
        set(value);
}

static void openblas_version(void *library, char *text, size_t size)
{
    const char *(*get_config)(void) = dlsym(library, "openblas_get_config");
    bb_snprintf(text, size, "%s", get_config());
}

static int openblas_threads(void *library)
{
    return call_getter(library, "openblas_get_num_threads");
}

static void openblas_set_threads(void *library, int threads)
{
    call_setter(library, "openblas_set_num_threads", threads);
}

static void blis_version(void *library, char *text, size_t size)
{
    const char *(*get_version)(void) = dlsym(library, "bli_info_get_version_str");
    bb_snprintf(text, size, "BLIS %s", get_version());
}

/* BLIS has either a total or a number of threads for each of its five loops. One that was not set
 * is -1, and a build without threading ignores them all. */
static int blis_threads(void *library)
{
    static const char *const loops[] = {"bli_thread_get_jc_nt", "bli_thread_get_pc_nt",
                                        "bli_thread_get_ic_nt", "bli_thread_get_jr_nt",
                                        "bli_thread_get_ir_nt"};
    if (!call_getter(library, "bli_info_get_enable_threading"))
        return 1;
    int product = 1;
    for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
        int ways = call_getter(library, loops[i]);
        if (ways > 1)
            product *= ways;
    }
    int total = call_getter(library, "bli_thread_get_num_threads");
    return product == 1 && total > 1 ? total : product;
}

static void blis_set_threads(void *library, int threads)
{
    call_setter(library, "bli_thread_set_num_threads", threads);
}

/* MKL's text is a sentence, such as "Intel(R) oneAPI Math Kernel Library Version 2026.1-Product
 * Build 20260612 for ...". */
static void mkl_version(void *library, char *text, size_t size)
{
    void (*get_version)(char *, int) = dlsym(library, "MKL_Get_Version_String");
    char sentence[200] = "";
    get_version(sentence, sizeof sentence - 1);
    const char *number = strstr(sentence, "Version ");
    number = number ? number + strlen("Version ") : sentence;
    bb_snprintf(text, size, "MKL %.*s", (int)strcspn(number, " -"), number);
}

static int mkl_threads(void *library)
{
    return call_getter(library, "MKL_Get_Max_Threads");
}

static void mkl_set_threads(void *library, int threads)
{
    call_setter(library, "MKL_Set_Num_Threads", threads);
}

static void no_version(void *library, char *text, size_t size)
{
    (void)library;
    bb_snprintf(text, size, "%s", "");
}

static int unknown_threads(void *library)
{
    (void)library;
    return 0;
}

static void ignore_threads(void *library, int threads)
{
    (void)library, (void)threads;
}

const bb_vendor *bb_vendor_of(void *library)
{
    static const bb_vendor vendors[] = {
        {"OpenBLAS", "openblas_get_config", openblas_version, openblas_threads,
         openblas_set_threads},
        {"BLIS", "bli_info_get_version_str", blis_version, blis_threads, blis_set_threads},
        {"MKL", "MKL_Get_Version_String", mkl_version, mkl_threads, mkl_set_threads},
        {"CBLAS", NULL, no_version, unknown_threads, ignore_threads},
    };
    const bb_vendor *vendor = vendors;
    while (vendor->marker && !dlsym(library, vendor->marker))
        vendor++;
    return vendor;
}
