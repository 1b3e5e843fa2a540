/* The descriptor that every operand has. It presents op(X), the matrix in the routine's formula,
 * and maps each element (i, j) of op(X) to its offset in memory. A vector is a matrix with one
 * column or one row. A batch is a number of entries that all have the same shape.
 *
 * "Stored" rows and columns are those of the column-major array in memory. Offsets, leading
 * dimensions and strides are in elements. */
#ifndef BB_NUMERIC_MATRIX_H
#define BB_NUMERIC_MATRIX_H

#include "core/numeric/dtype.h"

typedef enum {
    BB_GENERAL,
    BB_LOWER, /* This describes op(X), so a transposed upper triangle is BB_LOWER. */
    BB_UPPER,
    BB_ONES, /* All ones, with no storage. With a band of one diagonal, it is the identity. */
} bb_structure;

/* The values of `mirror`: what the triangle that is not stored holds. */
enum { BB_ZEROS_OPPOSITE, BB_SYMMETRIC, BB_HERMITIAN };

/* The values of `place`: the memory in which the library expects an operand. The middle two are for
 * a few numbers. The last is for an array that is copied to or from the device. */
enum { BB_ON_DEVICE, BB_BY_POINTER_MODE, BB_ON_HOST, BB_HOST_ARRAY };

typedef struct {
    void *data;
    int64_t rows, columns;
    int64_t ld;                  /* The leading dimension, or a vector's absolute increment. */
    int64_t batch_count, stride; /* Both are 0 unless the operand has 2 or more batch entries. */
    int64_t kl, ku;              /* A band's stored diagonals below and above the main one. */
    bb_type type;
    bb_structure structure;
    uint8_t mirror, place;
    bool unit_diagonal, banded, packed;
    bool transposed, conjugated;
    bool vector;       /* It is stored as one row, so `ld` is the distance between elements. */
    bool reversed;     /* The vector's increment is negative. */
    bool row_major;    /* `transposed` has already been inverted to account for this. */
    bool interleaved;  /* The batch entries' columns alternate in memory, as attention heads do. */
    bool owns_padding; /* The padding is filled with zeros, and the library may use it. */

    /* These are set if the descriptor is a transposed, or a conjugated, view of the one with which
     * the operand was filled. bb_generate needs them to reproduce the same elements. */
    bool transposed_view, conjugated_view;

    /* In a matrix of scales, or one that is broadcast, each element stands for 2^row_shift x
     * 2^column_shift elements. */
    uint8_t row_shift, column_shift;
    bool tiled; /* It is laid out in tiles of 4 stored rows by 128 stored columns. */
} bb_matrix;

enum { BB_TILE_ROWS = 4, BB_TILE_COLUMNS = 128, BB_TILE = BB_TILE_ROWS * BB_TILE_COLUMNS };

/* This shift turns every index into 0, so that one element covers a whole dimension. */
enum { BB_SHIFT_ALL = 62 };

/* Returns whether an operand is always passed in a buffer, and never as a few numbers. */
BB_INLINE bool bb_is_array(const bb_matrix *matrix)
{
    return matrix->place == BB_ON_DEVICE || matrix->place == BB_HOST_ARRAY;
}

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
    matrix.transposed_view = !matrix.transposed_view;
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
    matrix.conjugated_view = !matrix.conjugated_view;
    return bb_transpose(matrix);
}

BB_INLINE bb_matrix bb_identity(int64_t rows, int64_t columns)
{
    bb_matrix matrix = {0, rows, columns};
    matrix.structure = BB_ONES;
    matrix.banded = true;
    return matrix;
}

/* Describes plain memory as a matrix of one column. */
BB_INLINE bb_matrix bb_column(bb_type type, void *data, int64_t length)
{
    bb_matrix matrix = {data, length, 1, bb_max(1, length)};
    matrix.type = type;
    return matrix;
}

/* Returns a view of one triangle of a general matrix. */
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

/* Returns the number of elements in a stored column, which is the minimum leading dimension. */
BB_INLINE int64_t bb_column_length(const bb_matrix *matrix)
{
    return matrix->banded ? matrix->kl + matrix->ku + 1 : bb_stored_rows(matrix);
}

/* Returns the lower or the upper bandwidth of op(X): how far from the diagonal a non-zero element
 * can be. For a matrix that is not banded, it is only an upper bound. */
BB_INLINE int64_t bb_bandwidth(const bb_matrix *matrix, bool below)
{
    if (!matrix->banded)
        return below ? matrix->rows : matrix->columns;
    if (matrix->mirror)
        return matrix->kl + matrix->ku;
    return below != matrix->transposed ? matrix->kl : matrix->ku;
}

