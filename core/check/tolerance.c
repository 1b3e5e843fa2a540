#include "core/check/tolerance.h"

#include "core/call/lt_operands.h"

/* FP8 tensor cores keep 13 bits after the point between promotions to f32. */
enum { FP8_SUM_FRACTION = 13 };

/* A norm is scaled, so that it cannot overflow, and scaled back. */
enum { ROOT_ROUNDINGS = 4 };

static int input_width(const bb_call *call)
{
    return bb_format_of((bb_type)call->value[BB_KEY_atype]).width;
}

static bool has_narrow_inputs(const bb_call *call)
{
    return bb_is_narrow((bb_type)call->value[BB_KEY_atype]);
}

static bool converts_inputs(const bb_call *call)
{
    return call->form.traits & BB_CONVERTS;
}

/* Whether parts of the result may pass through its own type on their way. cuBLASLt may run an
 * epilogue as a kernel of its own over D, and narrows a transform's inputs before it adds them. */
static bool is_staged(const bb_call *call)
{
    bb_type out = (bb_type)call->value[BB_KEY_outtype];
    bb_epilogue epilogue = bb_epilogue_of(call);
    if (converts_inputs(call))
        return bb_type_bits(out) < bb_type_bits((bb_type)call->value[BB_KEY_atype]);
    return (epilogue.activation != BB_LINEAR || epilogue.bias == BB_BIAS_ADDED) &&
           !bb_is_narrow(out);
}

/* Every whole number up to this is a value of the type. */
static double exact_range(bb_type type)
{
    return bb_is_integer(type) ? bb_largest(type) : 1 / bb_roundoff(type);
}

int64_t bb_exact_terms(const bb_call *call)
{
    bb_type out = (bb_type)call->value[BB_KEY_outtype];
    double range = fmin(exact_range(out), exact_range(bb_sum_type(call->value)));
    range = fmin(range, exact_range(bb_scale_type(call->value)));
    range = fmin(range, has_narrow_inputs(call) ? 2 << FP8_SUM_FRACTION : INT32_MAX);
    /* The root of a sum must still show one term, beyond its own rounding. */
    if (call->form.traits & BB_ROOT)
        return (int64_t)(range / 8 / ROOT_ROUNDINGS);
    int added = bb_epilogue_of(call).bias == BB_BIAS_ADDED ? 3 : 2;
    return ((int64_t)range - added) / (bb_is_complex(out) ? 2 : 1);
}

/* The roundoff of f32 inputs that are narrowed before they are multiplied, or 0. */
static double input_roundoff(const bb_call *call, const bb_prepared *prepared)
{
    int64_t compute = call->value[BB_KEY_compute];
    if (input_width(call) != 32)
        return 0;
    if (compute == BB_COMPUTE_FAST_BF16)
        return bb_roundoff(BB_BF16);
    if (compute == BB_COMPUTE_TF32 || compute == BB_COMPUTE_FAST_F16 || prepared->tf32)
        return bb_roundoff(BB_F16);
    return 0;
}

static double growth(const bb_call *call, const bb_prepared *prepared, double terms)
{
    bb_type sum = bb_sum_type(call->value);
    double u = bb_roundoff(sum);
    double narrowed = input_roundoff(call, prepared);
    if (converts_inputs(call))
        return 2 * u;
    if (sum == BB_I32)
        return 3 * bb_roundoff(bb_scale_type(call->value));
    if (call->value[BB_KEY_fast_accum])
        return (terms / 16 + 16) * bb_power_of_two(-FP8_SUM_FRACTION);
    if (has_narrow_inputs(call))
        return 16 * bb_power_of_two(-FP8_SUM_FRACTION) + 2 * sqrt(terms / 128) * u;
    /* Tensor cores cut off what they shift out of a sum, so their errors add up with one sign. */
    if (sum == BB_F32 && call->routine->level != 1 && (input_width(call) < 32 || narrowed > 0))
        return (terms / 2 + 8) * u + 3 * narrowed;
    return 2 * sqrt(terms) * u;
}

/* GELU may use the GPU's own tanh, whose relative error is 2^-11. Between -2 and 2, where the check
 * takes GELU's gradient, that multiplies the error by up to 3. In f64, cuBLAS 13.1.0 has sqrt(2 /
 * pi) to eight digits. */
static double curve(const bb_call *call)
{
    bb_activation activation = bb_epilogue_of(call).activation;
    bb_type scale = bb_scale_type(call->value);
    double error = 4 * bb_roundoff(scale) + (scale == BB_F64 ? 0x1p-30 : 0x1p-11);
    return activation == BB_GELU ? error : activation == BB_DGELU ? 3 * error : 0;
}

static bool makes_fractions(const bb_call *call)
{
    return curve(call) > 0 || call->operand[BB_SLOT_scaleOut].ld;
}

