/* Finds a workspace for a classic call that is made through cuBLASLt. */
#ifndef BB_PRELOAD_WORKSPACE_H
#define BB_PRELOAD_WORKSPACE_H

#include "bindings/preload/winners.h"

typedef struct {
    void *data;
    size_t bytes;
    bool is_set;      /* The program has given the handle this workspace. */
    bool is_borrowed; /* It is from our own pool. */
} bb_workspace;

/* The classic API has no getter for a handle's workspace, so each change is noted here. */
void bb_workspace_note(cublasHandle_t handle, bb_workspace workspace);

/* Returns false if the next call in the stream cannot have the workspace that the winner needs. */
bool bb_workspace_take(cublasHandle_t handle, int gpu, CUstream stream, const bb_winner *winner,
                       bb_workspace *workspace);

/* Call this once the work that uses the workspace has been queued. */
void bb_workspace_give_back(CUstream stream, const bb_workspace *workspace);

#endif
