/* Makes new buffers from old ones, on their device: in another type or layout, or with guards. */
#ifndef BB_RUNTIME_BUFFER_CONVERT_H
#define BB_RUNTIME_BUFFER_CONVERT_H

#include "core/runtime/buffer.h"

/* Creates a buffer with the type and the layout of `layout`. `steps` says where each of its
 * elements is in `from`. Fails if the new type cannot hold an element; see bb_can_hold. */
bool bb_buffer_convert(const bb_buffer *from, bb_steps steps, bb_matrix layout, bb_buffer *to,
                       bb_error *error);

/* Creates a copy that has a guard of poison on each side, as a fixture's operands do. Give each
 * buffer of a launch its own `number`, so that their guards differ. */
bool bb_buffer_guarded_copy(const bb_buffer *from, int number, bb_buffer *copy, bb_error *error);

/* Sets `*intact` if the guards of such a copy are unchanged. */
bool bb_buffer_inspect_guards(const bb_buffer *copy, int number, bool *intact, bb_error *error);

#endif
