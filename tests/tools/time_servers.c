/* Estimates servers under the given constants, for scripts/prediction/serving.py to fit those.
 *
 *     time_servers LATENCY_SHARE LAYER_US EXPERT_US PREFILL_SHARE < servers.json
 *
 * A server is [config, target, weights, tp, sequences, prompt tokens, output tokens]. Each gets a
 * line with its step_ms and tpot_ms. */
#include "analysis/plan/plan.h"
#include "model/devices/catalog.h"

#include <math.h>
#include <stdlib.h>

static gs_status time_server(const gs_catalog *catalog, const gs_serving_fit *fit, json_t *server,
                             gs_error *err) {
    json_int_t prompt = 0, output = 0;
    const char *target = NULL;
    json_t *weights = NULL, *tp = NULL, *sequences = NULL;
    gs_plan_question question = {.target_count = 1, .fit = fit, .kv_dtype = GS_UNSPECIFIED};
    if (json_unpack(server, "[ssoooII]", &question.path, &target, &weights, &tp, &sequences,
                    &prompt, &output) != 0)
        return gs_fail(err, GS_INVALID, "expected a server");
    json_t *lists = json_pack("[[O][O][O]]", weights, tp, sequences);
    question.quantize = json_array_get(lists, 0);
    question.tps = json_array_get(lists, 1);
    question.sequences = json_array_get(lists, 2);
    question.traffic = (gs_traffic){prompt, output, NAN};
    gs_plan_target device = {NULL, NAN};
    question.targets = &device;
    gs_serving_plan plan = {0};
    gs_status status = gs_catalog_resolve(catalog, target, &device.spec, err);
    if (status == GS_OK) status = gs_make_plan(&question, &plan, err);
    if (status == GS_OK && !plan.estimate_count)
        status = gs_fail(err, GS_INVALID, "%s", plan.setups[0]->reason);
    if (status == GS_OK)
        printf("%.9g %.9g\n", plan.setups[0]->estimates->time.step_ms,
               plan.setups[0]->estimates->time.tpot_ms);
    gs_serving_plan_free(&plan);
    json_decref(lists);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    const gs_serving_fit fit = {.latency_share = strtod(argv[1], NULL),
                                .layer_us = strtod(argv[2], NULL),
                                .expert_us = strtod(argv[3], NULL),
                                .prefill_share = strtod(argv[4], NULL)};
    json_t *servers = json_loadf(stdin, 0, NULL);
    gs_catalog catalog;
    gs_error err;
    gs_status status = GS_OK;
    gs_catalog_open(&catalog);
    for (size_t i = 0; i < json_array_size(servers) && status == GS_OK; i++)
        status = time_server(&catalog, &fit, json_array_get(servers, i), &err);
    if (status != GS_OK) fprintf(stderr, "time_servers: %s\n", err.text);
    gs_catalog_free(&catalog);
    json_decref(servers);
    return status != GS_OK;
}
