/* Chooses the id of the run that a wrapper reports to. */
#ifndef CLIENT_RUN_ID_H
#define CLIENT_RUN_ID_H

#include "common/id.h"

/* The id is random, unless torchrun or Paddle's launcher started this wrapper. Then all the ranks
 * and restarts that one launcher starts with the same `labels` get the same id. `labels` ends with
 * NULL. */
void run_id_choose(char id[ID_MAX + 1], const char *const *labels);

#endif
