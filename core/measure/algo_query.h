/* What algorithms a library has for a case, without running any. */
#ifndef BB_MEASURE_ALGO_QUERY_H
#define BB_MEASURE_ALGO_QUERY_H

#include "core/measure/measure.h"

/* Sets a case up with each of some values of `algo` in turn. One that the library refuses gets no
 * text. If `families` is not NULL, it gets up to BB_MAX_FAMILIES, and then one with an id of -1.
 */
bool bb_algo_query(bb_harness *harness, const bb_case *what, const int64_t *algos, int64_t count,
                   bb_algo_description *found, bb_algo_family *families, bb_error *error);

#endif
