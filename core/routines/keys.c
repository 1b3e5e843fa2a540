#include "core/routines/keys.h"

#include <inttypes.h>
#include <strings.h>

#include "core/routines/lt_algo.h"

/* The value of a choice is its index, so these lists are in the order of the matching enums. */
/* clang-format off */
#define OPERAND_TYPES \
    {"f16", "h"}, {"bf16"}, {"tf32"}, {"f32", "s"}, {"f64", "d"}, {"cf32", "c"}, {"cf64", "z"}, \
    {"i8"}, {"i32"}, {"ci8"}, {"e4m3"}, {"e5m2"}, {"e2m1"}
static const bb_choice types[] = {OPERAND_TYPES, {0}};
static const bb_choice buffer_types[] = {OPERAND_TYPES, {"ue8m0"}, {"bit"}, {0}};
static const bb_choice compute_types[] = {
    {"f16", "16F"}, {"f16_pedantic", "16F_PEDANTIC"},
    {"f32", "32F"}, {"f32_pedantic", "32F_PEDANTIC"}, {"tf32", "32F_FAST_TF32"},
    {"f32_fast_f16", "32F_FAST_16F"}, {"f32_fast_bf16", "32F_FAST_16BF"},
    {"f64", "64F"}, {"f64_pedantic", "64F_PEDANTIC"},
    {"i32", "32I"}, {"i32_pedantic", "32I_PEDANTIC"}, {0}};
static const bb_choice operations[] = {{"N"}, {"T"}, {"C"}, {0}};
static const bb_choice sides[] = {{"L", "left"}, {"R", "right"}, {0}};
static const bb_choice triangles[] = {{"L", "lower"}, {"U", "upper"}, {0}};
static const bb_choice diagonals[] = {{"N", "nonunit"}, {"U", "unit"}, {0}};
const bb_choice bb_boolean_choices[] = {{"false"}, {"true"}, {0}};
static const bb_choice orders[] = {
    {"col", "CCC"}, {"RCC"}, {"CRC"}, {"RRC"}, {"CCR"}, {"RCR"}, {"CRR"}, {"row", "RRR"}, {0}};
static const bb_choice matrix_subsets[] = {
    {"none"}, {"A"}, {"B"}, {"AB"}, {"C"}, {"AC"}, {"BC"}, {"ABC"},
    {"D"}, {"AD"}, {"BD"}, {"ABD"}, {"CD"}, {"ACD"}, {"BCD"}, {"ABCD"}, {0}};
#define EPILOGUE(name, ...) {#name},
static const bb_choice epilogues[] = {BB_EPILOGUES(EPILOGUE) {0}};
static const bb_choice scales[] = {
    {"none"}, {"scalar", "tensorwise"}, {"vector", "rowwise"}, {"vec128"}, {"block128"}, {"mx"},
    {"nv"}, {0}};
static const bb_choice scalars[] = {{"none"}, {"scalar", "tensorwise"}, {0}};
static const bb_choice math_modes[] = {
    {"default"}, {"pedantic"}, {"tf32"}, {"bf16x9"}, {"fixed_point"}, {0}};
static const bb_choice reductions[] = {{"any"}, {"compute"}, {"none"}, {0}};
static const bb_choice mantissa_controls[] = {{"dynamic"}, {"fixed"}, {0}};
static const bb_choice pointer_modes[] = {{"host"}, {"device"}, {0}};
static const bb_choice atomics[] = {{"not_allowed"}, {"allowed"}, {0}};
static const bb_choice emulations[] = {{"default"}, {"performant"}, {"eager"}, {0}};
static const bb_choice modes[] = {
    {"burst"}, {"sustained"}, {"latency"}, {"counted"}, {"untimed"}, {"quick"}, {0}};
static const bb_choice caches[] = {{"warm"}, {"cold"}, {0}};
static const bb_choice transfers[] = {{"none"}, {"pinned"}, {"pageable"}, {0}};
static const bb_choice fills[] = {
    {"uniform"}, {"normal"}, {"integers"}, {"zeros"}, {"positive"}, {"exponents"},
    {"cancelling", "canceling"}, {0}};

