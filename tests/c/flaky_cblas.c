/* A fake CBLAS. Its only function is a column-major sgemm, whose faults the environment chooses:
 *
 *     FLAKY_WRONG=N   Call number N gets one element wrong.
 *     FLAKY_CRASH=N   Call number N kills the process.
 *     FLAKY_ODD=1     A call is slow unless m is a multiple of 64, and does nothing if B is
 *                     transposed. */
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOT_TRANSPOSED = 111 };

static int is_call(const char *variable, long call)
{
    const char *number = getenv(variable);
    return number && strtol(number, NULL, 10) == call;
}

void cblas_sgemm(int order, int transa, int transb, int m, int n, int k, float alpha,
                 const float *A, int lda, const float *B, int ldb, float beta, float *C, int ldc)
{
    static long calls;
    (void)order;
    if (is_call("FLAKY_CRASH", ++calls))
        raise(SIGKILL);
    if (getenv("FLAKY_ODD") && transb != NOT_TRANSPOSED)
        return;
    if (getenv("FLAKY_ODD") && m % 64 != 0)
        usleep(2000);
    for (ptrdiff_t j = 0; j < n; j++) {
        for (ptrdiff_t i = 0; i < m; i++) {
            float sum = 0;
            for (ptrdiff_t l = 0; l < k; l++)
                sum += A[transa == NOT_TRANSPOSED ? i + l * lda : l + i * lda] *
                       B[transb == NOT_TRANSPOSED ? l + j * ldb : j + l * ldb];
            C[i + j * ldc] = alpha * sum + (beta == 0 ? 0 : beta * C[i + j * ldc]);
        }
    }
    if (is_call("FLAKY_WRONG", calls))
        C[2 + ldc] += 0.25F;
}
