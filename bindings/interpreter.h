/* The inside of an interpreter, which the program shares with the embedding interface. */
#ifndef BB_BINDINGS_INTERPRETER_H
#define BB_BINDINGS_INTERPRETER_H

#include "bindings/blasbench.h"
#include "bindings/support.h"

struct blasbench {
    lua_State *L;
    bb_host *host;
    atomic_int in_script; /* as against settling its results, which must not be cut short */
    char error[2048];
};

/* Calls a function of the module blasbench.cli with strings, then settles the run's outputs
 * however it ended, and returns the exit status. */
int bb_interpreter_run(blasbench *bb, const char *function, int count, const char *const *words);

/* Ends the run in progress. Safe in a signal handler. */
void bb_interpreter_cancel(blasbench *bb);

#endif
