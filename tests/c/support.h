/* What the C tests share. A test program that uses a device takes its name as its argument. */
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

/* The device named on the command line. Skips the test if that is "none". */
bb_device *test_device(void);

bb_harness *test_harness(void);

void choose_device(int argc, char **argv);
int close_device(void **state);

/* A resolved call, from words such as "m=3 n=2 transa=T alpha=1+2i". Keys that the routine lacks
 * are left out. */
bb_call make_call(const char *routine, const char *type, const char *keys);

/* Makes `inner` the device's own library, or on the CPU the reference where CBLAS lacks the call,
 * for an implementation that wraps it. */
bool prepare_inner(bb_prepared *outer, bb_prepared *inner, const bb_call *call, bb_error *error);

bool measure_one(const bb_case *what, bb_measurement *found, bb_error *error);

/* A copy on the host of an operand and of a few bytes on either side. */
typedef struct {
    bb_matrix matrix;
    bb_stream *stream;
    char *origin, *copy;
    size_t bytes;
} mirror;

mirror mirror_of(bb_stream *stream, const bb_call *call, bb_slot slot);

/* Writes the copy over the operand, and frees it. */
void put_back(mirror *m);

void assert_contains(const char *text, const char *part);

#endif
