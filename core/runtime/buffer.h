/* Typed memory on a device. Every operation here waits for the device's default stream, and so for
 * all streams that are not private, and is complete when it returns. */
#ifndef BB_RUNTIME_BUFFER_H
#define BB_RUNTIME_BUFFER_H

#include "core/runtime/device.h"

/* An allocation, which a buffer shares with its views. */
typedef struct {
    bb_device *device;
    void *data;
    bool pinned;
    int references;
    bool lent, taken_back; /* by a host, whose memory it stays */
} bb_memory;

typedef struct {
    bb_memory *memory; /* NULL when closed */
    char *data;
    bb_type type;
    int64_t length;
} bb_buffer;

/* Filled with zeros. */
bool bb_buffer_create(bb_device *device, bb_type type, int64_t length, bool pinned,
                      bb_buffer *buffer, bb_error *error);

/* A host's memory, which is never freed here. */
bool bb_buffer_borrow(bb_device *device, bb_type type, void *data, int64_t length,
                      bb_buffer *buffer, bb_error *error);

/* `length` elements, after skipping `offset`. */
bool bb_buffer_view(const bb_buffer *buffer, int64_t offset, int64_t length, bb_buffer *view,
                    bb_error *error);

/* May be repeated. The memory is freed with the last buffer that shares it. */
void bb_buffer_close(bb_buffer *buffer);

/* Reads every element, or writes the first `count`. */
bool bb_buffer_read(const bb_buffer *buffer, void *to, bb_error *error);
bool bb_buffer_write(const bb_buffer *buffer, const void *from, int64_t count, bb_error *error);

/* One element, counted from 0, which the caller has checked to exist. */
bool bb_buffer_get(const bb_buffer *buffer, int64_t index, bb_number *value, bb_error *error);
bool bb_buffer_set(const bb_buffer *buffer, int64_t index, bb_number value, bb_error *error);

/* Copies all of `from` to the start of `to`. They may overlap, or be on different devices. */
bool bb_buffer_copy(const bb_buffer *to, const bb_buffer *from, bb_error *error);

bool bb_buffer_fill(const bb_buffer *buffer, bb_pattern pattern, bb_error *error);

/* The pattern that a value of the `fill` key stands for. */
bb_pattern bb_fill_pattern(bb_pattern_kind kind, bb_type type, uint64_t key);

#endif
