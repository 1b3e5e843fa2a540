/* The CPU backend, which runs CBLAS and the reference implementation. */
#ifndef BB_BACKENDS_CPU_BACKEND_H
#define BB_BACKENDS_CPU_BACKEND_H

#include "core/runtime/backend.h"

extern const bb_backend bb_cpu_backend;

#endif
