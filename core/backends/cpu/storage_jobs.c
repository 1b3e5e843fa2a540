/* The CPU's forms of the jobs fill and inspect. They divide an operand's memory into stretches.
 * Each holds either neighbouring elements, or no elements at all. */
#include "core/backends/cpu/jobs.h"
#include "core/backends/cpu/parallel_for.h"
#include "core/backends/cpu/segment.h"
#include "core/backends/cpu/specialize.h"

enum { MIN_ELEMENTS_PER_RANGE = 1 << 16 };

typedef struct {
    bool has_elements;
    bb_segment segment; /* Only its length is set if there are no elements. */
} stretch;

/* --- Dividing the memory --- */

/* Returns how many stored elements there are from this one to the end of its stored column. A
 * triangle's diagonal has values of its own kind, so it is counted apart. */
static int64_t elements_in_column(const bb_matrix *matrix, int64_t row, int64_t column)
{
    int64_t end = bb_stored_rows(matrix);
    if (matrix->banded)
        end = bb_min(end, column + matrix->kl + 1);
    if (matrix->structure != BB_GENERAL && row <= column)
        end = bb_max(row + 1, bb_min(end, column));
    return end - row;
}

/* Returns how far it is from an offset that has no element to the next one that may have. */
static int64_t gap_length(const bb_matrix *matrix, int64_t offset, int64_t span)
{
    if (offset < 0 || offset >= span)
        return offset < 0 ? -offset : INT64_MAX;
    if (matrix->packed)
        return 1;
    int64_t length = span - offset;
    if (matrix->stride > 0) {
        offset %= matrix->stride;
        length = bb_min(length, matrix->stride - offset);
    }
    int64_t column = offset / matrix->ld, place = offset % matrix->ld;
    int64_t first_row = 0;
    if (matrix->structure != BB_GENERAL && bb_stores_lower(matrix))
        first_row = column;
    int64_t first_place = first_row;
    if (matrix->banded)
        first_place = bb_max(0, first_row + matrix->ku - column);
    int64_t end = place < first_place ? bb_min(first_place, matrix->ld) : matrix->ld;
    /* A unit diagonal is not stored, but the element after it is. */
    return bb_min(length, place == first_place ? 1 : end - place);
}

static stretch stretch_at(const bb_matrix *matrix, int64_t span, int64_t offset, int64_t limit)
{
    stretch found = {0};
    bb_segment *segment = &found.segment;
    int64_t length;
    found.has_elements = bb_locate(matrix, offset, &segment->i, &segment->j, &segment->batch_index);
    int64_t row = matrix->transposed ? segment->j : segment->i;
    int64_t column = matrix->transposed ? segment->i : segment->j;
    if (!found.has_elements) {
        length = gap_length(matrix, offset, span);
    } else if (matrix->vector && !matrix->banded && matrix->ld == 1) {
        /* Each element of a vector is a stored column. */
        length = matrix->reversed ? column + 1 : bb_stored_columns(matrix) - column;
        *(matrix->transposed ? &segment->i_step : &segment->j_step) = matrix->reversed ? -1 : 1;
    } else {
        length = elements_in_column(matrix, row, column);
        *(matrix->transposed ? &segment->j_step : &segment->i_step) = 1;
    }
    segment->length = (int)bb_min(length, bb_min(limit, BB_MAX_SEGMENT));
    return found;
}

static bool has_stretches(const bb_storage_job *job)
{
    const bb_matrix *matrix = &job->operand.matrix;
    return bb_elements_per_item(matrix->type) == 1 && !matrix->tiled && !matrix->interleaved &&
           !job->operand.pattern.contents && !job->scales.data;
}

/* --- Filling --- */

static void store_constant(bb_type type, void *to, int length, bb_bits bits)
{
    for (int t = 0; t < length; t++)
        bb_store(type, to, t, bits);
}

static void store_values(bb_type type, void *to, int length, const bb_number *values,
                         bool conjugates)
{
    for (int t = 0; t < length; t++)
        bb_store(type, to, t, bb_encode(type, conjugates ? bb_conjugate(values[t]) : values[t]));
}

