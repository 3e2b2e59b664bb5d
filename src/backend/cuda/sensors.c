/* Reads clocks, power, temperature and error counters from NVML. */
#include "backend/cuda/cuda.h"

#include <math.h>
#include <stdlib.h>

/* The "instant" power is refreshed about ten times a second, from a window before that.
 * nvmlDeviceGetPowerUsage gives the mean over a second. */
static const double instant_lag_s = 0.2, mean_lag_s = 1;

struct gs_cuda_sensors {
    gs_nvml_api api;
    void *gpu;
    void *xid_events; /* NULL until the first reading of the error counters. */
    double xid_errors, first_xid;
};

gs_status gs_sensors_open(gs_cuda *cuda, gs_device_info *info, gs_error *err) {
    struct gs_cuda_sensors found = {.xid_errors = NAN, .first_xid = NAN};
    const gs_nvml_api *api = &found.api;
    GS_TRY(gs_open_cuda_library(&cuda->search, GS_LIB_NVML, &found.api, err));
    if (api->nvmlInit_v2() != 0) return gs_fail(err, GS_ABSENT, "NVML does not start");
    char version[96];
    if (api->nvmlSystemGetDriverVersion(version, sizeof version) == 0)
        gs_append(info->driver, sizeof info->driver, ", ", "driver %s", version);
    /* NVML numbers devices in its own order, and ignores CUDA_VISIBLE_DEVICES. */
    if (api->nvmlDeviceGetHandleByUUID(info->uuid, &found.gpu) != 0 ||
        !(cuda->sensors = malloc(sizeof found))) {
        api->nvmlShutdown();
        return gs_fail(err, GS_ABSENT, "NVML does not know this GPU");
    }
    *cuda->sensors = found;
    if (!api->nvmlDeviceGetSerial ||
        api->nvmlDeviceGetSerial(found.gpu, info->serial, sizeof info->serial) != 0)
        info->serial[0] = '\0';
    unsigned milliwatts = 0;
    if (api->nvmlDeviceGetEnforcedPowerLimit &&
        api->nvmlDeviceGetEnforcedPowerLimit(found.gpu, &milliwatts) == 0) {
        info->power_limit_w = milliwatts / 1000.0;
        gs_append(info->details, sizeof info->details, ", ", "limited to %u W", milliwatts / 1000);
    }
    return GS_OK;
}

void gs_sensors_close(gs_cuda *cuda) {
    if (!cuda->sensors) return;
    if (cuda->sensors->xid_events) cuda->sensors->api.nvmlEventSetFree(cuda->sensors->xid_events);
    cuda->sensors->api.nvmlShutdown();
    free(cuda->sensors);
}

static double read_sensor(int (*read)(void *, int, unsigned *), void *gpu, int sensor) {
    unsigned value = 0;
    return read && read(gpu, sensor, &value) == 0 && value > 0 ? (double)value : NAN;
}

static void read_power(const struct gs_cuda_sensors *sensors, gs_sensor_reading *out) {
    const gs_nvml_api *api = &sensors->api;
    gs_nvml_field field = {.fieldId = GS_NVML_FI_DEV_POWER_INSTANT};
    unsigned milliwatts = 0;
    bool instant = api->nvmlDeviceGetFieldValues &&
                   api->nvmlDeviceGetFieldValues(sensors->gpu, 1, &field) == 0 &&
                   field.nvmlReturn == 0 && field.valueType == GS_NVML_VALUE_TYPE_UNSIGNED_INT;
    if (instant)
        milliwatts = field.value.uiVal;
    else if (!api->nvmlDeviceGetPowerUsage ||
             api->nvmlDeviceGetPowerUsage(sensors->gpu, &milliwatts) != 0)
        milliwatts = 0;
    out->power_w = milliwatts > 0 ? milliwatts / 1000.0 : NAN;
    out->power_lag_s = instant ? instant_lag_s : mean_lag_s;
}

