#include "core/backends/cuda/unsupported.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/backends/cuda/backend.h"
#include "core/call/lt_operands.h"

static bool is_multiple(const bb_call *call, bb_key key, int multiple, bb_error *error)
{
    return call->value[key] % multiple == 0 ||
           bb_fail(error, BB_UNSUPPORTED, "%s needs %s to be a multiple of %d (got %" PRId64 ")",
                   bb_precision_name(call->value), bb_keys[key].name, multiple, call->value[key]);
}

/* The stored columns, leading dimension and stride of a matrix are whole units of `bytes`. */
static bool is_aligned(const bb_call *call, bb_slot slot, bb_key rows, bb_key columns, int bytes,
                       bb_error *error)
{
    const bb_matrix *matrix = &call->operand[slot];
    int elements = (int)bb_max(1, bytes * 8 / bb_type_bits(matrix->type));
    bb_key stride = bb_slots[slot].stride_key;
    return is_multiple(call, matrix->transposed ? columns : rows, elements, error) &&
           is_multiple(call, bb_slot_ld_key(call->routine, slot), elements, error) &&
           (!matrix->batch_count || is_multiple(call, stride, elements, error));
}

static bool all_aligned(const bb_call *call, int bytes, bb_error *error)
{
    return is_aligned(call, BB_SLOT_A, BB_KEY_m, BB_KEY_k, bytes, error) &&
           is_aligned(call, BB_SLOT_B, BB_KEY_k, BB_KEY_n, bytes, error) &&
           is_aligned(call, bb_call_output(call), BB_KEY_m, BB_KEY_n, bytes, error) &&
           is_aligned(call, BB_SLOT_C, BB_KEY_m, BB_KEY_n, bytes, error);
}

/* A row-major matrix is the transpose of a column-major one. */
static bool is_tn(const bb_call *call, const char *capability, bb_error *error)
{
    const int64_t *value = call->value;
    bool a_rows = call->operand[BB_SLOT_A].row_major, b_rows = call->operand[BB_SLOT_B].row_major;
    return (value[BB_KEY_transa] == !a_rows && value[BB_KEY_transb] == b_rows) ||
           bb_fail(error, BB_UNSUPPORTED,
                   "%s needs transa=%s and transb=%s%s on compute capability %s (got %s, %s)",
                   bb_precision_name(value), a_rows ? "N" : "T", b_rows ? "T" : "N",
                   a_rows || b_rows ? " in this order" : "", capability,
                   bb_choice_name(BB_KEY_transa, value[BB_KEY_transa]),
                   bb_choice_name(BB_KEY_transb, value[BB_KEY_transb]));
}

static bool holds(bool kept, const char *rule, bb_error *error)
{
    return kept || bb_fail(error, BB_UNSUPPORTED, "%s", rule);
}

/* The kinds of scales that A and B have between them. */
typedef struct {
    bool nv, microscaling;
    bool hopper;  /* vector, vec128 or block128, and no microscaling */
    bool per_128; /* vec128 or block128, and no microscaling */
} scale_kinds;

static scale_kinds scale_kinds_of(const bb_call *call)
{
    int64_t a = call->value[BB_KEY_ascale], b = call->value[BB_KEY_bscale];
    scale_kinds kinds = {.nv = a == BB_SCALE_NV || b == BB_SCALE_NV,
                         .microscaling =
                             bb_scale_is_microscaling(a) || bb_scale_is_microscaling(b)};
    if (!kinds.microscaling) {
        kinds.per_128 = bb_scale_is_per_128(a) || bb_scale_is_per_128(b);
        kinds.hopper = kinds.per_128 || a == BB_SCALE_VECTOR || b == BB_SCALE_VECTOR;
    }
    return kinds;
}

/* What the GPU lacks comes first, since no other change would help. */
static bool has_hardware(const bb_call *call, const char *capability, bb_error *error)
{
    const int64_t *value = call->value;
    long major = strtol(capability, NULL, 10);
    scale_kinds scales = scale_kinds_of(call);
    const char *what = NULL, *needed = "10.0 or later";
    if (major < 10 && (scales.microscaling || value[BB_KEY_atype] == BB_E2M1)) {
        what = scales.microscaling && !scales.nv ? "e4m3 or e5m2 with mx block scales"
                                                 : "e2m1 with nv block scales";
    } else if (major != 9 && scales.hopper) {
        what = "a vector, vec128 or block128 scale";
        needed = "9.0";
    } else if (major < 9 && strcmp(capability, "8.9") != 0 &&
               bb_is_fp8((bb_type)value[BB_KEY_atype])) {
        what = bb_precision_name(value);
        needed = "8.9 or later";
    }
    return !what || bb_fail(error, BB_UNSUPPORTED, "%s needs compute capability %s (got %s)", what,
                            needed, capability);
}

