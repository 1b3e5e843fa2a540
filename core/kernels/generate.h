/* Test data as a pure function of a seed and a position. Because any element can be made again at
 * any time, a check needs no copy of its inputs. */
#ifndef BB_KERNELS_GENERATE_H
#define BB_KERNELS_GENERATE_H

#include "core/numeric/matrix.h"

typedef enum {
    /* The values of the `fill` key, in its order. */
    BB_UNIFORM,  /* in [-amplitude, amplitude) */
    BB_NORMAL,   /* with the amplitude as standard deviation */
    BB_INTEGERS, /* -2 to 2, times the amplitude */
    BB_ZEROS,

    BB_CONSTANT,
    BB_POISON,
    BB_FACTORS,          /* scales from 0.5 to 2 */
    BB_SIGNS,            /* +-amplitude in each part, thinned by bb_thinning */
    BB_SOLVABLE,         /* a triangle of signs whose inverse is one too */
    BB_SOLVABLE_INVERSE, /* that inverse */
    BB_DOMINANT, /* uniform, with one large element in each column: on the diagonal unless `half` */
    BB_PIVOTS,   /* row swaps, as getrf gives them */
} bb_pattern_kind;

/* Keeps term l of the sum, counted from the last, where l / run = index + shift (mod period).
 * The index is the row of a left factor, and the column of a right one. */
typedef struct {
    int64_t period; /* 0 or 1 keeps every term */
    int64_t run, shift;
    bool left;
} bb_thinning;

enum { BB_MAX_PLANTS = 5 };

typedef struct {
    bb_pattern_kind kind;
    bool column_signs; /* each column is multiplied by a sign of its own */
    uint64_t key;
    double amplitude;
    bb_number constant;
    double diagonal_spread; /* a triangle's diagonal has a modulus in [1, 1 + spread] */
    bb_thinning thinning;
    int half;   /* BB_SOLVABLE: which half of the indices is solved first */
    int plants; /* rows with a given value; a later plant overrides an earlier one */
    int64_t plant_row[BB_MAX_PLANTS];
    bb_number plant_value[BB_MAX_PLANTS];
} bb_pattern;

typedef struct {
    bb_matrix matrix;
    bb_pattern pattern;
    bool overwritten; /* by the call, so that only the pattern still has its elements */
} bb_operand;

