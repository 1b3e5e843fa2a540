#include "core/runtime/buffer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/routines/keys.h"
#include "core/runtime/timed_code.h"

/* Fills whole bytes, so that the unused bits of the last byte are zero too. The widest type does
 * most of that, since a fill takes the same time for each element. */
static bool clear(const bb_buffer *buffer, bb_error *error)
{
    int64_t bytes = (int64_t)bb_elements_bytes(buffer->type, buffer->length);
    int64_t width = bb_type_bits(BB_CF64) / 8;
    bb_buffer bulk = {buffer->memory, buffer->data, BB_CF64, bytes / width};
    bb_buffer rest = {buffer->memory, buffer->data + bulk.length * width, BB_I8, bytes % width};
    bb_pattern zeros = {.kind = BB_CONSTANT};
    if (!bb_buffer_fill(&bulk, zeros, error))
        return false;
    return rest.length == 0 || bb_buffer_fill(&rest, zeros, error);
}

bool bb_buffer_create(bb_device *device, bb_type type, int64_t length, bool pinned,
                      bb_buffer *buffer, bb_error *error)
{
    if (!bb_device_enter(device, error))
        return false;
    void *data = NULL;
    double bytes = ceil((double)length * bb_type_bits(type) / 8);
    bool ok = bb_device_allocate(device, bytes, pinned, &data, error);
    bb_device_leave(device);
    if (!ok)
        return false;
    bb_memory *memory = malloc(sizeof *memory);
    if (!memory) {
        bb_device_free(device, data, pinned);
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    }
    *memory = (bb_memory){bb_device_retain(device), data, pinned, 1};
    *buffer = (bb_buffer){memory, data, type, length};
    if (clear(buffer, error))
        return true;
    bb_buffer_close(buffer);
    return false;
}

bool bb_buffer_borrow(bb_device *device, bb_type type, void *data, int64_t length,
                      bb_buffer *buffer, bb_error *error)
{
    size_t alignment = bb_elements_bytes(type, 1);
    if (length < 0 || (double)length * bb_type_bits(type) > 0x1p62)
        return bb_fail(error, BB_INVALID, "there cannot be %" PRId64 " elements", length);
    if (!data || (uintptr_t)data % alignment)
        return bb_fail(error, BB_INVALID, "the address must be a multiple of %zu, and not null",
                       alignment);
    bb_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    *memory = (bb_memory){bb_device_retain(device), data, .references = 1, .lent = true};
    *buffer = (bb_buffer){memory, data, type, length};
    return true;
}

bool bb_buffer_view(const bb_buffer *buffer, int64_t offset, int64_t length, bb_buffer *view,
                    bb_error *error)
{
    if (offset < 0 || length < 0 || offset > buffer->length - length)
        return bb_fail(error, BB_INVALID,
                       "offset=%" PRId64 " with length=%" PRId64 " is outside a buffer of %" PRId64
                       " elements",
                       offset, length, buffer->length);
    int per_byte = bb_elements_per_item(buffer->type);
    if (offset % per_byte)
        return bb_fail(
            error, BB_INVALID,
            "%s has %d elements to a byte, so offset must be a multiple of %d (got %" PRId64 ")",
            bb_type_name(buffer->type), per_byte, per_byte, offset);
    *view = *buffer;
    view->data += bb_elements_bytes(buffer->type, offset);
    view->length = length;
    view->memory->references++;
    return true;
}

static void release_memory(void *object)
{
    bb_memory *memory = object;
    if (!memory || --memory->references > 0)
        return;
    if (!memory->lent)
        bb_device_free(memory->device, memory->data, memory->pinned);
    bb_device_release(memory->device);
    free(memory);
}

void bb_buffer_close(bb_buffer *buffer)
{
    release_memory(buffer->memory);
    buffer->memory = NULL;
}

void bb_buffer_hold_for_graph(const bb_buffer *buffer)
{
    bb_timed_code_hold(buffer->memory, &buffer->memory->references, release_memory);
}

