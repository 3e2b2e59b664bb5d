/* Picks the approach that a rough model of costs finds quickest. Nothing is timed. */
#pragma once

#include "backend/cpu/native/blocking.h"

/* It has no tasks if nothing fits the workspace. */
gs_blocking gs_choose_blocking(const gs_native_problem *problem);
