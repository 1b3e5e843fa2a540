/* The routine table, made from routines.def. */
#ifndef BB_ROUTINES_TABLE_H
#define BB_ROUTINES_TABLE_H

#include "core/numeric/matrix.h"
#include "core/routines/precision.h"

/* The arguments that are passed by address. `none` and `zero` stand for the numbers 1 and 0, and D
 * is the result where it is not C. Those from bias on are cuBLASLt's, and core/call/lt_operands.h
 * says when a call has them. */
/* clang-format off */
#define BB_SLOTS(_) \
    _(alpha) _(beta) _(A) _(B) _(C) _(D) _(x) _(y) _(result) _(zero) \
    _(c) _(s) _(a) _(b) _(d1) _(d2) _(x1) _(y1) _(param) \
    _(AP) _(Ainv) _(tau) _(P) _(info) _(devinfo) \
    _(bias) _(aux) _(scaleA) _(scaleB) _(scaleC) _(scaleD) _(scaleAux) _(scaleOut) \
    _(amaxD) _(amaxAux) _(bits)
/* clang-format on */
#define BB_SLOT(name) BB_SLOT_##name,
typedef enum { BB_SLOT_none, BB_SLOTS(BB_SLOT) BB_SLOT_COUNT } bb_slot;

/* The slots below this can hold a number that a case gives. */
enum { BB_NUMBERS = BB_SLOT_y1 + 1 };

extern const char *const bb_slot_names[BB_SLOT_COUNT];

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
 *     SUM(a, L, b, X, Y)               Y = a L + b X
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
    BB_FORM_LU, /* the factorisations, from here on */
    BB_FORM_LU_SOLVE,
    BB_FORM_INVERSE,
    BB_FORM_QR,
    BB_FORM_LEAST_SQUARES,
} bb_form_kind;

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
} bb_routine;

/* A routine in one precision: a function of the library. */
typedef struct {
    const char *name;
    bb_entry_id id;
    bool typed; /* its types are arguments, and `precision` is only their default */
    const bb_routine *routine;
    const bb_precision *precision;
    const char *symbol, *symbol_64; /* the second is NULL if there is no such twin */
} bb_entry;

extern const bb_routine bb_routines[BB_ROUTINE_COUNT];
extern const bb_entry bb_entries[BB_ENTRY_COUNT];

/* The routine "kernel": a launch that brings its own arguments, and so can only be timed. */
extern const bb_routine bb_custom_kernel_routine;

/* BB_SLOT_none if there is none. */
bb_slot bb_slot_find(const char *name);

/* Each returns NULL if there is none. */
const bb_routine *bb_routine_find(const char *name);
const bb_entry *bb_entry_find(const char *name);
const bb_entry *bb_entry_for(const bb_routine *routine, const int64_t value[BB_KEY_COUNT]);

/* A routine's first entry point for NULL, and then each next one. */
const bb_entry *bb_next_entry(const bb_routine *routine, const bb_entry *entry);

/* Whether it is gemm or gemmex. */
bool bb_routine_is_gemm(const bb_routine *routine);

/* Whether cuBLASLt has it. */
bool bb_routine_is_lt(const bb_routine *routine);

/* Whether its k is the width of a band, which is BB_BAND_WIDTH unless it is given. */
bool bb_routine_has_band(const bb_routine *routine);

/* The operand of one of the keys from aligna to aligny. */
bb_slot bb_aligned_slot(bb_key key);

/* Whether the key means something for this routine. */
bool bb_routine_has_key(const bb_routine *routine, bb_key key);

/* The argument that a key or a slot is, or NULL. */
const bb_argument *bb_key_argument(const bb_routine *routine, bb_key key);
const bb_argument *bb_slot_argument(const bb_routine *routine, bb_slot slot);

/* Whether the slot is a number that the routine reads, and so a key of its cases. */
bool bb_routine_takes_number(const bb_routine *routine, bb_slot slot);

/* The key among the arguments that is an operand's BB_IS_LD or BB_IS_STRIDE, or BB_KEY_COUNT. */
bb_key bb_key_after(const bb_argument *operand, int which);

/* The leading dimension or increment of any slot, or BB_KEY_COUNT. */
bb_key bb_slot_ld_key(const bb_routine *routine, bb_slot slot);

static inline bool bb_is_operand(const bb_argument *argument)
{
    return argument->kind >= BB_ARG_IN;
}

/* Whether an argument that is passed by address is a number that the routine reads. */
static inline bool bb_is_number(const bb_argument *argument)
{
    int slot = argument->id;
    return argument->kind != BB_ARG_OUT &&
           (slot <= BB_SLOT_beta || (slot >= BB_SLOT_c && slot <= BB_SLOT_y1));
}

#endif
