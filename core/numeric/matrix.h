/* One descriptor for every operand. It presents op(X), the matrix that the mathematics speaks of,
 * and knows where each of its elements is stored. A vector is a matrix of one column or row, and a
 * batch is so many members of one shape. */
#ifndef BB_NUMERIC_MATRIX_H
#define BB_NUMERIC_MATRIX_H

#include "core/numeric/dtype.h"

typedef enum {
    BB_GENERAL,
    BB_LOWER, /* of op(X), so a transposed upper triangle is BB_LOWER */
    BB_UPPER,
    BB_ONES, /* nothing is stored; with a band of one diagonal, this is the identity */
} bb_structure;

/* What stands opposite a stored triangle. */
enum { BB_ZEROS_OPPOSITE, BB_SYMMETRIC, BB_HERMITIAN };

/* Where the library expects an operand. */
enum { BB_ON_DEVICE, BB_BY_POINTER_MODE, BB_ON_HOST };

typedef struct {
    void *data;
    int64_t rows, columns;
    int64_t ld; /* between stored columns: the leading dimension, or the size of the increment */
    int64_t batch_count, stride; /* a batch has 2 or more; otherwise both are 0 */
    int64_t kl, ku;              /* of a band: stored diagonals below and above the main one */
    bb_type type;
    bb_structure structure;
    uint8_t mirror, place;
    bool unit_diagonal, banded, packed;
    bool transposed, conjugated;
    bool vector;       /* stored as one row */
    bool reversed;     /* a negative increment */
    bool row_major;    /* `transposed` has been turned over for it */
    bool interleaved;  /* the members' columns alternate, as the heads of an attention layer do */
    bool owns_padding; /* the library may use its padding, which holds zeros */

    /* This is the transpose, or the adjoint, of the matrix that was filled. */
    bool turned, turned_conjugate;

    /* Of scales: one serves 2^row_shift by 2^column_shift elements. */
    uint8_t row_shift, column_shift;
    bool tiled; /* in tiles of 4 stored rows by 128 stored columns */
} bb_matrix;

enum { BB_TILE_ROWS = 4, BB_TILE_COLUMNS = 128, BB_TILE = BB_TILE_ROWS * BB_TILE_COLUMNS };

BB_INLINE int64_t bb_batch_count(const bb_matrix *matrix)
{
    return bb_max(1, matrix->batch_count);
}

BB_INLINE bb_matrix bb_transpose(bb_matrix matrix)
{
    int64_t rows = matrix.rows;
    matrix.rows = matrix.columns;
    matrix.columns = rows;
    matrix.transposed = !matrix.transposed;
    matrix.turned = !matrix.turned;
    uint8_t row_shift = matrix.row_shift;
    matrix.row_shift = matrix.column_shift;
    matrix.column_shift = row_shift;
    if (matrix.structure == BB_LOWER || matrix.structure == BB_UPPER)
        matrix.structure = matrix.structure == BB_LOWER ? BB_UPPER : BB_LOWER;
    return matrix;
}

BB_INLINE bb_matrix bb_adjoint(bb_matrix matrix)
{
    matrix.conjugated = !matrix.conjugated;
    matrix.turned_conjugate = !matrix.turned_conjugate;
    return bb_transpose(matrix);
}

BB_INLINE bb_matrix bb_identity(int64_t rows, int64_t columns)
{
    bb_matrix matrix = {0, rows, columns};
    matrix.structure = BB_ONES;
    matrix.banded = true;
    return matrix;
}

/* One triangle of a general matrix. */
BB_INLINE bb_matrix bb_triangle_of(bb_matrix matrix, bb_structure structure, bool unit_diagonal)
{
    matrix.structure = structure;
    matrix.unit_diagonal = unit_diagonal;
    return matrix;
}

BB_INLINE bool bb_is_triangular(const bb_matrix *matrix)
{
    return (matrix->structure == BB_LOWER || matrix->structure == BB_UPPER) && !matrix->mirror;
}

BB_INLINE bool bb_stores_lower(const bb_matrix *matrix)
{
    return (matrix->structure == BB_LOWER) != matrix->transposed;
}

