/* Numbers to text and back, the same under every locale that a host may have set. */
#ifndef BB_BASE_FORMAT_H
#define BB_BASE_FORMAT_H

#include <stdarg.h>
#include <stddef.h>

#include "core/numeric/dtype.h"

/* A short string that can be returned by value, and so be used inside a call to bb_fail. */
typedef struct {
    char text[64];
} bb_text;

/* vsnprintf, snprintf and a bounded strcat of formatted text, all in the C locale. */
void bb_vsnprintf(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
void bb_snprintf(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void bb_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Digits enough to read back as the same number: "0.1", or "1+2i" if `complex` is set. */
bb_text bb_number_text(bb_number number, bool complex);

/* Reads "1.5", "2i", "-i" or "1e-3-2i". False unless all of the text is such a number. */
bool bb_number_parse(const char *text, bb_number *number);

/* "512 B", "1.5 GiB". */
bb_text bb_bytes_text(double bytes);

#endif
