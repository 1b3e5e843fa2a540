#include "core/backends/cpu/segment.h"

#include "core/backends/cpu/specialize.h"

/* Returns whether every element of a segment is stored, and none is on the diagonal of a triangle.
 * Such elements form a convex region on each side of the diagonal, so the two ends decide it. */
static bool is_inside(const bb_matrix *matrix, const bb_segment *segment)
{
    int64_t i = segment->i, j = segment->j, last = segment->length - 1;
    int64_t last_i = i + last * segment->i_step, last_j = j + last * segment->j_step;
    if (!bb_is_stored(matrix, i, j) || !bb_is_stored(matrix, last_i, last_j))
        return false;
    return matrix->structure == BB_GENERAL || (i != j && last_i != last_j);
}

/* The caller passes `kind` as a constant, so that each kind gets loops of its own. */
static void generate_inside(const bb_operand *operand, const bb_segment *segment,
                            bb_pattern_kind kind, bb_number *values)
{
    const bb_matrix *matrix = &operand->matrix;
    const bb_pattern pattern = {.kind = kind, .amplitude = operand->pattern.amplitude};
    uint64_t seed = operand->pattern.seed;
    uint64_t index = bb_random_index(matrix, segment->i, segment->j, segment->batch_index);
    uint64_t step = bb_random_index(matrix, segment->i_step, segment->j_step, 0);
    int length = segment->length;
    if (!bb_is_complex(matrix->type)) {
        for (int t = 0; t < length; t++, index += step)
            values[t] = bb_complex(bb_random_part(&pattern, bb_hash(seed, index)), 0);
        return;
    }
    double imaginary_sign = matrix->conjugated_view ? -1 : 1;
    for (int t = 0; t < length; t++, index += step) {
        uint64_t random = bb_hash(seed, index);
        values[t] = bb_complex(bb_random_part(&pattern, random),
                               imaginary_sign * bb_random_part(&pattern, bb_hash(random, 0)));
    }
}

BB_INLINE_ALL void bb_generate_segment(const bb_operand *operand, const bb_segment *segment,
                                       bb_number *values)
{
    const bb_pattern *pattern = &operand->pattern;
    int64_t i = segment->i, j = segment->j;
    if (!bb_is_elementwise(pattern) || !is_inside(&operand->matrix, segment)) {
        for (int t = 0; t < segment->length; t++, i += segment->i_step, j += segment->j_step)
            values[t] = bb_generate(operand, i, j, segment->batch_index);
        return;
    }
    if (pattern->kind == BB_UNIFORM)
        generate_inside(operand, segment, BB_UNIFORM, values);
    else if (pattern->kind == BB_SIGNS)
        generate_inside(operand, segment, BB_SIGNS, values);
    else
        generate_inside(operand, segment, pattern->kind, values);
    if (pattern->thinning.period <= 1)
        return;
    for (int t = 0; t < segment->length; t++, i += segment->i_step, j += segment->j_step)
        if (!bb_survives_thinning(operand, i, j))
            values[t] = bb_complex(0, 0);
}
