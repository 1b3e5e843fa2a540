/* The simulated driver's modules and kernels. The built-in kernels run as C. Any other kernel is
 * checked and takes time, but does nothing. */
#include <stdio.h>
#include <stdlib.h>

#include "core/backends/cpu/jobs.h"
#include "core/backends/cuda/kernels.h"
#include "tests/simulator/driver.h"

enum { LAUNCH_NS = 2000, USER_KERNEL_NS = 50000, MAX_SHARED_BYTES = 227 << 10 };

struct CUmod_st {
    sim_gpu *gpu; /* NULL after it is unloaded. */
    bool is_built_in;
};

static CUresult load_module(CUmodule *module, const void *image, bool is_built_in)
{
    SIM_TRY(sim_check_context());
    if (!image)
        return CUDA_ERROR_INVALID_VALUE;
    if (sim_current()->no_code)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){sim_current(), is_built_in};
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return load_module(module, image, true);
}

/* NOLINTBEGIN(readability-non-const-parameter): these prototypes are the driver's */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    (void)count, (void)options, (void)values;
    return load_module(module, image, false);
}
/* NOLINTEND(readability-non-const-parameter) */

static CUresult check_module(CUmodule module)
{
    SIM_TRY(sim_check_context());
    return module->gpu == sim_current() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleUnload(CUmodule module)
{
    SIM_TRY(check_module(module));
    module->gpu = NULL;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    SIM_TRY(check_module(module));
    *function = malloc(sizeof **function);
    **function = (struct CUfunc_st){.module = module, .max_dynamic_shared_bytes = 48 << 10};
    snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    *function = (CUfunction)kernel;
    return sim_check_context();
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    *value = 0;
    if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS)
        *value = 32;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = 1024;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        *value = function->max_dynamic_shared_bytes;
    return sim_check_context();
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
        function->allows_large_clusters = value;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
             value <= MAX_SHARED_BYTES)
        function->max_dynamic_shared_bytes = value;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return sim_check_context();
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    if (!function || threads < 1)
        return CUDA_ERROR_INVALID_VALUE;
    int64_t by_threads = 64 / bb_divide_up(threads, 32);
    int64_t by_shared = (MAX_SHARED_BYTES + 1024) / ((int64_t)shared_bytes + 1024);
    *blocks = (int)bb_min(32, bb_min(by_threads, by_shared));
    return sim_check_context();
}

static void read_cluster(const CUlaunchConfig *config, unsigned cluster[3])
{
    cluster[0] = cluster[1] = cluster[2] = 1;
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(cluster, &config->attrs[i].value.clusterDim, 3 * sizeof *cluster);
}

CUresult cuOccupancyMaxActiveClusters(int *clusters, CUfunction function,
                                      const CUlaunchConfig *config)
{
    unsigned cluster[3];
    read_cluster(config, cluster);
    int size = (int)(cluster[0] * cluster[1] * cluster[2]), blocks;
    int threads = (int)(config->blockDimX * config->blockDimY * config->blockDimZ);
    SIM_TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads,
                                                        config->sharedMemBytes));
    if (size > (function->allows_large_clusters ? 16 : 8))
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    *clusters = blocks * (int)sim_current()->sms / size;
    return CUDA_SUCCESS;
}

#define DESCRIPTION(name, type) type name;
#define JOB(name, type) {"bb_" #name, sizeof(type)},

typedef struct {
    bb_job job;
    bb_job_stats *stats;
    union {
        BB_JOBS(DESCRIPTION)
    } description;
} job_arguments;

static CUresult run_job(void *arguments)
{
    job_arguments *launch = arguments;
    if (launch->stats)
        SIM_TRY(sim_check_memory(launch->stats, sizeof *launch->stats));
    launch->job.description = &launch->description;
    bb_cpu_run_items(&launch->job, launch->stats);
    sim_spoil_memory();
    return CUDA_SUCCESS;
}

static CUresult sample_clock(void *arguments)
{
    bb_clock_sample *sample = *(bb_clock_sample **)arguments;
    SIM_TRY(sim_check_memory(sample, sizeof *sample));
    const sim_gpu *gpu = sim_current();
    *sample = (bb_clock_sample){(int64_t)(gpu->clock_ns * gpu->mhz / 1e3), (int64_t)gpu->clock_ns};
    return CUDA_SUCCESS;
}

static CUresult launch_built_in(sim_work work, CUstream stream, void **parameters)
{
    static const struct {
        const char *name;
        size_t size;
    } jobs[] = {BB_JOBS(JOB)};
    const char *name = work.launch.func->name;
    work.nanoseconds = LAUNCH_NS;
    if (strcmp(name, "bb_delay") == 0) {
        work.nanoseconds += 1e3 * (double)*(int64_t *)parameters[0] / sim_current()->mhz;
        return sim_enqueue(stream, work);
    }
    if (strcmp(name, "bb_sample_clock") == 0)
        return sim_enqueue(stream, (sim_work){sample_clock, parameters[0], sizeof(void *),
                                              LAUNCH_NS, work.launch});
    for (bb_job_kind kind = 0; kind < BB_JOB_COUNT; kind++) {
        if (strcmp(name, jobs[kind].name) != 0)
            continue;
        job_arguments job = {{kind, NULL, *(int64_t *)parameters[1], *(int64_t *)parameters[2]},
                             *(bb_job_stats **)parameters[3]};
        memcpy(&job.description, parameters[0], jobs[kind].size);
        return sim_enqueue(stream, (sim_work){run_job, &job, sizeof job, LAUNCH_NS, work.launch});
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra)
{
    SIM_TRY(check_module(function->module));
    sim_work work = {.nanoseconds = USER_KERNEL_NS,
                     .launch = {function, config->gridDimX, config->gridDimY, config->gridDimZ,
                                config->blockDimX, config->blockDimY, config->blockDimZ,
                                config->sharedMemBytes}};
    read_cluster(config, work.cluster);
    double threads = (double)config->blockDimX * config->blockDimY * config->blockDimZ;
    double blocks = (double)config->gridDimX * config->gridDimY * config->gridDimZ;
    if (extra || threads < 1 || threads > 1024 || blocks < 1 ||
        (int)config->sharedMemBytes > function->max_dynamic_shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (config->gridDimX % work.cluster[0] != 0 || config->gridDimY % work.cluster[1] != 0)
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    if (function->module->is_built_in)
        return launch_built_in(work, config->hStream, parameters);
    return sim_enqueue(config->hStream, work);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y,  grid_z,       block_x,
                             block_y, block_z, shared_bytes, stream};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    *type = node->launch.func ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_MEMCPY;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *launch)
{
    *launch = node->launch;
    return launch->func ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue *value)
{
    if (attribute != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&value->clusterDim, node->cluster, sizeof node->cluster);
    return CUDA_SUCCESS;
}

/* This checks the rules of the manual, and encodes nothing. */
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    (void)type, (void)interleave, (void)swizzle, (void)promotion, (void)fill;
    SIM_TRY(sim_check_context());
    if (sim_current()->capability < 90)
        return CUDA_ERROR_NOT_SUPPORTED;
    bool is_valid =
        (uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && rank >= 1 && rank <= 5;
    for (cuuint32_t i = 0; is_valid && i < rank; i++)
        is_valid = sizes[i] > 0 && box[i] >= 1 && box[i] <= 256 && steps[i] >= 1 &&
                   (i == 0 || strides[i - 1] % 16 == 0);
    return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
