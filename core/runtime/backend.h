/* The interface that every kind of device implements. Code outside core/backends/ reaches a device
 * only through this, between bb_device_enter and bb_device_leave. */
#ifndef BB_RUNTIME_BACKEND_H
#define BB_RUNTIME_BACKEND_H

#include "core/call/call.h"
#include "core/kernels/list.h"
#include "core/routines/lt_algo.h"

typedef struct bb_device bb_device;
typedef struct bb_stream bb_stream;
typedef struct bb_handle bb_handle;
typedef struct bb_impl bb_impl;
typedef struct bb_user_kernel bb_user_kernel;
typedef struct bb_launch bb_launch;
typedef struct bb_tensor_map bb_tensor_map;

/* Every stream has BB_EVENTS events, which are known by their index. In place of an index,
 * BB_ALL_WORK means everything that has been queued so far. */
enum { BB_EVENTS = 72, BB_ALL_WORK = -1 };

/* The reasons for which a GPU lowers its clock. The bits are NVML's. */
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

/* One reading of a device's sensors. A value that is not known is 0. */
typedef struct {
    double clock_mhz; /* The clock that was requested. Under load the real one may be lower. */
    double power_w, temperature_c;
    bool knows_throttle;
    uint64_t throttle;
    int other_processes;
} bb_telemetry;

/* The state of a GPU's memory and of its link to the host. */
typedef struct {
    bool knows_remapping, remap_is_pending, remap_has_failed;
    unsigned remapped_rows;              /* The rows of memory that spare rows have replaced. */
    unsigned pcie_width, pcie_max_width; /* In lanes, or 0 if they are not known. */
} bb_health;

/* The kernels that one call launches. */
typedef struct {
    bool is_known;
    int launches;
    char name[512];   /* That of the main kernel, or empty. */
    double waves;     /* Its blocks over those that fit on the GPU at once, or 0. */
    bool uses_bf16x9; /* One of the kernels emulates f32. */
} bb_kernel_summary;

/* What a kind of device is and what it can do. It is known without opening a device, so that a
 * sweep can be planned on any machine. */
typedef struct {
    const char *kind;    /* "gpu" or "cpu" */
    const char *library; /* The kind of file that --library names. */
    /* The environment variable that chooses which devices a process sees, or NULL. */
    const char *visible_devices_variable;
    bool is_asynchronous; /* A call only queues its work, and a launch takes microseconds. */
    bool runs_cuda_kernels;
    bool uses_host_memory;    /* The host can read and write its memory directly. */
    bool has_threads;         /* Its library runs on threads of the host. */
    bool has_64_bit_variants; /* Its library has the _64 functions. */
    bool splits_long_sums;    /* It has so many threads that several should share a check's sum. */

    /* Ends with NULL. The first one runs the BLAS methods of a handle. */
    const bb_impl *const *impls;
    /* Chooses the implementation for a case that names none. `names_extension_key` is set if the
     * case gives such a key, even with its default value. */
    const bb_impl *(*default_impl)(const bb_call *call, bool names_extension_key);
    const bb_impl *matmul_impl; /* Runs a handle's matmul and transform methods. */
} bb_capabilities;