static bool transfer(const bb_buffer *buffer, void *to, const void *from, size_t bytes,
                     bb_error *error)
{
    bb_stream stream = {.device = buffer->memory->device};
    if (!bb_device_enter(stream.device, error))
        return false;
    bool ok = bb_stream_copy(&stream, to, from, bytes, NULL, error);
    bb_device_leave(stream.device);
    return ok;
}

bool bb_buffer_read(const bb_buffer *buffer, void *to, bb_error *error)
{
    return transfer(buffer, to, buffer->data, bb_elements_bytes(buffer->type, buffer->length),
                    error);
}

static bool check_capacity(const bb_buffer *buffer, int64_t count, bb_error *error)
{
    if (count > buffer->length)
        return bb_fail(error, BB_INVALID,
                       "the source has %" PRId64 " elements, but the buffer holds %" PRId64, count,
                       buffer->length);
    return true;
}

bool bb_buffer_write(const bb_buffer *buffer, const void *from, int64_t count, bb_error *error)
{
    if (!check_capacity(buffer, count, error))
        return false;
    /* Copy whole bytes first. Any elements left over share their byte with elements that must be
     * kept, so they are set one by one. */
    int64_t whole = count - count % bb_elements_per_item(buffer->type);
    if (!transfer(buffer, buffer->data, from, bb_elements_bytes(buffer->type, whole), error))
        return false;
    for (int64_t i = whole; i < count; i++)
        if (!bb_buffer_set(buffer, i, bb_decode(buffer->type, bb_load(buffer->type, from, i)),
                           error))
            return false;
    return true;
}

/* The location of one element. With a type narrower than a byte, it shares its byte with others. */
typedef struct {
    char *data;
    size_t bytes;
    int64_t index; /* The element's index among those that start at `data`. */
} element_location;

static element_location locate_element(const bb_buffer *buffer, int64_t index)
{
    int64_t within = index % bb_elements_per_item(buffer->type);
    return (element_location){buffer->data + bb_elements_bytes(buffer->type, index - within),
                              bb_elements_bytes(buffer->type, 1), within};
}

bool bb_buffer_get(const bb_buffer *buffer, int64_t index, bb_number *value, bb_error *error)
{
    element_location location = locate_element(buffer, index);
    bb_bits staged = {0};
    if (!transfer(buffer, &staged, location.data, location.bytes, error))
        return false;
    *value = bb_decode(buffer->type, bb_load(buffer->type, &staged, location.index));
    return true;
}

bool bb_buffer_set(const bb_buffer *buffer, int64_t index, bb_number value, bb_error *error)
{
    element_location location = locate_element(buffer, index);
    bb_bits staged = {0, 0};
    if (bb_elements_per_item(buffer->type) > 1 &&
        !transfer(buffer, &staged, location.data, location.bytes, error))
        return false;
    bb_store(buffer->type, &staged, location.index, bb_encode(buffer->type, value));
    return transfer(buffer, location.data, &staged, location.bytes, error);
}

static bool copy_within_device(const bb_buffer *to, const bb_buffer *from, size_t bytes,
                               bb_error *error)
{
    bb_device *device = to->memory->device;
    if (!bb_timed_code_queues_on(device))
        return transfer(to, to->data, from->data, bytes, error);
    bb_stream *stream = NULL;
    if (!bb_timed_code_route(device, &stream, error))
        return false;
    return bytes == 0 || device->backend->copy(stream, to->data, from->data, bytes, error);
}

static bool is_on_host(const bb_buffer *buffer)
{
    return buffer->memory->device->backend->capabilities->uses_host_memory;
}

