/* An algorithm of cuBLASLt, in words. */
#include "core/cuda/lt.h"

/* The build takes the names of tiles, stages and clusters from the toolkit's header. */
static const struct {
    cublasLtMatmulAlgoConfigAttributes_t attribute;
    uint32_t id;
    const char *name;
} shapes[] = {
#define MATMUL_TILE(name) {CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_MATMUL_TILE_##name, #name},
#define MATMUL_STAGES(name) {CUBLASLT_ALGO_CONFIG_STAGES_ID, CUBLASLT_MATMUL_STAGES_##name, #name},
#define CLUSTER_SHAPE(name)                                                                        \
    {CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, CUBLASLT_CLUSTER_SHAPE_##name, #name},
#include "shapes.inc"
};

static uint32_t setting(const bb_blas *blas, const cublasLtMatmulAlgo_t *algo,
                        cublasLtMatmulAlgoConfigAttributes_t attribute)
{
    uint32_t wide = 0;
    uint16_t narrow = 0;
    size_t written;
    if (attribute == CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID)
        blas->cublasLtMatmulAlgoConfigGetAttribute(algo, attribute, &narrow, sizeof narrow,
                                                   &written);
    else
        blas->cublasLtMatmulAlgoConfigGetAttribute(algo, attribute, &wide, sizeof wide, &written);
    return wide | narrow;
}

/* A library that is newer than the header may have shapes that are known by number alone. */
static void add_shape(bb_algorithm *words, const char *label,
                      cublasLtMatmulAlgoConfigAttributes_t attribute, uint32_t id)
{
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        if (shapes[i].attribute == attribute && shapes[i].id == id) {
            bb_append(words->text, sizeof words->text, ", %s %s", label, shapes[i].name);
            return;
        }
    }
    if (id != 0)
        bb_append(words->text, sizeof words->text, ", %s number %u", label, id);
}

void bb_lt_describe_algorithm(const bb_blas *blas, const cublasLtMatmulHeuristicResult_t *choice,
                              bb_prepared *prepared)
{
#define SETTING(name) setting(blas, &choice->algo, CUBLASLT_ALGO_CONFIG_##name)
#define SHAPE(label, name) add_shape(words, label, CUBLASLT_ALGO_CONFIG_##name, SETTING(name))
    bb_algorithm *words = &prepared->algorithm;
    size_t size = sizeof words->text;
    bb_print(words->text, size, "id %u", SETTING(ID));
    SHAPE("tile", TILE_ID);
    SHAPE("stages", STAGES_ID);
    SHAPE("cluster", CLUSTER_SHAPE_ID);

    int32_t splits = (int32_t)SETTING(SPLITK_NUM);
    uint32_t scheme = SETTING(REDUCTION_SCHEME);
    bool narrow = scheme == CUBLASLT_REDUCTION_SCHEME_INPLACE ||
                  scheme == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE;
    prepared->splits = narrow && splits > 1 ? splits : 0;
    if (splits > 1 || splits < 0)
        bb_append(words->text, size, ", split-K %d in the %s type", splits,
                  narrow ? "result's" : "compute");
    if (SETTING(CTA_SWIZZLING))
        bb_append(words->text, size, ", swizzled");
    if (SETTING(CUSTOM_OPTION))
        bb_append(words->text, size, ", option %u", SETTING(CUSTOM_OPTION));
    if (choice->workspaceSize)
        bb_append(words->text, size, ", workspace %s",
                  bb_bytes_text((double)choice->workspaceSize).text);
}
