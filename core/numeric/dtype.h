/* The element types, and conversion between them and double precision.
 *
 * This header, matrix.h and all of core/kernels/ are compiled twice: as C for the host, and as
 * CUDA C++ for the GPU. */
#ifndef BB_NUMERIC_DTYPE_H
#define BB_NUMERIC_DTYPE_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A BB_NOINLINE function is kept out of line, so that the usual path of a kernel stays small.
 * BB_UNROLL goes before a loop of up to eight steps, so that its arrays can be in registers. */
#ifdef __CUDACC__
#define BB_INLINE static __device__ __forceinline__
#define BB_NOINLINE static __device__ __noinline__
#define BB_UNROLL _Pragma("unroll")
#define bb_popcount __popcll
#else
#define BB_INLINE static inline
#define BB_NOINLINE static inline
#define BB_UNROLL _Pragma("GCC unroll 8")
#define bb_popcount __builtin_popcountll
#endif

typedef enum {
    BB_F16,
    BB_BF16,
    BB_TF32, /* It is stored as f32. */
    BB_F32,
    BB_F64,
    BB_CF32,
    BB_CF64,
    BB_I8,
    BB_I32,
    BB_CI8,
    BB_E4M3,
    BB_E5M2,
    BB_E2M1,  /* A byte holds two elements, the first in its low half. */
    BB_UE8M0, /* A block scale, whose value is 2^(code - 127). */
    BB_BIT,   /* ReLU's mask. A byte holds eight elements, the first in its lowest bit. */
} bb_type;

/* Calls a function whose first argument is a type. The compiler makes a copy of it for each of the
 * usual real types, in which converting an element takes only a few instructions. */
#define BB_WITH_REAL_TYPE(function, type, ...)                                                     \
    ((type) == BB_BF16                       ? function(BB_BF16, __VA_ARGS__)                      \
     : (type) == BB_F16                      ? function(BB_F16, __VA_ARGS__)                       \
     : (type) == BB_F32 || (type) == BB_TF32 ? function(BB_F32, __VA_ARGS__)                       \
     : (type) == BB_F64                      ? function(BB_F64, __VA_ARGS__)                       \
                                             : function(type, __VA_ARGS__))

typedef struct {
    double re, im;
} bb_number;

/* The bits of a stored element. A real type leaves `im` zero. This struct is also used as storage
 * for a scalar of any type. It therefore has cuDoubleComplex's alignment, on which cuBLAS's host
 * code relies. */
typedef struct __attribute__((aligned(16))) {
    uint64_t re, im;
} bb_bits;

/* The encoding of one part of an element. A real element has one part, and a complex one has two.
 * A "code" is the bit pattern of a part. */
typedef struct {
    int width;         /* The size in bits. */
    int fraction;      /* The number of mantissa bits after the point, or 0 for an integer. */
    uint64_t largest;  /* The code of the largest finite value. */
    uint64_t overflow; /* The code for larger values: infinity, or `largest` if it saturates. */
    /* The code for memory that a routine must not use. It is a signalling NaN if the format has
     * one, so that any arithmetic changes its bits. */
    uint64_t poison;
} bb_format;

BB_INLINE bb_format bb_make_format(int width, int fraction, uint64_t largest, bool has_infinity,
                                   uint64_t poison)
{
    bb_format format = {width, fraction, largest, has_infinity ? largest + 1 : largest, poison};
    return format;
}

BB_INLINE bb_format bb_format_of(bb_type type)
{
    switch (type) {
    case BB_F16:
        return bb_make_format(16, 10, 0x7bff, true, 0x7da5);
    case BB_BF16:
        return bb_make_format(16, 7, 0x7f7f, true, 0x7fa5);
    case BB_F64:
    case BB_CF64:
        return bb_make_format(64, 52, 0x7fefffffffffffff, true, 0x7ff5a5a5a5a5a5a5);
    case BB_I8:
    case BB_CI8:
        return bb_make_format(8, 0, 0x7f, false, 0x5a);
    case BB_I32:
        return bb_make_format(32, 0, 0x7fffffff, false, 0x5a5a5a5a);
    case BB_E4M3:
        return bb_make_format(8, 3, 0x7e, false, 0xff);
    case BB_E5M2:
        return bb_make_format(8, 2, 0x7b, true, 0x7d);
    case BB_E2M1:
        return bb_make_format(4, 1, 0x7, false, 0x7);
    case BB_UE8M0:
        return bb_make_format(8, 0, 0xfe, false, 0xff);
    case BB_BIT:
        return bb_make_format(1, 0, 1, false, 1);
    default:
        return bb_make_format(32, 23, 0x7f7fffff, true, 0x7fa5a5a5);
    }
}

BB_INLINE bool bb_is_complex(bb_type type)
{
    return type == BB_CF32 || type == BB_CF64 || type == BB_CI8;
}

BB_INLINE bool bb_is_integer(bb_type type)
{
    return type == BB_I8 || type == BB_I32 || type == BB_CI8;
}

