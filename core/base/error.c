#include "core/base/error.h"

#include "core/base/format.h"

void bb_error_set(bb_error *error, bb_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    bb_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}
