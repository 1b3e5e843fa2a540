/* blasbench inside a C or C++ program. Build with `pkg-config --cflags --libs blasbench`.
 *
 * The library keeps no state outside its objects but the libraries that it has loaded. It never
 * exits, prints nothing unasked, installs no signal handler, and leaves the calling thread's CUDA
 * context as it found it. One interpreter is for one thread at a time, and a callback may not run,
 * change or close its own; blasbench_cancel is the exception to both. A callback must return, and
 * so must not throw. */
#ifndef BLASBENCH_H
#define BLASBENCH_H

#include <stddef.h>
#include <stdint.h>

#define BLASBENCH_VERSION "0.1.0"
#define BLASBENCH_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct blasbench blasbench;
typedef struct blasbench_row blasbench_row;
typedef struct blasbench_call blasbench_call;
struct lua_State;

/* --- Interpreters --- */

/* A Lua 5.4 interpreter with the standard libraries, in which `require "blasbench"` works.
 * NULL if memory runs out. */
BLASBENCH_API blasbench *blasbench_open(void);

/* Frees the interpreter and all that it holds on any device. Accepts NULL. */
BLASBENCH_API void blasbench_close(blasbench *bb);

/* Why the last function that returned a status did not return 0, or "" if nothing was said, as by
 * os.exit. Valid until the next. */
BLASBENCH_API const char *blasbench_error(const blasbench *bb);

/* Its Lua state. A host that uses it links Lua too, and sets no hook. */
BLASBENCH_API struct lua_State *blasbench_state(blasbench *bb);

/* For a host with a lua_State of its own: luaL_requiref(L, "blasbench", luaopen_blasbench, 0). */
BLASBENCH_API int luaopen_blasbench(struct lua_State *L);

/* --- Running ---
 * Each returns the status with which the program would exit: 0 if every case that ran was right,
 * 1 for a wrong result, 2 for bad usage or an error in the script, 3 if a device failed or no case
 * could run, 130 if cancelled. os.exit ends the script alone. The interpreter stays usable.
 * `arguments` are as on the command line, and end with NULL; it may be NULL itself. */

BLASBENCH_API int blasbench_run_string(blasbench *bb, const char *code);
BLASBENCH_API int blasbench_run_string_with(blasbench *bb, const char *code,
                                            const char *const *arguments);
BLASBENCH_API int blasbench_run_file(blasbench *bb, const char *path, const char *const *arguments);
BLASBENCH_API int blasbench_run_preset(blasbench *bb, const char *name,
                                       const char *const *arguments);

/* Ends the run in progress, if there is one. Safe in any thread, and in a signal handler. */
BLASBENCH_API void blasbench_cancel(blasbench *bb);

/* Sends what scripts write to stdout (1) and stderr (2) to a function, which then gets notices
 * too. `text` has no terminator. A null function gives the streams back. */
typedef void blasbench_writer(int stream, const char *text, size_t length, void *user);
BLASBENCH_API void blasbench_on_output(blasbench *bb, blasbench_writer *writer, void *user);

/* --- Rows --- */

/* Has a function called with each row as it is recorded. The row and its strings are valid until
 * that returns. */
typedef void blasbench_reader(const blasbench_row *row, void *user);
BLASBENCH_API void blasbench_on_row(blasbench *bb, blasbench_reader *reader, void *user);

typedef enum {
    BLASBENCH_ABSENT,
    BLASBENCH_BOOLEAN,
    BLASBENCH_INTEGER,
    BLASBENCH_NUMBER,
    BLASBENCH_STRING
} blasbench_kind;

/* The name of each field, counted from 0, and then NULL. */
BLASBENCH_API const char *blasbench_row_field(const blasbench_row *row, int index);
BLASBENCH_API blasbench_kind blasbench_row_kind(const blasbench_row *row, const char *field);

/* For a field that is absent or of another kind, these give 0, 0, NaN and NULL. An integer is a
 * number too. */
BLASBENCH_API int blasbench_row_boolean(const blasbench_row *row, const char *field);
BLASBENCH_API int64_t blasbench_row_integer(const blasbench_row *row, const char *field);
BLASBENCH_API double blasbench_row_number(const blasbench_row *row, const char *field);
BLASBENCH_API const char *blasbench_row_string(const blasbench_row *row, const char *field);

/* --- Lending ---
 * Scripts find what is lent as bb.lent[name]. It stays the host's, and must stay valid until it is
 * taken back or the interpreter is closed. `device` is a GPU's number, with memory and streams of
 * its primary context, as the CUDA runtime's are. Each returns a status, as a run does. */

enum { BLASBENCH_CPU = -1 };

/* `length` elements of a buffer's type, such as "f32". */
BLASBENCH_API int blasbench_lend_memory(blasbench *bb, const char *name, int device,
                                        const char *type, void *address, int64_t length);

/* A cudaStream_t or CUstream. Scripts' calls may still be queued in it when a run returns. */
BLASBENCH_API int blasbench_lend_stream(blasbench *bb, const char *name, int device, void *stream);

/* Waits for the calls that may be using it. Whatever a script has kept of it is then closed. */
BLASBENCH_API int blasbench_take_back(blasbench *bb, const char *name);

/* --- Implementations --- */

/* Carries out one call and returns 0; any other status makes an `error` row. With --timeout, it
 * runs in another thread. */
typedef int blasbench_function(blasbench_call *call, void *user);

/* On a GPU, a function only queues work in blasbench_call_stream, which may be capturing a graph.
 * One that BLOCKS may do anything, but its work must be complete when it returns. */
enum { BLASBENCH_ON_GPU = 1, BLASBENCH_ON_CPU = 2, BLASBENCH_BLOCKS = 4 };

/* Makes `name` an `impl` of a family such as "axpy", or of one entry point such as "saxpy". A name
 * may be added for several. Returns a status, as a run does. */
BLASBENCH_API int blasbench_add_impl(blasbench *bb, const char *name, const char *routine,
                                     int flags, blasbench_function *function, void *user);

/* A key of the case, such as "n"; flags have cuBLAS's numbers. As a string, it is spelled as in a
 * row, and "routine" and "type" work too. To ask for what the call lacks makes an `error` row. */
BLASBENCH_API int64_t blasbench_call_integer(blasbench_call *call, const char *key);
BLASBENCH_API const char *blasbench_call_string(blasbench_call *call, const char *key);

/* An operand, a scalar or a result, such as "x" or "alpha", as cuBLAS would get it. */
BLASBENCH_API void *blasbench_call_pointer(blasbench_call *call, const char *name);

/* A cudaStream_t or CUstream; NULL on the CPU. */
BLASBENCH_API void *blasbench_call_stream(blasbench_call *call);

/* For `return blasbench_call_refuse(call, "why")`, which makes an `unsupported` row. */
BLASBENCH_API int blasbench_call_refuse(blasbench_call *call, const char *reason);

#ifdef __cplusplus
}
#endif

#endif
