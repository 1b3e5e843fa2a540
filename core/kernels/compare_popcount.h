/* Kernels that compare every element of a large product whose factors hold only -1, 0 and 1. The
 * factors are packed into bits, so that two popcounts add up 64 terms. Any scales of the factors
 * must be 1.
 *
 * A "line" is a row of the left factor, or a column of the right one. */
#ifndef BB_KERNELS_COMPARE_POPCOUNT_H
#define BB_KERNELS_COMPARE_POPCOUNT_H

#include "core/kernels/compare_element.h"

enum {
    BB_SIGN_BLOCK = 32, /* This many lines have their words side by side, for coalesced reads. */
    BB_SIGN_STRIP = 8,  /* The columns in one item. They share each word of the left factor. */
};

/* 64 consecutive elements of a line. Each element has one bit in both fields. */
typedef struct __attribute__((aligned(16))) {
    uint64_t nonzero, negative;
} bb_sign_word;

/* The packed lines of one factor. For each batch entry, the lines of real parts come first, and
 * then those of any imaginary parts. */
typedef struct {
    bb_sign_word *words;
    int64_t lines; /* This is rounded up to a multiple of BB_SIGN_BLOCK. */
} bb_sign_lines;

typedef struct {
    bb_product product;
    bb_sign_lines left, right;
    int64_t words_per_line;
    int parts;     /* 1 for a real type, and 2 for a complex one. */
    bool is_dense; /* Neither factor has a 0, so one popcount adds up 64 terms. */
    /* Thinning may have divided the terms into this many classes, of which column j keeps only
     * class j mod `classes`. The terms are packed class by class, so that a column's other words,
     * which are all 0, can be skipped. It is 1 if every column has every term. */
    int64_t classes;
} bb_popcount_job;

/* Returns the first word of a line. Its words are BB_SIGN_BLOCK apart. */
BB_INLINE bb_sign_word *bb_sign_line(const bb_popcount_job *job, const bb_sign_lines *lines,
                                     int64_t batch_index, int part, int64_t line)
{
    int64_t line_in_block = line % BB_SIGN_BLOCK;
    return lines->words +
           ((batch_index * job->parts + part) * lines->lines + line - line_in_block) *
               job->words_per_line +
           line_in_block;
}

/* The word that one item of pack_signs makes. */
typedef struct {
    bool is_left;
    const bb_operand *factor;
    int64_t batch_index, line, word;
    int64_t terms; /* The number of elements in it. It is 0 for a line that is only padding. */
} bb_sign_place;

/* An item is one word of one line. The left factor's lines are numbered before the right one's. */
BB_INLINE bb_sign_place bb_sign_place_of(const bb_popcount_job *job, int64_t item)
{
    int64_t word = item / (job->left.lines + job->right.lines);
    int64_t batch_index = word / job->words_per_line;
    word -= batch_index * job->words_per_line;
    int64_t line = item % (job->left.lines + job->right.lines);
    bool left = line < job->left.lines;
    if (!left)
        line -= job->left.lines;
    const bb_operand *factor = left ? &job->product.left : &job->product.right;
    bool inside = line < (left ? factor->matrix.rows : factor->matrix.columns);
    int64_t terms = inside ? bb_min(64, job->product.left.matrix.columns - 64 * word) : 0;
    bb_sign_place place = {left, factor, batch_index, line, word, terms};
    return place;
}

BB_INLINE void bb_set_sign(bb_sign_word *word, int bit, double value)
{
    word->nonzero |= (uint64_t)(value != 0) << bit;
    word->negative |= (uint64_t)(value < 0) << bit;
}

BB_INLINE void bb_store_signs(const bb_popcount_job *job, const bb_sign_place *place,
                              bb_sign_word re, bb_sign_word im)
{
    const bb_sign_lines *lines = place->is_left ? &job->left : &job->right;
    bb_sign_line(job, lines, place->batch_index, 0, place->line)[place->word * BB_SIGN_BLOCK] = re;
    if (job->parts == 2)
        bb_sign_line(job, lines, place->batch_index, 1, place->line)[place->word * BB_SIGN_BLOCK] =
            im;
}

/* Returns where a class starts in a packed line. The first few classes have one term more than the
 * others. */
BB_INLINE int64_t bb_class_start(const bb_popcount_job *job, int64_t class_index)
{
    int64_t k = job->product.left.matrix.columns;
    return class_index * (k / job->classes) + bb_min(class_index, k % job->classes);
}

/* Returns the term that has this position in a packed line. As in bb_thinning, the classes are
 * counted from the end of the sum. */
BB_INLINE int64_t bb_term_at(const bb_popcount_job *job, int64_t position)
{
    if (job->classes == 1)
        return position;
    int64_t k = job->product.left.matrix.columns;
    int64_t short_length = k / job->classes, long_classes = k % job->classes;
    int64_t class_index = position / (short_length + 1);
    if (class_index >= long_classes)
        class_index = (position - long_classes) / short_length;
    return k - 1 - class_index - (position - bb_class_start(job, class_index)) * job->classes;
}

BB_INLINE void bb_pack_signs_item(const bb_popcount_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    bb_sign_place place = bb_sign_place_of(job, item);
    bool has_short_path =
        bb_is_full_and_real(&place.factor->matrix) && bb_is_elementwise(&place.factor->pattern);
    bb_sign_word re = {0, 0}, im = {0, 0};
    for (int bit = 0; bit < place.terms; bit++) {
        int64_t l = bb_term_at(job, 64 * place.word + bit);
        int64_t i = place.is_left ? place.line : l, j = place.is_left ? l : place.line;
        if (has_short_path) {
            bb_set_sign(&re, bit, bb_generate_elementwise(place.factor, i, j, place.batch_index));
            continue;
        }
        bb_number value = bb_generate(place.factor, i, j, place.batch_index);
        bb_set_sign(&re, bit, value.re);
        bb_set_sign(&im, bit, value.im);
    }
    bb_store_signs(job, &place, re, im);
}

