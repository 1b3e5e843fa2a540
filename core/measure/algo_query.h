/* Asks a library which algorithms it has for a case, without running any of them. */
#ifndef BB_MEASURE_ALGO_QUERY_H
#define BB_MEASURE_ALGO_QUERY_H

#include "core/measure/measure.h"

/* Prepares the case with each of `count` values of `algo`, and describes the algorithm that each
 * selects. An unsupported value gets an empty description. If `families` is not NULL, it receives
 * up to BB_MAX_FAMILIES entries, followed by one with an id of -1. */
bool bb_algo_query(bb_harness *harness, const bb_case *what, const int64_t *algos, int64_t count,
                   bb_algo_description *descriptions, bb_algo_family *families, bb_error *error);

#endif