BB_INLINE int64_t bb_stored_rows(const bb_matrix *matrix)
{
    return matrix->transposed ? matrix->columns : matrix->rows;
}

BB_INLINE int64_t bb_stored_columns(const bb_matrix *matrix)
{
    return matrix->transposed ? matrix->rows : matrix->columns;
}

/* The places that a stored column takes, and so the least leading dimension. */
BB_INLINE int64_t bb_column_length(const bb_matrix *matrix)
{
    return matrix->banded ? matrix->kl + matrix->ku + 1 : bb_stored_rows(matrix);
}

/* How far below, or above, its diagonal op(X) can have elements that are not zero. */
BB_INLINE int64_t bb_reach(const bb_matrix *matrix, bool below)
{
    if (!matrix->banded)
        return below ? matrix->rows : matrix->columns;
    if (matrix->mirror)
        return matrix->kl + matrix->ku;
    return below != matrix->transposed ? matrix->kl : matrix->ku;
}

/* Elements from the first to the last, padding included. A double, so that it cannot overflow. */
BB_INLINE double bb_span(const bb_matrix *matrix)
{
    if (matrix->rows == 0 || matrix->columns == 0)
        return 0;
    double before_last = (double)(bb_batch_count(matrix) - 1) * (double)matrix->stride;
    int64_t columns = bb_stored_columns(matrix);
    if (matrix->packed)
        return before_last + (double)columns * (double)(columns + 1) / 2;
    if (matrix->tiled)
        columns = bb_divide_up(columns, BB_TILE_COLUMNS) * BB_TILE_COLUMNS;
    return before_last + (double)(columns - 1) * (double)matrix->ld +
           (double)(matrix->owns_padding ? matrix->ld : bb_column_length(matrix));
}

/* The elements on the first `count` diagonals below the main one. */
BB_INLINE double bb_below_count(double rows, double columns, double count)
{
    count = fmax(0.0, fmin(count, rows - 1));
    double whole = fmax(0.0, fmin(count, rows - columns));
    return whole * columns + (count - whole) * (2 * rows - count - whole - 1) / 2;
}

BB_INLINE double bb_band_count(double rows, double columns, double kl, double ku)
{
    return fmin(rows, columns) + bb_below_count(rows, columns, kl) +
           bb_below_count(columns, rows, ku);
}

/* Elements that a routine may touch. */
BB_INLINE double bb_stored_count(const bb_matrix *matrix)
{
    double rows = (double)bb_stored_rows(matrix), columns = (double)bb_stored_columns(matrix);
    double count = matrix->structure == BB_GENERAL ? rows * columns : rows * (rows + 1) / 2;
    if (matrix->banded)
        count = bb_band_count(rows, columns, (double)matrix->kl, (double)matrix->ku);
    return (count - (matrix->unit_diagonal ? rows : 0)) * (double)bb_batch_count(matrix);
}

BB_INLINE bool bb_is_in_band(const bb_matrix *matrix, int64_t i, int64_t j)
{
    int64_t below = matrix->transposed ? j - i : i - j;
    return !matrix->banded || (below <= matrix->kl && -below <= matrix->ku);
}

BB_INLINE bool bb_is_stored(const bb_matrix *matrix, int64_t i, int64_t j)
{
    if (matrix->structure == BB_ONES || !bb_is_in_band(matrix, i, j))
        return false;
    if (matrix->structure == BB_GENERAL)
        return true;
    return i == j ? !matrix->unit_diagonal : (i > j) == (matrix->structure == BB_LOWER);
}

/* Turns a place opposite a stored triangle into its mirror image, and says whether the element
 * there is to be conjugated. */
BB_INLINE bool bb_reflect(const bb_matrix *matrix, int64_t *i, int64_t *j)
{
    if (!matrix->mirror || *i == *j || (*i > *j) == (matrix->structure == BB_LOWER))
        return false;
    int64_t row = *i;
    *i = *j;
    *j = row;
    return matrix->mirror == BB_HERMITIAN;
}

/* The value of an element that is not stored. */
BB_INLINE bb_number bb_implied(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_complex(i == j || (matrix->structure == BB_ONES && !matrix->banded) ? 1 : 0, 0);
}

