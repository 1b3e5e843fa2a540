/* blasbench inside a C or C++ program.
 *
 * The library keeps no state outside its objects but the libraries that it has loaded. It never
 * exits, prints nothing unasked, installs no signal handler, and leaves the calling thread's CUDA
 * context as it found it. One interpreter is for one thread at a time. */
#ifndef BLASBENCH_H
#define BLASBENCH_H

#define BLASBENCH_VERSION "0.1.0"
#define BLASBENCH_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct blasbench blasbench;
struct lua_State;

/* A Lua 5.4 interpreter with the standard libraries, in which `require "blasbench"` works.
 * NULL if memory runs out. */
BLASBENCH_API blasbench *blasbench_open(void);

/* Runs Lua source, and returns the status with which the program would exit: 0 if every case that
 * ran was right, 1 for a wrong result, 2 for an error in the script, 3 if a device failed or no
 * case could run. os.exit ends the script alone. The interpreter stays usable. */
BLASBENCH_API int blasbench_run_string(blasbench *bb, const char *code);

/* Why the last run did not return 0, or "". Valid until the next run. */
BLASBENCH_API const char *blasbench_error(const blasbench *bb);

/* Frees the interpreter and all that it holds on any device. Accepts NULL. */
BLASBENCH_API void blasbench_close(blasbench *bb);

/* For a host with a lua_State of its own: luaL_requiref(L, "blasbench", luaopen_blasbench, 0). */
BLASBENCH_API int luaopen_blasbench(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
