/* What a kind of device must provide. Code outside core/cuda and core/cpu reaches a device through
 * this alone, between bb_device_enter and bb_device_leave. */
#ifndef BB_RUNTIME_BACKEND_H
#define BB_RUNTIME_BACKEND_H

#include "core/base/error.h"
#include "core/kernels/list.h"
#include "core/routines/lt_algo.h"

typedef struct bb_device bb_device;
typedef struct bb_stream bb_stream;
typedef struct bb_handle bb_handle;
typedef struct bb_impl bb_impl;
typedef struct bb_user_kernel bb_user_kernel;
typedef struct bb_launch bb_launch;

/* A stream has this many marks: moments in its work, which can be waited for and timed. */
enum { BB_EVENTS = 72, BB_ALL_WORK = -1 };

/* Why a clock is held down. The bits are NVML's. */
#define BB_THROTTLES(_)                                                                            \
    _(application_clocks, 0x2)                                                                     \
    _(power_cap, 0x4)                                                                              \
    _(hardware, 0x8)                                                                               \
    _(sync_boost, 0x10)                                                                            \
    _(thermal, 0x20)                                                                               \
    _(hardware_thermal, 0x40)                                                                      \
    _(power_brake, 0x80)                                                                           \
    _(display_clocks, 0x100)
#define BB_THROTTLE_BIT(name, bit) BB_THROTTLE_##name = (bit),
enum { BB_THROTTLES(BB_THROTTLE_BIT) };

/* What a card's sensors say. What is not known is 0. */
typedef struct {
    double clock_mhz; /* that the card was told to run at; under load it may run slower */
    double power_w, temperature_c;
    bool knows_throttle;
    uint64_t throttle;
    int other_processes;
} bb_telemetry;

/* A function that may be NULL says so. */
typedef struct {
    /* Ends with NULL. The first is the classic library, which handle methods call. The default is
     * the first, or `mixed` for what the classic API lacks. A handle's cuBLASLt methods call
     * `general`. */
    const bb_impl *const *impls;
    const bb_impl *mixed, *general;
    const bb_enum_name *shapes; /* of their algorithms; ends with a null name, and may be NULL */

    bool (*open)(bb_device *device, const char *library, bb_error *error);
    void (*close)(bb_device *device);    /* also after a failed open */
    void (*describe)(bb_device *device); /* adds the facts that are slow to get; may be NULL */
    bool (*enter)(bb_device *device, bb_error *error); /* may be NULL, with leave */
    void (*leave)(bb_device *device);

    double (*free_bytes)(bb_device *device);
    /* Aligned to 256 bytes. The device can use pinned memory at the same address as the host. */
    bool (*allocate)(bb_device *device, size_t bytes, bool pinned, void **data, bb_error *error);
    void (*release)(bb_device *device, void *data, bool pinned);

    /* Work in a private stream is not ordered with the device's default stream. */
    bool (*stream_open)(bb_stream *stream, bool private, bb_error *error);
    void (*stream_close)(bb_stream *stream);

    /* These queue work. Either address of a copy may be the host's; `stats` is the device's. */
    bool (*copy)(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error);
    bool (*launch)(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error);
    bool (*event_record)(bb_stream *stream, int event, bb_error *error);

    /* Never blocks. BB_ALL_WORK stands for all the work queued. */
    bool (*event_query)(bb_stream *stream, int event, bool *done, bb_error *error);
    bool (*event_elapsed)(bb_stream *stream, int from, int to, double *seconds, bb_error *error);

    /* For a device that works apart from the host, and slows down when it is hot; otherwise all
     * four are NULL. A stamp is a mark that also notes the count of the clock, and takes a few
     * microseconds. The clock between two is 0 if it cannot be known. `delay_kernel` queues a
     * pause. */
    bool (*sample_clock)(bb_stream *stream, int event, bb_error *error);
    double (*clock_mhz)(bb_stream *stream, int from, int to);
    bool (*delay_kernel)(bb_stream *stream, double seconds, bb_error *error);
    bb_telemetry (*read_telemetry)(bb_device *device);

    /* Queues a few microseconds of work that touches no memory, after which the device deals out
     * the next work among its processors in an order left to chance. It may be NULL. */
    bool (*shuffle_scheduler)(bb_stream *stream, bb_error *error);

    /* The ECC errors since the driver was loaded, corrected and not; false if they are not counted.
     * It works on a device that is lost, and may be NULL. */
    bool (*count_ecc_errors)(bb_device *device, uint64_t counts[2]);

    /* Work queued between capture_begin and capture_end does not run, but can be replayed.
     * All four may be NULL. */
    bool (*capture_begin)(bb_stream *stream, bb_error *error);
    bool (*capture_end)(bb_stream *stream, void **graph, bool *empty, bb_error *error);
    bool (*graph_launch)(bb_stream *stream, void *graph, bb_error *error);
    void (*graph_destroy)(bb_stream *stream, void *graph);

    /* handle_apply gives the library the handle's stream, workspace and keys.
     * All three may be NULL. */
    bool (*handle_open)(bb_handle *handle, bb_error *error);
    bool (*handle_apply)(bb_handle *handle, bb_error *error);
    void (*handle_close)(bb_handle *handle);

    /* Users' kernels, as in core/runtime/user_kernel.h. A launch must have been fitted. All four
     * may be NULL. */
    bool (*kernel_load)(bb_user_kernel *kernel, const void *image, const char *symbol,
                        bb_error *error);
    void (*kernel_unload)(bb_user_kernel *kernel);
    bool (*kernel_fit)(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                       bb_error *error);
    bool (*kernel_launch)(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *launch,
                          bb_error *error);
} bb_backend;

extern const bb_backend bb_cpu_backend, bb_cuda_backend;

/* Whether this machine has an NVIDIA driver, working or not. */
bool bb_cuda_driver_installed(void);

bool bb_cuda_count(int *count, bb_error *error);

/* The version of the toolkit that this build was made with, as 13000 for 13.0; 0 for none. */
extern const int bb_cuda_toolkit;

#endif
