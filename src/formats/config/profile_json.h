/* The "recording" of a saved config. */
#pragma once

#include "io/json.h"
#include "model/profile.h"

/* NULL if the profile says nothing. */
json_t *gs_profile_json(const gs_profile *profile);

gs_status gs_read_profile_json(const json_t *object, gs_profile *out, gs_error *err);
