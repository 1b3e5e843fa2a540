/* The program: an interpreter, the command line and the signals. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "bindings/embed/interpreter.h"

enum { EXIT_FAILED = 3 };

static blasbench *running;
static volatile sig_atomic_t pipe_closed;

/* The first signal ends the run in good order. One that comes a second or more later kills: tools
 * such as timeout send two at once, but a person who presses again has tired of waiting. */
static void interrupt(int number)
{
    bb_script_state *script = running->script;
    if (script->cancelled_at == 0)
        script->cancelled_at = bb_now();
    if (number == SIGPIPE) {
        pipe_closed = 1;
    } else if (bb_now() - script->cancelled_at > 1) {
        signal(number, SIG_DFL);
        raise(number);
    }
    if (atomic_load(&script->cancel) != BB_CANCEL_RUN)
        atomic_store(&script->cancel, number == SIGINT ? BB_CANCEL_LINE : BB_CANCEL_RUN);
    lua_sethook(running->L, bb_unwind, LUA_MASKCOUNT, 1);
}

static void handle_signals(void (*handler)(int))
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = handler}, before;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &before, NULL);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    running = bb_interpreter_open();
    if (!running) {
        fputs("blasbench: out of memory\n", stderr);
        return EXIT_FAILED;
    }
    handle_signals(interrupt);
    int status = bb_interpreter_run(running, "main", NULL, (const char *const *)argv);
    handle_signals(SIG_DFL);
    /* The files are saved, so the program can now end as any other does before head. */
    if (pipe_closed)
        raise(SIGPIPE);
    errno = EIO;
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        perror("blasbench: cannot write the results");
    if (*blasbench_error(running))
        fprintf(stderr, "blasbench: %s\n", blasbench_error(running));
    bool stuck = running->script->stuck;
    blasbench_close(running);
    status = written || status != 0 ? status : EXIT_FAILED;
    /* The libraries' own last steps would wait for a call or a kernel that may never end. */
    if (stuck) {
        fflush(NULL);
        _Exit(status);
    }
    return status;
}
