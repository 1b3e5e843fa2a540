/* The inside of an interpreter, which the program shares with the embedding interface. This folder
 * is that interface, and is no part of the Lua module. */
#ifndef BB_BINDINGS_EMBED_INTERPRETER_H
#define BB_BINDINGS_EMBED_INTERPRETER_H

#include <stdio.h>

#include "bindings/engine/engine.h"

/* stdout or stderr, as scripts have it. */
typedef struct {
    blasbench *bb;
    int number;
    luaL_Stream *file; /* io.stdout or io.stderr */
    FILE *redirected;  /* NULL until it is first needed */
} bb_output_stream;

struct blasbench {
    lua_State *L;
    bb_script_state *script;
    bool busy;
    char error[8192];

    bb_output_stream outputs[2];
    blasbench_writer *writer;
    blasbench_reader *reader;
    void *writer_user, *reader_user;
};

/* An interpreter whose scripts run at full speed, since only a signal handler will cancel them. */
blasbench *bb_interpreter_open(void);

/* Calls an entry point of the Lua library with a string, unless that is NULL, and then with
 * `words`. Settles the run's outputs however it ended, and returns the exit status. */
int bb_interpreter_run(blasbench *bb, const char *function, const char *first,
                       const char *const *words);

/* Calls `work` with `request` at index 1, and returns a status for any error that it raises. */
int bb_interpreter_call(blasbench *bb, lua_CFunction work, void *request);

/* Pushes a field of scripts/blasbench/cli/entry_points.lua, which is all that C may use of the Lua
 * library. */
void bb_push_entry_point(lua_State *L, const char *name);

/* Pushes a field of a module that is loaded. */
void bb_push_member(lua_State *L, const char *module, const char *field);

/* Finds the standard files, and has `print` write to io.stdout's. */
void bb_output_streams_open(blasbench *bb, lua_State *L);
void bb_output_streams_close(blasbench *bb);

#endif
