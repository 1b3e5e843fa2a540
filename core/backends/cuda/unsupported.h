/* The rules in NVIDIA's manual, used only to explain a refusal. The library is always asked first,
 * because a table of what each GPU allows goes stale. This needs no toolkit. */
#ifndef BB_BACKENDS_CUDA_UNSUPPORTED_H
#define BB_BACKENDS_CUDA_UNSUPPORTED_H

#include "core/call/call.h"

/* Sets a BB_UNSUPPORTED error for a call that the library function `symbol` would not make.
 * `capability` is such as "9.0". `culprit` is a key without which the library would make it, or
 * BB_KEY_COUNT. */
void bb_explain_unsupported(const bb_call *call, const char *symbol, const char *capability,
                            bb_key culprit, bb_error *error);

#endif
