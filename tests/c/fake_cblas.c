/* A fake CBLAS. Its only function is an sgemm that writes zeros. */
#include <stddef.h>

void cblas_sgemm(int order, int transa, int transb, int m, int n, int k, float alpha,
                 const float *A, int lda, const float *B, int ldb, float beta, float *C, int ldc)
{
    (void)order, (void)transa, (void)transb, (void)k, (void)alpha;
    (void)A, (void)lda, (void)B, (void)ldb, (void)beta;
    for (ptrdiff_t j = 0; j < n; j++)
        for (ptrdiff_t i = 0; i < m; i++)
            C[i + j * ldc] = 0;
}
