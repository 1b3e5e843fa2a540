#include "core/routine.h"

#include <strings.h>

const char *const bb_slot_names[BB_SLOT_COUNT] = {
    "",       "alpha",  "beta",     "A",        "B",     "C",       "D",
    "x",      "y",      "result",   "bias",     "aux",   "scaleA",  "scaleB",
    "scaleC", "scaleD", "scaleAux", "scaleOut", "amaxD", "amaxAux", "bits"};

/* The words of which the table's shapes and counts are made. Extents are those of op(X). */

enum { N = BB_OP_N, L = BB_SIDE_LEFT };

static bb_matrix general(int64_t rows, int64_t columns, int64_t op)
{
    return (bb_matrix){
        .rows = rows, .columns = columns, .transposed = op != BB_OP_N, .conjugated = op == BB_OP_C};
}

static bb_matrix vector(int64_t length)
{
    return (bb_matrix){.rows = length, .columns = 1, .transposed = true, .vector = true};
}

static bb_matrix triangle(int64_t order, int64_t uplo, int64_t diag, int64_t op)
{
    bb_matrix matrix = general(order, order, op);
    matrix.structure = (uplo == BB_UPLO_LOWER) == (op == BB_OP_N) ? BB_LOWER : BB_UPPER;
    matrix.unit_diagonal = diag == BB_DIAG_UNIT;
    return matrix;
}

/* clang-format off */

/* Each kind of argument is a KEY or takes one of the other forms. */
#define AS_OP(use, ...) use##_KEY(__VA_ARGS__)
#define AS_SIDE AS_OP
#define AS_UPLO AS_OP
#define AS_DIAG AS_OP
#define AS_SIZE AS_OP
#define AS_STEP AS_OP
#define AS_TYPE AS_OP
#define AS_COMPUTE AS_OP
#define AS_ALGO AS_OP
#define AS_SCALAR(use, name, T) use##_SLOT(name, SCALAR)
#define AS_INDEX(use, name) use##_SLOT(name, INDEX)
#define AS_IN(use, name, T, shape) use##_OPERAND(name, IN, shape)
#define AS_INOUT(use, name, T, shape) use##_OPERAND(name, INOUT, shape)
#define AS_OUT(use, name, T, shape) use##_OPERAND(name, OUT, shape)

#define ROW(kind, ...) AS_##kind(ROW, __VA_ARGS__)
#define ROW_KEY(name) {#name, BB_ARG_KEY, BB_KEY_##name, NULL},
#define ROW_SLOT(name, kind) {#name, BB_ARG_##kind, BB_SLOT_##name, NULL},
#define ROW_OPERAND(name, kind, shape) {#name, BB_ARG_##kind, BB_SLOT_##name, #shape},

#define LOCAL(kind, ...) AS_##kind(LOCAL, __VA_ARGS__)
#define LOCAL_KEY(name) __attribute__((unused)) const number name = (number)value[BB_KEY_##name];
#define LOCAL_SLOT(...)
#define LOCAL_OPERAND(...)

#define SHAPE(kind, ...) AS_##kind(SHAPE, __VA_ARGS__)
#define SHAPE_KEY(...)
#define SHAPE_SLOT(...)
#define SHAPE_OPERAND(name, kind, shape) operand[BB_SLOT_##name] = (shape);

#define BB_ENTRY(...)
#define BB_ROUTINE(name, level, formula, form, multiplications, additions) \
    static const bb_argument arguments_##name[] = {BB_ARGS_##name(ROW, X) {0}}; \
    static void shape_##name(const int64_t value[BB_KEY_COUNT], bb_matrix operand[BB_SLOT_COUNT]) \
    { \
        typedef int64_t number; \
        BB_ARGS_##name(LOCAL, X) BB_ARGS_##name(SHAPE, X) \
    } \
    static bb_operations count_##name(const int64_t value[BB_KEY_COUNT]) \
    { \
        typedef double number; \
        BB_ARGS_##name(LOCAL, X) \
        return (bb_operations){multiplications, additions}; \
    }
#include "core/routines.def"

