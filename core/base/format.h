/* Formats and reads text in the C locale, whatever locale the application has set. */
#ifndef BB_BASE_FORMAT_H
#define BB_BASE_FORMAT_H

#include <stdarg.h>
#include <stddef.h>

/* A short string that can be returned by value, and so be used inside a call to bb_fail. */
typedef struct {
    char text[64];
} bb_text;

/* These are vsnprintf and snprintf in the C locale. bb_append adds to the end of the string that is
 * already in `text`. All three cut off what does not fit. */
void bb_vsnprintf(char *text, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
void bb_snprintf(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void bb_append(char *text, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* strtod in the C locale. */
double bb_strtod(const char *text, char **end);

/* Returns a size with a binary unit, such as "512 B" or "1.5 GiB". */
bb_text bb_bytes_text(double bytes);

#endif