/* Every integer up to this limit is exact in a double, and therefore in any JSON reader. */
#define LIMIT (INT64_C(1) << 53)

#define QUOTED(value) #value
#define UNLESS_GIVEN(value) "; " QUOTED(value) " unless given"

#define MANTISSA (BB_KEYS_HANDLE | BB_KEY_SETS_MANTISSA | BB_KEY_YIELDS_TO_VAR)

/* A key's flags follow its help text, if it has any. */
#define CHOICE(name, group, choices, default_value, help, ...) \
    [BB_KEY_##name] = {#name, help, choices, default_value, 0, 0, BB_GROUP_##group, __VA_ARGS__}
#define NUMBER(name, group, minimum, maximum, default_value, help, ...) \
    [BB_KEY_##name] = \
        {#name, help, NULL, default_value, minimum, maximum, BB_GROUP_##group, __VA_ARGS__}

const bb_key_info bb_keys[BB_KEY_COUNT] = {
    CHOICE(atype, TYPE, types, BB_AUTO, "type of A",
           BB_KEYS_MATRIX_TYPES | BB_KEY_IMPLIES_PRECISION),
    CHOICE(btype, TYPE, types, BB_AUTO, "type of B", BB_KEYS_MATRIX_TYPES),
    CHOICE(ctype, TYPE, types, BB_AUTO, "type of C", BB_KEYS_MATRIX_TYPES),
    CHOICE(outtype, TYPE, types, BB_AUTO, "type of the result; out of place if it is not ctype",
           BB_KEYS_RESULT_TYPES),
    CHOICE(compute, TYPE, compute_types, BB_AUTO, "type of the arithmetic", BB_KEYS_RESULT_TYPES),
    CHOICE(xtype, TYPE, types, BB_AUTO, "type of x", BB_KEY_IMPLIES_PRECISION),
    CHOICE(ytype, TYPE, types, BB_AUTO, "type of y"),
    CHOICE(resulttype, TYPE, types, BB_AUTO, "type of the result"),
    CHOICE(alphatype, TYPE, types, BB_AUTO, "type of alpha"),
    CHOICE(cstype, TYPE, types, BB_AUTO, "type of c and s"),
    CHOICE(abtype, TYPE, types, BB_AUTO, "type of a and b", BB_KEY_IMPLIES_PRECISION),
    CHOICE(paramtype, TYPE, types, BB_AUTO, "type of param"),
    CHOICE(d1type, TYPE, types, BB_AUTO, "type of d1"),
    CHOICE(d2type, TYPE, types, BB_AUTO, "type of d2"),
    CHOICE(x1type, TYPE, types, BB_AUTO, "type of x1", BB_KEY_IMPLIES_PRECISION),
    CHOICE(y1type, TYPE, types, BB_AUTO, "type of y1"),
    CHOICE(executiontype, TYPE, types, BB_AUTO, "type of a level 1 routine's arithmetic"),
    CHOICE(side, FLAG, sides, 0, "side on which A stands"),
    CHOICE(uplo, FLAG, triangles, 0, "triangle that is stored"),
    CHOICE(trans, FLAG, operations, 0, "op(A): as it is, transposed, or conjugated too"),
    CHOICE(transa, FLAG, operations, 0, "op(A): as it is, transposed, or conjugated too"),
    CHOICE(transb, FLAG, operations, 0, "op(B): as it is, transposed, or conjugated too"),
    CHOICE(diag, FLAG, diagonals, 0, "whether the diagonal is taken to be 1"),
    NUMBER(m, DIMENSION, 0, LIMIT, BB_AUTO, "rows"),
    NUMBER(n, DIMENSION, 0, LIMIT, BB_AUTO, "columns, or the length of a vector"),
    NUMBER(k, DIMENSION, 0, LIMIT, BB_AUTO, "terms in each sum, or a band's diagonals on one side"),
    NUMBER(nrhs, DIMENSION, 0, LIMIT, BB_AUTO, "right-hand sides"),
    NUMBER(kl, FLAG, 0, LIMIT, BB_BAND_WIDTH, "diagonals of a band below the main one"),
    NUMBER(ku, FLAG, 0, LIMIT, BB_BAND_WIDTH, "diagonals of a band above the main one"),
    NUMBER(group_count, FLAG, 0, 1000000, 2, "the number of groups"),
    NUMBER(group_size, FLAG, 0, INT32_MAX, 1, "the batch count of each group"),
    NUMBER(lda, LD, 0, LIMIT, BB_AUTO, "leading dimension of A"),
    NUMBER(ldb, LD, 0, LIMIT, BB_AUTO, "leading dimension of B"),
    NUMBER(ldc, LD, 0, LIMIT, BB_AUTO, "leading dimension of C; in gemm, 0 repeats one column"),
    NUMBER(lda_inv, LD, 0, LIMIT, BB_AUTO, "leading dimension of Ainv"),
    NUMBER(incx, LD, -LIMIT, LIMIT, 1, "increment of x"),
    NUMBER(incy, LD, -LIMIT, LIMIT, 1, "increment of y"),
    NUMBER(stridex, LD, 0, LIMIT, BB_AUTO, "elements from one x to the next; 0 shares one"),
    NUMBER(stridey, LD, 0, LIMIT, BB_AUTO, "elements from one y to the next"),
    NUMBER(aligna, LD, 1, 256, BB_AUTO, "bytes to which A is aligned; 256 or more unless given",
           BB_KEY_ALIGNS),
    NUMBER(alignb, LD, 1, 256, BB_AUTO, "bytes to which B is aligned; 256 or more unless given",
           BB_KEY_ALIGNS),
    NUMBER(alignc, LD, 1, 256, BB_AUTO, "bytes to which C and D are aligned; 256 or more unless given",
           BB_KEY_ALIGNS),
    NUMBER(alignx, LD, 1, 256, BB_AUTO, "bytes to which x is aligned; 256 or more unless given",
           BB_KEY_ALIGNS),
    NUMBER(aligny, LD, 1, 256, BB_AUTO, "bytes to which y is aligned; 256 or more unless given",
           BB_KEY_ALIGNS),
    NUMBER(flag, FLAG, -2, 1, -1, "the first element of rotm's param", BB_KEYS_ROTM),
    CHOICE(pivoting, FLAG, bb_boolean_choices, 1, "whether there are row swaps P", BB_KEYS_PIVOTING),
    CHOICE(order, LAYOUT, orders, 0, "column- or row-major; or a letter each for A, B and C",
           BB_KEYS_LAYOUT),
    NUMBER(batch, LAYOUT, 0, INT32_MAX, 1, "the batch count", BB_KEYS_LAYOUT),
    NUMBER(stridea, LAYOUT, 0, LIMIT, BB_AUTO, "elements from one A to the next; 0 shares one",
           BB_KEYS_LAYOUT),
    NUMBER(strideb, LAYOUT, 0, LIMIT, BB_AUTO, "elements from one B to the next; 0 shares one",
           BB_KEYS_LAYOUT),
    NUMBER(stridec, LAYOUT, 0, LIMIT, BB_AUTO, "elements from one C to the next", BB_KEYS_LAYOUT),
    CHOICE(pinned, LAYOUT, matrix_subsets, 0, "matrices that lie in pinned host memory",
           BB_KEYS_LAYOUT | BB_KEY_PINS),
    CHOICE(pointer_array, LT, bb_boolean_choices, 0, "whether a batch is an array of pointers",
           BB_KEYS_MATMUL | BB_KEY_YIELDS_TO_VAR),
    CHOICE(vector_alpha, LT, bb_boolean_choices, 0, "whether each row has an alpha of its own",
           BB_KEYS_MATMUL | BB_KEY_YIELDS_TO_VAR),
    CHOICE(out_of_place, LT, bb_boolean_choices, 0, "whether the result is a matrix D apart from C",
           BB_KEYS_MATMUL | BB_KEY_FOLLOWS_TYPES),
    NUMBER(ldd, LT, 0, LIMIT, BB_AUTO, "leading dimension of D; ldc unless given", BB_KEYS_MATMUL),
    NUMBER(strided, LT, 0, LIMIT, BB_AUTO, "elements from one D to the next", BB_KEYS_MATMUL),
    CHOICE(epilogue, LT, epilogues, 0, "what is done to the result", BB_KEYS_MATMUL),
    CHOICE(biastype, LT, types, BB_AUTO, "type of the bias or of its gradient", BB_KEYS_MATMUL),
    NUMBER(stridebias, LT, 0, LIMIT, BB_AUTO, "elements from one bias to the next; 0 shares one",
           BB_KEYS_MATMUL),
    CHOICE(auxtype, LT, types, BB_AUTO, "type of GELU's auxiliary matrix", BB_KEYS_MATMUL),
    NUMBER(ldaux, LT, 0, LIMIT, BB_AUTO, "leading dimension of the auxiliary matrix",
           BB_KEYS_MATMUL),
    CHOICE(ascale, LT, scales, 0, "scales of A", BB_KEYS_MATMUL | BB_KEY_FOLLOWS_TYPES),
    CHOICE(bscale, LT, scales, 0, "scales of B", BB_KEYS_MATMUL | BB_KEY_FOLLOWS_TYPES),
    CHOICE(cscale, LT, scalars, 0, "scale of C", BB_KEYS_MATMUL),
    CHOICE(dscale, LT, scalars, 0, "scale of the result", BB_KEYS_MATMUL | BB_KEY_FOLLOWS_TYPES),
    CHOICE(auxscale, LT, scalars, 0, "scale of GELU's auxiliary output", BB_KEYS_MATMUL),
    CHOICE(amax, LT, bb_boolean_choices, 0, "whether the result's largest magnitude is found",
           BB_KEYS_MATMUL),
    CHOICE(auxamax, LT, bb_boolean_choices, 0, "whether the amax of GELU's auxiliary output is found", BB_KEYS_MATMUL),
    CHOICE(fast_accum, LT, bb_boolean_choices, 0, "whether FP8 sums stay in the tensor cores' precision",
           BB_KEYS_MATMUL),
    NUMBER(algo, LT, -1, BB_ALGO_AUTOTUNE, BB_ALGO_DEFAULT,
           "the algorithm: h1, h2, ... from cuBLASLt's heuristic (h1 unless given), all, tuned, "
           "autotune, or an algo_in_full; for gemmex, a cublasGemmAlgo_t",
           BB_KEYS_MATMUL),
    CHOICE(math, HANDLE, math_modes, 0, "cuBLAS's math mode", BB_KEYS_HANDLE),
    CHOICE(reduction, HANDLE, reductions, 0, "type in which split sums may be added up, if any",
           BB_KEYS_HANDLE),
    CHOICE(pointer_mode, HANDLE, pointer_modes, 0, "where scalars and scalar results lie",
           BB_KEYS_HANDLE),
    CHOICE(atomics, HANDLE, atomics, 0, "whether cuBLAS may use atomic operations", BB_KEYS_HANDLE),
    NUMBER(workspace, HANDLE, 0, LIMIT, BB_AUTO, "bytes of workspace, or auto for NVIDIA's advice",
           BB_KEYS_HANDLE),
    NUMBER(sm_count, HANDLE, 0, INT32_MAX, 0, "SMs to aim for; 0 is all",
           BB_KEYS_HANDLE),
    CHOICE(emulation, HANDLE, emulations, 0, "when an emulating math mode is used", BB_KEYS_HANDLE),
    CHOICE(mantissa_control, HANDLE, mantissa_controls, 0,
           "whether fixed_point chooses its bits from the data", MANTISSA),
    NUMBER(max_mantissa_bits, HANDLE, 0, 4096, 0,
           "the most bits that fixed_point keeps; 0 leaves it to the library", MANTISSA),
    NUMBER(mantissa_offset, HANDLE, -48, 4096, 0,
           "bits that fixed_point adds to its dynamic choice", MANTISSA),
    CHOICE(int64, METHOD, bb_boolean_choices, 0, "whether the _64 function is called even for small sizes"),
    CHOICE(mode, METHOD, modes, 0, "how it is timed", BB_KEYS_SAMPLING),
    NUMBER(warmup, METHOD, 0, 1000000000, BB_AUTO,
           "untimed calls in counted mode" UNLESS_GIVEN(BB_DEFAULT_WARMUP), BB_KEYS_SAMPLING),
    NUMBER(repeats, METHOD, 1, 10000000, BB_AUTO,
           "timed calls in counted mode" UNLESS_GIVEN(BB_DEFAULT_REPEATS), BB_KEYS_SAMPLING),
    CHOICE(cache, METHOD, caches, 0, "state of the cache when a call starts", BB_KEYS_SAMPLING),
    CHOICE(transfer, METHOD, transfers, 0, "host memory from and to which each call copies",
           BB_KEYS_DATA),
    CHOICE(fill, METHOD, fills, 0, "data on which calls are timed", BB_KEYS_DATA),
    NUMBER(exponent_span, METHOD, 1, 1000, BB_AUTO,
           "binary exponents that fill=exponents spans" UNLESS_GIVEN(BB_DEFAULT_EXPONENT_SPAN),
           BB_KEYS_DATA | BB_KEY_YIELDS_TO_VAR),
    NUMBER(condition, METHOD, 1, INT64_C(1000000000000000), BB_AUTO,
           "condition number of the sums of fill=cancelling" UNLESS_GIVEN(BB_DEFAULT_CONDITION),
           BB_KEYS_DATA | BB_KEY_YIELDS_TO_VAR),
    NUMBER(seed, METHOD, 0, LIMIT, 1, "seed of all data", BB_KEYS_SAMPLING),
};
/* clang-format on */

bb_key bb_key_find(const char *name)
{
    /* Comparing the first letters avoids most calls to strcmp. */
    for (bb_key key = 0; key < BB_KEY_COUNT; key++)
        if (*name == *bb_keys[key].name && strcmp(bb_keys[key].name, name) == 0)
            return key;
    return BB_NO_KEY;
}

void bb_keys_reset(int64_t value[BB_KEY_COUNT])
{
    for (int key = 0; key < BB_KEY_COUNT; key++)
        value[key] = bb_keys[key].default_value;
}

static bool find_choice(const bb_choice *choices, const char *name, int64_t *value)
{
    for (int i = 0; choices[i].name; i++) {
        if (strcasecmp(name, choices[i].name) == 0 ||
            (choices[i].alias && strcasecmp(name, choices[i].alias) == 0)) {
            *value = i;
            return true;
        }
    }
    return false;
}

static void append_choices(const bb_choice *choices, char *text, size_t size)
{
    for (int i = 0; choices[i].name; i++) {
        const char *separator = choices[i + 1].name ? ", " : " or ";
        bb_append(text, size, "%s%s", i ? separator : "", choices[i].name);
    }
}

bool bb_key_choose(bb_key key, const char *name, int64_t *value)
{
    return find_choice(bb_keys[key].choices, name, value);
}

void bb_key_list_choices(bb_key key, char *text, size_t size)
{
    append_choices(bb_keys[key].choices, text, size);
}

bb_text bb_key_text(bb_key key, int64_t value)
{
    bb_text out;
    if (bb_keys[key].choices)
        bb_snprintf(out.text, sizeof out.text, "%s", bb_choice_name(key, value));
    else if (key == BB_KEY_algo && bb_algo_is_full(value))
        out = bb_algo_text(value);
    else if (key == BB_KEY_algo && value > BB_RANKED)
        bb_snprintf(out.text, sizeof out.text, "h%" PRId64, value - BB_RANKED);
    else
        bb_snprintf(out.text, sizeof out.text, "%" PRId64, value);
    return out;
}

bool bb_type_find(const char *name, bb_type *type)
{
    int64_t found = 0;
    bool known = find_choice(buffer_types, name, &found);
    *type = (bb_type)found;
    return known;
}

void bb_list_types(char *text, size_t size)
{
    append_choices(buffer_types, text, size);
}

const char *bb_choice_name(bb_key key, int64_t value)
{
    return bb_keys[key].choices[value].name;
}

const char *bb_type_name(int64_t type)
{
    return buffer_types[type].name;
}
