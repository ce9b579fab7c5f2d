/* A saved PIR program does not say which of its ops are backward or optimizer ops. Their names
 * tell for some, and the flow of data for the rest. */
#ifndef CLIENT_PADDLE_PIR_PHASES_H
#define CLIENT_PADDLE_PIR_PHASES_H

#include "client/paddle/program.h"

void pir_find_phases(struct program *program);

#endif
