/* A GPU, or the host. Whatever is made on a device holds a reference to it. */
#ifndef BB_RUNTIME_DEVICE_H
#define BB_RUNTIME_DEVICE_H

#include "core/runtime/backend.h"

/* What is not known is empty or 0. */
typedef struct {
    char model[256], uuid[48], capability[16];
    char driver_version[80], cuda_version[16];
    char library[1024], library_version[160];
    int64_t memory_bytes;
    int64_t l2_bytes;        /* the last level of cache, whichever that is */
    int64_t workspace_bytes; /* as recommended */
    int processors;          /* multiprocessors, or threads */
    double power_limit_w, max_clock_mhz, memory_gbps;
} bb_device_info;

/* Device memory that is kept from case to case. Its contents need not last, so the device frees it
 * when another allocation would otherwise fail. All zeros is an empty pool. */
typedef struct {
    void *data;
    size_t bytes;
} bb_pool;

struct bb_device {
    const bb_backend *backend;
    void *state; /* the backend's */
    int number;
    char name[16];
    int references;
    bb_device_info info;
    bb_error lost;   /* has a status once a fault or a hang has made the device unusable */
    bool abandoned;  /* a call has not returned, and all that it uses must stay */
    bb_stream *lent; /* the first of the streams that a host has lent */

    bb_pool *reclaimable; /* The pool to free when memory runs out. May be NULL. */
};

/* `library` is the cuBLAS or CBLAS to load, or NULL to search for one. */
bool bb_device_create(const bb_backend *backend, int number, const char *name, const char *library,
                      bb_device **device, bb_error *error);
bb_device *bb_device_retain(bb_device *device);
void bb_device_release(bb_device *device);

const bb_device_info *bb_device_describe(bb_device *device);

/* Makes the device current for this thread, and restores what was current before. Calls nest.
 * Entering a lost device fails with the reason; its resources are left to the end of the process,
 * because to free them would wait for work that may never end. */
bool bb_device_enter(bb_device *device, bb_error *error);
void bb_device_leave(bb_device *device);

/* Gives up the pool if that is what it takes. */
bool bb_device_allocate(bb_device *device, double bytes, bool pinned, void **data, bb_error *error);
void bb_device_free(bb_device *device, void *data, bool pinned);

/* Grows a pool to at least this size. Its contents are lost if it has to grow. */
bool bb_pool_reserve(bb_device *device, bb_pool *pool, double bytes, bb_error *error);
void bb_pool_free(bb_device *device, bb_pool *pool);

#endif
