/* Jobs that judge every element of a large product of -1, 0 and 1, at 64 terms to a word. Any
 * scales of its factors must be 1. */
#ifndef BB_KERNELS_COMPARE_POPCOUNT_H
#define BB_KERNELS_COMPARE_POPCOUNT_H

#include "core/kernels/compare_element.h"

enum {
    BB_SIGN_BLOCK = 32, /* lines whose words lie side by side, so that a warp reads them at once */
    BB_SIGN_STRIP = 8,  /* columns to an item, which share each word of the left factor */
};

typedef struct __attribute__((aligned(16))) {
    uint64_t nonzero, negative;
} bb_sign_word;

/* The rows of a left factor or the columns of a right one. Imaginary parts follow the real,
 * and then come the other members. */
typedef struct {
    bb_sign_word *words;
    int64_t lines; /* padded to whole blocks */
} bb_sign_lines;

typedef struct {
    bb_product product;
    bb_sign_lines left, right;
    int64_t depth; /* words to a line */
    int parts;
} bb_popcount_job;

BB_INLINE bb_sign_word *bb_sign_line(const bb_popcount_job *job, const bb_sign_lines *lines,
                                     int64_t member, int part, int64_t line)
{
    int64_t within = line % BB_SIGN_BLOCK;
    return lines->words +
           ((member * job->parts + part) * lines->lines + line - within) * job->depth + within;
}

/* An item is one word of one line: those of the left factor, then those of the right. */
BB_INLINE void bb_pack_signs_item(const bb_popcount_job *job, int64_t item, bb_job_stats *stats)
{
    (void)stats;
    int64_t word = item / (job->left.lines + job->right.lines);
    int64_t member = word / job->depth;
    word -= member * job->depth;
    int64_t line = item % (job->left.lines + job->right.lines);
    bool left = line < job->left.lines;
    line -= left ? 0 : job->left.lines;
    const bb_operand *factor = left ? &job->product.left : &job->product.right;
    bool inside = line < (left ? factor->matrix.rows : factor->matrix.columns);
    int64_t terms = inside ? bb_min(64, job->product.left.matrix.columns - 64 * word) : 0;

    bb_sign_word re = {0, 0}, im = {0, 0};
    for (int bit = 0; bit < terms; bit++) {
        int64_t l = 64 * word + bit;
        bb_number value = bb_generate(factor, left ? line : l, left ? l : line, member);
        re.nonzero |= (uint64_t)(value.re != 0) << bit;
        re.negative |= (uint64_t)(value.re < 0) << bit;
        im.nonzero |= (uint64_t)(value.im != 0) << bit;
        im.negative |= (uint64_t)(value.im < 0) << bit;
    }
    const bb_sign_lines *lines = left ? &job->left : &job->right;
    bb_sign_line(job, lines, member, 0, line)[word * BB_SIGN_BLOCK] = re;
    if (job->parts == 2)
        bb_sign_line(job, lines, member, 1, line)[word * BB_SIGN_BLOCK] = im;
}

BB_INLINE void bb_add_strip(const bb_sign_word *row, const bb_sign_word *columns, int64_t depth,
                            int factor, double *sums)
{
    int strip[BB_SIGN_STRIP] = {0};
    for (int64_t word = 0; word < depth; word++) {
        bb_sign_word a = row[word * BB_SIGN_BLOCK];
        for (int c = 0; c < BB_SIGN_STRIP; c++) {
            bb_sign_word b = columns[word * BB_SIGN_BLOCK + c];
            uint64_t both = a.nonzero & b.nonzero;
            strip[c] += bb_popcount(both) - 2 * bb_popcount(both & (a.negative ^ b.negative));
        }
    }
    for (int c = 0; c < BB_SIGN_STRIP; c++)
        sums[c] += factor * strip[c];
}

/* An item is one row of one strip of columns. */
BB_INLINE void bb_compare_popcount_item(const bb_popcount_job *job, int64_t item,
                                        bb_job_stats *stats)
{
    const bb_matrix *result = &job->product.result;
    int64_t i = item % result->rows;
    int64_t strip = item / result->rows, strips = bb_divide_up(result->columns, BB_SIGN_STRIP);
    int64_t member = strip / strips;
    int64_t j = (strip - member * strips) * BB_SIGN_STRIP;
    bb_number sums[BB_SIGN_STRIP] = {{0, 0}};
    /* A twin's element (j, i) is the same sum with the two factors' lines exchanged. */
    for (int twin = 0; twin <= !bb_equals(job->product.twin, 0); twin++) {
        const bb_sign_lines *rows = twin ? &job->right : &job->left,
                            *columns = twin ? &job->left : &job->right;
        double parts[2][BB_SIGN_STRIP] = {{0}};
        for (int a = 0; a < job->parts; a++)
            for (int b = 0; b < job->parts; b++)
                bb_add_strip(bb_sign_line(job, rows, member, a, i),
                             bb_sign_line(job, columns, member, b, j), job->depth, a && b ? -1 : 1,
                             parts[a ^ b]);
        for (int c = 0; c < BB_SIGN_STRIP; c++) {
            bb_number sum = bb_complex(parts[0][c], parts[1][c]);
            sums[c] = twin ? bb_add(sums[c], bb_as_twin(&job->product, sum)) : sum;
        }
    }
    for (int c = 0; c < BB_SIGN_STRIP && j + c < result->columns; c++)
        bb_compare_element(&job->product, i, j + c, member, sums[c], 0, item, stats);
}

#endif
