#include "core/numeric/number_text.h"

static bb_text real_text(double value)
{
    bb_text out = {"nan"};
    if (isnan(value))
        return out;
    /* 17 digits always read back exactly, but fewer look better where they are enough. */
    for (int digits = 15; digits <= 17; digits++) {
        bb_snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (bb_strtod(out.text, NULL) == value)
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
    *value = bb_strtod(text, &stop);
    const char *end = stop;
    bool has_digits = end != text;
    if (!has_digits) {
        *value = *text == '-' ? -1 : 1;
        if (*text == '-' || *text == '+')
            end++;
    }
    *imaginary = *end == 'i';
    if (*imaginary)
        return end + 1;
    return has_digits ? end : NULL;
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
