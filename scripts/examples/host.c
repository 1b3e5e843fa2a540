/* blasbench inside a C program. docs/embedding.md says how to build this. */
#include <blasbench.h>
#include <stdio.h>

int main(void)
{
    blasbench *bb = blasbench_open();
    if (!bb)
        return 3;
    int status = blasbench_run_string(
        bb, "local row = require 'blasbench'.run { routine = 'sgemm', size = 512 }\n"
            "print(row.status, row.gflops, 'GFLOP/s')");
    if (status != 0)
        fprintf(stderr, "%s\n", blasbench_error(bb));
    blasbench_close(bb);
    return status;
}
