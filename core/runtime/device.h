/* A device is a GPU or the CPU. This module opens devices and allocates their memory. The owner of
 * anything that is created on a device must hold a reference to that device. */
#ifndef BB_RUNTIME_DEVICE_H
#define BB_RUNTIME_DEVICE_H

#include "core/runtime/backend.h"

/* A field that is not known is empty or 0. */
typedef struct {
    char model[256], uuid[48], capability[16];
    char driver_version[80], cuda_version[16];
    char library[1024], library_version[160];
    int library_number;      /* Its version, as 1208 for 12.8. */
    bool is_before_turing;   /* CUDA 13 has no code for it. */
    bool shares_host_memory; /* The host may keep its page cache in this GPU's memory. */
    int event_resolution_ns, launch_overhead_ns;
    int64_t memory_bytes;
    int64_t l2_bytes;        /* The size of the last-level cache, which on a CPU may be the L3. */
    int64_t workspace_bytes; /* The workspace size that the library recommends. */
    bool may_emulate_f32;    /* Its library may use BF16x9 for f32. */
    /* The environment allows the library to emulate these, whatever the math mode is. */
    bool environment_emulates_f32, environment_emulates_f64;
    int64_t page_bytes; /* Allocations of over half this size start at a multiple of it. */
    int processors;     /* The SMs of a GPU, or the threads of the CPU's library. */
    double power_limit_w, max_clock_mhz, memory_gbps;
} bb_device_info;

/* Device memory that is reused from one case to the next. Its contents are disposable, so the
 * device may free it when another allocation would otherwise fail. A zeroed struct is an empty
 * pool. */
typedef struct {
    void *data;
    size_t bytes;
} bb_pool;

/* How many jobs can share one wait for their statistics. */
enum { BB_MAX_JOBS = BB_SLOT_COUNT };

struct bb_device {
    const bb_backend *backend;
    void *state; /* Belongs to the backend. */
    int number;
    char name[16];
    int references;
    bb_device_info info;
    bb_error lost;  /* Its status is set once a fault or a hang has made the device unusable. */
    bool abandoned; /* A call has never returned, so nothing that it uses may be freed. */

    /* Cases are measured in `stream`, which is non-blocking. Work for the default stream goes
     * there too, until bb_device_use_legacy_stream is called. A second stream is avoided because,
     * after about eight launches in one, every later kernel takes 0.17 us longer on an H100. */
    bb_stream *stream;
    bb_stream *default_stream; /* This is `stream`, or NULL for CUDA's legacy default stream. */
    bb_stream *lent_streams;   /* A linked list of the streams that the application has lent. */

    /* Room for the statistics of BB_MAX_JOBS jobs, on the device and in pinned memory. Those on
     * the device are empty whenever no job is queued. */
    bb_collect_stats_job job_stats;

    bb_pool *reclaimable; /* The pool to free when memory runs out. May be NULL. */
};

/* `library` is the cuBLAS or CBLAS to load, or NULL to search for one. */
bool bb_device_create(const bb_backend *backend, int number, const char *name, const char *library,
                      bb_device **device, bb_error *error);
bb_device *bb_device_retain(bb_device *device);
void bb_device_release(bb_device *device);

/* From now on, sends work for the default stream to CUDA's legacy default stream, which is ordered
 * with other streams. Call this before a script makes a stream, an application lends anything, or
 * a second bb_device is used for the same GPU. */
bool bb_device_use_legacy_stream(bb_device *device, bb_error *error);

/* A device is opened once for each library. All of those share their memory and their streams. */
static inline bool bb_same_device(const bb_device *a, const bb_device *b)
{
    return a->number == b->number;
}

/* `enter` makes the device current for this thread, and `leave` restores what was current before.
 * Such pairs may nest. Entering a lost device fails with the reason why it was lost. Its resources
 * then stay until the process ends, because freeing them would wait for work that may never end. */
bool bb_device_enter(bb_device *device, bb_error *error);
void bb_device_leave(bb_device *device);

/* Returns how much more memory the device can give. It must be entered. */
double bb_device_free_bytes(bb_device *device);

/* `allocate` needs the device to be entered. If memory is short, it frees the device's reclaimable
 * pool and tries again. */
bool bb_device_allocate(bb_device *device, double bytes, bool pinned, void **data, bb_error *error);
void bb_device_free(bb_device *device, void *data, bool pinned);

/* Grows a pool to at least this size. Its contents are lost if it has to grow. */
bool bb_pool_reserve(bb_device *device, bb_pool *pool, double bytes, bb_error *error);
void bb_pool_free(bb_device *device, bb_pool *pool);

#endif
