#include "core/cuda/rules.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/text.h"

static bool is_multiple(const bb_call *call, bb_key key, int multiple, bb_error *error)
{
    return call->value[key] % multiple == 0 ||
           bb_fail(error, BB_UNSUPPORTED, "%s needs %s to be a multiple of %d (got %" PRId64 ")",
                   bb_precision_name(call->value), bb_keys[key].name, multiple, call->value[key]);
}

/* Stored columns and leading dimensions of A, B and the result are whole units of `bytes`. */
static bool is_aligned(const bb_call *call, int bytes, bb_error *error)
{
    const int64_t *value = call->value;
    int out_bits = (int)bb_min(bb_type_bits((bb_type)value[BB_KEY_outtype]),
                               bb_type_bits((bb_type)value[BB_KEY_ctype]));
    int out = (int)bb_max(1, bytes * 8 / out_bits);
    return is_multiple(call, value[BB_KEY_transa] == BB_OP_N ? BB_KEY_m : BB_KEY_k, bytes, error) &&
           is_multiple(call, value[BB_KEY_transb] == BB_OP_N ? BB_KEY_k : BB_KEY_n, bytes, error) &&
           is_multiple(call, BB_KEY_lda, bytes, error) &&
           is_multiple(call, BB_KEY_ldb, bytes, error) && is_multiple(call, BB_KEY_m, out, error) &&
           is_multiple(call, BB_KEY_ldc, out, error);
}

static bool is_tn(const bb_call *call, const char *capability, bb_error *error)
{
    const int64_t *value = call->value;
    return (value[BB_KEY_transa] == BB_OP_T && value[BB_KEY_transb] == BB_OP_N) ||
           bb_fail(error, BB_UNSUPPORTED,
                   "%s needs transa=T and transb=N on compute capability %s (got %s, %s)",
                   bb_precision_name(value), capability,
                   bb_choice_name(BB_KEY_transa, value[BB_KEY_transa]),
                   bb_choice_name(BB_KEY_transb, value[BB_KEY_transb]));
}

static bool keeps_fp8_rules(const bb_call *call, const char *capability, bb_error *error)
{
    long major = strtol(capability, NULL, 10);
    if (major < 9 && strcmp(capability, "8.9") != 0)
        return bb_fail(error, BB_UNSUPPORTED, "%s needs compute capability 8.9 or later (got %s)",
                       bb_precision_name(call->value), capability);
    if (call->value[BB_KEY_atype] == BB_E5M2 && call->value[BB_KEY_btype] == BB_E5M2)
        return bb_fail(error, BB_UNSUPPORTED,
                       "e5m2 can be only one of the two factors; set atype or btype to e4m3");
    return (major == 10 || major == 11 || is_tn(call, capability, error)) &&
           is_aligned(call, 16, error);
}

static bool keeps_gemm_rules(const bb_call *call, const char *capability, bb_error *error)
{
    if (bb_is_fp8((bb_type)call->value[BB_KEY_atype]))
        return keeps_fp8_rules(call, capability, error);
    if (call->value[BB_KEY_atype] == BB_I8)
        return is_aligned(call, 4, error) && is_multiple(call, BB_KEY_m, 4, error) &&
               is_multiple(call, BB_KEY_k, 4, error) && is_tn(call, capability, error);
    return true;
}

void bb_explain_refusal(const bb_call *call, const char *symbol, const char *capability,
                        bb_error *error)
{
    if (bb_routine_is_gemm(call->routine) && !keeps_gemm_rules(call, capability, error))
        return;
    char types[128] = "";
    for (int key = BB_KEY_atype; key <= BB_KEY_compute; key++)
        if (bb_routine_has_key(call->routine, (bb_key)key))
            bb_append(types, sizeof types, " %s=%s", bb_keys[key].name,
                      bb_choice_name((bb_key)key, call->value[key]));
    bb_error_set(error, BB_UNSUPPORTED,
                 "%s has no algorithm for these arguments%s%s on compute capability %s", symbol,
                 *types ? " with" : "", types, capability);
}
