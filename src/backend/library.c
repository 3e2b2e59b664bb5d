/* Each slot here calls the same slot of the user's library, and checks the answer. */
#include "backend/library.h"

#include "backend/loader.h"
#include "backend/providers.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct library {
    gs_provider table; /* A copy. Fields that the library's header did not have are zero. */
    gs_target target;
    void *state;
    char path[PATH_MAX];
} library;

typedef struct library_plan {
    const library *from;
    const gs_gemm *gemm;
    void *plan;
    gs_plan_info planned;
} library_plan;

bool gs_names_library(const char *spec) {
    const char *slash = strchr(spec, '/');
    const char *extension = strstr(spec, ".so");
    const char *end = spec + strcspn(spec, ":");
    return (slash && slash < end) || (extension && extension < end);
}

const char *gs_library_file_of(const char *spec, char file[PATH_MAX]) {
    size_t length = access(spec, F_OK) == 0 ? strlen(spec) : strcspn(spec, ":");
    gs_format(file, PATH_MAX, "%.*s", (int)length, spec);
    return spec + length + (spec[length] == ':');
}

static gs_error *cleared(gs_error *err) {
    err->text[0] = '\0';
    return err;
}

static gs_status check_status(const char *function, gs_status status, gs_error *err) {
    if (status == GS_OK) return GS_OK;
    err->text[sizeof err->text - 1] = '\0';
    if (!err->text[0])
        GS_FORMAT(err->text, "the provider's %s returned status %d, and no reason", function,
                  (int)status);
    return err->status = (unsigned)status <= GS_ABSENT ? status : GS_DEVICE;
}

static gs_status copy_table(void *handle, const char *kind, gs_provider *out, gs_error *err) {
    const gs_provider *theirs = dlsym(handle, "gemmscope_provider");
    if (!theirs)
        return gs_fail(err, GS_INVALID, "the library does not export gemmscope_provider%s",
                       dlsym(handle, "cblas_sgemm") ? "; for a BLAS, use cblas:PATH"
                                                    : " (see gemmscope/provider.h)");
    if (theirs->abi != GS_PROVIDER_ABI)
        return gs_fail(err, GS_INVALID,
                       "it is for version %u of the provider interface, and gemmscope " GS_VERSION
                       " has version %d; build it again with this gemmscope/provider.h",
                       theirs->abi, GS_PROVIDER_ABI);
    memcpy(out, theirs, (size_t)gs_min(theirs->struct_size, sizeof *out));
    if (!out->open || !out->plan || !out->launch || !out->plan_free || !out->kind)
        return gs_fail(err, GS_INVALID,
                       "gemmscope_provider must set struct_size, open, plan, launch, "
                       "plan_free and kind");
    if (strcmp(out->kind, kind) != 0)
        return gs_fail(err, GS_INVALID, "it is for --device %.20s, not %s", out->kind, kind);
    return GS_OK;
}

static gs_status start(library *self, const char *file, gs_provider_info *info, gs_error *err) {
    void *handle = NULL;
    const struct link_map *loaded = NULL;
    GS_TRY(gs_open_library((const char *const[]){file, NULL}, &handle, err));
    GS_TRY(copy_table(handle, self->target.kind, &self->table, err));
    if (dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0) GS_FORMAT(self->path, "%s", loaded->l_name);
    GS_TRY(check_status("open", self->table.open(&self->target, info, &self->state, cleared(err)),
                        err));
    gs_end_provider_texts(info);
    return GS_OK;
}

static gs_status open_file(const char *file, const char *argument, const gs_target *target,
                           gs_provider_info *info, void **state, gs_error *err) {
    library *self = gs_allocate(1, sizeof *self);
    self->target = *target;
    self->target.argument = argument;
    self->target.context = NULL;
    return gs_keep_if_ok(start(self, file, info, err), self, free, state);
}

static gs_status open_named(const gs_target *target, gs_provider_info *info, void **state,
                            gs_error *err) {
    char name[PATH_MAX];
    char path[PATH_MAX];
    const char *argument = gs_library_file_of(target->argument, name);
    /* The loader does not look for a bare name in the current folder, but users expect it to. */
    bool here = realpath(name, path);
    if (!here && strchr(name, '/')) return gs_fail(err, GS_ABSENT, "%s", strerror(errno));
    return open_file(here ? path : name, argument, target, info, state, err);
}

