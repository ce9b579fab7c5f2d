/* The tags that the variables of Weights & Biases and MLflow give a run. Only those named in the .c
 * file are read, and none of them holds a credential. The text is unchecked: any length, any bytes.
 */
#ifndef CLIENT_TRACKER_ENV_H
#define CLIENT_TRACKER_ENV_H

#include <cjson/cJSON.h>

/* An object of texts, which the caller deletes. */
cJSON *tracker_env_tags(void);

#endif
