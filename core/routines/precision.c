#include "core/routines/precision.h"

#include <strings.h>

const bb_precision bb_precisions[] = {
    [BB_LETTER_S] = {"f32", "sss", "s", BB_F32, BB_F32, BB_F32, BB_COMPUTE_F32},
    [BB_LETTER_D] = {"f64", "ddd", "d", BB_F64, BB_F64, BB_F64, BB_COMPUTE_F64},
    [BB_LETTER_C] = {"cf32", "ccc", "c", BB_CF32, BB_CF32, BB_CF32, BB_COMPUTE_F32},
    [BB_LETTER_Z] = {"cf64", "zzz", "z", BB_CF64, BB_CF64, BB_CF64, BB_COMPUTE_F64},
    [BB_LETTER_H] = {"hhh", "hhh", NULL, BB_F16, BB_F16, BB_F16, BB_COMPUTE_F16},
    [BB_LETTER_HSH] = {"f16", "hsh", "h", BB_F16, BB_F16, BB_F16, BB_COMPUTE_F32},
    [BB_LETTER_HSS] = {"hss", "hss", NULL, BB_F16, BB_F32, BB_F32, BB_COMPUTE_F32},
    [BB_LETTER_TST] = {"bf16", "tst", NULL, BB_BF16, BB_BF16, BB_BF16, BB_COMPUTE_F32},
    [BB_LETTER_TSS] = {"tss", "tss", NULL, BB_BF16, BB_F32, BB_F32, BB_COMPUTE_F32},
    {"tf32", "sss_fast_tf32", NULL, BB_F32, BB_F32, BB_F32, BB_COMPUTE_TF32},
    {"bisb_imma", "bisb_imma", NULL, BB_I8, BB_I8, BB_I8, BB_COMPUTE_I32},
    {"i8", "bii_imma", NULL, BB_I8, BB_I32, BB_I32, BB_COMPUTE_I32},
    {"qqssq", "qqssq", NULL, BB_E4M3, BB_BF16, BB_E4M3, BB_COMPUTE_F32},
    {"mxqqhsq", "mxqqhsq", NULL, BB_E4M3, BB_F16, BB_E4M3, BB_COMPUTE_F32, BB_SCALE_MX},
    {"nvoohso", "nvoohso", NULL, BB_E2M1, BB_F16, BB_E2M1, BB_COMPUTE_F32, BB_SCALE_NV},
    {"e4m3", NULL, NULL, BB_E4M3, BB_BF16, BB_BF16, BB_COMPUTE_F32},
    {"e5m2", NULL, NULL, BB_E5M2, BB_BF16, BB_BF16, BB_COMPUTE_F32},
    {"e2m1", NULL, NULL, BB_E2M1, BB_BF16, BB_BF16, BB_COMPUTE_F32, BB_SCALE_NV},
    {"ci8", NULL, NULL, BB_CI8, BB_CF32, BB_CF32, BB_COMPUTE_F32},
    {"i32", NULL, NULL, BB_I32, BB_I32, BB_I32, BB_COMPUTE_I32},
    {0},
};

static bool is_same_name(const char *spelling, const char *name)
{
    return spelling && strcasecmp(spelling, name) == 0;
}

/* The names that PyTorch, NumPy and C have for some types, and ours. */
static const char *const OTHER_NAMES[][2] = {
    {"float16", "f16"},        {"fp16", "f16"},        {"half", "f16"},  {"bfloat16", "bf16"},
    {"float32", "f32"},        {"fp32", "f32"},        {"float", "f32"}, {"float64", "f64"},
    {"fp64", "f64"},           {"double", "f64"},      {"int8", "i8"},   {"int32", "i32"},
    {"complex64", "cf32"},     {"complex128", "cf64"}, {"fp8", "e4m3"},  {"float8_e5m2", "e5m2"},
    {"float8_e4m3fn", "e4m3"},
};

const bb_precision *bb_precision_find(const char *name)
{
    if (strncasecmp(name, "torch.", strlen("torch.")) == 0)
        name += strlen("torch.");
    for (size_t i = 0; i < sizeof OTHER_NAMES / sizeof *OTHER_NAMES; i++)
        if (is_same_name(OTHER_NAMES[i][0], name))
            name = OTHER_NAMES[i][1];
    for (const bb_precision *p = bb_precisions; p->name; p++)
        if (is_same_name(p->name, name) || is_same_name(p->code, name) ||
            is_same_name(p->letter, name))
            return p;
    return NULL;
}

static void set_if_auto(int64_t *value, int64_t default_value)
{
    if (*value == BB_AUTO)
        *value = default_value;
}

