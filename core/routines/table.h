/* The routine table, made from routines.def. */
#ifndef BB_ROUTINES_TABLE_H
#define BB_ROUTINES_TABLE_H

#include "core/numeric/matrix.h"
#include "core/routines/precision.h"
#include "core/routines/slots.h"

typedef enum { BB_ARG_KEY, BB_ARG_SCALAR, BB_ARG_IN, BB_ARG_INOUT, BB_ARG_OUT } bb_argument_kind;

/* The table's letters for the type of an argument. */
typedef enum { BB_CLASS_T, BB_CLASS_R, BB_CLASS_S, BB_CLASS_C, BB_CLASS_I } bb_type_class;

enum {
    BB_IS_LD = 1,
    BB_IS_STRIDE = 2,
    BB_IS_EXECUTION = 4,
    BB_IS_POINTER_ARRAY = 8, /* an array of pointers */
    BB_IS_GROUPED = 16,      /* an array with a value for each group */
};

typedef struct {
    const char *name;
    const char *shape; /* an operand's, as the table spells it */
    bb_argument_kind kind;
    int id; /* a bb_key for BB_ARG_KEY, otherwise a bb_slot */
    int is; /* BB_IS_... */
    bb_type_class type;
    bb_slot typed[2]; /* the slots whose type a key gives */
} bb_argument;

/* The forms of mathematics, as the table writes them. Each has one checker and one reference.
 *     PRODUCT(a, L, R, b, X, traits)   X = a L R + b X. An absent a, R or b is 1; an absent L is 0.
 *     SUM(a, L, b, X, Y, traits)       Y = a L + b X
 *     COPY(L, X), REDUCE(L, R, traits) X = L; result = L R. These three are products too.
 *     SOLVE(a, T, X)                   X becomes the solution of T X = a X, or of X T = a X
 *     EXTREME(X, traits)               the place of the first largest element of X
 *     ROTATE(traits)                   x and y times a 2 x 2 matrix
 *     OWN(kind, input, output, traits) the rest */
typedef enum {
    BB_FORM_PRODUCT,
    BB_FORM_SOLVE,
    BB_FORM_IAMAX,
    BB_FORM_ROTATE,
    BB_FORM_GIVENS,
    BB_FORM_MODIFIED_GIVENS,
    BB_FORM_LU,
    BB_FORM_LU_SOLVE,
    BB_FORM_INVERSE,
    BB_FORM_QR,
    BB_FORM_LEAST_SQUARES,
} bb_form_kind;

/* Returns whether the form is one of LAPACK's: a factorization, or a solve or an inverse by one. */
static inline bool bb_form_is_factorization(bb_form_kind kind)
{
    return kind == BB_FORM_LU || kind == BB_FORM_LU_SOLVE || kind == BB_FORM_INVERSE ||
           kind == BB_FORM_QR || kind == BB_FORM_LEAST_SQUARES;
}

/* Returns whether the form scales its inputs by alpha and beta, so that a 0 leaves some unread. */
static inline bool bb_form_is_linear(bb_form_kind kind)
{
    return kind == BB_FORM_PRODUCT || kind == BB_FORM_SOLVE;
}

/* Returns whether the form replaces an input with something that is no valid input. */
static inline bool bb_form_overwrites_input(bb_form_kind kind)
{
    return kind == BB_FORM_GIVENS || kind == BB_FORM_MODIFIED_GIVENS ||
           bb_form_is_factorization(kind);
}

enum {
    BB_TRANSPOSE = 1,      /* the right factor is the transpose of its operand */
    BB_ADJOINT = 2,        /* or its conjugate transpose */
    BB_ADDS_TRANSPOSE = 4, /* the product is added to its own transpose or adjoint */
    BB_PAIRED = 8,         /* it must be symmetric, so R is L with its columns scaled */
    BB_SIDED = 16,         /* with side R, the factors change places */
    BB_MAGNITUDES = 32,    /* L counts as |re| + |im|, and R as ones */
    BB_ROOT = 64,          /* the result is the root of the sum */
    BB_MOVES = 128,        /* elements are only moved */
    BB_GAUSS = 256,        /* complex products are made of three real ones */
    BB_BY_REAL = 512,      /* complex elements are multiplied by real numbers alone */
    BB_SMALLEST = 1024,    /* the least element, not the largest */
    BB_FACTORED = 2048,    /* the input is getrf's output */
    BB_CONVERTS = 4096,    /* the inputs are converted to the result's type, and then added */
};

/* Which argument plays which part in the mathematics. */
typedef struct {
    bb_form_kind kind;
    bb_slot alpha, left, right, beta, target;
    bb_slot output; /* the target, unless the routine works out of place */
    int traits;
} bb_form;

typedef struct {
    double multiplications, additions;
} bb_operations;

typedef enum {
#define BB_ROUTINE(name, ...) BB_ROUTINE_##name,
#define BB_ENTRY(...)
#include "core/routines/all.def"
    BB_ROUTINE_COUNT
} bb_routine_id;