static bool keeps_scale_rules(const bb_call *call, bb_error *error)
{
    const int64_t *value = call->value;
    int64_t a = value[BB_KEY_ascale], b = value[BB_KEY_bscale];
    scale_kinds scales = scale_kinds_of(call);
    bool narrow_out = bb_is_narrow((bb_type)value[BB_KEY_outtype]);
    bool by_128 = scales.per_128;
    bool is_valid_128_pair = (a == BB_SCALE_VEC128 && bb_scale_is_per_128(b)) ||
                             (b == BB_SCALE_VEC128 && bb_scale_is_per_128(a));
    bool any = a || b || value[BB_KEY_cscale] || value[BB_KEY_dscale] || value[BB_KEY_auxscale] ||
               value[BB_KEY_amax] || value[BB_KEY_auxamax];
    return holds(!any || bb_is_narrow((bb_type)value[BB_KEY_atype]),
                 "scales and amax are for e4m3, e5m2 and e2m1 inputs alone", error) &&
           holds((value[BB_KEY_atype] == BB_E2M1) == scales.nv,
                 "e2m1 inputs need nv scales, and no others take them", error) &&
           holds(!by_128 || is_valid_128_pair,
                 "with scales per 128, one of ascale and bscale must be vec128, and the other "
                 "vec128 or block128",
                 error) &&
           holds(by_128 || !(scales.hopper || scales.microscaling) || a == b,
                 "a vector, mx or nv scale must be on both A and B", error) &&
           holds(!narrow_out || !scales.hopper,
                 "vector, vec128 and block128 scales need a result of f16, bf16 or f32", error) &&
           holds(!scales.hopper || value[BB_KEY_batch] == 1,
                 "vector, vec128 and block128 scales are not for a batch", error) &&
           holds(!by_128 || !value[BB_KEY_fast_accum], "scales per 128 rule out fast_accum",
                 error) &&
           holds(narrow_out || !(value[BB_KEY_dscale] || value[BB_KEY_amax]),
                 "dscale and amax need a result of e4m3, e5m2 or e2m1, as in qqssq", error) &&
           holds(value[BB_KEY_auxtype] == BB_E4M3 ||
                     !(value[BB_KEY_auxscale] || value[BB_KEY_auxamax]),
                 "auxscale and auxamax need auxtype=e4m3, which needs ctype=f16", error) &&
           (!by_128 ||
            (is_multiple(call, BB_KEY_m, 4, error) && is_multiple(call, BB_KEY_n, 4, error)));
}

static bool keeps_epilogue_rules(const bb_call *call, bb_error *error)
{
    const int64_t *value = call->value;
    const bb_matrix *operand = call->operand;
    bb_epilogue epilogue = bb_epilogue_of(call);
    bool factor_sums = bb_bias_sums_input(epilogue.bias);
    return holds(!value[BB_KEY_epilogue] || value[BB_KEY_atype] != BB_I8 ||
                     value[BB_KEY_outtype] == BB_I8,
                 "i8 inputs take an epilogue only with an i8 result, as in bisb_imma", error) &&
           holds(!(epilogue.bias || epilogue.aux) || !operand[BB_SLOT_C].row_major,
                 "an epilogue with a bias or an auxiliary matrix needs a column-major result",
                 error) &&
           holds(!factor_sums || bb_type_bits(operand[BB_SLOT_A].type) >= 16,
                 "bgrada and bgradb need inputs of f16, bf16, f32 or f64", error) &&
           holds(epilogue.bias != BB_BIAS_SUMS_A ||
                     !(value[BB_KEY_transa] || operand[BB_SLOT_A].row_major),
                 "bgrada needs transa=N and a column-major A", error) &&
           holds(epilogue.bias != BB_BIAS_SUMS_B ||
                     (value[BB_KEY_transb] && !operand[BB_SLOT_B].row_major),
                 "bgradb needs transb=T and a column-major B", error) &&
           (!epilogue.aux ||
            is_multiple(call, BB_KEY_ldaux, operand[BB_SLOT_aux].type == BB_BIT ? 128 : 8, error));
}

static bool keeps_narrow_rules(const bb_call *call, const char *capability, bb_error *error)
{
    const int64_t *value = call->value;
    long major = strtol(capability, NULL, 10);
    bool any_layout = (major == 10 || major == 11) && value[BB_KEY_atype] != BB_E2M1;
    return holds(value[BB_KEY_atype] != BB_E5M2 || value[BB_KEY_btype] != BB_E5M2,
                 "e5m2 can be only one of the two factors; set atype or btype to e4m3", error) &&
           holds(value[BB_KEY_outtype] != BB_E5M2 || value[BB_KEY_atype] != value[BB_KEY_btype],
                 "an e5m2 result needs an e5m2 factor", error) &&
           (any_layout || is_tn(call, capability, error)) && all_aligned(call, 16, error);
}

