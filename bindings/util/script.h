/* The state of the script that runs in a lua_State, and how to raise errors in it or stop it. */
#ifndef BB_BINDINGS_UTIL_SCRIPT_H
#define BB_BINDINGS_UTIL_SCRIPT_H

#include <lauxlib.h>
#include <lua.h>

#include "core/base/deadline.h"

/* What a cancellation ends: the run, or at a prompt only the line. */
enum { BB_CANCEL_RUN = 1, BB_CANCEL_LINE };

/* One to a lua_State. */
typedef struct {
    atomic_int cancel;
    double cancelled_at; /* by a signal, on bb_now's clock; 0 if it has not been */
    bool stuck; /* a device was lost, and whatever waits for it as the process ends may hang */

    /* The rest is for a state that we have made, whose hooks are ours to set. */
    struct blasbench *owner;
    atomic_int in_script; /* as against settling its results, which must not be cut short */
    bool polls;           /* a hook looks for a cancellation every so often */
    bool redirected;      /* the host takes what is printed */
    bool stopping;
    int stop_status;
    lua_CFunction deliver; /* gives a row to the host; may be NULL */
} bb_script_state;

bb_script_state *bb_script_state_of(lua_State *L);

/* A hook that, once a script is to end, raises at every instruction, so that no pcall can keep it
 * going. */
void bb_unwind(lua_State *L, lua_Debug *debug);

/* Sets the hook that a script has until then. */
void bb_set_idle_hook(lua_State *L, const bb_script_state *script);

typedef enum {
    BB_USAGE_ERROR,   /* The user or the script made a mistake. */
    BB_RUNTIME_ERROR, /* A device, a library or an output file failed. */
} bb_error_kind;

/* Returns the kind of a Lua error, even one that a script has caught and raised again. */
bb_error_kind bb_error_kind_of(lua_State *L, const char *message);

/* Forgets the errors of an earlier run. */
void bb_forget_errors(lua_State *L);

/* Raises "WHAT: the error's message", at the script's line. `what` may be NULL. */
_Noreturn void bb_raise(lua_State *L, const char *what, const bb_error *error);
_Noreturn void bb_raise_text(lua_State *L, const char *what, bb_status status, const char *message);

/* The same for a mistake of the caller's. */
_Noreturn void bb_usage_error(lua_State *L, const char *what, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For `return bb_push_failure(L, &error)`, which gives Lua nil and the message. */
int bb_push_failure(lua_State *L, const bb_error *error);

/* If memory ran out, collects garbage, which may hold device memory, and says to try again. */
bool bb_collect_if_out_of_memory(lua_State *L, const bb_error *error);

/* Replaces os.exit in an interpreter that blasbench made. It ends the script, not the process. */
int bb_stop(lua_State *L);

/* Adds these for Lua to the table on top of the stack. */
void bb_open_script(lua_State *L);

#endif
