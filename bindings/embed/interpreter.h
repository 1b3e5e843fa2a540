/* The internals of an interpreter, which the blasbench program shares with the embedding interface.
 * This folder implements that interface, and is not linked into the Lua module. */
#ifndef BB_BINDINGS_EMBED_INTERPRETER_H
#define BB_BINDINGS_EMBED_INTERPRETER_H

#include <stdio.h>

#include "bindings/engine/engine.h"

/* The stdout or stderr of scripts. */
typedef struct {
    blasbench *bb;
    int number;        /* 1 for stdout, 2 for stderr */
    luaL_Stream *file; /* io.stdout or io.stderr */
    FILE *redirected;  /* Writes to the application's writer. NULL until it is first needed. */
} bb_output_stream;

struct blasbench {
    lua_State *L;
    bb_script_state *state;
    bool busy; /* bb_interpreter_call is in progress. */
    char error[8192];

    bb_output_stream outputs[2];
    blasbench_writer *writer;
    blasbench_reader *reader;
    void *writer_user, *reader_user;
};

/* Opens an interpreter that has no polling hook, so that scripts run at full speed. Only a signal
 * handler can cancel them, by setting the hook itself. */
blasbench *bb_interpreter_open(void);

/* Calls an entry point of the Lua library with `first_argument`, unless that is NULL, and then
 * `arguments`. Finalizes the run's outputs however it ended, and returns the exit status. */
int bb_interpreter_run(blasbench *bb, const char *entry_point, const char *first_argument,
                       const char *const *arguments);

/* Calls `work` in protected mode, with `argument` as a light userdata at index 1. Returns 0, or the
 * exit status for the error that it raised. */
int bb_interpreter_call(blasbench *bb, lua_CFunction work, void *argument);

/* Pushes a field of scripts/blasbench/cli/entry_points.lua, which is all that C may use of the Lua
 * library. */
void bb_push_entry_point(lua_State *L, const char *name);

/* Pushes a field of a module that is already loaded. */
void bb_push_module_field(lua_State *L, const char *module, const char *field);

/* Finds io.stdout and io.stderr, and replaces `print` by a function that writes to io.stdout. */
void bb_output_streams_open(blasbench *bb, lua_State *L);
void bb_output_streams_close(blasbench *bb);

#endif
