/* Plans one case on a provider's library, and launches each candidate twice, at invented addresses.
 *   drive_provider LIBRARY M N K BATCH LAYOUT A_TYPE C_TYPE SCALING FAST_ACCUM
 * Types and scaling are the numbers of provider.h. Each step prints a JSON line. */
#include <gemmscope/provider.h>

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static gs_error err;

static void check(gs_status status) {
    if (status == GS_OK) return;
    printf("{\"is\": \"error\", \"status\": %d, \"text\": \"%s\"}\n", status, err.text);
    exit(status == err.status ? 0 : 1);
}

static gs_gemm gemm_of(char **words) {
    gs_gemm g = {.struct_size = sizeof g, .shards = 1};
    g.m = atoll(words[0]), g.n = atoll(words[1]), g.k = atoll(words[2]), g.batch = atoll(words[3]);
    g.a_transposed = words[4][0] == 'T', g.b_transposed = words[4][1] == 'T';
    g.a_type = g.b_type = atoi(words[5]), g.c_type = atoi(words[6]);
    g.scaling = atoi(words[7]), g.fast_accum = atoi(words[8]);
    g.lda = g.a_transposed ? g.m : g.k, g.ldb = g.b_transposed ? g.k : g.n, g.ldc = g.n;
    g.stride_a = g.m * g.k, g.stride_b = g.k * g.n, g.stride_c = g.m * g.n;
    return g;
}

static void launch(const gs_provider *provider, void *plan, const gs_plan_info *info) {
    static uintptr_t next;
    uintptr_t at[5];
    for (int i = 0; i < 5; i++)
        at[i] = ++next << 36;
    printf("{\"is\": \"launch\", \"kernel\": \"%s\", \"math\": %d, \"accumulator\": %d, "
           "\"workspace_bytes\": %" PRIu64 ", \"a\": %" PRIuPTR ", \"b\": %" PRIuPTR
           ", \"c\": %" PRIuPTR ", \"workspace\": %" PRIuPTR ", \"stream\": %" PRIuPTR "}\n",
           info->kernel, info->math, info->accumulator, info->workspace_bytes, at[0], at[1], at[2],
           at[3], at[4]);
    gs_operands operands = {.struct_size = sizeof operands,
                            .a = (void *)at[0],
                            .b = (void *)at[1],
                            .c = (void *)at[2],
                            .workspace = (void *)at[3],
                            .stream = (void *)at[4]};
    check(provider->launch(plan, &operands, &err));
}

int main(int argc, char **argv) {
    if (argc != 11) return 2;
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    const gs_provider *provider = library ? dlsym(library, "gemmscope_provider") : NULL;
    if (!provider) return fprintf(stderr, "%s\n", dlerror()), 1;
    printf("{\"is\": \"table\", \"current\": %s, \"kind\": \"%s\"}\n",
           provider->abi == GS_PROVIDER_ABI ? "true" : "false", provider->kind);

    gs_target target = {.struct_size = sizeof target, .kind = "cuda", .argument = "", .isa = ""};
    gs_provider_info about = {.struct_size = sizeof about};
    void *state, *plan;
    check(provider->open(&target, &about, &state, &err));
    printf("{\"is\": \"open\", \"version\": \"%s\"}\n", about.version);

    gs_gemm gemm = gemm_of(argv + 2);
    gs_plan_info info = {.struct_size = sizeof info, .math = gemm.a_type};
    check(provider->plan(state, &gemm, &info, &plan, &err));
    for (int32_t i = 0; i < info.candidates; i++) {
        if (i > 0) check(provider->choose(plan, i, &info, &err));
        launch(provider, plan, &info);
        launch(provider, plan, &info);
    }
    provider->plan_free(plan);
    provider->close(state);
    return 0;
}
