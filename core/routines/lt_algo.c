#include "core/routines/lt_algo.h"

#include <ctype.h>
#include <stdlib.h>

#define SETTING(letter, name, attribute, type, bits, minimum, default_value)                       \
    {letter, #name, #attribute, #type, sizeof(type), bits, minimum, default_value},

const bb_algo_setting bb_algo_settings[] = {BB_ALGO_SETTINGS(SETTING)};

int64_t bb_algo_pack(const bb_lt_algo *algo)
{
    int64_t value = 1;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        int64_t above = (int64_t)algo->setting[i] - bb_algo_settings[i].minimum;
        if (above < 0 || above >> bb_algo_settings[i].bits)
            return 0;
        value = value << bb_algo_settings[i].bits | above;
    }
    return value;
}

bb_lt_algo bb_algo_unpack(int64_t value)
{
    bb_lt_algo algo;
    for (int i = BB_ALGO_SETTING_COUNT - 1; i >= 0; value >>= bb_algo_settings[i--].bits)
        algo.setting[i] =
            (int32_t)(value & ((1 << bb_algo_settings[i].bits) - 1)) + bb_algo_settings[i].minimum;
    return algo;
}

int64_t bb_algo_parse(const char *text)
{
    bb_lt_algo algo;
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++) {
        const char *start = i > 0 && *text == '-' ? text + 1 : i > 0 ? "" : text;
        algo.setting[i] = bb_algo_settings[i].default_value;
        if (tolower((unsigned char)*start) != bb_algo_settings[i].letter ||
            !isdigit((unsigned char)start[1 + (start[1] == '-')]))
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
    bb_text spelled = {""};
    for (int i = 0; i < BB_ALGO_SETTING_COUNT; i++)
        if (algo.setting[i] != bb_algo_settings[i].default_value)
            bb_append(spelled.text, sizeof spelled.text, "%s%c%d", i ? "-" : "",
                      bb_algo_settings[i].letter, algo.setting[i]);
    return spelled;
}
