#include "core/backends/cpu/cblas.h"

#include <dlfcn.h>

#include "core/base/dynlib.h"
#include "core/base/format.h"
#include "core/runtime/buffer.h"

/* The first value of each of the enumerations that the CBLAS standard fixes. */
enum { COLUMN_MAJOR = 102, NO_TRANS = 111, UPPER = 121, NON_UNIT = 131, LEFT = 141 };

typedef void invoker(void *function, const bb_call *call);

/* CBLAS counts from 0, and also says 0 where there is no element. */
static void store_index(const bb_call *call, size_t index)
{
    bool empty = call->operand[call->form.left].rows == 0;
    bb_call_store_index(call, empty ? 0 : (int64_t)index + 1);
}

/* CBLAS libraries disagree on a negative increment for a single vector, which cuBLAS takes to mean
 * that it is empty. */
static int64_t size_of(const bb_call *call, bb_key key)
{
    bool empty = call->routine->level == 1 && bb_span(&call->operand[BB_SLOT_x]) == 0;
    return empty ? 0 : call->value[key];
}

/* CBLAS's trmm works in place, so B is first copied to C, and that is timed too. */
static bb_call in_place(const bb_call *call)
{
    bb_matrix from = bb_call_matrix(call, BB_SLOT_B), to = bb_call_matrix(call, BB_SLOT_C);
    for (int64_t j = 0; from.rows > 0 && j < from.columns; j++)
        memmove((char *)to.data + bb_elements_bytes(to.type, j * to.ld),
                (char *)from.data + bb_elements_bytes(to.type, j * from.ld),
                bb_elements_bytes(to.type, from.rows));
    bb_call moved = *call;
    moved.data[BB_SLOT_B] = to.data;
    moved.value[BB_KEY_ldb] = to.ld;
    return moved;
}

/* clang-format off */

/* For each kind of argument, its type and its value. Real scalars go by value. */
#define AS_KEY(use, name, value_) use(int, (int)(value_))
#define AS_OP(use, name) AS_KEY(use, name, NO_TRANS + call->value[BB_KEY_##name])
#define AS_SIDE(use, name) AS_KEY(use, name, LEFT + call->value[BB_KEY_##name])
#define AS_UPLO(use, name) AS_KEY(use, name, UPPER + BB_UPLO_UPPER - call->value[BB_KEY_##name])
#define AS_DIAG(use, name) AS_KEY(use, name, NON_UNIT + call->value[BB_KEY_##name])
#define AS_SIZE(use, name) AS_KEY(use, name, size_of(call, BB_KEY_##name))
#define AS_LD(use, name) AS_KEY(use, name, call->value[BB_KEY_##name])
#define AS_IN(use, name, ...) use(const void *, call->data[BB_SLOT_##name])
#define AS_INOUT(use, name, ...) use(void *, call->data[BB_SLOT_##name])
#define AS_OUT AS_INOUT
#define AS_INDEX(...)
#define AS_RESULT(...)
#define AS_SCALAR(use, name, T) SCALAR_##T(use, call->data[BB_SLOT_##name])
#define AS_NUMBER AS_SCALAR
#define SCALAR_S(use, address) use(float, *(const float *)(address))
#define SCALAR_D(use, address) use(double, *(const double *)(address))
#define SCALAR_C(use, address) use(const void *, address)
#define SCALAR_Z SCALAR_C
#define SCALAR_real_S SCALAR_S
#define SCALAR_real_C SCALAR_S
#define SCALAR_real_D SCALAR_D
#define SCALAR_real_Z SCALAR_D

typedef float real_of_S, real_of_C;
typedef double real_of_D, real_of_Z;

#define TYPE_OF(type, value) , type
#define VALUE_OF(type, value) , value
#define TYPES(kind, ...) AS_##kind(TYPE_OF, __VA_ARGS__)
#define VALUES(kind, ...) AS_##kind(VALUE_OF, __VA_ARGS__)
#define AFTER_FIRST(first, ...) __VA_ARGS__
#define LIST(...) AFTER_FIRST(__VA_ARGS__)
#define ALL(ARGS, of, T) LIST(ARGS(of, T, real_##T))
#define RETURNING(type, ARGS, T) ((type (*)(ALL(ARGS, TYPES, T)))function)(ALL(ARGS, VALUES, T))

