/* The shapes that `peak` tries. These rules see only numbers. */
#pragma once

#include "backend/backend.h"

typedef struct gs_shape {
    int64_t m, n, k;
} gs_shape;

enum { GS_MOST_SHAPES = 160 };

/* Those that suit the device's tiles and cores, likeliest first. Returns how many. */
int gs_suited_shapes(const gs_device_info *device, gs_shape shapes[GS_MOST_SHAPES]);

/* The share of the cores' time that is useful, when C is cut into the device's tiles. */
double gs_wave_efficiency(const gs_device_info *device, gs_shape shape);

enum { GS_NEIGHBOURS = 6 };

/* A suited shape with M, N or K half as large again, or a third smaller. */
gs_shape gs_neighbour(const gs_device_info *device, gs_shape shape, int which);