static gs_status open_cutlass(const gs_target *target, gs_provider_info *info, void **state,
                              gs_error *err) {
#define CUTLASS "libgemmscope-cutlass.so"
    static const char *const places[] = {"/" CUTLASS, "/../lib/gemmscope/" CUTLASS,
                                         "/contenders/cutlass/" CUTLASS};
    char path[PATH_MAX] = CUTLASS;
    bool found = false;
    for (size_t i = 0; i < GS_COUNT(places) && !found; i++)
        found = gs_find_beside_program(places[i], path, sizeof path);
    if (!found && !gs_find_on_path("LD_LIBRARY_PATH", "/" CUTLASS, path, sizeof path))
        return gs_fail(err, GS_ABSENT,
                       "build " CUTLASS " in examples/cutlass, and put it beside the program or "
                       "on LD_LIBRARY_PATH");
    return open_file(path, "", target, info, state, err);
}

static void free_plan(void *handle) {
    library_plan *p = handle;
    p->from->table.plan_free(p->plan);
    free(p);
}

static gs_status check(const library_plan *p, gs_plan_info *info, gs_error *err) {
    if (info->candidates > 1 && !p->from->table.choose)
        return gs_fail(err, GS_INVALID, "the plan has candidates, but the provider has no choose");
    if (info->packed_bytes > 0 && !p->from->table.pack)
        return gs_fail(err, GS_INVALID, "the plan has packed_bytes, but the provider has no pack");
    if (info->packed_bytes != p->planned.packed_bytes)
        return gs_fail(err, GS_INVALID, "a candidate has other packed_bytes than its plan");
    if (info->workspace_bytes > p->planned.workspace_bytes)
        return gs_fail(err, GS_INVALID, "a candidate needs more workspace than its plan asked for");
    return gs_check_claims(p->gemm, info, err);
}

static gs_status make_plan(void *state, const gs_gemm *gemm, gs_plan_info *info, void **out,
                           gs_error *err) {
    const library *self = state;
    GS_TRY(gs_check_features(&self->table, gemm, err));
    library_plan made = {.from = self, .gemm = gemm};
    if (strcmp(self->target.kind, "cpu") != 0) GS_FORMAT(info->code, "%s", self->path);
    GS_TRY(check_status("plan", self->table.plan(self->state, gemm, info, &made.plan, cleared(err)),
                        err));
    made.planned = *info;
    gs_status status = check(&made, info, err);
    if (status == GS_OK) *out = gs_copy_of(&made, sizeof made);
    if (status != GS_OK) self->table.plan_free(made.plan);
    return status;
}

static gs_status choose(void *handle, int32_t candidate, gs_plan_info *info, gs_error *err) {
    const library_plan *p = handle;
    gs_plan_info chosen = p->planned; /* Discards the previous candidate's claims. */
    GS_TRY(check_status("choose", p->from->table.choose(p->plan, candidate, &chosen, cleared(err)),
                        err));
    GS_TRY(check(p, &chosen, err));
    *info = chosen;
    return GS_OK;
}

static gs_status launch(void *handle, const gs_operands *operands, gs_error *err) {
    const library_plan *p = handle;
    return check_status("launch", p->from->table.launch(p->plan, operands, cleared(err)), err);
}

static gs_status pack(void *handle, const gs_operands *operands, void *packed, gs_error *err) {
    const library_plan *p = handle;
    return check_status("pack", p->from->table.pack(p->plan, operands, packed, cleared(err)), err);
}

static void close_library(void *state) {
    library *self = state;
    if (self->table.close) self->table.close(self->state);
    free(self);
}

/* The wrapper lets every feature through, because make_plan checks the library's own set. */
#define PROVIDER(opener)                                                                           \
    {                                                                                              \
        .close = close_library, .choose = choose, .pack = pack, .features = UINT64_MAX,            \
        GS_PROVIDER_SLOTS(opener, make_plan, launch, free_plan)                                    \
    }

const gs_provider gs_library_provider = PROVIDER(open_named);
const gs_provider gs_cutlass_provider = PROVIDER(open_cutlass);
