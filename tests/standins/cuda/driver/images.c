#include "driver/images.h"

#include "gpu/switches.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NVIDIA does not publish the container. These are the fields as nvcc 13.0 writes them. */
typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
} fatbin_header;

typedef struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t body_bytes;
    uint32_t compressed_bytes, options_offset;
    uint16_t minor, major;
    uint32_t capability;
} fatbin_entry;

enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2 };
enum { CUDA_13_ELF_ABI = 8 };

static CUresult check_cubin(int abi, int capability, const model *gpu) {
    if (abi >= CUDA_13_ELF_ABI && switch_driver_version() < 13000)
        return explain(CUDA_ERROR_INVALID_IMAGE, "the cubin is newer than the driver");
    bool fits = capability / 10 == gpu->capability / 10 && capability <= gpu->capability;
    return fits ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

/* PTX 8.x goes with CUDA 12.x, but fell one behind at 12.6. */
static int newest_ptx(void) {
    int major = switch_driver_version() / 1000, minor = switch_driver_version() % 1000 / 10;
    return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

static CUresult check_ptx(int version, int capability, const model *gpu) {
    if (version > newest_ptx())
        return explain(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver");
    return capability <= gpu->capability ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static CUresult select_from_fatbin(const char *image, const model *gpu, device_code *out) {
    fatbin_header header;
    memcpy(&header, image, sizeof header);
    CUresult best = CUDA_ERROR_NO_BINARY_FOR_GPU;
    fatbin_entry entry;
    for (uint64_t at = 0; at < header.body_bytes; at += entry.header_bytes + entry.body_bytes) {
        const char *start = image + header.header_bytes + at;
        memcpy(&entry, start, sizeof entry);
        if (entry.header_bytes < sizeof entry) return CUDA_ERROR_INVALID_IMAGE;
        CUresult status = CUDA_ERROR_NO_BINARY_FOR_GPU;
        if (entry.kind == ENTRY_CUBIN)
            status = check_cubin(entry.minor, (int)entry.capability, gpu);
        else if (entry.kind == ENTRY_PTX)
            status = check_ptx(entry.major * 10 + entry.minor, (int)entry.capability, gpu);
        if (status == CUDA_SUCCESS && !entry.compressed_bytes)
            *out = (device_code){start + entry.header_bytes, entry.body_bytes};
        if (best != CUDA_SUCCESS && status != CUDA_ERROR_NO_BINARY_FOR_GPU) best = status;
    }
    return best;
}

static CUresult select_cubin(const char *image, const model *gpu, device_code *out) {
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    if (header.e_machine != EM_CUDA) return CUDA_ERROR_INVALID_IMAGE;
    int abi = header.e_ident[EI_ABIVERSION];
    *out = (device_code){image, header.e_shoff};
    return check_cubin(abi, (int)(header.e_flags >> (abi >= CUDA_13_ELF_ABI ? 8 : 0) & 0xff), gpu);
}

static CUresult select_ptx(const char *text, const model *gpu, device_code *out) {
    const char *version = strstr(text, ".version "), *target = strstr(text, ".target sm_");
    if (!version || !target) return explain(CUDA_ERROR_INVALID_IMAGE, "not a fatbin, cubin or PTX");
    *out = (device_code){text, strlen(text)};
    double number = strtod(version + strlen(".version "), NULL);
    long capability = strtol(target + strlen(".target sm_"), NULL, 10);
    if (capability > gpu->capability) return CUDA_ERROR_INVALID_PTX;
    return check_ptx((int)(number * 10 + 0.25), (int)capability, gpu);
}

static bool starts_with(const char *image, const char *magic) {
    return strncmp(image, magic, strlen(magic)) == 0;
}

CUresult image_select(const void *image, const model *gpu, device_code *out) {
    *out = (device_code){0};
    if (gpu->kind == OTHER_VENDOR)
        return explain(CUDA_ERROR_INVALID_IMAGE, "another vendor's GPU cannot run NVIDIA's code");
    if (starts_with(image, "\x50\xed\x55\xba")) return select_from_fatbin(image, gpu, out);
    return starts_with(image, ELFMAG) ? select_cubin(image, gpu, out) : select_ptx(image, gpu, out);
}

bool image_has_kernel(device_code code, const char *name) {
    if (!code.bytes) return true;
    bool cubin = starts_with(code.bytes, ELFMAG);
    char sign[128];
    int length = snprintf(sign, sizeof sign, cubin ? ".text.%s" : ".entry %s(", name);
    return memmem(code.bytes, code.size, sign, (size_t)length + cubin) != NULL;
}

/* A section .nv.info.NAME is a run of records: a format, an attribute, and a 16-bit value or size.
 */
static void read_attributes(const uint8_t *at, const uint8_t *end, parameter_table *out) {
    enum { FORMAT_SIZED = 4, REQUIRED_THREADS = 0x10, PARAMETER = 0x17 };
    for (uint32_t words[4]; at + 4 <= end; at += 4 + (at[0] == FORMAT_SIZED ? words[0] >> 16 : 0)) {
        memcpy(words, at, end - at < (long)sizeof words ? (size_t)(end - at) : sizeof words);
        if (at[1] == REQUIRED_THREADS) out->required_threads = words[1];
        if (at[1] != PARAMETER) continue;
        uint32_t ordinal = words[2] & 127;
        out->offsets[ordinal] = words[2] >> 16;
        out->bytes[ordinal] = words[3] >> 18;
        out->count++;
    }
}

bool image_parameters(device_code code, const char *name, parameter_table *out) {
    static const char prefix[] = ".nv.info.";
    if (!code.bytes || !starts_with(code.bytes, ELFMAG)) return false;
    const Elf64_Ehdr *header = (const void *)code.bytes;
    const Elf64_Shdr *sections = (const void *)(code.bytes + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        const char *title = code.bytes + sections[header->e_shstrndx].sh_offset + section->sh_name;
        if (!starts_with(title, prefix) || strcmp(title + strlen(prefix), name) != 0) continue;
        const uint8_t *start = (const uint8_t *)code.bytes + section->sh_offset;
        read_attributes(start, start + section->sh_size, out);
        return true;
    }
    return false;
}
