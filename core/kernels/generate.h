/* Generates test data as a pure function of a seed and a position. Any element can be generated
 * again at any time, so a check needs no copy of its inputs. */
#ifndef BB_KERNELS_GENERATE_H
#define BB_KERNELS_GENERATE_H

#include "core/numeric/matrix.h"

typedef enum {
    /* These seven are the choices of the key `fill`, in the same order. */
    BB_UNIFORM,  /* Uniform in [-amplitude, amplitude). */
    BB_NORMAL,   /* The amplitude is the standard deviation. */
    BB_INTEGERS, /* The integers from -2 to 2, times the amplitude. */
    BB_ZEROS,
    BB_POSITIVE,   /* Uniform in (0, amplitude]. */
    BB_EXPONENTS,  /* Of either sign, with exponents that are uniform over a span. */
    BB_CANCELLING, /* A factor of a product whose sums nearly cancel; see bb_cancellation. */

    BB_CONSTANT,
    BB_POISON,
    BB_FACTORS,          /* Scale factors from 0.5 to 2. */
    BB_SIGNS,            /* Each part is +-amplitude, unless bb_thinning makes it 0. */
    BB_SOLVABLE,         /* A triangle of small integers whose inverse has them too. */
    BB_SOLVABLE_INVERSE, /* The inverse of that matrix. */
    BB_DOMINANT,         /* Uniform, with one large element in each column. */
    BB_PIVOTS,           /* Row swaps, as getrf returns them. */
} bb_pattern_kind;

/* Returns whether a fill is one of those that are meant to bring out rounding errors. */
BB_INLINE bool bb_is_hard_fill(int64_t kind)
{
    return kind == BB_POSITIVE || kind == BB_EXPONENTS || kind == BB_CANCELLING;
}

/* The terms of a sum come in pairs, which are the same distance from its two ends. One term of a
 * pair is a b, with a and b positive. The other is (t a) (-(1 - remainder) b / t), where t is
 * random so that the rounding errors of the two do not cancel too. Every sum then has the condition
 * number (2 - remainder) / remainder. A last term that has no partner is 0. */
typedef struct {
    double remainder;
    uint64_t seed; /* Both factors have the same. It chooses t, and which term comes first. */
    bool left;     /* The operand is the left factor. */
} bb_cancellation;

/* Thinning sets elements of a product's factor to 0, so that each sum has few non-zero terms.
 * Number the terms of a sum from its end. Term l is kept if l / run = index + shift (mod period),
 * where the index is the row of a left factor, or the column of a right one. */
typedef struct {
    int64_t period; /* 0 or 1 keeps every term. */
    int64_t run, shift;
    bool left; /* The operand is the left factor. */
} bb_thinning;

enum { BB_MAX_FIXED_ROWS = 5 };

/* A recipe for the elements of an operand. */
typedef struct {
    bb_pattern_kind kind;
    bool column_signs; /* Each column is multiplied by its own random sign. */
    bool off_diagonal; /* For BB_DOMINANT: the large elements are off the diagonal. */
    /* A Hermitian matrix gets imaginary parts on its diagonal in memory, which BLAS must ignore. */
    bool imaginary_diagonal;
    /* Changes up to four low bits of the poison. A copy from one operand's guard into that of
     * another then shows, if their salts differ. */
    uint8_t poison_salt;
    bool without_poison; /* Zeros take the place of all poison. */
    uint64_t seed;
    double amplitude;
    bb_number constant;
    double diagonal_spread; /* A triangle's diagonal elements have a modulus in [1, 1 + spread]. */
    bb_thinning thinning;
    bb_cancellation cancellation;
    int exponent_span; /* For BB_EXPONENTS: the number of different exponents. */
    int first_half;    /* For BB_SOLVABLE: the half of the indices, 0 or 1, that is solved first. */
    /* The number of rows that have a given value in place of a random one. If a row is listed
     * twice, its later value is used. */
    int fixed_count;
    int64_t fixed_row[BB_MAX_FIXED_ROWS];
    bb_number fixed_value[BB_MAX_FIXED_ROWS];

    /* A user's own data, which replaces everything above. It is on the device, in the operand's
     * type and layout. The check never uses it. */
    const void *contents;
    const void *unrounded_contents; /* The same data in f64 or cf64, or NULL. */
    int64_t contents_length;
} bb_pattern;

typedef struct {
    bb_matrix matrix;
    bb_pattern pattern;
    bool overwritten;  /* The call overwrites it, so its input values must be generated again. */
    bool is_unrounded; /* Its input values are those from before the rounding to its type. */
} bb_operand;