/* A routine's entry points follow its mark. */
typedef enum {
#define BB_ROUTINE(name, ...) BB_FIRST_OF_##name, BB_BEFORE_##name = BB_FIRST_OF_##name - 1,
#define BB_ENTRY(routine, name, ...) BB_ENTRY_##name,
#include "core/routines/all.def"
    BB_ENTRY_COUNT
} bb_entry_id;

/* What is timed when a routine is measured. core/measure/ has a file for each. */
typedef enum { BB_SUBJECT_BLAS_CALL, BB_SUBJECT_LAUNCH } bb_subject_id;

typedef struct bb_entry bb_entry;

typedef struct {
    const char *name;
    const char *formula;
    int level; /* 0 for an extension */
    bb_entry_id first_entry;
    bb_form form;
    const bb_argument *arguments; /* ends with a null name */
    const char *multiplications, *additions;
    /* Sets the extent and structure of each operand, but not its type, step or address. */
    void (*shape)(const int64_t value[BB_KEY_COUNT], bb_matrix operand[BB_SLOT_COUNT]);
    bb_operations (*count)(const int64_t value[BB_KEY_COUNT]); /* for one member */
    bb_subject_id subject;

    /* The sets of keys, BB_KEYS_..., that it has beside its arguments. The common ones are those
     * that every routine of its subject has. */
    unsigned common_keys, optional_keys;
    uint64_t optional_operands;  /* The slots that optional keys can add to a call. */
    const bb_entry *mixed_entry; /* Takes the types that have no entry point of their own. */
} bb_routine;

/* A routine in one precision: a function of the library. */
struct bb_entry {
    const char *name;
    bb_entry_id id;
    bool typed; /* its types are arguments, and `precision` is only their default */
    const bb_routine *routine;
    const bb_precision *precision;
    const char *symbol, *symbol_64; /* the second is NULL if there is no such twin */
};

extern const bb_routine bb_routines[BB_ROUTINE_COUNT];
extern const bb_entry bb_entries[BB_ENTRY_COUNT];

/* The routine "kernel": a launch that brings its own arguments, and so can only be timed. */
extern const bb_routine bb_custom_kernel_routine;

/* Each returns NULL if there is none. */
const bb_routine *bb_routine_find(const char *name);
const bb_entry *bb_entry_find(const char *name);
const bb_entry *bb_entry_for(const bb_routine *routine, const int64_t value[BB_KEY_COUNT]);

/* A routine's first entry point for NULL, and then each next one. */
const bb_entry *bb_next_entry(const bb_routine *routine, const bb_entry *entry);

/* Returns false for a launch that brings its own arguments. Such a routine has no types, no counts
 * and no reference. */
static inline bool bb_routine_has_operands(const bb_routine *routine)
{
    return routine->arguments[0].name != NULL;
}

/* Returns whether the routine's entry in the table lists this key, or this slot, as optional. */
static inline bool bb_key_is_optional(const bb_routine *routine, bb_key key)
{
    return bb_key_has(key, routine->optional_keys);
}

static inline bool bb_operand_is_optional(const bb_routine *routine, bb_slot slot)
{
    return routine->optional_operands & BB_SLOT_BIT(slot);
}

/* Returns whether the key is an option of the routine that the classic BLAS interface lacks. */
static inline bool bb_key_is_extension(const bb_routine *routine, bb_key key)
{
    return bb_key_has(key, routine->optional_keys & (BB_KEYS_LAYOUT | BB_KEYS_MATMUL)) &&
           !bb_key_has(key, BB_KEY_PINS);
}

/* Whether its k is the width of a band, which is BB_BAND_WIDTH unless it is given. */
bool bb_routine_has_band(const bb_routine *routine);

/* Whether the key means something for this routine. */
bool bb_routine_has_key(const bb_routine *routine, bb_key key);

/* The argument that a key or a slot is, or NULL. */
const bb_argument *bb_key_argument(const bb_routine *routine, bb_key key);
const bb_argument *bb_slot_argument(const bb_routine *routine, bb_slot slot);

/* Whether the slot is a number that the routine reads, and so a key of its cases. */
bool bb_routine_takes_number(const bb_routine *routine, bb_slot slot);

/* The key among the arguments that is an operand's BB_IS_LD or BB_IS_STRIDE, or BB_NO_KEY. */
bb_key bb_key_after(const bb_argument *operand, int which);

/* The leading dimension or increment of any slot, or BB_NO_KEY. */
bb_key bb_slot_ld_key(const bb_routine *routine, bb_slot slot);

/* Returns whether the argument is an array or a result, and so neither a key nor alpha or beta. */
static inline bool bb_is_operand(const bb_argument *argument)
{
    return argument->kind != BB_ARG_KEY && argument->kind != BB_ARG_SCALAR;
}

static inline bool bb_is_output(const bb_argument *argument)
{
    return argument->kind == BB_ARG_INOUT || argument->kind == BB_ARG_OUT;
}

/* Returns whether the argument is a single number that the routine reads. */
static inline bool bb_is_number(const bb_argument *argument)
{
    return argument->kind != BB_ARG_KEY && argument->kind != BB_ARG_OUT &&
           bb_slot_has(argument->id, BB_SLOT_IS_NUMBER);
}

#endif
