/* The functions of Paddle's that the shim stands in front of, by the library whose calls they are.
 * Each hook calls the original, holds no lock across it, and lets its exceptions through. */
#ifndef SHIM_PADDLE_HOOKS_H
#define SHIM_PADDLE_HOOKS_H

#include "shim/imports.h"

extern struct redirect paddle_eager_redirects[];       /* the library of ops */
extern struct redirect paddle_tracer_redirects[];      /* libpaddle */
extern struct redirect paddle_static_redirects[];      /* libpaddle */
extern struct redirect paddle_amp_redirects[];         /* libpaddle */
extern struct redirect paddle_node_redirects[];        /* libpaddle */
extern struct redirect paddle_instruction_redirects[]; /* libpaddle */
extern struct redirect paddle_remark_redirects[];      /* libpaddle */
extern struct redirect paddle_kernel_redirects[];      /* any library that holds kernels */

#endif
