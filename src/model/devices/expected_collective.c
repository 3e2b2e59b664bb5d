/* The expected time of a collective: its latency, and its bytes at a share of the links' rate. */
#include "model/devices/expected.h"

#include <math.h>
#include <string.h>

/* The largest ring that was measured, and the least in which NCCL lets the switch do the sums. */
enum { NODE_DEVICES = 8 };

/* One level of a tree between nodes, from the tables in NCCL's tuning.cc. It was not measured. */
static const double network_hop_us = 5;

static const gs_collective_fit *fit_in(const gs_device_fits *fits, const gs_collective *c) {
    return c->is_all_reduce ? fits->all_reduce : fits->all_gather;
}

static bool has_fit(const gs_device_fits *fits, const void *collective) {
    return fit_in(fits, collective);
}

/* As in NCCL's own estimate, the devices of a node form a chain, and the nodes a tree. */
static double latency_of(const gs_device_spec *spec, const gs_collective *c,
                         const gs_collective_fit *fit) {
    double ring = (double)c->ring;
    double linked = c->over_network ? fmin(ring - 1, (double)gs_domain_devices(spec)) : ring;
    double chained = fmin(linked, NODE_DEVICES);
    double round_us = fit->hop_us * (chained - 1 + ceil(log2(linked / chained))) +
                      network_hop_us * ceil(log2(ring / linked));
    return fit->launch_us + (c->is_all_reduce ? 2 : 1) * round_us;
}

gs_expected gs_expect_collective(const gs_device_spec *spec, const gs_collective *c) {
    gs_expected e = {
        .source = {.device = gs_nearest_relative(spec, has_fit, c),
                   .collective = c->name,
                   .is_past_measured_ring = c->over_network || c->ring > NODE_DEVICES}};
    if (c->ring <= 1) return e;
    const gs_collective_fit *fit = fit_in(e.source.device.fits, c);
    bool has_switch = spec->fabric && strstr(spec->fabric, "NVSwitch");
    if (!has_switch) e.source.device.kinship = GS_OTHER_ARCHITECTURE;
    bool sums_in_switch = e.source.device.kinship != GS_OTHER_ARCHITECTURE && !c->over_network &&
                          c->ring >= NODE_DEVICES;
    double mb = c->message_bytes * 1e-6;
    e.latency_us = isnan(c->time_us) ? NAN : latency_of(spec, c, fit);
    e.us = e.latency_us + c->time_us / (sums_in_switch ? fit->switch_share : fit->link_share) +
           fit->protocol_us * mb / (mb + fit->protocol_mb);
    gs_band band = gs_widen_band(fit->band, gs_doubt_of(e.source.is_past_measured_ring
                                                            ? GS_OTHER_ARCHITECTURE
                                                            : e.source.device.kinship));
    e.low_us = fmax(e.us * band.low, c->time_us);
    e.high_us = e.us * band.high;
    return e;
}

gs_expected gs_expect_all_reduce(const gs_device_spec *spec, double bytes, int64_t devices,
                                 double network_gbps) {
    gs_collective c = gs_collective_of(spec, true, bytes, devices, devices, network_gbps);
    return gs_expect_collective(spec, &c);
}
