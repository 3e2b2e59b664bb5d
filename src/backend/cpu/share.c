#include "backend/cpu/share.h"

#include "backend/cpu/topology.h"

#include <ctype.h>
#include <hwloc.h>
#include <stdlib.h>

typedef struct choice {
    hwloc_topology_t machine;
    hwloc_bitmap_t bound, chosen;
} choice;

static gs_short_text list_text(hwloc_const_bitmap_t cpus) {
    gs_short_text out;
    hwloc_bitmap_list_snprintf(out.text, sizeof out.text, cpus);
    return out;
}

/* HBM, CXL and GPUs' memory are nodes too, which hwloc gives the cores of an earlier one. */
static hwloc_obj_t node_with_cores(const choice *c, int number) {
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(c->machine, (unsigned)number);
    for (int earlier = 0; node && earlier < number; earlier++) {
        hwloc_obj_t other = hwloc_get_numanode_obj_by_os_index(c->machine, (unsigned)earlier);
        if (other && hwloc_bitmap_intersects(other->cpuset, node->cpuset)) return NULL;
    }
    return node && hwloc_bitmap_intersects(node->cpuset, c->bound) ? node : NULL;
}

static gs_status choose_node(choice *c, int number, gs_device_info *info, gs_error *err) {
    hwloc_obj_t node = node_with_cores(c, number);
    if (node) {
        hwloc_bitmap_and(c->chosen, node->cpuset, c->bound);
        GS_FORMAT(info->id, "cpu:%d", number);
        return GS_OK;
    }
    char names[256] = "";
    for (int i = 0; i < GS_MAX_DEVICES; i++) {
        if (node_with_cores(c, i)) {
            info->device_count = i + 1;
            gs_append(names, sizeof names, ", ", "cpu:%d", i);
        } else {
            info->gaps |= (uint64_t)1 << i;
        }
    }
    return gs_fail(err, GS_ABSENT, "there is no cpu:%d; the NUMA nodes that may be used are %s",
                   number, names);
}

/* Stricter than hwloc's, which reads "010" as 8 and "3-" as endless. */
static bool parse_cores(const char *text, hwloc_bitmap_t out) {
    enum { HIGHEST = 65535 };
    for (char *end = NULL; isdigit((unsigned char)*text); text = end + 1) {
        long first = strtol(text, &end, 10);
        long last =
            end[0] == '-' && isdigit((unsigned char)end[1]) ? strtol(end + 1, &end, 10) : first;
        if (last < first || last > HIGHEST) return false;
        hwloc_bitmap_set_range(out, (unsigned)first, (int)last);
        if (*end != ',') return *end == '\0';
    }
    return false;
}

static gs_status choose_cores(choice *c, const char *list, gs_device_info *info, gs_error *err) {
    if (!parse_cores(list, c->chosen))
        return gs_fail(err, GS_INVALID, "--cores: expected a list such as 0-3,8, not \"%s\"", list);
    if (!hwloc_bitmap_isincluded(c->chosen, c->bound))
        return gs_fail(err, GS_ABSENT, "--cores %s: this process may use only %s", list,
                       list_text(c->bound).text);
    GS_FORMAT(info->id, "cpu@%s", list_text(c->chosen).text);
    return GS_OK;
}

static gs_status choose_local(choice *c, int local_rank, gs_device_info *info, gs_error *err) {
    if (hwloc_bitmap_isincluded(hwloc_topology_get_allowed_cpuset(c->machine), c->bound)) {
        if (choose_node(c, local_rank, info, err) == GS_OK) return GS_OK;
        gs_append(err->text, sizeof err->text, "; ",
                  "for more ranks, bind each to cores of its own");
        return err->status;
    }
    for (int i = 0; i < GS_MAX_DEVICES; i++) {
        hwloc_obj_t node = node_with_cores(c, i);
        if (node && hwloc_bitmap_isequal(node->cpuset, c->bound))
            return choose_node(c, i, info, err);
    }
    hwloc_bitmap_copy(c->chosen, c->bound);
    GS_FORMAT(info->id, "cpu@%s", list_text(c->chosen).text);
    return GS_OK;
}

static gs_status choose_and_bind(choice *c, const gs_device_options *options, gs_device_info *info,
                                 gs_error *err) {
    if (!c->bound || !c->chosen) return gs_out_of_memory(err);
    if (hwloc_get_cpubind(c->machine, c->bound, HWLOC_CPUBIND_PROCESS) != 0)
        return gs_fail(err, GS_DEVICE, "cannot read which cores this process may use");
    GS_TRY(options->cores[0] ? choose_cores(c, options->cores, info, err)
           : options->local  ? choose_local(c, options->ordinal, info, err)
                             : choose_node(c, options->ordinal, info, err));
    if (hwloc_set_cpubind(c->machine, c->chosen, HWLOC_CPUBIND_PROCESS) == 0) return GS_OK;
    return gs_fail(err, GS_DEVICE, "cannot bind to cores %s", list_text(c->chosen).text);
}

gs_status gs_take_share_of_machine(const gs_device_options *options, gs_device_info *info,
                                   gs_error *err) {
    *info = (gs_device_info){.id = "cpu"};
    if (!options->numbered && !options->cores[0]) return GS_OK;
    hwloc_topology_t machine = NULL;
    GS_TRY(gs_load_machine(false, &machine, err));
    choice c = {machine, hwloc_bitmap_alloc(), hwloc_bitmap_alloc()};
    gs_status status = choose_and_bind(&c, options, info, err);
    hwloc_bitmap_free(c.bound);
    hwloc_bitmap_free(c.chosen);
    hwloc_topology_destroy(machine);
    return status;
}