/* Returns output number `index` of the SplitMix64 generator with this seed. */
BB_INLINE uint64_t bb_hash(uint64_t seed, uint64_t index)
{
    uint64_t x = seed + (index + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* Maps random bits to a uniform number in [0, 1). */
BB_INLINE double bb_fraction(uint64_t random)
{
    return (double)(int64_t)(random >> 11) * bb_power_of_two(-53);
}

/* Returns -1 if the lowest bit is set, and otherwise 1. A CPU would mispredict a branch on it. */
BB_INLINE double bb_sign(uint64_t random)
{
    return bb_bits_double(random << 63 | bb_double_bits(1));
}

BB_INLINE double bb_random_part(const bb_pattern *pattern, uint64_t random)
{
    switch (pattern->kind) {
    case BB_UNIFORM:
    case BB_DOMINANT:
        return (2 * bb_fraction(random) - 1) * pattern->amplitude;
    case BB_NORMAL: /* The Box-Muller transform. */
        return sqrt(-2 * log(1 - bb_fraction(random))) * pattern->amplitude *
               cosf(6.2831853f * (float)bb_fraction(bb_hash(random, 1)));
    case BB_INTEGERS:
        return (floor(5 * bb_fraction(random)) - 2) * pattern->amplitude;
    case BB_ZEROS:
        return 0;
    case BB_POSITIVE:
        return (1 - bb_fraction(random)) * pattern->amplitude;
    case BB_EXPONENTS:
        return bb_sign(random) * (1 + bb_fraction(random)) * pattern->amplitude *
               bb_power_of_two(-1 -
                               (int)(bb_fraction(bb_hash(random, 1)) * pattern->exponent_span));
    case BB_FACTORS:
        return (1 + bb_fraction(random)) * (random & 1 ? 1 : 0.5);
    default:
        return bb_sign(random) * pattern->amplitude;
    }
}

BB_INLINE bool bb_survives_thinning(const bb_operand *operand, int64_t i, int64_t j)
{
    const bb_thinning *thinning = &operand->pattern.thinning;
    if (thinning->period <= 1 || operand->matrix.transposed_view)
        return true;
    int64_t term = thinning->left ? operand->matrix.columns - 1 - j : operand->matrix.rows - 1 - i;
    int64_t index = (thinning->left ? i : j) + thinning->shift;
    /* A GPU divides much faster if no number is negative. */
    return term / thinning->run % thinning->period == index % thinning->period;
}

/* Returns diagonal element i of a triangular matrix. If the spread is 0, it is +-1 or +-i. */
BB_INLINE bb_number bb_diagonal_element(const bb_operand *operand, int64_t i)
{
    if (operand->matrix.unit_diagonal)
        return bb_complex(1, 0);
    double spread = operand->pattern.diagonal_spread;
    uint64_t random = bb_hash(~operand->pattern.seed, 2 * (uint64_t)i);
    double size = bb_sign(random) * (1 + spread * bb_fraction(random));
    if (!bb_is_complex(operand->matrix.type))
        return bb_complex(size, 0);
    bb_number on_axis = random & 2 ? bb_complex(0, size) : bb_complex(size, 0);
    /* 0.6 + 0.8i has modulus 1. It rotates the element so that neither of its parts is 0. */
    return spread > 0 ? bb_multiply(on_axis, bb_complex(0.6, 0.8)) : on_axis;
}

BB_INLINE bool bb_is_solved_first(const bb_pattern *pattern, int64_t i)
{
    return (int)(bb_hash(~pattern->seed, 2 * (uint64_t)i + 1) & 1) == pattern->first_half;
}

/* Returns an off-diagonal element of a solvable triangle or of its inverse. The triangle is D + N,
 * where D is diagonal with elements +-1 or +-i. The indices are split at random into two halves. N
 * is non-zero only where the column is in the half that is solved first and the row is in the
 * other. With E the inverse of D, N E N = 0, so the triangle's inverse is E - E N E. Every way of
 * solving with it therefore meets only small integers. */
BB_INLINE bb_number bb_solvable_element(const bb_operand *operand, int64_t i, int64_t j,
                                        bb_number signs)
{
    const bb_pattern *pattern = &operand->pattern;
    if (bb_is_solved_first(pattern, i) || !bb_is_solved_first(pattern, j))
        return bb_complex(0, 0);
    if (pattern->kind == BB_SOLVABLE)
        return signs;
    bb_number diagonal_product =
        bb_multiply(bb_diagonal_element(operand, i), bb_diagonal_element(operand, j));
    return bb_multiply(signs, bb_scale(bb_conjugate(diagonal_product), -1));
}

/* Returns whether an element is one of the large ones that keep a factorization stable. They are on
 * the diagonal, or on a diagonal that each batch entry shifts cyclically by its own random amount.
 * The shifted form cannot be factored well without pivoting. */
BB_NOINLINE bool bb_is_dominant(const bb_pattern *pattern, uint64_t row, uint64_t column,
                                uint64_t rows, int64_t batch_index)
{
    uint64_t shift =
        pattern->off_diagonal ? bb_hash(~pattern->seed, ~(uint64_t)batch_index) % rows : 0;
    return (column + shift) % rows == row;
}

/* An element does not depend on the sizes of the result, only on the length of the sums. */
BB_NOINLINE bb_number bb_cancelling_element(const bb_operand *operand, int64_t i, int64_t j,
                                            int64_t batch_index)
{
    const bb_pattern *pattern = &operand->pattern;
    const bb_cancellation *cancellation = &pattern->cancellation;
    int64_t pairs = (cancellation->left ? operand->matrix.columns : operand->matrix.rows) / 2;
    int64_t term = cancellation->left ? j : i, line = cancellation->left ? i : j;
    if (term >= 2 * pairs)
        return bb_complex(0, 0);
    uint64_t pair = (uint64_t)bb_min(term, 2 * pairs - 1 - term);
    uint64_t seed = bb_hash(pattern->seed, operand->matrix.stride > 0 ? (uint64_t)batch_index : 0);
    uint64_t random = bb_hash(bb_hash(seed, (uint64_t)line), pair);
    bb_number value = bb_complex(1 - bb_fraction(random), 0);
    if (bb_is_complex(operand->matrix.type) && cancellation->left)
        value.im = 1 - bb_fraction(bb_hash(random, 0));
    /* The right factor is halved, so that it stays within the amplitude when it is divided by t. */
    value = bb_scale(value, cancellation->left ? pattern->amplitude : pattern->amplitude / 2);
    uint64_t shared = bb_hash(cancellation->seed, pair);
    if ((term < pairs) == (bool)(shared & 1))
        return value;
    double t = (1 + bb_fraction(shared)) / 2;
    if (cancellation->left)
        return bb_scale(value, t);
    return bb_complex(fma(value.re, cancellation->remainder, -value.re) / t, 0);
}

/* Returns which number of the pattern's random sequence belongs to element (i, j). A transposed
 * view must give the same elements as the matrix that was filled. */
BB_INLINE uint64_t bb_random_index(const bb_matrix *matrix, int64_t i, int64_t j,
                                   int64_t batch_index)
{
    uint64_t row = (uint64_t)(matrix->transposed_view ? j : i);
    uint64_t column = (uint64_t)(matrix->transposed_view ? i : j);
    uint64_t rows = (uint64_t)(matrix->transposed_view ? matrix->columns : matrix->rows);
    uint64_t columns = (uint64_t)(matrix->transposed_view ? matrix->rows : matrix->columns);
    uint64_t column_in_batch = column + (matrix->stride > 0 ? (uint64_t)batch_index * columns : 0);
    return row + column_in_batch * rows;
}

/* Returns element (i, j) of op(X), before it is rounded to the operand's type. */
BB_INLINE bb_number bb_generate(const bb_operand *operand, int64_t i, int64_t j,
                                int64_t batch_index)
{
    const bb_matrix *matrix = &operand->matrix;
    const bb_pattern *pattern = &operand->pattern;
    bool conjugate = bb_mirror_indices(matrix, &i, &j) != matrix->conjugated_view;
    if (!bb_is_stored(matrix, i, j))
        return bb_implied_element(matrix, i, j);
    if (pattern->kind == BB_CONSTANT)
        return pattern->constant;
    if (pattern->kind == BB_CANCELLING)
        return bb_cancelling_element(operand, i, j, batch_index);
    if (i == j && bb_is_triangular(matrix)) {
        if (pattern->kind == BB_SOLVABLE_INVERSE)
            return bb_conjugate(bb_diagonal_element(operand, i));
        return bb_diagonal_element(operand, i);
    }
    for (int fixed = pattern->fixed_count - 1; fixed >= 0; fixed--)
        if (pattern->fixed_row[fixed] == i)
            return pattern->fixed_value[fixed];
    if (!bb_survives_thinning(operand, i, j))
        return bb_complex(0, 0);
    uint64_t row = (uint64_t)(matrix->transposed_view ? j : i);
    uint64_t column = (uint64_t)(matrix->transposed_view ? i : j);
    uint64_t rows = (uint64_t)(matrix->transposed_view ? matrix->columns : matrix->rows);
    uint64_t random = bb_hash(pattern->seed, bb_random_index(matrix, i, j, batch_index));
    if (pattern->kind == BB_PIVOTS)
        return bb_complex((double)(row + 1 + random % (rows - row)), 0);
    bb_number value = bb_complex(bb_random_part(pattern, random), 0);
    if (bb_is_complex(matrix->type) && !(i == j && matrix->mirror == BB_HERMITIAN))
        value.im = bb_random_part(pattern, bb_hash(random, 0));
    if (pattern->kind == BB_SOLVABLE || pattern->kind == BB_SOLVABLE_INVERSE)
        return bb_solvable_element(operand, i, j, value);
    if (pattern->kind == BB_DOMINANT && bb_is_dominant(pattern, row, column, rows, batch_index))
        value = bb_diagonal_element(operand, (int64_t)column);
    if (pattern->column_signs)
        value = bb_scale(value, bb_sign(bb_hash(~pattern->seed, column)));
    return conjugate ? bb_conjugate(value) : value;
}

/* Returns whether each element of a pattern is just a function of its own random bits. */
BB_INLINE bool bb_is_elementwise(const bb_pattern *pattern)
{
    bool is_random = pattern->kind == BB_UNIFORM || pattern->kind == BB_SIGNS ||
                     pattern->kind == BB_NORMAL || pattern->kind == BB_INTEGERS;
    return is_random && pattern->fixed_count == 0 && !pattern->column_signs && !pattern->contents;
}

/* This is bb_generate for an elementwise pattern in a matrix that passes bb_is_full_and_real. */
BB_INLINE double bb_generate_elementwise(const bb_operand *operand, int64_t i, int64_t j,
                                         int64_t batch_index)
{
    if (!bb_survives_thinning(operand, i, j))
        return 0;
    uint64_t index = bb_random_index(&operand->matrix, i, j, batch_index);
    return bb_random_part(&operand->pattern, bb_hash(operand->pattern.seed, index));
}

BB_NOINLINE bb_number bb_element_of_contents(const bb_operand *operand, int64_t i, int64_t j,
                                             int64_t batch_index)
{
    bb_matrix matrix = operand->matrix;
    matrix.data = (void *)operand->pattern.contents;
    if (operand->is_unrounded && operand->pattern.unrounded_contents) {
        matrix.data = (void *)operand->pattern.unrounded_contents;
        matrix.type = bb_is_complex(matrix.type) ? BB_CF64 : BB_F64;
    }
    bb_number value = bb_get(&matrix, i, j, batch_index);
    if (i == j && matrix.mirror == BB_HERMITIAN)
        value.im = 0;
    return value;
}

/* Returns the value with which an element was filled, without reading the operand. */
BB_NOINLINE bb_number bb_regenerate(const bb_operand *operand, int64_t i, int64_t j,
                                    int64_t batch_index)
{
    if (operand->pattern.contents)
        return bb_element_of_contents(operand, i, j, batch_index);
    bb_number value = bb_generate(operand, i, j, batch_index);
    return operand->is_unrounded ? value : bb_round(operand->matrix.type, value);
}

/* Returns the value that an element had before the call. */
BB_INLINE bb_number bb_input_element(const bb_operand *operand, int64_t i, int64_t j,
                                     int64_t batch_index)
{
    if (operand->overwritten || operand->is_unrounded)
        return bb_regenerate(operand, i, j, batch_index);
    bb_number value = bb_get(&operand->matrix, i, j, batch_index);
    if (i == j && operand->matrix.mirror == BB_HERMITIAN)
        value.im = 0;
    return value;
}

BB_INLINE bool bb_is_own_padding(const bb_matrix *matrix, int64_t offset)
{
    return matrix->owns_padding && offset >= 0 && (double)offset < bb_span(matrix);
}

/* Returns the bits with which an offset from the operand's first element is filled. They are data
 * for an element, zeros for padding that the library may use, and poison anywhere else. */
BB_INLINE bb_bits bb_initial_bits(const bb_operand *operand, int64_t offset)
{
    const bb_matrix *matrix = &operand->matrix;
    int64_t i, j, batch_index;
    if (offset >= 0 && offset < operand->pattern.contents_length)
        return bb_load(matrix->type, operand->pattern.contents, offset);
    bb_bits poison = bb_poison(matrix->type);
    poison.re ^= operand->pattern.poison_salt;
    bb_bits zeros = {0, 0};
    if (operand->pattern.without_poison)
        poison = zeros;
    if (operand->pattern.kind == BB_POISON)
        return poison;
    if (!bb_locate(matrix, offset, &i, &j, &batch_index))
        return bb_is_own_padding(matrix, offset) ? zeros : poison;
    bb_number value = bb_generate(operand, i, j, batch_index);
    if (operand->pattern.imaginary_diagonal && i == j && matrix->mirror == BB_HERMITIAN)
        value.im = operand->pattern.amplitude;
    return bb_encode(matrix->type, bb_as_stored(matrix, value));
}

#endif