/* Returns the number of elements from the operand's first to its last, padding included. It is a
 * double, so that it cannot overflow. */
BB_INLINE double bb_span(const bb_matrix *matrix)
{
    if (matrix->rows == 0 || matrix->columns == 0)
        return 0;
    double last_entry_offset = (double)(bb_batch_count(matrix) - 1) * (double)matrix->stride;
    int64_t columns = bb_stored_columns(matrix);
    if (matrix->packed)
        return last_entry_offset + (double)columns * (double)(columns + 1) / 2;
    if (matrix->tiled)
        columns = bb_divide_up(columns, BB_TILE_COLUMNS) * BB_TILE_COLUMNS;
    return last_entry_offset + (double)(columns - 1) * (double)matrix->ld +
           (double)(matrix->owns_padding ? matrix->ld : bb_column_length(matrix));
}

/* Returns the number of elements on the first `count` diagonals below the main one. */
BB_INLINE double bb_subdiagonal_count(double rows, double columns, double count)
{
    count = fmax(0.0, fmin(count, rows - 1));
    /* In a tall matrix the first diagonals cross every column. After those, each diagonal is one
     * element shorter than the one before. */
    double full_length = fmax(0.0, fmin(count, rows - columns));
    return full_length * columns + (count - full_length) * (2 * rows - count - full_length - 1) / 2;
}

BB_INLINE double bb_band_count(double rows, double columns, double kl, double ku)
{
    return fmin(rows, columns) + bb_subdiagonal_count(rows, columns, kl) +
           bb_subdiagonal_count(columns, rows, ku);
}

/* Returns the number of elements that a routine may read or write, in the whole batch. */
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
    if (i == j)
        return !matrix->unit_diagonal;
    return (i > j) == (matrix->structure == BB_LOWER);
}

/* If (i, j) is in the triangle that a symmetric or Hermitian matrix does not store, swaps i and j.
 * Returns whether the stored element must then be conjugated. */
BB_INLINE bool bb_mirror_indices(const bb_matrix *matrix, int64_t *i, int64_t *j)
{
    if (!matrix->mirror || *i == *j || (*i > *j) == (matrix->structure == BB_LOWER))
        return false;
    int64_t row = *i;
    *i = *j;
    *j = row;
    return matrix->mirror == BB_HERMITIAN;
}

/* Returns the value of an element that is not stored. */
BB_INLINE bb_number bb_implied_element(const bb_matrix *matrix, int64_t i, int64_t j)
{
    return bb_complex(i == j || (matrix->structure == BB_ONES && !matrix->banded) ? 1 : 0, 0);
}

/* Returns the offset of row 0 of a column in packed storage, whether or not that row is stored. */
BB_INLINE int64_t bb_packed_column_offset(const bb_matrix *matrix, int64_t column)
{
    return column * (bb_stores_lower(matrix) ? 2 * matrix->rows - column - 1 : column + 1) / 2;
}

BB_INLINE int64_t bb_offset(const bb_matrix *matrix, int64_t i, int64_t j, int64_t batch_index)
{
    int64_t row = matrix->transposed ? j : i;
    int64_t column = matrix->transposed ? i : j;
    int64_t start = batch_index * matrix->stride;
    if (matrix->packed)
        return start + row + bb_packed_column_offset(matrix, column);
    if (matrix->banded)
        row += matrix->ku - column;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    if (!matrix->tiled)
        return start + row + column * matrix->ld;
    /* This is cuBLASLt's layout for block scales. docs/cublaslt.md describes it. */
    int64_t column_in_tile = column % BB_TILE_COLUMNS;
    return start + (column - column_in_tile) * matrix->ld + row / BB_TILE_ROWS * BB_TILE +
           column_in_tile % 32 * 16 + column_in_tile / 32 * 4 + row % BB_TILE_ROWS;
}

/* Returns the column that contains an offset in packed storage, or the matrix's order if the offset
 * is past the end. A packed lower triangle, read backwards, has the layout of an upper one. */
BB_NOINLINE int64_t bb_packed_column_at(const bb_matrix *matrix, int64_t offset)
{
    int64_t order = matrix->rows, count = order * (order + 1) / 2;
    if (offset >= count)
        return order;
    bool lower = bb_stores_lower(matrix);
    if (lower)
        offset = count - 1 - offset;
    /* Column c starts at c (c + 1) / 2, so this estimate is right or too large by one. */
    int64_t column = (int64_t)sqrt(2 * (double)offset);
    if (column * (column + 1) / 2 > offset)
        column--;
    return lower ? order - 1 - column : column;
}

