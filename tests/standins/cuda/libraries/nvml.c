/* libnvidia-ml: sensors. It takes no lock of the simulation's, so it answers during a wait. */
#include "gpu/clock.h"
#include "gpu/context.h"
#include "gpu/power.h"
#include "gpu/switches.h"

#include <nvml.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct nvmlDevice_st {
    int ordinal; /* CUDA's. NVML counts the other way round. */
};

static struct nvmlDevice_st devices[MOST_GPUS];
static atomic_int users;

#define ENTER_NVML()                                                                               \
    if (call_fails(__func__)) return NVML_ERROR_NOT_SUPPORTED;                                     \
    if (users == 0) return NVML_ERROR_UNINITIALIZED

nvmlReturn_t nvmlInit(void) {
    if (call_fails(__func__) || gpu_count() == 0 || gpu_model(0)->kind == OTHER_VENDOR)
        return NVML_ERROR_DRIVER_NOT_LOADED;
    for (int index = 0; index < gpu_count(); index++)
        devices[index].ordinal = gpu_count() - 1 - index;
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void) {
    ENTER_NVML();
    users--;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length) {
    ENTER_NVML();
    const char *text = switch_driver_version() < 13000 ? "570.172.08" : "580.95.05";
    if (!version) return NVML_ERROR_INVALID_ARGUMENT;
    if (length <= strlen(text)) return NVML_ERROR_INSUFFICIENT_SIZE;
    snprintf(version, length, "%s", text);
    return NVML_SUCCESS;
}

static bool has_uuid(int ordinal, const char *text) {
    uint8_t bytes[UUID_BYTES];
    gpu_uuid(ordinal, bytes);
    char own[48];
    char *end = stpcpy(own, gpu_model(ordinal)->kind == MIG_SLICE ? "MIG" : "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i <= 10 && i % 2 == 0 && i != 2) *end++ = '-';
        end += snprintf(end, 3, "%02x", bytes[i]);
    }
    return gpu_model(ordinal)->kind != OTHER_VENDOR && strcmp(own, text) == 0;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device) {
    ENTER_NVML();
    if (!uuid || !device) return NVML_ERROR_INVALID_ARGUMENT;
    for (int index = 0; index < gpu_count(); index++)
        if (has_uuid(devices[index].ordinal, uuid)) {
            *device = &devices[index];
            return NVML_SUCCESS;
        }
    return explain(NVML_ERROR_NOT_FOUND, "no GPU has this UUID");
}

/* A MIG slice has no sensors of its own. */
static nvmlReturn_t check_reading(nvmlDevice_t device, const void *out) {
    for (int index = 0; out && index < gpu_count(); index++)
        if (device == &devices[index])
            return gpu_model(device->ordinal)->kind == MIG_SLICE ? NVML_ERROR_NOT_SUPPORTED
                                                                 : NVML_SUCCESS;
    return NVML_ERROR_INVALID_ARGUMENT;
}

static unsigned milliwatts(nvmlDevice_t device, unsigned percent_of_limit) {
    if (fault_is_on(FAULT_THROTTLED)) percent_of_limit = 100;
    return (unsigned)gpu_model(device->ordinal)->watts * 10 * percent_of_limit;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock) {
    ENTER_NVML();
    TRY(check_reading(device, clock));
    if (type >= NVML_CLOCK_COUNT) return NVML_ERROR_INVALID_ARGUMENT;
    const model *gpu = gpu_model(device->ordinal);
    *clock = (unsigned)(type == NVML_CLOCK_MEM
                            ? gpu->memory_mhz
                            : gpu->clock_mhz * gpu_clock_share() *
                                      power_clock_share(device->ordinal, clock_host()) +
                                  0.5);
    return NVML_SUCCESS;
}

