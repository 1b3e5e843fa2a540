/* The blasbench program. It runs the command line in an interpreter, and handles signals. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "bindings/embed/interpreter.h"

enum { EXIT_FAILED = 3 };

static blasbench *interpreter;
static volatile sig_atomic_t pipe_closed;

/* The first signal ends the run cleanly. A signal that comes more than 1 s later kills the process,
 * because it means that the user is tired of waiting. An earlier one does not, because tools such
 * as `timeout` send two signals at once. */
static void on_signal(int signal_number)
{
    bb_script_state *state = interpreter->state;
    if (state->cancelled_at == 0)
        state->cancelled_at = bb_now();
    if (signal_number == SIGPIPE) {
        pipe_closed = 1;
    } else if (bb_now() - state->cancelled_at > 1) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
    if (atomic_load(&state->cancel) != BB_CANCEL_RUN)
        atomic_store(&state->cancel, signal_number == SIGINT ? BB_CANCEL_LINE : BB_CANCEL_RUN);
    lua_sethook(interpreter->L, bb_unwind, LUA_MASKCOUNT, 1);
}

static void set_signal_handlers(void (*handler)(int))
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = handler}, previous;
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        sigaction(signals[i], &action, &previous);
        /* Under nohup, SIGHUP must stay ignored. */
        if (signals[i] == SIGHUP && previous.sa_handler == SIG_IGN)
            sigaction(SIGHUP, &previous, NULL);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    interpreter = bb_interpreter_open();
    if (!interpreter) {
        fputs("blasbench: out of memory\n", stderr);
        return EXIT_FAILED;
    }
    set_signal_handlers(on_signal);
    int status = bb_interpreter_run(interpreter, "main", NULL, (const char *const *)argv);
    set_signal_handlers(SIG_DFL);
    /* The output files are saved, so the program can die of SIGPIPE, as usual in `... | head`. */
    if (pipe_closed)
        raise(SIGPIPE);
    errno = EIO; /* The cause to report if an earlier write failed, but this flush does not. */
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        perror("blasbench: cannot write the results");
    if (*blasbench_error(interpreter))
        fprintf(stderr, "blasbench: %s\n", blasbench_error(interpreter));
    bool device_lost = interpreter->state->device_lost;
    blasbench_close(interpreter);
    if (!written && status == 0)
        status = EXIT_FAILED;
    /* Skip the libraries' exit handlers, which would wait for a kernel that may never end. */
    if (device_lost) {
        fflush(NULL);
        _Exit(status);
    }
    return status;
}