/* Output number `index` of the SplitMix64 generator that starts at `key`. */
BB_INLINE uint64_t bb_hash(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

BB_INLINE double bb_fraction(uint64_t random)
{
    return (double)(int64_t)(random >> 11) * bb_power_of_two(-53);
}

BB_INLINE double bb_sign(uint64_t random)
{
    return random & 1 ? -1 : 1;
}

BB_INLINE double bb_draw(const bb_pattern *pattern, uint64_t random)
{
    switch (pattern->kind) {
    case BB_UNIFORM:
    case BB_DOMINANT:
        return (2 * bb_fraction(random) - 1) * pattern->amplitude;
    case BB_NORMAL:
        return sqrt(-2 * log(1 - bb_fraction(random))) * pattern->amplitude *
               cosf(6.2831853f * (float)bb_fraction(bb_hash(random, 1)));
    case BB_INTEGERS:
        return (floor(5 * bb_fraction(random)) - 2) * pattern->amplitude;
    case BB_ZEROS:
        return 0;
    case BB_FACTORS:
        return (1 + bb_fraction(random)) * (random & 1 ? 1 : 0.5);
    default:
        return bb_sign(random) * pattern->amplitude;
    }
}

BB_INLINE bool bb_is_kept(const bb_operand *operand, int64_t i, int64_t j)
{
    const bb_thinning *thinning = &operand->pattern.thinning;
    if (thinning->period <= 1 || operand->matrix.turned)
        return true;
    int64_t term = thinning->left ? operand->matrix.columns - 1 - j : operand->matrix.rows - 1 - i;
    int64_t index = (thinning->left ? i : j) + thinning->shift;
    return (term / thinning->run - index) % thinning->period == 0;
}

BB_INLINE bb_number bb_diagonal(const bb_operand *operand, int64_t i)
{
    if (operand->matrix.unit_diagonal)
        return bb_complex(1, 0);
    double spread = operand->pattern.diagonal_spread;
    uint64_t random = bb_hash(~operand->pattern.key, 2 * (uint64_t)i);
    double size = bb_sign(random) * (1 + spread * bb_fraction(random));
    if (!bb_is_complex(operand->matrix.type))
        return bb_complex(size, 0);
    bb_number on_axis = random & 2 ? bb_complex(0, size) : bb_complex(size, 0);
    return spread > 0 ? bb_multiply(on_axis, bb_complex(0.6, 0.8)) : on_axis;
}

BB_INLINE bool bb_is_solved_first(const bb_pattern *pattern, int64_t i)
{
    return (int)(bb_hash(~pattern->key, 2 * (uint64_t)i + 1) & 1) == pattern->half;
}

/* A solvable triangle is D + N, where D is +-1 or +-i and N only leads from one random half of the
 * indices to the other. With E the inverse of D, N E N = 0, so the triangle's inverse is E - E N E,
 * and every way of solving with it meets only small integers. */
BB_INLINE bb_number bb_solvable(const bb_operand *operand, int64_t i, int64_t j, bb_number signs)
{
    const bb_pattern *pattern = &operand->pattern;
    if (bb_is_solved_first(pattern, i) || !bb_is_solved_first(pattern, j))
        return bb_complex(0, 0);
    if (pattern->kind == BB_SOLVABLE)
        return signs;
    bb_number both = bb_multiply(bb_diagonal(operand, i), bb_diagonal(operand, j));
    return bb_multiply(signs, bb_scale(bb_conjugate(both), -1));
}

/* The elements that make a matrix fit for a factorisation. They lie on the diagonal, or on one that
 * is shifted round by an amount of each member's own, which takes pivoting to undo. */
BB_NOINLINE bool bb_is_dominant(const bb_pattern *pattern, uint64_t row, uint64_t column,
                                uint64_t rows, int64_t member)
{
    uint64_t shift = pattern->half ? bb_hash(~pattern->key, ~(uint64_t)member) % rows : 0;
    return (column + shift) % rows == row;
}

/* Element (i, j) of op(X), before it is rounded to the operand's type. */
BB_INLINE bb_number bb_generate(const bb_operand *operand, int64_t i, int64_t j, int64_t member)
{
    const bb_matrix *matrix = &operand->matrix;
    const bb_pattern *pattern = &operand->pattern;
    bool conjugate = bb_reflect(matrix, &i, &j) != matrix->turned_conjugate;
    if (!bb_is_stored(matrix, i, j))
        return bb_implied(matrix, i, j);
    if (pattern->kind == BB_CONSTANT)
        return pattern->constant;
    if (i == j && bb_is_triangular(matrix))
        return pattern->kind == BB_SOLVABLE_INVERSE ? bb_conjugate(bb_diagonal(operand, i))
                                                    : bb_diagonal(operand, i);
    for (int plant = pattern->plants - 1; plant >= 0; plant--)
        if (pattern->plant_row[plant] == i)
            return pattern->plant_value[plant];
    if (!bb_is_kept(operand, i, j))
        return bb_complex(0, 0);
    /* A turned matrix must give the elements of the one that was filled. */
    uint64_t row = (uint64_t)(matrix->turned ? j : i), column = (uint64_t)(matrix->turned ? i : j);
    uint64_t rows = (uint64_t)(matrix->turned ? matrix->columns : matrix->rows);
    uint64_t columns = (uint64_t)(matrix->turned ? matrix->rows : matrix->columns);
    uint64_t line = column + (matrix->stride > 0 ? (uint64_t)member * columns : 0);
    uint64_t random = bb_hash(pattern->key, row + line * rows);
    if (pattern->kind == BB_PIVOTS)
        return bb_complex((double)(row + 1 + random % (rows - row)), 0);
    bb_number value = bb_complex(bb_draw(pattern, random), 0);
    if (bb_is_complex(matrix->type) && !(i == j && matrix->mirror == BB_HERMITIAN))
        value.im = bb_draw(pattern, bb_hash(random, 0));
    if (pattern->kind == BB_SOLVABLE || pattern->kind == BB_SOLVABLE_INVERSE)
        return bb_solvable(operand, i, j, value);
    if (pattern->kind == BB_DOMINANT && bb_is_dominant(pattern, row, column, rows, member))
        value = bb_diagonal(operand, (int64_t)column);
    if (pattern->column_signs)
        value = bb_scale(value, bb_sign(bb_hash(~pattern->key, column)));
    return conjugate ? bb_conjugate(value) : value;
}

BB_NOINLINE bb_number bb_regenerate(const bb_operand *operand, int64_t i, int64_t j, int64_t member)
{
    return bb_round(operand->matrix.type, bb_generate(operand, i, j, member));
}

/* An element as it was before the call. */
BB_INLINE bb_number bb_original(const bb_operand *operand, int64_t i, int64_t j, int64_t member)
{
    return operand->overwritten ? bb_regenerate(operand, i, j, member)
                                : bb_get(&operand->matrix, i, j, member);
}

BB_INLINE bool bb_is_own_padding(const bb_matrix *matrix, int64_t offset)
{
    return matrix->owns_padding && offset >= 0 && (double)offset < bb_span(matrix);
}

/* What belongs at an offset from the operand's first element: data, or else poison. */
BB_INLINE bb_bits bb_content(const bb_operand *operand, int64_t offset)
{
    const bb_matrix *matrix = &operand->matrix;
    int64_t i, j, member;
    if (operand->pattern.kind == BB_POISON)
        return bb_poison(matrix->type);
    if (!bb_locate(matrix, offset, &i, &j, &member)) {
        bb_bits zeros = {0, 0};
        return bb_is_own_padding(matrix, offset) ? zeros : bb_poison(matrix->type);
    }
    return bb_encode(matrix->type, bb_as_stored(matrix, bb_generate(operand, i, j, member)));
}

#endif
