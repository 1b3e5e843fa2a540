/* One descriptor for every operand. It presents op(X), the matrix that the mathematics speaks of,
 * and knows where each of its elements is stored. A vector is a matrix of one column. */
#ifndef BB_JOBS_MATRIX_H
#define BB_JOBS_MATRIX_H

#include "core/jobs/element.h"

typedef enum {
    BB_GENERAL,
    BB_LOWER, /* of op(X), so a transposed upper triangle is BB_LOWER */
    BB_UPPER,
    BB_ONES, /* nothing is stored */
} bb_structure;

typedef struct {
    void *data;
    int64_t rows, columns;
    int64_t step; /* between stored columns: the leading dimension, or the size of the increment */
    bb_type type;
    bb_structure structure;
    bool unit_diagonal;
    bool transposed, conjugated;
    bool vector;   /* stored as one row, and so transposed */
    bool reversed; /* a negative increment */
} bb_matrix;

BB_SHARED int64_t bb_stored_rows(const bb_matrix *matrix)
{
    return matrix->transposed ? matrix->columns : matrix->rows;
}

BB_SHARED int64_t bb_stored_columns(const bb_matrix *matrix)
{
    return matrix->transposed ? matrix->rows : matrix->columns;
}

/* Elements from the first to the last, padding included. A double, so that it cannot overflow. */
BB_SHARED double bb_span(const bb_matrix *matrix)
{
    if (matrix->rows == 0 || matrix->columns == 0)
        return 0;
    return (double)(bb_stored_columns(matrix) - 1) * (double)matrix->step +
           (double)bb_stored_rows(matrix);
}

/* Elements that a routine may touch. */
BB_SHARED double bb_stored_count(const bb_matrix *matrix)
{
    double rows = (double)matrix->rows;
    if (matrix->structure == BB_GENERAL)
        return rows * (double)matrix->columns;
    return rows * (matrix->unit_diagonal ? rows - 1 : rows + 1) / 2;
}

BB_SHARED bool bb_is_stored(const bb_matrix *matrix, int64_t i, int64_t j)
{
    if (matrix->structure == BB_GENERAL || matrix->structure == BB_ONES)
        return matrix->structure == BB_GENERAL;
    return i == j ? !matrix->unit_diagonal : (i > j) == (matrix->structure == BB_LOWER);
}

/* The value of an element that is not stored. */
BB_SHARED bb_number bb_implied(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_complex(i == j || matrix->structure == BB_ONES ? 1 : 0, 0);
}

BB_SHARED int64_t bb_offset(const bb_matrix *matrix, int64_t i, int64_t j)
{
    int64_t row = matrix->transposed ? j : i;
    int64_t column = matrix->transposed ? i : j;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    return row + column * matrix->step;
}

/* The inverse of bb_offset. False for padding, an unused triangle, or a place outside. */
BB_SHARED bool bb_locate(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j)
{
    if (offset < 0)
        return false;
    int64_t column = offset / matrix->step;
    int64_t row = offset - column * matrix->step;
    if (row >= bb_stored_rows(matrix) || column >= bb_stored_columns(matrix))
        return false;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    *i = matrix->transposed ? column : row;
    *j = matrix->transposed ? row : column;
    return bb_is_stored(matrix, *i, *j);
}

BB_SHARED bb_number bb_as_stored(const bb_matrix *matrix, bb_number value)
{
    return matrix->conjugated ? bb_conjugate(value) : value;
}

BB_SHARED bb_number bb_get(const bb_matrix *matrix, int64_t i, int64_t j)
{
    if (!bb_is_stored(matrix, i, j))
        return bb_implied(matrix, i, j);
    bb_bits bits = bb_load(matrix->type, matrix->data, bb_offset(matrix, i, j));
    return bb_as_stored(matrix, bb_decode(matrix->type, bits));
}

BB_SHARED void bb_put(const bb_matrix *matrix, int64_t i, int64_t j, bb_number value)
{
    bb_bits bits = bb_encode(matrix->type, bb_as_stored(matrix, value));
    bb_store(matrix->type, matrix->data, bb_offset(matrix, i, j), bits);
}

#endif
