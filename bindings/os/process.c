/* The process object: another program, whose output can be read without waiting for it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bindings/os/os.h"

enum { CANNOT_RUN = 126, NOT_FOUND = 127, MAX_WORDS = 1 << 20 };

/* A process that is stuck in a driver may outlast even SIGKILL. */
static const double DYING_SECONDS = 2, LOOK_SECONDS = 0.002;

typedef struct process {
    struct process *open;
    pid_t id;   /* 0 once it has been waited for */
    int output; /* -1 if it is not captured */
    int status;
} process;

static const bb_class process_class;

static bool has_ended(process *child)
{
    pid_t ended = child->id ? waitpid(child->id, &child->status, WNOHANG) : -1;
    if (ended != 0)
        child->id = 0;
    return ended != 0;
}

static int process_close(lua_State *L)
{
    process *child = luaL_checkudata(L, 1, process_class.name);
    if (!child->open)
        return 0;
    child->open = NULL;
    if (!has_ended(child))
        kill(child->id, SIGKILL);
    bb_error ignored;
    for (double end = bb_now() + DYING_SECONDS; !has_ended(child) && bb_now() < end;)
        bb_pause_until(bb_now() + LOOK_SECONDS, NULL, &ignored);
    if (child->output >= 0)
        close(child->output);
    return 0;
}

/* Returns some of what it has written since the last call, or nothing if there is no more yet. */
static int process_read(lua_State *L)
{
    const process *child = bb_object_check(L, 1, &process_class, "read", NULL);
    char bytes[1 << 14];
    ssize_t count = child->output >= 0 ? read(child->output, bytes, sizeof bytes) : 0;
    return count > 0 && lua_pushlstring(L, bytes, (size_t)count);
}

/* Returns nothing while it runs; then its exit status as a shell has it, and any signal's name. */
static int process_status(lua_State *L)
{
    process *child = bb_object_check(L, 1, &process_class, "status", NULL);
    if (!has_ended(child))
        return 0;
    int status = child->status;
    lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    lua_pushstring(L, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : NULL);
    return 2;
}

/* Waits however long it takes. A signal that would end our run goes to the process in its place,
 * unless the terminal has sent it there too. */
static int process_wait(lua_State *L)
{
    process *child = bb_object_check(L, 1, &process_class, "wait", NULL);
    bb_script_state *script = bb_script_state_of(L);
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY);
    for (bool ended = false; !ended; usleep(10000)) {
        ended = has_ended(child);
        int cancel = atomic_exchange(&script->cancel, 0);
        script->cancelled_at = 0;
        if (!ended && cancel && (cancel != BB_CANCEL_LINE || tcgetpgrp(terminal) != getpgrp()))
            kill(child->id, cancel == BB_CANCEL_LINE ? SIGINT : SIGTERM);
    }
    if (terminal >= 0)
        close(terminal);
    return process_status(L);
}

static int process_describe(lua_State *L)
{
    lua_pushliteral(L, "process");
    return 1;
}

static const luaL_Reg methods[] = {
    {"read", process_read}, {"status", process_status}, {"wait", process_wait}, {0}};

static const bb_class process_class = {"blasbench.process", methods, process_close, NULL,
                                       process_describe};

/* The strings stay alive in their list. */
static char **push_words(lua_State *L, int list)
{
    luaL_checktype(L, list, LUA_TTABLE);
    lua_Unsigned count = lua_rawlen(L, list);
    luaL_argcheck(L, count < MAX_WORDS, list, "too many words");
    char **words = lua_newuserdatauv(L, (count + 1) * sizeof *words, 0);
    for (lua_Unsigned i = 0; i < count; i++) {
        luaL_argcheck(L, lua_rawgeti(L, list, (lua_Integer)i + 1) == LUA_TSTRING, list,
                      "not a list of strings");
        words[i] = (char *)lua_tostring(L, -1);
        lua_pop(L, 1);
    }
    words[count] = NULL;
    return words;
}

static _Noreturn void become(char **words, char **environment, int output, pid_t parent)
{
    /* If we are killed, no card is left under load. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(CANNOT_RUN);
    if (output >= 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
    }
    execvpe(words[0], words, environment);
    _exit(errno == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

/* spawn(words, environment, captured) takes the environment as a list of NAME=value. */
static int core_spawn(lua_State *L)
{
    lua_settop(L, 3);
    char **words = push_words(L, 1), **environment = push_words(L, 2);
    if (!words[0])
        return luaL_argerror(L, 1, "no program");
    process *child = bb_object_new(L, &process_class, sizeof *child);
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t id = !lua_toboolean(L, 3) || pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (id == 0)
        become(words, environment, ends[1], parent);
    int cause = errno;
    if (ends[0] >= 0) {
        close(ends[1]);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    }
    *child = (process){child, id > 0 ? id : 0, ends[0], W_EXITCODE(CANNOT_RUN, 0)};
    if (id < 0)
        bb_raise_text(L, "cannot start a process", BB_FAILED, strerror(cause));
    return 1;
}

static int core_sleep(lua_State *L)
{
    double seconds = luaL_checknumber(L, 1);
    luaL_argcheck(L, seconds >= 0 && seconds <= 1, 1, "not a short time");
    bb_deadline deadline = {.cancel = &bb_script_state_of(L)->cancel};
    bb_error error;
    if (!bb_pause_until(bb_now() + seconds, &deadline, &error))
        bb_raise(L, NULL, &error);
    return 0;
}

void bb_open_process(lua_State *L)
{
    luaL_setfuncs(L, (const luaL_Reg[]){{"spawn", core_spawn}, {"sleep", core_sleep}, {0}}, 0);
    bb_class_register(L, &process_class);
    lua_pop(L, 2);
}
