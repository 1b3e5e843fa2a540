/* An algorithm of cuBLASLt that is given in full, as a value of the key `algo`. It is spelled as
 * in a66-t312-s35-c4-k3-r2-o1: a letter and cuBLASLt's own number for each setting that is not at
 * its default. */
#ifndef BB_ROUTINES_LT_ALGO_H
#define BB_ROUTINES_LT_ALGO_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/format.h"

/* Each setting's letter, its attribute, the bits that it has in the key, its least and its default.
 */
#define BB_ALGO_SETTINGS(_)                                                                        \
    _('a', ID, 10, 0, -1)                                                                          \
    _('t', TILE_ID, 11, 0, 0)                                                                      \
    _('s', STAGES_ID, 7, 0, 0)                                                                     \
    _('c', CLUSTER_SHAPE_ID, 7, 0, 0)                                                              \
    _('i', INNER_SHAPE_ID, 3, 0, 0)                                                                \
    _('k', SPLITK_NUM, 11, -8, 1)                                                                  \
    _('r', REDUCTION_SCHEME, 3, 0, 0)                                                              \
    _('w', CTA_SWIZZLING, 1, 0, 0)                                                                 \
    _('o', CUSTOM_OPTION, 9, 0, 0)
#define BB_ALGO_NAME(letter, name, ...) BB_ALGO_##name,
enum { BB_ALGO_SETTINGS(BB_ALGO_NAME) BB_ALGO_SETTING_COUNT };

typedef struct {
    int32_t setting[BB_ALGO_SETTING_COUNT];
} bb_lt_algo;

static inline bool bb_algo_is_full(int64_t value)
{
    return value >= INT64_C(1) << 62;
}

/* 0 if a setting is beyond what the key can hold. */
int64_t bb_algo_pack(const bb_lt_algo *algo);
bb_lt_algo bb_algo_unpack(int64_t value);

/* 0 if it is not such a spelling. */
int64_t bb_algo_parse(const char *text);
bb_text bb_algo_text(int64_t value);

/* The algorithms that share an id, and the values that their settings may have. */
enum { BB_MAX_FAMILIES = 64, BB_MAX_TILES = 2048, BB_MAX_STAGES = 128 };

typedef struct {
    int32_t id, max_option, splits, swizzles, reductions;
    int tile_count, stage_count;
    uint32_t tiles[BB_MAX_TILES], stages[BB_MAX_STAGES];
} bb_algo_family;

/* The name of a tile, of stages or of a cluster, such as "128x64". */
typedef struct {
    int setting;
    uint32_t id;
    const char *name;
} bb_enum_name;

#endif
