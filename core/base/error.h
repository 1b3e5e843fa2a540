/* How the core reports a failure: a function returns false and fills in a bb_error. */
#ifndef BB_BASE_ERROR_H
#define BB_BASE_ERROR_H

#include <stdbool.h>

typedef enum {
    BB_INVALID = 1, /* the caller's mistake */
    BB_UNSUPPORTED, /* a valid request that this device or library cannot serve */
    BB_NO_MEMORY,
    BB_WRONG,  /* a result failed its check */
    BB_FAILED, /* a device or a library failed */
    BB_TIMED_OUT,
    BB_CANCELLED,
} bb_status;

typedef struct {
    bb_status status;
    char message[640];
} bb_error;

void bb_error_set(bb_error *error, bb_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For `return bb_fail(error, status, format, ...)`. */
#define bb_fail(...) (bb_error_set(__VA_ARGS__), false)

#endif
