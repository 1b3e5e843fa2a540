/* An implementation: something that can carry out calls. All get the same operands, check and
 * clock. */
#ifndef BB_RUNTIME_IMPL_H
#define BB_RUNTIME_IMPL_H

#include "core/routines/lt_algo.h"
#include "core/runtime/handle.h"

enum { BB_MAX_MATINV_ORDER = 32 };

/* An algorithm in words; empty where the library does not tell. */
typedef struct {
    char text[192];
    int64_t in_full; /* as a value of `algo`; 0 if it has none */
} bb_algo_description;

/* An implementation made ready for one shape of call. Its scalars and addresses may change. */
typedef struct {
    const bb_impl *impl;
    bb_handle *handle;
    void *state;         /* the implementation's */
    void *const *pooled; /* on a rig: each slot's address on the device, even if the host has it */
    const char *symbol;
    bb_algo_description algorithm;

    bool blocks;    /* a call waits for the device, and so cannot be recorded */
    bool tf32;      /* f32 inputs may be rounded to tf32, though the compute type does not say so */
    int64_t splits; /* partial sums that may each be rounded to the result's type */
} bb_prepared;

struct bb_impl {
    const char *name;
    bool is_reference; /* the check shares its code, so agreement would prove nothing */
    /* Either function fails with BB_UNSUPPORTED, and the rule, for a call that it cannot make. */
    bool (*prepare)(bb_prepared *prepared, const bb_call *call, bb_error *error);
    bool (*run)(bb_prepared *prepared, const bb_call *call, bb_error *error);
    void (*release)(bb_prepared *prepared); /* may be NULL */

    bool is_foreign;  /* a host's code, which may not keep to the stream that it is given */
    bool writes_pool; /* it cannot reach the host, so such results go to `pooled` */

    bool has_heuristic; /* It ranks its algorithms, and `algo` chooses among them. */

    /* Lists up to BB_MAX_FAMILIES for a call's types, and returns how many. May be NULL. */
    int (*families)(const bb_handle *handle, const bb_call *call, bb_algo_family *families);
};

/* For an implementation that has the classic API's arguments alone: refuses a call that needs
 * more. `instead` is the advice. */
bool bb_impl_check_classic(const bb_prepared *prepared, const bb_call *call, const char *instead,
                           bb_error *error);

/* `prepared` has its impl and handle set. Release it even after a failure. */
bool bb_impl_prepare(bb_prepared *prepared, const bb_call *call, bb_error *error);
void bb_impl_release(bb_prepared *prepared);

#endif
