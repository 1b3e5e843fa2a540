/* Products, with all that cuBLASLt fuses into them. */
#include <stdlib.h>

#include "core/backends/cpu/reference.h"
#include "core/call/flops.h"
#include "core/call/lt_operands.h"
#include "core/runtime/buffer.h"

enum { MAX_BLOCK = 32 };

/* What a call's elements add up to, beside themselves. */
typedef struct {
    double largest_input, largest_result;
    double row_sums[MAX_BLOCK];
} totals;

static void put_real(const bb_matrix *matrix, int64_t i, int64_t j, int64_t member, double value)
{
    if (matrix->data)
        bb_put(matrix, i, j, member, bb_complex(value, 0));
}

/* An element of the result, before its scales. Writes the auxiliary output on the way. */
static bb_number element(const bb_product *product, bool adds, int64_t i, int64_t j, int64_t member,
                         totals *total)
{
    const bb_lt_operands *lt_operands = &product->lt_operands;
    bb_sum sum = bb_equals(product->alpha, 0) ? (bb_sum){0} : bb_dot(product, i, j, member, 0, 1);
    bb_number value = bb_multiply(product->alpha, bb_add(sum.high, sum.low));
    value = product->root ? bb_complex(sqrt(value.re), 0) : value;
    if (adds) {
        bb_number factor =
            bb_scale(product->beta, bb_scale_at(&lt_operands->before_scale, 0, 0, 0));
        value = bb_add(value, bb_multiply(factor, bb_get(&product->before.matrix, i, j, member)));
    }
    if (i == j && product->result.mirror == BB_HERMITIAN)
        value.im = 0;
    value.re += bb_bias_at(lt_operands, i, member);
    if (bb_writes_aux(lt_operands))
        put_real(&lt_operands->aux, i, j, member,
                 value.re * bb_scale_at(&lt_operands->aux_scale, 0, 0, 0));
    total->largest_input = fmax(total->largest_input, fabs(value.re));
    value.re = bb_activate(lt_operands, value.re, i, j, member);
    total->largest_result = fmax(total->largest_result, fabs(value.re));
    return value;
}

/* NVIDIA's rule: the largest element over the type's, rounded up if it must be a power of two. */
static double block_scale(const bb_product *product, double largest)
{
    bb_type type = product->lt_operands.block_scales.type;
    double wanted = (float)(largest / bb_largest(product->result.type));
    double nearest = bb_round(type, bb_complex(wanted, 0)).re;
    return type == BB_UE8M0 && nearest < wanted ? 2 * nearest : nearest;
}

/* Rows `first` to before `end` of column j, which are one block if the result has block scales. */
static void write_block(const bb_product *product, bool adds, int64_t first, int64_t end, int64_t j,
                        int64_t member, totals *total)
{
    const bb_matrix *scales = &product->lt_operands.block_scales;
    bb_number values[MAX_BLOCK] = {0};
    double largest = 0;
    for (int64_t i = first; i < end; i++) {
        if (!bb_is_stored(&product->result, i, j))
            continue;
        bb_number *value = &values[i - first];
        *value = element(product, adds, i, j, member, total);
        total->row_sums[i - first] += value->re;
        value->re *= bb_scale_at(&product->lt_operands.result_scale, 0, 0, 0);
        largest = fmax(largest, fabs(value->re));
    }
    double scale = scales->data ? block_scale(product, largest) : 1;
    put_real(scales, first >> scales->row_shift, j, member, scale);
    for (int64_t i = first; i < end; i++)
        if (bb_is_stored(&product->result, i, j))
            bb_put(&product->result, i, j, member,
                   bb_scale(values[i - first], scale > 0 ? 1 / scale : 0));
}

static void write_product(const bb_product *product, bool adds, const bb_matrix *row_sums,
                          totals *total)
{
    const bb_matrix *result = &product->result, *scales = &product->lt_operands.block_scales;
    int64_t block = scales->data ? 1 << scales->row_shift : MAX_BLOCK;
    for (int64_t member = 0; member < bb_batch_count(result); member++) {
        for (int64_t first = 0; first < result->rows; first += block) {
            int64_t end = bb_min(first + block, result->rows);
            memset(total->row_sums, 0, sizeof total->row_sums);
            for (int64_t j = 0; j < result->columns; j++)
                write_block(product, adds, first, end, j, member, total);
            for (int64_t i = first; i < end; i++)
                put_real(row_sums, i, 0, member, total->row_sums[i - first]);
        }
    }
}

/* A factor is read from a copy if it is also the result; or if it is Hermitian, since BLAS ignores
 * the imaginary parts of its diagonal. */
static bool copy_factor(bb_matrix *factor, const bb_matrix *result, void **copy, bb_error *error)
{
    bool hermitian = factor->mirror == BB_HERMITIAN;
    if (!factor->data || bb_span(factor) == 0 || !(hermitian || factor->data == result->data))
        return true;
    size_t bytes = bb_elements_bytes(factor->type, (int64_t)bb_span(factor));
    if (!(*copy = malloc(bytes)))
        return bb_fail(error, BB_NO_MEMORY, "needs more host memory than there is");
    factor->data = memcpy(*copy, factor->data, bytes);
    for (int64_t i = 0; hermitian && i < factor->rows; i++)
        put_real(factor, i, i, 0, bb_get(factor, i, i, 0).re);
    return true;
}

bool bb_reference_product(const bb_call *call, bb_error *error)
{
    bb_bias_use bias = bb_epilogue_of(call).bias;
    bb_matrix none = {0}, gradient = bb_call_matrix(call, BB_SLOT_bias);
    bb_matrix amax = bb_call_matrix(call, BB_SLOT_amaxD);
    bb_matrix aux_amax = bb_call_matrix(call, BB_SLOT_amaxAux);
    bb_product product = bb_call_product(call);
    totals total = {0};
    if (product.result.mirror && bb_call_bytes(call) == 0) /* BLAS leaves even the diagonal */
        return true;
    void *copies[2] = {0};
    if (!copy_factor(&product.left.matrix, &product.result, &copies[0], error) ||
        !copy_factor(&product.right.matrix, &product.result, &copies[1], error)) {
        free(copies[0]);
        return false;
    }
    write_product(&product, bb_call_reads_target(call),
                  bias == BB_BIAS_SUMS_RESULT ? &gradient : &none, &total);
    put_real(&amax, 0, 0, 0, total.largest_result);
    put_real(&aux_amax, 0, 0, 0, total.largest_input);
    if (bb_bias_sums_input(bias)) {
        product = bb_bias_gradient(call);
        write_product(&product, false, &none, &total);
    }
    free(copies[0]);
    free(copies[1]);
    return true;
}
