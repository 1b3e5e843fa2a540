/* Converts real and complex numbers to text and back, whatever the locale. */
#ifndef BB_NUMERIC_NUMBER_TEXT_H
#define BB_NUMERIC_NUMBER_TEXT_H

#include "core/base/format.h"
#include "core/numeric/dtype.h"

/* Returns the number with enough digits to read it back exactly: "0.1", or "1+2i" if `complex` is
 * set. */
bb_text bb_number_text(bb_number number, bool complex);

/* Reads "1.5", "2i", "-i" or "1e-3-2i". Returns false unless the whole text is such a number. */
bool bb_number_parse(const char *text, bb_number *number);

#endif
