/* What the variables of Weights & Biases and MLflow say about a run. Only those named in the .c
 * file are read, and none of them holds a credential. The text is unchecked: any length, any bytes.
 */
#ifndef CLIENT_TRACKER_ENV_H
#define CLIENT_TRACKER_ENV_H

#include <cjson/cJSON.h>

/* NULL if no variable gives one. */
const char *tracker_env_model(void);
const char *tracker_env_name(void);

/* An object of texts, which the caller deletes. */
cJSON *tracker_env_tags(void);

#endif
