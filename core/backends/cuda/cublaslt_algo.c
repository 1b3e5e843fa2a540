/* The algorithms of cuBLASLt: which there are, setting one up, and saying what one is. */
#include <inttypes.h>

#include "core/backends/cuda/cublaslt_desc.h"

/* The build takes the names from the toolkit's header. */
const bb_enum_name bb_lt_enum_names[] = {
#define MATMUL_TILE(name) {BB_ALGO_TILE_ID, CUBLASLT_MATMUL_TILE_##name, #name},
#define MATMUL_STAGES(name) {BB_ALGO_STAGES_ID, CUBLASLT_MATMUL_STAGES_##name, #name},
#define CLUSTER_SHAPE(name) {BB_ALGO_CLUSTER_SHAPE_ID, CUBLASLT_CLUSTER_SHAPE_##name, #name},
#include "shapes.inc"
    {0}};

#define ATTRIBUTE(letter, name, attribute, ...) CUBLASLT_ALGO_CONFIG_##attribute,
/* cuBLASLt checks the size of each attribute. A narrow one is the low bytes of its int32_t. */
static const cublasLtMatmulAlgoConfigAttributes_t attributes[] = {BB_ALGO_SETTINGS(ATTRIBUTE)};

/* A library that is newer than the header may have shapes that are known by number alone. */
static void add_shape(bb_algo_description *words, const char *label, const bb_lt_algo *algo,
                      int setting)
{
    uint32_t id = (uint32_t)algo->setting[setting];
    for (const bb_enum_name *shape = bb_lt_enum_names; shape->name; shape++) {
        if (shape->setting == setting && shape->id == id) {
            bb_append(words->text, sizeof words->text, ", %s %s", label, shape->name);
            return;
        }
    }
    if (id != 0)
        bb_append(words->text, sizeof words->text, ", %s number %u", label, id);
}

void bb_lt_describe_algorithm(const bb_cublas *blas, const cublasLtMatmulHeuristicResult_t *choice,
                              bb_prepared *prepared)
{
    bb_lt_algo algo = {0};
    size_t written;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++)
        blas->cublasLtMatmulAlgoConfigGetAttribute(&choice->algo, attributes[i], &algo.setting[i],
                                                   bb_algo_settings[i].size, &written);
    bb_algo_description *words = &prepared->algorithm;
    size_t size = sizeof words->text;
    words->in_full = bb_algo_pack(&algo);
    bb_snprintf(words->text, size, "id %d", algo.setting[BB_ALGO_ID]);
    add_shape(words, "tile", &algo, BB_ALGO_TILE_ID);
    add_shape(words, "stages", &algo, BB_ALGO_STAGES_ID);
    add_shape(words, "cluster", &algo, BB_ALGO_CLUSTER_SHAPE_ID);

    int32_t splits = algo.setting[BB_ALGO_SPLITK_NUM];
    int32_t scheme = algo.setting[BB_ALGO_REDUCTION_SCHEME];
    bool narrow = scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                  scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    prepared->splits = narrow && splits > 1 ? splits : 0;
    if (splits > 1 || splits < 0)
        bb_append(words->text, size, ", split-K %d in the %s type", splits,
                  narrow ? "result's" : "compute");
    if (algo.setting[BB_ALGO_CTA_SWIZZLING])
        bb_append(words->text, size, ", swizzled");
    if (algo.setting[BB_ALGO_CUSTOM_OPTION])
        bb_append(words->text, size, ", option %d", algo.setting[BB_ALGO_CUSTOM_OPTION]);
    if (choice->workspaceSize)
        bb_append(words->text, size, ", workspace %s",
                  bb_bytes_text((double)choice->workspaceSize).text);
}

#define TYPES(call)                                                                                \
    bb_lt_compute((call)->value), bb_cuda_type(bb_scale_type((call)->value)),                      \
        bb_cuda_type((call)->value[BB_KEY_atype]), bb_cuda_type((call)->value[BB_KEY_btype]),      \
        bb_cuda_type((call)->value[BB_KEY_ctype]), bb_cuda_type((call)->value[BB_KEY_outtype])

