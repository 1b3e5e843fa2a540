/* The main thread is interrupted by a signal, and the handler finalizes the run in a spare Lua
 * thread. That is safe while the script waits in a C function, as it does during any library call.
 * It cannot be safe in general, because the heap may be damaged. So the record is written first,
 * and a second crash or a hang ends the process at once. */
#include "bindings/program/rescue.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/thread.h"

enum { EXIT_FAILED = 3, EXIT_INTERRUPTED = 130 };

/* A cancelled run waits for the device for BB_GRACE_SECONDS. One that has workers waits for them to
 * be rescued first. */
enum { CANCEL_SECONDS = BB_GRACE_SECONDS + 1, CANCEL_SECONDS_WITH_WORKERS = 8 };
enum { MAX_RESCUE_SECONDS = 10 };

/* The cause of a rescue is the number of a signal, or one of these. */
enum { CALLED_EXIT = -1, IS_STUCK = -2 };

static blasbench *interpreter;
static lua_State *spare_thread;
static pthread_t main_thread;
static void (*end_program)(int status);

static atomic_int cause, library_exit_status, running_candidate;
static volatile sig_atomic_t is_rescuing, has_ended, ended_status;

/* Handlers run on this stack, so that they survive a stack overflow. */
static char handler_stack[1 << 20];

static _Noreturn void give_up(void)
{
    static const char message[] = "blasbench: the process crashed or hung while it was ending\n";
    int status = interpreter && interpreter->state->cancelled_at ? EXIT_INTERRUPTED : EXIT_FAILED;
    if (write(STDERR_FILENO, message, sizeof message - 1) < 0)
        _exit(status);
    _exit(has_ended && ended_status ? ended_status : status);
}

/* Calls rescue(reason_code, reason), which returns the exit status and the error message. */
static int finalize(lua_State *L)
{
    bb_push_entry_point(L, "rescue");
    if (cause == CALLED_EXIT) {
        lua_pushliteral(L, "crashed");
        lua_pushfstring(L, "a library ended the process with exit(%d)", (int)library_exit_status);
    } else if (cause != IS_STUCK) {
        lua_pushliteral(L, "crashed");
        lua_pushfstring(L, "the process crashed: %s", strsignal(cause));
    } else {
        lua_pushstring(L, interpreter->state->cancel ? "interrupted" : "timed_out");
        lua_pushnil(L);
    }
    lua_call(L, 2, 2);
    return 2;
}

static _Noreturn void rescue(void)
{
    is_rescuing = true;
    alarm(MAX_RESCUE_SECONDS);
    atomic_store(&interpreter->state->in_script, 0);
    /* Finalizers would call the library that has just failed. */
    lua_gc(spare_thread, LUA_GCSTOP);
    lua_pushcfunction(spare_thread, finalize);
    int status = 0;
    if (lua_pcall(spare_thread, 0, 2, 0) == LUA_OK)
        status = (int)lua_tointeger(spare_thread, -2);
    const char *message = lua_tostring(spare_thread, -1);
    bb_snprintf(interpreter->error, sizeof interpreter->error, "%s", message ? message : "");
    end_program(status ? status : EXIT_FAILED);
    __builtin_unreachable();
}

static void on_rescue_request(int signal_number)
{
    (void)signal_number;
    if (!is_rescuing && cause)
        rescue();
}

/* Any thread may call this. The first cause counts. */
static void request_rescue(int new_cause)
{
    int none = 0;
    if (atomic_compare_exchange_strong(&cause, &none, new_cause))
        alarm(MAX_RESCUE_SECONDS);
    pthread_kill(main_thread, SIGRTMIN);
}

static void on_crash(int crash_cause)
{
    bool is_main_thread = pthread_equal(pthread_self(), main_thread);
    if (has_ended || (is_main_thread && !atomic_load(&interpreter->state->in_script)))
        give_up();
    /* If another thread crashes while the run is finalized, it only has to stay out of the way. */
    if (atomic_load(&interpreter->state->in_script))
        request_rescue(crash_cause);
    for (;;)
        pause();
}

static void on_library_exit(int status, void *unused)
{
    (void)unused;
    if (has_ended)
        return;
    library_exit_status = status;
    on_crash(CALLED_EXIT);
}

static void rescue_from_hook(lua_State *L, lua_Debug *debug)
{
    (void)L, (void)debug;
    request_rescue(IS_STUCK);
}

/* Lua code that is still running should be stopped between two instructions. So a first alarm only
 * sets a hook, and a second one follows if that has not run. */
static void on_alarm(int signal_number)
{
    (void)signal_number;
    if (has_ended || cause)
        give_up();
    if (!atomic_load(&interpreter->state->in_script))
        return;
    if (interpreter->state->cancel || lua_gethook(interpreter->L) == rescue_from_hook) {
        request_rescue(IS_STUCK);
    } else if (interpreter->state->has_time_limit) {
        lua_sethook(interpreter->L, rescue_from_hook, LUA_MASKCOUNT, 1);
        alarm(1);
    }
}

static int make_spare_thread(lua_State *L)
{
    spare_thread = lua_newthread(L);
    luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}

static void set_handler(int signal_number, void (*handler)(int))
{
    /* A handler must stay open to its own signal, since a rescue never returns from it. */
    struct sigaction action = {.sa_handler = handler,
                               .sa_flags = SA_ONSTACK | SA_NODEFER | SA_RESTART};
    sigaction(signal_number, &action, NULL);
}

void bb_rescue_install(blasbench *bb, void (*end)(int status))
{
    if (bb_interpreter_call(bb, make_spare_thread, NULL) != 0)
        return;
    interpreter = bb;
    end_program = end;
    main_thread = pthread_self();
    bb->state->can_be_rescued = true;
    bb->state->running_candidate = &running_candidate;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    for (const int *crash = bb_crash_signals; *crash; crash++)
        set_handler(*crash, on_crash);
    set_handler(SIGALRM, on_alarm);
    set_handler(SIGRTMIN, on_rescue_request);
    on_exit(on_library_exit, NULL);
}

void bb_rescue_unless_cancelled_soon(void)
{
    if (interpreter && !cause)
        alarm(interpreter->state->defers_cancel ? CANCEL_SECONDS_WITH_WORKERS : CANCEL_SECONDS);
}

void bb_rescue_run_ended(int status)
{
    bool was_cancelled = interpreter && interpreter->state->cancelled_at;
    interpreter = NULL;
    ended_status = status;
    has_ended = true;
    alarm(was_cancelled ? CANCEL_SECONDS : 0);
}
