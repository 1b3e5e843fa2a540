/* How the core reports a failure: a function returns false and fills in a bb_error. */
#ifndef BB_BASE_ERROR_H
#define BB_BASE_ERROR_H

#include <stdbool.h>

/* The kind of an error. Code tells errors apart by this, and never by their messages. */
typedef enum {
    BB_OK,
    BB_INVALID,     /* The request is not valid. */
    BB_UNSUPPORTED, /* The request is valid, but this device or library does not support it. */
    BB_NO_MEMORY,
    BB_WRONG,      /* A result failed its check. */
    BB_MISLEADING, /* The calls ran, but their time would not be that of real work. */
    BB_FAILED,     /* A device or a library failed. */
    BB_TIMED_OUT,
    BB_CANCELLED,
} bb_status;

typedef struct {
    bb_status status;
    char message[640];
} bb_error;

void bb_error_set(bb_error *error, bb_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Sets an error and evaluates to false, as in `return bb_fail(error, status, format, ...)`. */
#define bb_fail(...) (bb_error_set(__VA_ARGS__), false)

/* Returns whether the work was stopped by a time limit or by the user. */
static inline bool bb_was_interrupted(const bb_error *error)
{
    return error->status == BB_TIMED_OUT || error->status == BB_CANCELLED;
}

#endif
