#include "core/base/format.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* uselocale changes only this thread's locale. setlocale would change the whole application's. */
static locale_t enter_c_locale(void)
{
    locale_t c = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return c ? uselocale(c) : (locale_t)0;
}

static void leave_c_locale(locale_t previous)
{
    if (previous)
        freelocale(uselocale(previous));
}

void bb_vsnprintf(char *text, size_t size, const char *format, va_list arguments)
{
    locale_t previous = enter_c_locale();
    vsnprintf(text, size, format, arguments);
    leave_c_locale(previous);
}

void bb_snprintf(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    bb_vsnprintf(text, size, format, arguments);
    va_end(arguments);
}

void bb_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    bb_vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

double bb_strtod(const char *text, char **end)
{
    locale_t previous = enter_c_locale();
    double value = strtod(text, end);
    leave_c_locale(previous);
    return value;
}

bb_text bb_bytes_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < 6; unit++)
        bytes /= 1024;
    bb_text out;
    bb_snprintf(out.text, sizeof out.text, "%.4g %s", bytes, units[unit]);
    return out;
}
