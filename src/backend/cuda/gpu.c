#include "backend/cuda/gpu.h"

#include "hardware/gpu_rates.h"
#include "hardware/parts.h"

#include <math.h>
#include <string.h>

/* A GeForce card runs up to a sixth above its quoted clock, and more if overclocked. The clock that
 * is observed gives a tighter limit. */
static const double headroom = 1.25;

bool gs_is_nvidia(const gs_gpu *gpu) {
    static const char *const brands[] = {"NVIDIA", "Tesla", "Quadro", "GeForce", "GRID"};
    for (size_t i = 0; i < GS_COUNT(brands); i++)
        if (strncmp(gpu->name, brands[i], strlen(brands[i])) == 0) return true;
    return false;
}

static int rate_of(const gs_gpu *gpu, bool geforce, gs_dtype math) {
    return gs_is_nvidia(gpu) ? gs_operations_per_sm_cycle(gpu->capability, geforce, math) : 0;
}

static double tflops_at(const gs_gpu *gpu, int rate, double mhz) {
    return (double)gpu->sms * rate * mhz * 1e-6;
}

/* A slice of a GPU can go by the name of the whole, but has too few SMs for its peak. */
static const gs_part *part_of(const gs_gpu *gpu) {
    const double nearly_all = 0.93;
    const gs_part *part = gs_find_part(gpu->name);
    double most = tflops_at(gpu, rate_of(gpu, false, GS_FLOAT16), gpu->clock_khz * 1e-3);
    return part && most > 0 && most < nearly_all * part->tflops.float16 ? NULL : part;
}

static gs_peak listed_peak(const gs_part *part, double rate) {
    if (!(rate > 0)) return (gs_peak){.rate = NAN};
    gs_peak peak = {.rate = rate, .headroom = headroom};
    GS_FORMAT(peak.source, "%s", part->derived ? "derived" : "datasheet");
    GS_FORMAT(peak.basis, "%s", gs_chip_share(part).text);
    return peak;
}

gs_peak gs_gpu_peak_tflops(const gs_gpu *gpu, gs_dtype math) {
    const gs_part *part = part_of(gpu);
    bool geforce = strstr(gpu->name, "GeForce");
    int rate = rate_of(gpu, geforce, math);
    gs_peak peak = {.rate = NAN};
    /* No datasheet gives a GeForce's rate for FP8 with block scales. */
    if (part && !(geforce && math == GS_MXFP8)) {
        peak = listed_peak(part, gs_part_tflops(part, math));
    } else if (rate > 0 && gpu->clock_khz > 0) {
        peak = (gs_peak){.rate = tflops_at(gpu, rate, gpu->clock_khz * 1e-3),
                         .headroom = headroom,
                         .source = "derived"};
        GS_FORMAT(peak.basis, "%d SMs x %d a cycle x %d MHz", gpu->sms, rate,
                  gpu->clock_khz / 1000);
    }
    peak.per_mhz = tflops_at(gpu, rate_of(gpu, false, math), 1);
    return peak;
}

gs_peak gs_gpu_peak_gbps(const gs_gpu *gpu) {
    const gs_part *part = part_of(gpu);
    if (part && part->gbps > 0) return listed_peak(part, part->gbps);
    double rate = 2 * (gpu->memory_clock_khz * 1e-6) * gpu->bus_bits / 8;
    if (!gs_is_nvidia(gpu) || !(rate > 0)) return (gs_peak){.rate = NAN};
    return (gs_peak){.rate = rate, .headroom = headroom, .source = "derived"};
}