/* An average over a second, so it lags behind the instant reading. */
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power) {
    ENTER_NVML();
    TRY(check_reading(device, power));
    *power = milliwatts(device, 50);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values) {
    ENTER_NVML();
    nvmlReturn_t status = check_reading(device, values);
    if (status == NVML_ERROR_INVALID_ARGUMENT) return status;
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        bool known = field->fieldId == NVML_FI_DEV_POWER_INSTANT && field->scopeId == 0;
        field->nvmlReturn = known ? status : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.ullVal = UINT64_MAX;
        if (field->nvmlReturn == NVML_SUCCESS) field->value.uiVal = milliwatts(device, 80);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit) {
    ENTER_NVML();
    TRY(check_reading(device, limit));
    *limit = milliwatts(device, 100);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp) {
    ENTER_NVML();
    TRY(check_reading(device, temp));
    if (sensorType != NVML_TEMPERATURE_GPU) return NVML_ERROR_INVALID_ARGUMENT;
    *temp = 60 + (unsigned)device->ordinal;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons) {
    ENTER_NVML();
    TRY(check_reading(device, clocksThrottleReasons));
    *clocksThrottleReasons = fault_is_on(FAULT_THROTTLED) ? nvmlClocksThrottleReasonSwPowerCap
                                                          : nvmlClocksThrottleReasonNone;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length) {
    ENTER_NVML();
    TRY(check_reading(device, serial));
    if (length < NVML_DEVICE_SERIAL_BUFFER_SIZE) return NVML_ERROR_INSUFFICIENT_SIZE;
    snprintf(serial, length, "165092300%04d", device->ordinal);
    return NVML_SUCCESS;
}

/* Every GPU has had three corrected errors in its life. */
nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long *eccCounts) {
    static atomic_uint readings[MOST_GPUS][NVML_MEMORY_ERROR_TYPE_COUNT];
    ENTER_NVML();
    TRY(check_reading(device, eccCounts));
    if (errorType >= NVML_MEMORY_ERROR_TYPE_COUNT) return NVML_ERROR_INVALID_ARGUMENT;
    bool is_corrected = errorType == NVML_MEMORY_ERROR_TYPE_CORRECTED;
    *eccCounts = is_corrected && counterType == NVML_AGGREGATE_ECC ? 3 : 0;
    if (fault_is_on(is_corrected ? FAULT_CORRECTED_ECC : FAULT_UNCORRECTED_ECC))
        *eccCounts += readings[device->ordinal][errorType]++;
    return NVML_SUCCESS;
}

static bool remaps_rows(nvmlDevice_t device) {
    return gpu_model(device->ordinal)->capability >= 80;
}

/* A GPU that retires pages has retired one for each cause. */
nvmlReturn_t nvmlDeviceGetRetiredPages(nvmlDevice_t device, nvmlPageRetirementCause_t cause,
                                       unsigned *pageCount, unsigned long long *addresses) {
    ENTER_NVML();
    TRY(check_reading(device, pageCount));
    if (remaps_rows(device)) return NVML_ERROR_NOT_SUPPORTED;
    if (cause >= NVML_PAGE_RETIREMENT_CAUSE_COUNT || !addresses) return NVML_ERROR_INVALID_ARGUMENT;
    bool has_room = *pageCount >= 1;
    *pageCount = 1;
    if (has_room) *addresses = 0x1000;
    return has_room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrRows, unsigned *uncRows,
                                       unsigned *isPending, unsigned *failureOccurred) {
    ENTER_NVML();
    TRY(check_reading(device, corrRows));
    if (!remaps_rows(device)) return NVML_ERROR_NOT_SUPPORTED;
    *corrRows = *uncRows = *isPending = *failureOccurred = 0;
    return NVML_SUCCESS;
}

struct nvmlEventSet_st {
    nvmlDevice_t device; /* NULL until it asks for Xid errors. */
    unsigned waits;
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
    ENTER_NVML();
    *set = allocate_zeroed(sizeof **set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes,
                                      nvmlEventSet_t set) {
    ENTER_NVML();
    TRY(check_reading(device, set));
    if (eventTypes & nvmlEventTypeXidCriticalError) set->device = device;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeoutms) {
    (void)timeoutms;
    ENTER_NVML();
    if (!set->device || !fault_is_on(FAULT_XID) || set->waits++ % 2 == 0) return NVML_ERROR_TIMEOUT;
    *data = (nvmlEventData_t){
        .device = set->device, .eventType = nvmlEventTypeXidCriticalError, .eventData = 94};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
    ENTER_NVML();
    free(set);
    return NVML_SUCCESS;
}