BB_INLINE bb_type bb_real_type(bb_type type)
{
    if (type == BB_CF32)
        return BB_F32;
    if (type == BB_CF64)
        return BB_F64;
    if (type == BB_CI8)
        return BB_I8;
    return type;
}

BB_INLINE bool bb_is_fp8(bb_type type)
{
    return type == BB_E4M3 || type == BB_E5M2;
}

/* Returns whether the type is FP8 or FP4. These are the types for which cuBLASLt takes scales. */
BB_INLINE bool bb_is_narrow(bb_type type)
{
    return bb_is_fp8(type) || type == BB_E2M1;
}

BB_INLINE int bb_type_bits(bb_type type)
{
    return bb_format_of(type).width * (bb_is_complex(type) ? 2 : 1);
}

/* Returns the number of bytes that hold `count` elements. */
BB_INLINE size_t bb_elements_bytes(bb_type type, int64_t count)
{
    return ((size_t)count * (size_t)bb_type_bits(type) + 7) / 8;
}

BB_INLINE int64_t bb_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

BB_INLINE int64_t bb_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

BB_INLINE int64_t bb_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

BB_INLINE bb_number bb_complex(double re, double im)
{
    bb_number number = {re, im};
    return number;
}

BB_INLINE bool bb_equals(bb_number a, double real)
{
    return a.re == real && a.im == 0;
}

BB_INLINE bb_number bb_add(bb_number a, bb_number b)
{
    return bb_complex(a.re + b.re, a.im + b.im);
}

BB_INLINE bb_number bb_scale(bb_number a, double factor)
{
    return bb_complex(a.re * factor, a.im * factor);
}

