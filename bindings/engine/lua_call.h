/* Presents a call to a Lua function. The function gets its arguments, and returns its results, in
 * the way that a handle's method for the same routine does. These functions may raise errors. */
#ifndef BB_BINDINGS_ENGINE_LUA_CALL_H
#define BB_BINDINGS_ENGINE_LUA_CALL_H

#include "bindings/engine/engine.h"

/* What one candidate has lent to its function. It starts as all zeros. */
typedef struct {
    bb_buffer memory;               /* The operands' buffers are views that share this. */
    void *addresses[BB_SLOT_COUNT]; /* Where the table's buffers point. */
} bb_lent_operands;

/* Pushes a table with the call's keys. */
void bb_push_call_keys(lua_State *L, const bb_call *call);

/* Brings the scalars and operands in the table on top of the stack up to date. */
void bb_set_call_operands(lua_State *L, bb_lent_operands *lent, const bb_prepared *prepared,
                          const bb_call *call);

/* Stores the outputs that belong in host memory. Their values are on the stack from `index` on. */
void bb_store_host_results(lua_State *L, int index, const bb_call *call);

/* Any buffer that the script has kept can no longer be used after this. */
void bb_take_operands_back(bb_lent_operands *lent);

#endif
