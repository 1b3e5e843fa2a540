/* The keys of a case whose values are whole numbers or names from a list. One table serves sweeps,
 * handle methods, rows and help. */
#ifndef BB_ROUTINES_KEYS_H
#define BB_ROUTINES_KEYS_H

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"
#include "core/base/format.h"

typedef enum {
    /* Types */
    BB_KEY_atype,
    BB_KEY_btype,
    BB_KEY_ctype,
    BB_KEY_outtype,
    BB_KEY_compute,
    BB_KEY_xtype,
    BB_KEY_ytype,
    BB_KEY_resulttype,
    BB_KEY_alphatype,
    BB_KEY_cstype,
    BB_KEY_abtype,
    BB_KEY_paramtype,
    BB_KEY_d1type,
    BB_KEY_d2type,
    BB_KEY_x1type,
    BB_KEY_y1type,
    BB_KEY_executiontype,
    /* Arguments of routines */
    BB_KEY_side,
    BB_KEY_uplo,
    BB_KEY_trans,
    BB_KEY_transa,
    BB_KEY_transb,
    BB_KEY_diag,
    BB_KEY_m,
    BB_KEY_n,
    BB_KEY_k,
    BB_KEY_nrhs,
    BB_KEY_kl,
    BB_KEY_ku,
    BB_KEY_group_count,
    BB_KEY_group_size,
    BB_KEY_lda,
    BB_KEY_ldb,
    BB_KEY_ldc,
    BB_KEY_lda_inv,
    BB_KEY_incx,
    BB_KEY_incy,
    BB_KEY_stridex,
    BB_KEY_stridey,
    BB_KEY_aligna,
    BB_KEY_alignb,
    BB_KEY_alignc,
    BB_KEY_alignx,
    BB_KEY_aligny,
    BB_KEY_flag,
    BB_KEY_pivoting,
    /* Where the matrices of a cuBLASLt call lie */
    BB_KEY_order,
    BB_KEY_batch,
    BB_KEY_stridea,
    BB_KEY_strideb,
    BB_KEY_stridec,
    BB_KEY_pinned,
    /* What cublasLtMatmul alone has */
    BB_KEY_out_of_place,
    BB_KEY_ldd,
    BB_KEY_strided,
    BB_KEY_epilogue,
    BB_KEY_biastype,
    BB_KEY_stridebias,
    BB_KEY_auxtype,
    BB_KEY_ldaux,
    BB_KEY_ascale,
    BB_KEY_bscale,
    BB_KEY_cscale,
    BB_KEY_dscale,
    BB_KEY_auxscale,
    BB_KEY_amax,
    BB_KEY_auxamax,
    BB_KEY_fast_accum,
    BB_KEY_algo,
    /* The state of a handle */
    BB_KEY_math,
    BB_KEY_reduction,
    BB_KEY_pointer_mode,
    BB_KEY_atomics,
    BB_KEY_workspace,
    BB_KEY_sm_count,
    BB_KEY_emulation,
    /* How a case is measured */
    BB_KEY_int64,
    BB_KEY_mode,
    BB_KEY_warmup,
    BB_KEY_repeats,
    BB_KEY_cache,
    BB_KEY_transfer,
    BB_KEY_fill,
    BB_KEY_seed,
    BB_KEY_COUNT
} bb_key;

typedef enum {
    BB_GROUP_TYPE,
    BB_GROUP_FLAG,
    BB_GROUP_DIMENSION,
    BB_GROUP_LD,
    BB_GROUP_LAYOUT,
    BB_GROUP_LT,
    BB_GROUP_HANDLE,
    BB_GROUP_METHOD,
} bb_key_group;

/* The values of keys. A type key holds a bb_type, and `fill` a bb_pattern_kind. */
enum { BB_OP_N, BB_OP_T, BB_OP_C };
enum { BB_SIDE_LEFT, BB_SIDE_RIGHT };
enum { BB_UPLO_LOWER, BB_UPLO_UPPER };
enum { BB_DIAG_STORED, BB_DIAG_UNIT };
enum { BB_MATH_DEFAULT, BB_MATH_PEDANTIC, BB_MATH_TF32, BB_MATH_BF16X9, BB_MATH_FIXED_POINT };
enum { BB_REDUCTION_ANY, BB_REDUCTION_COMPUTE };
enum { BB_POINTER_HOST, BB_POINTER_DEVICE };
enum {
    BB_MODE_BURST,
    BB_MODE_SUSTAINED,
    BB_MODE_LATENCY,
    BB_MODE_COUNTED,
    BB_MODE_UNTIMED,
    BB_MODE_QUICK
};
enum { BB_CACHE_WARM, BB_CACHE_COLD };
enum { BB_TRANSFER_NONE, BB_TRANSFER_PINNED, BB_TRANSFER_PAGEABLE };

