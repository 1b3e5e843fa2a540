/* A cuBLASLt algorithm with all its settings, packed into one value of the key `algo`. Its text
 * form looks like a66-t312-s35-c4-k3-r2-o1. Each setting that is not at its default appears there
 * as a letter and cuBLASLt's own number for the value. */
#ifndef BB_ROUTINES_LT_ALGO_H
#define BB_ROUTINES_LT_ALGO_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/format.h"

/* For each setting: its letter, its name in Lua, its CUBLASLT_ALGO_CONFIG_ attribute, the type of
 * that attribute, its number of bits in the packed value, its minimum and its default. */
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
    const char *name, *attribute, *c_type;
    size_t size; /* The size of `c_type` in bytes. */
    int bits, minimum, default_value;
    char letter;
} bb_algo_setting;

extern const bb_algo_setting bb_algo_settings[BB_ALGO_SETTING_COUNT];

typedef struct {
    int32_t setting[BB_ALGO_SETTING_COUNT];
} bb_lt_algo;

/* Returns whether a value of `algo` is a packed algorithm. That is a 1 bit, followed by the 62 bits
 * of the settings. */
static inline bool bb_algo_is_full(int64_t value)
{
    return value >= INT64_C(1) << 62;
}

/* Returns 0 if a setting does not fit into its bits. */
int64_t bb_algo_pack(const bb_lt_algo *algo);

bb_lt_algo bb_algo_unpack(int64_t value);

/* Converts the text form to a packed value. Returns 0 if the text is not valid. */
int64_t bb_algo_parse(const char *text);

bb_text bb_algo_text(int64_t value);

enum { BB_MAX_FAMILIES = 64, BB_MAX_TILES = 2048, BB_MAX_STAGES = 128 };

/* A family is all the algorithms that share an id. This holds the values that their settings may
 * have, from cuBLASLt's CUBLASLT_ALGO_CAP_ attributes. */
typedef struct {
    int32_t id, max_option;
    int32_t splits, swizzles; /* These are non-zero if split-K, or CTA swizzling, is supported. */
    int32_t reductions;       /* A mask of the supported reduction schemes. */
    int tile_count, stage_count;
    uint32_t tiles[BB_MAX_TILES], stages[BB_MAX_STAGES];
} bb_algo_family;

/* cuBLASLt's name for one value of the setting `tile`, `stages` or `cluster`, such as "128x64". */
typedef struct {
    int setting;
    uint32_t id;
    const char *name;
} bb_algo_value_name;

#endif