void bb_precision_apply(const bb_precision *precision, int64_t value[BB_KEY_COUNT])
{
    if (value[BB_KEY_atype] == BB_TF32 || value[BB_KEY_btype] == BB_TF32)
        set_if_auto(&value[BB_KEY_compute], BB_COMPUTE_TF32);
    const bb_key types[] = {BB_KEY_atype, BB_KEY_btype, BB_KEY_ctype, BB_KEY_outtype};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (value[types[i]] == BB_TF32)
            value[types[i]] = BB_F32;
    /* C and the result are usually one operand, so a type that is given for only one of them
     * applies to both. The exception is an FP8 or FP4 result, because cuBLASLt does not accept such
     * a C. */
    if (precision->c == precision->out) {
        int64_t out = value[BB_KEY_outtype];
        set_if_auto(&value[BB_KEY_outtype], value[BB_KEY_ctype]);
        if (out == BB_AUTO || !bb_is_narrow((bb_type)out))
            set_if_auto(&value[BB_KEY_ctype], out);
    }
    set_if_auto(&value[BB_KEY_atype], precision->input);
    set_if_auto(&value[BB_KEY_btype], precision->input);
    set_if_auto(&value[BB_KEY_ctype], precision->c);
    set_if_auto(&value[BB_KEY_outtype], precision->out);
    set_if_auto(&value[BB_KEY_compute], precision->compute);
    set_if_auto(&value[BB_KEY_ascale], precision->scale);
    set_if_auto(&value[BB_KEY_bscale], precision->scale);
}

void bb_precision_apply_conversion(const bb_precision *precision, int64_t value[BB_KEY_COUNT])
{
    set_if_auto(&value[BB_KEY_atype], precision->input);
    value[BB_KEY_compute] = BB_COMPUTE_F32;
    const bb_key types[] = {BB_KEY_atype, BB_KEY_btype, BB_KEY_ctype};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        bb_key key = types[i];
        set_if_auto(&value[key], value[BB_KEY_atype]);
        value[key] = bb_stored_type((bb_type)value[key]);
        if (value[key] == BB_F64 || value[key] == BB_CF64)
            value[BB_KEY_compute] = BB_COMPUTE_F64;
    }
    value[BB_KEY_outtype] = value[BB_KEY_ctype];
}

bool bb_precision_matches(const bb_precision *precision, const int64_t value[BB_KEY_COUNT])
{
    return value[BB_KEY_atype] == precision->input && value[BB_KEY_btype] == precision->input &&
           value[BB_KEY_ctype] == precision->c && value[BB_KEY_outtype] == precision->out &&
           value[BB_KEY_compute] == precision->compute &&
           (!precision->scale ||
            (value[BB_KEY_ascale] == precision->scale && value[BB_KEY_bscale] == precision->scale));
}

const char *bb_precision_name(const int64_t value[BB_KEY_COUNT])
{
    for (const bb_precision *p = bb_precisions; p->name; p++)
        if (bb_precision_matches(p, value))
            return p->name;
    return bb_type_name(value[BB_KEY_atype]);
}

bb_type bb_sum_type(const int64_t value[BB_KEY_COUNT])
{
    switch (value[BB_KEY_compute]) {
    case BB_COMPUTE_F16:
    case BB_COMPUTE_F16_PEDANTIC:
        return BB_F16;
    case BB_COMPUTE_F64:
    case BB_COMPUTE_F64_PEDANTIC:
        return BB_F64;
    case BB_COMPUTE_I32:
    case BB_COMPUTE_I32_PEDANTIC:
        return BB_I32;
    default:
        return BB_F32;
    }
}

bb_type bb_scale_type(const int64_t value[BB_KEY_COUNT])
{
    bb_type sum = bb_sum_type(value);
    if (bb_is_complex((bb_type)value[BB_KEY_outtype]))
        return sum == BB_F64 ? BB_CF64 : BB_CF32;
    return sum == BB_I32 && value[BB_KEY_outtype] != BB_I32 ? BB_F32 : sum;
}

bool bb_precision_is_classic(const int64_t value[BB_KEY_COUNT])
{
    int64_t in = value[BB_KEY_atype];
    int64_t out = value[BB_KEY_ctype];
    if (value[BB_KEY_btype] != in || value[BB_KEY_outtype] != out)
        return false;
    switch (bb_sum_type(value)) {
    case BB_F16:
        return in == BB_F16 && out == in;
    case BB_F64:
        return (in == BB_F64 || in == BB_CF64) && out == in;
    case BB_I32:
        return in == BB_I8 && out == BB_I32;
    default:
        if (in == BB_F32 || in == BB_CF32)
            return out == in;
        if (value[BB_KEY_compute] != BB_COMPUTE_F32 &&
            value[BB_KEY_compute] != BB_COMPUTE_F32_PEDANTIC)
            return false;
        if (in == BB_F16 || in == BB_BF16)
            return out == in || out == BB_F32;
        return (in == BB_I8 && out == BB_F32) || (in == BB_CI8 && out == BB_CF32);
    }
}

bb_type bb_stored_type(bb_type type)
{
    return type == BB_TF32 ? BB_F32 : type;
}