BB_INLINE bb_number bb_multiply(bb_number a, bb_number b)
{
    return bb_complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

BB_INLINE bb_number bb_conjugate(bb_number a)
{
    return bb_complex(a.re, -a.im);
}

BB_INLINE double bb_modulus(bb_number a)
{
    return a.im == 0 ? fabs(a.re) : hypot(a.re, a.im);
}

/* Returns |re| + |im|, which BLAS uses as the size of a complex number in iamax and asum. */
BB_INLINE double bb_magnitude(bb_number a)
{
    return fabs(a.re) + fabs(a.im);
}

BB_INLINE bb_number bb_reciprocal(bb_number a)
{
    double modulus = bb_modulus(a);
    return bb_complex(a.re / modulus / modulus, -a.im / modulus / modulus);
}

BB_INLINE uint64_t bb_double_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

BB_INLINE double bb_bits_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The exponent must be that of a normal double: -1022 to 1023. */
BB_INLINE double bb_power_of_two(int exponent)
{
    return bb_bits_double((uint64_t)(exponent + 1023) << 52);
}

/* Returns the exponent of the smallest normal number. */
BB_INLINE int bb_min_exponent(bb_format format)
{
    return 2 - (1 << (format.width - format.fraction - 2));
}

/* Rounds to nearest, with ties to even. Integers saturate, and so do formats that have no
 * infinity. */
BB_INLINE uint64_t bb_encode_part(bb_format format, double value)
{
    if (format.width == 64)
        return bb_double_bits(value);
    uint64_t sign_bit = (uint64_t)1 << (format.width - 1);
    if (format.fraction == 0) {
        double clamped = fmin(fmax(rint(value), -(double)sign_bit), (double)format.largest);
        return (uint64_t)(int64_t)clamped & (2 * sign_bit - 1);
    }
    if (isnan(value))
        return sign_bit - 1;
    if (format.width == 32) {
        float single = (float)value;
        uint32_t code;
        memcpy(&code, &single, sizeof code);
        return code;
    }
    uint64_t bits = bb_double_bits(value);
    uint64_t sign = bits >> 63 ? sign_bit : 0;
    int min_exponent = bb_min_exponent(format);
    int exponent = (int)bb_max((int64_t)(bits >> 52 & 0x7ff) - 1023, min_exponent);
    /* The remaining formats have at most 8 exponent bits, so this overflows all of them. */
    if (exponent > 128)
        return sign | format.overflow;
    /* If the significand rounds up to 2, the addition below carries into the exponent. */
    double significand = rint(fabs(value) * bb_power_of_two(format.fraction - exponent));
    uint64_t code =
        ((uint64_t)(exponent - min_exponent) << format.fraction) + (uint32_t)significand;
    return sign | (code > format.largest ? format.overflow : code);
}

BB_INLINE double bb_decode_part(bb_format format, uint64_t bits)
{
    if (format.width == 64)
        return bb_bits_double(bits);
    if (format.width == 32 && format.fraction > 0) {
        uint32_t code = (uint32_t)bits;
        float single;
        memcpy(&single, &code, sizeof single);
        return single;
    }
    uint32_t sign_bit = (uint32_t)1 << (format.width - 1);
    uint32_t code = (uint32_t)bits & (sign_bit - 1);
    bool negative = (bits & sign_bit) != 0;
    if (format.fraction == 0)
        return negative ? (double)code - sign_bit : code;
    double magnitude = code == format.overflow ? INFINITY : NAN;
    if (code <= format.largest) {
        uint32_t biased_exponent = code >> format.fraction;
        /* A subnormal number has the exponent of the smallest normal one, but no implicit 1. */
        uint32_t exponent_above_min = biased_exponent ? biased_exponent - 1 : 0;
        magnitude =
            (code - (exponent_above_min << format.fraction)) *
            bb_power_of_two((int)exponent_above_min + bb_min_exponent(format) - format.fraction);
    }
    return negative ? -magnitude : magnitude;
}

/* Encodes a UE8M0 scale. It rounds to the nearest power of two, and at a tie to the larger one. A
 * negative value or a NaN becomes 0xff, the code of NaN. */
BB_INLINE uint64_t bb_encode_scale(double value)
{
    int64_t exponent = (int64_t)((bb_double_bits(fabs(value)) + ((uint64_t)1 << 51)) >> 52) - 1023;
    return value >= 0 ? (uint64_t)bb_max(0, bb_min(exponent + 127, 0xfe)) : 0xff;
}

BB_INLINE bb_bits bb_encode(bb_type type, bb_number value)
{
    if (type == BB_UE8M0 || type == BB_BIT) {
        bb_bits unsigned_bits = {type == BB_BIT ? value.re > 0 : bb_encode_scale(value.re), 0};
        return unsigned_bits;
    }
    bb_format format = bb_format_of(type);
    bb_bits bits = {bb_encode_part(format, value.re),
                    bb_is_complex(type) ? bb_encode_part(format, value.im) : 0};
    return bits;
}

BB_INLINE bb_number bb_decode(bb_type type, bb_bits bits)
{
    if (type == BB_BIT)
        return bb_complex((double)bits.re, 0);
    if (type == BB_UE8M0)
        return bb_complex(bits.re == 0xff ? NAN : bb_power_of_two((int)bits.re - 127), 0);
    bb_format format = bb_format_of(type);
    return bb_complex(bb_decode_part(format, bits.re),
                      bb_is_complex(type) ? bb_decode_part(format, bits.im) : 0);
}

BB_INLINE bb_number bb_round(bb_type type, bb_number value)
{
    return bb_decode(type, bb_encode(type, value));
}

BB_INLINE double bb_largest(bb_type type)
{
    bb_bits bits = {bb_format_of(type).largest, 0};
    return bb_decode(type, bits).re;
}

/* Returns the smallest positive value of a type. */
BB_INLINE double bb_min_subnormal(bb_type type)
{
    return bb_decode_part(bb_format_of(type), 1);
}

/* Returns the unit roundoff, which is half the distance from 1 to the next larger number. */
BB_INLINE double bb_roundoff(bb_type type)
{
    return bb_is_integer(type) ? 0 : bb_power_of_two(-bb_format_of(type).fraction - 1);
}

BB_INLINE bb_bits bb_poison(bb_type type)
{
    uint64_t poison = bb_format_of(type).poison;
    bb_bits bits = {poison, bb_is_complex(type) ? poison : 0};
    return bits;
}

BB_INLINE uint64_t bb_load_part(int width, const void *data, int64_t index)
{
    switch (width) {
    case 1:
        return ((const uint8_t *)data)[index >> 3] >> (index & 7) & 1;
    case 4:
        return ((const uint8_t *)data)[index >> 1] >> (index & 1) * 4 & 0xf;
    case 8:
        return ((const uint8_t *)data)[index];
    case 16:
        return ((const uint16_t *)data)[index];
    case 32:
        return ((const uint32_t *)data)[index];
    default:
        return ((const uint64_t *)data)[index];
    }
}

BB_INLINE void bb_store_part(int width, void *data, int64_t index, uint64_t bits)
{
    if (width == 1) {
        uint8_t *byte = (uint8_t *)data + (index >> 3);
        *byte = (uint8_t)((*byte & ~(1u << (index & 7))) | bits << (index & 7));
    } else if (width == 4) {
        uint8_t *byte = (uint8_t *)data + (index >> 1);
        *byte = (uint8_t)(index & 1 ? (*byte & 0x0f) | bits << 4 : (*byte & 0xf0) | bits);
    } else if (width == 8) {
        ((uint8_t *)data)[index] = (uint8_t)bits;
    } else if (width == 16) {
        ((uint16_t *)data)[index] = (uint16_t)bits;
    } else if (width == 32) {
        ((uint32_t *)data)[index] = (uint32_t)bits;
    } else {
        ((uint64_t *)data)[index] = bits;
    }
}

BB_INLINE bb_bits bb_load(bb_type type, const void *data, int64_t index)
{
    int width = bb_format_of(type).width;
    bool is_complex = bb_is_complex(type);
    bb_bits bits = {bb_load_part(width, data, is_complex ? 2 * index : index),
                    is_complex ? bb_load_part(width, data, 2 * index + 1) : 0};
    return bits;
}

BB_INLINE void bb_store(bb_type type, void *data, int64_t index, bb_bits bits)
{
    int width = bb_format_of(type).width;
    bool is_complex = bb_is_complex(type);
    bb_store_part(width, data, is_complex ? 2 * index : index, bits.re);
    if (is_complex)
        bb_store_part(width, data, 2 * index + 1, bits.im);
}

#endif
