#include "core/base/format.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* uselocale affects this thread alone, which setlocale would not. */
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

static double read_real(const char *text, char **end)
{
    locale_t previous = enter_c_locale();
    double value = strtod(text, end);
    leave_c_locale(previous);
    return value;
}

static bb_text real_text(double value)
{
    bb_text out = {"nan"};
    for (int digits = 15; digits <= 17 && !isnan(value); digits++) {
        bb_snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (read_real(out.text, NULL) == value)
            break;
    }
    return out;
}

bb_text bb_number_text(bb_number number, bool complex)
{
    bb_text out = real_text(number.re);
    if (complex)
        bb_append(out.text, sizeof out.text, "%c%si", number.im < 0 ? '-' : '+',
                  real_text(fabs(number.im)).text);
    return out;
}

/* Reads a term such as "2", "+2i" or "-i". Returns its end, or NULL if there is none. */
static const char *read_term(const char *text, double *value, bool *imaginary)
{
    char *stop;
    *value = read_real(text, &stop);
    const char *end = stop;
    bool has_digits = end != text;
    if (!has_digits) {
        *value = *text == '-' ? -1 : 1;
        end += *text == '-' || *text == '+';
    }
    *imaginary = *end == 'i';
    return has_digits || *imaginary ? end + *imaginary : NULL;
}

bool bb_number_parse(const char *text, bb_number *number)
{
    double value;
    bool imaginary;
    const char *end = read_term(text, &value, &imaginary);
    if (!end)
        return false;
    *number = imaginary ? bb_complex(0, value) : bb_complex(value, 0);
    if (*end == '\0')
        return true;
    if (imaginary || (*end != '+' && *end != '-'))
        return false;
    end = read_term(end, &number->im, &imaginary);
    return end && imaginary && *end == '\0';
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
