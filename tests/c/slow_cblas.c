/* A fake CBLAS whose sgemm blocks for a minute, and then prints a line. When the process exits, the
 * library waits for that call, as OpenBLAS does when it joins its threads. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_int busy;

void cblas_sgemm(void)
{
    busy = 1;
    for (unsigned left = 60; left > 0;)
        left = sleep(left);
    puts("the call returned");
    busy = 0;
}

__attribute__((destructor)) static void finish(void)
{
    while (busy)
        sleep(1);
}