bool gs_cuda_read_sensors(gs_device *device, gs_sensor_reading *out) {
    const struct gs_cuda_sensors *sensors = gs_cuda_of(device)->sensors;
    if (!sensors) return false;
    const gs_nvml_api *api = &sensors->api;
    unsigned long long reasons = 0;
    out->clock_mhz = read_sensor(api->nvmlDeviceGetClockInfo, sensors->gpu, GS_NVML_CLOCK_SM);
    out->throttling_known =
        api->nvmlDeviceGetCurrentClocksThrottleReasons &&
        api->nvmlDeviceGetCurrentClocksThrottleReasons(sensors->gpu, &reasons) == 0;
    out->throttling = out->throttling_known ? (uint32_t)reasons : 0; /* Our bits are NVML's. */
    read_power(sensors, out);
    out->temperature_c =
        read_sensor(api->nvmlDeviceGetTemperature, sensors->gpu, GS_NVML_TEMPERATURE_GPU);
    return true;
}

static double ecc_errors(const struct gs_cuda_sensors *s, int type) {
    unsigned long long count = 0;
    return s->api.nvmlDeviceGetTotalEccErrors &&
                   s->api.nvmlDeviceGetTotalEccErrors(s->gpu, type, GS_NVML_AGGREGATE_ECC,
                                                      &count) == 0
               ? (double)count
               : NAN;
}

/* GPUs before Ampere retire pages. Asked for none of their addresses, NVML gives their number. */
static double retired_pages(const struct gs_cuda_sensors *s) {
    if (!s->api.nvmlDeviceGetRetiredPages) return NAN;
    double total = 0;
    for (int cause = 0; cause < GS_NVML_PAGE_RETIREMENT_CAUSE_COUNT; cause++) {
        unsigned count = 0;
        unsigned long long address = 0;
        int status = s->api.nvmlDeviceGetRetiredPages(s->gpu, cause, &count, &address);
        total += status == 0 || status == GS_NVML_ERROR_INSUFFICIENT_SIZE ? (double)count : NAN;
    }
    return total;
}

/* Later GPUs remap rows instead. */
static double remapped_rows(const struct gs_cuda_sensors *s) {
    unsigned corrected = 0, uncorrected = 0, is_pending = 0, has_failed = 0;
    return s->api.nvmlDeviceGetRemappedRows &&
                   s->api.nvmlDeviceGetRemappedRows(s->gpu, &corrected, &uncorrected, &is_pending,
                                                    &has_failed) == 0
               ? (double)corrected + uncorrected
               : NAN;
}

static void count_xid_errors(struct gs_cuda_sensors *s) {
    enum { MOST_EVENTS = 10000 }; /* A failing GPU can report them without end. */
    const gs_nvml_api *api = &s->api;
    if (!api->nvmlEventSetCreate || !api->nvmlDeviceRegisterEvents || !api->nvmlEventSetWait_v2 ||
        !api->nvmlEventSetFree)
        return;
    if (!s->xid_events) {
        bool listens = api->nvmlEventSetCreate(&s->xid_events) == 0 &&
                       api->nvmlDeviceRegisterEvents(s->gpu, GS_nvmlEventTypeXidCriticalError,
                                                     s->xid_events) == 0;
        if (listens) s->xid_errors = 0;
    }
    gs_nvml_event event;
    int status = GS_NVML_ERROR_TIMEOUT;
    while (s->xid_errors < MOST_EVENTS &&
           (status = api->nvmlEventSetWait_v2(s->xid_events, &event, 1)) == 0)
        if (s->xid_errors++ == 0) s->first_xid = (double)event.eventData;
    if (s->xid_errors == 0 && status != GS_NVML_ERROR_TIMEOUT) s->xid_errors = NAN;
}

gs_health gs_cuda_read_health(gs_device *device) {
    struct gs_cuda_sensors *s = gs_cuda_of(device)->sensors;
    if (!s) return gs_unknown_health();
    count_xid_errors(s);
    return (gs_health){{[GS_ECC_CORRECTED] = ecc_errors(s, GS_NVML_MEMORY_ERROR_TYPE_CORRECTED),
                        [GS_ECC_UNCORRECTED] = ecc_errors(s, GS_NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
                        [GS_RETIRED_PAGES] = retired_pages(s),
                        [GS_REMAPPED_ROWS] = remapped_rows(s),
                        [GS_XID_ERRORS] = s->xid_errors},
                       s->first_xid};
}