BB_INLINE int bb_word_dot(bb_sign_word a, bb_sign_word b)
{
    uint64_t nonzero = a.nonzero & b.nonzero;
    return bb_popcount(nonzero) - 2 * bb_popcount(nonzero & (a.negative ^ b.negative));
}

/* Each of these computes the dot products of one row with a strip of columns. */

BB_INLINE void bb_dense_strip(const bb_popcount_job *job, const bb_sign_word *row,
                              const bb_sign_word *columns, int64_t *dots)
{
    int64_t negative_terms[BB_SIGN_STRIP] = {0};
    for (int64_t word = 0; word < job->words_per_line; word++) {
        uint64_t a = row[word * BB_SIGN_BLOCK].negative;
        BB_UNROLL
        for (int c = 0; c < BB_SIGN_STRIP; c++)
            negative_terms[c] += bb_popcount(a ^ columns[word * BB_SIGN_BLOCK + c].negative);
    }
    for (int c = 0; c < BB_SIGN_STRIP; c++)
        dots[c] = job->product.left.matrix.columns - 2 * negative_terms[c];
}

BB_INLINE void bb_sparse_strip(const bb_popcount_job *job, const bb_sign_word *row,
                               const bb_sign_word *columns, int64_t *dots)
{
    int strip[BB_SIGN_STRIP] = {0};
    for (int64_t word = 0; word < job->words_per_line; word++) {
        bb_sign_word a = row[word * BB_SIGN_BLOCK];
        BB_UNROLL
        for (int c = 0; c < BB_SIGN_STRIP; c++)
            strip[c] += bb_word_dot(a, columns[word * BB_SIGN_BLOCK + c]);
    }
    for (int c = 0; c < BB_SIGN_STRIP; c++)
        dots[c] = strip[c];
}

BB_INLINE void bb_thinned_strip(const bb_popcount_job *job, const bb_sign_word *row,
                                const bb_sign_word *columns, int64_t j, int64_t *dots)
{
    for (int c = 0; c < BB_SIGN_STRIP; c++) {
        int64_t class_index = (j + c) % job->classes;
        int64_t end = bb_divide_up(bb_class_start(job, class_index + 1), 64);
        int dot = 0;
        for (int64_t word = bb_class_start(job, class_index) / 64; word < end; word++)
            dot += bb_word_dot(row[word * BB_SIGN_BLOCK], columns[word * BB_SIGN_BLOCK + c]);
        dots[c] = dot;
    }
}

/* Adds `sign` times those dot products to `sums`. The strip starts at column j. */
BB_INLINE void bb_add_strip(const bb_popcount_job *job, const bb_sign_word *row,
                            const bb_sign_word *columns, int64_t j, int sign, double *sums)
{
    int64_t dots[BB_SIGN_STRIP];
    if (job->is_dense)
        bb_dense_strip(job, row, columns, dots);
    else if (job->classes > 1)
        bb_thinned_strip(job, row, columns, j, dots);
    else
        bb_sparse_strip(job, row, columns, dots);
    for (int c = 0; c < BB_SIGN_STRIP; c++)
        sums[c] += (double)(sign * dots[c]);
}

/* An item is one row of one strip of columns. This finds its first element. */
BB_INLINE void bb_locate_strip(const bb_popcount_job *job, int64_t item, int64_t *i, int64_t *j,
                               int64_t *batch_index)
{
    const bb_matrix *result = &job->product.result;
    int64_t strip = item / result->rows, strips = bb_divide_up(result->columns, BB_SIGN_STRIP);
    *i = item % result->rows;
    *batch_index = strip / strips;
    *j = (strip - *batch_index * strips) * BB_SIGN_STRIP;
}

BB_INLINE void bb_compare_popcount_item(const bb_popcount_job *job, int64_t item,
                                        bb_job_stats *stats)
{
    const bb_matrix *result = &job->product.result;
    int64_t i, j, batch_index;
    bb_locate_strip(job, item, &i, &j, &batch_index);
    bb_number sums[BB_SIGN_STRIP] = {{0, 0}};
    /* The transpose's term is the same sum, with the lines of the two factors exchanged. */
    int last = bb_adds_transpose(&job->product) ? 1 : 0;
    for (int transposed = 0; transposed <= last; transposed++) {
        const bb_sign_lines *rows = transposed ? &job->right : &job->left;
        const bb_sign_lines *columns = transposed ? &job->left : &job->right;
        /* Part 0 is real and part 1 is imaginary. Two imaginary parts give a negated real one. */
        double parts[2][BB_SIGN_STRIP] = {{0}};
        for (int a = 0; a < job->parts; a++)
            for (int b = 0; b < job->parts; b++)
                bb_add_strip(job, bb_sign_line(job, rows, batch_index, a, i),
                             bb_sign_line(job, columns, batch_index, b, j), j, a && b ? -1 : 1,
                             parts[a ^ b]);
        for (int c = 0; c < BB_SIGN_STRIP; c++) {
            bb_number sum = bb_complex(parts[0][c], parts[1][c]);
            sums[c] = transposed ? bb_add(sums[c], bb_transpose_term(&job->product, sum)) : sum;
        }
    }
    for (int c = 0; c < BB_SIGN_STRIP && j + c < result->columns; c++)
        bb_compare_element(&job->product, i, j + c, batch_index, sums[c], 0, item, stats);
}

#endif
