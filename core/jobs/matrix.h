/* One descriptor for every operand. It presents op(X), the matrix that the mathematics speaks of,
 * and knows where each of its elements is stored. A vector is a matrix of one column, and a
 * batch is so many members of one shape. */
#ifndef BB_JOBS_MATRIX_H
#define BB_JOBS_MATRIX_H

#include "core/jobs/element.h"

typedef enum {
    BB_GENERAL,
    BB_LOWER, /* of op(X), so a transposed upper triangle is BB_LOWER */
    BB_UPPER,
    BB_ONES, /* nothing is stored of these two */
    BB_IDENTITY,
} bb_structure;

typedef struct {
    void *data;
    int64_t rows, columns;
    int64_t step; /* between stored columns: the leading dimension, or the size of the increment */
    int64_t members, stride; /* a batch has 2 or more; otherwise both are 0 */
    bb_type type;
    bb_structure structure;
    bool unit_diagonal;
    bool transposed, conjugated;
    bool vector;       /* stored as one row, and so transposed */
    bool reversed;     /* a negative increment */
    bool row_major;    /* `transposed` has been turned over for it */
    bool interleaved;  /* the members' columns alternate, as the heads of an attention layer do */
    bool owns_padding; /* the library may use its padding, which holds zeros */

    /* Of scales: one serves 2^row_shift by 2^column_shift elements. */
    uint8_t row_shift, column_shift;
    bool tiled; /* in tiles of 4 stored rows by 128 stored columns */
} bb_matrix;

enum { BB_TILE_ROWS = 4, BB_TILE_COLUMNS = 128, BB_TILE = BB_TILE_ROWS * BB_TILE_COLUMNS };

BB_SHARED int64_t bb_members(const bb_matrix *matrix)
{
    return bb_max(1, matrix->members);
}

BB_SHARED bb_matrix bb_transpose(bb_matrix matrix)
{
    int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.transposed = !matrix.transposed;
    uint8_t row_shift = matrix.row_shift;
    matrix.row_shift = matrix.column_shift;
    matrix.column_shift = row_shift;
    if (matrix.structure == BB_LOWER || matrix.structure == BB_UPPER)
        matrix.structure = matrix.structure == BB_LOWER ? BB_UPPER : BB_LOWER;
    return matrix;
}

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
    int64_t columns = bb_stored_columns(matrix);
    if (matrix->tiled)
        columns = bb_divide_up(columns, BB_TILE_COLUMNS) * BB_TILE_COLUMNS;
    return (double)(bb_members(matrix) - 1) * (double)matrix->stride +
           (double)(columns - 1) * (double)matrix->step +
           (double)(matrix->owns_padding ? matrix->step : bb_stored_rows(matrix));
}

/* Elements that a routine may touch. */
BB_SHARED double bb_stored_count(const bb_matrix *matrix)
{
    double rows = (double)matrix->rows, columns = (double)matrix->columns;
    if (matrix->structure != BB_GENERAL)
        columns = (matrix->unit_diagonal ? rows - 1 : rows + 1) / 2;
    return rows * columns * (double)bb_members(matrix);
}

BB_SHARED bool bb_is_stored(const bb_matrix *matrix, int64_t i, int64_t j)
{
    if (matrix->structure == BB_GENERAL || matrix->structure >= BB_ONES)
        return matrix->structure == BB_GENERAL;
    return i == j ? !matrix->unit_diagonal : (i > j) == (matrix->structure == BB_LOWER);
}

/* The value of an element that is not stored. */
BB_SHARED bb_number bb_implied(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_complex(i == j || matrix->structure == BB_ONES ? 1 : 0, 0);
}

BB_SHARED int64_t bb_offset(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member)
{
    int64_t row = matrix->transposed ? j : i;
    int64_t column = matrix->transposed ? i : j;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    if (!matrix->tiled)
        return member * matrix->stride + row + column * matrix->step;
    int64_t outer = column % BB_TILE_COLUMNS;
    return member * matrix->stride + (column - outer) * matrix->step +
           row / BB_TILE_ROWS * BB_TILE + outer % 32 * 16 + outer / 32 * 4 + row % BB_TILE_ROWS;
}

/* The inverse of bb_offset. False for padding, an unused triangle, or a place outside. */
BB_SHARED bool bb_locate(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j,
                         int64_t *member)
{
    if (offset < 0)
        return false;
    *member = 0;
    if (matrix->stride > 0)
        *member = (matrix->interleaved ? offset % matrix->step : offset) / matrix->stride;
    offset -= *member * matrix->stride;
    int64_t column = offset / matrix->step;
    int64_t row = offset - column * matrix->step;
    if (matrix->tiled) {
        column -= column % BB_TILE_COLUMNS;
        offset -= column * matrix->step;
        row = offset / BB_TILE * BB_TILE_ROWS + offset % BB_TILE_ROWS;
        column += offset % 16 / 4 * 32 + offset % BB_TILE / 16;
    }
    if (*member >= bb_members(matrix) || row >= bb_stored_rows(matrix) ||
        column >= bb_stored_columns(matrix))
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

BB_SHARED bb_number bb_get(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member)
{
    if (!bb_is_stored(matrix, i, j))
        return bb_implied(matrix, i, j);
    bb_bits bits = bb_load(matrix->type, matrix->data, bb_offset(matrix, i, j, member));
    return bb_as_stored(matrix, bb_decode(matrix->type, bits));
}

BB_SHARED void bb_put(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member,
                      bb_number value)
{
    bb_bits bits = bb_encode(matrix->type, bb_as_stored(matrix, value));
    bb_store(matrix->type, matrix->data, bb_offset(matrix, i, j, member), bits);
}

/* The scale that serves element (i, j) of an operand; 1 if it has none. */
BB_SHARED double bb_scale_at(const bb_matrix *scales, int64_t i, int64_t j, int64_t member)
{
    if (!scales->data)
        return 1;
    return bb_get(scales, i >> scales->row_shift, j >> scales->column_shift, member).re;
}

#endif
