#include "measure/suited_shapes.h"

#include <math.h>

enum { K_STEP = 64 };

static gs_shape tile_of(const gs_device_info *device) {
    return (gs_shape){device->tile_m ? device->tile_m : 128, device->tile_n ? device->tile_n : 128,
                      K_STEP};
}

double gs_wave_efficiency(const gs_device_info *device, gs_shape shape) {
    gs_shape tile = tile_of(device);
    int64_t units = gs_max(1, device->units);
    int64_t waves = gs_ceil_div(gs_ceil_div(shape.m, tile.m) * gs_ceil_div(shape.n, tile.n), units);
    return (double)(shape.m * shape.n) / (double)(waves * units * tile.m * tile.n);
}

/* Whole tiles that fill their last wave, within a quarter of the sizes asked for. */
static gs_shape suit(const gs_device_info *device, double m, double n, double k) {
    const double reach = 1.25, cost_of_distance = 0.02;
    gs_shape tile = tile_of(device);
    double down = m / (double)tile.m, across = n / (double)tile.n;
    gs_shape best = tile;
    double best_score = -INFINITY;
    for (int64_t a = gs_max(1, (int64_t)(down / reach)); (double)a < down * reach + 1; a++) {
        for (int64_t b = gs_max(1, (int64_t)(across / reach)); (double)b < across * reach + 1;
             b++) {
            gs_shape shape = {a * tile.m, b * tile.n, gs_max(1, llround(k / K_STEP)) * K_STEP};
            double score =
                gs_wave_efficiency(device, shape) -
                cost_of_distance * (fabs(log((double)a / down)) + fabs(log((double)b / across)));
            if (score > best_score) best = shape;
            best_score = fmax(best_score, score);
        }
    }
    return best;
}

int gs_suited_shapes(const gs_device_info *device, gs_shape shapes[GS_MOST_SHAPES]) {
    /* Of the default sweep's largest cube; of N over M; and of K over those. Likeliest first. */
    static const double sizes[] = {0.5, 0.25, 1, 0.125, 2}, widths[] = {1, 3, 1 / 3.0},
                        depths[] = {1, 2, 0.5, 4, 0.25};
    int count = 0;
    for (size_t rank = 0; rank < GS_COUNT(sizes) + GS_COUNT(widths) + GS_COUNT(depths); rank++) {
        for (size_t size = 0; size < GS_COUNT(sizes); size++) {
            double side = sizes[size] * (double)device->quick_size;
            /* Libraries are tuned on powers of two, whatever they do to the waves. */
            if (rank == size)
                shapes[count++] = (gs_shape){(int64_t)side, (int64_t)side, (int64_t)side};
            for (size_t width = 0; width < GS_COUNT(widths) && size + width <= rank; width++) {
                size_t depth = rank - size - width;
                double stretch = sqrt(widths[width]);
                if (depth < GS_COUNT(depths))
                    shapes[count++] =
                        suit(device, side / stretch, side * stretch, side * depths[depth]);
            }
        }
    }
    return count;
}

gs_shape gs_neighbour(const gs_device_info *device, gs_shape shape, int which) {
    double sizes[] = {(double)shape.k, (double)shape.m, (double)shape.n};
    sizes[which / 2] *= which % 2 ? 1 / 1.5 : 1.5;
    if (which / 2 == 0)
        return (gs_shape){shape.m, shape.n, gs_max(1, llround(sizes[0] / K_STEP)) * K_STEP};
    return suit(device, sizes[1], sizes[2], sizes[0]);
}
