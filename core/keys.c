#include "core/keys.h"

#include <strings.h>

#include "core/text.h"

/* clang-format off */
static const bb_choice types[] = {
    {"f16", "h"}, {"bf16"}, {"tf32"}, {"f32", "s"}, {"f64", "d"}, {"cf32", "c"}, {"cf64", "z"},
    {"i8"}, {"i32"}, {"e4m3"}, {"e5m2"}, {"e2m1"}, {0}};
static const bb_choice computes[] = {
    {"f16", "16F"}, {"f16_pedantic", "16F_PEDANTIC"},
    {"f32", "32F"}, {"f32_pedantic", "32F_PEDANTIC"}, {"tf32", "32F_FAST_TF32"},
    {"f32_fast_f16", "32F_FAST_16F"}, {"f32_fast_bf16", "32F_FAST_16BF"},
    {"f64", "64F"}, {"f64_pedantic", "64F_PEDANTIC"},
    {"i32", "32I"}, {"i32_pedantic", "32I_PEDANTIC"}, {0}};
static const bb_choice operations[] = {{"N"}, {"T"}, {"C"}, {0}};
static const bb_choice sides[] = {{"L", "left"}, {"R", "right"}, {0}};
static const bb_choice triangles[] = {{"L", "lower"}, {"U", "upper"}, {0}};
static const bb_choice diagonals[] = {{"N", "nonunit"}, {"U", "unit"}, {0}};
const bb_choice bb_switch[] = {{"false"}, {"true"}, {0}};
static const bb_choice maths[] = {
    {"default"}, {"pedantic"}, {"tf32"}, {"bf16x9"}, {"fixed_point"}, {0}};
static const bb_choice reductions[] = {{"any"}, {"compute"}, {0}};
static const bb_choice places[] = {{"host"}, {"device"}, {0}};
static const bb_choice atomics[] = {{"not_allowed"}, {"allowed"}, {0}};
static const bb_choice emulations[] = {{"default"}, {"performant"}, {"eager"}, {0}};
static const bb_choice modes[] = {{"burst"}, {"sustained"}, {"latency"}, {0}};
static const bb_choice caches[] = {{"warm"}, {0}};
static const bb_choice fills[] = {{"uniform"}, {"normal"}, {"integers"}, {"zeros"}, {0}};

/* Every whole number up to here is exact in a double, and so in any reader of JSON. */
#define MOST (INT64_C(1) << 53)

#define CHOICE(name, group, choices, standard, help) \
    [BB_KEY_##name] = {#name, BB_GROUP_##group, help, choices, standard, 0, 0}
#define NUMBER(name, group, least, most, standard, help) \
    [BB_KEY_##name] = {#name, BB_GROUP_##group, help, NULL, standard, least, most}

const bb_key_info bb_keys[BB_KEY_COUNT] = {
    CHOICE(atype, TYPE, types, BB_AUTO, "type of A"),
    CHOICE(btype, TYPE, types, BB_AUTO, "type of B"),
    CHOICE(ctype, TYPE, types, BB_AUTO, "type of C"),
    CHOICE(outtype, TYPE, types, BB_AUTO, "type of the result; out of place if it is not ctype"),
    CHOICE(compute, TYPE, computes, BB_AUTO, "type of the arithmetic"),
    CHOICE(side, FLAG, sides, 0, "side on which A stands"),
    CHOICE(uplo, FLAG, triangles, 0, "triangle that is stored"),
    CHOICE(trans, FLAG, operations, 0, "op(A): as it is, transposed, or conjugated too"),
    CHOICE(transa, FLAG, operations, 0, "op(A): as it is, transposed, or conjugated too"),
    CHOICE(transb, FLAG, operations, 0, "op(B): as it is, transposed, or conjugated too"),
    CHOICE(diag, FLAG, diagonals, 0, "whether the diagonal is taken to be 1"),
    NUMBER(m, DIMENSION, 0, MOST, BB_AUTO, "rows"),
    NUMBER(n, DIMENSION, 0, MOST, BB_AUTO, "columns, or the length of a vector"),
    NUMBER(k, DIMENSION, 0, MOST, BB_AUTO, "terms in each sum"),
    NUMBER(lda, STEP, 0, MOST, BB_AUTO, "leading dimension of A"),
    NUMBER(ldb, STEP, 0, MOST, BB_AUTO, "leading dimension of B"),
    NUMBER(ldc, STEP, 0, MOST, BB_AUTO, "leading dimension of C"),
    NUMBER(incx, STEP, -MOST, MOST, 1, "increment of x"),
    NUMBER(incy, STEP, -MOST, MOST, 1, "increment of y"),
    NUMBER(algo, FLAG, -1, 115, -1, "cublasGemmAlgo_t's number, for gemmex"),
    CHOICE(fast_accum, LT, bb_switch, 0, "whether FP8 sums stay in the tensor cores' precision"),
    CHOICE(math, HANDLE, maths, 0, "cuBLAS's math mode"),
    CHOICE(reduction, HANDLE, reductions, 0, "type in which split sums may be added up"),
    CHOICE(pointer_mode, HANDLE, places, 0, "where scalars and scalar results lie"),
    CHOICE(atomics, HANDLE, atomics, 0, "whether cuBLAS may use atomic operations"),
    NUMBER(workspace, HANDLE, 0, MOST, BB_AUTO, "bytes of workspace, or auto for NVIDIA's advice"),
    NUMBER(sm_count, HANDLE, 0, INT32_MAX, 0, "multiprocessors to aim for; 0 is all"),
    CHOICE(emulation, HANDLE, emulations, 0, "when an emulating math mode is used"),
    CHOICE(mode, METHOD, modes, 0, "what is timed"),
    CHOICE(cache, METHOD, caches, 0, "state of the cache when a call starts"),
    CHOICE(fill, METHOD, fills, 0, "data on which calls are timed"),
    NUMBER(seed, METHOD, 0, MOST, 1, "seed of all data"),
};
/* clang-format on */

void bb_keys_reset(int64_t value[BB_KEY_COUNT])
{
    for (int key = 0; key < BB_KEY_COUNT; key++)
        value[key] = bb_keys[key].standard;
}

bool bb_key_choose(bb_key key, const char *name, int64_t *value)
{
    const bb_choice *choices = bb_keys[key].choices;
    for (int i = 0; choices[i].name; i++) {
        if (strcasecmp(name, choices[i].name) == 0 ||
            (choices[i].alias && strcasecmp(name, choices[i].alias) == 0)) {
            *value = i;
            return true;
        }
    }
    return false;
}

void bb_key_list_choices(bb_key key, char *text, size_t size)
{
    const bb_choice *choices = bb_keys[key].choices;
    for (int i = 0; choices[i].name; i++) {
        const char *separator = choices[i + 1].name ? ", " : " or ";
        bb_append(text, size, "%s%s", i ? separator : "", choices[i].name);
    }
}

const char *bb_choice_name(bb_key key, int64_t value)
{
    return bb_keys[key].choices[value].name;
}

const char *bb_type_name(int64_t type)
{
    return types[type].name;
}
