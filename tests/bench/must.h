/* MUST(call) ends a benchmark's peer if a call of CUDA or cuBLAS fails. */
#ifndef BB_TESTS_BENCH_MUST_H
#define BB_TESTS_BENCH_MUST_H

#include <stdio.h>
#include <stdlib.h>

#define MUST(call)                                                                                 \
    do {                                                                                           \
        int status = (int)(call);                                                                  \
        if (status != 0) {                                                                         \
            fprintf(stderr, "%s: %s gave %d\n", __FILE__, #call, status);                          \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#endif
