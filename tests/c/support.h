/* Helpers for the C tests. A test program that uses a device takes the device's name as its
 * argument: "cpu", a GPU's number, or "none". */
#ifndef BB_TESTS_SUPPORT_H
#define BB_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/backends/cpu/reference.h"
#include "core/backends/registry.h"
#include "core/call/flops.h"
#include "core/measure/measure.h"

/* Returns the device that the command line names. Skips the test if that is "none". */
bb_device *test_device(void);

bb_harness *test_harness(void);

/* A test program calls `choose_device` first, and gives `close_device` to cmocka as its
 * teardown. */
void choose_device(int argc, char **argv);
int close_device(void **state);

/* Returns a resolved call. `keys` has words such as "m=3 n=2 transa=T alpha=1+2i". Keys that the
 * routine lacks are ignored. */
bb_call make_call(const char *routine, const char *type, const char *keys);

/* Prepares `inner`, the real implementation that a test's implementation `outer` wraps. It is the
 * device's own library, or on the CPU the reference if CBLAS lacks the call. */
bool prepare_inner(bb_prepared *outer, bb_prepared *inner, const bb_call *call, bb_error *error);

/* Measures one case on the test device. Returns false, and sets `error`, if it is not ok. */
bool measure_one(const bb_case *test_case, bb_measurement *found, bb_error *error);

/* A host copy of an operand, with a few bytes of the guards on either side. */
typedef struct {
    bb_matrix matrix; /* Describes the copy. */
    bb_stream *stream;
    char *origin, *copy; /* The first byte on the device, and on the host. */
    size_t bytes;
} mirror;

mirror mirror_of(bb_stream *stream, const bb_call *call, bb_slot slot);

/* Writes the copy over the operand, and frees it. */
void put_back(mirror *m);

void assert_contains(const char *text, const char *part);

#endif