/* Writes what bb_initial_bits returns for each offset of a stretch. */
static void write_stretch(const bb_operand *operand, const stretch *part, int64_t offset, void *to)
{
    const bb_matrix *matrix = &operand->matrix;
    int length = part->segment.length;
    if (!part->has_elements || operand->pattern.kind == BB_POISON) {
        bb_bits bits = bb_initial_bits(operand, offset);
        BB_WITH_TYPE(store_constant, matrix->type, to, length, bits)
        return;
    }
    bb_number values[BB_MAX_SEGMENT];
    bb_generate_segment(operand, &part->segment, values);
    BB_WITH_TYPE(store_values, matrix->type, to, length, values, matrix->conjugated)
}

static char *address_of(const bb_matrix *matrix, int64_t offset)
{
    return (char *)matrix->data + offset * (bb_type_bits(matrix->type) / 8);
}

BB_INLINE_ALL static void fill_range(const bb_job *range, bb_job_stats *stats)
{
    const bb_storage_job *job = range->description;
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t span = (int64_t)bb_span(matrix), end = range->first + range->count;
    for (int64_t item = range->first; item < end;) {
        int64_t offset = job->first + item;
        stretch part = stretch_at(matrix, span, offset, end - item);
        if (part.segment.length == 1)
            bb_fill_item(job, item, stats);
        else
            write_stretch(&job->operand, &part, offset, address_of(matrix, offset));
        item += part.segment.length;
    }
}

void bb_cpu_fill(const bb_job *job, bb_job_stats *stats)
{
    if (has_stretches(job->description))
        bb_parallel_for(fill_range, job, MIN_ELEMENTS_PER_RANGE, stats);
    else
        bb_cpu_run_items(job, stats);
}

/* --- Inspecting --- */

static void count_outputs(bb_type type, const void *data, int64_t offset, int length,
                          bb_job_stats *stats)
{
    bb_job_stats counts = *stats;
    for (int t = 0; t < length; t++) {
        bb_number value = bb_count_output(type, data, offset + t, &counts);
        /* These pass over a NaN as fmax does, but need no call of a function. */
        if (fabs(value.re) > counts.largest)
            counts.largest = fabs(value.re);
        if (fabs(value.im) > counts.largest)
            counts.largest = fabs(value.im);
    }
    *stats = counts;
}

static bool is_unchanged(const bb_operand *operand, const stretch *part, int64_t offset)
{
    bb_bits initial[BB_MAX_SEGMENT];
    size_t bytes = bb_elements_bytes(operand->matrix.type, part->segment.length);
    memset(initial, 0, bytes); /* To store a type of less than a byte, bb_store reads that byte. */
    write_stretch(operand, part, offset, initial);
    return memcmp(initial, address_of(&operand->matrix, offset), bytes) == 0;
}

BB_INLINE_ALL static void inspect_range(const bb_job *range, bb_job_stats *stats)
{
    const bb_storage_job *job = range->description;
    const bb_matrix *matrix = &job->operand.matrix;
    int64_t span = (int64_t)bb_span(matrix), end = range->first + range->count;
    for (int64_t item = range->first; item < end;) {
        int64_t offset = job->first + item;
        stretch part = stretch_at(matrix, span, offset, end - item);
        int length = part.segment.length;
        if (job->written && part.has_elements) {
            BB_WITH_TYPE(count_outputs, matrix->type, matrix->data, offset, length, stats)
        } else if (length == 1 || !is_unchanged(&job->operand, &part, offset)) {
            for (int t = 0; t < length; t++)
                bb_inspect_item(job, item + t, stats);
        }
        item += length;
    }
}

void bb_cpu_inspect(const bb_job *job, bb_job_stats *stats)
{
    if (has_stretches(job->description))
        bb_parallel_for(inspect_range, job, MIN_ELEMENTS_PER_RANGE, stats);
    else
        bb_cpu_run_items(job, stats);
}
