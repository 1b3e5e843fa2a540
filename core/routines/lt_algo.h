/* An algorithm of cuBLASLt that is given in full, as a value of the key `algo`. It is spelled as
 * in a66-t312-s35-c4-k3-r2-o1: a letter and cuBLASLt's own number for each setting that is not at
 * its default. */
#ifndef BB_ROUTINES_LT_ALGO_H
#define BB_ROUTINES_LT_ALGO_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/format.h"

/* For each setting: its letter, its name in Lua, its CUBLASLT_ALGO_CONFIG_ attribute and that
 * attribute's type, the bits that it takes in the key, its smallest value and its default. */
#define BB_ALGO_SETTINGS(_)                                                                        \
    _('a', id, ID, int32_t, 10, 0, -1)                                                             \
    _('t', tile, TILE_ID, uint32_t, 11, 0, 0)                                                      \
    _('s', stages, STAGES_ID, uint32_t, 7, 0, 0)                                                   \
    _('c', cluster, CLUSTER_SHAPE_ID, uint16_t, 7, 0, 0)                                           \
    _('i', inner_shape, INNER_SHAPE_ID, uint16_t, 3, 0, 0)                                         \
    _('k', splits, SPLITK_NUM, int32_t, 11, -8, 1)                                                 \
    _('r', reduction, REDUCTION_SCHEME, uint32_t, 3, 0, 0)                                         \
    _('w', swizzle, CTA_SWIZZLING, uint32_t, 1, 0, 0)                                              \
    _('o', option, CUSTOM_OPTION, uint32_t, 9, 0, 0)
#define BB_ALGO_NAME(letter, name, attribute, ...) BB_ALGO_##attribute,
enum { BB_ALGO_SETTINGS(BB_ALGO_NAME) BB_ALGO_SETTING_COUNT };

typedef struct {
    char letter;
    const char *name, *attribute, *c_type;
    size_t size; /* of that type */
    int bits, minimum, default_value;
} bb_algo_setting;

extern const bb_algo_setting bb_algo_settings[BB_ALGO_SETTING_COUNT];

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
