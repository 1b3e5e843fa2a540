#include "core/routines/slots.h"

/* clang-format off */
#define NO_KEYS BB_NO_KEY, BB_NO_KEY, BB_NO_KEY
#define ARRAY(name, flags) [BB_SLOT_##name] = {#name, flags, NO_KEYS}
#define NUMBER(name, flags, default_value, help) \
    [BB_SLOT_##name] = {#name, BB_SLOT_IS_NUMBER | (flags), NO_KEYS, 0, default_value, help}
#define VECTOR(name, alignment) \
    [BB_SLOT_##name] = {#name, 0, BB_NO_KEY, BB_NO_KEY, BB_KEY_##alignment}
#define MATRIX(name, ld, stride, alignment) \
    [BB_SLOT_##name] = \
        {#name, 0, BB_KEY_##ld, BB_KEY_##stride, BB_KEY_##alignment, BB_MATRIX_##name}

const bb_slot_info bb_slots[BB_SLOT_COUNT] = {
    [BB_SLOT_none] = {"", 0, NO_KEYS, .default_value = 1},
    ARRAY(zero, 0),

    NUMBER(alpha, BB_SLOT_IS_SCALAR, 1, "a number, or a string such as 1+2i"),
    NUMBER(beta, BB_SLOT_IS_SCALAR, 0, "a number, or a string such as 1+2i"),
    NUMBER(c, 0, 0.6, "the cosine of a rotation"),
    NUMBER(s, 0, 0.8, "the sine of a rotation"),
    NUMBER(a, 0, 3, "an input of rotg"),
    NUMBER(b, 0, 4, "an input of rotg"),
    NUMBER(d1, 0, 2, "an input of rotmg"),
    NUMBER(d2, 0, 3, "an input of rotmg"),
    NUMBER(x1, 0, 3, "an input of rotmg"),
    NUMBER(y1, 0, 4, "an input of rotmg"),

    MATRIX(A, lda, stridea, aligna),
    MATRIX(B, ldb, strideb, alignb),
    MATRIX(C, ldc, stridec, alignc),
    MATRIX(D, ldd, strided, alignc),
    VECTOR(x, alignx),
    VECTOR(y, aligny),
    ARRAY(result, 0),
    ARRAY(param, 0),
    ARRAY(AP, 0),
    ARRAY(Ainv, 0),
    ARRAY(tau, BB_SLOT_IS_BOOKKEEPING),
    ARRAY(P, BB_SLOT_IS_BOOKKEEPING),
    ARRAY(info, BB_SLOT_IS_BOOKKEEPING),
    ARRAY(devinfo, BB_SLOT_IS_BOOKKEEPING),

    ARRAY(bias, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_VECTOR),
    [BB_SLOT_aux] = {"aux", BB_SLOT_IS_ATTRIBUTE, BB_KEY_ldaux, BB_NO_KEY, BB_NO_KEY},
    ARRAY(scaleA, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE),
    ARRAY(scaleB, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE),
    ARRAY(scaleC, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE),
    ARRAY(scaleD, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE),
    ARRAY(scaleAux, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE),
    ARRAY(scaleOut, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_SIDE_OUTPUT),
    ARRAY(amaxD, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_SIDE_OUTPUT),
    ARRAY(amaxAux, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_SIDE_OUTPUT),
    /* The number of mantissa bits that FP64 emulation kept. */
    ARRAY(bits, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_SIDE_OUTPUT | BB_SLOT_IS_DIAGNOSTIC),
    ARRAY(alphas, BB_SLOT_IS_ATTRIBUTE | BB_SLOT_IS_INPUT_SCALE | BB_SLOT_IS_VECTOR),
};
/* clang-format on */

bb_slot bb_slot_find(const char *name)
{
    for (bb_slot slot = 0; slot < BB_SLOT_COUNT; slot++)
        if (*name == *bb_slots[slot].name && strcmp(bb_slots[slot].name, name) == 0)
            return slot;
    return BB_SLOT_none;
}