static bool keeps_type_rules(const bb_call *call, const char *capability, bb_error *error)
{
    if (bb_is_narrow((bb_type)call->value[BB_KEY_atype]))
        return keeps_narrow_rules(call, capability, error);
    if (call->value[BB_KEY_atype] == BB_I8)
        return all_aligned(call, 4, error) && is_multiple(call, BB_KEY_m, 4, error) &&
               is_multiple(call, BB_KEY_k, 4, error) && is_tn(call, capability, error);
    bool conjugates =
        bb_is_complex((bb_type)call->value[BB_KEY_atype]) &&
        (call->value[BB_KEY_transa] == BB_OP_C || call->value[BB_KEY_transb] == BB_OP_C);
    int64_t order = call->value[BB_KEY_order];
    return holds(!conjugates || order == 0 || order == (BB_MATRIX_A | BB_MATRIX_B | BB_MATRIX_C),
                 "a conjugate transpose needs order=col or order=row, not a mixture", error);
}

static bool keeps_transform_rules(const bb_call *call, bb_error *error)
{
    int64_t a = call->value[BB_KEY_atype], c = call->value[BB_KEY_ctype];
    int64_t other = a == BB_F32 ? c : a;
    bool converts = (a == BB_F32 || c == BB_F32) && (other == BB_F16 || other == BB_BF16);
    return holds(!bb_is_narrow((bb_type)a), "transform takes no e4m3, e5m2 or e2m1", error) &&
           holds(a == call->value[BB_KEY_btype], "transform needs A and B of one type", error) &&
           holds(!call->data[BB_SLOT_B] || call->data[BB_SLOT_A] != call->data[BB_SLOT_B],
                 "transform needs A and B to be two matrices", error) &&
           holds(a == c || converts, "transform converts only between f32 and f16 or bf16", error);
}

/* cuBLAS's manual does not list the types of these. */
static bool keeps_extension_rules(const bb_call *call, bb_error *error)
{
    bb_routine_id id = (bb_routine_id)(call->routine - bb_routines);
    bb_type in = (bb_type)call->value[BB_KEY_atype];
    bool rotation = id == BB_ROUTINE_rotgex || id == BB_ROUTINE_rotmex || id == BB_ROUTINE_rotmgex;
    return holds(id != BB_ROUTINE_asumex || bb_type_bits(call->operand[BB_SLOT_result].type) >= 32,
                 "asumex needs a result of f32 or f64; for f16 and bf16, use hss and tss", error) &&
           holds(!rotation || !bb_is_complex(in), "this routine takes real types alone", error) &&
           holds(id != BB_ROUTINE_gemmgroupedbatchedex ||
                     (!bb_is_complex(in) && bb_type_bits(in) >= 16 &&
                      in == call->operand[BB_SLOT_C].type &&
                      call->value[BB_KEY_compute] != BB_COMPUTE_F16),
                 "a grouped call takes f16, bf16, tf32, f32 or f64", error);
}

static void name_arguments(const bb_call *call, const char *symbol, const char *capability,
                           bb_error *error)
{
    char keys[400] = "";
    for (int key = 0; key < BB_KEY_COUNT; key++) {
        if (key == BB_KEY_algo || bb_key_is_setting((bb_key)key))
            continue;
        bb_key_group group = bb_keys[key].group;
        bool shown =
            group == BB_GROUP_TYPE || (call->value[key] != bb_keys[key].default_value &&
                                       group != BB_GROUP_LD && group != BB_GROUP_DIMENSION);
        if (shown && bb_call_uses_key(call, (bb_key)key))
            bb_append(keys, sizeof keys, " %s=%s", bb_keys[key].name,
                      bb_key_text((bb_key)key, call->value[key]).text);
    }
    bb_error_set(error, BB_UNSUPPORTED,
                 "%s has no algorithm for these arguments%s%s on compute capability %s", symbol,
                 *keys ? " with" : "", keys, capability);
}

void bb_explain_unsupported(const bb_call *call, const char *symbol, const char *capability,
                            bb_key culprit, bb_error *error)
{
    bool gemm = call->routine->level == 3 && bb_routine_has_key(call->routine, BB_KEY_compute);
    if (!keeps_extension_rules(call, error))
        return;
    if (gemm && !(has_hardware(call, capability, error) && keeps_scale_rules(call, error) &&
                  keeps_epilogue_rules(call, error)))
        return;
    if (!gemm && bb_cublaslt_has(call->routine) && !keeps_transform_rules(call, error))
        return;
    if (culprit != BB_NO_KEY)
        bb_error_set(error, BB_UNSUPPORTED,
                     "%s runs this %s case on compute capability %s, but not with %s=%s", symbol,
                     bb_precision_name(call->value), capability, bb_keys[culprit].name,
                     bb_key_text(culprit, call->value[culprit]).text);
    else if (!gemm || keeps_type_rules(call, capability, error))
        name_arguments(call, symbol, capability, error);
}
