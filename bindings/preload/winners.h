/* The winners of the tuning, and the search for the one that a call may have. */
#ifndef BB_PRELOAD_WINNERS_H
#define BB_PRELOAD_WINNERS_H

#include "bindings/preload/signature.h"

typedef struct bb_winner {
    bb_shape shape;
    const bb_call *call;
    double saved_us;
    bb_lt_descriptors descriptors; /* A classic call is made with these. */
    bb_signature signature;
    /* The types that the bias and the auxiliary matrix have if a call does not give them. */
    int64_t default_bias_type, default_aux_type;

    /* These are set when the winner is first needed, because that takes a handle. */
    atomic_int state;
    cublasLtMatmulAlgo_t algo;
    size_t workspace_bytes;

    struct bb_winner *next; /* In its bucket of the hash table. */
} bb_winner;

/* Returns the first winner of a shape, or NULL. The library must be the one that was tuned. */
bb_winner *bb_first_winner(const bb_library *library, bb_shape shape);

/* What a call offers to a winner, beside its signature. */
typedef struct {
    cublasLtHandle_t handle;
    const void *alpha, *beta;
    uint32_t reduction_schemes; /* A mask of those that the program allows. */
} bb_winner_request;

/* Returns the winner, from `first` on, that fits a call in every respect, or NULL. */
bb_winner *bb_choose_winner(bb_winner *first, const bb_signature *signature,
                            const bb_winner_request *request);

#endif