/* A function is required unless its comment says that it may be NULL. */
typedef struct {
    const bb_capabilities *capabilities;

    /* The names of the tiles, stages and clusters of its library's algorithms. The list ends
     * with a null name. May be NULL. */
    const bb_algo_value_name *algo_names;

    /* Devices. `close` is also called after a failed `open`. `enter` and `leave` may be NULL. */
    bool (*open)(bb_device *device, const char *library, bb_error *error);
    void (*close)(bb_device *device);
    bool (*enter)(bb_device *device, bb_error *error);
    void (*leave)(bb_device *device);

    /* Returns the family of a library that is not open yet, such as "OpenBLAS", or NULL if it
     * cannot be loaded. It also writes the library's real path, if that is known. May be NULL, and
     * then all the libraries are of one family. */
    const char *(*library_family)(const char *library, char *path, size_t size);

    /* Asks the library for a number of threads, and updates `processors` in the device's info. Does
     * nothing if the library has no such setting. May be NULL. */
    void (*set_threads)(bb_device *device, int threads);

    /* Memory, aligned to 256 bytes. Pinned memory has the same address on the host and the
     * device. */
    double (*free_bytes)(bb_device *device);
    bool (*allocate)(bb_device *device, size_t bytes, bool pinned, void **data, bb_error *error);
    void (*release)(bb_device *device, void *data, bool pinned);

    /* Streams. A non-blocking stream does not synchronize with the default stream. */
    bool (*stream_open)(bb_stream *stream, bool non_blocking, bb_error *error);
    void (*stream_close)(bb_stream *stream);

    /* Sends the stream's later work to the device's default stream, or back to its own. The work
     * stays in order. May be NULL. */
    void (*stream_use_default)(bb_stream *stream, bool uses_default);

    /* These queue work. Either address of a copy may be on the host. `zero` clears `count` runs of
     * bytes, which start `pitch` bytes apart. `stats` is on the device. */
    bool (*zero)(bb_stream *stream, void *data, size_t bytes, size_t count, size_t pitch,
                 bb_error *error);
    bool (*copy)(bb_stream *stream, void *to, const void *from, size_t bytes, bb_error *error);
    bool (*launch)(bb_stream *stream, const bb_job *job, bb_job_stats *stats, bb_error *error);

    /* Events. `event_query` never blocks, and also accepts BB_ALL_WORK. */
    bool (*event_record)(bb_stream *stream, int event, bb_error *error);
    bool (*event_query)(bb_stream *stream, int event, bool *done, bb_error *error);
    bool (*event_elapsed)(bb_stream *stream, int from, int to, double *seconds, bb_error *error);

    /* For an asynchronous device whose clock drops under load. All four may be NULL together.
     * `sample_clock` records an event and also the device's cycle count, in a few microseconds.
     * `clock_mhz` returns the mean clock between two such events, or 0 if it cannot be known.
     * `delay_kernel` queues a kernel that only waits. */
    bool (*sample_clock)(bb_stream *stream, int event, bb_error *error);
    double (*clock_mhz)(bb_stream *stream, int from, int to);
    bool (*delay_kernel)(bb_stream *stream, double seconds, bb_error *error);
    bb_telemetry (*read_telemetry)(bb_device *device);

    /* Queues a short kernel that touches no memory. After it, the next kernel's blocks are assigned
     * to the SMs in a random order. May be NULL. */
    bool (*shuffle_scheduler)(bb_stream *stream, bb_error *error);

    /* Reads the corrected and the uncorrected ECC errors since the driver was loaded. Returns false
     * if they are not counted. It also works on a device that is lost. May be NULL. */
    bool (*count_ecc_errors)(bb_device *device, uint64_t counts[2]);
    bb_health (*read_health)(bb_device *device); /* May be NULL. */

    /* Graphs. Work that is queued between `capture_begin` and `capture_end` does not run, but
     * becomes a graph that can be launched. All four may be NULL together. */
    bool (*capture_begin)(bb_stream *stream, bb_error *error);
    bool (*capture_end)(bb_stream *stream, void **graph, bool *empty, bb_error *error);
    bool (*graph_launch)(bb_stream *stream, void *graph, bb_error *error);
    void (*graph_destroy)(bb_stream *stream, void *graph);

    /* Ends a capture in place of `capture_end`. It describes the work, and makes no graph that
     * could be launched. May be NULL. */
    void (*capture_describe)(bb_stream *stream, bb_kernel_summary *summary);

    /* The library's handles. `handle_apply` passes the handle's stream, workspace and keys on to
     * the library. All three may be NULL together. */
    bool (*handle_open)(bb_handle *handle, bb_error *error);
    bool (*handle_apply)(bb_handle *handle, bb_error *error);
    void (*handle_close)(bb_handle *handle);

    /* Users' kernels; see core/runtime/user_kernel.h. A launch must pass `kernel_fit` before it
     * goes to `kernel_launch`. All four may be NULL together. */
    bool (*kernel_load)(bb_user_kernel *kernel, const void *image, const char *symbol,
                        bb_error *error);
    void (*kernel_unload)(bb_user_kernel *kernel);
    bool (*kernel_fit)(bb_user_kernel *kernel, const bb_launch *launch, double *occupancy,
                       bb_error *error);
    bool (*kernel_launch)(bb_user_kernel *kernel, bb_stream *stream, const bb_launch *launch,
                          void **arguments, bb_error *error);

    /* Writes the BB_TENSOR_MAP_BYTES of a tensor map to `encoded`. May be NULL. */
    bool (*encode_tensor_map)(bb_device *device, const bb_tensor_map *map, void *address,
                              void *encoded, bb_error *error);
} bb_backend;

#endif
