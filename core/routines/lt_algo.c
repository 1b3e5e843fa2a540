#include "core/routines/lt_algo.h"

#include <ctype.h>
#include <stdlib.h>

#define SETTING(letter, name, attribute, type, bits, minimum, default_value)                       \
    {#name, #attribute, #type, sizeof(type), bits, minimum, default_value, letter},

const bb_algo_setting bb_algo_settings[] = {BB_ALGO_SETTINGS(SETTING)};

int64_t bb_algo_pack(const bb_lt_algo *algo)
{
    int64_t value = 1;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        int64_t above_minimum = (int64_t)algo->setting[i] - bb_algo_settings[i].minimum;
        if (above_minimum < 0 || above_minimum >> bb_algo_settings[i].bits)
            return 0;
        value = value << bb_algo_settings[i].bits | above_minimum;
    }
    return value;
}

bb_lt_algo bb_algo_unpack(int64_t value)
{
    bb_lt_algo algo;
    for (int i = BB_ALGO_SETTING_COUNT - 1; i >= 0; i--) {
        const bb_algo_setting *setting = &bb_algo_settings[i];
        algo.setting[i] = (int32_t)(value & ((1 << setting->bits) - 1)) + setting->minimum;
        value >>= setting->bits;
    }
    return algo;
}

/* Returns whether the text starts with this letter and an integer. */
static bool starts_with_setting(const char *text, char letter)
{
    if (tolower((unsigned char)*text) != letter)
        return false;
    const char *digits = text[1] == '-' ? text + 2 : text + 1;
    return isdigit((unsigned char)*digits);
}

int64_t bb_algo_parse(const char *text)
{
    bb_lt_algo algo;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        algo.setting[i] = bb_algo_settings[i].default_value;
        /* Every setting but the first comes after a hyphen. */
        if (i > 0 && *text != '-')
            continue;
        const char *start = i > 0 ? text + 1 : text;
        if (!starts_with_setting(start, bb_algo_settings[i].letter))
            continue;
        char *end;
        long number = strtol(start + 1, &end, 10);
        algo.setting[i] = labs(number) < INT32_MAX ? (int32_t)number : INT32_MAX;
        text = end;
    }
    return *text ? 0 : bb_algo_pack(&algo);
}

bb_text bb_algo_text(int64_t value)
{
    bb_lt_algo algo = bb_algo_unpack(value);
    bb_text out = {""};
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++)
        if (algo.setting[i] != bb_algo_settings[i].default_value)
            bb_append(out.text, sizeof out.text, "%s%c%d", i ? "-" : "", bb_algo_settings[i].letter,
                      algo.setting[i]);
    return out;
}