/* Where row 0 of a packed column would lie. */
BB_INLINE int64_t bb_packed_column(const bb_matrix *matrix, int64_t column)
{
    return column * (bb_stores_lower(matrix) ? 2 * matrix->rows - column - 1 : column + 1) / 2;
}

BB_INLINE int64_t bb_offset(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member)
{
    int64_t row = matrix->transposed ? j : i;
    int64_t column = matrix->transposed ? i : j;
    int64_t start = member * matrix->stride;
    if (matrix->packed)
        return start + row + bb_packed_column(matrix, column);
    if (matrix->banded)
        row += matrix->ku - column;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    if (!matrix->tiled)
        return start + row + column * matrix->ld;
    int64_t outer = column % BB_TILE_COLUMNS;
    return start + (column - outer) * matrix->ld + row / BB_TILE_ROWS * BB_TILE + outer % 32 * 16 +
           outer / 32 * 4 + row % BB_TILE_ROWS;
}

/* A lower triangle is an upper one read backwards. */
BB_NOINLINE int64_t bb_packed_column_at(const bb_matrix *matrix, int64_t offset)
{
    int64_t order = matrix->rows, count = order * (order + 1) / 2;
    if (offset >= count)
        return order;
    bool lower = bb_stores_lower(matrix);
    offset = lower ? count - 1 - offset : offset;
    int64_t column = (int64_t)sqrt(2 * (double)offset);
    column -= column * (column + 1) / 2 > offset;
    return lower ? order - 1 - column : column;
}

/* The inverse of bb_offset. False for padding, an unused triangle, or a place outside. */
BB_INLINE bool bb_locate(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j,
                         int64_t *member)
{
    if (offset < 0)
        return false;
    *member = 0;
    if (matrix->stride > 0)
        *member = (matrix->interleaved ? offset % matrix->ld : offset) / matrix->stride;
    offset -= *member * matrix->stride;
    int64_t column = offset / matrix->ld;
    int64_t row = offset - column * matrix->ld;
    if (matrix->packed) {
        column = bb_packed_column_at(matrix, offset);
        row = offset - bb_packed_column(matrix, column);
    } else if (matrix->tiled) {
        column -= column % BB_TILE_COLUMNS;
        offset -= column * matrix->ld;
        row = offset / BB_TILE * BB_TILE_ROWS + offset % BB_TILE_ROWS;
        column += offset % 16 / 4 * 32 + offset % BB_TILE / 16;
    }
    if (*member >= bb_batch_count(matrix) || column >= bb_stored_columns(matrix))
        return false;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    if (matrix->banded)
        row += column - matrix->ku;
    *i = matrix->transposed ? column : row;
    *j = matrix->transposed ? row : column;
    return row >= 0 && row < bb_stored_rows(matrix) && bb_is_stored(matrix, *i, *j);
}

BB_INLINE bb_number bb_as_stored(const bb_matrix *matrix, bb_number value)
{
    return matrix->conjugated ? bb_conjugate(value) : value;
}

BB_INLINE bb_number bb_get(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member)
{
    bool conjugate = bb_reflect(matrix, &i, &j) != matrix->conjugated;
    if (!bb_is_stored(matrix, i, j))
        return bb_implied(matrix, i, j);
    bb_bits bits = bb_load(matrix->type, matrix->data, bb_offset(matrix, i, j, member));
    bb_number value = bb_decode(matrix->type, bits);
    return conjugate ? bb_conjugate(value) : value;
}

BB_INLINE void bb_put(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member,
                      bb_number value)
{
    bb_bits bits = bb_encode(matrix->type, bb_as_stored(matrix, value));
    bb_store(matrix->type, matrix->data, bb_offset(matrix, i, j, member), bits);
}

/* The scale that serves element (i, j) of an operand; 1 if it has none. */
BB_INLINE double bb_scale_at(const bb_matrix *scales, int64_t i, int64_t j, int64_t member)
{
    if (!scales->data)
        return 1;
    return bb_get(scales, i >> scales->row_shift, j >> scales->column_shift, member).re;
}

#endif
