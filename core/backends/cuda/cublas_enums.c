/* Translates between our enumerations and those of CUDA and cuBLAS. */
#include "core/backends/cuda/cublas_loader.h"

bool bb_is_unsupported_status(cublasStatus_t status)
{
    return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH ||
           status == CUBLAS_STATUS_INVALID_VALUE;
}

cudaDataType bb_cuda_type(int64_t type)
{
    static const cudaDataType types[] = {[BB_F16] = CUDA_R_16F,
                                         [BB_BF16] = CUDA_R_16BF,
                                         [BB_TF32] = CUDA_R_32F,
                                         [BB_F32] = CUDA_R_32F,
                                         [BB_F64] = CUDA_R_64F,
                                         [BB_CF32] = CUDA_C_32F,
                                         [BB_CF64] = CUDA_C_64F,
                                         [BB_I8] = CUDA_R_8I,
                                         [BB_I32] = CUDA_R_32I,
                                         [BB_CI8] = CUDA_C_8I,
                                         [BB_E4M3] = CUDA_R_8F_E4M3,
                                         [BB_E5M2] = CUDA_R_8F_E5M2,
                                         [BB_E2M1] = (cudaDataType)BB_CUDA_E2M1};
    return types[type];
}

cublasComputeType_t bb_cuda_compute(int64_t compute)
{
    static const cublasComputeType_t computes[] = {
        [BB_COMPUTE_F16] = CUBLAS_COMPUTE_16F,
        [BB_COMPUTE_F16_PEDANTIC] = CUBLAS_COMPUTE_16F_PEDANTIC,
        [BB_COMPUTE_F32] = CUBLAS_COMPUTE_32F,
        [BB_COMPUTE_F32_PEDANTIC] = CUBLAS_COMPUTE_32F_PEDANTIC,
        [BB_COMPUTE_TF32] = CUBLAS_COMPUTE_32F_FAST_TF32,
        [BB_COMPUTE_FAST_F16] = CUBLAS_COMPUTE_32F_FAST_16F,
        [BB_COMPUTE_FAST_BF16] = CUBLAS_COMPUTE_32F_FAST_16BF,
        [BB_COMPUTE_F64] = CUBLAS_COMPUTE_64F,
        [BB_COMPUTE_F64_PEDANTIC] = CUBLAS_COMPUTE_64F_PEDANTIC,
        [BB_COMPUTE_I32] = CUBLAS_COMPUTE_32I,
        [BB_COMPUTE_I32_PEDANTIC] = CUBLAS_COMPUTE_32I_PEDANTIC};
    return computes[compute];
}
