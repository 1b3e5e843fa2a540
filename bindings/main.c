/* The program: an interpreter, the command line and the signals. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "bindings/interpreter.h"

enum { EXIT_FAILED = 3 };

static blasbench *running;

/* The first signal ends the run in good order. One that comes a second or more later kills: tools
 * such as timeout send two at once, but a person who presses again has tired of waiting. */
static void interrupt(int number)
{
    static double first;
    if (first == 0)
        first = bb_now();
    if (bb_now() - first > 1) {
        signal(number, SIG_DFL);
        raise(number);
    }
    bb_interpreter_cancel(running);
}

static void handle_signals(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int main(int argc, char **argv)
{
    running = blasbench_open();
    if (!running) {
        fputs("blasbench: out of memory\n", stderr);
        return EXIT_FAILED;
    }
    handle_signals(interrupt);
    int status = bb_interpreter_run(running, "main", argc, (const char *const *)argv);
    handle_signals(SIG_DFL);
    errno = EIO;
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        perror("blasbench: cannot write the results");
    if (*blasbench_error(running))
        fprintf(stderr, "blasbench: %s\n", blasbench_error(running));
    blasbench_close(running);
    return written || status != 0 ? status : EXIT_FAILED;
}