enum { BB_BAND_WIDTH = 16 };

/* `order` and `pinned` have a bit for each matrix. */
enum { BB_MATRIX_A = 1, BB_MATRIX_B = 2, BB_MATRIX_C = 4, BB_MATRIX_D = 8 };

typedef enum {
    BB_SCALE_NONE,
    BB_SCALE_SCALAR,
    BB_SCALE_VECTOR,
    BB_SCALE_VEC128,
    BB_SCALE_BLOCK128,
    BB_SCALE_MX,
    BB_SCALE_NV,
} bb_scale_mode;

/* Each epilogue's name, here and in cuBLASLt; its activation; its use of the bias vector; and
 * whether it has an auxiliary matrix. */
#define BB_EPILOGUES(_)                                                                            \
    _(default, DEFAULT, LINEAR, NONE, false)                                                       \
    _(bias, BIAS, LINEAR, ADDED, false)                                                            \
    _(relu, RELU, RELU, NONE, false)                                                               \
    _(relu_bias, RELU_BIAS, RELU, ADDED, false)                                                    \
    _(relu_aux, RELU_AUX, RELU, NONE, true)                                                        \
    _(relu_aux_bias, RELU_AUX_BIAS, RELU, ADDED, true)                                             \
    _(gelu, GELU, GELU, NONE, false)                                                               \
    _(gelu_bias, GELU_BIAS, GELU, ADDED, false)                                                    \
    _(gelu_aux, GELU_AUX, GELU, NONE, true)                                                        \
    _(gelu_aux_bias, GELU_AUX_BIAS, GELU, ADDED, true)                                             \
    _(drelu, DRELU, DRELU, NONE, true)                                                             \
    _(drelu_bgrad, DRELU_BGRAD, DRELU, SUMS_RESULT, true)                                          \
    _(dgelu, DGELU, DGELU, NONE, true)                                                             \
    _(dgelu_bgrad, DGELU_BGRAD, DGELU, SUMS_RESULT, true)                                          \
    _(bgrada, BGRADA, LINEAR, SUMS_A, false)                                                       \
    _(bgradb, BGRADB, LINEAR, SUMS_B, false)

/* `algo` is the library's own choice, a number for gemmex, or BB_RANKED + r for the algorithm that
 * the heuristic ranks r-th, from 1, which is spelled "hR"; or one in full, as in
 * core/routines/lt_algo.h. */
enum { BB_ALGO_DEFAULT = -1, BB_RANKED = 1000, BB_MAX_RANKS = 32 };

typedef enum {
    BB_COMPUTE_F16,
    BB_COMPUTE_F16_PEDANTIC,
    BB_COMPUTE_F32,
    BB_COMPUTE_F32_PEDANTIC,
    BB_COMPUTE_TF32,
    BB_COMPUTE_FAST_F16,
    BB_COMPUTE_FAST_BF16,
    BB_COMPUTE_F64,
    BB_COMPUTE_F64_PEDANTIC,
    BB_COMPUTE_I32,
    BB_COMPUTE_I32_PEDANTIC,
} bb_compute;

/* The value of a key whose default depends on the case or on the device. */
#define BB_AUTO INT64_MIN

typedef struct {
    const char *name, *alias;
} bb_choice;

typedef struct {
    const char *name;
    bb_key_group group;
    const char *help;
    const bb_choice *choices; /* ends with a null name; NULL for a number */
    int64_t default_value;    /* the default */
    int64_t minimum, maximum; /* of a number */
} bb_key_info;

extern const bb_key_info bb_keys[BB_KEY_COUNT];

/* The choices of a key that is false or true. */
extern const bb_choice bb_switch[];

/* BB_KEY_COUNT if there is none. */
bb_key bb_key_find(const char *name);

/* Sets every key to its default. */
void bb_keys_reset(int64_t value[BB_KEY_COUNT]);

/* Finds a choice by its name or its alias, in any letter case. */
bool bb_key_choose(bb_key key, const char *name, int64_t *value);

/* Appends "a, b or c". */
void bb_key_list_choices(bb_key key, char *text, size_t size);

/* The value of a key as users spell it. */
bb_text bb_key_text(bb_key key, int64_t value);

/* Finds a type of buffer by its name or letter. These are more than the types of operands. */
bool bb_type_find(const char *name, bb_type *type);
void bb_list_types(char *text, size_t size);

const char *bb_choice_name(bb_key key, int64_t value);
const char *bb_type_name(int64_t type);

#endif