bb_tolerance bb_tolerance_of_exact(const bb_call *call)
{
    bb_type out = (bb_type)call->value[BB_KEY_outtype];
    if (call->form.traits & BB_ROOT)
        return (bb_tolerance){ROOT_ROUNDINGS * bb_roundoff(out)};
    if (!makes_fractions(call))
        return (bb_tolerance){0};
    return (bb_tolerance){bb_roundoff(out), .absolute = bb_min_subnormal(out) / 2,
                          .curve = curve(call)};
}

bb_tolerance bb_tolerance_of_gradient(const bb_call *call, const bb_prepared *prepared,
                                      int64_t terms, bool exact)
{
    bb_type type = call->operand[BB_SLOT_bias].type, out = (bb_type)call->value[BB_KEY_outtype];
    exact = exact && !makes_fractions(call);
    bb_tolerance tolerance = {bb_roundoff(type), .absolute = bb_min_subnormal(type) / 2};
    tolerance.growth = (exact ? 0 : growth(call, prepared, (double)terms + 2)) +
                       2 * sqrt((double)prepared->splits) * bb_roundoff(type);
    /* The library may add up the result's elements before it has rounded them. */
    if (bb_epilogue_of(call).bias == BB_BIAS_SUMS_RESULT && !exact) {
        tolerance.growth += 2 * bb_roundoff(out);
        tolerance.absolute += 4 * sqrt((double)terms) * bb_min_subnormal(out);
    }
    return tolerance;
}

bb_tolerance bb_tolerance_of(const bb_call *call, const bb_prepared *prepared, int64_t products)
{
    bb_type out = (bb_type)call->value[BB_KEY_outtype];
    bb_type sum = bb_sum_type(call->value);
    if (call->form.traits & BB_MOVES)
        return (bb_tolerance){call->value[BB_KEY_atype] == out ? 0 : bb_roundoff(out)};
    products *= call->form.traits & BB_ADDS_TRANSPOSE ? 2 : 1;
    /* Scaling by alpha and adding beta C round as two more terms would. */
    double terms = (double)products * (bb_is_complex(out) ? 2 : 1) + 2;
    bb_tolerance tolerance = {bb_roundoff(out), 0, growth(call, prepared, terms),
                              .curve = curve(call)};
    if (bb_roundoff(out) > bb_roundoff(sum)) {
        tolerance.growth += 2 * sqrt((double)prepared->splits) * bb_roundoff(out);
        /* With beta = 1 in place, Hopper's kernels round alpha s to C's type before adding it. */
        if (bb_equals(call->scalar[BB_SLOT_beta], 1) && bb_call_output(call) == call->form.target)
            tolerance.early = bb_roundoff(out) * (1 + bb_roundoff(out));
    }
    /* A solve passes its errors through the triangle, whose condition number is about 3.
     * Gauss's three products are of sums of parts, and are then subtracted. */
    if (call->form.kind == BB_FORM_SOLVE || call->form.traits & BB_GAUSS)
        tolerance.growth *= 3;

    tolerance.absolute =
        bb_min_subnormal(out) / 2 * (double)(1 + prepared->splits + (tolerance.early > 0));
    if (bb_is_integer(out))
        tolerance.absolute = bb_is_integer(bb_scale_type(call->value)) ? 0 : 0.5;
    /* cublasLtMatrixTransform cuts off the fraction where matmul rounds. */
    if (converts_inputs(call) && bb_is_integer(out))
        tolerance.absolute = 1;
    if (is_staged(call)) {
        tolerance.staged = bb_roundoff(out) * (1 + bb_roundoff(out));
        tolerance.staged_absolute = bb_min_subnormal(out) / 2;
    }
    /* Products of f16 can underflow before alpha has scaled them. */
    if (sum == BB_F16 || call->value[BB_KEY_compute] == BB_COMPUTE_FAST_F16)
        tolerance.absolute +=
            (1 + bb_modulus(call->scalar[BB_SLOT_alpha])) * sqrt(terms) * bb_min_subnormal(BB_F16);
    return tolerance;
}

bb_tolerance bb_tolerance_of_one(const bb_call *call, const bb_prepared *prepared)
{
    bb_prepared whole = *prepared;
    whole.splits = 0;
    bb_tolerance tolerance = bb_tolerance_of(call, &whole, 1);
    /* The one split that is not zero may be rounded before alpha scales it. */
    tolerance.early = tolerance.rounding * (1 + tolerance.rounding);
    tolerance.absolute *= 2 + bb_modulus(call->scalar[BB_SLOT_alpha]);
    return tolerance;
}

double bb_tolerance_of_factorization(const bb_call *call)
{
    const bb_matrix *a = &call->operand[BB_SLOT_A];
    double terms = (double)bb_max(a->rows, a->columns) * (bb_is_complex(a->type) ? 2 : 1) + 2;
    return 16 * sqrt(terms) * bb_roundoff(a->type);
}

bool bb_tolerance_is_wide(const bb_call *call, bb_tolerance tolerance)
{
    double roundoff = bb_roundoff((bb_type)call->value[BB_KEY_atype]);
    return roundoff > 0 && 6 * tolerance.growth > sqrt(roundoff);
}