/* This is the inverse of bb_offset. It returns false if the offset is in the padding, in an unused
 * triangle, or outside the operand. */
BB_INLINE bool bb_locate(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j,
                         int64_t *batch_index)
{
    if (offset < 0)
        return false;
    *batch_index = 0;
    if (matrix->stride > 0)
        *batch_index = (matrix->interleaved ? offset % matrix->ld : offset) / matrix->stride;
    offset -= *batch_index * matrix->stride;
    int64_t column = offset / matrix->ld;
    int64_t row = offset - column * matrix->ld;
    if (matrix->packed) {
        column = bb_packed_column_at(matrix, offset);
        row = offset - bb_packed_column_offset(matrix, column);
    } else if (matrix->tiled) {
        column -= column % BB_TILE_COLUMNS;
        offset -= column * matrix->ld;
        row = offset / BB_TILE * BB_TILE_ROWS + offset % BB_TILE_ROWS;
        column += offset % 16 / 4 * 32 + offset % BB_TILE / 16;
    }
    if (*batch_index >= bb_batch_count(matrix) || column >= bb_stored_columns(matrix))
        return false;
    if (matrix->reversed)
        column = bb_stored_columns(matrix) - 1 - column;
    if (matrix->banded)
        row += column - matrix->ku;
    *i = matrix->transposed ? column : row;
    *j = matrix->transposed ? row : column;
    return row >= 0 && row < bb_stored_rows(matrix) && bb_is_stored(matrix, *i, *j);
}

/* Returns whether a matrix is real, has whole bytes as elements, and has what LAPACK calls full
 * storage. Most large operands are like this, so the kernels have short paths for them. */
BB_INLINE bool bb_is_full_and_real(const bb_matrix *matrix)
{
    bool has_usual_type =
        !bb_is_complex(matrix->type) && matrix->type != BB_E2M1 && matrix->type != BB_BIT;
    bool has_usual_order = !matrix->tiled && !matrix->interleaved && !matrix->reversed;
    return has_usual_type && has_usual_order && matrix->structure == BB_GENERAL &&
           !matrix->mirror && !matrix->banded && !matrix->packed;
}

/* This is bb_locate for a matrix that passes bb_is_full_and_real. It leaves out the other layouts,
 * because the kernels call it for every element of a large operand. */
BB_INLINE bool bb_locate_in_full(const bb_matrix *matrix, int64_t offset, int64_t *i, int64_t *j,
                                 int64_t *batch_index)
{
    if (offset < 0)
        return false;
    *batch_index = matrix->stride > 0 ? offset / matrix->stride : 0;
    offset -= *batch_index * matrix->stride;
    int64_t column = offset / matrix->ld;
    int64_t row = offset - column * matrix->ld;
    *i = matrix->transposed ? column : row;
    *j = matrix->transposed ? row : column;
    return *batch_index < bb_batch_count(matrix) && *i < matrix->rows && *j < matrix->columns;
}

BB_INLINE bb_number bb_as_stored(const bb_matrix *matrix, bb_number value)
{
    return matrix->conjugated ? bb_conjugate(value) : value;
}

BB_INLINE bb_number bb_get(const bb_matrix *matrix, int64_t i, int64_t j, int64_t batch_index)
{
    bool conjugate = bb_mirror_indices(matrix, &i, &j) != matrix->conjugated;
    if (!bb_is_stored(matrix, i, j))
        return bb_implied_element(matrix, i, j);
    bb_bits bits = bb_load(matrix->type, matrix->data, bb_offset(matrix, i, j, batch_index));
    bb_number value = bb_decode(matrix->type, bits);
    return conjugate ? bb_conjugate(value) : value;
}

BB_INLINE void bb_put(const bb_matrix *matrix, int64_t i, int64_t j, int64_t batch_index,
                      bb_number value)
{
    bb_bits bits = bb_encode(matrix->type, bb_as_stored(matrix, value));
    bb_store(matrix->type, matrix->data, bb_offset(matrix, i, j, batch_index), bits);
}

/* Returns the scale that applies to element (i, j) of an operand, or 1 if the operand has no
 * scales. */
BB_INLINE double bb_scale_at(const bb_matrix *scales, int64_t i, int64_t j, int64_t batch_index)
{
    if (!scales->data)
        return 1;
    return bb_get(scales, i >> scales->row_shift, j >> scales->column_shift, batch_index).re;
}

#endif
