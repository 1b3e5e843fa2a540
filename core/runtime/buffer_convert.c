#include "core/runtime/buffer_convert.h"

#include <inttypes.h>

#include "core/numeric/number_text.h"
#include "core/routines/keys.h"

enum { GUARD_ELEMENTS = 4096 };

static bool fill_converted(const bb_buffer *from, const bb_convert_job *conversion, bb_error *error)
{
    bb_type type = conversion->to.type;
    bb_job job = {BB_JOB_convert, conversion, 0,
                  bb_divide_up(conversion->length, bb_elements_per_item(type))};
    bb_job_stats stats;
    if (!bb_run_buffer_job(from->memory->device, job, &stats, error))
        return false;
    if (stats.faults == 0)
        return true;
    return bb_fail(
        error, BB_INVALID, "element %" PRId64 " is %s, which %s cannot hold", stats.fault.row + 1,
        bb_number_text(stats.fault.got, stats.fault.got.im != 0).text, bb_type_name(type));
}

bool bb_buffer_convert(const bb_buffer *from, bb_steps steps, bb_matrix layout, bb_buffer *to,
                       bb_error *error)
{
    double span = bb_span(&layout);
    double last_index = (double)(layout.rows - 1) * (double)steps.row +
                        (double)(layout.columns - 1) * (double)steps.column +
                        (double)(bb_batch_count(&layout) - 1) * (double)steps.batch;
    if (span > 0 && last_index >= (double)from->length)
        return bb_fail(error, BB_INVALID, "that shape needs %.0f elements, but there are %" PRId64,
                       last_index + 1, from->length);
    if (!bb_buffer_create(from->memory->device, layout.type, (int64_t)fmin(span, 0x1p62), false, to,
                          error))
        return false;
    layout.data = to->data;
    bb_convert_job conversion = {layout, to->length, from->data, steps, from->type};
    if (fill_converted(from, &conversion, error))
        return true;
    bb_buffer_close(to);
    return false;
}

static bb_storage_job guarded_storage(const bb_buffer *copy, int number)
{
    /* The salt has four bits, but a mask's element has only one. */
    int salts = copy->type == BB_BIT ? 2 : 16;
    bb_operand operand = {bb_column(copy->type, copy->data, copy->length),
                          {.poison_salt = (uint8_t)((unsigned)number % (unsigned)salts)}};
    return (bb_storage_job){operand, -GUARD_ELEMENTS, copy->length + 2 * (int64_t)GUARD_ELEMENTS,
                            .written = true};
}

bool bb_buffer_guarded_copy(const bb_buffer *from, int number, bb_buffer *copy, bb_error *error)
{
    bb_device *device = from->memory->device;
    if (!bb_buffer_create(device, from->type, from->length + 2 * (int64_t)GUARD_ELEMENTS, false,
                          copy, error))
        return false;
    copy->data += bb_elements_bytes(from->type, GUARD_ELEMENTS);
    copy->length = from->length;
    copy->memory->has_guards = true;

    bb_storage_job fill = guarded_storage(copy, number);
    fill.operand.pattern.contents = from->data;
    fill.operand.pattern.contents_length = from->length;
    bb_job job = {BB_JOB_fill, &fill, 0,
                  bb_divide_up(fill.count, bb_elements_per_item(from->type))};
    bb_job_stats stats;
    if (bb_run_buffer_job(device, job, &stats, error))
        return true;
    bb_buffer_close(copy);
    return false;
}

bool bb_buffer_inspect_guards(const bb_buffer *copy, int number, bool *intact, bb_error *error)
{
    const bb_memory *memory = copy->memory;
    if (!memory->has_guards ||
        copy->data != (char *)memory->data + bb_elements_bytes(copy->type, GUARD_ELEMENTS))
        return bb_fail(error, BB_INVALID, "this buffer has no guards");
    bb_storage_job inspect = guarded_storage(copy, number);
    bb_job_stats stats;
    if (!bb_run_buffer_job(memory->device, (bb_job){BB_JOB_inspect, &inspect, 0, inspect.count},
                           &stats, error))
        return false;
    *intact = stats.faults == 0;
    return true;
}