/* Returns how many numbers there are. */
static int capability(const bb_cublas *blas, const cublasLtMatmulAlgo_t *algo, int attribute,
                      void *numbers, size_t size)
{
    size_t written = 0;
    bool known = !blas->cublasLtMatmulAlgoCapGetAttribute(algo, attribute, numbers, size, &written);
    return known ? (int)(written / sizeof(int32_t)) : 0;
}

/* cublasLtMatmulAlgoCheck sees no addresses. */
static bool is_aligned_for(const bb_cublas *blas, const cublasLtMatmulAlgo_t *algo,
                           const bb_call *call)
{
    for (int matrix = 0; matrix < BB_LT_MATRICES; matrix++) {
        uint32_t minimum = 1;
        capability(blas, algo, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES + matrix, &minimum,
                   sizeof minimum);
        if (bb_lt_alignment(call, bb_lt_slot(call, matrix)) < minimum)
            return false;
    }
    return true;
}

bool bb_lt_set_algorithm(bb_lt_descriptors *lt, bb_prepared *prepared, const bb_call *call,
                         cublasLtMatmulAlgo_t *made, bb_error *error)
{
    const bb_handle *handle = prepared->handle;
    const bb_cublas *blas = lt->blas;
    bb_lt_algo algo = bb_algo_unpack(call->value[BB_KEY_algo]);
    cublasStatus_t status =
        blas->cublasLtMatmulAlgoInit(handle->state, TYPES(call), algo.setting[BB_ALGO_ID], made);
    for (int i = BB_ALGO_ID + 1; !status && i < BB_ALGO_SETTING_COUNT; i++)
        status = blas->cublasLtMatmulAlgoConfigSetAttribute(made, attributes[i], &algo.setting[i],
                                                            bb_algo_settings[i].size);
    cublasLtMatmulHeuristicResult_t result = {0};
    if (!status)
        status = blas->cublasLtMatmulAlgoCheck(handle->state, lt->matmul, lt->layout[BB_LT_A],
                                               lt->layout[BB_LT_B], lt->layout[BB_LT_C],
                                               lt->layout[BB_LT_D], made, &result);
    const char *cause = NULL;
    if (status || result.state)
        cause = "is not one that this library has for this call";
    else if (!is_aligned_for(blas, made, call))
        cause = "needs operands that are better aligned";
    else if (result.workspaceSize > (size_t)handle->workspace_bytes)
        cause = "needs a larger workspace";
    result.algo = *made;
    if (!cause)
        bb_lt_describe_algorithm(blas, &result, prepared);
    if (prepared->splits > 0 && handle->value[BB_KEY_reduction] == BB_REDUCTION_COMPUTE)
        cause = "adds split sums in the result's type, which reduction=compute forbids";
    return !cause || bb_fail(error, BB_UNSUPPORTED, "algo=%s %s",
                             bb_algo_text(call->value[BB_KEY_algo]).text, cause);
}

int bb_lt_families(const bb_handle *handle, const bb_call *call, bb_algo_family *families)
{
    const bb_cublas *blas = &bb_gpu_of(handle->device)->blas;
    int ids[BB_MAX_FAMILIES], found = 0, count = 0;
    blas->cublasLtMatmulAlgoGetIds(handle->state, TYPES(call), BB_MAX_FAMILIES, ids, &found);
    for (int i = 0; i < found; i++) {
        cublasLtMatmulAlgo_t algo;
        if (blas->cublasLtMatmulAlgoInit(handle->state, TYPES(call), ids[i], &algo))
            continue;
        bb_algo_family *family = &families[count++];
        *family = (bb_algo_family){ids[i]};
#define READ(name, field) capability(blas, &algo, CUBLASLT_ALGO_CAP_##name, &(field), sizeof(field))
        READ(CUSTOM_OPTION_MAX, family->max_option);
        READ(SPLITK_SUPPORT, family->splits);
        READ(CTA_SWIZZLING_SUPPORT, family->swizzles);
        READ(REDUCTION_SCHEME_MASK, family->reductions);
        family->tile_count = READ(TILE_IDS, family->tiles);
        family->stage_count = READ(STAGES_IDS, family->stages);
    }
    return count;
}
