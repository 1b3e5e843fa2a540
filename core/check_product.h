/* The checker of the form PRODUCT, with its epilogue, its scales and its other outputs. */
#ifndef BB_CHECK_PRODUCT_H
#define BB_CHECK_PRODUCT_H

#include "core/trial.h"

bool bb_check_product(bb_trial *trial);

#endif
