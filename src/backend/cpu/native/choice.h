/* Picks the approach that a rough model of costs finds quickest. Nothing is timed. */
#pragma once

#include "backend/cpu/native/blocking.h"

gs_blocking gs_choose_blocking(const gs_native_problem *problem);
