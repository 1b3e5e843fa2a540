/* The routine table, made from routines.def. */
#ifndef BB_ROUTINE_H
#define BB_ROUTINE_H

#include "core/jobs/matrix.h"
#include "core/precision.h"

/* The arguments that are passed by address. D is the result where it is not C. Those from
 * bias on are cuBLASLt's, and core/fusion.h says when a call has them. */
typedef enum {
    BB_SLOT_none,
    BB_SLOT_alpha,
    BB_SLOT_beta,
    BB_SLOT_A,
    BB_SLOT_B,
    BB_SLOT_C,
    BB_SLOT_D,
    BB_SLOT_x,
    BB_SLOT_y,
    BB_SLOT_result,
    BB_SLOT_bias,
    BB_SLOT_aux,
    BB_SLOT_scaleA,
    BB_SLOT_scaleB,
    BB_SLOT_scaleC,
    BB_SLOT_scaleD,
    BB_SLOT_scaleAux,
    BB_SLOT_scaleOut,
    BB_SLOT_amaxD,
    BB_SLOT_amaxAux,
    BB_SLOT_bits,
    BB_SLOT_COUNT
} bb_slot;

extern const char *const bb_slot_names[BB_SLOT_COUNT];

typedef enum {
    BB_ARG_KEY,
    BB_ARG_SCALAR,
    BB_ARG_IN,
    BB_ARG_INOUT,
    BB_ARG_OUT,
    BB_ARG_INDEX
} bb_argument_kind;

typedef struct {
    const char *name;
    bb_argument_kind kind;
    int id;            /* a bb_key for BB_ARG_KEY, otherwise a bb_slot */
    const char *shape; /* an operand's, as the table spells it */
} bb_argument;

typedef enum { BB_FORM_PRODUCT, BB_FORM_SOLVE, BB_FORM_LARGEST } bb_form_kind;

/* Which argument plays which part in the mathematics. */
typedef struct {
    bb_form_kind kind;
    bb_slot alpha, left, right, beta, target;
    bb_slot output; /* the target, unless the routine works out of place */
} bb_form;

typedef struct {
    double multiplications, additions;
} bb_operations;

typedef struct {
    const char *name;
    const char *formula;
    int level; /* 0 for an extension */
    bb_form form;
    const bb_argument *arguments; /* ends with a null name */
    const char *multiplications, *additions;
    /* Sets the extent and structure of each operand, but not its type, step or address. */
    void (*shape)(const int64_t value[BB_KEY_COUNT], bb_matrix operand[BB_SLOT_COUNT]);
    bb_operations (*count)(const int64_t value[BB_KEY_COUNT]);
} bb_routine;

typedef enum {
#define BB_ROUTINE(name, ...) BB_ROUTINE_##name,
#define BB_ENTRY(...)
#include "core/routines.def"
    BB_ROUTINE_COUNT
} bb_routine_id;

typedef enum {
#define BB_ROUTINE(...)
#define BB_ENTRY(routine, name, ...) BB_ENTRY_##name,
#include "core/routines.def"
    BB_ENTRY_COUNT
} bb_entry_id;

/* A routine in one precision: a function of the library. */
typedef struct {
    const char *name;
    bb_entry_id id;
    const bb_routine *routine;
    const bb_precision *precision; /* NULL where the types are arguments */
    const char *symbol, *symbol_64;
} bb_entry;

extern const bb_routine bb_routines[BB_ROUTINE_COUNT];
extern const bb_entry bb_entries[BB_ENTRY_COUNT];

/* Each returns NULL if there is none. */
const bb_routine *bb_routine_find(const char *name);
const bb_entry *bb_entry_find(const char *name);
const bb_entry *bb_entry_for(const bb_routine *routine, const int64_t value[BB_KEY_COUNT]);

/* Whether it is gemm or gemmex. */
bool bb_routine_is_gemm(const bb_routine *routine);

/* Whether cuBLASLt has it. */
bool bb_routine_is_lt(const bb_routine *routine);

/* Whether the key means something for this routine. */
bool bb_routine_has_key(const bb_routine *routine, bb_key key);
bool bb_routine_has_slot(const bb_routine *routine, bb_slot slot);

/* The leading dimension or increment of an operand among a routine's arguments. */
bb_key bb_step_key(const bb_argument *operand);

/* The same for any slot; BB_KEY_COUNT if it has none. */
bb_key bb_slot_step_key(const bb_routine *routine, bb_slot slot);

static inline bool bb_is_operand(const bb_argument *argument)
{
    return argument->kind >= BB_ARG_IN && argument->kind <= BB_ARG_OUT;
}

#endif