bool bb_buffer_copy(const bb_buffer *to, const bb_buffer *from, bb_error *error)
{
    if (to->type != from->type)
        return bb_fail(error, BB_INVALID,
                       "the source is %s, but the buffer is %s; use its method convert",
                       bb_type_name(from->type), bb_type_name(to->type));
    if (!check_capacity(to, from->length, error))
        return false;
    size_t bytes = bb_elements_bytes(to->type, from->length);
    bool overlap = to->data < from->data + bytes && from->data < to->data + bytes;
    bool whole_bytes = from->length % bb_elements_per_item(to->type) == 0;
    if (!overlap && whole_bytes) {
        if (bb_same_device(to->memory->device, from->memory->device))
            return copy_within_device(to, from, bytes, error);
        if (is_on_host(from))
            return transfer(to, to->data, from->data, bytes, error);
        if (is_on_host(to))
            return transfer(from, to->data, from->data, bytes, error);
    }
    void *staged = malloc(bytes + 1);
    if (!staged)
        return bb_fail(error, BB_NO_MEMORY, "out of host memory");
    bool ok =
        bb_buffer_read(from, staged, error) && bb_buffer_write(to, staged, from->length, error);
    free(staged);
    return ok;
}

static bool run_and_wait(bb_stream *stream, const bb_job *job, bb_error *error)
{
    if (!bb_stream_wait(stream, BB_ALL_WORK, NULL, error))
        return false;
    if (!stream->device->backend->launch(stream, job, NULL, error))
        return false;
    return bb_stream_wait(stream, BB_ALL_WORK, NULL, error);
}

bool bb_buffer_fill(const bb_buffer *buffer, bb_pattern pattern, bb_error *error)
{
    bb_matrix column = bb_column(buffer->type, buffer->data, buffer->length);
    bb_storage_job fill = {{column, pattern}, 0, buffer->length, false};
    bb_job job = {BB_JOB_fill, &fill, 0,
                  bb_divide_up(fill.count, bb_elements_per_item(buffer->type))};
    bb_stream stream = {.device = buffer->memory->device};
    if (bb_timed_code_queues_on(stream.device)) {
        bb_stream *timed = NULL;
        return bb_timed_code_route(stream.device, &timed, error) &&
               stream.device->backend->launch(timed, &job, NULL, error);
    }
    if (!bb_device_enter(stream.device, error))
        return false;
    bool ok = run_and_wait(&stream, &job, error);
    bb_device_leave(stream.device);
    return ok;
}

bool bb_run_buffer_job(bb_device *device, bb_job job, bb_job_stats *stats, bb_error *error)
{
    if (!bb_device_enter(device, error))
        return false;
    bb_stream stream = {.device = device};
    /* The first wait covers the streams that the default stream is not ordered with. */
    bool ok = bb_stream_wait(&stream, BB_ALL_WORK, NULL, error) &&
              bb_stream_run_jobs(&stream, &job, 1, stats, NULL, error);
    bb_device_leave(device);
    return ok;
}

bool bb_buffer_holds(const bb_buffer *buffer, bb_pattern pattern, bool *holds, bb_error *error)
{
    bb_matrix column = bb_column(buffer->type, buffer->data, buffer->length);
    bb_storage_job inspect = {{column, pattern}, 0, buffer->length, false};
    bb_job job = {BB_JOB_inspect, &inspect, 0, inspect.count};
    bb_job_stats stats;
    if (!bb_run_buffer_job(buffer->memory->device, job, &stats, error))
        return false;
    *holds = stats.faults == 0;
    return true;
}

bb_pattern bb_fill_pattern(bb_pattern_kind kind, bb_type type, uint64_t seed)
{
    bb_pattern pattern = {
        .kind = kind, .seed = seed, .amplitude = 1, .exponent_span = BB_DEFAULT_EXPONENT_SPAN};
    /* Integer types and e2m1 have few values within [-1, 1], so they get a wider range. */
    if (bb_is_integer(type) && kind != BB_INTEGERS)
        pattern.amplitude = kind == BB_NORMAL ? 32 : 127;
    if (type == BB_E2M1 && kind != BB_INTEGERS)
        pattern.amplitude = kind == BB_NORMAL ? 2 : 6;
    return pattern;
}