#define CALL_MATRIX(ARGS, T) \
    ((void (*)(int, ALL(ARGS, TYPES, T)))function)(COLUMN_MAJOR, ALL(ARGS, VALUES, T))
#define CALL_IN_PLACE(ARGS, T) \
    bb_call moved = in_place(call); \
    call = &moved; \
    CALL_MATRIX(BB_ARGS_trsm, T)
#define CALL_VECTOR(ARGS, T) RETURNING(void, ARGS, T)
#define CALL_INDEX(ARGS, T) store_index(call, RETURNING(size_t, ARGS, T))
#define CALL_VALUE(ARGS, T) \
    *(real_of_##T *)call->data[BB_SLOT_result] = RETURNING(real_of_##T, ARGS, T)
#define CALL_SUB(ARGS, T) \
    ((void (*)(ALL(ARGS, TYPES, T), void *))function)(ALL(ARGS, VALUES, T), \
                                                      call->data[BB_SLOT_result])
#define CALL_NONE(ARGS, T) (void)function, (void)call

#define BB_ROUTINE(...)
#define BB_ENTRY(routine, name, T, symbol, convention, twin) \
    static void invoke_##name(void *function, const bb_call *call) \
    { \
        CALL_##convention(BB_ARGS_##routine, T); \
    }
#include "core/routines/all.def"

#define SYMBOL_NONE(name) NULL
#define SYMBOL_SUB(name) "cblas_" #name "_sub"
#define SYMBOL_VECTOR(name) "cblas_" #name
#define SYMBOL_MATRIX SYMBOL_VECTOR
#define SYMBOL_IN_PLACE SYMBOL_VECTOR
#define SYMBOL_INDEX SYMBOL_VECTOR
#define SYMBOL_VALUE SYMBOL_VECTOR

static const struct {
    const char *symbol;
    invoker *invoke;
} entries[BB_ENTRY_COUNT] = {
#define BB_ROUTINE(...)
#define BB_ENTRY(routine, name, T, symbol, convention, twin) \
    {SYMBOL_##convention(name), invoke_##name},
#include "core/routines/all.def"
};
/* clang-format on */

bool bb_cblas_load(bb_cblas *cblas, const char *path, bb_device_info *info, bb_error *error)
{
    const char *const given[] = {path, NULL};
    const char *const usual[] = {"libopenblas.so.0", "libcblas.so.3", "libblas.so.3", NULL};
    void *library;
    if (!bb_dynlib_open("a CBLAS", path ? given : usual, "cblas_sgemm",
                        "install OpenBLAS, or give a CBLAS with --library", &library, error))
        return false;
    bb_dynlib_path(library, "cblas_sgemm", info->library, sizeof info->library);
    const char *(*configuration)(void) = dlsym(library, "openblas_get_config");
    if (configuration)
        bb_snprintf(info->library_version, sizeof info->library_version, "%s", configuration());
    if (strstr(info->library_version, "USE64BITINT"))
        return bb_fail(error, BB_FAILED,
                       "%s takes 64-bit integers; give a 32-bit CBLAS with --library",
                       info->library);
    int (*threads)(void) = dlsym(library, "openblas_get_num_threads");
    if (threads)
        info->processors = threads();
    for (int id = 0; id < BB_ENTRY_COUNT; id++)
        cblas->functions[id] = entries[id].symbol ? dlsym(library, entries[id].symbol) : NULL;
    return true;
}

static bool prepare(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    const bb_cblas *cblas = prepared->handle->device->state;
    if (!call->entry || !cblas->functions[call->entry->id])
        return bb_fail(error, BB_UNSUPPORTED,
                       "CBLAS has no %s in %s; impl=reference runs it on the host, unchecked",
                       call->entry ? call->entry->name : call->routine->name,
                       bb_precision_name(call->value));
    if (!bb_impl_check_classic(prepared, call, "impl=reference runs it on the host, unchecked",
                               error))
        return false;
    if (call->ilp64)
        return bb_fail(error, BB_UNSUPPORTED,
                       "CBLAS has no _64 functions, and takes sizes and extents below 2^31");
    prepared->symbol = entries[call->entry->id].symbol;
    prepared->state = cblas->functions[call->entry->id];
    return true;
}

static bool run(bb_prepared *prepared, const bb_call *call, bb_error *error)
{
    (void)error;
    entries[call->entry->id].invoke(prepared->state, call);
    return true;
}

const bb_impl bb_cblas_impl = {"cblas", false, prepare, run, NULL};