#define FORM(kind, alpha, left, right, beta, target, output) \
    {BB_FORM_##kind, BB_SLOT_##alpha, BB_SLOT_##left, BB_SLOT_##right, BB_SLOT_##beta, \
     BB_SLOT_##target, BB_SLOT_##output}
#define PRODUCT(alpha, left, right, beta, target) \
    FORM(PRODUCT, alpha, left, right, beta, target, target)
#define SUM(alpha, left, beta, target, output) \
    FORM(PRODUCT, alpha, left, none, beta, target, output)
#define SOLVE(alpha, triangle, target) FORM(SOLVE, alpha, triangle, none, none, target, target)
#define LARGEST(x) FORM(LARGEST, none, x, none, none, result, result)

const bb_routine bb_routines[BB_ROUTINE_COUNT] = {
#define BB_ENTRY(...)
#define BB_ROUTINE(name, level, formula, form, multiplications, additions) \
    {#name, formula, level, form, arguments_##name, #multiplications, #additions, shape_##name, \
     count_##name},
#include "core/routines.def"
};

#define PRECISION_S (&bb_precisions[BB_LETTER_S])
#define PRECISION_D (&bb_precisions[BB_LETTER_D])
#define PRECISION_C (&bb_precisions[BB_LETTER_C])
#define PRECISION_Z (&bb_precisions[BB_LETTER_Z])
#define PRECISION_H (&bb_precisions[BB_LETTER_H])
#define PRECISION_X NULL

const bb_entry bb_entries[BB_ENTRY_COUNT] = {
#define BB_ROUTINE(...)
#define BB_ENTRY(routine, name, T, symbol, cblas) \
    {#name, BB_ENTRY_##name, &bb_routines[BB_ROUTINE_##routine], PRECISION_##T, #symbol, \
     #symbol "_64"},
#include "core/routines.def"
};
/* clang-format on */

const bb_routine *bb_routine_find(const char *name)
{
    for (int id = 0; id < BB_ROUTINE_COUNT; id++)
        if (strcasecmp(bb_routines[id].name, name) == 0)
            return &bb_routines[id];
    return NULL;
}

const bb_entry *bb_entry_find(const char *name)
{
    for (int id = 0; id < BB_ENTRY_COUNT; id++)
        if (strcasecmp(bb_entries[id].name, name) == 0)
            return &bb_entries[id];
    return NULL;
}

const bb_entry *bb_entry_for(const bb_routine *routine, const int64_t value[BB_KEY_COUNT])
{
    for (const bb_entry *entry = bb_entries; entry < bb_entries + BB_ENTRY_COUNT; entry++)
        if (entry->routine == routine && entry->precision &&
            bb_precision_matches(entry->precision, value))
            return entry;
    if (bb_routine_is_gemm(routine) && bb_precision_is_classic(value))
        return &bb_entries[BB_ENTRY_gemmex];
    return NULL;
}

bool bb_routine_is_gemm(const bb_routine *routine)
{
    return routine == &bb_routines[BB_ROUTINE_gemm] || routine == &bb_routines[BB_ROUTINE_gemmex];
}

bool bb_routine_is_lt(const bb_routine *routine)
{
    return routine == &bb_routines[BB_ROUTINE_gemm] ||
           routine == &bb_routines[BB_ROUTINE_transform];
}

static bool has_argument(const bb_routine *routine, bool key, int id)
{
    for (const bb_argument *argument = routine->arguments; argument->name; argument++)
        if ((argument->kind == BB_ARG_KEY) == key && argument->id == id)
            return true;
    return false;
}

bool bb_routine_has_key(const bb_routine *routine, bb_key key)
{
    bb_key_group group = bb_keys[key].group;
    if (group == BB_GROUP_TYPE)
        return bb_routine_is_gemm(routine) || (bb_routine_is_lt(routine) && key <= BB_KEY_ctype);
    if (group == BB_GROUP_LAYOUT)
        return bb_routine_is_lt(routine);
    if (group == BB_GROUP_LT && routine == &bb_routines[BB_ROUTINE_gemm])
        return true;
    return group == BB_GROUP_HANDLE || group == BB_GROUP_METHOD ||
           has_argument(routine, true, (int)key);
}

bool bb_routine_has_slot(const bb_routine *routine, bb_slot slot)
{
    return has_argument(routine, false, (int)slot);
}

bb_key bb_step_key(const bb_argument *operand)
{
    while (operand->kind != BB_ARG_KEY || bb_keys[operand->id].group != BB_GROUP_STEP)
        operand++;
    return (bb_key)operand->id;
}

bb_key bb_slot_step_key(const bb_routine *routine, bb_slot slot)
{
    for (const bb_argument *argument = routine->arguments; argument->name; argument++)
        if (bb_is_operand(argument) && argument->id == (int)slot)
            return bb_step_key(argument);
    return slot == BB_SLOT_D ? BB_KEY_ldd : slot == BB_SLOT_aux ? BB_KEY_ldaux : BB_KEY_COUNT;
}
